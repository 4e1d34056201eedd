//! Counts a workload's pods on a member, and finds why they are not ready. The hub cannot see this.

use std::collections::BTreeMap;

use serde_json::Value;

use super::pods::Pod;
use crate::api::{
    Name, Record, Time,
    event::Event,
    member::{PodProblem, PodTally, PodTrouble, pod_fault::PodFault},
    secrets, text, whole_number,
};

const REVISION: &str = "deployment.kubernetes.io/revision";
const LONGEST_MESSAGE: usize = 500;

/// What was read of one workload.
pub struct Workload<'a> {
    pub object: &'a Value,
    pub pods: &'a [Pod],
    /// Of a Deployment. They say which pods are of its present template.
    pub replica_sets: &'a [Record],
    /// About the workload itself.
    pub events: &'a [Event],
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The images of a workload's pod template.
pub fn images(workload: &Value) -> Vec<String> {
    let containers = workload["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    containers.filter_map(|container| Some(container["image"].as_str()?.to_owned())).collect()
}

impl Workload<'_> {
    /// The label that the pods of the present template have, and its value.
    fn revision_label(&self) -> Option<(&'static str, String)> {
        let annotations = &self.object["metadata"]["annotations"];
        let status = &self.object["status"];
        if let Some(revision) = status["updateRevision"].as_str() {
            // Kruise may put only the hash in the label.
            return Some(("controller-revision-hash", revision.rsplit('-').next()?.to_owned()));
        }
        if let Some(generation) = annotations["deprecated.daemonset.template.generation"].as_str() {
            return Some(("pod-template-generation", generation.to_owned()));
        }
        let is_present = |set: &Value| set["metadata"]["annotations"].get(REVISION) == annotations.get(REVISION);
        let set = self.replica_sets.iter().filter_map(Record::body).find(is_present)?;
        Some(("pod-template-hash", set["metadata"]["labels"]["pod-template-hash"].as_str()?.to_owned()))
    }

    fn is_new(&self, pod: &Pod, label: Option<&(&str, String)>) -> bool {
        let [seen, latest] = [&self.object["status"]["observedGeneration"], &self.object["metadata"]["generation"]];
        if whole_number::of::<i64>(seen).is_some_and(|seen| Some(seen) < whole_number::of(latest)) {
            return false;
        }
        match label.and_then(|(key, wanted)| Some((pod.labels.get(key)?, wanted))) {
            Some((own, wanted)) => own.rsplit('-').next() == Some(wanted),
            None if self.object["kind"] == "Job" => true,
            None => images(self.object).iter().all(|image| pod.containers.iter().any(|one| one.image == *image)),
        }
    }

    fn refusal(&self) -> Option<PodTrouble> {
        let conditions = self.object["status"]["conditions"].as_array().into_iter().flatten();
        let failure = conditions.clone().find(|one| one["type"] == "ReplicaFailure" && one["status"] == "True");
        let event = self.events.iter().rfind(|event| event.reason == "FailedCreate");
        let message = failure.map(|failure| text_of(&failure["message"])).or(event.map(|event| &*event.message))?;
        Some(trouble(PodProblem::Refused, "FailedCreate", message))
    }

    pub fn tally(&self, now: Time) -> PodTally {
        let label = self.revision_label();
        let mut tally = PodTally::default();
        let mut troubles = BTreeMap::new();
        let mut pods: Vec<_> = self.pods.iter().filter(|pod| !pod.is_leaving()).collect();
        // The oldest tells of a problem, so that the report stays the same from one visit to the next.
        pods.sort_by_key(|pod| (pod.created, &pod.key));
        for pod in pods {
            let is_new = self.is_new(pod, label.as_ref());
            tally.new += usize::from(is_new);
            if pod.is_ready() && is_new {
                tally.new_ready += 1;
                tally.last_ready = tally.last_ready.max(pod.ready_changed);
            } else if pod.is_ready() {
                tally.old_ready += 1;
                tally.old_images.extend(pod.containers.iter().map(|container| Name::from(&*container.image)));
            } else {
                let found = PodTrouble { is_old: !is_new, ..examine(pod, now) };
                troubles.entry((found.is_old, found.problem)).or_insert(found);
            }
        }
        let lacks_pods = self.refusal().or_else(|| self.pods.is_empty().then(|| trouble(PodProblem::NoPods, "", "")));
        troubles.extend(lacks_pods.map(|found| ((false, found.problem), found)));
        PodTally { troubles: troubles.into_values().collect(), ..tally }
    }
}

