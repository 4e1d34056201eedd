//! Which placements a change may concern, and what must be read of them.

use std::collections::BTreeSet;

use super::selected;
use crate::{
    api::{
        Identity, Key, Kind, Query, Record, RolloutKind, RolloutRef,
        kubefleet::{staged::*, *},
    },
    rollout::rehearsal::{Edit, Premise, Question},
    state::{
        Scope, State,
        kubefleet::{Family, works},
    },
    systems::kubefleet::{act::new_run, decide::hub::is_placeable, explain::edits},
};

/// Up to this many placements are read one by one, with their objects on the hub. For more, each kind is read whole.
const FEW: usize = 16;
const PLACEMENTS: [Kind; 2] = [Kind::ClusterPlacement, Kind::Placement];
const BINDINGS: [Kind; 2] = [Kind::ClusterBinding, Kind::Binding];

fn may_select(state: &State, premise: &Premise, placement: &Placement, object: &Identity) -> bool {
    let has_labels = |selector: &ResourceSelector| {
        let key = Key::global(&object.namespace);
        let is_edited = premise.edit_of(&Identity::new("v1", "Namespace", key.clone())).is_some();
        is_edited || state.record(Kind::Namespace, &key).is_none_or(|namespace| selector.matches(namespace.meta()))
    };
    let selects = |selector: &ResourceSelector| {
        let is_for_it = selector.kind == object.kind && (selector.name.is_empty() || selector.name == object.name);
        let is_for_namespace = selector.scope() == Some(SelectionScope::Everything) && !object.namespace.is_empty();
        is_for_it
            || is_for_namespace
                && (selector.name == object.namespace || selector.name.is_empty() && has_labels(selector))
    };
    let is_in_reach = placement.meta.namespace.is_empty() || placement.meta.namespace == object.namespace;
    is_in_reach && is_placeable(&object.group, &object.kind) && placement.spec.resource_selectors.iter().any(selects)
}

/// An edit, with the overrides that it is before and after.
struct Edited<'a>(&'a Edit, Vec<OverrideSnapshot>);

impl<'a> Edited<'a> {
    fn new(edit: &'a Edit) -> Self {
        let is_override = matches!(edit.kind, Kind::Override | Kind::ClusterOverride);
        let records = if is_override { edit.records() } else { [None, None] };
        Self(
            edit,
            records.iter().flatten().filter_map(Record::as_model::<Override>).map(|one| one.as_snapshot()).collect(),
        )
    }

    fn may_concern(&self, state: &State, premise: &Premise, placement: &Placement) -> bool {
        let Self(edit, overrides) = self;
        let may_reach = |one: &OverrideSnapshot| match one.placement() {
            Some(named) => named == placement.meta.key(),
            None => {
                let has_envelopes = placement.spec.resource_selectors.iter().any(|one| one.kind.ends_with("Envelope"));
                let mut selectors = one.spec.override_spec.reach.resource_selectors.iter();
                let within =
                    |selector: &Identity| Identity { namespace: one.meta.namespace.clone(), ..selector.clone() };
                has_envelopes || selectors.any(|selector| may_select(state, premise, placement, &within(selector)))
            }
        };
        match edit.kind {
            Kind::ClusterPlacement | Kind::Placement => edit.identity.key() == placement.meta.key(),
            Kind::MemberCluster => true,
            Kind::Override | Kind::ClusterOverride => overrides.iter().any(may_reach),
            kind if kind.name().ends_with("StagedUpdateStrategy") => placement.is_external(),
            _ => may_select(state, premise, placement, &edit.identity),
        }
    }
}

