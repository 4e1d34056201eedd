//! One placement with everything that its decisions read.

use std::{collections::HashSet, sync::Arc};

use super::{Gap, Scope, State, SyncState, Touched};
use crate::api::{
    Failure, Key, Kind, Name, Provenance, Query, Record, RolloutKind, RolloutRef, Time,
    kubefleet::{
        staged::{self, Approval, RunState, UpdateRun},
        *,
    },
    ledger::{Ledger, Undo},
    text, time,
};

#[derive(Debug, Clone)]
pub struct Family<'a> {
    pub state: &'a State,
    pub placement: Arc<Placement>,
    /// Sorted by name, the order in which the stock controller spends its budget.
    pub bindings: Vec<Arc<Binding>>,
    /// The master of the latest resource snapshot.
    pub latest: Option<&'a Arc<ResourceSnapshot>>,
    /// What could not be read. With any of these, no plan is to be trusted.
    pub gaps: Vec<Gap>,
    /// Whether our own loops move it, and not a stock hub of some release.
    pub is_run_by_us: bool,
}

/// What an override selects in a placement.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Selected {
    Manifest,
    InsideEnvelope,
    Envelope,
}

impl<'a> Family<'a> {
    pub fn of(state: &'a State, key: &Key) -> Result<Self, Gap> {
        let kinds = Kinds::of(key);
        let placement = state.find::<Placement>(kinds.placement, key)?;
        let mut family = Self {
            state,
            placement: placement.clone(),
            bindings: state.children(kinds.binding, key).cloned().collect(),
            latest: state
                .children::<ResourceSnapshot>(kinds.resource_snapshot, key)
                .filter(|snapshot| is_latest(&snapshot.meta) && snapshot.is_master())
                .max_by_key(|snapshot| snapshot.index()),
            gaps: Vec::new(),
            is_run_by_us: placement.meta.managers.status_by_rollscope,
        };
        family.gaps = family.find_gaps(kinds, key);
        Ok(family)
    }

    pub fn reference(&self) -> RolloutRef {
        RolloutRef::placement(self.placement.meta.key())
    }

