//! Reads what an action needs, and asks the system what it would write.

use super::{
    ownership, pausing,
    reading::{Depth, Reading, read_evidence},
    requester::Requester,
    rules, undo, waves,
};
use crate::{
    api::{Name, Problem, RolloutRef, text},
    cluster::Freshness,
    observe::Sources,
    rollout::{Action, Objection, Proposal, Request, StepSize},
    state::State,
    systems,
};

/// The name of someone who only previews, and whose login has not been asked for.
pub const UNKNOWN_USER: &str = "(you)";

/// Stands in a preview for the id that an action is given when it is carried out.
const PREVIEW_ID: &str = "xxxxxxxxxxxxxxxx";

/// Works out what an action would do. It has no writer, so it works on a dump too.
#[derive(Clone)]
pub struct Planner {
    pub sources: Sources,
    pub user: String,
    pub requester: Requester,
}

impl Planner {
    pub fn request(&self, action: &Action, id: Name) -> Request {
        Request { action: action.clone(), by: self.user.clone(), id, now: self.sources.clock.now() }
    }

    pub async fn preview(&self, rollout: &RolloutRef, action: &Action) -> Result<Proposal, Problem> {
        self.plan(rollout, &self.request(action, PREVIEW_ID.into()), Freshness::Cached).await
    }

    /// As `preview`, with its consequences.
    pub async fn show(&self, rollout: &RolloutRef, action: &Action) -> Result<Proposal, Problem> {
        Ok(self.with_consequences(rollout, action, self.preview(rollout, action).await?).await)
    }

    pub async fn with_consequences(&self, rollout: &RolloutRef, action: &Action, mut proposal: Proposal) -> Proposal {
        if !proposal.writes.is_empty() {
            proposal.rehearsal = Some(self.sources.rehearse_action(rollout, action, &proposal).await);
        }
        proposal
    }

    /// From a state that is at hand, as for many rollouts at once. It lacks the notes that take more reads.
    pub fn plan_pause(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let mut proposal = systems::of(rollout).control().propose(state, rollout, request)?;
        pausing::keep_found(state, rollout, &mut proposal);
        self.requester.apply(state, rollout, request, &mut proposal)?;
        Ok(proposal)
    }

    pub async fn plan(
        &self,
        rollout: &RolloutRef,
        request: &Request,
        freshness: Freshness,
    ) -> Result<Proposal, Problem> {
        let mut proposal = match &request.action {
            Action::Pause(_) => {
                let mut state = self.sources.state(rollout, freshness).await?;
                let needs = systems::of(rollout).releases().found_needs(&state, rollout);
                read_evidence(&mut state, &*self.sources.reader, needs, request.now).await;
                self.plan_pause(&state, rollout, request)?
            }
            Action::Undo { to, prune } => {
                let mut reading = self.sources.read(rollout, Depth::Hub, freshness).await?;
                if undo::needs_members(&reading, to) {
                    reading = self.sources.read(rollout, Depth::Members, freshness).await?;
                }
                let mut proposal = undo::plan(&reading, request, to, *prune)?;
                if !proposal.writes.is_empty() {
                    self.requester.apply(&reading.state, rollout, request, &mut proposal)?;
                }
                proposal
            }
            Action::Step(_) | Action::Resume | Action::Approve | Action::Set(_) | Action::Start { .. } => {
                self.plan_going_on(&self.sources.read(rollout, Depth::Latest, freshness).await?, request)?
            }
        };
        self.add_ownership(&request.action, &mut proposal).await;
        Ok(proposal)
    }

    fn plan_going_on(&self, reading: &Reading, request: &Request) -> Result<Proposal, Problem> {
        let state = &reading.state;
        let rollout = reading.rollout();
        let mut proposal = match (&request.action, reading.system().staged_runs(state, rollout)) {
            (Action::Start { strategy, revision }, Some(staged)) => {
                staged.start(reading.moment(), reading.history()?, strategy, revision.as_deref(), request)?
            }
            (Action::Start { .. }, None) => return Err(Action::needs_external_placement()),
            (Action::Step(size), None) => plan_step(reading, size, request)?,
            _ => reading.system().control().propose(state, rollout, request)?,
        };
        if let Requester::Tag(tag) = &self.requester
            && !pausing::lift_tag(state, rollout, tag, &mut proposal)
        {
            return Ok(proposal);
        }
        if let Requester::Promotion(promoter) = &self.requester {
            promoter.check_release(reading)?;
        }
        if !proposal.writes.is_empty() {
            rules::apply(reading, &request.action, self.requester.named(), &mut proposal)?;
        }
        self.requester.apply(state, rollout, request, &mut proposal)?;
        Ok(proposal)
    }

    /// Who else manages the settings that a pause changes and a resume restores.
    async fn add_ownership(&self, action: &Action, proposal: &mut Proposal) {
        let is_pause = matches!(action, Action::Pause(_));
        let resumes = *action == Action::Resume || proposal.gives_up_fields;
        if !(is_pause || resumes) {
            return;
        }
        let Some(own) = proposal.own_write().or(proposal.writes.first()) else {
            return;
        };
        let object = self.sources.reader.get(own.kind, &own.key).await.ok().flatten().unwrap_or_default();
        let rivals = text::some_of(ownership::rivals(&object, own), 3);
        if is_pause && !rivals.is_empty() {
            proposal.notes.push(format!("{rivals} manages these settings, and its next apply can undo the pause."));
        }
        proposal.gives_up_fields =
            resumes && proposal.own_write().is_some() && ownership::is_applied_by_another(&object);
    }
}

/// The clusters that still run a release which was taken back go first, and past a budget that something else has spent.
fn plan_step(reading: &Reading, size: &StepSize, request: &Request) -> Result<Proposal, Problem> {
    let step = |size: StepSize| {
        let request = Request { action: Action::Step(size), ..request.clone() };
        reading.system().control().propose(&reading.state, reading.rollout(), &request)
    };
    let history = if reading.rollout().kind.targets_clusters() { reading.history.as_ref().ok() } else { None };
    let Some(history) = history else { return step(size.clone()) };
    let stranded: Vec<_> = history.stranded().into_iter().cloned().collect();
    let wanted = match size {
        StepSize::One | StepSize::Wave => &stranded,
        StepSize::Only(named) | StepSize::Forced(named) => named,
    };
    let mut going_back = waves::going_back(&reading.report, wanted, history.ledger.undo.as_ref());
    let is_way_back = match size {
        StepSize::One | StepSize::Wave => !going_back.is_empty(),
        StepSize::Only(named) | StepSize::Forced(named) => {
            going_back.len() == named.len() && named.iter().all(|name| stranded.contains(name))
        }
    };
    if !is_way_back {
        return step(size.clone());
    }
    if *size == StepSize::One {
        going_back.truncate(1);
    }
    let names = text::some_of(&going_back, 4);
    let mut proposal = step(StepSize::Forced(going_back))?;
    let went_past =
        proposal.objections.extract_if(.., |objection| matches!(objection, Objection::Budget(_))).count() > 0;
    let budget = if went_past { ", although other clusters have spent the budget" } else { "" };
    proposal.notes.insert(0, format!("This takes {names} off a release that was taken back{budget}."));
    Ok(proposal)
}

pub fn new_id() -> Name {
    format!("{:016x}", fastrand::u64(..)).into()
}
