//! A binding's replicas, cluster by cluster, and what a descheduler would do with them.

use super::analysis::Analysis;
use crate::{
    api::{
        Kind,
        karmada::{ClusterReport, Division, Health},
    },
    rollout::budget::{Descheduling, Estimated, ReplicaShares, Scheduling, ShareChange},
    state::SyncState,
};

pub fn of(analysis: &Analysis) -> ReplicaShares {
    let Analysis { binding, copies, decision, .. } = analysis;
    let reported =
        |pick: fn(&ClusterReport) -> bool| copies.iter().filter(|copy| copy.report.is_some_and(pick)).count();
    ReplicaShares {
        scheduling: match analysis.refusal() {
            Some(refusal) => Scheduling::Refused(refusal.reason.clone()),
            None if analysis.scheduler_is_behind() => Scheduling::Pending,
            None => Scheduling::Done,
        },
        clusters: copies.len(),
        applied: reported(|report| report.applied),
        healthy: reported(|report| report.health == Health::Healthy),
        replicas: binding.spec.replicas.into(),
        assigned: binding.assigned(),
        duplicated: binding.division() == Some(Division::Duplicated),
        shares: decision.rows.iter().map(|row| (row.name.clone(), row.desired)).collect(),
        descheduling: descheduling(analysis),
    }
}

pub fn descheduling(analysis: &Analysis) -> Descheduling {
    let decision = &analysis.decision;
    if let Some(ineligible) = decision.ineligible {
        return Descheduling::Never(ineligible.words());
    }
    if decision.rows.iter().all(|row| !row.undesired) {
        return Descheduling::NoShareIsShort;
    }
    let Some(findings) = decision.findings else {
        return match analysis.family.state.feed(Kind::Estimate) {
            feed if feed.is_absent() => Descheduling::NoEstimator,
            SyncState::Unavailable(failure) => Descheduling::EstimatorsFailed(failure.clone()),
            _ if analysis.family.findings().is_some() => Descheduling::AnswerOutdated,
            _ => Descheduling::Asking,
        };
    };
    let changes: Vec<_> = decision
        .lowered()
        .map(|row| ShareChange { cluster: row.name.clone(), from: row.desired, to: row.new_desired })
        .collect();
    let unknown: Vec<_> =
        decision.rows.iter().filter(|row| row.unschedulable.is_none()).map(|row| row.name.clone()).collect();
    let outcome = if !changes.is_empty() {
        Estimated::Lowered { changes, suspended: decision.suspended }
    } else if !unknown.is_empty() {
        return Descheduling::NoAnswerFor(unknown);
    } else if decision.rows.iter().all(|row| row.unschedulable == Some(0)) {
        Estimated::NoneUnschedulable { threshold_seconds: findings.threshold_seconds }
    } else {
        Estimated::AheadOfStatus
    };
    Descheduling::Answered { asked_at: findings.asked_at, outcome }
}
