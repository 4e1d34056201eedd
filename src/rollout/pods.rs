//! A workload's pods as kubectl would list them, and which container's log to read first.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{
    Condition, Conditions, Key, Kind, Labels, LogQuery, Meta, Name, Problem, Time,
    event::Event,
    member::pod_fault::{PodFault, Symptom, classify},
    text, time, whole_number,
};

/// Enough for a stack trace and what led up to it.
pub const LOG_LINES: usize = 500;
/// A container that has run for this long since its last crash may be starting well.
const SURVIVED_SECONDS: i64 = 30;

#[derive(Debug, Clone)]
pub struct Pod {
    pub key: Key,
    pub created: Option<Time>,
    pub phase: String,
    pub labels: Labels,
    is_ready: bool,
    /// When it last became ready, or stopped being so.
    pub ready_changed: Option<Time>,
    pub fault: Option<Fault>,
    /// The worst first.
    pub containers: Vec<Container>,
    /// The newest first.
    pub events: Vec<Event>,
}

/// Why a pod will not become ready by itself, in the kubelet's or the scheduler's words.
#[derive(Debug, Clone)]
pub struct Fault {
    pub kind: PodFault,
    pub container: Name,
    pub image: String,
    pub reason: String,
    pub message: String,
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
    running_since: Option<Time>,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContainerHealth {
    Crashed,
    NotReady,
    /// It will not start by itself, as when its image cannot be pulled.
    CannotStart,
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
        let state = &status["state"];
        let before = exit_code(&status["lastState"]);
        let exit = exit_code(state);
        let is_ready = status["ready"] == true;
        let crashed_before = exit.is_none() && !is_ready && before.is_some();
        let health = match exit {
            Some(0) => ContainerHealth::Finished,
            _ if exit.is_some() || crashed_before => ContainerHealth::Crashed,
            _ if is_ready => ContainerHealth::Ready,
            _ if state["running"].is_object() => ContainerHealth::NotReady,
            _ if state["waiting"]["reason"].as_str().and_then(PodFault::of_waiting).is_some() => {
                ContainerHealth::CannotStart
            }
            _ => ContainerHealth::NotStarted,
        };
        let reason = state["waiting"]["reason"].as_str().or(state["terminated"]["reason"].as_str());
        let reason = reason.unwrap_or(match health {
            ContainerHealth::Ready => "Running",
            _ if state["running"].is_object() => "Running, not ready",
            _ => "Not started",
        });
        let was_killed = exit.is_none() && status["lastState"]["terminated"]["reason"] == "OOMKilled";
        let killed = if was_killed { " (OOMKilled)" } else { "" };
        let code = if health == ContainerHealth::Crashed { exit.or(before) } else { None };
        let code = code.map(|code| format!(", exit code {code}{killed}"));
        Self {
            name: spec["name"].as_str().unwrap_or_default().into(),
            image: spec["image"].as_str().unwrap_or_default().to_owned(),
            health,
            state: format!("{reason}{}", code.unwrap_or_default()),
            restarts: whole_number::of(&status["restartCount"]).unwrap_or(0),
            crashed_before,
            running_since: state["running"]["startedAt"].as_str().and_then(time::parse),
        }
    }

    /// Also between two back-offs, when it has just been started again or has just exited.
    pub fn is_in_crash_loop(&self, now: Time) -> bool {
        let has_lasted = self.running_since.is_some_and(|since| now > time::after(since, SURVIVED_SECONDS));
        self.health == ContainerHealth::Crashed && self.restarts >= 2 && !has_lasted
    }
}

impl Fault {
    fn of(pod: &Value, conditions: &Conditions, containers: &[Container]) -> Option<Self> {
        fn text(value: &Value) -> &str {
            value.as_str().unwrap_or_default()
        }
        let lists = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
        let waiting = lists.into_iter().flatten().flatten().map(|status| Symptom {
            container: text(&status["name"]),
            image: containers.iter().find(|one| one.name == text(&status["name"])).map_or("", |one| &one.image),
            reason: text(&status["state"]["waiting"]["reason"]),
            message: text(&status["state"]["waiting"]["message"]),
        });
        let (kind, Symptom { container, image, reason, message }) = classify(conditions.get("PodScheduled"), waiting)?;
        Some(Self {
            kind,
            container: container.into(),
            image: image.into(),
            reason: reason.into(),
            message: message.into(),
        })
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
        let conditions = Conditions::deserialize(&pod["status"]["conditions"]).unwrap_or_default();
        let ready = conditions.get("Ready");
        Self {
            key: meta.key(),
            created: meta.creation_timestamp,
            phase: phase.to_owned(),
            is_ready: ready.is_some_and(Condition::is_true),
            ready_changed: ready.and_then(|ready| ready.last_transition_time),
            fault: Fault::of(pod, &conditions, &containers),
            labels: meta.labels,
            containers,
            events,
        }
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// It is being deleted or has ended, so it will never be ready.
    pub fn is_leaving(&self) -> bool {
        matches!(&*self.phase, "Terminating" | "Succeeded" | "Failed")
    }

    /// Sorts the worst first, and of those the newest.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.containers.first().map(|container| container.health), std::cmp::Reverse(self.created))
    }

    /// The log that says most: of the crash, if there was one.
    pub fn log(&self, container: &Container) -> LogQuery {
        let pod = self.key.clone();
        let previous = container.crashed_before;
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
