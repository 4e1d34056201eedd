//! The coming waves: the real decision, run forward on a copy with every move assumed to succeed.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;

use super::{analysis::Analysis, health::started, pace::Pace};
use crate::{
    api::{Condition, Name, Time, kubefleet::*, text, time},
    rollout::{Code, Forecast, TargetState, Wave},
    state::kubefleet::Family,
    systems::kubefleet::{
        act::pause::PauseState,
        decide::rolling_update::{ClassifiedBinding, Decision, Role},
    },
};

/// Bounds the cost, which is a whole decision for each step.
const MAX_DECISIONS_TIMES_BINDINGS: usize = 400_000;

pub fn run(analysis: &Analysis, budget: Budget) -> Forecast {
    let now = analysis.moment.now;
    let measured = Pace::measure(analysis);
    let (mut waves, finish) = simulate(analysis, budget, measured.as_ref().unwrap_or(&Pace::NOMINAL));
    let paused = matches!(analysis.pause, Ok(PauseState::Paused { .. }));
    let only_timers = waves.is_empty() && analysis.slots().all(|(_, health)| health.state != TargetState::InFlight);
    let (eta, basis) = match (finish, measured) {
        _ if analysis.is_finished(&analysis.decision) => (None, "It is complete.".to_owned()),
        _ if paused => (None, "It is paused. These are the waves that the saved budget would make.".to_owned()),
        (None, _) => {
            let blockers = analysis
                .slots()
                .filter(|(_, health)| matches!(health.state, TargetState::Failed | TargetState::Unknown))
                .map(|(slot, _)| slot.cluster());
            let blockers = Some(text::some_of(blockers, 4))
                .filter(|names| !names.is_empty())
                .map(|names| format!(": {names} would have to recover"));
            (None, format!("No end is in sight as things stand{}.", blockers.unwrap_or_default()))
        }
        _ if super::phase::summary(analysis).causes.iter().any(|cause| cause.code == Code::ControllerIdle) => {
            (None, "No controller is acting.".to_owned())
        }
        (finish, _) if only_timers => (finish, "Only timers remain.".to_owned()),
        (finish, Some(pace)) => (finish, pace.basis()),
        (_, None) => (None, "No cluster has finished yet, so there is nothing to measure by.".to_owned()),
    };
    for wave in &mut waves {
        wave.starts = wave.starts.filter(|starts| eta.is_some() || (*starts == now && !paused)).map(time::whole);
    }
    Forecast { waves, eta: eta.map(time::whole), basis }
}

/// The waves, and when the last is ready if it ever is.
pub fn simulate(analysis: &Analysis, budget: Budget, pace: &Pace) -> (Vec<Wave>, Option<Time>) {
    let mut family = analysis.family.clone();
    let mut now = analysis.moment.now;
    let untrackable = analysis
        .slots()
        .filter(|(slot, _)| slot.role == Role::UpToDate)
        .find_map(|(slot, _)| slot.binding.fresh(condition::AVAILABLE).filter(|available| available.is_true()));
    let reason = untrackable.map_or("AllWorkAreAvailable".into(), |available| available.reason.clone());
    let compares_only = family.placement.apply_strategy().method == ApplyMethod::ReportDiff;
    let success =
        Condition::new(if compares_only { condition::DIFF_REPORTED } else { condition::AVAILABLE }, true, reason, "");
    let mut arrivals: BTreeMap<Name, Time> = analysis
        .slots()
        .filter(|(_, health)| {
            matches!(health.state, TargetState::InFlight | TargetState::Leaving) && !health.is_silent()
        })
        .map(|(slot, _)| {
            let elapsed = started(&slot.binding, analysis.moment).map_or(0, |since| (now - since).num_seconds());
            (slot.name().clone(), time::after(now, pace.remaining(elapsed)))
        })
        .collect();
    let silent: Vec<_> =
        analysis.slots().filter(|(_, health)| health.is_silent()).map(|(slot, _)| slot.name()).collect();
    let mut waves = Vec::<Wave>::new();
    for _ in 0..MAX_DECISIONS_TIMES_BINDINGS / family.bindings.len().max(100) {
        let decision = Decision::of(&family, budget, now);
        let moving = decision.moving();
        if !moving.is_empty() {
            waves.push(Wave { starts: Some(now), targets: moving.iter().map(|slot| slot.cluster().clone()).collect() });
        }
        for (index, slot) in decision.picked.iter().zip(&moving) {
            family.bindings[*index] = Arc::new(slot.moved(now));
            if !silent.contains(&slot.name()) {
                arrivals.insert(slot.name().clone(), time::after(now, pace.seconds(slot.name())));
            }
        }
        let timer = decision.timers().first().map(|(until, _)| *until + TimeDelta::milliseconds(1));
        let Some(next) = arrivals.values().copied().chain(timer).min() else {
            let settled = |slot: &ClassifiedBinding| {
                slot.role == Role::UpToDate
                    && !slot.failed
                    && slot
                        .binding
                        .fresh(condition::AVAILABLE)
                        .or(slot.binding.fresh(condition::DIFF_REPORTED))
                        .is_some()
            };
            let finished = moving.is_empty()
                && decision.slots.len() as i64 == decision.target
                && decision.slots.iter().all(settled);
            return (waves, finished.then_some(now));
        };
        now = next;
        arrive(&mut family, &mut arrivals, &success, now);
    }
    (waves, None)
}

fn arrive(family: &mut Family, arrivals: &mut BTreeMap<Name, Time>, success: &Condition, now: Time) {
    family.bindings.retain_mut(|binding| {
        if arrivals.get(&binding.meta.name).is_none_or(|due| *due > now) {
            return true;
        }
        arrivals.remove(&binding.meta.name);
        let binding = Arc::make_mut(binding);
        binding.status.conditions = [success.clone().observed(binding.meta.generation, now)].into_iter().collect();
        !binding.meta.is_deleting()
    });
}
