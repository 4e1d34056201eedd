//! The part of a system whose targets are member clusters.

use crate::{
    api::{Identity, Kind, Name, Record, RolloutRef, Time},
    rollout::{ClusterStatus, DriftReport, Moment, Pick},
    state::{Gap, State},
};

pub trait Clusters: Sync {
    /// The kind of object that stands for a member cluster.
    fn kind(&self) -> Kind;

    /// `record` is of that kind.
    fn status(&self, record: &Record, now: Time) -> ClusterStatus;

    /// Why its clusters cannot be listed, where that hides something.
    fn gap(&self, state: &State) -> Option<Gap>;

    /// Why each of these clusters is picked for the rollout, or is not.
    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick>;

    /// `None` where the system does not compare members with the hub.
    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport>;

    /// The workloads whose pods on that cluster could say why they are unavailable.
    fn unavailable_workloads(&self, state: &State, rollout: &RolloutRef, cluster: &Name) -> Vec<Identity>;
}
