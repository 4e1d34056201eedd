//! The rules that hold for every system, applied to a system's own account of a rollout.

use super::{About, Cause, Code, Moment, Phase, Report, Severity, Summary, TargetState, kubectl_events, kubectl_get};
use crate::{
    api::{
        Key, Name, Provenance, Query, Record, RolloutRef, Time, event::Event, lease, next_step, secrets, text, time,
    },
    state::State,
};

pub fn reviewed(moment: Moment, assess: impl Fn(Moment) -> Report) -> Report {
    let mut report = assess(moment);
    add_warning_event(moment, &mut report.summary);
    let failing = failing(&report);
    withhold_advice(&mut report.summary, &failing);
    say_how_the_pause_holds(&mut report.summary);
    name_cordons(&mut report.summary);
    name_suspects(&mut report.summary);
    if moment.state.provenance == Provenance::UndatedFile && report.summary.phase == Phase::Progressing {
        let later = assess(Moment { stuck_after: 0, ..moment }).summary;
        report.summary.causes.extend(clock_assumed(moment, &later));
    }
    report
}

/// The Warning Events about a rollout's own object that were seen since `since`, the newest first.
pub fn warnings<'a>(moment: Moment<'a>, rollout: &RolloutRef, since: Option<Time>) -> Vec<&'a Event> {
    let table = moment.state.evidence.get(&Query::events_about(&rollout.key));
    let events = table.into_iter().flat_map(|table| table.records()).filter_map(Record::as_model::<Event>);
    let is_relevant = |event: &&Event| {
        event.is_warning() && event.is_about(rollout.kind.kind(), &rollout.key.name) && event.last_seen() >= since
    };
    let mut warnings: Vec<_> = events.map(|event| &**event).filter(is_relevant).collect();
    warnings.sort_by_key(|event| std::cmp::Reverse(event.last_seen()));
    warnings
}

/// A controller that complains is not idle.
fn add_warning_event(moment: Moment, summary: &mut Summary) {
    if summary.phase != Phase::Stuck {
        return;
    }
    let Some(first) = summary.causes.first() else { return };
    let Some(event) = warnings(moment, &summary.rollout, first.since).into_iter().next() else { return };
    let message = secrets::shown_message("", &event.message);
    if summary.causes.iter().any(|cause| cause.message.contains(&message)) {
        return;
    }
    let kind = summary.rollout.kind.kind();
    let key = &summary.rollout.key;
    let events = kubectl_events(kind, key);
    let next = next_step![
        "fix what it names, and read the other Events with ",
        events,
        " and the object with ",
        kubectl_get(kind, key)
    ];
    let title = format!("its controller reports {}: {}", event.reason, text::shorten(&message, 100));
    let cause =
        Cause::new(Code::WarningEvent, Severity::Warning, title, next).saying(message).since(event.first_seen());
    if first.code == Code::ControllerIdle {
        summary.reason = cause.title.clone();
        summary.since = cause.since;
        summary.causes[0] = Cause { severity: Severity::Blocking, ..cause };
    } else {
        let place = summary.causes.partition_point(|cause| cause.severity <= Severity::Warning);
        summary.causes.insert(place, cause);
    }
}

/// The targets on which the latest revision fails.
pub fn failing(report: &Report) -> Vec<Name> {
    let blames_release = |cause: &&Cause| {
        cause.severity == Severity::Blocking
            && cause.code.about() == About::Release
            && cause.code != Code::DriftBlocksApply
    };
    let blamed: Vec<_> = report.summary.causes.iter().filter(blames_release).collect();
    let failed = report.targets().filter(|target| target.updated && target.state == TargetState::Failed);
    let failed = failed.filter(|target| blamed.iter().any(|cause| cause.clusters.contains(&target.name)));
    failed.map(|target| target.name.clone()).collect()
}

/// The usual next step of these causes gives the latest revision to more targets.
pub fn spreads_the_release(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        Paused
            | AtPartition
            | OnDelete
            | BudgetSpent
            | BudgetExhausted
            | BudgetZero
            | ScaleLimit
            | NoRun
            | RunNotStarted
            | RunStopped
            | RunApprovalPending
            | RunApprovalIgnored
            | ReplicasOnHeldCluster
    )
}

