//! The order in which pods are updated, and the order in which they are scaled in.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use super::Inputs;
use crate::api::{
    Name, Time,
    kruise::{Lifecycle, Order, Pod},
};

/// Sorts pods into update order. Each sort is stable and outranks the one before, so ties stay in name order.
pub fn for_update<'a>(mut waiting: Vec<&'a Pod>, order: &Order, active: &[&Pod]) -> Vec<&'a Pod> {
    waiting.sort_by_cached_key(|pod| rank(pod, order));
    let mut terms: Vec<_> = order.scatter.iter().collect();
    if terms.len() > 1 {
        // Here a pod must have the label, even for an empty value.
        let labelled =
            |(key, value): &(Name, Name)| waiting.iter().filter(|pod| pod.meta.labels.has(key, value)).count();
        terms.retain(|term| labelled(term) > 0);
        terms.sort_by_cached_key(|term| Reverse(labelled(term)));
    }
    for term in terms {
        waiting = scatter(waiting, term, active);
    }
    waiting.sort_by_key(|pod| !pod.is_in(Lifecycle::PreparingUpdate));
    waiting
}

/// The first `count` of [`for_update`]. A wave is a small part of a large set, so the rest is left unsorted.
pub fn first_for_update<'a>(waiting: Vec<&'a Pod>, order: &Order, active: &[&Pod], count: usize) -> Vec<&'a Pod> {
    if !order.scatter.is_empty() {
        return for_update(waiting, order, active).into_iter().take(count).collect();
    }
    let mut best = BinaryHeap::new();
    for (place, pod) in waiting.iter().enumerate() {
        let key = (!pod.is_in(Lifecycle::PreparingUpdate), rank(pod, order), place);
        if best.len() < count {
            best.push(key);
        } else if let Some(mut worst) = best.peek_mut().filter(|worst| key < **worst) {
            *worst = key;
        }
    }
    best.into_sorted_vec().into_iter().map(|(.., place)| waiting[place]).collect()
}

/// A pod's priority, then its place in the base order. Among pods of one rank, Kruise picks at random.
pub fn rank(pod: &Pod, order: &Order) -> impl Ord + use<> {
    let labels = &pod.meta.labels;
    let priority = if order.weights.is_empty() {
        let mut levels = order.ordered_keys.iter().enumerate();
        levels.find_map(|(level, key)| Some((level, Reverse(trailing_number(labels.get(key)?)))))
    } else {
        let matching = order.weights.iter().filter(|(_, selector)| selector.matches(labels));
        Some((0, Reverse(matching.map(|(weight, _)| i64::from(*weight)).sum())))
    };
    (priority, !pod.node.is_empty(), pod.phase, pod.serving, least_stable_first(pod))
}

/// Sorts pods into deletion order. Among equals, pods on the fullest nodes go first, which evens out the nodes.
pub fn for_scale_in<'a>(mut pods: Vec<&'a Pod>, inputs: &Inputs) -> Vec<&'a Pod> {
    pods.sort_by_cached_key(|pod| (pod.phase, pod.serving, pod.deletion_cost, least_stable_first(pod)));
    let mut pods_by_node: HashMap<&Name, usize> = HashMap::new();
    let mut keyed = Vec::with_capacity(pods.len());
    for (place, pod) in pods.iter().enumerate().rev() {
        let is_scheduled = !pod.node.is_empty();
        let on_node = pods_by_node.entry(&pod.node).or_default();
        keyed.push((
            is_scheduled,
            pod.phase,
            inputs.is_available(pod),
            pod.serving,
            pod.deletion_cost,
            Reverse(*on_node),
            place,
        ));
        *on_node += usize::from(is_scheduled);
    }
    keyed.sort_unstable();
    keyed.into_iter().map(|(.., place)| pods[place]).collect()
}

/// Orders by the shortest time ready, then the most restarts, then the newest. An unknown time comes first.
fn least_stable_first(pod: &Pod) -> impl Ord + use<> {
    let newest_first = |time: Option<Time>| time.map(Reverse);
    (
        newest_first(pod.serving_changed.filter(|_| pod.serving)),
        Reverse(pod.restarts),
        newest_first(pod.meta.creation_timestamp),
    )
}

fn trailing_number(value: &str) -> i64 {
    let stem = value.trim_end_matches(|c: char| c.is_ascii_digit());
    value[stem.len()..].parse().unwrap_or(0)
}

/// A pod without the label matches a term whose value is empty.
fn matches(pod: &Pod, (key, value): &(Name, Name)) -> bool {
    pod.meta.labels.get(key).map_or(value.is_empty(), |found| found == value)
}

/// Spreads the pods that match a term evenly through the list, allowing for those already updated.
fn scatter<'a>(pods: Vec<&'a Pod>, term: &(Name, Name), active: &[&Pod]) -> Vec<&'a Pod> {
    let (mut hits, others): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| matches(pod, term));
    if hits.len() < 2 || others.len() < 2 {
        return pods;
    }
    let last = hits.pop();
    let all_hits = active.iter().filter(|pod| matches(pod, term)).count();
    let here = (hits.len(), others.len());
    let overall = (all_hits - 1, active.len() - all_hits);
    let sparseness = |(hits, others): (usize, usize)| others as f32 / hits as f32;
    let (groups, sizes, lead) = if sparseness(overall) >= sparseness(here) {
        (here.0.min(here.1), group_sizes(here), 0)
    } else {
        let sizes = group_sizes(overall);
        let groups = (here.0 / sizes.0).min(here.1 / sizes.1);
        (groups, sizes, here.1 - groups * sizes.1)
    };
    let mut hits = hits.into_iter();
    let mut others = others.into_iter();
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
