//! The part of a system that takes a cluster out of service, and back in.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{Name, Problem, Query, Record, RolloutRef, Write},
    rollout::{Moment, cluster::Eviction},
    state::{State, Table},
};

/// One rollout's leaving of one cluster.
pub struct Evacuation<'a> {
    pub rollout: &'a RolloutRef,
    pub cluster: &'a Name,
    /// The same for every step of one drain.
    pub id: &'a Name,
    pub replacement: Replacement,
}

/// How far the clusters that take over have got.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Replacement {
    Awaited,
    Ready,
    /// The drain is forced, and goes on without it.
    Waived,
}

#[derive(Debug, PartialEq)]
pub enum EvictionStep {
    Send(Vec<Write>),
    /// With what the hub's controller has yet to do, as a clause.
    AwaitController(String),
    /// The old copy is kept until then.
    AwaitReplacement,
    /// The hub has let go, and the member has yet to delete its objects.
    AwaitMember,
    Refused(String),
    Gone,
}

pub trait Maintenance: Sync {
    /// The taint that the system's own tool cordons a cluster with.
    fn cordon_taint(&self) -> Value;

    /// The next step, from the rollout's state and evidence.
    fn evict(&self, moment: Moment, evacuation: &Evacuation) -> EvictionStep;

    /// The Works of one cluster. They outlast their binding until the member has deleted their objects.
    fn works_on(&self, cluster: &Name) -> Query;

    /// The rollout that one of those is for.
    fn rollout_of(&self, work: &Record) -> Option<RolloutRef>;

    /// What `cancel_evictions` reads.
    fn eviction_needs(&self) -> Vec<Query>;

    /// Takes back the evictions from a cluster that have not finished.
    fn cancel_evictions(&self, state: &State, cluster: &Name) -> Vec<Write>;

    /// What the Clusters screen watches besides the state.
    fn screen_needs(&self, state: &State) -> Vec<Query>;

    /// Those that are under way or were refused. `opened` has a table for each of `screen_needs`.
    fn evictions(&self, state: &State, opened: &[&Table]) -> Vec<Eviction>;

    /// Whether its scheduler can be asked to place a rollout afresh.
    fn can_reschedule(&self) -> Result<(), Problem>;

    /// Asks for that.
    fn reschedule(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Write> {
        Vec::new()
    }

    fn shares(&self, _state: &State, _rollout: &RolloutRef) -> Shares {
        Shares::default()
    }
}

#[derive(Debug, Default)]
pub struct Shares {
    /// By workload and cluster.
    pub replicas: BTreeMap<(String, Name), i32>,
    /// The scheduler has been asked to place it afresh, and has not done so yet.
    pub is_awaited: bool,
}
