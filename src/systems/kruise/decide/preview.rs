//! Runs the decision forward on a copy of the pods, supposing that each takes the same time to start.

use std::{borrow::Cow, collections::HashMap};

use super::{How, Inputs, PodCounts, Step, scale};
use crate::api::{
    Meta, Name, Time,
    kruise::{Lifecycle, Pod, PodPhase, hash_of},
    time,
};

/// How many pods the passes may look at in all. The rest of a longer update is extrapolated.
const MAX_POD_VISITS: usize = 200_000;

#[derive(Debug, Default)]
pub struct Preview {
    /// When each pod leaves its old revision, in order.
    pub moves: Vec<(Time, Name)>,
    /// When the set reaches its partition with every updated pod available, if it ever does.
    pub end: Option<Time>,
}

struct SimulatedPod<'a> {
    pod: Cow<'a, Pod>,
    available_at: Option<Time>,
}

#[derive(Clone, Copy)]
enum Effect {
    Mark,
    Remove,
    Restart,
    Update,
}

impl Preview {
    /// Assumes that lifecycle hooks finish at once. A pod that `is_stuck` stays unavailable until it is updated.
    pub fn of(inputs: &Inputs, start_seconds: i64, is_stuck: impl Fn(&Pod) -> bool) -> Self {
        let mut base = inputs.clone();
        let mut pods: Vec<_> = base
            .pods
            .drain(..)
            .map(|pod| {
                let held = pod.is_in(Lifecycle::PreparingUpdate) || pod.is_in(Lifecycle::PreparingDelete);
                let starting = !inputs.is_available(pod) && !held && !is_stuck(pod);
                SimulatedPod {
                    pod: Cow::Borrowed(pod),
                    available_at: starting.then(|| expected_available_at(inputs, pod, start_seconds)),
                }
            })
            .collect();
        base.hooks = None;
        let cycle = (start_seconds + base.settings.min_ready_seconds).max(1);
        let mut preview = Self::default();
        let mut visits = 0;
        loop {
            pods.iter_mut()
                .filter(|sim| sim.available_at.is_some_and(|at| at <= base.now))
                .for_each(SimulatedPod::become_available);
            let mut pass = base.clone();
            pass.pods = pods.iter().map(|sim| &*sim.pod).collect();
            visits += pods.len() + 1;
            let (effects, created) = effects_of(&pass);
            let at_rest = effects.is_empty() && created.is_empty();
            // Extrapolation is most accurate from a moment at which the whole budget is in use, so wait for one.
            if visits > MAX_POD_VISITS * if at_rest { 1 } else { 2 } {
                let stuck = pods.iter().filter(|sim| sim.available_at.is_none() && !pass.is_available(&sim.pod));
                preview.extrapolate(&pass, stuck.map(|sim| pass.is_updated(&sim.pod)).collect(), cycle);
                return preview;
            }
            if !at_rest {
                preview.apply(&mut pods, &effects, &base, cycle);
                for (serial, revision) in created.into_iter().enumerate() {
                    let meta = Meta { name: format!("+{visits}.{serial}").into(), ..Meta::default() };
                    pods.push(SimulatedPod {
                        pod: Cow::Owned(Pod { meta, revision, ..Pod::default() }),
                        available_at: Some(time::after(base.now, cycle)),
                    });
                }
            } else if let Some(next) = pods.iter().filter_map(|sim| sim.available_at).min() {
                base.now = next;
            } else {
                let figures = PodCounts::of(&pass);
                let arrived =
                    figures.old <= figures.partition && figures.down_new == 0 && figures.active == figures.replicas;
                preview.end = arrived.then_some(base.now);
                return preview;
            }
        }
    }

