//! Refuses to serve a member that is the hub itself.
//!
//! There a placement would take over its own source objects, and delete them when it goes. Addresses cannot tell: one
//! server can have several, and a gateway serves many clusters at one. So the two are compared by their objects' UIDs.

use super::clients::{Clients, meta};
use crate::{
    api::{Failure, Key, Kind, Meta, Problem},
    cluster::Cluster,
};

fn refusal() -> Problem {
    Problem::new(
        "the hub and the member are the same cluster, where a placement would take over its own source objects and delete them when it goes",
        "name the hub with --kubeconfig and --context, and the member with --member-kubeconfig and --member-context",
    )
}

/// Answers at the start, where both logins may read `kube-system`. The hub does not usually grant that.
pub async fn check_early(clients: &Clients) -> Result<(), Problem> {
    let uid = async |cluster: &Cluster| {
        let namespace = cluster.reader.get(Kind::Namespace, &Key::global("kube-system")).await.ok()??;
        Some(meta(&namespace).uid)
    };
    match uid(&clients.hub).await {
        Some(hub) if uid(&clients.member).await.as_ref() == Some(&hub) => Err(refusal()),
        _ => Ok(()),
    }
}

/// Looks on the member for the hub's InternalMemberCluster, which every agent may read on the hub. Returns why the
/// agent must not join, if there is a reason.
pub async fn objection(clients: &Clients, membership: &Meta) -> Result<Option<Problem>, Failure> {
    let kind = Kind::InternalMemberCluster;
    match clients.read_member(kind, &membership.key()).await {
        Ok(Some(found)) if meta(&found).uid == membership.uid => return Ok(Some(refusal())),
        Ok(_) | Err(Failure::NotServed) => return Ok(None),
        Err(Failure::Forbidden(_)) => {}
        Err(failure) => return Err(failure),
    }
    // A cluster without that kind, or without that namespace, is not the hub.
    if !clients.discovery(&[]).await?.served.iter().any(|served| served.kind == kind) {
        return Ok(None);
    }
    match clients.read_member(Kind::Namespace, &Key::global(&membership.namespace)).await {
        Ok(None) => Ok(None),
        Ok(Some(_)) | Err(Failure::Forbidden(_)) => Ok(Some(Problem::new(
            "the hub and the member may be the same cluster, and the agent lacks the right to check",
            format!(
                "check that --member-kubeconfig names the member, and let its user get {}, as assets/deploy/agent.yaml does",
                kind.qualified()
            ),
        ))),
        Err(failure) => Err(failure),
    }
}
