//! Why a workload is unavailable, from its pods on the member. The hub cannot see this.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Code,
    pod_trouble::{PodFault, Symptom, classify},
};
use crate::{
    api::{
        Command, Condition, Conditions, Identity, LabelSelector, Labels, Name, NextStep, command, next_step, secrets,
    },
    rollout::{Cause, Severity},
};

/// What was read from one member, in the workload's namespace.
pub struct Evidence<'a> {
    pub workload: &'a Value,
    pub pods: &'a [Value],
    pub events: &'a [Value],
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items<'a>(object: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

fn event<'a>(evidence: &Evidence<'a>, about: &str, reason: &str) -> Option<&'a Value> {
    evidence.events.iter().rfind(|event| event["involvedObject"]["name"] == about && event["reason"] == reason)
}

/// In the order in which they are reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Refused,
    Pod(PodFault),
    NotReady,
    NoPods,
}

impl Trouble {
    fn explained(self, kubectl: Command) -> (Code, &'static str, NextStep) {
        match self {
            Self::Refused => (
                Code::PodsRefused,
                "its pods are refused by a quota, a limit range or an admission rule",
                "raise the quota on the member, or change the requests and limits".into(),
            ),
            Self::Pod(PodFault::ImagePull) => (
                Code::BadImage,
                "its image cannot be pulled",
                "mend the image's name or tag on the hub, or the member's pull credentials".into(),
            ),
            Self::Pod(PodFault::MissingConfig) => (
                Code::MissingDependency,
                "a ConfigMap or Secret is missing",
                "place the missing object too, or create it on the member".into(),
            ),
            Self::Pod(PodFault::MissingVolume) => (
                Code::MissingDependency,
                "a volume cannot be mounted",
                "place the missing object too, or create it on the member".into(),
            ),
            Self::Pod(PodFault::Unschedulable) => {
                (Code::NoCapacity, "no node can take its pods", "add nodes to the member, or lower the requests".into())
            }
            Self::Pod(PodFault::Gated) => (
                Code::SchedulingGated,
                "a scheduling gate holds its pods",
                "check the controller that should remove their spec.schedulingGates on the member".into(),
            ),
            Self::Pod(PodFault::CannotCreate) => (
                Code::ContainerConfig,
                "its containers cannot be created",
                next_step!["check their command and mounts with ", kubectl.and(command!("describe pods"))],
            ),
            Self::Pod(PodFault::Crash) => (
                Code::CrashLoop,
                "its containers keep crashing",
                next_step!["read ", kubectl.and(command!("logs --previous POD"))],
            ),
            Self::NotReady => (
                Code::PodsNotReady,
                "its pods are not ready yet",
                next_step!["check the readiness probe with ", kubectl.and(command!("describe pods"))],
            ),
            Self::NoPods => (
                Code::NoPods,
                "it has no pods",
                "check its replicas, and that the member's kube-controller-manager is running".into(),
            ),
        }
    }
}

pub fn diagnose(cluster: &Name, manifest: &Identity, evidence: &Evidence) -> Vec<Cause> {
    let selector = LabelSelector::deserialize(&evidence.workload["spec"]["selector"])
        .ok()
        .filter(|selector| *selector != LabelSelector::default());
    let is_selected = |pod: &&Value| {
        selector.as_ref().is_some_and(|selector| {
            selector.matches(&Labels::deserialize(&pod["metadata"]["labels"]).unwrap_or_default())
        })
    };
    let pods: Vec<_> = evidence.pods.iter().filter(is_selected).collect();
    let refused = items(evidence.workload, "/status/conditions")
        .find(|condition| condition["type"] == "ReplicaFailure" && condition["status"] == "True");
    let refused = refused
        .or(event(evidence, &manifest.name, "FailedCreate"))
        .map(|refusal| (Trouble::Refused, text(&refusal["message"]).to_owned()));
    let mut troubles = BTreeMap::new();
    for (trouble, message) in refused.into_iter().chain(pods.iter().filter_map(|pod| examine(pod, evidence))) {
        troubles.entry(trouble).or_insert(message);
    }
    if troubles.is_empty() && selector.is_some() && pods.is_empty() {
        troubles.insert(Trouble::NoPods, String::new());
    }
    let cause = |(trouble, message): (Trouble, String)| {
        let (code, what, next) = trouble.explained(Command::on_member(cluster).in_namespace(&manifest.namespace));
        let cause = Cause::new(code, Severity::Blocking, format!("{} on {cluster}: {what}", manifest.short()), next)
            .saying(secrets::shown_message("", &message));
        Cause { manifest: Some(manifest.to_string()), ..cause.on(vec![cluster.clone()]) }
    };
    troubles.into_iter().map(cause).collect()
}

fn examine(pod: &Value, evidence: &Evidence) -> Option<(Trouble, String)> {
    let name = text(&pod["metadata"]["name"]);
    let conditions = Conditions::deserialize(&pod["status"]["conditions"]).unwrap_or_default();
    if conditions.get("Ready").is_some_and(Condition::is_true) {
        return None;
    }
    let containers = items(pod, "/status/initContainerStatuses").chain(items(pod, "/status/containerStatuses"));
    let waiting = containers.map(|container| &container["state"]["waiting"]).map(|waiting| Symptom {
        reason: text(&waiting["reason"]),
        message: text(&waiting["message"]),
        ..Symptom::default()
    });
    let (trouble, message) =
        match (classify(conditions.get("PodScheduled"), waiting), event(evidence, name, "FailedMount")) {
            (Some((fault, symptom)), _) => (Trouble::Pod(fault), symptom.message),
            (None, Some(event)) => (Trouble::Pod(PodFault::MissingVolume), text(&event["message"])),
            (None, None) => (Trouble::NotReady, text(&pod["status"]["phase"])),
        };
    Some((trouble, format!("pod {name}: {message}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_reason_of_the_kubelet_and_the_scheduler_has_its_code() {
        let waiting = |reason| json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
        let unscheduled = |reason, message| json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]});
        for (status, code) in [
            (waiting("ImageInspectError"), Code::BadImage),
            (waiting("CreateContainerConfigError"), Code::MissingDependency),
            (waiting("CreateContainerError"), Code::ContainerConfig),
            (waiting("RunContainerError"), Code::CrashLoop),
            (waiting("PostStartHookError"), Code::CrashLoop),
            (waiting("ContainerCreating"), Code::PodsNotReady),
            (unscheduled("SchedulingGated", ""), Code::SchedulingGated),
            (unscheduled("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu."), Code::NoCapacity),
            (unscheduled("Unschedulable", "persistentvolumeclaim \"data\" not found"), Code::MissingDependency),
        ] {
            let workload = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}});
            let pod = json!({"metadata": {"name": "web-1", "labels": {"app": "web"}}, "status": status});
            let causes = diagnose(
                &"a".into(),
                &Identity::default(),
                &Evidence { workload: &workload, pods: &[pod], events: &[] },
            );
            assert_eq!(causes.iter().map(|cause| cause.code).collect::<Vec<_>>(), [code]);
        }
    }
}
