//! When each cluster moves: by the rolling update's budget, or by the stages of a run.

use std::collections::BTreeMap;

use crate::{
    api::{
        Name, RolloutRef, Time,
        kubefleet::{
            Budget,
            staged::{Stage, UpdateRun},
        },
        text,
    },
    rollout::{
        Moment, TargetState,
        rehearsal::{Effect, Rehearsal, RiskCode},
    },
    state::kubefleet::Family,
    systems::kubefleet::{
        act::{
            new_run,
            pause::{self, PauseState},
        },
        decide::rolling_update::Category,
        explain::{analysis::Analysis, forecast, pace::Pace},
    },
};

/// The stock hub waits this long after an edit before it takes a snapshot.
const SNAPSHOT_SECONDS: i64 = 15;

fn is_paused(family: &Family) -> bool {
    matches!(pause::pause_state(&family.placement), Ok(PauseState::Paused { .. } | PauseState::ByHand))
}

/// Each cluster's wave, and when the last is ready.
fn simulate(analysis: &Analysis, budget: Budget, seconds: i64) -> (BTreeMap<Name, usize>, Option<Time>) {
    let (waves, finish) = forecast::simulate(analysis, budget, &Pace::even(seconds));
    let numbered =
        waves.into_iter().zip(1..).flat_map(|(wave, number)| wave.targets.into_iter().map(move |name| (name, number)));
    (numbered.collect(), finish)
}

/// `before` is the placement as it is now, if it exists.
pub fn rolling(rehearsal: &mut Rehearsal, rollout: &RolloutRef, before: Moment, after: Moment) {
    let Ok(analysis) = Analysis::of(after, rollout) else { return };
    let earlier = Analysis::of(before, rollout).ok();
    let pace = earlier.as_ref().and_then(Pace::measure).map(|pace| pace.typical);
    let (waves, finish) = simulate(&analysis, analysis.own_budget(), pace.unwrap_or(Pace::NOMINAL.typical));
    rehearsal.effects.iter_mut().for_each(|effect| effect.wave = waves.get(&effect.target).copied());

    let was_paused = earlier.as_ref().is_some_and(|earlier| is_paused(&earlier.family));
    let is_by_hand = matches!(analysis.pause, Ok(PauseState::ByHand));
    if is_paused(&analysis.family) {
        let changes_strategy = earlier
            .as_ref()
            .is_some_and(|one| one.family.placement.apply_strategy() != analysis.family.placement.apply_strategy());
        hold(rehearsal, &analysis, changes_strategy);
    } else if was_paused {
        let moving = rehearsal.targets(|effect| effect.wave.is_some());
        rehearsal.warn(RiskCode::EscapesPause, moving, "The change sets the budget again, and so ends the pause.");
    }
    // A pause is meant to bring it to a standstill.
    let pauses = earlier.is_some() && !was_paused && is_paused(&analysis.family);
    let had_room = earlier.as_ref().is_none_or(|earlier| !earlier.own_budget().max_unavailable.is_zero());
    if analysis.own_budget().max_unavailable.is_zero() && had_room {
        let stuck = rehearsal.targets(|effect| effect.wave.is_none());
        rehearsal.warn(RiskCode::Invalid, stuck, "With a maxUnavailable of 0, no cluster can ever be updated.");
    } else if !is_by_hand && !pauses && finish.is_none() {
        warn_of_standstill(rehearsal, &analysis);
    }
    if !rehearsal.effects.is_empty() && rehearsal.effects.iter().all(|effect| !effect.is_held) {
        let is_snapshot_new = earlier.as_ref().and_then(|one| one.family.latest).map(|one| &one.meta.name)
            != analysis.family.latest.map(|one| &one.meta.name);
        let delay = if is_snapshot_new { SNAPSHOT_SECONDS } else { 0 };
        rehearsal.seconds = finish.filter(|_| pace.is_some()).map(|finish| (finish - after.now).num_seconds() + delay);
    }
}