fn withhold_advice(summary: &mut Summary, failing: &[Name]) {
    let has_more_to_reach = summary.counts.is_none_or(|counts| counts.updated < counts.total);
    if failing.is_empty() || !has_more_to_reach {
        return;
    }
    let place = text::some_of(failing, 3);
    for cause in summary.causes.iter_mut().filter(|cause| spreads_the_release(cause.code)) {
        cause.next =
            format!("the latest revision fails on {place}: fix it or go back before it goes any further").into();
    }
}

/// A paused rollout leads with what is wrong, and a pause that no longer holds is always in the reason.
fn say_how_the_pause_holds(summary: &mut Summary) {
    let is_breach = |cause: &&Cause| {
        matches!(cause.code, Code::PauseOverridden | Code::PauseLeaked | Code::PauseLeaks | Code::ReplicasOnHeldCluster)
    };
    let is_unready = |cause: &Cause| matches!(cause.code, Code::ManifestUnavailable | Code::WorkloadUnhealthy);
    let is_paused = summary.phase == Phase::Paused;
    let fault =
        summary.causes.iter().find(|cause| is_paused && (cause.severity == Severity::Blocking || is_unready(cause)));
    let breach = summary.causes.iter().find(is_breach);
    let unsaid = |cause: &&Cause| !summary.reason.contains(&cause.title);
    let fault = fault.filter(unsaid);
    let breach = breach.filter(unsaid);
    if fault.is_none() && breach.is_none() {
        return;
    }
    let own = Some(&*summary.reason).filter(|reason| !reason.is_empty());
    let [fault_title, breach_title] = [fault, breach].map(|cause| cause.map(|cause| &*cause.title));
    let parts = if is_paused { [fault_title, breach_title, own] } else { [own, breach_title, None] };
    summary.reason = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    // A pause does not restart the clock of a failure.
    summary.since = fault.and_then(|fault| fault.since);
}

/// The first line of a stuck rollout names what is suspected: the last change, and a dependency that is not placed.
fn name_suspects(summary: &mut Summary) {
    let mut blamed = summary
        .causes
        .iter()
        .filter(|cause| cause.severity != Severity::Note)
        .filter_map(|cause| cause.blames.as_ref());
    if summary.phase == Phase::Stuck
        && let Some(what) = blamed.next()
    {
        summary.reason += &format!(" (last change: {what})");
    }
    let lacking = summary.causes.iter().find(|cause| cause.code == Code::MissingDependency);
    if summary.phase == Phase::Stuck
        && let Some(Cause { title, .. }) = lacking
        && !summary.reason.contains(title)
    {
        summary.reason += &format!("; {title}");
    }
}

/// Whether one of these Leases has been renewed lately. They are read only for a rollout that waits for its controller.
pub fn is_controller_running(moment: Moment, leases: &[Key]) -> bool {
    last_renewal(moment.state, leases) > Some(time::after(moment.now, -60))
}

pub fn last_renewal(state: &State, leases: &[Key]) -> Option<Time> {
    leases.iter().filter_map(|key| lease::renewed(state.answer(&lease::query(key)).get(key)?)).max()
}

/// A complete rollout has room in its reason for a cordon, which is easily forgotten.
fn name_cordons(summary: &mut Summary) {
    let cordon =
        summary.causes.iter().find(|cause| cause.code == Code::ClusterCordoned && summary.phase == Phase::Complete);
    if let Some(Cause { title, .. }) = cordon.filter(|cause| !summary.reason.contains(&cause.title)) {
        summary.reason = if summary.reason.is_empty() { title.clone() } else { format!("{title}; {}", summary.reason) };
    }
}

fn clock_assumed(moment: Moment, later: &Summary) -> Option<Cause> {
    let title = format!(
        "the dump does not say when it was taken, so its newest timestamp is assumed: {}",
        time::stamp(moment.now)
    );
    let patience = time::span(chrono::TimeDelta::seconds(moment.stuck_after));
    (later.phase == Phase::Stuck).then(|| {
        Cause::new(Code::ClockAssumed, Severity::Note, title, "give the real moment with --now")
            .saying(format!("If nothing has changed in the {patience} since then, it is stuck: {}.", later.reason))
    })
}
