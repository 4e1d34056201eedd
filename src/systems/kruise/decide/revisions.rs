//! A CloneSet's update revision and current revision, and its history of ControllerRevisions.

use crate::{
    api::{
        Kind, Name,
        kruise::{Revision, Template, hash_of},
    },
    state::kruise::Family,
};

const LONGEST_PREFIX: usize = 223;

#[derive(Debug, Clone)]
pub struct Revisions<'a> {
    /// Oldest first.
    pub all: Vec<&'a Revision>,
    pub update: Name,
    pub update_hash: Name,
    pub current: Name,
    /// The object of the update revision, once there is one.
    pub stored: Option<&'a Revision>,
    /// Whether that object is known not to exist yet.
    pub is_pending: bool,
    /// The update revision's template, unless its data cannot be read.
    pub target: Option<&'a Template>,
    pub collisions: i32,
}

impl<'a> Revisions<'a> {
    pub fn of(family: &Family<'a>) -> Self {
        let set = family.set;
        let all = family.revisions.clone();
        let named = |name: &Name| all.iter().copied().find(|revision| revision.meta.name == *name);
        let reported = named(&set.status.update_revision);
        let is_equal = |revision: &&Revision| {
            revision.template.as_ref().is_some_and(|template| template.means_the_same(&set.template))
        };
        // If the controller has observed this generation, trust its `updateRevision` over our comparison of templates.
        let is_plausible = |revision: &&Revision| {
            revision.template.as_ref().is_none_or(|template| template.has_images_of(&set.template))
        };
        let stored = reported
            .filter(is_equal)
            .or_else(|| all.iter().copied().rfind(is_equal))
            .or_else(|| reported.filter(|revision| set.is_observed() && is_plausible(revision)));
        let (update, collisions) = match stored {
            Some(revision) => (revision.meta.name.clone(), set.status.collision_count),
            None if set.is_observed() && !is_taken(family, &set.status.update_revision) => {
                (set.status.update_revision.clone(), set.status.collision_count)
            }
            None => free_name(family),
        };
        let listed = family.state.feed(Kind::ControllerRevision).has_data();
        let current = &set.status.current_revision;
        Self {
            current: if named(current).is_some() || (!listed && !current.is_empty()) {
                current.clone()
            } else {
                update.clone()
            },
            update_hash: hash_of(&update).into(),
            update,
            is_pending: listed && stored.is_none(),
            target: stored.map_or(Some(&set.template), |revision| revision.template.as_ref()),
            stored,
            collisions,
            all,
        }
    }

    pub fn with_hash(&self, hash: &str) -> Option<&'a Revision> {
        self.all.iter().copied().find(|revision| revision.hash() == hash)
    }

    /// The number that the update revision must be given, unless it is the latest already.
    pub fn new_number(&self) -> Option<i64> {
        let latest = self.all.last();
        let is_latest = latest.is_some_and(|latest| latest.meta.name == self.update);
        (!is_latest).then(|| latest.map_or(0, |latest| latest.number).saturating_add(1))
    }

    /// The oldest of those that nothing uses, beyond the set's history limit.
    pub fn expired(&self, family: &Family) -> Vec<&'a Revision> {
        let limit = family.set.history_limit;
        if self.all.len() <= limit {
            return Vec::new();
        }
        let in_use = |revision: &Revision| {
            let hash = revision.hash();
            [&self.update, &self.current].contains(&&revision.meta.name)
                || family.active.iter().any(|pod| pod.revision == hash)
        };
        let mut unused: Vec<_> = self.all.iter().copied().filter(|revision| !in_use(revision)).collect();
        unused.truncate(unused.len().saturating_sub(limit));
        unused
    }
}

fn is_taken(family: &Family, name: &Name) -> bool {
    family.state.record(Kind::ControllerRevision, &family.set.meta.key().sibling(name)).is_some()
}

fn free_name(family: &Family) -> (Name, i32) {
    let set = family.set;
    let prefix: String = set.meta.name.chars().take(LONGEST_PREFIX).collect();
    let mut collisions = set.status.collision_count;
    loop {
        let name = format!("{prefix}-{}", set.template.revision_hash(collisions)).into();
        if !is_taken(family, &name) {
            return (name, collisions);
        }
        collisions = collisions.wrapping_add(1);
    }
}
