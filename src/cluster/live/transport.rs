//! A kube client that speaks HTTP/2 where the server does, so that all watches share one connection.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::Uri;
use http_body_util::BodyExt;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::trust;

/// kube-apiserver allows 100 streams on a connection. hyper would make any more wait for a watch to end.
const STREAMS_PER_CONNECTION: usize = 90;
/// A connection that has died in silence must not be given the next attempt too.
const PING_AFTER: Duration = Duration::from_secs(15);

/// Opens a stream to the server, directly or through a proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

fn dialer(config: &Config, tls: &ClientConfig) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let Some(url) = &config.proxy_url else {
        return Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    match (url.scheme_str(), proxy) {
        (Some("http" | "https"), Some(proxy)) => {
            let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.wrap_connector(tcp));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(Dialer::new(tunnel.map_err(BoxError::from)))
        }
        (Some("socks5" | "socks5h"), Some(proxy)) => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            Ok(Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)))
        }
        _ => Err("its proxy must start with http://, https:// or socks5://".into()),
    }
}

pub fn client(config: Config) -> Result<Client, BoxError> {
    let tls = trust::client_config(&config)?;
    let dialer = dialer(&config, &tls)?;
    let mut secure = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        secure = secure.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let connector = secure.enable_all_versions().wrap_connector(dialer);
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).http2_keep_alive_interval(PING_AFTER);
    // A stream that is not being read must not use up the window of the others.
    builder.http2_initial_connection_window_size(1 << 30);

    // Each reply holds its connection's `Arc` until it is dropped, which counts the open streams.
    let connections = Arc::new(Mutex::new(Vec::<Arc<legacy::Client<_, Body>>>::new()));
    let send = move |request| {
        let mut connections = connections.lock().unwrap_or_else(PoisonError::into_inner);
        let free = connections.iter().find(|one| Arc::strong_count(one) <= STREAMS_PER_CONNECTION).cloned();
        let connection =
            free.unwrap_or_else(|| connections.push_mut(Arc::new(builder.build(connector.clone()))).clone());
        async move {
            let response = connection.request(request).await?;
            let hold = move |frame| (frame, &connection).0;
            Ok::<_, BoxError>(response.map(|body| body.map_frame(hold)))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(Client::new(service, config.default_namespace))
}
