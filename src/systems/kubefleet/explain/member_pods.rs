//! Why a workload is unavailable, from its pods on the member. The hub cannot see this.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{LabelSelector, Labels, Name, command, kubefleet::Identity, next_step, secrets},
    rollout::{Cause, Severity},
};

/// What was read from one member, in the workload's namespace.
pub struct Evidence<'a> {
    pub workload: &'a Value,
    pub pods: &'a [Value],
    pub events: &'a [Value],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Quota,
    BadImage,
    MissingDependency,
    NoCapacity,
    Crashing,
    NotReady,
    NoPods,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items<'a>(object: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

pub fn diagnose(cluster: &Name, manifest: &Identity, evidence: &Evidence) -> Vec<Cause> {
    let selector = serde_json::from_value::<LabelSelector>(evidence.workload["spec"]["selector"].clone())
        .ok()
        .filter(|selector| *selector != LabelSelector::default());
    let selected = |pod: &&Value| {
        selector.as_ref().is_some_and(|selector| {
            selector.matches(&serde_json::from_value::<Labels>(pod["metadata"]["labels"].clone()).unwrap_or_default())
        })
    };
    let mut findings = BTreeMap::new();
    let refused = items(evidence.workload, "/status/conditions")
        .find(|condition| condition["type"] == "ReplicaFailure" && condition["status"] == "True");
    let refused = refused
        .or(event(evidence, &manifest.name, "FailedCreate"))
        .map(|refusal| (Finding::Quota, text(&refusal["message"]).to_owned()));
    for (finding, message) in
        refused.into_iter().chain(evidence.pods.iter().filter(selected).filter_map(|pod| examine(pod, evidence)))
    {
        findings.entry(finding).or_insert(message);
    }
    if findings.is_empty() && selector.is_some() && !evidence.pods.iter().any(|pod| selected(&pod)) {
        findings.insert(Finding::NoPods, String::new());
    }
    findings
        .into_iter()
        .map(|(finding, message)| {
            let (code, what, next) = match finding {
                Finding::Quota => (
                    "pods-refused",
                    "its pods are refused by a quota, a limit range or an admission rule",
                    next_step!["raise the quota on the member, or change the requests and limits"],
                ),
                Finding::BadImage => (
                    "bad-image",
                    "its image cannot be pulled",
                    next_step!["mend the image's name or tag on the hub, or the member's pull credentials"],
                ),
                Finding::MissingDependency => (
                    "missing-dependency",
                    "a volume, ConfigMap or Secret is missing",
                    next_step!["place the missing object too, or create it on the member"],
                ),
                Finding::NoCapacity => (
                    "no-capacity",
                    "no node can take its pods",
                    next_step!["add nodes to the member, or lower the requests"],
                ),
                Finding::Crashing => (
                    "crash-loop",
                    "its containers keep crashing",
                    next_step!["read ", command!("kubectl logs --previous"), " on the member"],
                ),
                Finding::NoPods => (
                    "no-pods",
                    "it has no pods",
                    next_step!["check its replicas, and that the member's kube-controller-manager is running"],
                ),
                Finding::NotReady => (
                    "pods-not-ready",
                    "its pods are not ready yet",
                    next_step!["check the readiness probe with ", command!("kubectl describe pod"), " on the member"],
                ),
            };
            let cause =
                Cause::new(code, Severity::Blocking, format!("{} on {cluster}: {what}", manifest.short()), next)
                    .saying(secrets::shown_message("", &message));
            Cause { manifest: Some(manifest.to_string()), ..cause.on(vec![cluster.clone()]) }
        })
        .collect()
}

fn event<'a>(evidence: &Evidence<'a>, about: &str, reason: &str) -> Option<&'a Value> {
    evidence.events.iter().rfind(|event| event["involvedObject"]["name"] == about && event["reason"] == reason)
}

fn examine(pod: &Value, evidence: &Evidence) -> Option<(Finding, String)> {
    let name = text(&pod["metadata"]["name"]);
    let found = |finding, message: &Value| Some((finding, format!("pod {name}: {}", text(message))));
    let condition =
        |wanted: &'static str| items(pod, "/status/conditions").find(move |condition| condition["type"] == wanted);
    if condition("Ready").is_some_and(|ready| ready["status"] == "True") {
        return None;
    }
    if let Some(unscheduled) = condition("PodScheduled").filter(|scheduled| scheduled["status"] == "False") {
        let claim = text(&unscheduled["message"]).to_lowercase().contains("persistentvolumeclaim");
        return found(if claim { Finding::MissingDependency } else { Finding::NoCapacity }, &unscheduled["message"]);
    }
    for waiting in items(pod, "/status/initContainerStatuses")
        .chain(items(pod, "/status/containerStatuses"))
        .map(|container| &container["state"]["waiting"])
    {
        match text(&waiting["reason"]) {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                return found(Finding::BadImage, &waiting["message"]);
            }
            "CreateContainerConfigError" => return found(Finding::MissingDependency, &waiting["message"]),
            "CrashLoopBackOff" => return found(Finding::Crashing, &waiting["message"]),
            _ => {}
        }
    }
    match event(evidence, name, "FailedMount") {
        Some(event) => found(Finding::MissingDependency, &event["message"]),
        None => found(Finding::NotReady, &pod["status"]["phase"]),
    }
}
