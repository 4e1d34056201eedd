//! The agent's clients for the hub and the member, and the requests that all its parts share.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    api::{
        Discovery, Failure, Key, Kind, Meta, Name, Problem, Time, Write, command,
        kubefleet::{Identity, finalizer, member_namespace},
        next_step, secrets, time,
    },
    cluster::Cluster,
    systems::kubefleet::decide::member::{
        FIELD_MANAGER, manifest::served_kind, membership::Membership, ownership::AppliedWork,
    },
};

pub struct Clients {
    pub cluster_name: Name,
    pub hub: Cluster,
    pub member: Cluster,
    pub instance: String,
    /// The cluster's namespace on the hub.
    pub namespace: Name,
    discovery: Mutex<Option<(Arc<Discovery>, Time)>>,
    /// When the last heartbeat lapses, in Unix seconds.
    heartbeat_expiry: AtomicI64,
}

pub fn meta(object: &Value) -> Meta {
    Meta::deserialize(&object["metadata"]).unwrap_or_default()
}

impl Clients {
    pub fn new(cluster_name: Name, hub: Cluster, member: Cluster, instance: String) -> Self {
        let namespace = member_namespace(&cluster_name).into();
        Self {
            cluster_name,
            hub,
            member,
            instance,
            namespace,
            discovery: Mutex::default(),
            heartbeat_expiry: AtomicI64::new(0),
        }
    }

    pub fn now(&self) -> Time {
        self.member.clock.now()
    }

    pub async fn sleep_until(&self, deadline: Time) {
        self.member.clock.sleep_until(deadline).await;
    }

    pub fn set_heartbeat_expiry(&self, until: Time) {
        self.heartbeat_expiry.store(until.timestamp(), Ordering::Relaxed);
    }

    /// Whether the last heartbeat still keeps other agents from starting.
    pub fn has_fresh_heartbeat(&self) -> bool {
        self.now().timestamp() < self.heartbeat_expiry.load(Ordering::Relaxed)
    }

    pub async fn read_membership(&self) -> Result<Option<Membership>, Failure> {
        let Some(object) = self.read_hub(Kind::InternalMemberCluster, &self.cluster_name).await? else {
            return Ok(None);
        };
        serde_json::from_value(object).map_err(|error| Failure::Invalid(secrets::describe_json_error(&error)))
    }

    pub fn membership_key(&self) -> Key {
        Key::new(&self.namespace, &self.cluster_name)
    }

    pub async fn read_hub(&self, kind: Kind, name: &str) -> Result<Option<Value>, Failure> {
        self.hub.reader.get(kind, &Key::new(&self.namespace, name)).await
    }

    pub async fn write_hub(&self, write: Write) -> Result<Value, Failure> {
        self.hub.writer.write(&write).await
    }

    pub async fn read_member(&self, kind: Kind, key: &Key) -> Result<Option<Value>, Failure> {
        self.member.reader.get(kind, key).await
    }

    pub async fn write_member(&self, write: Write) -> Result<Value, Failure> {
        let write = Write { manager: FIELD_MANAGER, ..write };
        let stored = self.member.writer.write(&write).await?;
        if !write.dry_run && !write.is_status() {
            tracing::info!(cluster = %self.cluster_name, "{}: {}", write.title(), write.reason);
        }
        Ok(stored)
    }

    pub async fn set_owners(
        &self,
        kind: Kind,
        live: &Value,
        owners: Vec<Value>,
        reason: &str,
    ) -> Result<Value, Failure> {
        self.write_member(Write::patch(kind, &meta(live), json!({"metadata": {"ownerReferences": owners}}), reason))
            .await
    }

    /// Makes sure that an object which was only compared outlives the Work. Returns it if that changed it.
    pub async fn disown_compared(
        &self,
        owner: &AppliedWork,
        kind: Kind,
        live: &Value,
    ) -> Result<Option<Value>, Failure> {
        let Some(owners) = owner.disown_unapplied(live) else { return Ok(None) };
        self.set_owners(kind, live, owners, "it is only compared, and must outlive the Work").await.map(Some)
    }

