//! Which rollouts there are. One can be known without its own object.

use std::collections::BTreeSet;

use super::{
    Scope, State, SyncState, Table,
    karmada::{self, Family},
    karmada_policy::PolicyFamily,
    kubefleet,
};
use crate::api::{
    Failure, Key, Kind, Labels, Name, Provenance, RolloutKind, RolloutRef, karmada::TEMPLATE_KINDS, kruise::CloneSet,
};

impl State {
    /// Whether there is anything to show of a rollout. What it has left behind counts, and so does a template that
    /// still lacks its binding.
    pub fn has_rollout(&self, rollout: &RolloutRef) -> bool {
        let key = &rollout.key;
        if rollout.kind == RolloutKind::CloneSet
            && self.record(Kind::KarmadaBinding, &RolloutRef::karmada_binding("CloneSet", key).key).is_some()
        {
            // It is a template, and its binding is the rollout.
            return self.get::<CloneSet>(Kind::CloneSet, key).is_some_and(|set| !set.is_karmada_template());
        }
        self.record(rollout.kind.kind(), key).is_some()
            || kubefleet::lone_works(self).any(|(owner, _)| owner == *rollout)
            || self.traces(rollout.kind).any(|table| table.children(key).next().is_some())
            || (rollout.kind == RolloutKind::KarmadaBinding
                && karmada::unbound(self, key).or_else(|| karmada::stray(self, key)).is_some())
    }

    /// Those that are listed when no kind is named, which leaves out Karmada's policies.
    pub fn rollouts(&self) -> Vec<RolloutRef> {
        self.rollouts_of(&RolloutKind::LISTED)
    }

    pub fn policies(&self) -> Vec<RolloutRef> {
        self.rollouts_of(&RolloutKind::POLICIES)
    }

    pub fn rollouts_in(&self, scope: &Scope) -> Vec<RolloutRef> {
        let mut rollouts = self.rollouts_of(&scope.rollout_kinds());
        rollouts.retain(|rollout| scope.covers(rollout));
        rollouts
    }

    pub fn rollouts_of(&self, kinds: &[RolloutKind]) -> Vec<RolloutRef> {
        let mut rollouts = Vec::new();
        for &kind in kinds {
            let parents = self
                .traces(kind)
                .flat_map(Table::parents)
                .filter(|key| key.is_namespaced() == kind.kind().is_namespaced());
            rollouts
                .extend(self.table(kind.kind()).keys().chain(parents).map(|key| RolloutRef { kind, key: key.clone() }));
        }
        if kinds.contains(&RolloutKind::KarmadaBinding) {
            rollouts.extend(karmada::all_unbound(self));
        }
        let lone = kubefleet::lone_works(self).map(|(rollout, _)| rollout);
        rollouts.extend(lone.filter(|rollout| kinds.contains(&rollout.kind)));
        rollouts.retain(|rollout| rollout.kind != RolloutKind::CloneSet || self.has_rollout(rollout));
        rollouts.sort();
        rollouts.dedup();
        rollouts
    }

    /// What a label selector is tried on: the rollout's own labels, joined with those of each of its Karmada templates.
    pub fn label_sets(&self, rollout: &RolloutRef) -> Vec<Labels> {
        let own = self.record(rollout.kind.kind(), &rollout.key).map(|record| record.meta().labels.clone());
        let templates: Vec<&Labels> = match rollout.kind {
            RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding => {
                let labels = match Family::of(self, &rollout.key) {
                    Ok(family) => family.template_labels(),
                    Err(_) => karmada::unbound(self, &rollout.key).map(|unbound| &unbound.template.meta().labels),
                };
                labels.into_iter().collect()
            }
            RolloutKind::KarmadaPolicy | RolloutKind::KarmadaClusterPolicy => {
                let bindings = PolicyFamily::of(self, &rollout.key).map(|policy| policy.own).unwrap_or_default();
                bindings.iter().filter_map(|key| Family::of(self, key).ok()?.template_labels()).collect()
            }
            RolloutKind::ClusterPlacement | RolloutKind::Placement | RolloutKind::CloneSet => Vec::new(),
        };
        if templates.is_empty() {
            return own.into_iter().collect();
        }
        let own = own.unwrap_or_default();
        let joined = |template: &Labels| {
            let rest = own.iter().filter(|(key, _)| template.get(key).is_none());
            template.iter().chain(rest).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        templates.into_iter().map(joined).collect()
    }

    /// Tells whether the Works of a Karmada binding belong to a scope.
    pub fn work_owners(&self, scope: &Scope) -> impl Fn(Option<Key>) -> bool + use<> {
        let owners: Option<BTreeSet<Key>> = match scope {
            Scope::One(policy) if policy.kind.is_policy() => PolicyFamily::of(self, &policy.key).ok().map(|family| {
                let dropped = family.dropped(self).into_iter().map(|binding| binding.meta.key());
                family.bindings().cloned().chain(dropped).collect()
            }),
            Scope::One(binding) => Some(BTreeSet::from([binding.key.clone()])),
            Scope::Everything | Scope::Namespace(_) | Scope::Policies(_) => None,
        };
        let namespace = Name::from(scope.namespace());
        move |binding| match (&owners, binding) {
            (Some(owners), binding) => binding.is_some_and(|binding| owners.contains(&binding)),
            (None, binding) => namespace.is_empty() || binding.is_some_and(|binding| binding.namespace == namespace),
        }
    }

    /// What else to read for a rollout of this kind whose own object was not found.
    pub fn kinds_to_search(&self, kind: RolloutKind) -> Vec<Kind> {
        let feed = self.feed(kind.kind());
        let others = match kind {
            _ if !feed.has_data() && *feed != SyncState::Unavailable(Failure::NotInDump) => return Vec::new(),
            RolloutKind::KarmadaBinding => {
                [&TEMPLATE_KINDS[..], &[Kind::KarmadaPolicy, Kind::KarmadaClusterPolicy]].concat()
            }
            RolloutKind::KarmadaPolicy | RolloutKind::KarmadaClusterPolicy => Vec::new(),
            _ if self.provenance != Provenance::Server => vec![Kind::Work],
            _ => Vec::new(),
        };
        [kind.traces(), &others].concat()
    }

    fn traces(&self, kind: RolloutKind) -> impl Iterator<Item = &Table> {
        let is_read = *self.feed(kind.kind()) != SyncState::Loading;
        // A finished run outlives its placement by design, so runs count only where placements cannot be read.
        let count = if self.feed(kind.kind()).has_data() { 1 } else { usize::MAX };
        kind.traces().iter().take(count).filter(move |_| is_read).map(|kind| self.table(*kind))
    }
}
