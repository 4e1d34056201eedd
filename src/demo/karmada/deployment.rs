//! A stand-in for the Deployment controller of a Karmada member: its ReplicaSets, and how many pods each has.

use serde_json::{Value, json};

use crate::{
    api::{Time, time},
    demo::{containers, made_up_pods::UNSCHEDULABLE},
};

pub const REVISION: &str = "deployment.kubernetes.io/revision";
const EARLIER_NUMBERS: &str = "deployment.kubernetes.io/revision-history";
/// Kubernetes keeps ten ReplicaSets besides the current one.
const MOST_SETS: usize = 11;
pub const START_SECONDS: i64 = 8;

struct ReplicaSet {
    hash: String,
    template: Value,
    /// The Deployment's, from when this was last its current ReplicaSet.
    annotations: Value,
    revision: u64,
    earlier_numbers: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Pods {
    all: i32,
    ready: i32,
}

pub struct Deployment {
    /// The current one is last.
    sets: Vec<ReplicaSet>,
    replicas: i32,
    pub capacity: i32,
    /// When its pod template or its replicas last changed.
    since: Time,
    /// The pods that stay ready while the others start, and the hash of the ReplicaSet that has them.
    kept: i32,
    kept_hash: String,
}

fn hash_of(manifest: &Value) -> String {
    format!("{:08x}", containers::stable_hash(manifest["spec"]["template"].to_string()))
}

fn replicas_of(manifest: &Value) -> i32 {
    manifest["spec"]["replicas"].as_i64().and_then(|replicas| i16::try_from(replicas).ok()).unwrap_or(1).into()
}

impl Deployment {
    /// Its first pods are ready at once, if they can start at all, so that a scenario opens on a running fleet.
    pub fn new(manifest: &Value, now: Time) -> Self {
        let replicas = replicas_of(manifest);
        Self {
            sets: Vec::new(),
            replicas,
            capacity: i32::MAX,
            since: now,
            kept: if containers::any_never_starts(&manifest["spec"]["template"]) { 0 } else { replicas },
            kept_hash: hash_of(manifest),
        }
    }

    /// Takes in a manifest, and returns the number of its revision.
    pub fn update(&mut self, manifest: &Value, now: Time) -> u64 {
        let hash = hash_of(manifest);
        let replicas = replicas_of(manifest);
        let last_revision = self.sets.last().map_or(0, |set| set.revision);
        if let Some(current) = self.sets.last().filter(|set| set.hash != hash || self.replicas != replicas) {
            let (old, new) = self.pods(now);
            if self.has_started(now) {
                self.kept_hash = current.hash.clone();
            }
            self.kept = old.ready + new.ready;
            if self.kept_hash != hash {
                // A Deployment's default maxUnavailable is a quarter, rounded down.
                self.kept = self.kept.min(replicas - replicas / 4);
            }
            self.since = time::whole(now);
            self.replicas = replicas;
        }
        // A template that comes back takes over its old ReplicaSet.
        let mut set = match self.sets.iter().position(|set| set.hash == hash) {
            Some(position) => self.sets.remove(position),
            None => ReplicaSet {
                hash,
                template: manifest["spec"]["template"].clone(),
                annotations: Value::Null,
                revision: last_revision + 1,
                earlier_numbers: Vec::new(),
            },
        };
        if set.revision < last_revision {
            set.earlier_numbers.push(set.revision.to_string());
            set.revision = last_revision + 1;
        }
        set.annotations = manifest["metadata"]["annotations"].clone();
        let revision = set.revision;
        self.sets.push(set);
        let oldest_idle = self.sets.iter().position(|set| set.hash != self.kept_hash);
        if self.sets.len() > MOST_SETS
            && let Some(position) = oldest_idle
        {
            self.sets.remove(position);
        }
        revision
    }