pub fn placements(state: &State, premise: &Premise) -> Vec<Key> {
    let own = |rollout: &RolloutRef| {
        let is_placement = matches!(rollout.kind, RolloutKind::ClusterPlacement | RolloutKind::Placement);
        Vec::from_iter(is_placement.then(|| rollout.key.clone()))
    };
    match &premise.question {
        Question::Rollout(rollout, _) | Question::Drain(_, Some(rollout)) => own(rollout),
        Question::Rebalance(_) => Vec::new(),
        Question::Drain(cluster, None) => {
            let bindings = BINDINGS.into_iter().flat_map(|kind| state.table(kind).records());
            let here =
                bindings.filter(|record| record.as_model::<Binding>().is_some_and(|one| one.cluster() == cluster));
            here.filter_map(Record::parent).collect::<BTreeSet<_>>().into_iter().collect()
        }
        Question::Apply => {
            let edits: Vec<_> = premise.changes().map(Edited::new).collect();
            let known = PLACEMENTS.into_iter().flat_map(|kind| state.all::<Placement>(kind));
            let concerned =
                known.filter(|placement| edits.iter().any(|edit| edit.may_concern(state, premise, placement)));
            let edited = premise.changes_of(&PLACEMENTS).map(|edit| edit.identity.key());
            concerned.map(|placement| placement.meta.key()).chain(edited).collect::<BTreeSet<_>>().into_iter().collect()
        }
    }
}

pub fn needs(state: &State, premise: &Premise) -> Vec<Query> {
    let mut queries = match &premise.question {
        Question::Apply => PLACEMENTS.map(Query::all).into(),
        Question::Drain(cluster, _) if state.record(Kind::MemberCluster, &Key::global(cluster)).is_none() => {
            return vec![Query::all(Kind::MemberCluster)];
        }
        Question::Drain(_, None) => PLACEMENTS.into_iter().chain(BINDINGS).map(Query::all).collect(),
        Question::Drain(..) | Question::Rollout(..) | Question::Rebalance(_) => Vec::new(),
    };
    let mut selectors = state.all::<Placement>(Kind::ClusterPlacement).flat_map(|one| &one.spec.resource_selectors);
    if selectors.any(|selector| selector.scope().is_some() && selector.name.is_empty()) {
        let namespaces = premise.changes().map(|edit| &edit.identity.namespace).filter(|name| !name.is_empty());
        queries.extend(namespaces.map(|name| Query::one(Kind::Namespace, &Key::global(name)).full()));
    }
    let placements = placements(state, premise);
    if placements.is_empty() {
        return queries;
    }
    let overrides = [Kind::ClusterOverride, Kind::Override, Kind::ClusterOverrideSnapshot, Kind::OverrideSnapshot];
    queries.extend(overrides.map(|kind| Query::all(kind).full()));
    queries.push(Query::all(Kind::MemberCluster));
    if matches!(premise.question, Question::Drain(..)) {
        queries.push(Query::all(Kind::DisruptionBudget).full());
    }
    let is_few = placements.len() <= FEW;
    queries.extend(placements.iter().flat_map(|key| of_placement(state, premise, key, is_few)));
    queries
}

fn of_placement(state: &State, premise: &Premise, key: &Key, is_few: bool) -> Vec<Query> {
    let kinds = Kinds::of(key);
    let owned = |kind| {
        if is_few {
            Query::all(kind).within(&key.namespace).labelled(label::PARENT, &key.name)
        } else {
            Query::all(kind)
        }
    };
    let mut queries = vec![owned(kinds.resource_snapshot).full()];
    match premise.question {
        Question::Drain(_, None) => return queries,
        Question::Apply => {}
        _ => queries.push(Query::one(kinds.placement, key)),
    }
    queries.extend([owned(kinds.binding), owned(kinds.policy_snapshot)]);
    let family = Family::of(state, key).ok();
    let edited = selected::edited_placement(premise, key);
    let Some(next) = edited.as_ref().or(family.as_ref().map(|family| &family.placement)) else { return queries };
    queries.extend(selected::needs(state, premise, family.as_ref(), next));
    if next.is_external() {
        queries.extend([Query::all(run_kind(key)).within(&key.namespace), new_run::strategies(key)]);
    }
    if is_few && let Some(family) = family {
        queries.extend(edits::needs(&family));
        // An override's outcome depends on the labels that the cluster had then, and a snapshot can have been pruned.
        let is_unsure = |binding: &Binding| {
            let snapshot = state.record(kinds.resource_snapshot, &key.sibling(&binding.spec.resource_snapshot_name));
            let is_pruned = binding.spec.state == BindingState::Bound && snapshot.is_none();
            binding.spec.override_snapshots().next().is_some() || is_pruned
        };
        if family.gaps.is_empty() && family.bindings.iter().any(|binding| is_unsure(binding)) {
            queries.push(works(&Scope::One(family.reference())).full());
        }
    }
    queries
}
