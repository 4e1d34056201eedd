//! Which templates a change may concern, and what must be read of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    fate::Fate,
    scene::{self, Scene},
};
use crate::{
    api::{
        Identity, Key, Kind, Name, Query, Record, RolloutKind, RolloutRef,
        health::is_built_in,
        karmada::{
            BINDING_KINDS, Binding, Cluster, OverridePolicy, Policy, ResourceSelector, binding_kind, policy_kind,
        },
    },
    rollout::{
        MemberQuestion,
        rehearsal::{Edit, Premise, Question},
    },
    state::State,
    systems::karmada::decide::{
        claim, delivery,
        schedule::{Demand, Member},
    },
};

/// Up to this many objects are read one by one. For more, their lists are read.
const FEW: usize = 32;
const MAX_MEMBERS_ASKED: usize = 20;
pub const POLICY_KINDS: [Kind; 2] = [Kind::KarmadaClusterPolicy, Kind::KarmadaPolicy];

fn is_karmadas(rollout: &RolloutRef) -> bool {
    rollout.kind.is_policy() || matches!(rollout.kind, RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding)
}

pub fn has_karmada(state: &State, premise: &Premise) -> bool {
    let has_any = |kind: &Kind| state.table(*kind).count() > 0;
    match premise.question.rollout() {
        Some(rollout) => is_karmadas(rollout),
        None => {
            POLICY_KINDS.iter().chain(&BINDING_KINDS).chain([&Kind::KarmadaCluster]).any(has_any)
                || premise.changes_of(&POLICY_KINDS).next().is_some()
        }
    }
}

/// The namespaces whose bindings may be concerned. An empty name stands for all of them.
fn namespaces(premise: &Premise) -> BTreeSet<Name> {
    let is_everywhere = |edit: &Edit| {
        matches!(edit.kind, Kind::KarmadaCluster | Kind::KarmadaClusterPolicy | Kind::KarmadaClusterOverride)
    };
    match premise.question.rollout() {
        Some(rollout) => [rollout.key.namespace.clone()].into(),
        None if premise.question != Question::Apply || premise.changes().any(is_everywhere) => [Name::default()].into(),
        None => premise.changes().map(|edit| edit.identity.namespace.clone()).filter(|name| !name.is_empty()).collect(),
    }
}

pub fn first_needs(state: &State, premise: &Premise) -> Vec<Query> {
    match &premise.question {
        question if question.rollout().is_some_and(|rollout| !is_karmadas(rollout)) => return Vec::new(),
        Question::Drain(cluster, _) if state.record(Kind::MemberCluster, &Key::global(cluster)).is_some() => {
            return Vec::new();
        }
        _ => {}
    }
    let mut queries: Vec<_> =
        [Kind::KarmadaClusterPolicy, Kind::KarmadaClusterBinding, Kind::KarmadaCluster].map(Query::all).into();
    queries.push(Query::all(Kind::KarmadaClusterOverride).full());
    for namespace in namespaces(premise) {
        queries.extend([Kind::KarmadaPolicy, Kind::KarmadaBinding].map(|kind| Query::all(kind).within(&namespace)));
        queries.push(Query::all(Kind::KarmadaOverride).within(&namespace).full());
    }
    queries
}

pub fn edited_policies<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a Policy> {
    let keys = scene.premise.changes_of(&POLICY_KINDS).map(|edit| edit.identity.key());
    keys.filter_map(|key| scene.after.get::<Policy>(policy_kind(&key), &key).map(|policy| &**policy))
}

/// What a selector of this policy can take.
pub fn selected_by(scene: &Scene, policy: &Policy, selector: &ResourceSelector) -> Query {
    let namespace = if policy.meta.namespace.is_empty() { &selector.namespace } else { &policy.meta.namespace };
    let kind = scene.premise.kind_of(&Identity::new(
        &selector.api_version,
        &selector.kind,
        Key::new(namespace, &selector.name),
    ));
    let name = Some(selector.name.clone()).filter(|name| !name.is_empty());
    Query { name, ..Query::all(kind).within(namespace).full() }
}

fn bindings(state: &State) -> impl Iterator<Item = &Binding> {
    BINDING_KINDS.into_iter().flat_map(|kind| state.all::<Binding>(kind)).map(|binding| &**binding)
}