    fn has_started(&self, now: Time) -> bool {
        let is_broken = self.sets.last().is_some_and(|set| containers::any_never_starts(&set.template));
        !is_broken && now >= time::after(self.since, START_SECONDS)
    }

    pub fn next_change(&self, now: Time) -> Option<Time> {
        Some(time::after(self.since, START_SECONDS)).filter(|started| *started > now)
    }

    /// The pods of an earlier template, and those of the current one.
    fn pods(&self, now: Time) -> (Pods, Pods) {
        let fitting = self.replicas.min(self.capacity);
        if self.has_started(now) {
            return (Pods::default(), Pods { all: self.replicas, ready: fitting });
        }
        let kept = self.kept.min(fitting);
        if self.sets.last().is_some_and(|set| set.hash == self.kept_hash) {
            return (Pods::default(), Pods { all: self.replicas, ready: kept });
        }
        // The default maxSurge is a quarter, rounded up.
        let most = self.replicas + (self.replicas + 3) / 4;
        (Pods { all: kept, ready: kept }, Pods { all: (most - kept).min(self.replicas), ready: 0 })
    }

    /// A merge patch, in which a count of zero is null, as Kubernetes leaves it out.
    pub fn status(&self, generation: &Value, now: Time) -> Value {
        let (old, new) = self.pods(now);
        let ready = old.ready + new.ready;
        json!({
            "observedGeneration": generation,
            "replicas": count(old.all + new.all),
            "updatedReplicas": count(new.all),
            "readyReplicas": count(ready),
            "availableReplicas": count(ready),
            "unavailableReplicas": count(old.all + new.all - ready),
        })
    }

    /// This is Karmada's own rule, by which one old pod that is ready vouches for one new pod that is not.
    pub fn is_healthy(&self, now: Time) -> bool {
        let (old, new) = self.pods(now);
        new.all >= self.replicas && old.ready + new.ready >= new.all
    }

    /// `owner` is the Deployment as the member has it.
    pub fn replica_sets(&self, owner: &Value, now: Time) -> Vec<Value> {
        let (old, new) = self.pods(now);
        let metadata = &owner["metadata"];
        let owners = json!([{
            "apiVersion": "apps/v1", "kind": "Deployment", "name": metadata["name"], "uid": metadata["uid"],
            "controller": true, "blockOwnerDeletion": true,
        }]);
        let object = |(position, set): (usize, &ReplicaSet)| {
            let pods = if position + 1 == self.sets.len() {
                new
            } else if set.hash == self.kept_hash {
                old
            } else {
                Pods::default()
            };
            let hash_label = json!({"pod-template-hash": set.hash});
            let mut template = set.template.clone();
            json_patch::merge(&mut template, &json!({"metadata": {"labels": hash_label}}));
            let mut selector = owner["spec"]["selector"].clone();
            json_patch::merge(&mut selector, &json!({"matchLabels": hash_label}));
            let earlier = Some(set.earlier_numbers.join(",")).filter(|numbers| !numbers.is_empty());
            let mut annotations = set.annotations.clone();
            json_patch::merge(&mut annotations, &json!({REVISION: set.revision.to_string(), EARLIER_NUMBERS: earlier}));
            let name = format!("{}-{}", metadata["name"].as_str().unwrap_or_default(), set.hash);
            json!({
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "metadata": {
                    "namespace": metadata["namespace"], "name": name, "ownerReferences": owners,
                    "labels": template["metadata"]["labels"], "annotations": annotations,
                },
                "spec": {"replicas": pods.all, "selector": selector, "template": template},
                "status": {"replicas": pods.all, "readyReplicas": count(pods.ready), "availableReplicas": count(pods.ready),
                    UNSCHEDULABLE: count(pods.all - pods.ready).filter(|_| self.has_started(now))},
            })
        };
        self.sets.iter().enumerate().map(object).collect()
    }
}

fn count(pods: i32) -> Option<i32> {
    (pods > 0).then_some(pods)
}
