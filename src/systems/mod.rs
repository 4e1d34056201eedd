//! The three systems. Each has the same parts, and implements [`System`] for everything above.

pub mod karmada;
pub mod kruise;
pub mod kubefleet;

use crate::{
    api::{RolloutKind, RolloutRef},
    rollout::System,
};

pub const ALL: &[&dyn System] = &[&kubefleet::KubeFleet, &karmada::Karmada, &kruise::Kruise];

pub fn of(rollout: &RolloutRef) -> &'static dyn System {
    match rollout.kind {
        RolloutKind::ClusterPlacement | RolloutKind::Placement => &kubefleet::KubeFleet,
        RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding => &karmada::Karmada,
        RolloutKind::KarmadaPolicy | RolloutKind::KarmadaClusterPolicy => &karmada::KarmadaPolicy,
        RolloutKind::CloneSet => &kruise::Kruise,
    }
}
