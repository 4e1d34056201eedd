//! When a workload has finished rolling out. The rules are those of `kubectl rollout status`, and one for Jobs.

use serde::Deserialize;
use serde_json::Value;

use super::{Complaint, Standing};
use crate::api::{IntOrPercent, time, whole_number};
use std::cmp::Reverse;

/// The kinds whose status says how far a rollout has got.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workload {
    /// A CloneSet has the same counters.
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
}

impl Workload {
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        Some(match (group, kind) {
            ("apps", "Deployment") | ("apps.kruise.io", "CloneSet") => Self::Deployment,
            ("apps" | "apps.kruise.io", "StatefulSet") => Self::StatefulSet,
            ("apps" | "apps.kruise.io", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            _ => return None,
        })
    }
}

/// A workload's status on one cluster. Kubernetes leaves out a count that is zero.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WorkloadStatus {
    /// All its pods, old and new. For a DaemonSet, the nodes that should have one.
    pub replicas: Option<i32>,
    pub updated: Option<i32>,
    pub ready: Option<i32>,
    /// Karmada's descheduler cannot read such a count, so it is unknown to ours.
    pub is_ready_quoted: bool,
    /// For a Job, the pods that have succeeded.
    pub available: Option<i32>,
    /// The generation of the Karmada template that it was made from.
    pub template_generation: Option<i64>,
    /// Its controller has not seen the latest spec.
    pub is_unobserved: bool,
    pub ending: Option<Ending>,
}

/// What its conditions say of how it ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Complete,
    Failed(Box<Complaint>),
}

/// What the spec asks for, as far as it is known.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Wanted {
    pub replicas: Option<i32>,
    /// How many pods are to stay on the old revision.
    pub partition: i32,
    pub hold: Option<Hold>,
}

/// A setting that keeps an object's own controller from rolling it out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hold {
    Paused,
    Suspended,
    OnDelete,
}

/// The fields of a spec that `Wanted` is made of. A custom kind may give them any type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WantedFields {
    replicas: Value,
    paused: Value,
    suspend: Value,
    update_strategy: Value,
}

impl From<WantedFields> for Wanted {
    fn from(spec: WantedFields) -> Self {
        let strategy = &spec.update_strategy;
        // Kruise's API versions keep these at different depths.
        let setting = |name: &str| strategy["rollingUpdate"].get(name).unwrap_or(&strategy[name]).clone();
        let replicas: Option<i32> = whole_number::of(&spec.replicas);
        let share = || {
            let share = IntOrPercent::deserialize(setting("partition")).ok()?;
            share.rounded_up(replicas?.into()).try_into().ok()
        };
        let hold = if spec.paused == true || setting("paused") == true {
            Some(Hold::Paused)
        } else if spec.suspend == true {
            Some(Hold::Suspended)
        } else {
            (strategy["type"] == "OnDelete").then_some(Hold::OnDelete)
        };
        Self { replicas, partition: whole_number::of(&setting("partition")).or_else(share).unwrap_or(0).max(0), hold }
    }
}

impl Wanted {
    pub fn of(spec: &Value) -> Self {
        WantedFields::deserialize(spec).unwrap_or_default().into()
    }

    /// How the spec holds a rollout, in words that follow the object's name.
    pub fn hold_words(self) -> Option<String> {
        match self.hold {
            Some(Hold::Paused) => Some("is paused in its own spec".to_owned()),
            Some(Hold::Suspended) => Some("is suspended in its own spec".to_owned()),
            Some(Hold::OnDelete) => Some("is held by its OnDelete strategy".to_owned()),
            None => (self.partition > 0).then(|| format!("is held at its partition of {}", self.partition)),
        }
    }

    /// For a custom kind. The status of one that is paused is not kept up, so it proves nothing.
    pub fn holding(self, standing: Standing) -> Standing {
        let is_stopped = matches!(self.hold, Some(Hold::Paused | Hold::Suspended));
        match (self.hold_words().filter(|_| is_stopped), standing) {
            (None, standing) | (_, standing @ (Standing::Failing(_) | Standing::Failed(_))) => standing,
            (Some(words), _) => Standing::Held(words),
        }
    }
}

