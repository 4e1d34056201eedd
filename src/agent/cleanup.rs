//! Removing what a deleted Work placed.

use chrono::TimeDelta;
use serde::Deserialize;

use super::clients::{Clients, meta};
use crate::{
    api::{
        Cascade, Failure, Guard, Key, Kind, Meta, Operation, Time, Write,
        kubefleet::{Identity, finalizer},
    },
    systems::kubefleet::decide::member::ownership::AppliedWork,
};

/// After this long, objects that have other owners no longer hold the deletion up.
const SHARED_OBJECT_TIMEOUT: TimeDelta = TimeDelta::minutes(5);
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(15);

/// Deletes the AppliedWork, so that the member's garbage collector deletes what it owns. Returns when to check again,
/// or `None` once the Work's finalizer has been removed.
pub async fn run(clients: &Clients, work: &Meta) -> Result<Option<Time>, Failure> {
    if !work.has_finalizer(finalizer::WORKS) {
        return Ok(None);
    }
    let Some(applied_work) = clients.read_member(Kind::AppliedWork, &Key::global(&work.name)).await? else {
        clients.set_finalizer(work, false).await?;
        return Ok(None);
    };
    let (found, now) = (meta(&applied_work), clients.now());
    let waited = now - found.deletion_timestamp.unwrap_or(now);
    if !found.is_deleting() {
        // The hub deletes a leaving cluster's Works, maybe before we see it leave. Its objects must stay.
        if clients.read_membership().await?.is_some_and(|membership| !membership.should_join()) {
            return Ok(Some(now + LONGEST_WAIT));
        }
        let delete = Operation::Delete(Guard::Uid(found.uid.clone()), Cascade::Foreground);
        clients.write_member(Write::new(Kind::AppliedWork, found.key(), delete, "its Work is being deleted")).await?;
    } else if waited >= SHARED_OBJECT_TIMEOUT {
        let owner = AppliedWork { name: found.name, uid: found.uid };
        for identity in Vec::<Identity>::deserialize(&applied_work["status"]["appliedResources"]).unwrap_or_default() {
            let Some((kind, live)) = clients.find_placed(&identity).await? else { continue };
            if let Some(owners) = owner.unblocked(&live) {
                clients.set_owners(kind, &live, owners, "it is shared, and is holding up the Work's deletion").await?;
            }
        }
    }
    Ok(Some(now + (waited / 4).min(LONGEST_WAIT)))
}
