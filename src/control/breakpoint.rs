//! `step --until`: steps a paused rollout through every target that a selector does not match.
//!
//! It keeps no state on the cluster beyond ordinary steps, so if it dies the rollout is simply paused.

use std::{collections::BTreeSet, time::Duration};

use super::{Operator, Outcome};
use crate::{
    api::{LabelSelector, Name, Problem, RolloutKind, RolloutRef, text},
    explain::{
        self,
        report::{Mark, Next, Phase, Report, Standing, Target},
    },
    observe::{Health, Observer},
    reconcile::action::{Action, Reach, Request},
    state::Scope,
};

pub struct Breakpoint {
    pub rollout: RolloutRef,
    pub selector: LabelSelector,
    pub stuck_after: i64,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// Every target before the breakpoint is done.
    Reached(String),
    /// Something needs a look first.
    Interrupted(String),
}

/// A target's id, with what is wrong there.
type Trouble = (Name, &'static str);

fn troubles(report: &Report) -> impl Iterator<Item = (Trouble, &Target)> {
    let failed = report
        .targets()
        .filter(|target| target.standing == Standing::Failed)
        .map(|target| (target, if target.updated { "failed" } else { "failed before its update" }));
    let drifted = report
        .targets()
        .filter(|target| target.marks.iter().any(|mark| matches!(mark, Mark::Drift(_))))
        .map(|target| (target, "drifted"));
    failed.chain(drifted).map(|(target, what)| ((target.id.clone(), what), target))
}

impl Breakpoint {
    fn is_before(&self, target: &Target) -> bool {
        !self.selector.matches(&target.labels)
    }

    /// The targets that it will move, or why it cannot start.
    pub fn targets(&self, report: &Report) -> Result<Vec<Name>, Problem> {
        let rollout = &self.rollout;
        if report.summary.phase != Phase::Paused {
            return Err(Problem::new(
                format!("{rollout} is {}, not paused", report.summary.phase.word()),
                format!("run `rollscope pause {rollout}` first"),
            ));
        }
        // A misspelt selector would otherwise run through the whole fleet.
        if report.targets().all(|target| self.is_before(target)) {
            let labels: BTreeSet<_> = report
                .targets()
                .flat_map(|target| target.labels.iter())
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            return Err(Problem::new(
                format!("the selector matches no target of {rollout}, so it would never stop"),
                format!("choose from their labels: {}", text::some_of(labels, 12)),
            ));
        }
        Ok(report
            .targets()
            .filter(|target| self.is_before(target) && !target.updated && target.standing != Standing::Leaving)
            .map(|target| target.name.clone())
            .collect())
    }

    /// The most of `waiting` that the saved budget lets go now.
    fn next_wave(&self, observer: &Observer, waiting: &[Name]) -> Result<Vec<Name>, Problem> {
        let propose = |reach| {
            let request = Request {
                action: Action::Step(reach),
                by: String::new(),
                id: Name::default(),
                now: observer.clock.now(),
            };
            explain::system(&self.rollout)
                .propose(observer.state(), &self.rollout, &request)
                .map(|proposal| proposal.moves)
        };
        let usual = propose(Reach::Wave)?;
        let mut order: Vec<_> = usual
            .iter()
            .filter(|name| waiting.contains(name))
            .chain(waiting.iter().filter(|name| !usual.contains(name)))
            .cloned()
            .collect();
        order.truncate(usual.len().max(1));
        loop {
            match propose(Reach::Only(order.clone())) {
                Err(_) if order.len() > 1 => drop(order.pop()),
                answer => return answer,
            }
        }
    }

    pub async fn run(&self, operator: &Operator, mut progress: impl FnMut(String)) -> Result<Stop, Problem> {
        let cluster = &operator.cluster;
        let mut observer = Observer::start(
            cluster.reader.clone(),
            cluster.clock.clone(),
            Scope::One(self.rollout.clone()),
            self.stuck_after,
        );
        let (mut known, mut revision) = (None::<BTreeSet<Trouble>>, None);
        let mut sent = BTreeSet::<Name>::new();
        loop {
            let _ = tokio::time::timeout(Duration::from_secs(1), observer.advance()).await;
            if observer.health() != Health::Current {
                continue;
            }
            let report = explain::system(&self.rollout).report(observer.moment(), &self.rollout);
            let known = known.get_or_insert_with(|| troubles(&report).map(|(trouble, _)| trouble).collect());
            if let Some(((_, what), target)) = troubles(&report).find(|(trouble, _)| !known.contains(trouble)) {
                return Ok(Stop::Interrupted(format!("{} {what}: {}", target.name, target.detail)));
            }
            if report.summary.phase == Phase::Complete && !sent.is_empty() {
                return Ok(Stop::Reached(format!("{} is complete", self.rollout)));
            }
            let waiting = self.targets(&report)?;
            if let Some(latest) = report.targets().find(|target| target.updated).map(|target| &target.revision)
                && self.rollout.kind.has_one_revision()
                && revision.get_or_insert_with(|| latest.clone()) != latest
            {
                return Ok(Stop::Interrupted("a newer revision has appeared".to_owned()));
            }
            // The watch must show our last wave before the next is planned from it.
            let unseen = waiting.iter().any(|name| sent.contains(name));
            // Between a recreated pod's deletion and its replacement, no target is in flight.
            let owed = self.rollout.kind == RolloutKind::CloneSet
                && (report.summary.unobserved.is_some() || matches!(report.summary.next, Next::Moves(_)));
            let busy = owed
                || report
                    .targets()
                    .any(|target| matches!(target.standing, Standing::InFlight | Standing::Waiting { .. }));
            if unseen || busy {
                continue;
            }
            if waiting.is_empty() {
                let held = report.targets().filter(|target| !target.updated).map(|target| &target.name);
                return Ok(Stop::Reached(format!(
                    "at the breakpoint, still paused; not updated: {}",
                    Some(text::some_of(held, 8)).filter(|held| !held.is_empty()).unwrap_or("none".to_owned())
                )));
            }
            let wave = match self.next_wave(&observer, &waiting) {
                Ok(wave) => wave,
                Err(problem) => return Ok(Stop::Interrupted(problem.cause)),
            };
            if let Outcome::Done { proposal, .. } =
                operator.carry_out(&self.rollout, Action::Step(Reach::Only(wave)), None).await?
            {
                sent.extend(proposal.moves);
                progress(proposal.summary);
            }
        }
    }
}
