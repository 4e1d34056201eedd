//! Which tasks a change to one object calls for.

use super::{
    kinds::{BINDINGS, placements},
    placeable,
    scheduler::filter,
    selection::may_select,
    stages::{EVICTION, JOIN, OVERRIDE, ROLLOUT, RUN, SCHEDULE, SNAPSHOT, STATUS, Stage, WORK},
};
use crate::{
    api::{Key, Kind, Record, kubefleet::*, time},
    rollout::Task,
    state::State,
};

pub fn tasks_after(state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
    let mut event = Event { state, versions: old.zip(new), tasks: Vec::new() };
    for record in old.into_iter().chain(new) {
        event.as_fleet_object(record);
        event.as_selected_object(record);
    }
    event.tasks.sort();
    event.tasks.dedup();
    event.tasks
}

struct Event<'a> {
    state: &'a State,
    /// The object before and after an update. `None` when it was created or deleted.
    versions: Option<(&'a Record, &'a Record)>,
    tasks: Vec<Task>,
}

impl Event<'_> {
    fn add(&mut self, stages: &[Stage], keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            self.tasks.extend(stages.iter().map(|stage| stage.task(key.clone())));
        }
    }

    fn add_placements(&mut self, stages: &[Stage], wanted: impl Fn(&Placement) -> bool) {
        self.add(stages, placements(self.state).filter(|one| wanted(one)).map(|one| one.meta.key()));
    }

    fn only_status_changed(&self) -> bool {
        self.versions.map(|(old, new)| (old.meta(), new.meta())).is_some_and(|(old, new)| {
            (&old.uid, old.generation, old.deletion_timestamp) == (&new.uid, new.generation, new.deletion_timestamp)
                && (&old.labels, &old.annotations, &old.finalizers) == (&new.labels, &new.annotations, &new.finalizers)
        })
    }

    fn as_fleet_object(&mut self, record: &Record) {
        let meta = record.meta();
        let key = [record.key()];
        let status_only = self.only_status_changed();
        match record.kind {
            Kind::ClusterPlacement | Kind::Placement if status_only => self.add(&[STATUS], key),
            Kind::ClusterPlacement | Kind::Placement => self.add(&[SNAPSHOT, SCHEDULE, ROLLOUT, STATUS], key),
            Kind::ClusterPolicySnapshot | Kind::PolicySnapshot if status_only => {
                self.add(&[SCHEDULE, STATUS], record.parent())
            }
            Kind::ClusterPolicySnapshot | Kind::PolicySnapshot => {
                self.add(&[SNAPSHOT, SCHEDULE, STATUS], record.parent())
            }
            Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => {
                self.add(&[SNAPSHOT, ROLLOUT, STATUS], record.parent())
            }
            Kind::ClusterBinding | Kind::Binding => self.binding(record),
            Kind::Work => {
                self.add(&[WORK], record.parent());
                let is_leaving = |key: &Key| {
                    self.state.record(Kind::MemberCluster, key).is_some_and(|found| found.meta().is_deleting())
                };
                let leaving = member_of(&meta.namespace).filter(is_leaving);
                self.add(&[JOIN], leaving);
            }
            Kind::ClusterOverride | Kind::Override => self.add(&[OVERRIDE], key),
            Kind::ClusterOverrideSnapshot | Kind::OverrideSnapshot => {
                self.add(&[OVERRIDE], meta.labels.get(label::PARENT_OVERRIDE).map(|name| meta.key().sibling(name)));
                let named = record.as_model::<OverrideSnapshot>().and_then(|snapshot| snapshot.placement());
                self.add_placements(&[ROLLOUT], |placement| {
                    named.as_ref().is_none_or(|named| *named == placement.meta.key())
                });
            }
            Kind::MemberCluster => self.cluster(record),
            Kind::Namespace => self.add(&[JOIN], member_of(&meta.name)),
            Kind::InternalMemberCluster | Kind::Role | Kind::RoleBinding => {
                self.add(&[JOIN], member_of(&meta.namespace))
            }
            Kind::Eviction => self.add(&[EVICTION], key),
            Kind::ClusterUpdateRun | Kind::UpdateRun => self.add(&[RUN], key),
            _ => {}
        }
    }

    fn as_selected_object(&mut self, record: &Record) {
        if placeable::is_placeable(record.kind.resource().group, record.kind.name()) {
            let state = self.state;
            self.add_placements(&[SNAPSHOT, STATUS], |placement| may_select(state, placement, record));
        }
    }

    fn binding(&mut self, record: &Record) {
        self.add(&[WORK], [record.key()]);
        self.add(&[ROLLOUT, STATUS], record.parent());
        if !self.only_status_changed() {
            self.add(&[SCHEDULE], record.parent());
        }
        // A placement that is being deleted waits for its bindings.
        if self.versions.is_none() {
            let is_deleting = |key: &Key| {
                self.state.record(Kinds::of(key).placement, key).is_some_and(|found| found.meta().is_deleting())
            };
            let deleting = record.parent().filter(is_deleting);
            self.add(&[SNAPSHOT], deleting);
        }
    }

    fn cluster(&mut self, record: &Record) {
        self.add(&[JOIN], [record.key()]);
        let versions =
            self.versions.and_then(|(old, new)| old.as_model::<MemberCluster>().zip(new.as_model::<MemberCluster>()));
        let Some((old, new)) = versions.filter(|_| self.only_status_changed()) else {
            self.add_placements(&[SCHEDULE, ROLLOUT], |_| true);
            let bindings = BINDINGS.iter().flat_map(|kind| self.state.all::<Binding>(*kind));
            let on_it: Vec<_> =
                bindings.filter(|one| *one.cluster() == record.meta().name).map(|one| one.meta.key()).collect();
            return self.add(&[WORK], on_it);
        };
        let state = !eligibility_is_unchanged(old, new);
        let old = &old.status;
        let new = &new.status;
        let properties = (&old.properties, &old.resource_usage) != (&new.properties, &new.resource_usage);
        let namespaces = old.namespaces != new.namespaces;
        self.add_placements(&[SCHEDULE], |placement| {
            state
                || (properties && filter::reads_properties(placement.policy()))
                || (namespaces && !placement.meta.namespace.is_empty())
        });
    }
}

/// Whether a new heartbeat leaves the cluster as eligible as it was.
fn eligibility_is_unchanged(old: &MemberCluster, new: &MemberCluster) -> bool {
    let heartbeats = old.last_heartbeat().zip(new.last_heartbeat());
    heartbeats.is_some_and(|(before, latest)| latest <= time::after(before, HEARTBEAT_STALE_SECONDS))
        && ["Joined", "Healthy"]
            .iter()
            .all(|condition| old.agent_condition(condition) == new.agent_condition(condition))
}

fn member_of(namespace: &str) -> Option<Key> {
    namespace.strip_prefix(MEMBER_NAMESPACE_PREFIX).map(Key::global)
}
