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
    let mut unchecked = Vec::new();
    let mut from_member = Vec::new();
    let answers = Answers::of(analysis.moment.state, &analysis.rollout);
    for (slot, health) in analysis.slots() {
        let cluster = slot.cluster();
        let evidence = &health.evidence;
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
        from_member.extend(each.find(|from_member| from_member.is_refusal()).map(|from_member| (cluster, from_member)));
    }
    let held = held.into_iter().map(|((manifest, words), clusters)| member_causes::held(manifest, words, clusters));
    held.chain(member_causes::unchecked(unchecked)).chain(member_causes::unread(from_member)).collect()
}
