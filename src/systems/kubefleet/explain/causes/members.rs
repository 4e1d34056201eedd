//! The causes that come from beyond KubeFleet's own word: holds, and what could not be checked.

use std::collections::BTreeMap;

use super::Analysis;
use crate::{
    api::Name,
    rollout::{
        Cause,
        member_causes::{self, Unchecked},
    },
    state::Answers,
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let mut held = BTreeMap::<_, Vec<Name>>::new();
    let (mut unchecked, mut heard) = (Vec::new(), Vec::new());
    let answers = Answers::of(analysis.moment.state, &analysis.rollout);
    for (slot, health) in analysis.slots() {
        let (cluster, evidence) = (slot.cluster(), &health.evidence);
        for (manifest, words) in &evidence.held {
            held.entry((manifest, words)).or_default().push(cluster.clone());
        }
        unchecked.extend(evidence.unchecked.iter().map(|one| Unchecked {
            cluster,
            manifest: &one.manifest,
            why: &one.why,
            was_read: one.was_read,
        }));
        let asked = evidence.visit.iter().flat_map(|visit| visit.manifests.iter());
        let mut each = asked.map(|(_, manifest)| answers.about(cluster, slot.binding.meta.generation, manifest));
        heard.extend(each.find(|heard| heard.is_refusal()).map(|heard| (cluster, heard)));
    }
    let held = held.into_iter().map(|((manifest, words), clusters)| member_causes::held(manifest, words, clusters));
    held.chain(member_causes::unchecked(unchecked)).chain(member_causes::unread(heard)).collect()
}
