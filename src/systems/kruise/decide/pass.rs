//! One reconcile pass: scale if needed, and otherwise advance the updates under way and start new ones.

use super::{Decision, How, Inputs, Pick, PodCounts, Step, refresh, scale, update};
use crate::api::{
    kruise::{Lifecycle, Pod},
    time,
};

impl<'a> Inputs<'a> {
    pub fn decide(&self) -> Decision<'a> {
        self.with_steps(self.choose())
    }

    /// Adds the steps to what [`Self::choose`] or [`Self::choose_next`] gave.
    pub(super) fn with_steps(&self, mut decision: Decision<'a>) -> Decision<'a> {
        if self.set.meta.is_deleting() {
            decision.picks.clear();
            return decision;
        }
        decision.steps = scale::steps(self, &decision.figures);
        if decision.steps.is_empty() {
            self.refresh_and_update(&mut decision);
        }
        if self.settings.min_ready_seconds > 0 {
            // A pod becomes available strictly after `minReadySeconds`, so recheck just past that moment.
            let matures = self.pods.iter().filter_map(|pod| self.available_at(pod)).min();
            decision.recheck_at(matures.map(|at| at + chrono::TimeDelta::milliseconds(1)));
        }
        decision
    }

    /// The figures, the order and the picks, with no steps yet.
    pub fn choose(&self) -> Decision<'a> {
        let figures = PodCounts::of(self);
        let waiting = update::waiting(self);
        Decision { picks: update::picks(self, &figures, &waiting), figures, waiting, ..Decision::default() }
    }

    /// The same figures and picks with `waiting` left empty, which saves putting the whole set in order.
    pub fn choose_next(&self) -> Decision<'a> {
        let figures = PodCounts::of(self);
        let picks = update::picks(self, &figures, &update::candidates(self, &figures));
        Decision { figures, picks, ..Decision::default() }
    }

    pub(super) fn refresh_and_update(&self, decision: &mut Decision<'a>) {
        refresh::all(self, decision);
        // A change of lifecycle state changes who is available, so the picks are out of date.
        if decision.error.is_none() && !decision.steps.iter().any(|step| matches!(step, Step::Enter(..))) {
            add_update_steps(self, decision);
        }
    }
}

fn add_update_steps<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'a>) {
    for Pick { pod, how } in &decision.picks {
        match how {
            How::InPlace => decision.steps.extend(in_place(inputs, pod)),
            How::Recreate(_) if pod.labelled_for_deletion => {}
            How::Recreate(why) => decision.steps.push(Step::Recreate(pod, why.clone())),
            How::Refused(why) => {
                decision.error =
                    Some(format!("the policy is InPlaceOnly, and {} cannot be updated in place: {why}", pod.meta.name))
            }
        }
    }
    let grace = inputs.set.grace_seconds;
    if grace > 0 && decision.steps.iter().any(|step| matches!(step, Step::UpdateInPlace(_))) {
        decision.recheck_at(Some(time::after(time::whole(inputs.now), grace)));
    }
}

fn in_place<'a>(inputs: &Inputs, pod: &'a Pod) -> Option<Step<'a>> {
    let hooked = inputs.update_hook().is_some_and(|hook| hook.any_on(&pod.meta));
    match pod.lifecycle {
        Some(Lifecycle::PreparingUpdate) if hooked => None,
        Some(Lifecycle::PreparingUpdate | Lifecycle::Updating) => Some(Step::UpdateInPlace(pod)),
        state if hooked || state == Some(Lifecycle::Updated) => Some(Step::Enter(pod, Lifecycle::PreparingUpdate)),
        _ => Some(Step::UpdateInPlace(pod)),
    }
}
