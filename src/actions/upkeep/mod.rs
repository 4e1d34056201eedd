//! What is done to a cluster and not to one rollout's release: cordon, drain, rebalance, and putting a hand edit back.

mod cordon;
mod drain;
mod drift;
mod evacuation;
mod rebalance;

use std::collections::{BTreeMap, BTreeSet};

pub use drain::Drain;
pub use drift::HandEdits;
pub use rebalance::Rebalance;

use super::{Operator, Planner, dry_run::refused};
use crate::{
    api::{Failure, Name, Problem, RolloutRef, Write},
    cluster::Sequence,
    rollout::rehearsal::Rehearsal,
};

const ATTEMPTS: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Upkeep {
    Cordon(Name),
    Uncordon(Name),
    Drain(Drain),
    Rebalance(Rebalance),
    Revert(HandEdits),
}

/// All that it will do, worked out before anything is written.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    /// One sentence in the imperative, or why there is nothing to do.
    pub summary: String,
    /// The first of its writes. A drain's later ones depend on the controllers.
    pub writes: Vec<Write>,
    pub rehearsals: Vec<Rehearsal>,
    /// Whole sentences.
    pub notes: Vec<String>,
    /// The rollouts that it moves, in order.
    pub moves: Vec<RolloutRef>,
    /// Those that it leaves as they are, and why.
    pub left: BTreeMap<RolloutRef, String>,
    /// Whether `--force` would move some of those.
    pub can_be_forced: bool,
}

impl Outlook {
    pub fn has_work(&self) -> bool {
        !self.writes.is_empty() || !self.moves.is_empty()
    }
}

/// How it has ended.
#[derive(Debug, Clone, Default)]
pub struct Done {
    /// A whole sentence.
    pub summary: String,
    pub moved: Vec<RolloutRef>,
    pub left: BTreeMap<RolloutRef, String>,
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

/// Plans and writes until no write meets a conflict. It returns the writes that were made.
async fn write_afresh<Planning>(operator: &Operator, plan: impl Fn() -> Planning) -> Result<Vec<Write>, Problem>
where
    Planning: Future<Output = Result<Vec<Write>, Problem>>,
{
    let mut made = Vec::new();
    for _ in 0..ATTEMPTS {
        let (mut sequence, mut in_conflict) = (Sequence::default(), BTreeSet::new());
        for write in plan().await? {
            if in_conflict.contains(&write.key) {
                continue;
            }
            match sequence.write(&*operator.cluster.writer, &write).await {
                Ok(_) => made.push(write),
                Err(Failure::Conflict) => in_conflict.extend([write.key]),
                Err(failure) => return Err(refused(&write, &failure)),
            }
        }
        if in_conflict.is_empty() {
            return Ok(made);
        }
    }
    Err(Problem::new(format!("the objects kept changing through {ATTEMPTS} attempts"), "run it again in a moment"))
}
