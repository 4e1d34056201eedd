//! On whose behalf an action is taken, and what that adds to its plan: conditions, and the promotion's record.

use serde_json::json;

use crate::{
    api::{
        Name, Operation, PROMOTION_MANAGER, Problem, RolloutRef, Write, command, next_step,
        pause::{Pause, Signature},
        promotion::{ANNOTATION, Promotion},
    },
    rollout::{Action, Moment, Proposal, Report, Request},
    state::State,
    systems,
};

#[derive(Debug, Clone, Default)]
pub enum Mandate {
    /// Someone asked for it by name. That stops any promotion.
    #[default]
    Person,
    /// It is for a pause with this tag, and no other.
    Tag(String),
    Promotion(Box<Promoter>),
}

/// What a promotion takes for granted when it acts.
#[derive(Debug, Clone)]
pub struct Promoter {
    /// Written with the action. `None` removes the record.
    pub record: Option<Promotion>,
    pub id: Name,
    /// Until it has written its own record: the id of the record, and the pause, that it found.
    pub found: Option<(Option<Name>, Option<Signature>)>,
    /// The revision that the action is meant for.
    pub revision: Option<String>,
    /// The action gives that revision to more targets, so each that has it must be among these.
    pub passed: Option<Vec<Name>>,
}

/// Changes whenever a step would ship something else.
pub fn revision(state: &State, report: &Report) -> String {
    let rollout = &report.summary.rollout;
    let release = report.release.as_ref().map(|release| release.revision.to_string());
    systems::of(rollout).latest_revision(state, rollout).into_iter().chain(release).collect::<Vec<_>>().join(" ")
}

pub fn promotion_in(state: &State, rollout: &RolloutRef) -> Option<Promotion> {
    systems::of(rollout).holder(state, rollout).and_then(|(_, meta)| Promotion::read(meta))
}

impl Mandate {
    /// The record is written to the object that guards the action, so neither can land without the other.
    pub fn apply(
        &self,
        moment: Moment,
        rollout: &RolloutRef,
        request: &Request,
        proposal: &mut Proposal,
    ) -> Result<(), Problem> {
        let (state, is_resume) = (moment.state, request.action == Action::Resume);
        let (pause, found) = (systems::of(rollout).pause(state, rollout), promotion_in(state, rollout));
        match self {
            Self::Promotion(promoter) => {
                promoter.check(moment, rollout)?;
                record(state, rollout, promoter.record.as_ref(), proposal);
                return Ok(());
            }
            Self::Tag(tag) if pause.as_ref().is_none_or(|pause| pause.tag != *tag) => {
                let subject = proposal.subject.clone();
                *proposal = Proposal::about(subject, format!("{rollout} has no pause with the tag {tag}"));
                return Ok(());
            }
            Self::Tag(_) => {}
            Self::Person => {
                let whose = pause.filter(|pause| is_resume && pause.by != request.by && !proposal.writes.is_empty());
                proposal.notes.extend(whose.map(|pause| format!("This lifts the pause {}.", pause.signature())));
            }
        }
        let Some(found) = found.filter(|_| proposal.waits_for.is_none()) else { return Ok(()) };
        if found.is_live(moment.now) {
            if proposal.writes.is_empty() {
                proposal.summary = format!("Stop the promotion of {}", found.rollout);
            }
            proposal.notes.push(format!("This stops the promotion by {}.", found.by));
        }
        // A promotion whose claim has lapsed may only be asleep.
        if is_resume {
            record(state, rollout, None, proposal);
        } else if found.until.is_some() {
            let status = format!("stopped when {} asked to {}", request.by, request.action.verb());
            record(state, rollout, Some(&Promotion { until: None, status, ..found }), proposal);
        }
        Ok(())
    }
}

impl Promoter {
    pub fn check(&self, moment: Moment, rollout: &RolloutRef) -> Result<(), Problem> {
        let (system, stored) = (systems::of(rollout), promotion_in(moment.state, rollout));
        let refuse = |cause: &str| Err(Problem::new(cause, next_step!["see ", command!("rollscope why {}", rollout)]));
        let is_ours = stored.as_ref().is_some_and(|stored| stored.id == self.id && stored.until.is_some());
        let is_as_found = self.found.as_ref().is_some_and(|(id, pause)| {
            stored.as_ref().map(|stored| &stored.id) == id.as_ref()
                && stored.as_ref().is_none_or(|stored| !stored.is_live(moment.now))
                && system.pause(moment.state, rollout).as_ref().map(Pause::signature) == *pause
        });
        if !is_ours && !is_as_found {
            return refuse("someone else has acted on the rollout");
        }
        let report = system.report(moment, rollout);
        if self.revision.as_ref().is_some_and(|meant| *meant != revision(moment.state, &report)) {
            return refuse("the revision has changed");
        }
        let is_unchecked =
            |passed: &Vec<Name>| report.targets().any(|target| target.updated && !passed.contains(&target.name));
        if self.passed.as_ref().is_some_and(is_unchecked) {
            return refuse("a target has the revision and has not been checked");
        }
        Ok(())
    }
}

/// The write that stores a promotion's record, and nothing else.
pub fn record_write(state: &State, rollout: &RolloutRef, promotion: Option<&Promotion>) -> Option<Write> {
    let write = systems::of(rollout).annotate(
        state,
        rollout,
        json!({"metadata": {"annotations": {ANNOTATION: Promotion::annotation(promotion)}}}),
        "update the promotion's record",
    )?;
    Some(Write { manager: PROMOTION_MANAGER, ..write })
}

fn record(state: &State, rollout: &RolloutRef, promotion: Option<&Promotion>, proposal: &mut Proposal) {
    let Some(alone) = record_write(state, rollout, promotion) else { return };
    let shared = proposal.writes.iter_mut().find(|write| (write.kind, &write.key) == (alone.kind, &alone.key));
    match shared.map(|write| &mut write.operation) {
        // Indexing keeps the null that removes the annotation, where a merge would drop it.
        Some(Operation::Patch(_, patch)) => {
            patch["metadata"]["annotations"][ANNOTATION] = Promotion::annotation(promotion);
        }
        _ => proposal.writes.insert(0, alone),
    }
}
