//! Creating and deleting pods: to reach `replicas`, to surge, and to replace those that are marked.

use super::{Inputs, PodCounts, Step, order};
use crate::api::kruise::{Lifecycle, Pod};

/// Limits one pass, because `replicas` can be arbitrarily large. The next pass creates the rest.
const MAX_CREATED: i64 = 1000;

/// The steps of the first rule that has anything to do.
pub fn steps<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    [cancel_deletion, create, delete_released, delete_marked, delete_surplus]
        .into_iter()
        .map(|rule| rule(inputs, figures))
        .find(|steps| !steps.is_empty())
        .unwrap_or_default()
}

fn leaving<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> impl Iterator<Item = &'a Pod> {
    // The count is known, and is usually 0, which saves a look at every pod.
    inputs.pods.iter().copied().filter(|pod| pod.is_in(Lifecycle::PreparingDelete)).take(as_count(figures.leaving))
}

fn as_count(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// Takes pods back out of `PreparingDelete` when the set needs them again.
fn cancel_deletion<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    if inputs.hooks.is_some_and(|hooks| hooks.mark_pods_not_ready()) {
        return Vec::new();
    }
    let short = figures.replicas - (figures.active - figures.leaving - figures.marked);
    let unmarked = leaving(inputs, figures).filter(|pod| !inputs.is_marked(pod));
    unmarked.take(as_count(short)).map(|pod| Step::Enter(pod, Lifecycle::PreparingNormal)).collect()
}

fn create<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    let set = inputs.set;
    let revisions = &inputs.revisions;
    let (total, old) = if set.excludes_preparing_delete {
        (figures.active - figures.leaving, figures.old)
    } else {
        (figures.active, figures.old + figures.leaving_old)
    };
    let limit = set.scale_max_unavailable.map_or(i64::MAX, |limit| limit.rounded_up(figures.replicas) - figures.lost);
    let wanted = (figures.replicas + figures.surge() - total).min(limit).min(MAX_CREATED);
    let wanted_old = figures.partition + figures.old_surge();
    let revision = |made| if old + made < wanted_old { &revisions.current } else { &revisions.update };
    (0..wanted).map(|made| Step::Create { revision: revision(made).clone() }).collect()
}

fn delete_released<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    leaving(inputs, figures)
        .filter(|pod| !is_hooked(inputs, pod))
        .map(|pod| Step::Delete(pod, "its preDelete hook has let go"))
        .collect()
}

fn delete_marked<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    let held = |pod: &Pod| inputs.pause_stops_deletions() && pod.labelled_for_deletion && !inputs.is_updated(pod);
    let due = |pod: &&Pod| inputs.is_marked(pod) && !pod.is_in(Lifecycle::PreparingDelete) && !held(pod);
    let marked = inputs.pods.iter().copied().filter(due).take(as_count(figures.marked));
    within_budget(inputs, figures, marked, "it is marked for deletion")
}

fn delete_surplus<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<Step<'a>> {
    let surge = if inputs.pause_stops_deletions() && figures.old > figures.partition {
        inputs.settings.max_surge.rounded_up(figures.replicas).max(0)
    } else {
        figures.surge()
    };
    let surplus = figures.active - figures.replicas - surge;
    if surplus <= 0 || figures.marked + figures.leaving > 0 {
        return Vec::new();
    }
    let (new, old): (Vec<&Pod>, Vec<&Pod>) = inputs.pods.iter().partition(|pod| inputs.is_updated(pod));
    let [new, old] = [new, old].map(|pods| order::for_scale_in(pods, inputs));
    let chosen = old.into_iter().take(as_count(figures.old - figures.partition)).chain(new).take(as_count(surplus));
    within_budget(inputs, figures, chosen, "the set has more pods than it wants")
}

/// Deletes pods that are out of service without limit, and the others as far as `maxUnavailable` allows.
fn within_budget<'a>(
    inputs: &Inputs,
    figures: &PodCounts,
    pods: impl Iterator<Item = &'a Pod>,
    why: &'static str,
) -> Vec<Step<'a>> {
    let mut allowance = figures.budget() - figures.lost;
    let affordable = pods.filter(|pod| {
        allowance -= i64::from(pod.is_in_service());
        !pod.is_in_service() || allowance >= 0
    });
    affordable
        .map(
            |pod| {
                if is_hooked(inputs, pod) {
                    Step::Enter(pod, Lifecycle::PreparingDelete)
                } else {
                    Step::Delete(pod, why)
                }
            },
        )
        .collect()
}

fn is_hooked(inputs: &Inputs, pod: &Pod) -> bool {
    inputs.delete_hook().is_some_and(|hook| hook.any_on(&pod.meta))
}
