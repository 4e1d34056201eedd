//! Everything that the screens, commands and actions may ask of a system.

use serde_json::{Map, Value};

use super::Moment;
use super::{
    Action,
    history::{KeptRevision, MemberHistory, Undoing},
};
use super::{
    ClusterStatus, DriftReport, Forecast, Proposal, Report, Request, Summary, TargetDetail, Versions, WhatIf,
    WorkDetail,
};
use super::{Phase, Pick, promotion, review};
use crate::{
    api::{
        Kind, Meta, Name, Problem, Query, Record, RolloutRef, Time, Write, kubefleet::Identity, pause::Pause,
        promotion::Promotion,
    },
    page::Page,
    state::{Gap, State, Table},
};

/// How much may be read to judge one rollout.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scrutiny {
    /// It is one of many.
    Glance,
    /// A command was asked about it by name.
    Close,
}

/// Something about one rollout that takes more than summaries to show.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Versions,
    /// By `Target::id`.
    Work(Name),
    /// From what this target or revision holds to the latest. Without one, from the oldest revision in use.
    Changes(Option<Name>),
    /// Earlier policies or revisions.
    History,
}

/// An item of `rollscope plan`.
#[derive(Debug, Clone, Default)]
pub struct PlanReport {
    pub writes: Vec<Write>,
    /// The system's own keys, such as `rollout`. A key whose data is missing is `null`.
    pub fields: Map<String, Value>,
}

/// The manifests of the revision to go back to.
pub struct PreviousManifests {
    pub revision: Name,
    /// The older revision that the current one repeats. Going back would then restore what was taken back.
    pub current_repeats: Option<u64>,
    pub manifests: Vec<Value>,
    /// Secrets, and anything that holds one.
    pub left_out: Vec<Identity>,
    /// In the latest revision and not in this one. Applying does not delete them.
    pub added_since: Vec<Identity>,
}

/// What to do about the `wake_up` writes of a proposal, judged from a fresh state.
#[derive(Debug, PartialEq)]
pub enum WakeUp {
    Send(Vec<Write>),
    /// The controller has not seen the action yet.
    Wait,
    /// The controller has moved by itself, or another target is next.
    NotNeeded,
}

/// Methods with a body are for what only some systems have.
pub trait System: Sync {
    /// The system's own account of a rollout. Callers want `report`.
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report;

    fn report(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        let mut report = review::reviewed(moment, |moment| self.assess(moment, rollout));
        report.summary.pause = self.pause(moment.state, rollout).map(|pause| Box::new(pause.signature()));
        if let Some(found) = self.holder(moment.state, rollout).and_then(|(_, meta)| Promotion::read(meta)) {
            promotion::add(&mut report.summary, found, moment.now);
        }
        report
    }

