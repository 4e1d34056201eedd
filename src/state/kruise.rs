//! One CloneSet with everything that its decisions read.

use super::{Gap, Scope, State, SyncState, Touched};
use crate::api::{
    Failure, Key, Kind, Meta, Query, Record, RolloutKind, RolloutRef,
    kruise::{CloneSet, Pod, Policy, Revision, hash_of, label},
};

#[derive(Debug, Clone)]
pub struct Family<'a> {
    pub state: &'a State,
    pub set: &'a CloneSet,
    /// The pods that count, by name.
    pub active: Vec<&'a Pod>,
    /// Those that are terminating or have finished.
    pub inactive: Vec<&'a Pod>,
    /// Oldest first.
    pub revisions: Vec<&'a Revision>,
    /// What could not be read. With any of these, no plan is to be trusted.
    pub gaps: Vec<Gap>,
}

impl<'a> Family<'a> {
    pub fn of(state: &'a State, key: &Key) -> Result<Self, Gap> {
        let set = state.find::<CloneSet>(Kind::CloneSet, key)?;
        let mut family =
            Self { state, set, active: Vec::new(), inactive: Vec::new(), revisions: Vec::new(), gaps: Vec::new() };
        for record in family.owned(Kind::Pod) {
            match record.as_model::<Pod>() {
                Some(pod) if !set.selector.matches(&pod.meta.labels) => {}
                Some(pod) if pod.is_active() => family.active.push(pod),
                Some(pod) => family.inactive.push(pod),
                None => family.gaps.extend(Gap::in_record(record)),
            }
        }
        for record in family.owned(Kind::ControllerRevision) {
            family.revisions.extend(record.as_model::<Revision>().map(|revision| &**revision));
            family.gaps.extend(Gap::in_record(record));
        }
        family.revisions.sort_by_key(|revision| (revision.number, revision.meta.creation_timestamp));
        for (kind, needed) in [(Kind::Pod, family.needs_pods()), (Kind::ControllerRevision, family.needs_revisions())] {
            family.gaps.extend(state.feed(kind).gap(kind).filter(|gap| needed || matches!(gap, Gap::Loading(_))));
        }
        Ok(family)
    }

    /// The objects that this set controls, and not an earlier set of the same name.
    pub fn owned(&self, kind: Kind) -> impl Iterator<Item = &'a Record> + use<'a> {
        let uid = &self.set.meta.uid;
        let is_ours = move |meta: &Meta| {
            meta.controller().is_some_and(|owner| owner.uid == *uid || owner.uid.is_empty() || uid.is_empty())
        };
        self.state.table(kind).children(&self.set.meta.key()).filter(move |record| is_ours(record.meta()))
    }

    /// A dump of a set that has no pods rightly holds none.
    fn needs_pods(&self) -> bool {
        *self.state.feed(Kind::Pod) != SyncState::Unavailable(Failure::NotInDump)
            || !self.set.is_observed()
            || self.set.status.counters.replicas > 0
    }

    /// A current status names the revisions. Their data is needed only to tell in-place from recreate.
    fn needs_revisions(&self) -> bool {
        let update = hash_of(&self.set.status.update_revision);
        let may_go_in_place = matches!(self.set.policy, Policy::InPlaceIfPossible | Policy::InPlaceOnly);
        !self.set.is_observed() || (may_go_in_place && self.active.iter().any(|pod| pod.revision != update))
    }
}

/// Only a CloneSet's pods and claims carry an instance id, so the server leaves out all others.
pub fn instances(kind: Kind) -> Query {
    Query::all(kind).with_label(label::INSTANCE_ID)
}

/// The set that an object is, or belongs to.
pub fn set_of(record: &Record) -> Option<Key> {
    if record.kind == Kind::CloneSet { Some(record.key()) } else { record.parent() }
}

pub(super) fn dependencies(scope: &Scope) -> Vec<Query> {
    [instances(Kind::Pod), Query::all(Kind::ControllerRevision)].map(|query| query.within(scope.namespace())).into()
}

pub(super) fn touched(record: &Record) -> Touched {
    if !matches!(record.kind, Kind::CloneSet | Kind::Pod | Kind::ControllerRevision | Kind::VolumeClaim) {
        return Touched::NOTHING;
    }
    // A revision that a set does not own can still take the name that its next revision would have.
    let key = record.key();
    let namesake =
        key.name.rsplit_once('-').filter(|_| record.kind == Kind::ControllerRevision).map(|(set, _)| key.sibling(set));
    Touched::Rollouts(
        set_of(record).into_iter().chain(namesake).map(|key| RolloutRef { kind: RolloutKind::CloneSet, key }).collect(),
    )
}
