//! Which pods move to the update revision now, and how.

use super::{Inputs, PodCounts, order};
use crate::api::kruise::{Pod, Policy};

#[derive(Debug, Clone, PartialEq)]
pub enum How {
    InPlace,
    /// With the reason that it is not done in place.
    Recreate(String),
    /// The change rules out an update in place, and the policy allows no other.
    Refused(String),
}

#[derive(Debug, Clone)]
pub struct Pick<'a> {
    pub pod: &'a Pod,
    pub how: How,
}

impl How {
    /// For a pod at the revision with this hash. It compares revisions, never the live pod.
    pub fn from_revision(hash: &str, inputs: &Inputs) -> Self {
        let policy = inputs.set.policy;
        if matches!(policy, Policy::ReCreate | Policy::OnDelete) {
            return Self::Recreate(format!("the policy is {policy:?}"));
        }
        let old = inputs.revisions.with_hash(hash).and_then(|revision| revision.template.as_ref());
        let is_taken_literally = !inputs.is_ours && inputs.revisions.stored.is_some();
        let in_place_blocker = match (old, inputs.revisions.target) {
            (Some(old), Some(new)) => old.in_place_blocker(new).map(|field| format!("{field} changes")).or_else(|| {
                (is_taken_literally && !old.is_encoded_like(new))
                    .then(|| "only one of the revisions spells out its defaults".to_owned())
            }),
            (None, _) => Some("the pod's revision is missing or unreadable".to_owned()),
            (_, None) => Some("the update revision is unreadable".to_owned()),
        };
        in_place_blocker
            .map_or(Self::InPlace, if policy == Policy::InPlaceOnly { Self::Refused } else { Self::Recreate })
    }
}

fn unsorted<'a>(inputs: &Inputs<'a>) -> Vec<&'a Pod> {
    inputs.pods.iter().copied().filter(|pod| inputs.is_waiting(pod)).collect()
}

pub fn waiting<'a>(inputs: &Inputs<'a>) -> Vec<&'a Pod> {
    order::for_update(unsorted(inputs), &inputs.set.order, &inputs.pods)
}

/// As many of the first waiting pods as could be picked.
pub fn candidates<'a>(inputs: &Inputs<'a>, figures: &PodCounts) -> Vec<&'a Pod> {
    match most_picks(inputs, figures) {
        0 => Vec::new(),
        most => order::first_for_update(unsorted(inputs), &inputs.set.order, &inputs.pods, most),
    }
}

fn most_picks(inputs: &Inputs, figures: &PodCounts) -> usize {
    if inputs.settings.paused || inputs.set.policy == Policy::OnDelete {
        return 0;
    }
    // New pods that are down count even against old ones that are down too, so a bad release stops.
    figures.to_update().min(figures.budget() - figures.down_new).try_into().unwrap_or(0)
}

pub fn picks<'a>(inputs: &Inputs<'a>, figures: &PodCounts, waiting: &[&'a Pod]) -> Vec<Pick<'a>> {
    let budget = figures.budget();
    let mut down = figures.down;
    let mut picks: Vec<Pick> = Vec::new();
    for pod in waiting.iter().take(most_picks(inputs, figures)) {
        let available = inputs.is_available(pod);
        if available && down >= budget {
            break;
        }
        down += i64::from(available);
        let alike = picks.last().filter(|last| last.pod.revision == pod.revision);
        let how = alike.map_or_else(|| How::from_revision(&pod.revision, inputs), |last| last.how.clone());
        let refused = matches!(how, How::Refused(_));
        picks.push(Pick { pod, how });
        if refused {
            break;
        }
    }
    picks
}