    /// The object that holds its pause and its promotion. `None` if nothing can hold it.
    fn holder<'a>(&self, state: &'a State, rollout: &RolloutRef) -> Option<(Kind, &'a Meta)> {
        state.record(rollout.kind.kind(), &rollout.key).map(|record| (record.kind, record.meta()))
    }

    /// A patch of the holder's metadata.
    fn annotate(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        self.holder(state, rollout).map(|(kind, meta)| Write::patch(kind, meta, patch, reason))
    }

    /// The pause that rollscope made, whether or not it still holds.
    fn pause(&self, state: &State, rollout: &RolloutRef) -> Option<Pause> {
        self.holder(state, rollout).and_then(|(kind, meta)| Pause::read(kind, meta).ok()?)
    }

    /// Whether a pause has anything to act on.
    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        self.holder(state, rollout).is_some()
    }

    /// Why each of these clusters is picked for it, or is not. Empty where its targets are not clusters.
    fn picks(&self, _moment: Moment, _rollout: &RolloutRef, _clusters: &[Name]) -> Vec<Pick> {
        Vec::new()
    }

    /// What `State::evidence` should hold for this rollout. A report is made without it too, and says less.
    fn evidence(&self, moment: Moment, summary: &Summary, scrutiny: Scrutiny) -> Vec<Query> {
        let is_in_trouble = match summary.phase {
            Phase::Stuck => true,
            Phase::Complete | Phase::Unknown => false,
            _ => scrutiny == Scrutiny::Close,
        };
        let events = is_in_trouble.then(|| Query::events_about(&summary.rollout.key));
        events.into_iter().chain(self.own_evidence(moment, summary, scrutiny)).collect()
    }

    /// What only this system needs.
    fn own_evidence(&self, _moment: Moment, _summary: &Summary, _scrutiny: Scrutiny) -> Vec<Query> {
        Vec::new()
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport;

    /// Runs the real decision forward on a copy. `None` where the system has no waves to show.
    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast>;

    /// The loop of `--reconcile` that takes the place of the controller that moves its rollouts.
    fn own_loop(&self) -> Option<&'static str> {
        None
    }

    /// Whether a write of that loop is a move, or only bookkeeping. `None` leaves it to the general rule.
    fn changes_what_runs(&self, _write: &Write) -> Option<bool> {
        None
    }

    /// The settings that a what-if can change, with their present values.
    fn settings(&self, _state: &State, _rollout: &RolloutRef) -> WhatIf {
        WhatIf::default()
    }

    /// The full objects that a part needs. They are watched only while it is on screen.
    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query>;

    /// Here and below, `opened` has one table for each query that `needs` gave for that part, in that order.
    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions;

    fn work(&self, moment: Moment, rollout: &RolloutRef, target: &Name, opened: &[&Table]) -> WorkDetail;

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page;

    fn history(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Page;

    /// `None` if there is no such target, or it cannot be read.
    fn target(&self, moment: Moment, rollout: &RolloutRef, target: &Name) -> Option<TargetDetail>;

    /// Whether only a staged run can move it.
    fn takes_runs(&self, _state: &State, _rollout: &RolloutRef) -> bool {
        false
    }

    /// The staged run that drives it.
    fn run(&self, _moment: Moment, _rollout: &RolloutRef) -> Option<Page> {
        None
    }

    /// `None` where the system does not compare members with the hub.
    fn drift(&self, _moment: Moment, _rollout: &RolloutRef) -> Option<DriftReport> {
        None
    }

    /// The kind of object that stands for a member cluster.
    fn cluster_kind(&self) -> Option<Kind> {
        None
    }

    /// `record` is of `cluster_kind`.
    fn cluster_status(&self, _record: &Record, _now: Time) -> ClusterStatus {
        ClusterStatus::default()
    }

    /// Why its clusters cannot be listed, where that hides something.
    fn clusters_gap(&self, _state: &State) -> Option<Gap> {
        None
    }

    /// The workloads whose pods on that cluster could say why they are unavailable.
    fn unavailable_workloads(&self, _state: &State, _rollout: &RolloutRef, _cluster: &Name) -> Vec<Identity> {
        Vec::new()
    }

    /// The objects that hold its earlier manifests, where the hub keeps any.
    fn revisions(&self, _rollout: &RolloutRef) -> Option<Query> {
        None
    }

    /// `records` are the answer to `revisions`. `None` if no earlier revision is left.
    fn previous_manifests(
        &self,
        _state: &State,
        _rollout: &RolloutRef,
        _records: &[Record],
    ) -> Option<PreviousManifests> {
        None
    }

    /// The objects on the hub that hold its revisions.
    fn history_needs(&self, state: &State, rollout: &RolloutRef) -> Option<Query>;

    /// Whether its controller makes a revision of each edit, which an undo must wait for.
    fn keeps_revisions(&self) -> bool {
        true
    }

    /// Where to find its earlier revisions, if only the members keep them.
    fn member_history(&self, _moment: Moment, _rollout: &RolloutRef) -> Result<Option<MemberHistory>, Problem> {
        Ok(None)
    }

    /// `records` are one member's answer to `member_history`.
    fn member_revisions(&self, _moment: Moment, _rollout: &RolloutRef, _records: &[Record]) -> Vec<KeptRevision> {
        Vec::new()
    }

    /// `records` are the answer to `history_needs`.
    fn kept_revisions(&self, _moment: Moment, _rollout: &RolloutRef, _records: &[Record]) -> Vec<KeptRevision> {
        Vec::new()
    }

    /// The live objects that an undo changes. `undo` finds them in `State::evidence`.
    fn undo_needs(&self, _state: &State, _rollout: &RolloutRef, _undoing: &Undoing) -> Vec<Query> {
        Vec::new()
    }

    fn undo(
        &self,
        _state: &State,
        _rollout: &RolloutRef,
        _undoing: &Undoing,
        _request: &Request,
    ) -> Result<Proposal, Problem> {
        Err(Action::needs_history())
    }

    /// What an action must read besides what a report needs.
    fn action_needs(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Query> {
        Vec::new()
    }

    /// What an action needs in `State::evidence`.
    fn action_evidence(&self, _state: &State, _rollout: &RolloutRef, _action: &Action) -> Vec<Query> {
        Vec::new()
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem>;

    /// Writes that change nothing, and need the rights that a step needs besides those of a pause.
    fn writes_of_a_step(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Write> {
        Vec::new()
    }

    /// `overdue` says that the controller has had long enough to see the action.
    fn wake_up(&self, _state: &State, _rollout: &RolloutRef, _target: &Name, _overdue: bool, _now: Time) -> WakeUp {
        WakeUp::NotNeeded
    }

    /// Changes whenever a step would ship something else. `None` where only the targets can tell.
    fn latest_revision(&self, _state: &State, _rollout: &RolloutRef) -> Option<String> {
        None
    }

    /// Whether the controller is still carrying out the last step, although no target shows it.
    fn is_between_targets(&self, _summary: &Summary) -> bool {
        false
    }
}
