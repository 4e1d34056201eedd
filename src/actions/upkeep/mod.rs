//! What is done to a cluster and not to one rollout's release: cordon, drain, rebalance, and putting a hand edit back.

mod cordon;
mod drain;
mod drift;
mod evacuation;
mod outlook;
mod rebalance;
mod writing;

pub use drain::Drain;
pub use drift::HandEdits;
pub use outlook::{Done, Outlook};
pub use rebalance::Rebalance;

use super::{Operator, Planner};
use crate::api::{Name, Problem};

#[derive(Debug, Clone, PartialEq)]
pub enum Upkeep {
    Cordon(Name),
    Uncordon(Name),
    Drain(Drain),
    Rebalance(Rebalance),
    Revert(HandEdits),
}

impl Upkeep {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Cordon(_) => "cordon",
            Self::Uncordon(_) => "uncordon",
            Self::Drain(_) => "drain",
            Self::Rebalance(_) => "rebalance",
            Self::Revert(_) => "revert",
        }
    }

    pub fn forced(self) -> Self {
        match self {
            Self::Drain(drain) => Self::Drain(Drain { force: true, ..drain }),
            Self::Rebalance(rebalance) => Self::Rebalance(Rebalance { force: true, ..rebalance }),
            other => other,
        }
    }

    /// Nothing is written.
    pub async fn preview(&self, planner: &Planner) -> Result<Outlook, Problem> {
        let sources = &planner.sources;
        match self {
            Self::Cordon(cluster) => cordon::preview(sources, cluster, cordon::Door::Closed).await,
            Self::Uncordon(cluster) => cordon::preview(sources, cluster, cordon::Door::Open).await,
            Self::Drain(drain) => drain.preview(sources).await,
            Self::Rebalance(rebalance) => rebalance.preview(sources).await,
            Self::Revert(edits) => edits.preview_revert(sources).await,
        }
    }

    /// Tries its first writes on the server, which stores nothing.
    pub async fn try_writes(&self, operator: &Operator, outlook: &Outlook) -> Result<(), Problem> {
        match self {
            Self::Revert(edits) => {
                super::dry_run::try_all(&*operator.member_writers.open(&edits.cluster).await?.writer, &outlook.writes)
                    .await
            }
            _ => operator.try_writes(&outlook.writes).await,
        }
    }

    /// Does what `outlook` has shown, and no more.
    pub async fn carry_out(&self, operator: &Operator, outlook: &Outlook) -> Result<Done, Problem> {
        match self {
            Self::Cordon(cluster) => cordon::set(operator, cluster, cordon::Door::Closed).await,
            Self::Uncordon(cluster) => cordon::set(operator, cluster, cordon::Door::Open).await,
            Self::Drain(drain) => drain.run(operator, outlook).await,
            Self::Rebalance(rebalance) => rebalance.run(operator, outlook).await,
            Self::Revert(edits) => edits.revert(operator, outlook).await,
        }
    }
}
