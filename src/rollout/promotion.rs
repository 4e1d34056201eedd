//! How a promotion shows in a rollout's summary, for everyone who watches it.

use super::{Cause, Code, Forecast, Next, Phase, Report, Severity, Summary, TargetState, Wave};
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
        None => (format!("promotion by {by}: {status}"), next_step!["once the cause is fixed, ", again]),
    };
    let is_troubled = measurements.iter().any(|measurement| measurement.result != CheckResult::Passed);
    let severity = if is_live && !is_troubled { Severity::Note } else { Severity::Warning };
    let takes_headline = is_live || summary.causes.first().is_none_or(|first| first.severity != Severity::Blocking);
    if takes_headline {
        summary.reason = title.clone();
        summary.since = None;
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
    summary.is_promoting = is_live;
    summary.promotion = Some(Box::new(promotion));
}

/// The start and the end of the bake that is running.
pub fn bake(summary: &Summary, now: Time) -> Option<[Time; 2]> {
    let promotion =
        summary.promotion.as_ref().filter(|one| summary.is_promoting && one.status.starts_with("baking "))?;
    promotion.bake.filter(|[_, end]| *end > now)
}

/// A promotion's own pause does not end the forecast: each coming wave takes as long as the last one and its bake.
pub fn timed(forecast: Forecast, report: &Report, now: Time) -> Forecast {
    let promotion =
        report.summary.promotion.as_ref().filter(|one| report.summary.is_promoting && one.failure.is_none());
    let Some([began, ends]) = promotion.and_then(|promotion| promotion.bake) else { return forecast };
    let updated = || report.targets().filter(|target| target.updated);
    let given = updated().filter_map(|target| target.started).filter(|at| *at <= began).max().unwrap_or(began);
    let each = ends - given;
    // A wave that has been given the release since that bake has its own bake ahead.
    let newer = updated().filter_map(|target| target.started).filter(|at| *at > began).max();
    let is_arriving = updated().any(|target| target.state == TargetState::InFlight);
    let mut next = newer.or(is_arriving.then_some(now)).map_or(ends, |given| given + each).max(now);
    let waves = forecast.waves.into_iter().map(|wave| {
        let starts = Some(next);
        next += each;
        Wave { starts, ..wave }
    });
    let waves = waves.collect();
    Forecast {
        waves,
        eta: Some(next),
        basis: "Each wave is taken to last as long as the latest one, with its bake.".to_owned(),
    }
}
