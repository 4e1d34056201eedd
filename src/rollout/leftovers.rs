//! What remains of a rollout whose own object is gone.

use super::{Cause, Code, Moment, Phase, Report, Severity, kubectl_get};
use crate::api::{Name, Provenance, Record, RolloutRef, next_step, text, time};

/// `left` has each object that remains, with its cluster. `None` if there is none, or if the rollout's own kind
/// could not be read.
pub fn report(moment: Moment, rollout: &RolloutRef, left: &[(Name, &Record)]) -> Option<Report> {
    let kind = rollout.kind.kind();
    let state = moment.state;
    if !state.feed(kind).has_data() || state.record(kind, &rollout.key).is_some() {
        return None;
    }
    let (_, first) = left.first()?;
    let clusters: Vec<_> = left.iter().map(|(cluster, _)| cluster.clone()).collect();
    let deleted = left.iter().filter_map(|(_, record)| record.meta().deletion_timestamp).min();
    // A new rollout's bindings can reach us a moment before it does.
    let stuck_at = deleted
        .or(first.meta().last_change())
        .map(|at| time::after(at, moment.stuck_after))
        .filter(|at| *at > moment.now);
    let is_certain = deleted.is_some() || state.provenance == Provenance::Server;
    let (phase, severity) = match stuck_at {
        _ if !is_certain => (Phase::Unknown, Severity::Warning),
        Some(_) => (Phase::Progressing, Severity::Warning),
        None => (Phase::Stuck, Severity::Blocking),
    };
    let gone = if is_certain { "is deleted" } else { "is deleted or left out of the dump" };
    let title =
        format!("its {kind} {gone}, and a {} remains on {}", first.kind, text::one_or_count(&clusters, "cluster"));
    let each = left.iter().map(|(_, record)| match &record.meta().finalizers[..] {
        [] => record.key().to_string(),
        finalizers => format!("{} (finalizers: {})", record.key(), text::some_of(finalizers, 3)),
    });
    let next = next_step![
        "what it placed may still run there; check that cluster's agent, and see ",
        kubectl_get(first.kind, &first.key())
    ];
    let cause =
        Cause::new(Code::Leftovers, severity, title, next).saying(text::some_of(each, 4)).on(clusters).since(deleted);
    let mut report = Report::of_causes(rollout, phase, vec![cause]);
    report.summary.review_at = stuck_at;
    Some(report)
}