    /// Puts the agent's finalizer on a Work or takes it off. Returns the Work if that changed it.
    pub async fn set_finalizer(&self, work: &Meta, hold: bool) -> Result<Option<Value>, Failure> {
        if work.has_finalizer(finalizer::WORKS) == hold {
            return Ok(None);
        }
        let others = work.finalizers.iter().map(Name::as_str).filter(|held| *held != finalizer::WORKS);
        let finalizers: Vec<_> = others.chain(hold.then_some(finalizer::WORKS)).collect();
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.write_hub(Write::patch(Kind::Work, work, patch, "the Work must outlast what it placed")).await.map(Some)
    }

    /// The member's kinds, asked for again if one of `wanted` is not among them.
    pub async fn discovery(&self, wanted: &[Identity]) -> Result<Arc<Discovery>, Failure> {
        let mut cached = self.discovery.lock().await;
        if let Some((known, at)) = &*cached {
            let suffices =
                wanted.iter().all(|identity| identity.kind.is_empty() || served_kind(identity, known).is_some());
            if suffices || self.now() < time::after(*at, 1) {
                return Ok(known.clone());
            }
        }
        let found = Arc::new(self.member.reader.discover().await?);
        *cached = Some((found.clone(), self.now()));
        Ok(found)
    }

    /// The object that a status entry names, with its kind, if it is still there.
    pub async fn find_placed(&self, identity: &Identity) -> Result<Option<(Kind, Value)>, Failure> {
        let discovery = self.discovery(std::slice::from_ref(identity)).await?;
        let same_kind = |kind: &Kind| identity.kind == kind.name() && identity.group == kind.resource().group;
        let Some(kind) = served_kind(identity, &discovery)
            .or_else(|| discovery.served.iter().map(|served| served.kind).find(same_kind))
        else {
            return match discovery.incomplete.iter().find(|silent| silent.split('/').next() == Some(&identity.group)) {
                Some(silent) => Err(Failure::Unreachable(format!("the member's {silent} API does not answer"))),
                None => Ok(None),
            };
        };
        match self.read_member(kind, &identity.key()).await {
            Err(Failure::NotServed) => Ok(None),
            read => Ok(read?.map(|live| (kind, live))),
        }
    }

    /// Checks at the start for missing CRDs and permissions, which retrying would not fix.
    pub async fn check_access(&self) -> Result<(), Problem> {
        let serves = |discovery: &Discovery, kind| discovery.served.iter().any(|served| served.kind == kind);
        let member = self.discovery(&[]).await.map_err(|failure| {
            Problem::new(format!("cannot read the member cluster: {failure}"), "check --member-kubeconfig")
        })?;
        if !serves(&member, Kind::AppliedWork) {
            return Err(Problem::new(
                "the member cluster has no AppliedWork CRD",
                next_step![
                    "install KubeFleet's CRDs there or, on an empty cluster, run ",
                    command!("rollscope crds | kubectl create -f -"),
                    " against it"
                ],
            ));
        }
        let hub = self.hub.reader.discover().await.map_err(|failure| {
            Problem::new(format!("cannot read the hub: {failure}"), "check --kubeconfig and --context")
        })?;
        if !serves(&hub, Kind::InternalMemberCluster) || !serves(&hub, Kind::Work) {
            return Err(Problem::new(
                "the hub lacks KubeFleet's InternalMemberCluster or Work CRD",
                "check that --kubeconfig and --context name the hub, and not the member",
            ));
        }
        match self.read_member(Kind::AppliedWork, &Key::global(&self.cluster_name)).await {
            Err(failure @ (Failure::Forbidden(_) | Failure::Unauthorized(_))) => Err(Problem::new(
                format!("cannot read AppliedWorks on the member cluster: {failure}"),
                "give the user in --member-kubeconfig full rights to AppliedWorks and to every kind that is placed",
            )),
            _ => Ok(()),
        }
    }
}
