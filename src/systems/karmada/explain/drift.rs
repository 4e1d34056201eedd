//! Hand edits on the members. Karmada reports none, so each Work is compared with the live object.

use std::collections::BTreeMap;

use super::analysis::Analysis;
use crate::{
    api::{Name, member::Visit},
    rollout::{DriftGroup, DriftReport, Drifted, Finding},
    state::FromMember,
    systems::karmada::decide::{copies::Stage, delivery::Delivery},
};

/// For every cluster that has a copy, held or not.
pub fn visits(analysis: &Analysis) -> Vec<Visit> {
    analysis.copies.iter().filter_map(|copy| copy.comparing_visit(&analysis.family)).collect()
}

pub fn report(analysis: &Analysis) -> DriftReport {
    let mut fields = BTreeMap::<Name, Vec<Drifted>>::new();
    for copy in &analysis.copies {
        let drifted = |hub: &str, member: &str| Drifted {
            name: copy.name.clone(),
            hub: hub.to_owned(),
            member: member.to_owned(),
            first_seen: None,
            editor: None,
            overwritten_by_update: true,
            is_delivered: copy.delivery == Delivery::Latest,
            target: copy.name.clone(),
        };
        if copy.stage == Stage::Missing {
            fields.entry("/".into()).or_default().push(drifted("(the whole object)", ""));
        }
        for edit in copy.edits() {
            let first_seen = edit.editor.as_ref().and_then(|editor| editor.at);
            let one = Drifted { editor: edit.editor.clone(), first_seen, ..drifted(&edit.hub, &edit.member) };
            fields.entry(edit.path.clone()).or_default().push(one);
        }
    }
    let group = |(path, clusters)| DriftGroup {
        rollout: analysis.rollout.clone(),
        finding: Finding::Drift,
        manifest: analysis.binding.spec.resource.to_string(),
        identity: analysis.binding.spec.resource.identity(),
        path,
        clusters,
    };
    let unread =
        || analysis.copies.iter().filter(|copy| !matches!(copy.from_member, FromMember::Live(_) | FromMember::Absent));
    let blind_spots = [
        (unread().any(|copy| copy.held), "not checked on a held cluster, as its member has not been read"),
        (
            unread().any(|copy| !copy.held),
            "not checked where it is not paused, as Karmada puts a hand edit back within seconds",
        ),
    ];
    DriftReport {
        groups: fields.into_iter().map(group).collect(),
        is_blind: unread().count() == analysis.copies.len(),
        blind_spots: blind_spots.into_iter().filter_map(|(holds, spot)| holds.then_some(spot)).collect(),
    }
}
