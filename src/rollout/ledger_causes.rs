//! How a failed release and an unfinished undo show in a rollout's summary, for everyone who watches it.

use super::{Cause, Code, Phase, Severity, Summary, review};
use crate::api::{command, ledger::Ledger, next_step};

/// `latest` gives the `ReleaseId::source` of the latest revision.
pub fn add(summary: &mut Summary, ledger: &Ledger, latest: impl FnOnce() -> Option<String>) {
    let rollout = &summary.rollout;
    let undo = command!("rollscope undo {}", rollout);
    let cause = if let Some(unfinished) = ledger.unfinished_undo() {
        let title = format!("{} began an undo to {}, which has not finished", unfinished.by, unfinished.to.name);
        let next = next_step!["if it is no longer running, finish it with ", undo];
        Cause::new(Code::UndoUnfinished, Severity::Warning, title, next).since(Some(unfinished.at))
    } else if ledger.failed.is_empty() {
        return;
    } else {
        let latest = latest();
        let Some(failed) = ledger.failed.iter().find(|failed| Some(&failed.release.source) == latest.as_ref()) else {
            return;
        };
        let title = format!("{} {}", failed.release.name, failed.what);
        let next = next_step!["ship a fix, or go back with ", undo];
        Cause::new(Code::ReleaseFailed, Severity::Warning, title, next).since(Some(failed.at))
    };
    for other in summary.causes.iter_mut().filter(|other| review::spreads_the_release(other.code)) {
        other.next = cause.next.clone();
    }
    let has_blocker = summary.causes.first().is_some_and(|first| first.severity == Severity::Blocking);
    if summary.promotion.is_none() && !has_blocker && matches!(summary.phase, Phase::Paused | Phase::Complete) {
        summary.reason.clone_from(&cause.title);
        summary.since = cause.since;
    }
    summary.causes.insert(summary.causes.partition_point(|other| other.severity <= Severity::Warning), cause);
}
