//! Reads what an action needs, and asks the system what it would write.

use std::sync::Arc;

use super::{
    mandate::Mandate,
    ownership,
    reading::{STUCK_AFTER, read, read_evidence},
    undo,
};
use crate::{
    api::{Name, Problem, RolloutRef, text},
    cluster::{Clock, Freshness, Members, Reader},
    observe,
    rollout::{Action, Moment, Proposal, Report, Request, TargetState, review},
    state::{Scope, State},
    systems,
};

/// Works out what an action would do. It has no writer, so it works on a dump too.
#[derive(Clone)]
pub struct Planner {
    pub reader: Arc<dyn Reader>,
    pub members: Arc<dyn Members>,
    pub clock: Clock,
    pub user: String,
    pub mandate: Mandate,
}

impl Planner {
    pub fn request(&self, action: &Action, id: Name) -> Request {
        Request { action: action.clone(), by: self.user.clone(), id, now: self.clock.now() }
    }

    pub async fn preview(&self, rollout: &RolloutRef, action: &Action) -> Result<Proposal, Problem> {
        self.plan(rollout, &self.request(action, new_id()), Freshness::Cached).await
    }

    /// From a state that is at hand, as for many rollouts at once. It lacks the notes that take more reads.
    pub fn plan_from(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let mut proposal = systems::of(rollout).propose(state, rollout, request)?;
        self.mandate.apply(
            Moment { state, now: request.now, stuck_after: STUCK_AFTER },
            rollout,
            request,
            &mut proposal,
        )?;
        Ok(proposal)
    }

    pub async fn plan(
        &self,
        rollout: &RolloutRef,
        request: &Request,
        freshness: Freshness,
    ) -> Result<Proposal, Problem> {
        let (reader, system, now) = (&*self.reader, systems::of(rollout), request.now);
        let mut state = read(reader, rollout, freshness, now).await?;
        let goes_on = !matches!(request.action, Action::Pause(_) | Action::Undo { .. });
        if goes_on {
            observe::gather(&mut state, reader, &Scope::One(rollout.clone()), freshness, now, STUCK_AFTER).await;
        }
        let evidence = system.action_evidence(&state, rollout, &request.action);
        read_evidence(&mut state, reader, evidence, now).await;
        if let Action::Undo { to, prune } = request.action {
            let mut proposal = undo::plan(&mut state, reader, &*self.members, rollout, request, (to, prune)).await?;
            self.mandate.apply(
                Moment { state: &state, now, stuck_after: STUCK_AFTER },
                rollout,
                request,
                &mut proposal,
            )?;
            return Ok(proposal);
        }
        let mut proposal = self.plan_from(&state, rollout, request)?;
        let Some(own) = proposal.own_write().or(proposal.writes.first()).cloned() else { return Ok(proposal) };
        // A new run ships a revision of its own, which need not be the one that fails.
        if goes_on && !matches!(request.action, Action::Start { .. }) {
            let report = system.report(Moment { state: &state, now, stuck_after: STUCK_AFTER }, rollout);
            proposal.notes.splice(..0, failure(&report));
            // Where it runs well somewhere, the fault is likelier the cluster's own.
            let is_proven = report.targets().any(|target| target.updated && target.state == TargetState::Ready);
            proposal.hazard = failure(&report).filter(|_| !is_proven);
        }
        if matches!(request.action, Action::Pause(_) | Action::Resume) {
            let object = reader.get(own.kind, &own.key).await.ok().flatten().unwrap_or_default();
            let rivals = text::some_of(ownership::rivals(&object, &own), 3);
            if !goes_on && !rivals.is_empty() {
                proposal.notes.push(format!("{rivals} manages these settings, and its next apply can undo the pause."));
            }
            proposal.gives_up_fields =
                goes_on && proposal.own_write().is_some() && ownership::is_applied_by_another(&object);
        }
        Ok(proposal)
    }
}

fn failure(report: &Report) -> Option<String> {
    let (failing, counts) = (review::failing(report), report.summary.counts?);
    (!failing.is_empty() && counts.updated < counts.total)
        .then(|| format!("The latest revision fails on {}, and this gives it to more.", text::some_of(failing, 3)))
}

pub fn new_id() -> Name {
    format!("{:016x}", fastrand::u64(..)).into()
}