    pub fn cluster(&self, name: &Name) -> Option<&'a Arc<MemberCluster>> {
        self.state.get(Kind::MemberCluster, &Key::global(name))
    }

    pub fn policy_snapshots(&self) -> impl Iterator<Item = &'a Arc<PolicySnapshot>> + use<'a> {
        self.state.children(self.placement.kinds().policy_snapshot, &self.placement.meta.key())
    }

    pub fn latest_policy(&self) -> Option<&'a Arc<PolicySnapshot>> {
        self.policy_snapshots().find(|snapshot| is_latest(&snapshot.meta))
    }

    pub fn resource_snapshots(&self) -> impl Iterator<Item = &'a Arc<ResourceSnapshot>> + use<'a> {
        self.state.children(self.placement.kinds().resource_snapshot, &self.placement.meta.key())
    }

    /// A master with its parts, once they all exist.
    pub fn snapshot_group(&self, master: &ResourceSnapshot) -> Option<Vec<&'a Arc<ResourceSnapshot>>> {
        let group: Vec<_> = self.resource_snapshots().filter(|snapshot| snapshot.index() == master.index()).collect();
        (group.len() >= master.group_size()).then_some(group)
    }

    /// The hub takes the latest label off one snapshot, and then writes the next, part by part.
    /// A dump may simply have left those out.
    pub fn unfinished_snapshot(&self) -> Option<String> {
        let is_unfinished = self.state.provenance == Provenance::Server
            && self.resource_snapshots().next().is_some()
            && self.latest.and_then(|latest| self.snapshot_group(latest)).is_none();
        is_unfinished.then(|| "the hub has not finished the next snapshot".to_owned())
    }

    /// The latest override snapshots that select something in the latest resource snapshot.
    pub fn overrides(&self) -> Vec<&'a Arc<OverrideSnapshot>> {
        let key = self.placement.meta.key();
        self.override_records()
            .filter_map(Record::as_model::<OverrideSnapshot>)
            .filter(|snapshot| snapshot.placement().is_none_or(|named| named == key))
            .filter(|snapshot| self.applies(snapshot))
            .collect()
    }

    /// The master of the latest resource snapshot and its parts.
    pub fn latest_parts(&self) -> impl Iterator<Item = &'a Arc<ResourceSnapshot>> + use<'a> {
        let index = self.latest.map(|latest| latest.index());
        self.resource_snapshots().filter(move |snapshot| Some(snapshot.index()) == index)
    }

    pub fn selection_of(&self, snapshot: &OverrideSnapshot) -> Option<Selected> {
        let selects = |manifest: &&Identity| snapshot.selects(manifest);
        let outer = || self.latest_parts().flat_map(|part| part.selected()).filter(selects);
        if outer().any(|manifest| !manifest.is_envelope()) {
            Some(Selected::Manifest)
        } else if self.latest_parts().flat_map(|part| part.enclosed()).any(|manifest| selects(&manifest)) {
            Some(Selected::InsideEnvelope)
        } else {
            outer().next().map(|_| Selected::Envelope)
        }
    }

    /// Up to v0.3.1, KubeFleet matches an override with an envelope itself. Later it matches with what is inside.
    /// No object says which release a hub runs, but its bindings show what it did.
    fn applies(&self, snapshot: &OverrideSnapshot) -> bool {
        let parent = snapshot.parent();
        let is_of_parent = |name: &Name| name.rsplit_once('-').is_some_and(|(stem, _)| parent.name == stem);
        let names_it = |binding: &Arc<Binding>| {
            let spec = &binding.spec;
            let namespaced = spec.resource_override_snapshots.iter().filter(|key| key.namespace == parent.namespace);
            let global = spec.cluster_resource_override_snapshots.iter().filter(|_| !parent.is_namespaced());
            namespaced.map(|key| &key.name).chain(global).any(is_of_parent)
        };
        let is_held_back = |binding: &Arc<Binding>| {
            self.latest.is_some_and(|latest| latest.meta.name == binding.spec.resource_snapshot_name)
                && binding.fresh(condition::ROLLOUT_STARTED).is_some_and(|started| started.is_false())
        };
        match self.selection_of(snapshot) {
            None => false,
            Some(Selected::Manifest) => true,
            Some(selected) if self.is_run_by_us => selected == Selected::InsideEnvelope,
            Some(selected) => self
                .bindings
                .iter()
                .any(|binding| names_it(binding) || (selected == Selected::InsideEnvelope && is_held_back(binding))),
        }
    }

    /// Every staged run of the placement that is still on the hub.
    pub fn runs(&self) -> impl Iterator<Item = &'a Arc<UpdateRun>> + use<'a> {
        let key = self.placement.meta.key();
        self.state.children::<UpdateRun>(staged::run_kind(&key), &key)
    }

    /// The last undo of a staged placement. It takes the place of the runs before it.
    pub fn staged_undo(&self) -> Option<Undo> {
        if !self.placement.is_external() {
            return None;
        }
        Ledger::read(&self.placement.meta).ok()?.undo
    }

    /// With the snapshot that a staged undo went back to as the latest, until the hub has a newer one or a new run.
    pub fn after_undo(mut self) -> Self {
        let Some(undo) = self.staged_undo() else { return self };
        let has_newer = self.latest.is_some_and(|latest| !undo.supersedes.contains(&latest.meta.uid));
        if has_newer || self.run().is_some() {
            return self;
        }
        let Some(index) = undo.snapshot else { return self };
        let restored =
            self.resource_snapshots().find(|snapshot| snapshot.is_master() && snapshot.index() == Some(index));
        self.latest = restored.or(self.latest);
        self
    }

    /// The staged run that is driving the placement, or failing that the last that did.
    pub fn run(&self) -> Option<&'a Arc<UpdateRun>> {
        let superseded = self.staged_undo().map(|undo| undo.supersedes).unwrap_or_default();
        let counts = |run: &&Arc<UpdateRun>| {
            let is_moving = run.state() == RunState::Run && !run.is_over();
            !run.is_snapshot_only() && (is_moving || !superseded.contains(&run.meta.uid))
        };
        let runs = || self.runs().filter(counts);
        let last_begun = runs()
            .filter(|run| run.state() != RunState::Initialize)
            .map(|run| run.meta.creation_timestamp)
            .max()
            .flatten();
        runs().max_by_key(|run| {
            // Several can be prepared at once, and the one that is moving clusters matters most.
            let urgency = match run.state() {
                _ if run.is_over() => 0,
                RunState::Run => 3,
                // Resuming a run that a later one has replaced would ship what was taken back.
                RunState::Stop if run.meta.creation_timestamp < last_begun => 0,
                RunState::Stop => 2,
                _ => 1,
            };
            (urgency, run.meta.creation_timestamp)
        })
    }

    pub fn approval(&self, name: &Name) -> Option<&'a Arc<Approval>> {
        let key = self.placement.meta.key().sibling(name);
        self.state.get(staged::approval_kind(&key), &key)
    }

    /// Why it cannot be said which run drives an External placement.
    pub fn run_gap(&self) -> Option<Gap> {
        let kind = staged::run_kind(&self.placement.meta.key());
        let table = self.state.table(kind);
        if self.placement.is_external() && self.run().is_none() {
            table
                .feed
                .gap(kind)
                .filter(|_| !table.feed.is_absent())
                .or_else(|| table.records().find_map(Gap::in_record))
        } else {
            None
        }
    }

    pub fn override_records(&self) -> impl Iterator<Item = &'a Record> + use<'a> {
        let state = self.state;
        OVERRIDE_KINDS
            .into_iter()
            .flat_map(|kind| state.table(kind).records())
            .filter(|record| is_latest(record.meta()))
    }

    fn find_gaps(&self, kinds: Kinds, key: &Key) -> Vec<Gap> {
        let state = self.state;
        let mut gaps = Vec::new();
        for kind in [kinds.binding, kinds.resource_snapshot] {
            gaps.extend(state.feed(kind).gap(kind).filter(|_| !self.status_explains_absence(kind)));
            gaps.extend(state.table(kind).children(key).filter_map(Gap::in_record));
        }
        for kind in OVERRIDE_KINDS {
            let can_do_without = state.feed(kind).is_absent()
                || kind == Kind::ClusterOverrideSnapshot && self.shows_no_cluster_override();
            gaps.extend(state.feed(kind).gap(kind).filter(|_| !can_do_without));
        }
        if gaps.is_empty() {
            gaps.extend(self.absent_bindings(kinds));
        }
        gaps.extend(self.override_records().filter_map(Gap::in_record));
        // A binding that names an override shows that the dump left them out, rather than that none exist.
        let names = |kind, named: fn(&BindingSpec) -> bool| {
            let left_out = *state.feed(kind) == SyncState::Unavailable(Failure::NotInDump)
                && self.bindings.iter().any(|binding| named(&binding.spec));
            left_out.then_some(Gap::Unavailable(kind, Failure::NotInDump))
        };
        gaps.extend(names(Kind::ClusterOverrideSnapshot, |spec| !spec.cluster_resource_override_snapshots.is_empty()));
        gaps.extend(names(Kind::OverrideSnapshot, |spec| !spec.resource_override_snapshots.is_empty()));
        if !self.overrides().is_empty() {
            gaps.extend(state.feed(Kind::MemberCluster).gap(Kind::MemberCluster));
            let clusters = self
                .bindings
                .iter()
                .filter_map(|binding| state.record(Kind::MemberCluster, &Key::global(binding.cluster())));
            gaps.extend(clusters.filter_map(Gap::in_record));
        }
        gaps
    }

    /// For someone with rights in one namespace. A cluster-wide override would show on a binding, as applied or as owed.
    pub fn shows_no_cluster_override(&self) -> bool {
        let is_owed = |binding: &Binding| {
            self.latest.is_some_and(|latest| latest.meta.name == binding.spec.resource_snapshot_name)
                && binding.fresh(condition::ROLLOUT_STARTED).is_some_and(|started| started.is_false())
        };
        matches!(self.state.feed(Kind::ClusterOverrideSnapshot), SyncState::Unavailable(Failure::Forbidden(_)))
            && self.placement.meta.key().is_namespaced()
            && self
                .bindings
                .iter()
                .all(|binding| binding.spec.cluster_resource_override_snapshots.is_empty() && !is_owed(binding))
    }

    /// A file that lacks some bindings would make the rest look like the whole rollout.
    fn absent_bindings(&self, kinds: Kinds) -> Option<Gap> {
        if self.state.provenance == Provenance::Server || self.placement.meta.is_deleting() {
            return None;
        }
        let present: HashSet<_> = self.bindings.iter().map(|binding| binding.cluster()).collect();
        let named = self.placement.status.clusters.iter().map(|cluster| &cluster.cluster_name);
        let absent = text::some_of(named.filter(|name| !name.is_empty() && !present.contains(name)), 3);
        let why = || format!("the placement's status names {absent}, and the file has no binding there");
        (!absent.is_empty()).then(|| Gap::Unavailable(kinds.binding, Failure::Unreachable(why())))
    }

    /// A dump of a placement that could not be scheduled at all rightly holds no bindings.
    fn status_explains_absence(&self, kind: Kind) -> bool {
        let refused = self.placement.fresh(condition::SCHEDULED).filter(|scheduled| scheduled.is_false());
        let is_refused = refused.is_some_and(|scheduled| {
            let never_started = self.placement.fresh(condition::ROLLOUT_STARTED).is_none();
            scheduled.reason == "InvalidResourceSelectors" || (never_started && self.latest.is_some())
        });
        // Under the External strategy, the first run makes the first snapshot.
        let awaits_run = self.placement.is_external()
            && !self.bindings.is_empty()
            && self.bindings.iter().all(|binding| binding.spec.resource_snapshot_name.is_empty());
        *self.state.feed(kind) == SyncState::Unavailable(Failure::NotInDump) && (is_refused || awaits_run)
    }
}

