//! Karmada's clusters in the shared vocabulary.

use super::{
    explain::{analysis::Analysis, drift, pick},
    policy::picks,
};
use crate::{
    api::{
        ConditionStatus, Identity, Key, Kind, Name, Problem, Query, Record, RolloutRef, Time,
        karmada::{self, Cluster},
        lease,
        member::{Imprint, Visit, resolution::FieldPatch},
    },
    rollout::{ClusterHealth, ClusterStatus, Clusters, DriftReport, Maintenance, Moment, Pick},
    state::{Gap, State, Table, karmada_policy::PolicyFamily},
};

pub struct Registered;

impl Clusters for Registered {
    fn kind(&self) -> Kind {
        Kind::KarmadaCluster
    }

    fn maintenance(&self) -> &'static dyn Maintenance {
        &super::maintenance::GracefulEvictions
    }

    fn status(&self, record: &Record, opened: &[&Table], _: Time) -> ClusterStatus {
        let ready = |cluster: &Cluster| cluster.status.conditions.get("Ready").map(|ready| ready.status);
        let health = match record.as_model::<Cluster>().map(|cluster| ready(cluster)) {
            Some(Some(ConditionStatus::True)) => ClusterHealth::Ready,
            Some(Some(ConditionStatus::False)) => ClusterHealth::NotReady,
            Some(_) => ClusterHealth::Unknown,
            None => ClusterHealth::Unreadable,
        };
        let labels = record.meta().labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        let cluster = record.as_model::<Cluster>();
        let taints =
            cluster.iter().flat_map(|cluster| &cluster.spec.taints).filter(|taint| taint.key != Cluster::cordon().key);
        let lease = cluster.and_then(|cluster| Table::first(opened).get(&cluster.lease()?));
        ClusterStatus {
            health,
            labels,
            heartbeat: lease.and_then(lease::renewed),
            is_cordoned: cluster.is_some_and(|cluster| cluster.is_cordoned()),
            taints: taints.map(|taint| ClusterStatus::taint(&taint.key, &taint.value, &taint.effect)).collect(),
            conditions: None,
        }
    }

    /// Its bindings name the clusters too.
    fn gap(&self, _: &State) -> Option<Gap> {
        None
    }

    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
        if rollout.kind.is_policy() {
            return picks::of(moment, rollout, clusters);
        }
        let Ok(analysis) = Analysis::of(moment, rollout) else { return Vec::new() };
        clusters.iter().map(|cluster| pick::of(&analysis, cluster)).collect()
    }

    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport> {
        let mut all = DriftReport::default();
        for report in each_binding(moment, rollout, drift::report) {
            all.groups.extend(report.groups);
            all.blind_spots.extend(report.blind_spots);
        }
        Some(all)
    }

    fn drift_visits(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Visit> {
        each_binding(moment, rollout, drift::visits).concat()
    }

    fn imprint(&self) -> Imprint {
        Imprint::WorkAnnotation
    }

    fn override_needs(&self, object: &Identity) -> Vec<Query> {
        vec![super::keeping::query(object)]
    }

    fn overrides_that_keep(
        &self,
        state: &State,
        _: &RolloutRef,
        cluster: &Name,
        kept: &[(Identity, Vec<FieldPatch>)],
    ) -> Result<Vec<serde_json::Value>, Problem> {
        Ok(kept.iter().map(|(object, patches)| super::keeping::policy(state, cluster, object, patches)).collect())
    }

    fn leases(&self) -> Vec<Key> {
        vec![lease::key(lease::KARMADA_CONTROLLER_MANAGER)]
    }

    /// It gathers each binding's status from its Works.
    fn last_write(&self, state: &State, rollout: &RolloutRef) -> Option<Time> {
        let bindings = state.table(Kind::KarmadaBinding).within(&rollout.key.namespace);
        bindings
            .chain(state.record(rollout.kind.kind(), &rollout.key))
            .filter_map(|one| one.meta().managers.reported)
            .max()
    }
}

/// Of the rollout's one binding, or of each of a policy's.
fn each_binding<T>(moment: Moment, rollout: &RolloutRef, answer: impl Fn(&Analysis) -> T) -> Vec<T> {
    let bindings = match rollout.kind.is_policy() {
        true => PolicyFamily::of(moment.state, &rollout.key).map(|policy| policy.own).unwrap_or_default(),
        false => vec![rollout.key.clone()],
    };
    bindings
        .into_iter()
        .map(karmada::rollout)
        .filter_map(|one| Some(answer(&Analysis::of(moment, &one).ok()?)))
        .collect()
}