impl From<&Value> for WorkloadStatus {
    fn from(status: &Value) -> Self {
        let count = |fields: &[&str]| {
            let read = |value: &Value| value.as_f64().map(|number| number as i32).or_else(|| whole_number::of(value));
            fields.iter().find_map(|field| read(&status[field])).filter(|count| *count >= 0)
        };
        let generation = |field: &str| whole_number::of::<i64>(&status[field]);
        let generations = generation("observedGeneration").zip(generation("generation"));
        Self {
            replicas: count(&["replicas", "desiredNumberScheduled"]),
            updated: count(&["updatedReplicas", "updatedNumberScheduled"]),
            ready: count(&["readyReplicas", "numberReady"]),
            is_ready_quoted: status["readyReplicas"].is_string(),
            available: count(&["availableReplicas", "numberAvailable", "succeeded"]),
            template_generation: generation("resourceTemplateGeneration"),
            is_unobserved: generations.is_some_and(|(seen, latest)| seen < latest),
            ending: status["conditions"].as_array().and_then(|conditions| conditions.iter().find_map(ending)),
        }
    }
}

fn ending(condition: &Value) -> Option<Ending> {
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    let failed = || {
        let since = time::parse(text("lastTransitionTime"));
        Ending::Failed(Box::new(Complaint { reason: text("reason").into(), message: text("message").into(), since }))
    };
    match (text("type"), text("status"), text("reason")) {
        ("Complete", "True", _) => Some(Ending::Complete),
        ("Failed" | "FailureTarget", "True", _) | ("Progressing", "False", "ProgressDeadlineExceeded") => {
            Some(failed())
        }
        _ => None,
    }
}

impl WorkloadStatus {
    /// Of a whole object, whose generation is in its metadata.
    pub fn of_object(object: &Value) -> Self {
        let [seen, latest] = [&object["status"]["observedGeneration"], &object["metadata"]["generation"]];
        // A Job's status has no generation.
        let is_unobserved = object["kind"] != "Job" && whole_number::of::<i64>(seen) < whole_number::of(latest);
        Self { is_unobserved, ..Self::from(&object["status"]) }
    }

    pub fn standing(&self, workload: Workload, wanted: Wanted) -> Standing {
        let held_or = |otherwise| wanted.hold_words().map_or(otherwise, Standing::Held);
        match (&self.ending, workload) {
            _ if self.is_unobserved => Standing::Underway("its controller has not seen the latest spec".to_owned()),
            (Some(Ending::Failed(complaint)), _) => Standing::Failed(Complaint::clone(complaint)),
            (Some(Ending::Complete), Workload::Job) => Standing::Done,
            (_, Workload::Job) => held_or(Standing::Underway("the Job has not finished".to_owned())),
            _ => {
                let Some(left) = self.pods_left(workload, Wanted { partition: 0, ..wanted }) else {
                    return Standing::Done;
                };
                let has_old_pods = self.updated.unwrap_or(0) < self.replicas.max(wanted.replicas).unwrap_or(0);
                match self.pods_left(workload, wanted) {
                    Some(left) if wanted.hold.is_none() || !has_old_pods => Standing::Underway(left),
                    _ => held_or(Standing::Underway(left)),
                }
            }
        }
    }

    fn pods_left(&self, workload: Workload, wanted: Wanted) -> Option<String> {
        // A status with ready pods and no total has been trimmed, so its other counts are unknown rather than zero.
        let absent = if self.replicas.is_none() { self.ready.unwrap_or(0) } else { 0 };
        let [pods, updated, available] = [self.replicas, self.updated, self.available].map(|n| n.unwrap_or(absent));
        let (noun, total) = match workload {
            Workload::DaemonSet => ("pods", pods),
            _ if wanted.partition > 0 => ("replicas", wanted.replicas.unwrap_or(pods)),
            _ => ("replicas", wanted.replicas.unwrap_or(updated)),
        };
        let to_update = (total - wanted.partition).max(0);
        if updated < to_update {
            Some(format!("{updated} of {to_update} {noun} are updated"))
        } else if pods > updated.max(total) {
            let old = pods - updated;
            Some(format!("{old} old {} still running", if old == 1 { "replica is" } else { "replicas are" }))
        } else if available < total.max(updated) {
            Some(format!("{available} of {} {noun} are available", total.max(updated)))
        } else {
            None
        }
    }

    pub fn pod_progress(&self) -> PodProgress {
        let updated = self.updated.unwrap_or(0);
        let old = self.replicas.unwrap_or(0) - updated;
        PodProgress { updated, old: Reverse(old), available: self.available.unwrap_or(0) }
    }
}

