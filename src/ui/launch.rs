//! Running one of the user's commands. It learns of the selected row through environment variables, and never through its text.

use std::{collections::BTreeMap, path::PathBuf, process::Stdio, sync::Arc};

use tokio::io::AsyncWriteExt;

use super::{own_commands::OwnCommand, place::Subject};

const MEMBER_CONTEXT: &str = "ROLLSCOPE_MEMBER_CONTEXT";

/// What a command is told of the world outside the dashboard.
#[derive(Clone)]
pub struct Shell {
    /// The hub's. A file and the demo have none.
    pub context: Option<String>,
    /// Those of the kubeconfig. None are given to a file or the demo, whose clusters can have the names of real ones.
    pub contexts: Vec<String>,
    pub kubeconfig: Option<PathBuf>,
    /// By cluster, where its context has another name.
    pub member_contexts: BTreeMap<String, String>,
    pub is_read_only: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Default for Shell {
    fn default() -> Self {
        Self {
            context: None,
            contexts: Vec::new(),
            kubeconfig: None,
            member_contexts: BTreeMap::new(),
            is_read_only: Arc::new(|_| false),
        }
    }
}

/// A command that is ready to be given the terminal.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub name: String,
    run: String,
    /// `None` unsets it, so that a value from an outer rollscope is not taken for this row's.
    variables: Vec<(&'static str, Option<String>)>,
    kubeconfig: Option<PathBuf>,
    pub input: Option<String>,
}

impl Shell {
    /// The error says why it cannot be run on this row.
    pub fn launch(&self, command: &OwnCommand, subject: &Subject, may_write: bool) -> Result<Launch, String> {
        let is_on_clusters = subject.rollout.as_ref().is_none_or(|rollout| rollout.kind.targets_clusters());
        let cluster = subject.name.as_ref().filter(|_| is_on_clusters).map(ToString::to_string);
        let member = cluster.as_ref().map(|name| self.member_contexts.get(name).unwrap_or(name));
        let member = member.filter(|context| self.contexts.contains(context)).cloned();
        let is_read_only = !may_write || member.iter().any(|context| (self.is_read_only)(context));
        let object = subject.manifest.as_ref().map(|one| (one.kind.to_string(), one.key()));
        let object = object.or(subject.object.as_ref().map(|(kind, key)| (kind.name().to_owned(), key.clone())));
        let namespace = object.as_ref().map(|(_, key)| key.namespace.to_string()).filter(|name| !name.is_empty());
        let variables = vec![
            ("ROLLSCOPE_CONTEXT", self.context.clone()),
            ("ROLLSCOPE_ROLLOUT", subject.rollout.as_ref().map(ToString::to_string)),
            ("ROLLSCOPE_CLUSTER", cluster.clone()),
            (MEMBER_CONTEXT, member),
            ("ROLLSCOPE_NAMESPACE", namespace),
            ("ROLLSCOPE_KIND", object.as_ref().map(|(kind, _)| kind.clone())),
            ("ROLLSCOPE_NAME", object.as_ref().map(|(_, key)| key.name.to_string())),
            ("ROLLSCOPE_READ_ONLY", is_read_only.then(|| "1".to_owned())),
        ];
        // An empty --context would make kubectl use the current one.
        let is_needed =
            |name: &str| command.run.contains(&format!("${name}")) || command.run.contains(&format!("${{{name}}}"));
        let lacking = variables.iter().find(|(name, value)| value.is_none() && is_needed(name));
        match lacking.map(|(name, _)| *name) {
            _ if command.writes && (is_read_only || self.context.is_none()) => {
                Err("it writes, and nothing may be written here".to_owned())
            }
            _ if command.input.is_some() && object.is_none() => Err("no object is selected".to_owned()),
            Some("ROLLSCOPE_CONTEXT" | MEMBER_CONTEXT) if self.context.is_none() => {
                Err("it needs a live hub".to_owned())
            }
            Some(MEMBER_CONTEXT) => {
                Err(cluster
                    .map_or("no cluster is selected".to_owned(), |name| format!("there is no context for {name}")))
            }
            Some(name) => Err(format!("this row has no {name}")),
            None => Ok(Launch {
                name: command.name.clone(),
                run: command.run.clone(),
                variables,
                kubeconfig: self.kubeconfig.clone(),
                input: None,
            }),
        }
    }
}

impl Launch {
    /// Its text and what it is told, for the question before a command that writes.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let variables = self.variables.iter().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
        [self.run.clone()].into_iter().chain(variables)
    }

    pub async fn run(&self) -> std::io::Result<std::process::ExitStatus> {
        let mut command = tokio::process::Command::new("sh");
        command
            .arg("-c")
            .arg(&self.run)
            .envs(self.kubeconfig.iter().map(|path| ("KUBECONFIG", path)))
            .kill_on_drop(true);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // Our own standard input may be the pipe that a dump came from.
        command.stdin(if self.input.is_some() { Stdio::piped() } else { std::fs::File::open("/dev/tty")?.into() });
        let mut child = command.spawn()?;
        if let Some((mut pipe, input)) = child.stdin.take().zip(self.input.as_ref()) {
            // A pager that is closed early stops reading.
            let _ = pipe.write_all(input.as_bytes()).await;
        }
        child.wait().await
    }
}
