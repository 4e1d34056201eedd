//! Which rollouts there are. One can be known without its own object.

use super::{State, SyncState, Table, karmada, kubefleet};
use crate::api::{Failure, Kind, Provenance, RolloutKind, RolloutRef, karmada::TEMPLATE_KINDS, kruise::CloneSet};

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
            || (rollout.kind == RolloutKind::KarmadaBinding && karmada::unbound(self, key).is_some())
    }

    pub fn rollouts(&self) -> Vec<RolloutRef> {
        let mut rollouts = Vec::new();
        for kind in RolloutKind::ALL {
            let parents = self
                .traces(kind)
                .flat_map(Table::parents)
                .filter(|key| key.is_namespaced() == kind.kind().is_namespaced());
            rollouts
                .extend(self.table(kind.kind()).keys().chain(parents).map(|key| RolloutRef { kind, key: key.clone() }));
        }
        rollouts.extend(karmada::all_unbound(self));
        rollouts.extend(kubefleet::lone_works(self).map(|(rollout, _)| rollout));
        rollouts.retain(|rollout| rollout.kind != RolloutKind::CloneSet || self.has_rollout(rollout));
        rollouts.sort();
        rollouts.dedup();
        rollouts
    }

    /// What else to read for a rollout of this kind whose own object was not found.
    pub fn kinds_to_search(&self, kind: RolloutKind) -> Vec<Kind> {
        let feed = self.feed(kind.kind());
        let others = match kind {
            _ if !feed.has_data() && *feed != SyncState::Unavailable(Failure::NotInDump) => return Vec::new(),
            RolloutKind::KarmadaBinding => {
                [&TEMPLATE_KINDS[..], &[Kind::KarmadaPolicy, Kind::KarmadaClusterPolicy]].concat()
            }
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
