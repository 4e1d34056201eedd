//! The writes that turn the Works that a binding has into those that it should have.

use serde_json::{Value, json};

use super::render::{Parts, RevisionMetadata, Source, WorkError};
use crate::{
    api::{Key, Kind, Meta, Record, Write, kubefleet::*},
    state::State,
    systems::kubefleet::decide::hub::overrides::Overrides,
};

pub struct Sync<'a> {
    state: &'a State,
    binding: &'a Binding,
    cluster: &'a Meta,
    revision: RevisionMetadata,
    existing: Vec<&'a Record>,
}

impl<'a> Sync<'a> {
    pub fn new(state: &'a State, binding: &'a Binding, cluster: &'a Meta, existing: Vec<&'a Record>) -> Self {
        Self { state, binding, cluster, revision: RevisionMetadata::of(&binding.spec), existing }
    }

    pub fn live(&self) -> impl Iterator<Item = &'a Record> {
        self.existing.iter().copied().filter(|work| !work.meta().is_deleting())
    }

    pub fn writes(&self) -> Result<Vec<Write>, WorkError> {
        let is_current = self.live().next().is_some() && self.live().all(|work| self.revision.matches(work.meta()));
        let complete = |sources: Vec<Source>| {
            sources.len() == self.live().count()
                && sources.iter().all(|source| self.live().any(|work| source.is_for(work.meta())))
        };
        let parts = match Parts::of(self.state, self.binding) {
            Ok(parts) if !(is_current && complete(parts.sources())) => parts,
            Err(error) if !is_current => return Err(error),
            // Works stay valid when the snapshot that they were made from is pruned.
            _ => return Ok(self.live().filter_map(|work| self.follow_strategy(work)).collect()),
        };
        let wanted =
            parts.render(&Overrides::of(self.state, self.binding, self.cluster).map_err(WorkError::Override)?)?;
        let surplus = self.live().filter(|work| !wanted.iter().any(|(source, _)| source.is_for(work.meta())));
        let deletes: Vec<_> =
            surplus.map(|work| Write::delete(Kind::Work, work.meta(), "the snapshot has nothing for it")).collect();
        // Deleting comes last, since a manifest may be moving from one Work to another.
        let upserts = wanted.into_iter().filter_map(|(source, manifests)| self.upsert(&source, manifests).transpose());
        upserts.chain(deletes.into_iter().map(Ok)).collect()
    }

    fn upsert(&self, source: &Source, manifests: Vec<Value>) -> Result<Option<Write>, WorkError> {
        let own = self.live().find(|work| source.is_for(work.meta()));
        if let Some(work) = own.filter(|work| self.revision.matches(work.meta())) {
            return Ok(self.follow_strategy(work));
        }
        let binding = self.binding;
        let key = Key::new(member_namespace(&self.cluster.name), &source.name);
        let reason = format!("send {} to {}", binding.spec.resource_snapshot_name, self.cluster.name);
        let mut work = json!({ "metadata": self.revision.metadata(&binding.meta, source) });
        work["spec"]["workload"]["manifests"] = manifests.into();
        let Some(old) = own.or_else(|| self.state.record(Kind::Work, &key)) else {
            if let Some(strategy) = binding.spec.apply_strategy {
                work["spec"]["applyStrategy"] = json!(strategy);
            }
            return Ok(Some(Write::create(Kind::Work, key, work, reason)));
        };
        if own.is_none() && !self.may_adopt(old) {
            return Err(WorkError::Sync(format!("Work {key} is still being deleted, or belongs to another binding")));
        }
        work["spec"]["applyStrategy"] = self.strategy_patch();
        Ok(Some(Write::patch(Kind::Work, old.meta(), work, reason)))
    }

    /// A binding whose finalizers were removed by hand leaves its Works behind.
    fn may_adopt(&self, work: &Record) -> bool {
        !work.meta().is_deleting()
            && work.meta().labels.get(label::PARENT) == self.binding.meta.labels.get(label::PARENT)
            && work.parent().is_some_and(|owner| self.state.record(Kinds::of(&owner).binding, &owner).is_none())
    }

    fn strategy_patch(&self) -> Value {
        self.binding.spec.apply_strategy.map_or(Value::Null, |strategy| strategy.as_patch())
    }

    fn follow_strategy(&self, work: &Record) -> Option<Write> {
        let same = work.as_model::<Work>()?.spec.apply_strategy == self.binding.spec.apply_strategy;
        let patch = || json!({ "spec": { "applyStrategy": self.strategy_patch() } });
        (!same).then(|| Write::patch(Kind::Work, work.meta(), patch(), "take the binding's apply strategy"))
    }
}
