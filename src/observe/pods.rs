//! Reads the pods behind a rollout on one cluster, for someone who wants to look at them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::load::{load, load_tables};
use crate::{
    api::{
        Failure, Identity, Kind, LabelSelector, Name, Problem, Query, Record, RolloutRef, Time, command, event::Event,
        health::workload::Workload, next_step, text,
    },
    cluster::{Freshness, Members, Reader},
    rollout::{Cell, Manifest, Moment, Part, Target, pods::Pod, problem},
    state::Scope,
    systems,
};

/// Where some pods are to be found.
#[derive(Debug, Clone, PartialEq)]
pub struct PodSource {
    /// `None` for the cluster that the rollout itself is on.
    pub cluster: Option<Name>,
    /// Workloads, or a single pod.
    pub owners: Vec<Identity>,
}

impl PodSource {
    pub fn place(&self) -> String {
        self.cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default()
    }

    /// For the target of this name, or else the one in the worst state.
    pub async fn find(
        hub: &dyn Reader,
        rollout: &RolloutRef,
        name: Option<&Name>,
        now: Time,
        stuck_after: i64,
    ) -> Result<Self, Problem> {
        let system = systems::of(rollout);
        let state = load(hub, &Scope::One(rollout.clone()), Freshness::Cached, now).await;
        let moment = Moment { state: &state, now, stuck_after };
        let report = system.report(moment, rollout);
        let named = report.targets().filter(|target| name.is_none_or(|name| target.name == *name));
        let Some(target) =
            named.min_by_key(|target| (Cell::of(target) != Cell::Failed, !target.updated, Cell::of(target)))
        else {
            let next = match text::some_of(report.targets().map(|target| &target.name), 12) {
                none if none.is_empty() => next_step!["see ", command!("rollscope why {}", rollout)],
                names => format!("name one of {names}").into(),
            };
            return Err(Problem::new(
                name.map_or(format!("{rollout} runs nowhere"), |name| format!("{rollout} has no target {name}")),
                next,
            ));
        };
        if !rollout.kind.targets_clusters() {
            return Ok(Self::pod(target));
        }
        let tables = load_tables(hub, system.needs(moment, rollout, &Part::Work(target.id.clone())), now).await;
        let mut work = system.work(moment, rollout, &target.id, &tables.iter().collect::<Vec<_>>());
        work.manifests.sort_by_key(Manifest::rank);
        let owners: Vec<_> = work.manifests.into_iter().map(|manifest| manifest.identity).filter(has_pods).collect();
        match work.gaps.first() {
            _ if !owners.is_empty() => Ok(Self { cluster: Some(target.name.clone()), owners }),
            Some(gap) => Err(problem(gap)),
            None => Err(Problem::new(
                format!("{rollout} places nothing that has pods on {}", target.name),
                next_step!["see ", command!("rollscope why {}", rollout)],
            )),
        }
    }

    /// A CloneSet's target.
    pub fn pod(target: &Target) -> Self {
        Self { cluster: None, owners: vec![Identity::new("v1", "Pod", target.object.1.clone())] }
    }

    pub async fn reader(&self, hub: &Arc<dyn Reader>, members: &dyn Members) -> Result<Arc<dyn Reader>, Problem> {
        match &self.cluster {
            Some(cluster) => members.reach(cluster).await,
            None => Ok(hub.clone()),
        }
    }

    /// The worst first.
    pub async fn read(&self, reader: &dyn Reader) -> Result<Vec<Pod>, Problem> {
        let mut pods = Vec::new();
        for owner in &self.owners {
            match pods_of(reader, owner).await {
                // One workload that was never applied must not hide the pods of the others.
                Err(Failure::NotFound) if self.owners.len() > 1 => {}
                found => pods.extend(found.map_err(|failure| self.refusal(&owner.to_string(), &failure))?),
            }
        }
        pods.sort_by_key(Pod::rank);
        Ok(pods)
    }

    pub fn refusal(&self, what: &str, failure: &Failure) -> Problem {
        let next = match failure {
            Failure::Forbidden(_) => "ask for the right to read workloads, pods, pods/log and events there",
            Failure::NotFound => "check that it has been applied there, and that the context leads to that cluster",
            Failure::Server { code: 400, .. } => {
                "a container has a log only once it has run; the pod's Events say why it has not"
            }
            _ => "check that kubectl can reach that cluster with the same context",
        };
        Problem::new(format!("cannot read {what}{}: {failure}", self.place()), next)
    }
}

pub fn has_pods(manifest: &Identity) -> bool {
    Workload::of(&manifest.group, &manifest.kind).is_some() || (manifest.group.is_empty() && manifest.kind == "Pod")
}

/// The pods or the ReplicaSets that a workload's selector matches.
pub(super) async fn selected_by(reader: &dyn Reader, kind: Kind, workload: &Value) -> Result<Vec<Record>, Failure> {
    let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).map_err(|_| Failure::NotFound)?;
    let all = Query::all(kind).within(&Identity::of(workload).namespace).full();
    let query = selector.match_labels.iter().fold(all, |query, (key, value)| query.labelled(key, value));
    let mut records = reader.list(&query, Freshness::Cached).await?;
    records.retain(|record| selector.matches(&record.meta().labels));
    Ok(records)
}

async fn pods_of(reader: &dyn Reader, owner: &Identity) -> Result<Vec<Pod>, Failure> {
    let kind = Kind::of_manifest(owner);
    let object = reader.get(kind, &owner.key()).await?.ok_or(Failure::NotFound)?;
    let in_namespace = |kind| Query::all(kind).within(&owner.namespace).full();
    let pods = if kind == Kind::Pod {
        vec![object]
    } else {
        selected_by(reader, Kind::Pod, &object).await?.iter().filter_map(Record::body).collect()
    };
    let events = reader.list(&in_namespace(Kind::Event), Freshness::Cached).await.unwrap_or_default();
    let events: Vec<_> = events.iter().filter_map(Record::as_model::<Event>).map(|event| Event::clone(event)).collect();
    Ok(pods.iter().map(|pod| Pod::read(pod, &events)).collect())
}
