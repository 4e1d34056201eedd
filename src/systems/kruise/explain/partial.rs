//! What a set's own spec and status say when its pods or revisions are missing, as in a paste of the set alone.

use super::owners;
use crate::{
    api::{ConditionStatus, RolloutRef, command, kruise::CloneSet, next_step, secrets},
    rollout::{Cause, Code, Counts, Phase, Report, Severity},
    state::Gap,
};

pub fn report(set: &CloneSet, rollout: &RolloutRef, gaps: &[Gap]) -> Report {
    let mut report = Report::unknown(rollout, gaps);
    if !set.is_observed() || !gaps.iter().all(|gap| matches!(gap, Gap::Unavailable(..))) {
        return report;
    }
    let counters = set.status.counters;
    let count = |number: i64| usize::try_from(number).unwrap_or(0);
    let is_done = [counters.replicas, counters.updated_available_replicas] == [set.replicas; 2];
    let failures = [("FailedScale", Code::ScaleFailed), ("FailedUpdate", Code::UpdateFailed)].map(|(name, code)| {
        let condition =
            set.status.condition(name).filter(|condition| condition.status == ConditionStatus::True && !is_done)?;
        let message = secrets::shown_message("", &condition.message);
        let next = next_step![
            "read its events with ",
            command!("kubectl describe cloneset {} -n {}", set.meta.name, set.meta.namespace)
        ];
        Some(
            Cause::new(code, Severity::Warning, format!("its status says {name}: {message}"), next)
                .since(condition.last_transition_time),
        )
    });
    let paused = set.settings.paused.then(|| {
        Cause::new(Code::Paused, Severity::Note, "paused in its updateStrategy", "see why before you resume it")
    });
    let own: Vec<_> = failures.into_iter().chain([owners::kruise_rollout(set), paused]).flatten().collect();
    if !own.is_empty() {
        report = Report::of_causes(rollout, Phase::Unknown, [own, report.summary.causes].concat());
    }
    report.summary.counts = Some(Counts {
        total: count(set.replicas),
        updated: count(counters.updated_replicas),
        done: count(counters.updated_available_replicas),
        unchecked: 0,
        drifted: None,
    });
    report
}
