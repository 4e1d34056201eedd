//! A placement's phase and its one-line reason. The first rule that fits decides.

use super::{
    analysis::{Analysis, mark_expiry},
    causes, partial, staged,
};
use crate::{
    api::{
        Name, Time,
        kubefleet::{HEARTBEAT_STALE_SECONDS, condition, staged::RunState},
        text, time,
    },
    rollout::{Awaited, Cause, Code, Next, Phase, Severity, Summary, TargetState, Verdict, member_causes},
    systems::kubefleet::{
        act::pause::PauseState,
        decide::{
            rolling_update::{Gate, Role},
            rollout_writes::describe_move,
        },
    },
};

pub fn summary(analysis: &Analysis) -> Summary {
    let moment = analysis.moment;
    let mut causes = causes::of(analysis);
    let gaps: Vec<_> = analysis.family.gaps.iter().cloned().chain(analysis.family.run_gap()).collect();
    let (activity, upcoming) = time::around(analysis.activity(), moment.now);
    let patience = activity.map(|at| time::after(at, moment.stuck_after));
    let marked = analysis.marked().map(|at| mark_expiry(at, moment));
    let timer = analysis.family.run().and_then(|run| run.timer(run.current_stage()?)).map(|(_, until)| until);
    let has_unmatched = causes.iter().any(|cause| cause.code == Code::SelectsNothing);
    let selectors_due = if has_unmatched { causes::selectors::grace_ends(analysis) } else { None };
    // A cluster that the policy names matters even while it has no binding.
    let named = analysis.family.placement.policy().cluster_names.iter().filter(|_| analysis.shortfall() > 0);
    let silences =
        named.map(|name| Some(time::after(analysis.family.cluster(name)?.last_heartbeat()?, HEARTBEAT_STALE_SECONDS)));
    let review_at = analysis
        .slots()
        .map(|(_, health)| health.deadline(moment))
        .chain(
            analysis
                .slots()
                .map(|(slot, _)| Some(time::after(slot.binding.meta.deletion_timestamp?, moment.stuck_after))),
        )
        .chain(silences)
        .chain([patience, upcoming, marked, timer, selectors_due])
        .flatten()
        .filter(|at| *at >= moment.now)
        .min();
    if !gaps.is_empty() {
        // What the placement and the readable bindings say of themselves still holds.
        let (own, rest): (Vec<_>, Vec<_>) =
            causes.into_iter().partition(|cause| matches!(cause.code, Code::InvalidPolicy | Code::InvalidSelectors));
        let known = [own, partial::failures_in_status(&analysis.family, moment)].concat();
        let mut unknown = partial::leading_with(&analysis.rollout, known, &gaps).summary;
        partial::lead_with_own_status(&analysis.family, &mut unknown);
        unknown.causes.extend(rest.into_iter().filter(|cause| {
            cause.manifest.is_some() || matches!(cause.code, Code::ClusterSilent | Code::Paused | Code::PauseOverridden)
        }));
        return Summary { review_at, ..unknown };
    }
    let idle = patience.is_none_or(|patience| moment.now >= patience);
    let verdict = verdict(analysis, &mut causes, idle, activity);
    // The budget is always spent in mid-rollout; that is worth saying only when nothing will free it.
    if verdict.phase != Phase::Stuck {
        causes.retain(|cause| !matches!(cause.code, Code::BudgetSpent | Code::BudgetZero));
    }
    causes.retain(|cause| cause.code != Code::NotChecked || matches!(verdict.phase, Phase::Complete | Phase::Unknown));
    causes.sort_by_key(|cause| cause.severity);
    let Verdict { phase, reason, since, next } = match causes.iter().find(|cause| cause.code != Code::NotChecked) {
        Some(cause)
            if verdict.reason.is_empty() && (verdict.phase == Phase::Stuck || cause.severity != Severity::Blocking) =>
        {
            Verdict { reason: cause.title.clone(), since: cause.since, ..verdict }
        }
        _ => verdict,
    };
    Summary {
        rollout: analysis.rollout.clone(),
        phase,
        counts: Some(analysis.counts()),
        reason,
        since,
        next,
        causes,
        unobserved: analysis.unobserved(),
        review_at,
        pauses: Vec::new(),
        promotion: None,
        is_promoting: false,
    }
}

