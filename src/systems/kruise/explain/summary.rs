//! A set's row in the overview: its phase, and the reason in one line.

use super::{
    causes,
    progress::Progress,
    reading::{Down, Reading},
};
use crate::{
    api::{Name, RolloutRef, Time, kruise::Lifecycle, text},
    rollout::{Cause, Counts, Next, Phase, Severity, Summary},
    systems::kruise::decide::Step,
};

struct Verdict {
    phase: Phase,
    reason: String,
    since: Option<Time>,
    next: Next,
}

pub fn of(reading: &Reading, rollout: &RolloutRef) -> Summary {
    let (set, situation) = (reading.set, &reading.situation);
    let causes = causes::of(reading);
    let Verdict { phase, mut reason, since, next } = verdict(reading, &causes);
    if let Some(fault) = causes.first().filter(|cause| phase != Phase::Stuck && cause.severity == Severity::Blocking) {
        reason = format!("{reason}; {}", fault.title);
    }
    let updated = situation.pods.iter().filter(|pod| situation.is_updated(pod)).count();
    let done = updated - reading.down.iter().filter(|down| situation.is_updated(down.pod)).count();
    let waited_for = reading.down.iter().map(|down| down.since).chain([set.meta.last_change()]);
    let patience = waited_for
        .chain(reading.has_moves().then(|| reading.last_activity()))
        .map(|since| reading.patience_ends(since));
    let timers = reading.down.iter().map(|down| down.progress.timer());
    Summary {
        rollout: rollout.clone(),
        phase,
        counts: Some(Counts { total: set.replicas.try_into().unwrap_or(0), updated, done, drifted: 0 }),
        reason,
        since,
        next,
        causes,
        unobserved: (!set.is_observed()).then(|| {
            format!(
                "the status is for generation {}, and the spec is at {}",
                set.status.observed_generation, set.meta.generation
            )
        }),
        review_at: patience
            .chain(timers)
            .chain([reading.decision.recheck])
            .flatten()
            .filter(|at| *at > reading.now)
            .min(),
    }
}

/// The first that fits.
fn verdict(reading: &Reading, causes: &[Cause]) -> Verdict {
    let figures = reading.decision.figures;
    let plain = |phase, reason: String, since| Verdict { phase, reason, since, next: Next::Nothing };
    let stuck = || match causes.first() {
        Some(cause) => plain(Phase::Stuck, cause.title.clone(), cause.since),
        None => plain(Phase::Stuck, "no pod can move".to_owned(), None),
    };
    if let Some(deleted) = reading.set.meta.deletion_timestamp {
        return if reading.is_overdue(Some(deleted)) {
            stuck()
        } else {
            plain(Phase::Progressing, "being deleted".to_owned(), Some(deleted))
        };
    }
    if let Some(hold) = causes.iter().find(|cause| matches!(cause.code, causes::PAUSED | causes::AT_PARTITION)) {
        let underway = in_flight(reading).map(|(words, _)| words).or_else(|| timer(reading).map(|(words, _)| words));
        // An age after both would read as the pods'.
        let since = hold.since.filter(|_| underway.is_none());
        let reason = underway.map_or_else(|| hold.title.clone(), |underway| format!("{}; {underway}", hold.title));
        let next = if reading.has_moves() { next_moves(reading) } else { Next::Person };
        return Verdict { next, ..plain(Phase::Paused, reason, since) };
    }
    if !reading.has_moves()
        && figures.new == figures.replicas
        && figures.active == figures.replicas
        && figures.down + figures.marked == 0
    {
        return plain(Phase::Complete, String::new(), None);
    }
    if reading.idle_since().is_some() {
        return stuck();
    }
    if reading.has_moves() {
        return Verdict {
            next: next_moves(reading),
            ..plain(Phase::Progressing, format!("about to {}", due(reading)), None)
        };
    }
    if let Some((words, until)) = timer(reading) {
        return Verdict { next: Next::At(until), ..plain(Phase::Waiting, words, None) };
    }
    in_flight(reading).map_or_else(stuck, |(words, since)| plain(Phase::Progressing, words, since))
}

/// What the plan calls for, after `the controller is to`.
pub fn due(reading: &Reading) -> String {
    let steps = &reading.decision.steps;
    let is_update = |step: &&Step| matches!(step, Step::UpdateInPlace(_) | Step::Recreate(..));
    let Some(first) = steps.iter().find(is_update).or(steps.first()) else {
        return "record the new revision".to_owned();
    };
    let alike = steps.iter().filter(|step| std::mem::discriminant(*step) == std::mem::discriminant(first)).count();
    let pods =
        first.pod().filter(|_| alike == 1).map_or_else(|| text::count(alike, "pod"), |pod| pod.meta.name.to_string());
    match first {
        Step::Create { .. } => format!("create {pods}"),
        Step::Delete(..) => format!("delete {pods}"),
        Step::Enter(_, state) => format!("move {pods} to {}", state.word()),
        Step::OpenGate(..) => format!("open the readiness gate of {pods}"),
        Step::DropGrace(_) | Step::EndGrace(_) => format!("end the grace period of {pods}"),
        Step::Recreate(..) => format!("recreate {pods}"),
        Step::NextBatch(_) | Step::UpdateInPlace(_) => format!("update {pods} in place"),
    }
}

fn next_moves(reading: &Reading) -> Next {
    let subject = |step: &Step| step.pod().map_or(Name::fixed("new pod"), |pod| pod.meta.name.clone());
    let moves: Vec<_> = reading.decision.steps.iter().map(subject).collect();
    Next::Moves(if moves.is_empty() { vec![Name::fixed("new revision")] } else { moves })
}

fn timer(reading: &Reading) -> Option<(String, Time)> {
    let (until, first) =
        reading.down.iter().filter_map(|down| Some((down.progress.timer()?, down))).min_by_key(|(until, _)| *until)?;
    let words = match first.progress {
        Progress::Grace { .. } => format!("in a {}s grace period", reading.set.grace_seconds),
        _ => format!("sitting out minReadySeconds {}", reading.set.settings.min_ready_seconds),
    };
    let alike = |down: &&Down| std::mem::discriminant(&down.progress) == std::mem::discriminant(&first.progress);
    let names: Vec<_> = reading.down.iter().filter(alike).map(|down| &down.pod.meta.name).collect();
    Some((format!("{} {words}", text::one_or_count(&names, "pod")), until))
}

fn in_flight(reading: &Reading) -> Option<(String, Option<Time>)> {
    let flying: Vec<_> =
        reading.down.iter().filter(|down| down.progress.is_in_flight() && !reading.is_overdue(down.since)).collect();
    let longest = flying.iter().min_by_key(|down| down.since)?;
    let words = match &longest.progress {
        Progress::Hooked { hook, .. } => format!("waiting on the {hook} hook"),
        _ if longest.pod.is_in(Lifecycle::Updating) || longest.pod.is_mid_update() => "updating in place".to_owned(),
        _ => "not ready yet".to_owned(),
    };
    let names: Vec<_> = flying.iter().map(|down| &down.pod.meta.name).collect();
    Some((format!("{} {words}", text::one_or_count(&names, "pod")), longest.since))
}
