//! The pods of a simulated member, with their Events. The fleet runs none, so they are made up from each workload's status.

use serde_json::{Value, json};

use super::containers;
use crate::{
    api::{
        Kind, Query, Record, Time,
        event::{self, EventType},
        time,
    },
    cluster::embedded::Embedded,
};

/// How long a flawed container takes to show its flaw.
const FAILS_AFTER_SECONDS: i64 = 4;
/// A count in the status of a stand-in ReplicaSet.
pub const UNSCHEDULABLE: &str = "unschedulableReplicas";

/// The pods of one template.
struct Batch {
    /// The name and the namespace of their workload.
    owner: [Value; 2],
    template: Value,
    all: u64,
    ready: u64,
    fits: bool,
    created: Time,
}

/// Each pod of the namespace, followed by its Event.
pub fn of(member: &Embedded, namespace: &str, now: Time) -> Vec<Value> {
    let bodies = |kind| {
        let records = member.list_now(&Query::all(kind).within(namespace).full());
        records.iter().filter_map(Record::body).collect::<Vec<_>>()
    };
    let replica_sets = bodies(Kind::ReplicaSet);
    let mut batches = Vec::new();
    for workload in [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].into_iter().flat_map(bodies) {
        let is_own = |set: &&Value| set["metadata"]["ownerReferences"][0]["uid"] == workload["metadata"]["uid"];
        let own: Vec<_> = replica_sets.iter().filter(is_own).map(|set| of_replica_set(&workload, set, now)).collect();
        batches.extend(if own.is_empty() { of_counts(&workload, now) } else { own });
    }
    batches.iter().flat_map(|batch| (0..batch.all).flat_map(|number| batch.pod(number, now))).collect()
}

fn count(object: &Value, fields: &[&str]) -> u64 {
    fields.iter().find_map(|field| object["status"][field].as_u64()).unwrap_or(0)
}

fn owner(workload: &Value) -> [Value; 2] {
    ["name", "namespace"].map(|field| workload["metadata"][field].clone())
}

fn of_replica_set(workload: &Value, set: &Value, now: Time) -> Batch {
    Batch {
        owner: owner(workload),
        template: set["spec"]["template"].clone(),
        all: count(set, &["replicas"]),
        ready: count(set, &["readyReplicas"]),
        fits: count(set, &[UNSCHEDULABLE]) == 0,
        created: set["metadata"]["creationTimestamp"].as_str().and_then(time::parse).unwrap_or(now),
    }
}

/// The workload's only condition has the image that last ran as its message.
fn of_counts(workload: &Value, now: Time) -> Vec<Batch> {
    let condition = &workload["status"]["conditions"][0];
    let updated = count(workload, &["updatedReplicas", "updatedNumberScheduled"]);
    let available = count(workload, &["availableReplicas", "numberAvailable"]);
    let ready = if condition["reason"] == "Running" { updated } else { 0 };
    let batch = |template, all, ready| Batch {
        owner: owner(workload),
        template,
        all,
        ready,
        fits: true,
        created: condition["lastTransitionTime"].as_str().and_then(time::parse).unwrap_or(now),
    };
    let template = &workload["spec"]["template"];
    let mut earlier = template.clone();
    if let Some(image) = earlier.pointer_mut("/spec/containers/0/image") {
        image.clone_from(&condition["message"]);
    }
    let old = available.saturating_sub(ready);
    vec![batch(template.clone(), updated, ready), batch(earlier, old, old)]
}

impl Batch {
    fn pod(&self, number: u64, now: Time) -> [Value; 2] {
        let container = &self.template["spec"]["containers"][0];
        let image = container["image"].as_str().unwrap_or_default();
        let is_ready = number < self.ready;
        let has_tried = now >= time::after(self.created, FAILS_AFTER_SECONDS);
        let waiting = |reason| json!({"state": {"waiting": {"reason": reason}}});
        let no_room = "0/3 nodes are available: 3 Insufficient cpu.";
        let (mut state, reason, message) = match () {
            () if is_ready => {
                (json!({"state": {"running": {}}, "ready": true}), "Started", "Started the container".into())
            }
            () if !self.fits => (json!({}), "FailedScheduling", no_room.into()),
            () if has_tried && containers::cannot_be_pulled(image) => {
                (waiting("ImagePullBackOff"), "Failed", format!("Failed to pull image \"{image}\": not found"))
            }
            () if has_tried && containers::never_starts(image) => {
                let mut state = waiting("CrashLoopBackOff");
                json_patch::merge(
                    &mut state,
                    &json!({"lastState": {"terminated": {"exitCode": 1}}, "restartCount": 5}),
                );
                let name = container["name"].as_str().unwrap_or_default();
                (state, "BackOff", format!("Back-off restarting failed container {name}"))
            }
            () => (waiting("ContainerCreating"), "Pulling", format!("Pulling image \"{image}\"")),
        };
        state["name"] = container["name"].clone();
        let created = time::stamp(self.created);
        let readiness = if is_ready { "True" } else { "False" };
        let status = match is_ready || self.fits {
            true => json!({
                "phase": if is_ready || reason == "BackOff" { "Running" } else { "Pending" },
                "conditions": [{"type": "Ready", "status": readiness, "lastTransitionTime": created}],
                "containerStatuses": [state],
            }),
            false => json!({
                "phase": "Pending",
                "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": no_room}],
            }),
        };
        let [owner, namespace] = &self.owner;
        let suffix = containers::stable_hash((self.template.to_string(), is_ready, number)) >> 12;
        let name = format!("{}-{suffix:05x}", owner.as_str().unwrap_or_default());
        let labels = &self.template["metadata"]["labels"];
        let metadata = json!({"name": name, "namespace": namespace, "labels": labels, "creationTimestamp": created});
        let event_type = if matches!(reason, "Started" | "Pulling") { EventType::Normal } else { EventType::Warning };
        let about = json!({"apiVersion": "v1", "kind": "Pod", "name": name});
        let mut event = event::body(about, "kubelet", event_type, reason, &message, now);
        json_patch::merge(&mut event, &json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata}));
        [
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.template["spec"], "status": status}),
            event,
        ]
    }
}
