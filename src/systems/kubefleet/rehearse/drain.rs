//! What evicting one placement from one cluster does.

use std::rc::Rc;

use super::{
    next_hub,
    render::{Manifests, Renderer},
};
use crate::{
    api::{Key, Kind, Name, RolloutRef, Time, kubefleet::*, text},
    rollout::{
        Moment,
        rehearsal::{ChangeKind, Effect, Rehearsal, RiskCode, compare},
    },
    state::kubefleet::Family,
    systems::kubefleet::{
        act::pause::{self, PauseState},
        decide::{eviction, hub, revision::Revision},
    },
};

/// `None` if it is not on the cluster.
pub fn rehearse(moment: Moment, key: &Key, cluster: &Name) -> Option<Rehearsal> {
    let mut rehearsal = Rehearsal::of(&RolloutRef::placement(key.clone()));
    let family =
        match Family::of(moment.state, key).and_then(|family| family.gaps.first().cloned().map_or(Ok(family), Err)) {
            Ok(family) => family,
            Err(gap) => {
                rehearsal.lacks(&gap);
                return Some(rehearsal);
            }
        };
    let binding = family.bindings.iter().find(|binding| binding.cluster() == cluster)?;
    let here = || vec![cluster.clone()];
    if !binding.meta.is_deleting()
        && let Some(why) = obstacle(&family, cluster)
    {
        rehearsal.warn(RiskCode::CannotMove, here(), why);
        return Some(rehearsal);
    }
    let mut renderer = Renderer::new(moment.state);
    let nothing: Manifests = Rc::from([]);
    let present = renderer.present(binding).unwrap_or(nothing);
    rehearsal
        .effects
        .push(Effect { wave: Some(1), ..Effect::new(cluster, ChangeKind::Remove, compare(&present, &[])) });
    if binding.meta.is_deleting() {
        rehearsal.note("It is being removed already.");
        return Some(rehearsal);
    }
    let is_replaced = replace(&mut rehearsal, &family, cluster, &mut renderer, moment.now);
    let serves_elsewhere = |other: &Binding| {
        other.cluster() != cluster
            && !other.meta.is_deleting()
            && other.fresh(condition::AVAILABLE).is_some_and(|one| one.is_true())
    };
    if !family.bindings.iter().any(|other| serves_elsewhere(other)) {
        if is_replaced && !rehearsal.has_risk(&[RiskCode::LosesCapacity]) {
            let why = "KubeFleet removes this copy before it makes the next, and no other cluster serves meanwhile.";
            rehearsal.warn(RiskCode::Downtime, here(), why);
        } else {
            rehearsal.warn(RiskCode::LastCopy, here(), "No other cluster has it available, so it would run nowhere.");
        }
    }
    rehearsal.warn_of_effects();
    Some(rehearsal)
}

fn obstacle(family: &Family, cluster: &Name) -> Option<String> {
    if let Err(refusal) = eviction::decide(family, cluster) {
        return Some(refusal.words().to_owned());
    }
    if hub::is_tolerated(family.placement.policy(), &MemberCluster::cordon()) {
        return Some("It tolerates the cordon, so the scheduler would pick the cluster again.".to_owned());
    }
    // A ResourcePlacement cannot be evicted, and its objects would go with their namespace.
    let namespaces = family.latest_parts().flat_map(|part| part.selected()).filter(|manifest| manifest.is_namespace());
    let mut bindings = namespaces.flat_map(|namespace| family.state.table(Kind::Binding).within(&namespace.name));
    let tenant = bindings.find(|record| record.as_model::<Binding>().is_some_and(|one| one.cluster() == cluster))?;
    Some(format!("It places the namespace of {}, which stays there.", RolloutRef::placement(tenant.parent()?)))
}

/// Adds the cluster that the scheduler picks in its place, and says whether there is one.
fn replace(rehearsal: &mut Rehearsal, family: &Family, cluster: &Name, renderer: &mut Renderer, now: Time) -> bool {
    let placement = &family.placement;
    let Some(wanted) = placement.policy().wanted_clusters() else { return false };
    let mut left = family.clone();
    left.bindings.retain(|binding| binding.cluster() != cluster);
    let picks = hub::pick_again(&left, false, |other| other != cluster, now);
    if (picks.chosen.len() as i64) < wanted {
        let message =
            format!("It wants {}, and no other can take this one's place.", text::count(wanted as usize, "cluster"));
        rehearsal.warn(RiskCode::Unschedulable, Vec::new(), message);
    }
    let doubt = picks.doubt(placement.policy());
    if let Some(why) = doubt {
        rehearsal.note(format!("Which cluster takes its place is an estimate, as {why}."));
        rehearsal.may_also_change.clone_from(&picks.contenders);
    }
    let is_paused = matches!(pause::pause_state(placement), Ok(PauseState::Paused { .. } | PauseState::ByHand));
    let overrides = family.overrides();
    let mut is_replaced = false;
    for name in picks.chosen.keys().filter(|name| left.bindings.iter().all(|binding| binding.cluster() != *name)) {
        let record = next_hub::scheduled(placement, name);
        let Some((binding, revision)) = record.as_model::<Binding>().zip(Revision::desired(family, &overrides, name))
        else {
            continue;
        };
        match renderer.wanted(&revision.given_to(binding)) {
            Ok(manifests) => {
                let is_held = placement.is_external() || (is_paused && family.is_run_by_us);
                let effect = Effect::new(name, ChangeKind::Add, compare(&[], &manifests));
                rehearsal.effects.push(Effect { wave: Some(2), is_held, is_estimate: doubt.is_some(), ..effect });
                is_replaced = true;
            }
            Err(why) => rehearsal.warn(RiskCode::Invalid, vec![name.clone()], format!("{}.", text::capitalized(&why))),
        }
    }
    let added = rehearsal.targets(|effect| effect.change == ChangeKind::Add);
    if is_replaced && placement.is_external() {
        rehearsal.warn(
            RiskCode::LosesCapacity,
            added,
            "Its strategy is External, so the replacement gets nothing until you start a run.",
        );
    } else if is_replaced && is_paused && family.is_run_by_us {
        rehearsal.warn(
            RiskCode::LosesCapacity,
            added,
            "It is paused, so the replacement gets nothing until it is resumed.",
        );
    } else if is_replaced && is_paused {
        rehearsal.warn(
            RiskCode::EscapesPause,
            added,
            "It is paused, and the replacement gets the latest release all the same.",
        );
    }
    is_replaced
}