/// A policy's bindings and what they bring along, or the one binding.
pub fn bindings_of<'a>(state: &'a State, rollout: &RolloutRef) -> Vec<&'a Binding> {
    if !rollout.kind.is_policy() {
        return Vec::from_iter(
            state.get::<Binding>(binding_kind(&rollout.key), &rollout.key).map(|binding| &**binding),
        );
    }
    BINDING_KINDS
        .into_iter()
        .flat_map(|kind| state.children::<Binding>(kind, &rollout.key))
        .map(|binding| &**binding)
        .collect()
}

/// Whether the cluster's edit lets the binding in or shuts it out, or gives it other overrides there.
fn is_swayed(scene: &Scene, binding: &Binding, old: Option<&Cluster>, new: Option<&Member>) -> bool {
    let template = binding.spec.resource.identity();
    let Some(new) = new else { return old.is_some_and(|old| binding.share(&old.meta.name).is_some()) };
    let demand =
        binding.spec.placement.as_ref().map(|placement| Demand::new(&template, placement, None, Some(binding)));
    let admits_otherwise =
        demand.is_some_and(|demand| demand.admits(new) != old.is_some_and(|old| demand.admits(&new.as_it_was(old))));
    let name = &new.cluster.meta.name;
    let near = scene.after.table(Kind::KarmadaOverride).within(&binding.meta.namespace);
    let overrides = scene
        .after
        .table(Kind::KarmadaClusterOverride)
        .records()
        .chain(near)
        .filter_map(Record::as_model::<OverridePolicy>);
    let mut targets = overrides.flat_map(|policy| policy.rules()).filter_map(|rule| rule.target_cluster.as_ref());
    admits_otherwise
        || (binding.targets().contains(&name)
            && targets.any(|target| target.matches(name, old) != target.matches(name, Some(new.cluster))))
}

fn touched_by(scene: &Scene, edit: &Edit) -> Vec<Identity> {
    let key = edit.identity.key();
    let template = |binding: &Binding| binding.spec.resource.identity();
    match edit.kind {
        Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => {
            let mut found: Vec<_> =
                bindings_of(scene.before, &RolloutRef::karmada_policy(key.clone())).into_iter().map(template).collect();
            let Some(policy) = scene.after.get::<Policy>(edit.kind, &key) else { return found };
            for selector in &policy.spec.resource_selectors {
                let identity = |record: &Record| Identity::new(&selector.api_version, &selector.kind, record.key());
                let stored = scene.before.answer(&selected_by(scene, policy, selector)).records();
                found.extend(
                    stored
                        .filter(|one| selector.matches(&identity(one), Some(&one.meta().labels)) == Some(true))
                        .map(identity),
                );
                // A dump may have a template's binding, and not the template.
                let in_reach =
                    bindings(scene.before).filter(|one| !key.is_namespaced() || one.meta.namespace == key.namespace);
                found.extend(in_reach.map(template).filter(|one| selector.matches(one, None) == Some(true)));
            }
            found
        }
        Kind::KarmadaOverride | Kind::KarmadaClusterOverride => {
            let versions = edit.records();
            let may_select = |one: &Identity| {
                let mut versions = versions.iter().flatten().filter_map(Record::as_model::<OverridePolicy>);
                versions.any(|policy| {
                    let selectors = &policy.spec.resource_selectors;
                    selectors.is_empty() || selectors.iter().any(|selector| selector.matches(one, None) != Some(false))
                })
            };
            let in_reach =
                bindings(scene.before).filter(|one| !key.is_namespaced() || one.meta.namespace == key.namespace);
            in_reach.map(template).filter(may_select).collect()
        }
        Kind::KarmadaCluster => {
            let old = scene::cluster(scene.before, &key.name);
            let new = scene.members.iter().find(|member| member.cluster.meta.name == key.name);
            bindings(scene.before).filter(|binding| is_swayed(scene, binding, old, new)).map(template).collect()
        }
        _ => vec![edit.identity.clone()],
    }
}