    fn apply(&mut self, pods: &mut Vec<SimulatedPod>, effects: &HashMap<Name, Effect>, base: &Inputs, cycle: i64) {
        let already = self.moves.len();
        pods.retain_mut(|sim| {
            let Some(effect) = effects.get(&sim.pod.meta.name) else { return true };
            if matches!(effect, Effect::Remove | Effect::Update) && !base.is_updated(&sim.pod) {
                self.moves.push((base.now, sim.pod.meta.name.clone()));
            }
            match effect {
                Effect::Remove => return false,
                Effect::Mark => sim.pod.to_mut().labelled_for_deletion = true,
                Effect::Restart | Effect::Update => {
                    let pod = sim.pod.to_mut();
                    pod.lifecycle = Some(Lifecycle::Updating);
                    if matches!(effect, Effect::Update) {
                        pod.revision = base.revisions.update_hash.clone();
                    }
                    sim.available_at = Some(time::after(base.now, cycle));
                }
            }
            true
        });
        // Leave out the pods that this preview created, whose names start with `+`, because they do not exist.
        let made = self.moves.split_off(already);
        self.moves.extend(made.into_iter().filter(|(_, name)| !name.starts_with('+')));
    }

    /// `stuck` has an entry for each pod that will never be available: true if it is at the update revision.
    fn extrapolate(&mut self, pass: &Inputs, stuck: Vec<bool>, cycle: i64) {
        let decision = pass.choose();
        let figures = decision.figures;
        let width = figures.max_unavailable + figures.max_surge - stuck.len() as i64;
        if width <= 0 || figures.active < figures.replicas - width {
            return;
        }
        let left = (0..figures.old - figures.partition).zip(decision.waiting);
        self.moves.extend(
            left.map(|(place, pod)| (time::after(pass.now, (place / width + 1) * cycle), pod.meta.name.clone())),
        );
        let last = self.moves.last().map_or(pass.now, |(at, _)| *at);
        self.end = (!stuck.contains(&true)).then(|| time::after(last, cycle));
    }
}

impl SimulatedPod<'_> {
    fn become_available(&mut self) {
        let pod = self.pod.to_mut();
        pod.phase = PodPhase::Running;
        pod.serving = true;
        pod.serving_changed = Some(Time::UNIX_EPOCH);
        pod.lifecycle = None;
        pod.gate_open = None;
        pod.grace = None;
        self.available_at = None;
    }
}

/// When a starting pod should become available. Times are rounded, so that one pass handles many pods.
fn expected_available_at(inputs: &Inputs, pod: &Pod, start_seconds: i64) -> Time {
    let now = inputs.now;
    let min_ready = inputs.settings.min_ready_seconds;
    let left = inputs.available_at(pod).map_or_else(
        || {
            let usual = time::seconds_until(time::after(pod.started().unwrap_or(now), start_seconds), now);
            usual.max(start_seconds / 4) + min_ready
        },
        |at| time::seconds_until(at, now),
    );
    let grain = ((start_seconds + min_ready) / 8).max(1);
    time::after(now, (left + grain / 2) / grain * grain)
}

/// What one pass does to the existing pods, and the revision hash of each pod that it creates.
fn effects_of(pass: &Inputs) -> (HashMap<Name, Effect>, Vec<Name>) {
    let mut effects = HashMap::new();
    let mut created = Vec::new();
    for step in scale::steps(pass, &PodCounts::of(pass)) {
        match step {
            Step::Create { revision } => created.push(hash_of(&revision).into()),
            Step::Delete(pod, _) => effects.extend([(pod.meta.name.clone(), Effect::Remove)]),
            other => effects.extend(other.pod().map(|pod| (pod.meta.name.clone(), Effect::Restart))),
        }
    }
    if effects.is_empty() && created.is_empty() {
        effects.extend(pass.choose_next().picks.into_iter().filter_map(|pick| match pick.how {
            How::InPlace => Some((pick.pod.meta.name.clone(), Effect::Update)),
            How::Recreate(_) if !pick.pod.labelled_for_deletion => Some((pick.pod.meta.name.clone(), Effect::Mark)),
            How::Recreate(_) | How::Refused(_) => None,
        }));
    }
    (effects, created)
}
