//! The loops that `--reconcile` can name.

use crate::{
    api::RolloutKind,
    engine::{LeaseConfig, Loop},
    systems::{karmada::decide::Descheduler, kruise::decide::CloneSets, kubefleet::decide::hub::Hub},
};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LoopName {
    Kubefleet,
    Descheduler,
    Cloneset,
}

impl LoopName {
    pub fn rollout_kinds(self) -> &'static [RolloutKind] {
        match self {
            Self::Kubefleet => &[RolloutKind::ClusterPlacement, RolloutKind::Placement],
            Self::Descheduler => &[RolloutKind::KarmadaBinding],
            Self::Cloneset => &[RolloutKind::CloneSet],
        }
    }
}

/// Each loop once, however often it was named.
pub fn named(names: &[LoopName]) -> Vec<Loop> {
    let all = [
        (LoopName::Kubefleet, Loop::new("kubefleet", Hub::default()).under(LeaseConfig::KUBEFLEET)),
        (LoopName::Descheduler, Loop::new("descheduler", Descheduler).under(LeaseConfig::DESCHEDULER)),
        (LoopName::Cloneset, Loop::new("cloneset", CloneSets).under(LeaseConfig::CLONESET)),
    ];
    all.into_iter().filter(|(name, _)| names.contains(name)).map(|(_, chosen)| chosen).collect()
}
