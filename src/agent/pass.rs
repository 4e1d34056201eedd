//! One pass over a Work: remove left-overs, process the manifests wave by wave, and report.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    cleanup,
    clients::{Clients, meta},
    object::{CachedObject, ObjectSync},
};
use crate::{
    api::{
        Failure, Key, Kind, Meta, Name, Record, Time, Write, go_json,
        kubefleet::{Identity, WorkStatus, condition},
        manifest::remove_fields,
        secrets, time,
    },
    systems::kubefleet::decide::member::{
        manifest::{Manifest, Rejected, WorkSpec},
        orphans::{orphans, write_ahead},
        outcome::Outcome,
        ownership::{AppliedWork, Release},
        pacing, status,
        status::Refresh,
        waves::wave,
    },
};

const PARALLEL_MANIFESTS: usize = 8;
/// Every object is read again this often, in case a watch is failing.
const RESYNC_SECONDS: i64 = 300;

/// The `resourceVersion` at which a watch last saw each object, or `None` if it saw it gone.
pub type SeenVersions = BTreeMap<Identity, Option<Name>>;

/// What one pass caches for the next, so that an unchanged Work causes no requests.
#[derive(Default)]
pub struct PassCache {
    pub work_version: Name,
    pub next_pass: Time,
    objects: BTreeMap<Identity, CachedObject>,
    resync: Time,
    failures: u32,
}

impl PassCache {
    pub fn differs_from(&self, identity: &Identity, version: &Option<Name>) -> bool {
        self.objects.get(identity).is_some_and(|object| object.version != *version)
    }

    pub fn kinds(&self) -> BTreeSet<Kind> {
        self.objects.values().map(|object| object.kind).collect()
    }
}

pub async fn run(clients: &Clients, work: &Record, seen: &SeenVersions, cache: &mut PassCache) {
    let resync = clients.now() >= cache.resync;
    if resync {
        cache.resync = time::after(clients.now(), RESYNC_SECONDS);
    }
    for (identity, object) in &mut cache.objects {
        object.stale |= resync || seen.get(identity).is_some_and(|version| object.version != *version);
    }
    let result = attempt(clients, work, cache).await;
    cache.failures = if matches!(result, Ok(Next::Idle | Next::At(_))) { 0 } else { cache.failures.saturating_add(1) };
    let retry = pacing::retry_at(cache.failures, clients.now());
    let held = cache.objects.values().filter_map(CachedObject::held_until);
    let idle = held.fold(cache.resync, Time::min);
    cache.next_pass = match result {
        Ok(Next::Idle) => idle,
        Ok(Next::At(time)) => time,
        Ok(Next::Retry) => retry.min(idle),
        Err(failure) => {
            if failure != Failure::Conflict {
                let why = secrets::shown_message("", &failure.to_string());
                tracing::warn!(cluster = %clients.cluster_name, "cannot finish with Work {}, and will try again: {why}", work.meta().name);
            }
            // The watched copy of the Work may be stale, so the next pass reads it from the hub.
            cache.work_version = Name::default();
            retry
        }
    };
}

enum Next {
    Idle,
    Retry,
    At(Time),
}

async fn attempt(clients: &Clients, watched: &Record, cache: &mut PassCache) -> Result<Next, Failure> {
    // If our heartbeat has expired, another agent may have applied a newer Work, so read it from the hub.
    let is_current = watched.meta().resource_version == cache.work_version && clients.has_fresh_heartbeat();
    let body = match watched.body().filter(|_| is_current) {
        Some(body) => Some(body),
        None => clients.read_hub(Kind::Work, &watched.meta().name).await?,
    };
    let Some(body) = body.filter(|body| meta(body).uid == watched.meta().uid) else {
        cache.objects.clear();
        return Ok(Next::Idle);
    };
    let work = meta(&body);
    cache.work_version = work.resource_version.clone();
    if work.is_deleting() {
        cache.objects.clear();
        return Ok(cleanup::run(clients, &body).await?.map_or(Next::Idle, Next::At));
    }
    let body = clients.set_finalizer(&work, true).await?.unwrap_or(body);
    let mut pass = Pass::begin(clients, body).await?;
    let next = pass.carry_out(&mut cache.objects).await;
    cache.work_version = pass.work.resource_version;
    next
}

struct Pass<'a> {
    clients: &'a Clients,
    work: Meta,
    spec: WorkSpec,
    status: WorkStatus,
    bytes_besides_status: usize,
    applied_work: Value,
    owner: AppliedWork,
}

impl<'a> Pass<'a> {
    async fn begin(clients: &'a Clients, mut body: Value) -> Result<Self, Failure> {
        let work = meta(&body);
        let spec = WorkSpec::deserialize(&body["spec"])
            .map_err(|error| Failure::Invalid(secrets::describe_json_error(&error)))?;
        // The status is the agent's own, so one that cannot be read is simply written afresh.
        let status = WorkStatus::deserialize(&body["status"]).unwrap_or_default();
        remove_fields(&mut body, "", &["status"]);
        let key = Key::global(&work.name);
        let applied_work = match clients.read_member(Kind::AppliedWork, &key).await? {
            Some(found) => found,
            None => {
                let spec = json!({"spec": {"workName": work.name, "workNamespace": work.namespace}});
                clients
                    .write_member(Write::create(Kind::AppliedWork, key, spec, "it will own what the Work places"))
                    .await?
            }
        };
        let owner = meta(&applied_work);
        if owner.is_deleting() {
            return Err(Failure::Invalid("its AppliedWork is still being deleted".to_owned()));
        }
        let owner = AppliedWork { name: owner.name, uid: owner.uid };
        Ok(Self {
            clients,
            work,
            spec,
            status,
            bytes_besides_status: go_json::to_string(&body).len(),
            applied_work,
            owner,
        })
    }

