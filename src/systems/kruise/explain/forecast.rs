//! The coming waves and the ETA, from running the decision forward at this rollout's own pace.

use std::cmp::Reverse;

use chrono::TimeDelta;

use super::analysis::Analysis;
use crate::{
    api::{
        Time,
        kruise::{Pod, condition},
        text, time,
    },
    rollout::{Forecast, Wave, WhatIf},
    systems::kruise::{
        act,
        decide::{Inputs, PodCounts, Preview},
    },
};

const MAX_SAMPLES: usize = 200;
/// Stands in for the pace while there is none. It decides who shares a wave, and is never shown.
const NOMINAL_SECONDS: i64 = 60;

pub fn of(analysis: &Analysis, what_if: WhatIf) -> Forecast {
    let inputs = with_settings(act::resumed(&analysis.inputs), what_if);
    let pace = pace(analysis);
    let start_seconds = pace.map_or(NOMINAL_SECONDS, |pace| pace.seconds);
    let is_hopeless = |pod: &Pod| {
        analysis.find_unavailable(pod).is_some_and(|down| {
            down.progress.timer().is_none() && (!down.progress.is_in_flight() || analysis.is_overdue(down.since))
        })
    };
    let preview = Preview::of(&inputs, start_seconds, is_hopeless);
    let figures = PodCounts::of(&inputs);
    let measured = pace.map(|Pace { seconds, samples, .. }| {
        format!("{} took {} on average to become ready", text::count(samples, "pod"), span(seconds))
    });
    // A rollout ends with the slowest of its last pods, not the average one.
    let overlap = figures.max_unavailable + figures.max_surge > 1 && preview.moves.len() + analysis.down.len() > 1;
    let tail = pace.filter(|_| overlap).map_or(0, |pace| pace.spread);
    let end = preview.end.map(|end| if end > analysis.now { time::after(end, tail) } else { end });
    let (eta, basis) = match (end, measured) {
        _ if analysis.set.meta.is_deleting() => {
            return Forecast { basis: "the set is being deleted".to_owned(), ..Forecast::default() };
        }
        (Some(end), _) if end <= analysis.now && preview.moves.is_empty() && figures.old > 0 => {
            (None, "the partition holds the rest".to_owned())
        }
        (Some(end), _) if end <= analysis.now && preview.moves.is_empty() => {
            (None, "nothing is left to update".to_owned())
        }
        (None, _) => (None, "it cannot finish as things are".to_owned()),
        _ if analysis.idle_since().is_some() => (None, "no controller is acting".to_owned()),
        (Some(end), Some(measured)) if analysis.is_paused() => {
            (None, format!("paused; about {} once resumed, as {measured}", time::age(analysis.now, end)))
        }
        _ if analysis.is_paused() => (None, "paused".to_owned()),
        (_, None) => (None, "no pod has finished this update yet, so there is nothing to measure by".to_owned()),
        (Some(end), Some(measured)) if figures.partition > 0 => {
            (Some(end), format!("until the partition of {}; {measured}", figures.partition))
        }
        (Some(end), Some(measured)) => (Some(end), measured),
    };
    let cycle = (start_seconds + inputs.settings.min_ready_seconds).max(1);
    Forecast { waves: waves(preview, cycle, eta.is_some()), eta, basis }
}

fn span(seconds: i64) -> String {
    time::span(TimeDelta::seconds(seconds))
}

/// A wave is the pods that start before the first of them can have finished.
fn waves(preview: Preview, cycle: i64, timed: bool) -> Vec<Wave> {
    let mut waves: Vec<(Time, Wave)> = Vec::new();
    for (at, pod) in preview.moves {
        match waves.last_mut().filter(|(ends, _)| at < *ends) {
            Some((_, wave)) => wave.targets.push(pod),
            None => waves.push((time::after(at, cycle), Wave { starts: timed.then_some(at), targets: vec![pod] })),
        }
    }
    waves.into_iter().map(|(_, wave)| wave).collect()
}

/// How long this rollout's pods take from being picked or created to being ready.
#[derive(Clone, Copy)]
struct Pace {
    seconds: i64,
    /// The mean distance from that.
    spread: i64,
    samples: usize,
}

fn pace(analysis: &Analysis) -> Option<Pace> {
    let inputs = &analysis.inputs;
    // After going back to a revision, the pods that never left it say nothing of this rollout.
    let made = inputs.revisions.stored.and_then(|revision| revision.meta.creation_timestamp);
    let latest_made = inputs.revisions.all.iter().filter_map(|revision| revision.meta.creation_timestamp).max();
    let began = if made < latest_made { latest_made } else { None };
    let mut samples: Vec<_> = inputs
        .pods
        .iter()
        .filter(|pod| inputs.is_updated(pod) && pod.is_in_service())
        .filter_map(|pod| {
            let gate_opened = pod.conditions.get(condition::IN_PLACE_READY).and_then(|gate| gate.last_transition_time);
            let started = pod.started()?;
            let ready = pod.serving_changed.max(gate_opened)?;
            (started <= ready && began <= Some(started)).then(|| (Reverse(started), (ready - started).num_seconds()))
        })
        .collect();
    samples.sort_unstable();
    let mut took: Vec<_> = samples.into_iter().take(MAX_SAMPLES).map(|(_, seconds)| seconds).collect();
    took.sort_unstable();
    // A pod that lost readiness long after its update would otherwise pass for a slow one.
    let samples = took.len();
    let median = *took.get(took.len().saturating_sub(1) / 2)?;
    let ceiling = 3 * median.max(1);
    // The quick pods finish first, so those that have already taken longer count too.
    let under_way = analysis.down.iter().filter(|down| inputs.is_updated(down.pod) && down.progress.is_in_flight());
    let so_far = under_way.filter_map(|down| Some((analysis.now - down.pod.started()?).num_seconds()));
    took.extend(so_far.filter(|seconds| *seconds > median).map(|seconds| seconds + median / 4));
    let mean = |each: &dyn Fn(i64) -> i64| {
        let count = took.len() as i64;
        (took.iter().map(|seconds| each(ceiling.min(*seconds))).sum::<i64>() + count / 2) / count
    };
    let seconds = mean(&|seconds| seconds).max(1);
    Some(Pace { seconds, spread: mean(&|one| (one - seconds).abs()), samples })
}

pub fn with_settings(mut inputs: Inputs, what_if: WhatIf) -> Inputs {
    let settings = &mut inputs.settings;
    settings.max_unavailable = what_if.max_unavailable.unwrap_or(settings.max_unavailable);
    settings.max_surge = what_if.max_surge.unwrap_or(settings.max_surge);
    settings.min_ready_seconds = what_if.wait_seconds.unwrap_or(settings.min_ready_seconds).clamp(0, i32::MAX.into());
    settings.partition = what_if.partition.unwrap_or(settings.partition);
    inputs
}
