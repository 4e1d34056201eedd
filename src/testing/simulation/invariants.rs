//! What must hold after every change to the server. None of it uses the hub's own decisions.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::{Change, Kind, Name, Record, Time, kubefleet::*, pause},
    state::State,
};

#[derive(Default)]
pub struct Invariants {
    truth: State,
    /// Every form of the placement since the fleet last settled. A late watch may show the hub any of them.
    forms: Vec<Arc<Placement>>,
    /// The bindings that have reported trouble since then, which the stock budget does not count as surge.
    troubled: BTreeSet<Name>,
    /// Text that every Work must hold.
    pub always_placed: Vec<&'static str>,
}

fn is_failing(binding: &Binding) -> bool {
    let fresh = binding.status.conditions.iter().filter(|one| one.observed_generation == binding.meta.generation);
    fresh.filter(|one| one.name != condition::ROLLOUT_STARTED).any(|one| one.is_false())
}

fn is_placed(binding: &Binding) -> bool {
    !binding.spec.resource_snapshot_name.is_empty()
}

impl Invariants {
    pub fn settled(&mut self) {
        self.forms.drain(..self.forms.len().saturating_sub(1));
        self.troubled =
            self.bindings().filter(|binding| is_failing(binding)).map(|binding| binding.meta.name.clone()).collect();
    }

    pub fn check(&mut self, change: Change, by_hub: bool) {
        let (Change::Upserted(record) | Change::Deleted(record)) = change.clone() else { return };
        let old = self.truth.record(record.kind, &record.key()).cloned();
        let removed = matches!(change, Change::Deleted(_)) || record.meta().is_deleting();
        self.truth.apply(record.kind, change, Time::default());
        self.forms.extend(record.as_model::<Placement>().cloned());
        self.troubled.extend(
            record.as_model::<Binding>().filter(|binding| is_failing(binding)).map(|binding| binding.meta.name.clone()),
        );
        self.one_latest(&record);
        if !by_hub || self.forms.iter().any(|form| form.meta.is_deleting()) {
            return;
        }
        let just_removed = removed && old.as_ref().is_some_and(|old| !old.meta().is_deleting());
        if just_removed {
            self.unwanted(&record);
        }
        if let Some((old, new)) = old.as_ref().and_then(Record::as_model::<Binding>).zip(record.as_model::<Binding>()) {
            let revision =
                |spec: &BindingSpec| (spec.resource_snapshot_name.clone(), spec.resource_override_snapshots.clone());
            if just_removed || revision(&old.spec) != revision(&new.spec) {
                self.within_budget(old);
            }
        }
        for text in self.always_placed.iter().filter(|_| record.kind == Kind::Work) {
            assert!(record.json.as_deref().unwrap().contains(text), "{text} is missing from Work {}", record.key());
        }
    }

    fn bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.truth.all(Kind::ClusterBinding).chain(self.truth.all(Kind::Binding))
    }

    fn one_latest(&self, record: &Record) {
        if is_latest(record.meta()) {
            let owner = |one: &Record| one.meta().controller().map(|owner| owner.uid.clone());
            let rivals = self
                .truth
                .table(record.kind)
                .records()
                .filter(|one| is_latest(one.meta()) && owner(one) == owner(record));
            assert!(rivals.count() <= 1, "{} {} is a second latest snapshot", record.kind, record.key());
        }
    }

    fn unwanted(&self, record: &Record) {
        let meta = record.meta();
        let wanted = match record.kind {
            Kind::ClusterBinding | Kind::Binding => {
                let binding = record.as_model::<Binding>().unwrap();
                let named = self.forms.iter().all(|form| form.policy().cluster_names.contains(binding.cluster()));
                named || binding.spec.state != BindingState::Unscheduled
            }
            Kind::Work => {
                let is_live =
                    |binding: &Arc<Binding>| !binding.meta.is_deleting() && Some(binding.meta.key()) == record.parent();
                let is_member = self
                    .truth
                    .all::<MemberCluster>(Kind::MemberCluster)
                    .any(|one| !one.meta.is_deleting() && meta.namespace == *member_namespace(&one.meta.name));
                meta.name.ends_with("-work") && is_member && self.bindings().any(is_live)
            }
            Kind::OverrideSnapshot => {
                is_latest(meta) && self.truth.table(Kind::Override).records().any(|one| !one.meta().is_deleting())
            }
            Kind::ClusterOverrideSnapshot => false,
            _ => is_latest(meta),
        };
        assert!(!wanted, "{} {} was deleted while it was wanted", record.kind, record.key());
    }

    /// Whether the cluster runs what its binding names, by its agent's own account.
    fn is_serving(&self, binding: &Binding) -> bool {
        let works: Vec<_> = self.truth.children::<Work>(Kind::Work, &binding.meta.key()).collect();
        let is_up = |work: &&Arc<Work>| {
            let said = |name| work.status.conditions.fresh(name, work.meta.generation).is_some_and(|one| one.is_true());
            work.meta.annotations.has(annotation::PARENT_SNAPSHOT, &binding.spec.resource_snapshot_name)
                && (said(condition::AVAILABLE) || said(condition::DIFF_REPORTED))
        };
        !binding.meta.is_deleting() && !works.is_empty() && works.iter().all(is_up)
    }

    fn within_budget(&self, moved: &Binding) {
        let name = &moved.meta.name;
        assert!(
            self.forms.iter().any(|form| form.meta.annotations.get(pause::ANNOTATION).is_none()),
            "{name} moved during a pause"
        );
        let targeted = self.bindings().filter(|binding| binding.spec.state != BindingState::Unscheduled).count() as i64;
        let limits = self.forms.iter().map(|form| {
            let target = form.policy().wanted_clusters().unwrap_or(targeted);
            let budget = form.budget();
            (target - budget.max_unavailable.rounded_up(target), target + budget.max_surge.rounded_up(target))
        });
        let (floor, ceiling) =
            limits.fold((i64::MAX, 0), |(floor, ceiling), (least, most)| (floor.min(least), ceiling.max(most)));
        if !is_placed(moved) && moved.spec.state == BindingState::Scheduled {
            let placed = self
                .bindings()
                .filter(|binding| is_placed(binding) && !self.troubled.contains(&binding.meta.name))
                .count();
            assert!(placed as i64 <= ceiling, "binding {name} made {placed} clusters, of at most {ceiling}");
        } else if is_placed(moved) && !is_failing(moved) {
            let serving =
                self.bindings().filter(|binding| binding.meta.name != *name && self.is_serving(binding)).count();
            assert!(serving as i64 >= floor, "moving {name} left {serving} clusters serving, of at least {floor}");
        }
    }
}
