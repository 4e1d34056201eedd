//! The part of a system whose targets are member clusters.

use crate::{
    api::{Key, Kind, Name, Record, RolloutRef, Time, member::Visit},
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

    /// What to ask the members for a drift report, where the hub itself compares nothing.
    fn drift_visits(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Visit>;

    /// The Leases that its hub's controller renews, by which that is known to be running.
    fn leases(&self) -> Vec<Key>;

    /// When its hub's controller last wrote anything else that shows it to be running.
    fn last_write(&self, state: &State, rollout: &RolloutRef) -> Option<Time>;
}