/// An empty reason is filled in from the first cause. `idle` says that nothing has happened for `--stuck-after`.
fn verdict(analysis: &Analysis, causes: &mut Vec<Cause>, idle: bool, activity: Option<Time>) -> Verdict {
    let decision = &analysis.decision;
    let stuck = || Verdict::new(Phase::Stuck, "");
    if let Some(paused) = paused(analysis) {
        return paused;
    }
    let is_blocked_by =
        |codes: &[Code]| causes.iter().any(|cause| cause.severity == Severity::Blocking && codes.contains(&cause.code));
    if is_blocked_by(&[Code::InvalidPolicy, Code::NoClusters]) {
        return stuck();
    }
    let run = analysis.family.run().filter(|run| analysis.family.placement.is_external() && !run.is_over());
    let own_words = |code| causes.iter().find(|cause| cause.code == code);
    if analysis.is_finished(decision) && run.is_none() {
        return match own_words(Code::SelectsNothing) {
            Some(cause) if cause.severity == Severity::Blocking => stuck(),
            Some(cause) => Verdict::new(Phase::Progressing, &cause.title),
            None if analysis.counts().unchecked > 0 => {
                Verdict::new(Phase::Unknown, member_causes::all_applied(analysis.counts(), causes))
            }
            None => Verdict::new(Phase::Complete, ""),
        };
    }
    // KubeFleet goes on past a failed Job, and other clusters may still be starting. Neither makes this any better.
    let is_broken = analysis.slots().any(|(slot, health)| slot.role == Role::UpToDate && health.has_diagnosed_error());
    if is_broken && run.is_none_or(|run| run.state() == RunState::Run) {
        return stuck();
    }
    let held = own_words(Code::WorkloadPaused).filter(|_| {
        let is_budget = |cause: &&Cause| matches!(cause.code, Code::BudgetSpent | Code::BudgetZero);
        causes.iter().filter(|cause| !is_budget(cause)).all(|cause| cause.severity != Severity::Blocking)
    });
    let held = held.map(|cause| Verdict::new(Phase::Paused, &cause.title).next(Next::Person(Awaited::Edit)));
    if let Some(verdict) = run.and_then(|run| staged::verdict(analysis, run)) {
        return verdict;
    }
    let moving = decision.moving();
    if let Some(first) = moving.first() {
        let what = if moving.len() == 1 {
            describe_move(first)
        } else {
            format!("move {}", text::count(moving.len(), "cluster"))
        };
        let clusters: Vec<Name> = moving.iter().map(|slot| slot.cluster().clone()).collect();
        if !idle {
            return Verdict::new(Phase::Progressing, format!("about to {what}")).next(Next::Moves(clusters));
        }
        let cause = causes::overrides::unnoticed(analysis, first)
            .unwrap_or_else(|| causes::controller_idle(analysis, &what, activity));
        causes.insert(0, cause.on(clusters.clone()));
        return stuck().next(Next::Moves(clusters));
    }
    if let Some((until, slot, _)) = analysis.release() {
        return Verdict::new(
            Phase::Waiting,
            format!("{}s timer on {}", decision.budget.unavailable_period, slot.cluster()),
        )
        .next(Next::At(until));
    }
    // A binding that is outdated or unwanted may be busy too, but the rollout is not waiting for it.
    let busy: Vec<_> = analysis
        .slots()
        .filter(|(slot, health)| health.state == TargetState::InFlight && slot.role != Role::Remove)
        .collect();
    if let Some((_, first)) = busy.first() {
        let clusters: Vec<_> = busy.iter().map(|(slot, _)| slot.cluster()).collect();
        let place = text::one_or_count(&clusters, "cluster");
        let reason = match first.faults.first() {
            Some(fault) if fault.diagnosis.is_some() => {
                fault.cause(Severity::Note, &analysis.rollout, clusters.into_iter().cloned().collect()).title
            }
            Some(fault) => format!("{} on {place}", fault.words_so_far()),
            None if first.evidence.is_awaited => format!("being checked on {place}"),
            None => format!("applying on {place}"),
        };
        return Verdict::new(Phase::Progressing, reason)
            .since(busy.iter().filter_map(|(_, health)| health.since).min());
    }
    if analysis.pending_revision().is_none()
        && let Some(held) = held
    {
        return held;
    }
    match pending_hub_work(analysis, run.is_some()) {
        Some(_) if is_blocked_by(&[Code::RemovalHeld, Code::NoRun]) => stuck(),
        Some(what) if !idle => Verdict::new(Phase::Progressing, format!("waiting for the hub to {what}")),
        Some(what) => {
            causes.push(causes::controller_idle(analysis, &what, activity));
            stuck()
        }
        None => stuck(),
    }
}

fn paused(analysis: &Analysis) -> Option<Verdict> {
    let placement = &analysis.family.placement;
    let verdict = match &analysis.pause {
        _ if placement.meta.is_deleting() => return None,
        Ok(PauseState::Paused { pause, .. }) => {
            // A pass that was under way can finish one more batch before the hub sees the new budget.
            let settling = analysis.unobserved().is_some() && analysis.moment.now < time::after(pause.at, 10);
            Verdict::new(
                Phase::Paused,
                format!("{} {}", if settling { "being paused" } else { "paused" }, pause.signature()),
            )
            .since(Some(pause.at))
            .next(Next::Person(Awaited::in_pause(analysis.counts())))
        }
        _ if placement.budget().is_zero() && !placement.is_external() => {
            Verdict::new(Phase::Paused, "its budget is 0/0").next(Next::Person(Awaited::Edit))
        }
        _ => return None,
    };
    Some(verdict)
}

/// Work that a controller other than the rollout's must do before anything else can happen.
fn pending_hub_work(analysis: &Analysis, run_is_active: bool) -> Option<String> {
    let refused = analysis.family.placement.fresh(condition::SCHEDULED).is_some_and(|scheduled| scheduled.is_false());
    let leaving = analysis.slots().find(|(slot, health)| slot.role == Role::Leaving && !health.is_silent());
    let surplus = analysis.slots().filter(|(slot, _)| !matches!(slot.role, Role::Remove | Role::Leaving)).count()
        as i64
        > analysis.decision.target;
    Some(match (&analysis.decision.gate, leaving) {
        (Some(Gate::Deleting), _) => "finish deleting it".to_owned(),
        (Some(Gate::ApplyStrategy), _) => "give every binding the new apply strategy".to_owned(),
        (Some(Gate::NoSnapshot), _) if !refused => "snapshot its resources".to_owned(),
        (Some(Gate::Overrides { cluster: None }), _) => "finish the latest snapshot".to_owned(),
        _ if analysis.pending_revision().is_some() => "snapshot the latest edit".to_owned(),
        (_, Some((slot, _))) => format!("remove it from {}", slot.cluster()),
        _ if surplus || (analysis.shortfall() > 0 && !refused) => "schedule it".to_owned(),
        _ if run_is_active
            && analysis
                .slots()
                .all(|(_, health)| !matches!(health.state, TargetState::Failed | TargetState::Unknown)) =>
        {
            "advance its staged run".to_owned()
        }
        _ => return None,
    })
}
