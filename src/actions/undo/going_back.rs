//! The rounds of an undo once the hub's objects are restored: moving the targets back, and closing the record.

use std::collections::BTreeSet;

use super::{fields, standing::about};
use crate::{
    actions::{annotations::edit_ledger, reading::Reading, waves},
    api::{Name, Problem, Write, command, ledger::Undo, manifest::is_job, next_step, text},
    rollout::{Action, Phase, Proposal, Request, Target, TargetState, Uptake, Wait, history::History, release::Form},
};

struct WayBack<'a> {
    reading: &'a Reading,
    history: &'a History,
    undo: &'a Undo,
    request: &'a Request,
}

pub fn plan(reading: &Reading, history: &History, undo: &Undo, request: &Request) -> Result<Proposal, Problem> {
    WayBack { reading, history, undo, request }.plan()
}

impl WayBack<'_> {
    fn writing(&self, summary: &str, writes: Vec<Write>) -> Result<Proposal, Problem> {
        let summary = format!("Go on taking {} back to {}: {summary}", self.history.rollout, self.undo.to.name);
        Ok(Proposal { writes, continues: true, ..about(self.reading, summary)? })
    }

    fn waiting(&self, wait: Wait) -> Result<Proposal, Problem> {
        let summary = format!("The undo of {} has not finished. {}", self.history.rollout, wait.sentence());
        Ok(Proposal { waits_for: Some(wait), ..about(self.reading, summary)? })
    }

    fn plan(&self) -> Result<Proposal, Problem> {
        let Self { reading, history, undo, .. } = *self;
        let state = &reading.state;
        let rollout = reading.rollout();
        let handing_back = fields::hand_back(reading);
        if !handing_back.is_empty() {
            return self.writing("hand the restored fields back", handing_back);
        }
        let staged = reading.system().staged_runs(state, rollout);
        if staged.is_none() && reading.report.summary.phase != Phase::Paused {
            return self.close(self.left_to_controller(), Vec::new());
        }
        let mut tidying = Vec::new();
        if let Some(staged) = staged {
            match staged.snapshot(reading.moment(), history, staged.last_strategy(state, rollout).as_ref(), &undo.id)? {
                Uptake::Awaited { what, writes } if writes.is_empty() => return self.waiting(Wait::Controller(what)),
                Uptake::Awaited { writes, .. } => return self.writing("have the hub take a snapshot", writes),
                Uptake::Done { revision, .. } if revision != undo.snapshot => {
                    let mut proposal = self.writing("record its snapshot", Vec::new())?;
                    edit_ledger(state, rollout, &mut proposal, |ledger| {
                        ledger.undo.iter_mut().for_each(|undo| undo.snapshot = revision)
                    });
                    return Ok(proposal);
                }
                Uptake::Done { tidying: runs, .. } => tidying = runs,
            }
        }
        let is_unsnapshotted = staged.is_none() && history.current()?.form == Form::Pending;
        if let Some(what) =
            reading.pending().or(is_unsnapshotted.then(|| "the restored objects have no revision yet".to_owned()))
        {
            return self.waiting(Wait::Controller(what));
        }

        let left = self.left()?;
        if self.can_leave_to_controller(&left) {
            return self.close(self.left_to_controller(), tidying);
        }
        let released = reading.system().control().released(state, rollout);
        let held: Vec<_> = left.iter().filter(|name| !released.contains(name)).cloned().collect();
        if !held.is_empty() {
            return self.send(&held);
        }
        // A hold that returned before the restored content had been applied would keep it out.
        let is_arriving = |target: &&Target| {
            let is_applying = undo.targets.contains(&target.name) && target.state == TargetState::InFlight;
            released.contains(&target.name)
                && target.state != TargetState::Unknown
                && (left.contains(&target.name) || is_applying)
        };
        let arriving = text::some_of(reading.report.present().filter(is_arriving).map(|target| &target.name), 4);
        if !arriving.is_empty() {
            return self.waiting(Wait::Targets(format!("{arriving} to go back")));
        }
        if !undo.targets.is_empty() && reading.system().control().is_between_targets(&reading.report.summary) {
            return self.waiting(Wait::Targets("the last pods to go back".to_owned()));
        }
        let rest = if staged.is_some() { self.on_same_content()? } else { Vec::new() };
        if !rest.is_empty() {
            return self.send_back(&rest);
        }
        self.close(self.standing_of_targets(), tidying)
    }

    /// The targets that still have what was taken back.
    fn left(&self) -> Result<BTreeSet<Name>, Problem> {
        let is_back = self.history.targets_of(&self.history.current()?.digest);
        let stranded = self.history.stranded();
        let present = self.reading.report.present().filter(|target| !target.updated && !target.is_unscheduled);
        let had_it =
            present.filter(|target| self.undo.targets.contains(&target.name) || stranded.contains(&target.name));
        Ok(had_it.map(|target| &target.name).filter(|name| !is_back.contains(name)).cloned().collect())
    }

    /// The controller does as well as we would if it has only these to move, and nothing else spends its budget.
    fn can_leave_to_controller(&self, left: &BTreeSet<Name>) -> bool {
        let mut others = self.reading.report.present().filter(|target| !left.contains(&target.name));
        let has_dead = self
            .reading
            .report
            .present()
            .any(|target| target.state == TargetState::Unknown && !target.lacks_only_health());
        let is_plain = others.all(|target| target.updated && target.state != TargetState::Failed);
        self.undo.resumes && self.history.rollout.kind.targets_clusters() && !left.is_empty() && is_plain && !has_dead
    }

    /// With no run to do it, a cluster that kept the earlier release must be pointed at the snapshot that has it now.
    fn on_same_content(&self) -> Result<Vec<Name>, Problem> {
        let current = self.history.current()?;
        let Some(to) = self.history.find(&self.undo.to) else { return Ok(Vec::new()) };
        let only_loses_jobs = to
            .content
            .differences(&current.content)
            .iter()
            .all(|one| one.to.is_none() && one.from.as_ref().is_some_and(is_job));
        let has_it = self.history.targets_of(&to.digest);
        let has_current = self.history.targets_of(&current.digest);
        let outdated = self.reading.report.present().filter(|target| !target.updated && !target.is_unscheduled);
        let same = outdated
            .filter(|target| has_current.contains(&target.name) || (only_loses_jobs && has_it.contains(&target.name)));
        Ok(same.map(|target| target.name.clone()).collect())
    }

    fn send(&self, held: &[Name]) -> Result<Proposal, Problem> {
        let Self { reading, undo, .. } = *self;
        if !reading.rollout().kind.targets_clusters() {
            // A CloneSet's controller keeps to its own budget, and says why no pod can go yet.
            return self
                .send_back(held)
                .or_else(|problem| self.waiting(Wait::Targets(format!("the next pod: {}", problem.cause))));
        }
        let going = waves::going_back(&reading.report, held, Some(undo));
        if !going.is_empty() {
            return self.send_back(&going);
        }
        let spending = waves::spending_on_the_way_back(&reading.report, Some(undo));
        if spending.iter().any(|target| target.state != TargetState::Failed) {
            let names = text::some_of(spending.iter().map(|target| &target.name), 4);
            return self.waiting(Wait::Targets(format!("{names} to be ready again")));
        }
        let failed = text::some_of(spending.iter().map(|target| &target.name), 4);
        let held = text::some_of(held, 4);
        Err(Problem::new(
            format!("{} fails on {failed}, which was ready before, so it is not given to {held}", undo.to.name),
            next_step!["see ", command!("rollscope why {}", reading.rollout())],
        ))
    }

    fn send_back(&self, targets: &[Name]) -> Result<Proposal, Problem> {
        let Self { reading, undo, request, .. } = *self;
        let control = reading.system().control();
        let sent = control.send_back(reading.moment(), reading.rollout(), targets, undo.snapshot, request)?;
        if let Some(wait) = sent.waits_for {
            return self.waiting(wait);
        }
        if sent.writes.is_empty() {
            return self.waiting(Wait::Controller(format!("{} cannot be moved yet", text::some_of(targets, 4))));
        }
        let summary = format!("Give {} {} again", text::some_of(&sent.moves, 4), undo.to.name);
        Ok(Proposal { summary, objections: Vec::new(), notes: Vec::new(), leaks: Vec::new(), continues: true, ..sent })
    }

    fn left_to_controller(&self) -> String {
        format!(
            "The hub has {} again, and its controller is taking the targets back. `rollscope wait {}` follows that.",
            self.undo.to.name, self.history.rollout
        )
    }

    fn standing_of_targets(&self) -> String {
        let sent: Vec<_> =
            self.reading.report.present().filter(|target| self.undo.targets.contains(&target.name)).collect();
        let unready = text::some_of(sent.iter().filter(|target| !target.is_serving()).map(|target| &target.name), 4);
        let name = &self.undo.to.name;
        if self.undo.targets.is_empty() {
            format!("The hub has {name} again. No target had the release that was taken back.")
        } else if unready.is_empty() {
            format!("Every target that had the bad release has been given {name} again.")
        } else {
            format!("Every target that had the bad release has been given {name} again. Not ready yet: {unready}.")
        }
    }

    /// Lifts the undo's own pause, or holds again the targets that it has let go.
    fn close(&self, remark: String, tidying: Vec<Write>) -> Result<Proposal, Problem> {
        let Self { reading, history, undo, request } = *self;
        let state = &reading.state;
        let rollout = reading.rollout();
        let control = reading.system().control();
        let is_paused_by_us = control.pause(state, rollout).is_some() && reading.report.summary.phase == Phase::Paused;
        let propose = |action| control.propose(state, rollout, &Request { action, ..request.clone() });
        let mut proposal = about(reading, format!("Finish the undo of {rollout}"))?;
        proposal.notes.push(remark);
        if is_paused_by_us && undo.resumes {
            let resume = propose(Action::Resume)?;
            if let Some(wait) = resume.waits_for {
                return self.waiting(wait);
            }
            let Proposal { writes, fences, wake_up, moves, .. } = resume;
            proposal = Proposal { writes, fences, wake_up, moves, gives_up_fields: true, ..proposal };
        } else if is_paused_by_us {
            proposal.writes = propose(Action::pause(""))?.writes;
            proposal.notes.push("It stays paused until you resume it.".to_owned());
        }
        proposal.tidying = tidying;
        let result = history.current()?.id();
        edit_ledger(state, rollout, &mut proposal, |ledger| {
            ledger.earlier = None;
            ledger.undo.iter_mut().for_each(|undo| {
                undo.marks.clear();
                undo.result = Some(result.clone());
            });
        });
        Ok(proposal)
    }
}
