//! A set's row in the overview: its phase, and the reason in one line.

use super::{
    analysis::{Analysis, UnavailablePod},
    causes,
    progress::Progress,
};
use crate::{
    api::{Name, RolloutRef, Time, kruise::Lifecycle, text, time},
    rollout::{Awaited, Cause, Code, Counts, Next, Phase, Severity, Summary, Verdict},
    systems::kruise::decide::Step,
};

pub fn of(analysis: &Analysis, rollout: &RolloutRef) -> Summary {
    let set = analysis.set;
    let inputs = &analysis.inputs;
    let causes = causes::of(analysis);
    let Verdict { phase, mut reason, since, next } = verdict(analysis, &causes);
    let is_moving = !matches!(phase, Phase::Stuck | Phase::Paused);
    let adds_to_reason =
        |cause: &&Cause| (is_moving && cause.severity == Severity::Blocking) || cause.code == Code::PartitionRaised;
    if let Some(fault) = causes.first().filter(adds_to_reason) {
        reason = format!("{reason}; {}", fault.title);
    }
    if let Some(claims) = causes.iter().find(|cause| cause.code == Code::ClaimsNotResized && phase == Phase::Complete) {
        reason.clone_from(&claims.title);
    }
    if phase == Phase::Stuck && causes.iter().any(|cause| cause.code == Code::FailedBefore) {
        reason += "; the old pods fail in the same way";
    }
    let updated = inputs.pods.iter().filter(|pod| inputs.is_updated(pod)).count();
    let done = updated - analysis.down.iter().filter(|down| inputs.is_updated(down.pod)).count();
    let waited_for = analysis.down.iter().map(|down| down.since).chain([set.meta.last_change()]);
    let patience =
        waited_for.chain(analysis.has_moves().then(|| analysis.last_activity())).map(|since| analysis.stuck_at(since));
    let timers = analysis.down.iter().map(|down| down.progress.timer());
    Summary {
        rollout: rollout.clone(),
        phase,
        counts: Some(Counts {
            total: set.replicas.try_into().unwrap_or(0),
            updated,
            done,
            unchecked: 0,
            drifted: None,
        }),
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
        pauses: Vec::new(),
        promotion: None,
        is_promoting: false,
        review_at: patience
            .chain(timers)
            .chain([analysis.decision.recheck])
            .chain(analysis.has_moves().then(|| time::around(analysis.activity(), analysis.now).1))
            .flatten()
            .filter(|at| *at > analysis.now)
            .min(),
    }
}

/// The first that fits.
fn verdict(analysis: &Analysis, causes: &[Cause]) -> Verdict {
    let figures = analysis.decision.figures;
    let plain = |phase, reason: String, since| Verdict { phase, reason, since, next: Next::Nothing };
    let stuck = || match causes.first() {
        Some(cause) => plain(Phase::Stuck, cause.title.clone(), cause.since),
        None => plain(Phase::Stuck, "no pod can move".to_owned(), None),
    };
    if let Some(deleted) = analysis.set.meta.deletion_timestamp {
        return if analysis.is_overdue(Some(deleted)) {
            stuck()
        } else {
            plain(Phase::Progressing, "being deleted".to_owned(), Some(deleted))
        };
    }
    if let Some(record) = causes.iter().find(|cause| matches!(cause.code, Code::Paused | Code::AtPartition)) {
        let underway = in_flight(analysis).map(|(words, _)| words).or_else(|| timer(analysis).map(|(words, _)| words));
        // An age after both would read as the pods'.
        let since = if underway.is_none() { record.since } else { None };
        let reason = underway.map_or_else(|| record.title.clone(), |underway| format!("{}; {underway}", record.title));
        let awaited = match record.code {
            Code::AtPartition => Awaited::Edit,
            _ if figures.old > 0 && figures.new > 0 => Awaited::Step,
            _ => Awaited::Resume,
        };
        let next = if analysis.has_moves() { next_moves(analysis) } else { Next::Person(awaited) };
        return Verdict { next, ..plain(Phase::Paused, reason, since) };
    }
    if !analysis.has_moves()
        && figures.new == figures.replicas
        && figures.active == figures.replicas
        && figures.down + figures.marked == 0
    {
        return plain(Phase::Complete, String::new(), None);
    }
    if analysis.idle_since().is_some() {
        return stuck();
    }
    if analysis.has_moves() {
        return Verdict {
            next: next_moves(analysis),
            ..plain(Phase::Progressing, format!("about to {}", causes::due(analysis)), None)
        };
    }
    if let Some((words, until)) = timer(analysis) {
        return Verdict { next: Next::At(until), ..plain(Phase::Waiting, words, None) };
    }
    in_flight(analysis).map_or_else(stuck, |(words, since)| plain(Phase::Progressing, words, since))
}

fn next_moves(analysis: &Analysis) -> Next {
    let subject = |step: &Step| step.pod().map_or(Name::fixed("new pod"), |pod| pod.meta.name.clone());
    let moves: Vec<_> = analysis.decision.steps.iter().map(subject).collect();
    Next::Moves(if moves.is_empty() { vec![Name::fixed("new revision")] } else { moves })
}

fn timer(analysis: &Analysis) -> Option<(String, Time)> {
    let (until, first) =
        analysis.down.iter().filter_map(|down| Some((down.progress.timer()?, down))).min_by_key(|(until, _)| *until)?;
    let words = match first.progress {
        Progress::Grace { .. } => format!("in a {}s grace period", analysis.set.grace_seconds),
        _ => format!("in a {}s minReadySeconds timer", analysis.set.settings.min_ready_seconds),
    };
    let alike =
        |down: &&UnavailablePod| std::mem::discriminant(&down.progress) == std::mem::discriminant(&first.progress);
    let names: Vec<_> = analysis.down.iter().filter(alike).map(|down| &down.pod.meta.name).collect();
    Some((format!("{} {words}", text::one_or_count(&names, "pod")), until))
}

fn in_flight(analysis: &Analysis) -> Option<(String, Option<Time>)> {
    let flying: Vec<_> =
        analysis.down.iter().filter(|down| down.progress.is_in_flight() && !analysis.is_overdue(down.since)).collect();
    let longest = flying.iter().min_by_key(|down| down.since)?;
    let words = match &longest.progress {
        Progress::Hooked { hook, .. } => format!("waiting on the {hook} hook"),
        _ if longest.pod.is_in(Lifecycle::Updating) || longest.pod.is_mid_update() => "updating in place".to_owned(),
        _ => "not ready yet".to_owned(),
    };
    let names: Vec<_> = flying.iter().map(|down| &down.pod.meta.name).collect();
    Some((format!("{} {words}", text::one_or_count(&names, "pod")), longest.since))
}