const OVERRIDE_KINDS: [Kind; 2] = [Kind::ClusterOverrideSnapshot, Kind::OverrideSnapshot];

pub(super) fn dependencies(scope: &Scope, kind: RolloutKind, state: &State) -> Vec<Query> {
    let (kinds, runs, approvals) = match kind {
        RolloutKind::Placement => (Kinds::NAMESPACED, Kind::UpdateRun, Kind::Approval),
        _ => (Kinds::GLOBAL, Kind::ClusterUpdateRun, Kind::ClusterApproval),
    };
    let owned = [kinds.policy_snapshot, kinds.resource_snapshot, kinds.binding].map(|kind| match scope {
        Scope::One(rollout) => Query::all(kind).labelled(label::PARENT, &rollout.key.name),
        _ => Query::all(kind),
    });
    let shared = OVERRIDE_KINDS
        .into_iter()
        .chain([Kind::ClusterOverride, Kind::Override, Kind::MemberCluster, runs, approvals])
        .map(Query::all);
    let queries = owned.into_iter().chain(shared).map(|query| query.within(scope.namespace()));
    // Works are most of a dump, so they are read only where they may be all that it has.
    let may_have = |kind: &RolloutKind| {
        [Kind::ClusterPlacement, Kind::Placement].contains(&kind.kind()) && !is_left_out(state, kind.kind())
    };
    let has_placements = scope.rollout_kinds().iter().any(may_have);
    queries.chain((is_left_out(state, kinds.placement) && !has_placements).then(|| works(scope))).collect()
}

