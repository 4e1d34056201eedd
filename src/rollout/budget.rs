//! The figures behind a rollout's next move. `wording::budget` puts them into words.

use crate::api::{Failure, IntOrPercent, Name, Time};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum BudgetFigures {
    /// Data is missing, or something other than a budget decides, such as a staged run.
    #[default]
    None,
    Clusters(ClusterBudget),
    Pods(PodBudget),
    Replicas(ReplicaShares),
    Bindings(BindingTally),
}

/// A Karmada policy has no budget. It is done when its bindings are.
#[derive(Debug, Clone, PartialEq)]
pub struct BindingTally {
    pub total: usize,
    /// Those that are not done on every cluster.
    pub unfinished: Vec<Name>,
}

/// `maxUnavailable` or `maxSurge`, as written and as a number of targets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    pub written: IntOrPercent,
    pub value: i64,
}

/// A rolling update over clusters.
#[derive(Debug, Clone, PartialEq)]
pub struct ClusterBudget {
    pub wanted: i64,
    pub ready: usize,
    /// Ready, and being removed.
    pub leaving: usize,
    pub can_be_ready: usize,
    pub max_unavailable: Limit,
    pub max_surge: Limit,
    /// Both are negative when more is in flight than the limit allows.
    pub can_update: i64,
    pub can_add: i64,
    /// The rollout is paused, and these are the figures of the budget that the pause saved.
    pub saved: bool,
}

/// An update of pods, up to a partition.
#[derive(Debug, Clone, PartialEq)]
pub struct PodBudget {
    pub replicas: i64,
    pub partition: i64,
    pub max_unavailable: i64,
    pub max_surge: i64,
    pub pods: i64,
    pub old: i64,
    pub updated: i64,
    pub unavailable: i64,
    /// Both are negative when the limit has been passed.
    pub to_update: i64,
    pub can_update: i64,
    pub paused: bool,
}

/// A workload that goes to every cluster at once, with its replicas shared among them.
#[derive(Debug, Clone, PartialEq)]
pub struct ReplicaShares {
    pub scheduling: Scheduling,
    pub clusters: usize,
    pub applied: usize,
    pub healthy: usize,
    /// Zero for a kind that has no replicas.
    pub replicas: i64,
    pub assigned: i64,
    /// Each cluster runs all of the replicas.
    pub duplicated: bool,
    pub shares: Vec<(Name, i32)>,
    pub descheduling: Descheduling,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Scheduling {
    Done,
    Pending,
    /// With the reason of the `Scheduled` condition.
    Refused(Name),
}

/// What a descheduler would do with the shares.
#[derive(Debug, Clone, PartialEq)]
pub enum Descheduling {
    /// With the reason that the workload is not eligible.
    Never(&'static str),
    NoShareIsShort,
    NoEstimator,
    EstimatorsFailed(Failure),
    AnswerOutdated,
    Asking,
    NoAnswerFor(Vec<Name>),
    Answered {
        asked_at: Time,
        outcome: Estimated,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Estimated {
    NoneUnschedulable {
        threshold_seconds: i64,
    },
    /// The estimators count pods that the clusters' status does not show yet.
    AheadOfStatus,
    Lowered {
        changes: Vec<ShareChange>,
        suspended: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct ShareChange {
    pub cluster: Name,
    pub from: i32,
    pub to: i32,
}
