//! How a promotion shows in a rollout's summary, for everyone who watches it.

use super::{Cause, Code, Next, Phase, Severity, Summary};
use crate::api::{
    RolloutRef, Time, command, next_step,
    promotion::{CheckResult, Promotion},
    text,
};

/// `whole` is the rollout that the annotation is on, whose promotion moves this one too.
pub fn add(summary: &mut Summary, promotion: Promotion, whole: Option<RolloutRef>, now: Time) {
    let Promotion { by, status, until, measurements, .. } = &promotion;
    let is_live = promotion.is_live(now);
    let mut meant = [summary.rollout.clone()].into_iter().chain(whole);
    let Some(rollout) = meant.find(|rollout| promotion.rollout == rollout.to_string()) else { return };
    if !is_live && summary.phase != Phase::Paused {
        return;
    }
    let again = next_step![command!("rollscope promote {}", rollout), " bakes the last wave again, and goes on"];
    let (title, next) = match until {
        _ if is_live => {
            (format!("promotion by {by}: {status}"), next_step![command!("rollscope pause {}", rollout), " stops it"])
        }
        Some(_) => (format!("the promotion by {by} is no longer running"), again),
        None => (format!("promotion by {by}: {status}"), next_step!["once the cause is mended, ", again]),
    };
    let is_troubled = measurements.iter().any(|measurement| measurement.result != CheckResult::Passed);
    let severity = if is_live && !is_troubled { Severity::Note } else { Severity::Warning };
    let takes_headline = is_live || summary.causes.first().is_none_or(|first| first.severity != Severity::Blocking);
    if takes_headline {
        (summary.reason, summary.since) = (title.clone(), None);
    }
    if is_live {
        // Its own pause needs no one's attention, and advice to step or approve would stop it.
        summary.causes.retain(|cause| !matches!(cause.code, Code::Paused | Code::RunApprovalPending));
        summary.review_at = summary.review_at.into_iter().chain(*until).min();
        if matches!(summary.next, Next::Person(_)) {
            summary.next = Next::Nothing;
        }
    }
    let measured = measurements.iter().map(|measurement| format!("{}.", text::capitalized(&measurement.to_string())));
    let cause = Cause::new(Code::Promotion, severity, title, next).saying(measured.collect::<Vec<_>>().join(" "));
    summary.causes.insert(summary.causes.partition_point(|other| other.severity < severity), cause);
    summary.promotion = Some(Box::new(promotion));
}