fn trouble(problem: PodProblem, reason: &str, message: &str) -> PodTrouble {
    PodTrouble {
        problem,
        is_old: false,
        pod: Name::default(),
        container: Name::default(),
        reason: secrets::shown_message("", reason),
        message: text::shorten(&secrets::shown_message("", message), LONGEST_MESSAGE),
        since: None,
    }
}

fn examine(pod: &Pod, now: Time) -> PodTrouble {
    let event = |reason: &str| pod.events.iter().find(|event| event.reason == reason);
    let crashed = pod.containers.iter().find(|container| container.is_in_crash_loop(now));
    let found = match (&pod.fault, crashed) {
        (_, Some(container)) => {
            let message = pod.fault.as_ref().map_or("", |fault| &fault.message);
            let found = trouble(PodProblem::Fault(PodFault::Crash), &container.state, message);
            PodTrouble { container: container.name.clone(), ..found }
        }
        (Some(fault), None) => {
            let reason = match fault.kind {
                PodFault::ImagePull => format!("{} for {}", fault.reason, fault.image),
                PodFault::Crash | PodFault::Gated => fault.reason.clone(),
                _ => text::shorten(if fault.message.is_empty() { &fault.reason } else { &fault.message }, 100),
            };
            let found = trouble(PodProblem::Fault(fault.kind), &reason, &fault.message);
            PodTrouble { container: fault.container.clone(), ..found }
        }
        (None, None) => match (event("FailedMount"), event("Unhealthy")) {
            (Some(event), _) => {
                let reason = text::shorten(&event.message, 100);
                trouble(PodProblem::Fault(PodFault::MissingVolume), &reason, &event.message)
            }
            (None, Some(probe)) => trouble(PodProblem::NotReady, &text::shorten(&probe.message, 100), &probe.message),
            (None, None) => trouble(PodProblem::NotReady, "", &pod.phase),
        },
    };
    PodTrouble { pod: pod.key.name.clone(), since: pod.ready_changed.or(pod.created), ..found }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::member::pod_fault::PodFault::*, testing::kubefleet::now};

    fn pod(image: &str, status: &Value) -> Pod {
        let spec = json!({"containers": [{"name": "web", "image": image}]});
        Pod::read(&json!({"metadata": {"name": image}, "spec": spec, "status": status}), &[])
    }

    fn tally(pods: &[Pod]) -> PodTally {
        let object = json!({"spec": {"template": {"spec": {"containers": [{"image": "web:2"}]}}}});
        Workload { object: &object, pods, replica_sets: &[], events: &[] }.tally(now())
    }

    fn waiting(reason: &str) -> Value {
        json!({"containerStatuses": [{"name": "web", "state": {"waiting": {"reason": reason}}}]})
    }

    #[test]
    fn each_reason_of_the_kubelet_and_the_scheduler_has_its_problem() {
        let unscheduled = |reason, message| json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]});
        let between_crashes = json!({"containerStatuses": [{"name": "web", "restartCount": 2, "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]});
        for (status, expected) in [
            (waiting("ImageInspectError"), Some(ImagePull)),
            (waiting("CreateContainerConfigError"), Some(MissingConfig)),
            (waiting("CreateContainerError"), Some(CannotCreate)),
            (waiting("RunContainerError"), Some(Crash)),
            (between_crashes, Some(Crash)),
            (waiting("ContainerCreating"), None),
            (unscheduled("SchedulingGated", ""), Some(Gated)),
            (unscheduled("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu."), Some(Unschedulable)),
            (unscheduled("Unschedulable", "persistentvolumeclaim \"data\" not found"), Some(MissingVolume)),
        ] {
            let problems: Vec<_> = tally(&[pod("web:2", &status)]).troubles.iter().map(|one| one.problem).collect();
            assert_eq!(problems, [expected.map_or(PodProblem::NotReady, PodProblem::Fault)], "{status}");
        }
    }

    #[test]
    fn old_pods_are_counted_apart_from_the_new() {
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let found = tally(&[pod("web:1", &ready), pod("web:1", &waiting("CrashLoopBackOff")), pod("web:2", &ready)]);
        assert_eq!((found.new, found.new_ready, found.old_ready), (1, 1, 1));
        assert_eq!(found.troubles.iter().map(|one| one.is_old).collect::<Vec<_>>(), [true]);
    }
}
