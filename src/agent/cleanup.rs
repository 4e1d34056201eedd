//! Removing what a deleted Work placed.

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::Value;

use super::clients::{Clients, meta};
use crate::{
    api::{
        Cascade, Failure, Guard, Key, Kind, Operation, Time, Write,
        kubefleet::{Identity, finalizer},
    },
    systems::kubefleet::decide::member::{manifest::WorkSpec, ownership::AppliedWork},
};

/// After this long, objects that have other owners no longer hold the deletion up.
const SHARED_OBJECT_TIMEOUT: TimeDelta = TimeDelta::minutes(5);
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(15);

/// Deletes the AppliedWork, so that the member's garbage collector deletes what it owns. Returns when to check again,
/// or `None` once the Work's finalizer has been removed.
pub async fn run(clients: &Clients, body: &Value) -> Result<Option<Time>, Failure> {
    let work = &meta(body);
    if !work.has_finalizer(finalizer::WORKS) {
        return Ok(None);
    }
    let Some(applied_work) = clients.read_member(Kind::AppliedWork, &Key::global(&work.name)).await? else {
        clients.set_finalizer(work, false).await?;
        return Ok(None);
    };
    let found = meta(&applied_work);
    let now = clients.now();
    let waited = now - found.deletion_timestamp.unwrap_or(now);
    let owner = AppliedWork { name: found.name.clone(), uid: found.uid.clone() };
    if !found.is_deleting() {
        // The hub deletes a leaving cluster's Works, maybe before we see it leave. Its objects must stay.
        if clients.read_membership().await?.is_some_and(|membership| !membership.should_join()) {
            return Ok(Some(now + LONGEST_WAIT));
        }
        spare_compared(clients, &WorkSpec::deserialize(&body["spec"]).unwrap_or_default(), &owner).await?;
        let delete = Operation::Delete(Guard::Uid(found.uid.clone()), Cascade::Foreground);
        clients.write_member(Write::new(Kind::AppliedWork, found.key(), delete, "its Work is being deleted")).await?;
    } else if waited >= SHARED_OBJECT_TIMEOUT {
        for identity in Vec::<Identity>::deserialize(&applied_work["status"]["appliedResources"]).unwrap_or_default() {
            let Some((kind, live)) = clients.find_placed(&identity).await? else { continue };
            if let Some(owners) = owner.unblocked(&live) {
                clients.set_owners(kind, &live, owners, "it is shared, and is holding up the Work's deletion").await?;
            }
        }
    }
    Ok(Some(now + (waited / 4).min(LONGEST_WAIT)))
}

/// The Work may have been deleted before this agent's first pass over it, which would have let these go.
async fn spare_compared(clients: &Clients, spec: &WorkSpec, owner: &AppliedWork) -> Result<(), Failure> {
    if !spec.reports_diff() {
        return Ok(());
    }
    let listed: Vec<_> = spec.identities().collect();
    for manifest in spec.decode(&*clients.discovery(&listed).await?).into_iter().flatten() {
        if let Some((kind, live)) = clients.find_placed(&manifest.identifier.identity).await? {
            clients.disown_compared(owner, kind, &live).await?;
        }
    }
    Ok(())
}
