//! Which rollouts an event can affect, so that only those are planned again.

use super::State;
use crate::api::{
    Change, Kind, Record, RolloutRef,
    kubefleet::{HEARTBEAT_STALE_SECONDS, MemberCluster, OverrideSnapshot},
    time,
};

#[derive(Debug, PartialEq)]
pub enum Touched {
    Rollouts(Vec<RolloutRef>),
    Everything,
}

impl Touched {
    /// `state` is as it was before the change.
    pub(super) fn by(state: &State, change: &Change) -> Self {
        let (Change::Upserted(new) | Change::Deleted(new)) = change else { return Self::Everything };
        let old = state.record(new.kind, &new.key());
        if matches!(change, Change::Upserted(_)) && old.is_some_and(|old| is_routine_heartbeat(old, new)) {
            return Self::Rollouts(Vec::new());
        }
        let mut rollouts = Vec::new();
        for record in old.into_iter().chain([new]) {
            let placement = match record.kind {
                Kind::ClusterPlacement | Kind::Placement => Some(record.key()),
                Kind::ClusterOverrideSnapshot | Kind::OverrideSnapshot => {
                    match record.as_model::<OverrideSnapshot>().and_then(|snapshot| snapshot.placement()) {
                        None => return Self::Everything,
                        named => named,
                    }
                }
                Kind::MemberCluster => return Self::Everything,
                Kind::ClusterPolicySnapshot
                | Kind::PolicySnapshot
                | Kind::ClusterResourceSnapshot
                | Kind::ResourceSnapshot
                | Kind::ClusterBinding
                | Kind::Binding
                | Kind::ClusterUpdateRun
                | Kind::UpdateRun => record.parent(),
                Kind::ClusterApproval | Kind::Approval => return Self::Everything,
                kind => {
                    match of_other_systems(state, kind, record) {
                        Self::Everything => return Self::Everything,
                        Self::Rollouts(touched) => rollouts.extend(touched),
                    }
                    None
                }
            };
            rollouts.extend(placement.map(RolloutRef::placement));
        }
        rollouts.dedup();
        Self::Rollouts(rollouts)
    }
}

fn of_other_systems(state: &State, kind: Kind, record: &Record) -> Touched {
    match kind {
        Kind::CloneSet | Kind::Pod | Kind::ControllerRevision | Kind::VolumeClaim => super::kruise::touched(record),
        Kind::KarmadaBinding
        | Kind::KarmadaClusterBinding
        | Kind::KarmadaWork
        | Kind::KarmadaPolicy
        | Kind::KarmadaClusterPolicy
        | Kind::KarmadaCluster
        | Kind::Estimate
        | Kind::Deployment => super::karmada::touched(state, record),
        _ => Touched::Rollouts(Vec::new()),
    }
}

/// A thousand clusters beat many times a second, and an on-time beat changes no answer.
fn is_routine_heartbeat(old: &Record, new: &Record) -> bool {
    let (Some(old), Some(new)) = (old.as_model::<MemberCluster>(), new.as_model::<MemberCluster>()) else {
        return false;
    };
    let on_time = old
        .last_heartbeat()
        .zip(new.last_heartbeat())
        .is_some_and(|(before, latest)| before <= latest && latest < time::after(before, HEARTBEAT_STALE_SECONDS - 30));
    on_time
        && old.meta.labels == new.meta.labels
        && old.meta.generation == new.meta.generation
        && ["Joined", "Healthy"].iter().all(|condition| old.agent_says(condition) == new.agent_says(condition))
}
