//! The order in which pods are updated, and the order in which they are scaled in.

use std::{cmp::Reverse, collections::HashMap};

use super::Situation;
use crate::api::{
    Name, Time,
    kruise::{Lifecycle, Order, Pod},
};

/// Each pass is stable and outranks the one before, so full ties stay in name order.
pub fn for_update<'a>(mut waiting: Vec<&'a Pod>, order: &Order, active: &[&Pod]) -> Vec<&'a Pod> {
    waiting.sort_by_cached_key(|pod| (!pod.node.is_empty(), pod.phase, pod.serving, youth(pod)));
    if !order.weights.is_empty() {
        waiting.sort_by_cached_key(|pod| {
            let matching = order.weights.iter().filter(|(_, selector)| selector.matches(&pod.meta.labels));
            Reverse(matching.map(|(weight, _)| i64::from(*weight)).sum::<i64>())
        });
    } else if !order.ordered_keys.is_empty() {
        waiting.sort_by_cached_key(|pod| {
            let mut levels = order.ordered_keys.iter().enumerate();
            levels.find_map(|(level, key)| Some((level, Reverse(trailing_number(pod.meta.labels.get(key)?)))))
        });
    }
    let mut terms: Vec<_> = order.scatter.iter().collect();
    terms.sort_by_cached_key(|term| Reverse(matching(&waiting, term)));
    for term in terms {
        waiting = scatter(waiting, term, active);
    }
    waiting.sort_by_key(|pod| !pod.is_in(Lifecycle::PreparingUpdate));
    waiting
}

pub fn for_scale_in(pods: &mut [&Pod], situation: &Situation) {
    let mut crowds: HashMap<&Name, usize> = HashMap::new();
    for pod in &situation.pods {
        *crowds.entry(&pod.node).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let crowd = Reverse(crowds.get(&pod.node).copied());
        (
            !pod.node.is_empty(),
            pod.phase,
            situation.is_available(pod),
            pod.serving,
            pod.deletion_cost,
            crowd,
            youth(pod),
        )
    });
}

/// The pod that has proved itself least comes first, and an unknown time before any known one.
fn youth(pod: &Pod) -> impl Ord + use<> {
    let newest_first = |time: Option<Time>| time.map(Reverse);
    (
        newest_first(pod.serving_changed.filter(|_| pod.serving)),
        Reverse(pod.restarts),
        newest_first(pod.meta.creation_timestamp),
    )
}

fn trailing_number(value: &str) -> u64 {
    let stem = value.trim_end_matches(|c: char| c.is_ascii_digit());
    value[stem.len()..].parse().unwrap_or(0)
}

fn matching(pods: &[&Pod], (key, value): &(Name, Name)) -> usize {
    pods.iter().filter(|pod| pod.meta.labels.has(key, value)).count()
}

/// Spreads the pods that match a term evenly through the list, allowing for those already updated.
fn scatter<'a>(pods: Vec<&'a Pod>, term: &(Name, Name), active: &[&Pod]) -> Vec<&'a Pod> {
    let (mut hits, others): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| pod.meta.labels.has(&term.0, &term.1));
    if hits.len() < 2 || others.len() < 2 {
        return pods;
    }
    let last = hits.pop();
    let all_hits = matching(active, term);
    let (here, overall) = ((hits.len(), others.len()), (all_hits - 1, active.len() - all_hits));
    let sparseness = |(hits, others): (usize, usize)| others as f32 / hits as f32;
    let (groups, sizes, lead) = if sparseness(overall) >= sparseness(here) {
        (here.0.min(here.1), group_sizes(here), 0)
    } else {
        let sizes = group_sizes(overall);
        let groups = (here.0 / sizes.0).min(here.1 / sizes.1);
        (groups, sizes, here.1 - groups * sizes.1)
    };
    let (mut hits, mut others) = (hits.into_iter(), others.into_iter());
    let mut spread: Vec<_> = others.by_ref().take(lead).collect();
    for _ in 0..groups {
        spread.extend(hits.by_ref().take(sizes.0));
        spread.extend(others.by_ref().take(sizes.1));
    }
    spread.extend(hits.chain(others).chain(last));
    spread
}

fn group_sizes((hits, others): (usize, usize)) -> (usize, usize) {
    let groups = hits.min(others);
    let half_up = |count: usize| (2 * count + groups) / (2 * groups);
    (half_up(hits), half_up(others))
}
