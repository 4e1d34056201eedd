//! Pausing or resuming many rollouts: the urgent ones first, the rest at a pace that the hub can bear.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};

use super::{
    Operator, Outcome,
    propose::{Planner, new_id},
};
use crate::{
    api::{Key, LabelSelector, Name, Problem, RolloutRef, text},
    rollout::{Action, Code, Moment, Phase, Proposal, Report, Summary, TargetState},
    state::State,
    systems,
};

/// Each write makes the stock hub reschedule a placement, so those that can wait are this far apart.
const SPACING: Duration = Duration::from_millis(50);
const AT_ONCE: usize = 16;

/// What an action would do to one rollout.
pub struct Plan {
    pub rollout: RolloutRef,
    pub proposal: Result<Proposal, Problem>,
    /// It is in motion, so its pause goes first and at once.
    pub is_urgent: bool,
}

/// Which rollouts are meant. An empty one means all.
#[derive(Default)]
pub struct Selection {
    pub labels: Option<LabelSelector>,
    /// Those with a target on any of these.
    pub clusters: Vec<Name>,
    /// The tag of their pause.
    pub tag: Option<String>,
}

impl Selection {
    pub fn covers(&self, state: &State, report: &Report) -> bool {
        let rollout = &report.summary.rollout;
        self.labels.as_ref().is_none_or(|selector| state.label_sets(rollout).iter().any(|set| selector.matches(set)))
            && (self.clusters.is_empty()
                || rollout.kind.targets_clusters()
                    && report.targets().any(|target| self.clusters.contains(&target.name)))
            && self.tag.as_ref().is_none_or(|tag| report.summary.has_tag(tag))
    }
}

/// Plans a pause of each from one reading of the hub, the urgent ones first.
pub fn plan_pauses<'a>(
    planner: &Planner,
    state: &State,
    summaries: impl IntoIterator<Item = &'a Summary>,
    action: &Action,
) -> Vec<Plan> {
    let mut summaries: Vec<_> = summaries.into_iter().collect();
    summaries.sort_by_key(|summary| {
        (summary.phase == Phase::Complete, !matches!(summary.phase, Phase::Progressing | Phase::Waiting))
    });
    let plan = |summary: &Summary| {
        let rollout = &summary.rollout;
        let proposal = planner.plan_pause(state, rollout, &planner.request(action, new_id()));
        let proposal = match state.record(rollout.kind.kind(), &rollout.key) {
            _ if proposal.is_ok() || systems::of(rollout).control().can_be_held(state, rollout) => proposal,
            Some(own) => proposal.or_else(|problem| Ok(Proposal::new(own.kind, own.meta(), problem.cause))),
            None => proposal,
        };
        Plan { rollout: rollout.clone(), proposal, is_urgent: summary.phase != Phase::Complete }
    };
    summaries.into_iter().map(plan).collect()
}

impl Operator {
    /// Goes on past a failure. Each result comes as soon as it is known.
    pub fn pause_each<'a>(
        &'a self,
        plans: Vec<Plan>,
        action: &'a Action,
    ) -> impl Stream<Item = (RolloutRef, Result<Outcome, Problem>)> + Send + 'a {
        let paced = stream::iter(plans).then(|plan| async {
            if !plan.is_urgent && plan.proposal.as_ref().is_ok_and(|proposal| !proposal.writes.is_empty()) {
                tokio::time::sleep(SPACING).await;
            }
            plan
        });
        let send = move |Plan { rollout, proposal, .. }| async move {
            let outcome = match proposal {
                Ok(proposal) if proposal.writes.is_empty() => Ok(Outcome::Done { proposal, remarks: Vec::new() }),
                Ok(proposal) => self.carry_out_planned(&rollout, action.clone(), proposal).await,
                Err(problem) => Err(problem),
            };
            (rollout, outcome)
        };
        paced.map(send).buffer_unordered(AT_ONCE)
    }

    /// Each is read afresh, as a resume moves targets. Without `force`, one whose revision is failing stays paused.
    pub fn resume_each(
        &self,
        rollouts: Vec<RolloutRef>,
        force: bool,
    ) -> impl Stream<Item = (RolloutRef, Result<Outcome, Problem>)> + Send + '_ {
        let paced = stream::iter(rollouts).then(|rollout| async {
            tokio::time::sleep(SPACING).await;
            rollout
        });
        let send = move |rollout: RolloutRef| async move {
            let outcome = match self.carry_out(&rollout, Action::Resume, None).await {
                Ok(Outcome::Changed(proposal)) => {
                    match proposal.objections.iter().find(|one| !force || !one.yields_to_force()) {
                        None => self.carry_out(&rollout, Action::Resume, Some(proposal)).await,
                        Some(objection) => Err(Problem::new(
                            format!("it stays paused. {}", objection.words().trim_end_matches('.')),
                            objection.next_step(&rollout),
                        )),
                    }
                }
                outcome => outcome,
            };
            (rollout, outcome)
        };
        paced.map(send).buffer_unordered(AT_ONCE / 4)
    }
}

/// Why a rollout that should be paused can still change what runs.
pub fn still_moves(moment: Moment, report: &Report) -> Option<String> {
    let summary = &report.summary;
    let leak = summary
        .causes
        .iter()
        .find(|cause| matches!(cause.code, Code::PauseLeaks | Code::PauseOverridden | Code::ReplicasOnHeldCluster));
    let in_flight = report.targets().filter(|target| target.updated && target.state == TargetState::InFlight);
    let in_flight = text::some_of(in_flight.map(|target| &target.name), 4);
    match leak {
        Some(leak) => Some(leak.title.clone()),
        None if !in_flight.is_empty() => Some(format!("the update of {in_flight} had begun, and goes on")),
        None if summary.phase == Phase::Paused || summary.pause().is_some() => None,
        None if summary.causes.iter().any(|cause| cause.code == Code::RunNotStarted) => None,
        None => systems::of(&summary.rollout)
            .control()
            .can_be_held(moment.state, &summary.rollout)
            .then(|| "it is not paused".to_owned()),
    }
}

/// Whether the hub knows of a cluster. A misspelt one would leave its rollouts running, in silence.
pub fn is_known(moment: Moment, cluster: &Name) -> bool {
    let state = moment.state;
    let mut kinds = systems::ALL.iter().filter_map(|system| Some(system.clusters()?.kind()));
    let has_target = |rollout: &RolloutRef| {
        systems::of(rollout).report(moment, rollout).targets().any(|target| target.name == *cluster)
    };
    kinds.any(|kind| state.record(kind, &Key::global(cluster)).is_some()) || state.rollouts().iter().any(has_target)
}
