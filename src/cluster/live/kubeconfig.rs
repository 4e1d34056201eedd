//! Choosing a cluster from the kubeconfig by kubectl's rules.

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use kube::config::{Config, Kubeconfig, KubeconfigError};

use super::{settings, warnings::Warnings};

use crate::api::{Problem, command, next_step, text};

#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// How an error tells the user to name the context, where that is not with `--context`.
    pub context_flag: Option<String>,
    /// A user of the kubeconfig, in place of the context's own.
    pub user: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// For one request that is not a watch, or a followed log.
    pub request_timeout: Option<Duration>,
    pub warnings: Warnings,
}

impl Access {
    /// For another cluster, which has its own users.
    pub fn elsewhere(&self, context: Option<String>, context_flag: Option<String>) -> Self {
        Self { context, context_flag, user: None, as_user: None, as_groups: Vec::new(), ..self.clone() }
    }
}

pub struct Target {
    pub config: Config,
    pub context: String,
    pub contexts: Arc<[String]>,
    pub user: String,
    /// Chooses this target again.
    pub access: Access,
}

/// The user's kubeconfig files as they were at one moment, merged.
pub struct Kubeconfigs {
    merged: Option<Kubeconfig>,
    contexts: Arc<[String]>,
}

impl Kubeconfigs {
    pub fn read(access: &Access) -> Result<Self, Problem> {
        let merged = read(access)?;
        let contexts = merged.iter().flat_map(|all| &all.contexts).map(|context| context.name.clone()).collect();
        Ok(Self { merged, contexts })
    }
}

impl Target {
    pub fn choose(access: &Access) -> Result<Self, Problem> {
        Self::choose_from(&Kubeconfigs::read(access)?, access)
    }

    pub fn choose_from(files: &Kubeconfigs, access: &Access) -> Result<Self, Problem> {
        let contexts = files.contexts.clone();
        let Some(kubeconfig) = &files.merged else {
            let config = Config::incluster().ok().filter(|_| access.context.is_none()).ok_or_else(|| {
                Problem::new(
                    "there is no kubeconfig: neither KUBECONFIG nor ~/.kube/config names a file",
                    next_step![
                        "pass --kubeconfig FILE, read a dump with --from FILE, or try ",
                        command!("rollscope demo")
                    ],
                )
            })?;
            return Ok(Self::new(config, "in-cluster".to_owned(), contexts, "service account".to_owned(), access));
        };
        let choose = || match contexts.is_empty() {
            true => next_step![
                "add a context with ",
                command!("kubectl config set-context"),
                ", or read a dump with --from FILE"
            ],
            false => {
                let flag = access.context_flag.as_deref().unwrap_or("--context");
                format!("pass {flag} with one of: {}", text::some_of(contexts.iter(), 12)).into()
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
        let (cluster, own_user) =
            entry.context.clone().map(|context| (context.cluster, context.user)).unwrap_or_default();
        let user = access.user.clone().or(own_user).unwrap_or_default();
        let login = kubeconfig.auth_infos.iter().find(|entry| entry.name == user);
        if login.is_none() && access.user.is_some() {
            let users = text::some_of(kubeconfig.auth_infos.iter().map(|entry| &entry.name), 12);
            return Err(Problem::new(
                format!("the kubeconfig has no user {user}"),
                format!("pass --user with one of: {users}"),
            ));
        }
        let server =
            kubeconfig.clusters.iter().find(|entry| entry.name == cluster).and_then(|entry| entry.cluster.clone());
        let server = server.ok_or(format!("the kubeconfig has no cluster {cluster}"));
        let login = login.and_then(|entry| entry.auth_info.clone()).unwrap_or_default();
        let mut config = server.and_then(|server| settings::config(server, login)).map_err(|why| {
            Problem::new(
                format!("context {context} cannot be used: {why}"),
                next_step!["check it with ", command!("kubectl config view --minify")],
            )
        })?;
        if let Some(namespace) = entry.context.as_ref().and_then(|context| context.namespace.clone()) {
            config.default_namespace = namespace;
        }
        Ok(Self::new(config, context, contexts, user, access))
    }

    fn new(mut config: Config, context: String, contexts: Arc<[String]>, user: String, access: &Access) -> Self {
        if access.as_user.is_some() {
            config.auth_info.impersonate = access.as_user.clone();
            config.auth_info.impersonate_groups = Some(access.as_groups.clone());
        }
        // kube would repeat a write on 429, 503 and 504, which can stall for minutes and land twice.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let access = Access { context: Some(context.clone()), ..access.clone() };
        Self { config, context, contexts, user, access }
    }

    /// The host and port alone, since a URL can carry a password.
    pub fn address(&self) -> String {
        let url = &self.config.cluster_url;
        format!("{}{}", url.host().unwrap_or_default(), url.port().map(|port| format!(":{port}")).unwrap_or_default())
    }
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
        let mut next = Kubeconfig::read_from(&path).map_err(unusable)?;
        next.current_context.take_if(|context| context.is_empty());
        merged = Some(match merged {
            Some(earlier) => earlier.merge(next).map_err(unusable)?,
            None => next,
        });
    }
    Ok(merged)
}