pub fn templates(scene: &Scene) -> Vec<Identity> {
    let asked = match scene.premise.question.rollout() {
        Some(rollout) => bindings_of(scene.before, rollout),
        None if scene.premise.question == Question::Apply => Vec::new(),
        None => bindings(scene.before).collect(),
    };
    let is_concerned = |binding: &&Binding| match &scene.premise.question {
        Question::Drain(cluster, _) => binding.share(cluster).is_some() || binding.eviction_from(cluster).is_some(),
        Question::Rebalance(_) => binding.can_be_rebalanced(),
        Question::Apply | Question::Rollout(..) => true,
    };
    let mut found: Vec<_> =
        asked.into_iter().filter(is_concerned).map(|binding| binding.spec.resource.identity()).collect();
    found.extend(scene.premise.changes().flat_map(|edit| touched_by(scene, edit)));
    // An object of the files that is as it was can still be what a new policy or workload takes.
    let is_new_policy = edited_policies(scene).next().is_some();
    let unbound = scene
        .premise
        .edits()
        .filter(|edit| is_new_policy && scene::binding_for(scene.before, &edit.identity).is_none());
    found.extend(unbound.map(|edit| edit.identity.clone()));
    found.retain(|template| !claim::is_skipped(template));
    let distinct: BTreeMap<_, _> = found.into_iter().map(|template| (template.in_any_version(), template)).collect();
    distinct.into_values().collect()
}

/// One query for each object, or for each namespace or kind where there are many.
fn queries_for(objects: BTreeSet<(Kind, Key)>) -> Vec<Query> {
    if objects.len() <= FEW {
        return objects.iter().map(|(kind, key)| Query::one(*kind, key).full()).collect();
    }
    let lists: BTreeSet<_> =
        objects.iter().map(|(kind, key)| Query::all(*kind).within(&key.namespace).full()).collect();
    if lists.len() <= FEW {
        lists.into_iter().collect()
    } else {
        lists.into_iter().map(|list| Query::all(list.kind).full()).collect()
    }
}

pub fn needs(scene: &Scene, fates: &[Fate]) -> Vec<Query> {
    let unedited = fates.iter().filter(|fate| scene.premise.edit_of(&fate.template).is_none());
    let mut queries =
        queries_for(unedited.map(|fate| (scene.premise.kind_of(&fate.template), fate.template.key())).collect());
    for policy in edited_policies(scene) {
        queries.extend(policy.spec.resource_selectors.iter().map(|selector| selected_by(scene, policy, selector)));
    }
    // Only a whole Cluster says which kinds it serves.
    let gained = fates.iter().flat_map(|fate| {
        fate.schedule.shares.keys().filter(|name| fate.binding.is_none_or(|one| one.share(name).is_none()))
    });
    queries.extend(queries_for(gained.map(|name| (Kind::KarmadaCluster, Key::global(name))).collect()));
    if fates.iter().any(|fate| !is_built_in(&fate.template.group)) {
        queries.push(Query::all(Kind::KarmadaInterpreter));
    }
    if fates.len() <= FEW {
        queries.extend(fates.iter().filter_map(|fate| fate.binding).map(delivery::whole_works));
    }
    queries
}

/// A held Work says what its cluster is to get, and only the member knows what it has.
pub fn member_needs(scene: &Scene, fates: &[Fate]) -> Vec<MemberQuestion> {
    let mut questions = BTreeMap::<&Name, Vec<Query>>::new();
    for (fate, binding) in fates.iter().take(FEW).filter_map(|fate| Some((fate, fate.binding?))) {
        let held = binding.targets().into_iter().filter(|cluster| binding.spec.suspension.holds(cluster));
        for cluster in held.filter(|_| fate.template.kind != "Secret") {
            let query = Query::one(scene.premise.kind_of(&fate.template), &fate.template.key()).full();
            questions.entry(cluster).or_default().push(query);
        }
    }
    questions.retain(|name, _| scene::cluster(scene.before, name).is_none_or(|cluster| cluster.outage().is_none()));
    let questions = questions.into_iter().take(MAX_MEMBERS_ASKED);
    questions.map(|(cluster, queries)| MemberQuestion { cluster: cluster.clone(), queries }).collect()
}

/// Whether any of the policy's templates is on the cluster.
pub fn is_on(state: &State, policy: &Policy, cluster: &Name) -> bool {
    let own = bindings_of(state, &RolloutRef::karmada_policy(policy.meta.key()));
    own.iter().any(|binding| binding.targets().contains(&cluster))
}
