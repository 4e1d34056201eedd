//! The KubeFleet kinds that come in pairs, one cluster-scoped and one namespaced.

use crate::{
    api::{Kind, kubefleet::Placement},
    state::State,
};

pub const PLACEMENTS: &[Kind] = &[Kind::ClusterPlacement, Kind::Placement];
pub const BINDINGS: &[Kind] = &[Kind::ClusterBinding, Kind::Binding];
pub const OVERRIDES: &[Kind] = &[Kind::ClusterOverride, Kind::Override];

pub fn placements(state: &State) -> impl Iterator<Item = &Placement> {
    PLACEMENTS.iter().flat_map(|kind| state.all::<Placement>(*kind)).map(|placement| &**placement)
}
