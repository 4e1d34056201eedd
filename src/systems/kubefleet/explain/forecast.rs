//! The coming waves: the real decision, run forward on a copy with every move assumed to succeed.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;

use super::{health::started, pace::Pace, reading::Reading};
use crate::{
    api::{Condition, Name, Time, kubefleet::*, text, time},
    rollout::{Forecast, Standing, Wave},
    state::kubefleet::Family,
    systems::kubefleet::{
        act::pause::Hold,
        decide::rolling_update::{Decision, Role},
    },
};

/// Bounds the cost, which is a whole decision for each step.
const MOST_DECISIONS_TIMES_BINDINGS: usize = 400_000;

pub fn run(reading: &Reading, budget: Budget) -> Forecast {
    let now = reading.moment.now;
    let measured = Pace::measure(reading);
    let (mut waves, finish) = simulate(reading, budget, measured.as_ref().unwrap_or(&Pace::NOMINAL));
    let paused = matches!(reading.hold, Ok(Hold::Paused { .. }));
    let only_timers = waves.is_empty() && reading.slots().all(|(_, health)| health.standing != Standing::InFlight);
    let (eta, basis) = match (finish, measured) {
        _ if reading.is_finished(&reading.decision) => (None, "It is complete.".to_owned()),
        _ if paused => (None, "It is paused. These are the waves that the saved budget would make.".to_owned()),
        (None, _) => {
            let blockers = reading
                .slots()
                .filter(|(_, health)| matches!(health.standing, Standing::Failed | Standing::Unknown))
                .map(|(slot, _)| slot.cluster());
            let blockers = Some(text::some_of(blockers, 4))
                .filter(|names| !names.is_empty())
                .map(|names| format!(": {names} would have to recover"));
            (None, format!("No end is in sight as things stand{}.", blockers.unwrap_or_default()))
        }
        _ if super::phase::summary(reading).causes.iter().any(|cause| cause.code == "controller-idle") => {
            (None, "No controller is acting.".to_owned())
        }
        (finish, _) if only_timers => (finish, "Only untrackable waits remain.".to_owned()),
        (finish, Some(pace)) => (finish, pace.basis()),
        (_, None) => (None, "No cluster has finished yet, so there is nothing to measure by.".to_owned()),
    };
    for wave in &mut waves {
        wave.starts = wave.starts.filter(|starts| eta.is_some() || (*starts == now && !paused)).map(time::whole);
    }
    Forecast { waves, eta: eta.map(time::whole), basis }
}

fn simulate(reading: &Reading, budget: Budget, pace: &Pace) -> (Vec<Wave>, Option<Time>) {
    let mut family = reading.family.clone();
    let mut now = reading.moment.now;
    let untrackable = reading
        .slots()
        .filter(|(slot, _)| slot.role == Role::UpToDate)
        .find_map(|(slot, _)| slot.binding.fresh(condition::AVAILABLE).filter(|available| available.is_true()));
    let reason = untrackable.map_or("AllWorkAreAvailable".into(), |available| available.reason.clone());
    let compares_only = family.placement.apply_strategy().method == ApplyMethod::ReportDiff;
    let success =
        Condition::new(if compares_only { condition::DIFF_REPORTED } else { condition::AVAILABLE }, true, reason, "");
    let mut arrivals: BTreeMap<Name, Time> = reading
        .slots()
        .filter(|(_, health)| matches!(health.standing, Standing::InFlight | Standing::Leaving) && !health.is_silent())
        .map(|(slot, _)| {
            let elapsed = started(&slot.binding, reading.moment).map_or(0, |since| (now - since).num_seconds());
            (slot.name().clone(), time::after(now, pace.remaining(elapsed)))
        })
        .collect();
    let silent: Vec<_> =
        reading.slots().filter(|(_, health)| health.is_silent()).map(|(slot, _)| slot.name()).collect();
    let mut waves = Vec::<Wave>::new();
    for _ in 0..MOST_DECISIONS_TIMES_BINDINGS / family.bindings.len().max(100) {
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
            let settled = |slot: &crate::systems::kubefleet::decide::rolling_update::Slot| {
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
