//! KubeFleet's member clusters in the shared vocabulary.

use super::explain;
use crate::{
    api::{
        Kind, Name, Record, RolloutRef, Time,
        kubefleet::{Binding, Identity, Kinds, condition},
    },
    rollout::{ClusterStatus, Clusters, DriftReport, Moment, Pick},
    state::{Gap, State, kubefleet::Family},
};

pub struct MemberClusters;

impl Clusters for MemberClusters {
    fn kind(&self) -> Kind {
        Kind::MemberCluster
    }

    fn status(&self, record: &Record, now: Time) -> ClusterStatus {
        explain::cluster::status(record, now)
    }

    fn gap(&self, state: &State) -> Option<Gap> {
        state
            .feed(Kind::MemberCluster)
            .gap(Kind::MemberCluster)
            .filter(|_| state.feed(Kind::ClusterPlacement).has_data())
    }

    fn unavailable_workloads(&self, state: &State, rollout: &RolloutRef, cluster: &Name) -> Vec<Identity> {
        let bindings = state
            .children::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key)
            .filter(|binding| binding.cluster() == cluster);
        let failed = bindings.flat_map(|binding| &binding.status.failed_placements);
        failed
            .filter(|failed| failed.condition.name == condition::AVAILABLE)
            .map(|failed| failed.identity.clone())
            .collect()
    }

    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
        let Ok(family) = Family::of(moment.state, &rollout.key) else { return Vec::new() };
        explain::pick::of(&family, clusters, moment.now)
    }

    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport> {
        Some(explain::drift::report(moment, rollout))
    }
}
