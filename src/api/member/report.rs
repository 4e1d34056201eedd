//! A member's answer, as an object of our own. So it reaches verdicts, dumps and recordings as the hub's objects do.
//!
//! It holds no object and no log, only findings, and their text is masked before it gets here.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Visit, edits::Edit, pod_fault::PodFault};
use crate::api::{Identity, Key, Kind, Meta, Name, RolloutKind, RolloutRef, Time, health::Standing, whole_number};

#[derive(Debug, Clone, Deserialize)]
pub struct MemberReport {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: Answer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub cluster: Name,
    /// As in `Visit::delivery`.
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub delivery: i64,
    pub reply: Reply,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Awaited,
    /// With why the member could not be read.
    Failed(String),
    /// With why the context is not believed to lead to this member.
    Doubted(String),
    Read(Vec<(Identity, Sighting)>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sighting {
    Absent,
    Unreadable(String),
    Live(Box<LiveObject>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveObject {
    pub standing: Standing,
    /// Read only for a workload that is not done.
    pub pods: Option<PodTally>,
    /// The fields that someone other than the hub has set.
    #[serde(default)]
    pub edits: Vec<Edit>,
    /// Of a workload's pod template.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Name>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTally {
    /// The pods of the present template, and those of them that are ready.
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub new: usize,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub new_ready: usize,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub old_ready: usize,
    /// What those old pods run.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub old_images: BTreeSet<Name>,
    /// When a new pod last became ready.
    pub last_ready: Option<Time>,
    /// The plainest first.
    pub troubles: Vec<PodTrouble>,
}

/// One problem, told by the first pod that had it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodTrouble {
    pub problem: PodProblem,
    /// The pod is of an earlier template.
    pub is_old: bool,
    pub pod: Name,
    pub container: Name,
    /// A few words of the kubelet's or the scheduler's, such as `CrashLoopBackOff, exit code 1`.
    pub reason: String,
    pub message: String,
    pub since: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodProblem {
    /// A quota or an admission rule keeps the pods from being created.
    Refused,
    Fault(PodFault),
    NotReady,
    NoPods,
}

impl Answer {
    pub fn to_object(&self, visit: &Visit) -> Value {
        let kind = Kind::MemberReport;
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": visit.key(), "spec": self})
    }
}

impl MemberReport {
    /// The rollout that the report of this key is about.
    pub fn rollout_of(key: &Key) -> Option<RolloutRef> {
        let mut parts = key.name.split('/');
        let prefix = parts.next()?;
        let key = key.sibling(parts.next()?);
        let fits = |kind: &RolloutKind| kind.prefix() == prefix && kind.kind().is_namespaced() == key.is_namespaced();
        Some(RolloutRef { kind: RolloutKind::LISTED.into_iter().find(fits)?, key })
    }
}
