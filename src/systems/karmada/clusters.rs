//! Karmada's clusters in the shared vocabulary.

use super::{
    explain::{analysis::Analysis, pick},
    policy::picks,
};
use crate::{
    api::{ConditionStatus, Identity, Kind, Name, Record, RolloutRef, Time, karmada::Cluster},
    rollout::{ClusterHealth, ClusterStatus, Clusters, DriftReport, Moment, Pick},
    state::{Gap, State},
};

pub struct Registered;

impl Clusters for Registered {
    fn kind(&self) -> Kind {
        Kind::KarmadaCluster
    }

    fn status(&self, record: &Record, _: Time) -> ClusterStatus {
        let ready = |cluster: &Cluster| cluster.status.conditions.get("Ready").map(|ready| ready.status);
        let health = match record.as_model::<Cluster>().map(|cluster| ready(cluster)) {
            Some(Some(ConditionStatus::True)) => ClusterHealth::Ready,
            Some(Some(ConditionStatus::False)) => ClusterHealth::NotReady,
            Some(_) => ClusterHealth::Unknown,
            None => ClusterHealth::Unreadable,
        };
        let labels = record.meta().labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        ClusterStatus { health, labels, ..ClusterStatus::default() }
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

    fn drift(&self, _: Moment, _: &RolloutRef) -> Option<DriftReport> {
        None
    }

    fn unavailable_workloads(&self, _: &State, _: &RolloutRef, _: &Name) -> Vec<Identity> {
        Vec::new()
    }
}
