//! Choosing a cluster from the kubeconfig by kubectl's rules.

use std::{env, path::PathBuf};

use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::api::{Problem, command, next_step, text};

#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// How an error tells the user to name the context, where that is not with `--context`.
    pub context_flag: Option<String>,
}

pub struct Target {
    pub config: Config,
    pub context: String,
    pub contexts: Vec<String>,
    pub user: String,
}

impl Target {
    pub async fn choose(access: &Access) -> Result<Self, Problem> {
        let Some(kubeconfig) = read(access)? else {
            let config = Config::incluster().ok().filter(|_| access.context.is_none()).ok_or_else(|| {
                Problem::new(
                    "there is no kubeconfig: neither KUBECONFIG nor ~/.kube/config names a file",
                    next_step![
                        "pass --kubeconfig FILE, read a dump with --from FILE, or try ",
                        command!("rollscope demo")
                    ],
                )
            })?;
            return Ok(Self {
                config,
                context: "in-cluster".to_owned(),
                contexts: Vec::new(),
                user: "service account".to_owned(),
            });
        };
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let choose = || match contexts.is_empty() {
            true => next_step![
                "add a context with ",
                command!("kubectl config set-context"),
                ", or read a dump with --from FILE"
            ],
            false => {
                let flag = access.context_flag.as_deref().unwrap_or("--context");
                format!("pass {flag} with one of: {}", text::some_of(&contexts, 12)).into()
            }
        };
        let context = access
            .context
            .clone()
            .or(kubeconfig.current_context.clone())
            .filter(|context| !context.is_empty())
            .ok_or_else(|| Problem::new("the kubeconfig has no current context", choose()))?;
        let entry = kubeconfig
            .contexts
            .iter()
            .find(|entry| entry.name == context)
            .ok_or_else(|| Problem::new(format!("the kubeconfig has no context {context}"), choose()))?;
        let user = entry.context.as_ref().and_then(|context| context.user.clone()).unwrap_or_default();
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
            Problem::new(
                format!("context {context} cannot be used: {error}"),
                next_step!["check it with ", command!("kubectl config view --minify")],
            )
        })?;
        // kube would repeat a write on 429, 503 and 504, which can stall for minutes and land twice.
        config.default_retry = false;
        config.connect_timeout = Some(std::time::Duration::from_secs(10));
        // Like kubectl, never send loopback traffic to a proxy that only the environment names.
        let loopback = config.cluster_url.host().is_some_and(is_loopback);
        if loopback && config.proxy_url.as_ref().is_some_and(is_from_environment) {
            config.proxy_url = None;
        }
        Ok(Self { config, context, contexts, user })
    }

    /// The host and port alone, since a URL can carry a password.
    pub fn address(&self) -> String {
        let url = &self.config.cluster_url;
        format!("{}{}", url.host().unwrap_or_default(), url.port().map(|port| format!(":{port}")).unwrap_or_default())
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn is_from_environment(proxy: &http::Uri) -> bool {
    ["HTTPS_PROXY", "https_proxy"]
        .iter()
        .any(|name| env::var(name).is_ok_and(|value| value.parse::<http::Uri>().is_ok_and(|named| named == *proxy)))
}

/// A file named with `--kubeconfig` must exist; missing entries of `KUBECONFIG` are skipped.
fn read(access: &Access) -> Result<Option<Kubeconfig>, Problem> {
    let paths: Vec<PathBuf> = match (&access.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| path.exists()).collect(),
        (None, None) => {
            env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists()).into_iter().collect()
        }
    };
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let unusable = |error| {
            let what = match error {
                KubeconfigError::ReadConfig(error, _) => error.to_string(),
                // The parser's own message quotes the file, tokens included.
                _ => "it is not a valid kubeconfig".to_owned(),
            };
            Problem::new(
                format!("cannot read kubeconfig {}: {what}", path.display()),
                next_step!["check it with ", command!("kubectl config view --kubeconfig {}", path.display())],
            )
        };
        let next = Kubeconfig::read_from(&path).map_err(unusable)?;
        merged = Some(match merged {
            Some(earlier) => earlier.merge(next).map_err(unusable)?,
            None => next,
        });
    }
    Ok(merged)
}
