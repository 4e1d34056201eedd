//! KubeFleet's member clusters in the shared vocabulary.

use super::explain;
use crate::{
    api::{
        Identity, Key, Kind, Name, Problem, Query, Record, RolloutRef, Time,
        kubefleet::MemberCluster,
        lease,
        member::{Imprint, Visit, resolution::FieldPatch},
    },
    rollout::{ClusterStatus, Clusters, DriftReport, Maintenance, Moment, Pick},
    state::{Gap, State, Table, kubefleet::Family},
};

pub struct MemberClusters;

impl Clusters for MemberClusters {
    fn kind(&self) -> Kind {
        Kind::MemberCluster
    }

    fn maintenance(&self) -> &'static dyn Maintenance {
        &super::maintenance::Evictions
    }

    fn status(&self, record: &Record, _: &[&Table], now: Time) -> ClusterStatus {
        explain::cluster::status(record, now)
    }

    fn gap(&self, state: &State) -> Option<Gap> {
        if state.feed(Kind::ClusterPlacement).has_data() {
            state.feed(Kind::MemberCluster).gap(Kind::MemberCluster)
        } else {
            None
        }
    }

    fn drift_visits(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Visit> {
        explain::targets::report(moment, rollout).visits
    }

    fn imprint(&self) -> Imprint {
        Imprint::AppliedWork
    }

    fn override_needs(&self, object: &Identity) -> Vec<Query> {
        vec![super::keeping::query(object)]
    }

    fn overrides_that_keep(
        &self,
        state: &State,
        rollout: &RolloutRef,
        cluster: &Name,
        kept: &[(Identity, Vec<FieldPatch>)],
    ) -> Result<Vec<serde_json::Value>, Problem> {
        super::keeping::overrides(state, rollout, cluster, kept)
    }

    fn leases(&self) -> Vec<Key> {
        vec![lease::key(lease::HUB_AGENT), lease::key(lease::OWN_KUBEFLEET)]
    }

    /// The hub agent copies each heartbeat to its MemberCluster.
    fn last_write(&self, state: &State, rollout: &RolloutRef) -> Option<Time> {
        let family = Family::of(state, &rollout.key).ok()?;
        let own = family.bindings.iter().map(|binding| &binding.meta).chain([&family.placement.meta]);
        let heartbeats = state.all::<MemberCluster>(Kind::MemberCluster).map(|member| member.last_heartbeat());
        own.map(|meta| meta.managers.reported).chain(heartbeats).max().flatten()
    }

    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
        let Ok(family) = Family::of(moment.state, &rollout.key) else { return Vec::new() };
        explain::pick::of(&family, clusters, moment.now)
    }

    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport> {
        Some(explain::drift::report(moment, rollout))
    }
}