    async fn carry_out(&mut self, objects: &mut BTreeMap<Identity, CachedObject>) -> Result<Next, Failure> {
        let listed: Vec<_> = self.spec.identities().collect();
        let decoded = self.spec.decode(&*self.clients.discovery(&listed).await?);
        let manifests: Vec<_> = decoded.iter().flatten().collect();
        if !self.spec.reports_diff() && self.status.conditions.fresh(condition::APPLIED, self.work.generation).is_none()
        {
            self.remove_left_overs(listed).await?;
            let identifiers: Vec<_> = manifests.iter().map(|manifest| &manifest.identifier).collect();
            if let Some(status) = write_ahead(&self.status, &identifiers, self.work.generation, self.clients.now()) {
                self.store(status).await?;
            }
        }
        *objects = self.process(manifests, std::mem::take(objects)).await;
        let outcome = |decoded: &Result<Manifest, Box<Rejected>>| match decoded {
            Ok(manifest) => objects
                .get(&manifest.identifier.identity)
                .map(|object| Outcome { identifier: manifest.identifier.clone(), ..object.outcome.clone() }),
            Err(rejected) => Some(Outcome::without_object(rejected.identifier.clone(), rejected.verdict.clone())),
        };
        let outcomes: Vec<_> = decoded.iter().filter_map(outcome).collect();
        self.report(&outcomes).await?;
        self.list_applied(&outcomes, objects).await?;
        let unsettled = objects.values().any(CachedObject::has_failed)
            || decoded.iter().any(|decoded| decoded.as_ref().is_err_and(|rejected| rejected.awaits_its_kind()));
        Ok(if unsettled { Next::Retry } else { Next::Idle })
    }

    async fn remove_left_overs(&self, listed: Vec<Identity>) -> Result<(), Failure> {
        const REASON: &str = "the Work no longer lists it";
        for identity in orphans(&self.status, listed.into_iter()) {
            let Some((kind, live)) = self.clients.find_placed(identity).await? else { continue };
            let released = match self.owner.release(&live) {
                Some(Release::Delete) => self.clients.write_member(Write::delete(kind, &meta(&live), REASON)).await,
                Some(Release::Disown(owners)) => self.clients.set_owners(kind, &live, owners, REASON).await,
                None => continue,
            };
            if let Some(failure) = released.err().filter(|failure| *failure != Failure::NotFound) {
                return Err(failure);
            }
        }
        Ok(())
    }

    async fn process(
        &self,
        mut manifests: Vec<&Manifest>,
        mut before: BTreeMap<Identity, CachedObject>,
    ) -> BTreeMap<Identity, CachedObject> {
        let wave_of = |manifest: &Manifest| if self.spec.reports_diff() { 0 } else { wave(manifest.kind) };
        manifests.sort_by_key(|manifest| wave_of(manifest));
        let waves: Vec<_> = manifests
            .chunk_by(|a, b| wave_of(a) == wave_of(b))
            .flat_map(|wave| wave.chunks(PARALLEL_MANIFESTS))
            .collect();
        let mut after = BTreeMap::new();
        for batch in waves {
            let syncs: Vec<_> = batch
                .iter()
                .map(|manifest| {
                    ObjectSync { clients: self.clients, manifest, spec: &self.spec, owner: &self.owner }
                        .run(before.remove(&manifest.identifier.identity))
                })
                .collect();
            after.extend(
                join_all(syncs).await.into_iter().map(|object| (object.outcome.identifier.identity.clone(), object)),
            );
        }
        after
    }

    async fn report(&mut self, outcomes: &[Outcome]) -> Result<(), Failure> {
        let refresh = Refresh {
            generation: self.work.generation,
            report_diff: self.spec.reports_diff(),
            manifests: self.spec.workload.manifests.len(),
            bytes_besides_status: self.bytes_besides_status,
            now: self.clients.now(),
        };
        let status = refresh.run(&self.status, outcomes).map_err(|error| Failure::Invalid(error.to_string()))?;
        if status::has_changed(&self.status, &status) { self.store(status).await } else { Ok(()) }
    }

    async fn store(&mut self, status: WorkStatus) -> Result<(), Failure> {
        let stored = self
            .clients
            .write_hub(Write::patch_status(Kind::Work, &self.work, json!(status), "report on the manifests"))
            .await?;
        self.work = meta(&stored);
        self.status = status;
        Ok(())
    }

    async fn list_applied(
        &self,
        outcomes: &[Outcome],
        objects: &BTreeMap<Identity, CachedObject>,
    ) -> Result<(), Failure> {
        let entry = |outcome: &Outcome| {
            let mut entry = json!(outcome.identifier);
            entry["uid"] = json!(objects.get(&outcome.identifier.identity)?.uid);
            Some(entry)
        };
        let applied: Vec<_> =
            outcomes.iter().filter(|outcome| outcome.verdict.processing.is_applied()).filter_map(entry).collect();
        if self.applied_work["status"]["appliedResources"].as_array().map_or(applied.is_empty(), |old| *old == applied)
        {
            return Ok(());
        }
        let status = json!({"appliedResources": applied});
        let write = Write::patch_status(Kind::AppliedWork, &meta(&self.applied_work), status, "list what is applied");
        self.clients.write_member(write).await.map(drop)
    }
}
