//! The part of a system in which a run moves a rollout, stage by stage.

use super::releases::Uptake;
use crate::{
    api::{Name, Problem, Query, RolloutRef},
    page::Page,
    rollout::{Moment, Objection, Proposal, Request, history::History},
    state::State,
};

pub trait StagedRuns: Sync {
    /// What its actions need in `State::evidence`.
    fn needs(&self, rollout: &RolloutRef) -> Vec<Query>;

    /// The run that drives it.
    fn page(&self, moment: Moment, rollout: &RolloutRef) -> Option<Page>;

    /// The strategies that a run of it can have.
    fn strategies(&self, rollout: &RolloutRef) -> Query;

    /// The strategy of its last run.
    fn last_strategy(&self, state: &State, rollout: &RolloutRef) -> Option<Name>;

    /// The UIDs of what an undo takes the place of, as in `ledger::Undo::supersedes`.
    fn superseded(&self, state: &State, rollout: &RolloutRef) -> Vec<Name>;

    /// Has the hub take a snapshot of what it holds now. `id` is the same at each call for one action.
    fn snapshot(
        &self,
        moment: Moment,
        history: &History,
        strategy: Option<&Name>,
        id: &Name,
    ) -> Result<Uptake, Problem>;

    /// For a promotion: refuses a strategy that a run would fail with, or that would never wait for a check.
    fn check_strategy(&self, state: &State, rollout: &RolloutRef, strategy: &Name) -> Result<(), Problem>;

    /// Without a revision, the run ships what is on the hub now.
    fn start(
        &self,
        moment: Moment,
        history: &History,
        strategy: &Name,
        revision: Option<&str>,
        request: &Request,
    ) -> Result<Proposal, Problem>;

    /// Whether the run under way ships what it was started for, to every cluster.
    fn check_run(&self, moment: Moment, rollout: &RolloutRef) -> Result<Option<Objection>, Problem>;
}
