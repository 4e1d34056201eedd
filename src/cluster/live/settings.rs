//! A cluster and a user of the kubeconfig, read as kubectl reads them. kube's own loader differs in each rule here.

use std::{env, fs, net::IpAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{AuthInfo, Cluster, Config};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use secrecy::ExposeSecret;

/// An empty field is an absent one, and base64 may be wrapped over lines.
fn unwrapped(data: Option<&str>) -> Option<String> {
    Some(data?.split_whitespace().collect::<String>()).filter(|data| !data.is_empty())
}

pub fn config(mut cluster: Cluster, mut login: AuthInfo) -> Result<Config, String> {
    cluster.certificate_authority_data = unwrapped(cluster.certificate_authority_data.as_deref());
    login.client_certificate_data = unwrapped(login.client_certificate_data.as_deref());
    login.client_key_data = unwrapped(login.client_key_data.as_ref().map(|key| key.expose_secret())).map(Into::into);
    login.token.take_if(|token| token.expose_secret().is_empty());
    // An empty path has been made into the kubeconfig's folder.
    for path in [
        &mut cluster.certificate_authority,
        &mut login.client_certificate,
        &mut login.client_key,
        &mut login.token_file,
    ] {
        path.take_if(|path| path.is_empty() || fs::metadata(path).is_ok_and(|found| found.is_dir()));
    }
    let has_certificate = login.client_certificate.is_some() || login.client_certificate_data.is_some();
    login.exec.take_if(|_| login.token.is_some() || login.token_file.is_some() || has_certificate);
    if let Some(exec) = login.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into().map_err(|_| "its certificate-authority cannot be read")?);
    }

    let authorities = authorities(&cluster)?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let scheme = if authorities.is_some() || has_certificate || is_insecure { "https" } else { "http" };
    let server = cluster.server.unwrap_or_default();
    let mut config = Config::new(url(&server, scheme).ok_or("its server is not a URL")?);
    if !is_encrypted(&config) {
        login = without_credentials(login);
    }
    config.proxy_url = match cluster.proxy_url.filter(|proxy| !proxy.is_empty()) {
        Some(proxy) => Some(url(&proxy, "http").ok_or("its proxy-url is not a URL")?),
        None => environment_proxy(&config.cluster_url)?,
    };
    config.root_cert = authorities;
    config.accept_invalid_certs = is_insecure;
    config.auth_info = login;
    config.tls_server_name = cluster.tls_server_name.filter(|name| !name.is_empty());
    config.disable_compression = cluster.disable_compression == Some(true);
    Ok(config)
}

pub fn is_encrypted(config: &Config) -> bool {
    config.cluster_url.scheme_str() == Some("https")
}

/// Over plain HTTP anyone on the way could read a credential. Whom to impersonate is no secret, and kubectl sends it.
fn without_credentials(login: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: login.impersonate,
        impersonate_uid: login.impersonate_uid,
        impersonate_groups: login.impersonate_groups,
        impersonate_user_extra: login.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

fn url(text: &str, usual_scheme: &str) -> Option<Uri> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("{usual_scheme}://{text}") };
    whole.parse().ok().filter(|url: &Uri| url.host().is_some_and(|host| !host.is_empty()))
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, String> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map_err(|_| "its certificate-authority-data is not base64")?,
        (None, Some(path)) => {
            fs::read(path).map_err(|error| format!("its certificate-authority {path} cannot be read: {error}"))?
        }
        (None, None) => return Ok(None),
    };
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(&pem).flatten().map(|certificate| certificate.to_vec()).collect();
    if found.is_empty() { Err("its certificate-authority holds no certificate".to_owned()) } else { Ok(Some(found)) }
}

fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_lowercase()]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .find(|value| !value.is_empty())
}

/// Loopback never goes to a proxy that only the environment names.
fn environment_proxy(server: &Uri) -> Result<Option<Uri>, String> {
    let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let host = server.host().unwrap_or_default();
    let is_loopback = host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    if is_loopback {
        return Ok(None);
    }
    let Some(proxy) = variable(name) else { return Ok(None) };
    let exempt = variable("NO_PROXY").unwrap_or_default();
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let exempt: Vec<_> = exempt
        .split(',')
        .map(|entry| entry.trim().trim_end_matches(&port).replace("*.", "."))
        .filter(|entry| !entry.is_empty())
        .collect();
    let is_exempt = exempt.iter().any(|entry| entry == "*")
        || Matcher::builder().all("http://proxy").no(exempt.join(",")).build().intercept(server).is_none();
    (!is_exempt).then(|| url(&proxy, "http").ok_or(format!("{name} is not a URL"))).transpose()
}