fn is_left_out(state: &State, kind: Kind) -> bool {
    *state.feed(kind) == SyncState::Unavailable(Failure::NotInDump)
}

/// The Works of a dump that lacks their placements, each with the rollout that it belongs to.
pub fn lone_works(state: &State) -> impl Iterator<Item = (RolloutRef, &Arc<Work>)> {
    state.all::<Work>(Kind::Work).filter_map(|work| {
        let key = Work::binding_of(&work.meta)?.sibling(work.meta.labels.get(label::PARENT)?);
        is_left_out(state, Kinds::of(&key).placement).then(|| (RolloutRef::placement(key), work))
    })
}

pub fn works(scope: &Scope) -> Query {
    match scope {
        Scope::One(rollout) => Query::all(Kind::Work).labelled(label::PARENT, &rollout.key.name),
        Scope::Namespace(namespace) => Query::all(Kind::Work).labelled(label::PARENT_NAMESPACE, namespace),
        Scope::Everything | Scope::Policies(_) => Query::all(Kind::Work),
    }
}

pub(super) fn touched(record: &Record) -> Touched {
    let placement = match record.kind {
        Kind::ClusterPlacement | Kind::Placement => Some(record.key()),
        // An override that names the wrong placement concerns the one that it was meant for.
        Kind::ClusterOverrideSnapshot | Kind::OverrideSnapshot | Kind::ClusterOverride | Kind::Override => {
            return Touched::Everything;
        }
        Kind::MemberCluster | Kind::ClusterApproval | Kind::Approval => return Touched::Everything,
        Kind::ClusterPolicySnapshot
        | Kind::PolicySnapshot
        | Kind::ClusterResourceSnapshot
        | Kind::ResourceSnapshot
        | Kind::ClusterBinding
        | Kind::Binding
        | Kind::ClusterUpdateRun
        | Kind::UpdateRun => record.parent(),
        _ => None,
    };
    Touched::Rollouts(placement.map(RolloutRef::placement).into_iter().collect())
}

/// A thousand clusters beat many times a second, and an on-time beat changes no answer.
pub(super) fn is_routine_heartbeat(old: &Record, new: &Record, now: Time) -> bool {
    let (Some(old), Some(new)) = (old.as_model::<MemberCluster>(), new.as_model::<MemberCluster>()) else {
        return false;
    };
    let on_time = old.last_heartbeat().zip(new.last_heartbeat()).is_some_and(|(before, latest)| {
        before <= latest && latest.max(now) < time::after(before, HEARTBEAT_STALE_SECONDS - 30)
    });
    on_time
        && old.meta.labels == new.meta.labels
        && old.meta.generation == new.meta.generation
        && ["Joined", "Healthy"]
            .iter()
            .all(|condition| old.agent_condition(condition) == new.agent_condition(condition))
}