/// Grows as a rollout gets on. A pod that keeps crashing moves it to and fro without beating its best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodProgress {
    updated: i32,
    old: Reverse<i32>,
    available: i32,
}

impl PodProgress {
    /// Pods that counted as new are old now, as after an override, which leaves the template's generation alone.
    pub fn began_again_since(self, earlier: Self) -> bool {
        self.updated < earlier.updated && self.old.0 > 0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Workload::*, *};

    fn left(workload: Workload, replicas: i32, partition: i32, status: Value) -> String {
        let wanted = Wanted { replicas: Some(replicas), partition, hold: None };
        match WorkloadStatus::from(&status).standing(workload, wanted) {
            Standing::Done => "done".to_owned(),
            Standing::Underway(words) | Standing::Held(words) => words,
            Standing::Failed(complaint) => format!("failed: {}", complaint.reason),
            other => panic!("{other:?}"),
        }
    }

    fn pods(replicas: i32, updated: i32, available: i32) -> Value {
        json!({"replicas": replicas, "updatedReplicas": updated, "availableReplicas": available})
    }

    #[test]
    fn a_deployment_is_done_when_only_new_pods_are_left_and_all_are_available() {
        assert_eq!(left(Deployment, 12, 0, pods(13, 7, 12)), "7 of 12 replicas are updated");
        assert_eq!(left(Deployment, 1, 0, pods(2, 1, 1)), "1 old replica is still running");
        assert_eq!(left(Deployment, 3, 0, pods(3, 3, 2)), "2 of 3 replicas are available");
        assert_eq!(left(Deployment, 3, 0, pods(3, 3, 3)), "done");
        assert_eq!(left(Deployment, 0, 0, json!({})), "done");
        let unseen = json!({"generation": 3, "observedGeneration": 2});
        assert_eq!(left(Deployment, 0, 0, unseen), "its controller has not seen the latest spec");
    }

    #[test]
    fn a_stateful_set_stops_at_its_partition() {
        assert_eq!(left(StatefulSet, 5, 3, pods(5, 1, 5)), "1 of 2 replicas are updated");
        assert_eq!(left(StatefulSet, 5, 3, pods(5, 2, 4)), "4 of 5 replicas are available");
        assert_eq!(left(StatefulSet, 5, 3, pods(5, 2, 5)), "is held at its partition of 3");
        assert_eq!(left(StatefulSet, 5, 3, pods(5, 5, 5)), "done");
    }

    #[test]
    fn a_hold_in_the_spec_counts_only_while_it_keeps_old_pods() {
        let standing = |spec: Value, status| WorkloadStatus::from(&status).standing(Deployment, Wanted::of(&spec));
        for spec in [
            json!({"replicas": 4, "paused": true}),
            json!({"replicas": 4, "updateStrategy": {"type": "OnDelete"}}),
            json!({"replicas": 4, "updateStrategy": {"partition": "75%"}}),
            json!({"replicas": 4, "updateStrategy": {"rollingUpdate": {"paused": true}}}),
        ] {
            assert!(matches!(standing(spec.clone(), pods(4, 1, 4)), Standing::Held(_)), "{spec}");
            assert!(matches!(standing(spec.clone(), pods(4, 4, 3)), Standing::Underway(_)), "{spec}");
            assert_eq!(standing(spec, pods(4, 4, 4)), Standing::Done);
        }
    }

    #[test]
    fn a_daemon_set_is_counted_in_nodes() {
        let nodes = |updated, available| json!({"desiredNumberScheduled": 4, "updatedNumberScheduled": updated, "numberAvailable": available});
        assert_eq!(left(DaemonSet, 0, 0, nodes(1, 4)), "1 of 4 pods are updated");
        assert_eq!(left(DaemonSet, 0, 0, nodes(4, 3)), "3 of 4 pods are available");
        assert_eq!(left(DaemonSet, 0, 0, nodes(4, 4)), "done");
    }

    #[test]
    fn a_job_is_done_only_once_it_is_complete() {
        let ended = |name| json!({"conditions": [{"type": name, "status": "True", "reason": "Why"}]});
        assert_eq!(left(Job, 1, 0, json!({"active": 1})), "the Job has not finished");
        assert_eq!(left(Job, 1, 0, ended("Complete")), "done");
        assert_eq!(left(Job, 1, 0, ended("Failed")), "failed: Why");
    }
}
