//! The hub as it was at any past revision, which the API server keeps for some minutes.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::rig::{CLUSTERS, PLACEMENTS, text};
use crate::support::{Rollscope, Server};

const BINDINGS: &str = "clusterresourcebindings";
const READ_BY_PLAN: [&str; 8] = [
    BINDINGS,
    "clusterresourceplacements",
    "clusterresourcesnapshots",
    "clusterschedulingpolicysnapshots",
    "clusterresourceoverrides",
    "clusterresourceoverridesnapshots",
    "resourceoverrides",
    "resourceoverridesnapshots",
];

pub struct History<'a>(pub &'a Server);

/// A binding that was bound, updated or removed.
#[derive(Debug)]
pub struct Move {
    pub binding: String,
    pub revision: u64,
    /// The end of the second in which it happened.
    pub time: DateTime<Utc>,
}

/// The part of a binding that only the rollout controller changes.
fn course(binding: &Value) -> Value {
    let spec = &binding["spec"];
    json!([
        spec["resourceSnapshotName"],
        spec["clusterResourceOverrideSnapshots"],
        spec["resourceOverrideSnapshots"],
        binding["metadata"]["deletionTimestamp"]
    ])
}

fn last_written(binding: &Value) -> DateTime<Utc> {
    let metadata = &binding["metadata"];
    let writes = metadata["managedFields"].as_array().unwrap().iter().map(|entry| &entry["time"]);
    writes.chain([&metadata["deletionTimestamp"]]).filter_map(|time| text(time).parse().ok()).max().unwrap()
}

impl History<'_> {
    pub fn revision(&self) -> u64 {
        text(&self.0.get(&format!("{PLACEMENTS}/{BINDINGS}"))["metadata"]["resourceVersion"]).parse().unwrap()
    }

    fn list(&self, root: &str, plural: &str, revision: u64) -> Value {
        self.0.get(&format!("{root}/{plural}?resourceVersion={revision}&resourceVersionMatch=Exact"))
    }

    fn bindings(&self, revision: u64) -> Vec<Value> {
        self.list(PLACEMENTS, BINDINGS, revision)["items"].as_array().unwrap().clone()
    }

    pub fn moves(&self, after: u64, until: u64) -> Vec<Move> {
        let mut moves = Vec::new();
        let mut before = self.bindings(after);
        for revision in after + 1..=until {
            let bindings = self.bindings(revision);
            for new in &bindings {
                let name = &new["metadata"]["name"];
                if before.iter().any(|old| old["metadata"]["name"] == *name && course(old) != course(new)) {
                    moves.push(Move { binding: text(name), revision, time: last_written(new) + TimeDelta::seconds(1) });
                }
            }
            before = bindings;
        }
        moves
    }

    /// The `rollout` of `plan`, on a dump of that revision.
    pub fn plan(&self, revision: u64, now: DateTime<Utc>) -> Value {
        // The lists stay whole: an empty one says that there are none, rather than that they were left out.
        let lists = READ_BY_PLAN.map(|plural| self.list(PLACEMENTS, plural, revision).to_string());
        let dump = format!("{}\n{}", self.list(CLUSTERS, "memberclusters", revision), lists.join("\n"));
        let arguments = format!("plan crp/web --from - --now {} -o json", now.to_rfc3339());
        Rollscope::offline().feed(&arguments, dump.as_bytes()).json()["items"][0]["rollout"].take()
    }
}
