//! The part of a system whose targets are member clusters.

use crate::{
    api::{
        Identity, Key, Kind, Name, Problem, Query, Record, RolloutRef, Time,
        member::{Imprint, Visit, resolution::FieldPatch},
    },
    rollout::{ClusterStatus, DriftReport, Moment, Pick},
    state::{Gap, State, Table},
};

pub trait Clusters: Sync {
    /// The kind of object that stands for a member cluster.
    fn kind(&self) -> Kind;

    fn maintenance(&self) -> &'static dyn super::maintenance::Maintenance;

    /// `record` is of that kind. `opened` has a table for each of `Maintenance::screen_needs`, or is empty.
    fn status(&self, record: &Record, opened: &[&Table], now: Time) -> ClusterStatus;

    /// Why its clusters cannot be listed, where that hides something.
    fn gap(&self, state: &State) -> Option<Gap>;

    /// Why each of these clusters is picked for the rollout, or is not.
    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick>;

    /// `None` where the system does not compare members with the hub.
    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport>;

    /// What to ask the members for a drift report, where the hub itself compares nothing.
    fn drift_visits(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Visit>;

    /// What its hub leaves on a member.
    fn imprint(&self) -> Imprint;

    /// What `overrides_that_keep` needs in `State::evidence` for one object.
    fn override_needs(&self, object: &Identity) -> Vec<Query>;

    /// The overrides that apply these patches on one cluster, and on no other.
    fn overrides_that_keep(
        &self,
        state: &State,
        rollout: &RolloutRef,
        cluster: &Name,
        kept: &[(Identity, Vec<FieldPatch>)],
    ) -> Result<Vec<serde_json::Value>, Problem>;

    /// The Leases that its hub's controller renews, by which that is known to be running.
    fn leases(&self) -> Vec<Key>;

    /// When its hub's controller last wrote anything else that shows it to be running.
    fn last_write(&self, state: &State, rollout: &RolloutRef) -> Option<Time>;
}