/// The stock controller still moves some clusters under a budget of nothing. Our own loop moves none.
fn hold(rehearsal: &mut Rehearsal, analysis: &Analysis, changes_strategy: bool) {
    let leaks =
        if analysis.family.is_run_by_us { BTreeMap::new() } else { simulate(analysis, analysis.decision.budget, 1).0 };
    for effect in &mut rehearsal.effects {
        effect.is_held = !leaks.contains_key(&effect.target);
        effect.wave = leaks.get(&effect.target).copied().or(effect.wave);
    }
    let escaping = rehearsal.targets(|effect| !effect.is_held);
    if !escaping.is_empty() {
        let why = "The hub still moves a cluster that is new, surplus, failing or drifted.";
        rehearsal.warn(RiskCode::EscapesPause, escaping, why);
    }
    let held = rehearsal.targets(|effect| effect.is_held);
    if changes_strategy && !analysis.family.is_run_by_us && !held.is_empty() {
        rehearsal.effects.iter_mut().for_each(|effect| effect.is_estimate |= effect.is_held);
        let why =
            "A new apply strategy makes every cluster look unavailable for a moment, and the hub can then update it.";
        rehearsal.warn(RiskCode::EscapesPause, held, why);
    } else if !held.is_empty() {
        rehearsal.note_pause("clusters");
    }
}

fn warn_of_standstill(rehearsal: &mut Rehearsal, analysis: &Analysis) {
    let never = rehearsal.targets(|effect| effect.wave.is_none());
    if never.is_empty() {
        return;
    }
    let unwell =
        analysis.slots().filter(|(_, health)| matches!(health.state, TargetState::Failed | TargetState::Unknown));
    let unwell = text::some_of(unwell.map(|(slot, _)| slot.cluster()), 4);
    let decision = &analysis.decision;
    let is_short = (decision.count(Category::Targeted) as i64) < decision.target;
    let message = if !unwell.is_empty() {
        format!("The budget holds them back. They wait for {unwell} to recover.")
    } else if is_short {
        format!(
            "The budget can never move them: {} clusters must stay ready, and it has too few.",
            decision.target - decision.max_unavailable
        )
    } else if rehearsal.effects.len() == never.len() {
        format!("The budget can never move them: it is {}.", analysis.own_budget())
    } else {
        return rehearsal.note("It has too many waves to number them all.");
    };
    // They are where the change leads, and will not get there by themselves.
    rehearsal.effects.iter_mut().for_each(|effect| effect.is_held |= effect.wave.is_none());
    rehearsal.warn(RiskCode::Invalid, never, message);
}

fn number_stages(effects: &mut [Effect], stages: &[Vec<Name>]) {
    let moves = |stage: &&Vec<Name>| effects.iter().any(|effect| stage.contains(&effect.target));
    let stages: Vec<_> = stages.iter().filter(moves).collect();
    for effect in effects {
        // A run removes what is no longer wanted after its last stage.
        effect.wave = Some(stages.iter().position(|stage| stage.contains(&effect.target)).unwrap_or(stages.len()) + 1);
    }
}

pub fn of_run(rehearsal: &mut Rehearsal, run: &UpdateRun) {
    let clusters = |stage: &Stage| stage.clusters.iter().map(|one| one.cluster_name.clone()).collect();
    number_stages(&mut rehearsal.effects, &run.status.stages.iter().map(clusters).collect::<Vec<_>>());
    // A run that is stopped still finishes the clusters that it has begun, and those have their binding already.
    rehearsal.effects.iter_mut().for_each(|effect| effect.is_held = true);
}

/// For a run that has yet to be started.
pub fn of_strategy(rehearsal: &mut Rehearsal, family: &Family, strategy: Option<&Name>) {
    rehearsal.effects.iter_mut().for_each(|effect| effect.is_held = true);
    let Some(strategy) = strategy else { return };
    match new_run::clusters_by_stage(family, strategy) {
        Ok(stages) => {
            number_stages(&mut rehearsal.effects, &stages.clusters);
            for (clusters, place) in [(stages.in_none, "no stage"), (stages.in_several, "more than one stage")] {
                if !clusters.is_empty() {
                    rehearsal
                        .effects
                        .iter_mut()
                        .filter(|one| clusters.contains(&one.target))
                        .for_each(|one| one.wave = None);
                    rehearsal.warn(
                        RiskCode::Invalid,
                        clusters,
                        format!("It is in {place} of the strategy {strategy}, so a run would fail."),
                    );
                }
            }
        }
        Err(problem) => rehearsal.note(format!("Its stages are not known: {}.", problem.cause)),
    }
}
