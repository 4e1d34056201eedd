//! Everything that the screens, commands and actions may ask of a system: a small core, and the parts that it hands out.

mod clusters;
mod control;
mod maintenance;
mod own_loop;
mod rehearsals;
mod releases;
mod staged_runs;

pub use clusters::Clusters;
pub use control::{Control, Escape, UndoHold, WakeUp};
pub use maintenance::{Evacuation, EvictionStep, Maintenance, Replacement, Shares};
pub use own_loop::OwnLoop;
pub use rehearsals::Rehearsals;
pub use releases::{MemberAnswer, MemberQuestion, Releases, Uptake};
use serde_json::{Map, Value};
pub use staged_runs::StagedRuns;

use super::{
    Code, Forecast, Moment, Phase, Report, Summary, TargetDetail, Versions, WhatIf, WorkDetail, ledger_causes,
    promotion, review,
};
use crate::{
    api::{Name, Query, RolloutKind, RolloutRef, Time, Write, lease, ledger::Ledger, promotion::Promotion},
    page::Page,
    state::{State, Table},
};

/// How many rollouts are being judged, which decides how much may be read for each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RolloutCount {
    /// It is one of many.
    Many,
    /// It is one of a few, so its objects on the hub are compared too.
    Few,
    /// A command was asked about it by name.
    One,
}

/// Something about one rollout that takes more than summaries to show.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Versions,
    /// By `Target::id`.
    Work(Name),
    /// From what this target or revision holds to the latest. Without one, from the oldest revision in use.
    Changes(Option<Name>),
    /// Earlier policies.
    History,
}

/// An item of `rollscope plan`.
#[derive(Debug, Clone, Default)]
pub struct PlanReport {
    pub writes: Vec<Write>,
    /// The system's own keys, such as `rollout`. A key whose data is missing is `null`.
    pub fields: Map<String, Value>,
}

/// A system implements every method that has no body.
pub trait System: Sync {
    /// The system's own account of a rollout. Callers want `report`.
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report;

    /// The evidence that only this system needs. Callers want `evidence`.
    fn own_evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query>;

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport;

    /// Runs the real decision forward on a copy. `None` where the system has no waves to show.
    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast>;

    /// The settings that a what-if can change, with their present values.
    fn settings(&self, state: &State, rollout: &RolloutRef) -> WhatIf;

    /// The full objects that a part needs. They are watched only while it is on screen.
    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query>;

    /// Here and below, `opened` has one table for each query that `needs` gave for that part, in that order.
    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions;

    fn work(&self, moment: Moment, rollout: &RolloutRef, target: &Name, opened: &[&Table]) -> WorkDetail;

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page;

    /// What stands beside its releases: earlier policies, or its bindings.
    fn history(&self, _moment: Moment, _rollout: &RolloutRef, _opened: &[&Table]) -> Page {
        Page::default()
    }

    /// `None` if there is no such target, or it cannot be read.
    fn target(&self, moment: Moment, rollout: &RolloutRef, target: &Name) -> Option<TargetDetail>;

    fn control(&self) -> &'static dyn Control;

    fn releases(&self) -> &'static dyn Releases;

    fn rehearsals(&self) -> &'static dyn Rehearsals;

    /// `None` where its targets are not clusters.
    fn clusters(&self) -> Option<&'static dyn Clusters>;

    /// `None` unless only a staged run can move this rollout.
    fn staged_runs(&self, state: &State, rollout: &RolloutRef) -> Option<&'static dyn StagedRuns>;

    /// `None` where rollscope cannot take the place of the controller that moves its rollouts.
    fn own_loop(&self) -> Option<&'static dyn OwnLoop>;

    fn report(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        let mut report = review::reviewed(moment, |moment| self.assess(moment, rollout));
        let signatures = self.control().pause(moment.state, rollout).map(|pause| pause.signatures());
        report.summary.pauses = signatures.unwrap_or_default();
        let Some((kind, holder)) = self.control().holder(moment.state, rollout) else { return report };
        if let Some(found) = Promotion::read(holder) {
            let policy = RolloutKind::POLICIES.into_iter().find(|policy| policy.kind() == kind);
            let whole = policy.map(|kind| RolloutRef { kind, key: holder.key() });
            promotion::add(&mut report.summary, found, whole, moment.now);
        }
        if let Ok(ledger) = Ledger::read(holder) {
            let latest = || self.releases().latest_source(moment.state, rollout);
            ledger_causes::add(&mut report.summary, &ledger, latest);
        }
        report
    }

    /// What `State::evidence` should hold for this rollout. A report is made without it too, and says less.
    fn evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query> {
        let is_in_trouble = match summary.phase {
            Phase::Stuck => true,
            Phase::Complete | Phase::Unknown => false,
            _ => rollout_count == RolloutCount::One,
        };
        let events = is_in_trouble.then(|| Query::events_about(&summary.rollout.key));
        let awaits_controller =
            summary.phase == Phase::Stuck && summary.has_cause(&[Code::ControllerIdle, Code::NotApplied]);
        let may_hide_edit = rollout_count == RolloutCount::One && summary.has_cause(&[Code::NotChecked]);
        let leases = self.clusters().filter(|_| awaits_controller || may_hide_edit).map(|clusters| clusters.leases());
        let leases = leases.iter().flatten().map(lease::query);
        events.into_iter().chain(leases).chain(self.own_evidence(moment, summary, rollout_count)).collect()
    }

    /// The latest time at which the hub's controller is known to have been running.
    fn sign_of_controller(&self, state: &State, rollout: &RolloutRef) -> Option<Time> {
        let clusters = self.clusters()?;
        review::last_renewal(state, &clusters.leases()).max(clusters.last_write(state, rollout))
    }
}
