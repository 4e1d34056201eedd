//! A workload's pods as kubectl would list them, and which container's log to read first.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{Key, Kind, LogQuery, Meta, Name, Problem, Time, event::Event, text, whole_number};

/// Enough for a stack trace and what led up to it.
pub const LOG_LINES: usize = 500;

#[derive(Debug, Clone)]
pub struct Pod {
    pub key: Key,
    pub created: Option<Time>,
    pub phase: String,
    /// The worst first.
    pub containers: Vec<Container>,
    /// The newest first.
    pub events: Vec<Event>,
}

#[derive(Debug, Clone)]
pub struct Container {
    pub name: Name,
    pub image: String,
    pub health: ContainerHealth,
    /// `CrashLoopBackOff`, `Running`.
    pub state: String,
    pub restarts: u64,
    /// The crash is in the run before the present one.
    crashed_before: bool,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContainerHealth {
    Crashed,
    NotReady,
    NotStarted,
    Ready,
    Finished,
}

impl Container {
    fn read(spec: &Value, pod: &Value) -> Self {
        let statuses = ["initContainerStatuses", "containerStatuses"]
            .into_iter()
            .filter_map(|list| pod["status"][list].as_array());
        let status = statuses.flatten().find(|status| status["name"] == spec["name"]).unwrap_or(&Value::Null);
        let exit_code = |state: &Value| whole_number::of::<i64>(&state["terminated"]["exitCode"]);
        let (state, before) = (&status["state"], exit_code(&status["lastState"]));
        let (exit, is_ready) = (exit_code(state), status["ready"] == true);
        let crashed_before = exit.is_none() && !is_ready && before.is_some();
        let health = match exit {
            Some(0) => ContainerHealth::Finished,
            _ if exit.is_some() || crashed_before => ContainerHealth::Crashed,
            _ if is_ready => ContainerHealth::Ready,
            _ if state["running"].is_object() => ContainerHealth::NotReady,
            _ => ContainerHealth::NotStarted,
        };
        let reason = state["waiting"]["reason"].as_str().or(state["terminated"]["reason"].as_str());
        let reason = reason.unwrap_or(match health {
            ContainerHealth::Ready => "Running",
            _ if state["running"].is_object() => "Running, not ready",
            _ => "Not started",
        });
        let code =
            exit.or(before).filter(|_| health == ContainerHealth::Crashed).map(|code| format!(", exit code {code}"));
        Self {
            name: spec["name"].as_str().unwrap_or_default().into(),
            image: spec["image"].as_str().unwrap_or_default().to_owned(),
            health,
            state: format!("{reason}{}", code.unwrap_or_default()),
            restarts: whole_number::of(&status["restartCount"]).unwrap_or(0),
            crashed_before,
        }
    }
}

impl Pod {
    pub fn read(pod: &Value, events: &[Event]) -> Self {
        let meta = Meta::deserialize(&pod["metadata"]).unwrap_or_default();
        let specs =
            ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array()).flatten();
        let mut containers: Vec<_> = specs.map(|spec| Container::read(spec, pod)).collect();
        containers.sort_by_key(|container| container.health);
        let mut events: Vec<_> = events.iter().filter(|event| event.is_about(Kind::Pod, &meta.name)).cloned().collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.last_seen()));
        let phase =
            if meta.is_deleting() { "Terminating" } else { pod["status"]["phase"].as_str().unwrap_or("Unknown") };
        Self { key: meta.key(), created: meta.creation_timestamp, phase: phase.to_owned(), containers, events }
    }

    /// Sorts the worst first, and of those the newest.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.containers.first().map(|container| container.health), std::cmp::Reverse(self.created))
    }

    /// The log that says most: of the crash, if there was one.
    pub fn log(&self, container: &Container) -> LogQuery {
        let (pod, previous) = (self.key.clone(), container.crashed_before);
        LogQuery { pod, container: container.name.clone(), previous, follow: false, lines: LOG_LINES }
    }
}

/// The container to look at first among `pods`, which are sorted. `place` names their cluster.
pub fn worst<'a>(pods: &'a [Pod], name: Option<&str>, place: &str) -> Result<(&'a Pod, &'a Container), Problem> {
    let all = || pods.iter().flat_map(|pod| pod.containers.iter().map(move |container| (pod, container)));
    all().find(|(_, container)| name.is_none_or(|name| container.name == name)).ok_or_else(|| {
        match name.filter(|_| !pods.is_empty()) {
            Some(name) => {
                let names: BTreeSet<_> = all().map(|(_, container)| &container.name).collect();
                Problem::new(
                    format!("no pod{place} has a container {name}"),
                    format!("name one of {}", text::some_of(names, 12)),
                )
            }
            None => Problem::new(
                format!("it has no pods{place}"),
                "look at the workload's Events there; a quota or an admission rule can refuse its pods",
            ),
        }
    })
}

pub fn title(log: &LogQuery) -> String {
    format!("{} of container {} in pod {}", if log.previous { "Previous log" } else { "Log" }, log.container, log.pod)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_crashed_container_comes_first_with_the_log_of_the_run_that_crashed() {
        let first_log = |status: Value| {
            let names = json!([{"name": "proxy"}, {"name": "web"}]);
            let proxy = json!({"name": "proxy", "ready": false, "state": {"running": {}}});
            let pod = Pod::read(
                &json!({"spec": {"containers": names}, "status": {"containerStatuses": [proxy, status]}}),
                &[],
            );
            let log = pod.log(&pod.containers[0]);
            (log.container.to_string(), log.previous)
        };
        let crash = json!({"terminated": {"exitCode": 1}});
        let looping = json!({"name": "web", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": crash});
        assert_eq!(first_log(looping), ("web".to_owned(), true));
        assert_eq!(first_log(json!({"name": "web", "state": crash, "lastState": crash})), ("web".to_owned(), false));
        let recovered = json!({"name": "web", "ready": true, "state": {"running": {}}, "lastState": crash});
        assert_eq!(first_log(recovered), ("proxy".to_owned(), false));
    }
}
