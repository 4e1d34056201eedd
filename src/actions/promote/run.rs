//! Drives a promotion's state machine: watches, writes and runs the checks.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use tokio::task::JoinSet;

use super::{
    check::{Check, Round},
    machine::{Ending, Machine, Move, OnFailure, Pace},
};
use crate::{
    actions::{
        Mandate, Operator, Outcome, mandate,
        propose::{Planner, new_id},
        reading, undo,
    },
    api::{
        Name, Problem, RolloutRef,
        promotion::{Measurement, Promotion},
        text, time,
    },
    cluster::Freshness,
    observe::{self, Health, Observer},
    rollout::{Action, Moment},
    state::{Scope, State},
    systems,
};

/// A move that is refused for this long is given up.
const REFUSAL_SECONDS: i64 = 20;
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Promote {
    pub rollout: RolloutRef,
    pub pace: Pace,
    pub checks: Vec<Arc<dyn Check>>,
    pub stuck_after: i64,
}

impl Promote {
    fn moment<'a>(&self, state: &'a State, planner: &Planner) -> Moment<'a> {
        Moment { state, now: planner.clock.now(), stuck_after: self.stuck_after }
    }

    async fn read(&self, planner: &Planner) -> Result<State, Problem> {
        let (reader, now, scope) = (&*planner.reader, planner.clock.now(), Scope::One(self.rollout.clone()));
        let mut state = reading::read(reader, &self.rollout, Freshness::Consistent, now).await?;
        observe::gather(&mut state, reader, &scope, Freshness::Consistent, now, self.stuck_after).await;
        Ok(state)
    }

    /// What it will do, in sentences. Everything that can be tried without a write is tried.
    pub async fn preview(&self, planner: &Planner) -> Result<Vec<String>, Problem> {
        let (rollout, state) = (&self.rollout, self.read(planner).await?);
        let (system, moment) = (systems::of(rollout), self.moment(&state, planner));
        let machine = Machine::new(moment, rollout, self.pace.clone(), &planner.user, new_id())?;
        let report = system.report(moment, rollout);
        let names = |updated| {
            report
                .targets()
                .filter(|target| target.updated == updated)
                .map(|target| target.name.clone())
                .collect::<Vec<_>>()
        };
        let (wave, now) = (report.targets().take(1).map(|target| target.name.clone()).collect(), moment.now);
        let round =
            Round { rollout: rollout.clone(), wave, revision: Name::default(), since: now, now, is_last: false };
        for check in &self.checks {
            check.rehearse(&round).await?;
        }
        let bake = humantime::format_duration(self.pace.bake);
        let how = match &self.pace.first {
            _ if machine.is_staged() => "It approves each gate of the staged run.".to_owned(),
            Some(first) => format!(
                "It holds the rollout, steps the clusters that match {}, then goes wave by wave within the saved budget.",
                first.to_query()
            ),
            None => {
                "It holds the rollout, steps one target, then goes wave by wave within the saved budget.".to_owned()
            }
        };
        let checks = match text::some_of(self.checks.iter().map(|check| check.name()), 8) {
            none if none.is_empty() => format!("Each wave must stay ready for {bake}. There are no checks."),
            names => format!("Each wave must stay ready for {bake}, and pass the checks: {names}."),
        };
        let failure = match self.pace.on_failure {
            OnFailure::Hold => "If a wave fails, the rollout stays held.",
            OnFailure::Undo => {
                "If a wave fails, the release is undone, the targets that have it are stepped back, and the rollout stays held."
            }
        };
        let waiting = Some(names(false))
            .filter(|names| !names.is_empty())
            .map(|names| format!("Not yet updated: {}.", text::some_of(names, 12)));
        let whose = report
            .summary
            .pause
            .as_ref()
            .map(|pause| format!("When every wave has passed, it lifts the pause {pause}."));
        Ok([how, checks, failure.to_owned()].into_iter().chain(waiting).chain(whose).collect())
    }

    /// Tries the writes that it will need on the server, as dry runs.
    pub async fn rehearse(&self, operator: &Operator) -> Result<(), Problem> {
        let (rollout, planner) = (&self.rollout, operator.planner());
        let (system, mut state) = (systems::of(rollout), self.read(&planner).await?);
        let request = |action| planner.request(&action, new_id());
        let mut writes = planner.plan(rollout, &request(Action::pause("")), Freshness::Consistent).await?.writes;
        writes.extend(mandate::record_write(&state, rollout, None));
        writes.extend(system.writes_of_a_step(&state, rollout));
        if self.pace.on_failure == OnFailure::Undo {
            // Until the release has reached the hub or a member, there may be nothing to go back to.
            let undo = request(Action::Undo { to: None, prune: false });
            let back = undo::plan(&mut state, &*planner.reader, &*planner.members, rollout, &undo, (None, false)).await;
            writes.extend(back.into_iter().flat_map(|back| back.writes));
            if !system.keeps_revisions() {
                self.reach_a_member(&state, &planner).await?;
            }
        }
        undo::rehearse(&operator.cluster, &writes).await
    }

    async fn reach_a_member(&self, state: &State, planner: &Planner) -> Result<(), Problem> {
        let (report, mut refusal) =
            (systems::of(&self.rollout).report(self.moment(state, planner), &self.rollout), String::new());
        for target in report.targets().take(undo::MAX_ASKED) {
            refusal = match planner.members.reach(&target.name).await {
                Ok(member) => match member.probe().await {
                    Ok(()) => return Ok(()),
                    Err(failure) => format!("{}: {failure}", target.name),
                },
                Err(problem) => problem.cause,
            };
        }
        Err(Problem::new(
            format!("nothing was written, as an undo needs a member and none can be read ({refusal})"),
            "name a member's context with --member CLUSTER=CONTEXT, or use --on-failure hold",
        ))
    }

    /// Runs to the end, which `stop` brings early. `progress` hears each new status and measurement.
    pub async fn run(
        &self,
        operator: &Operator,
        stop: impl Future<Output = ()>,
        mut progress: impl FnMut(String),
    ) -> Result<(Ending, Promotion), Problem> {
        let (planner, rollout) = (operator.planner(), &self.rollout);
        let (clock, first) = (&planner.clock, self.read(&planner).await?);
        let mut machine =
            Machine::new(self.moment(&first, &planner), rollout, self.pace.clone(), &planner.user, new_id())?;
        let mut observer =
            Observer::start(planner.reader.clone(), clock.clone(), Scope::One(rollout.clone()), self.stuck_after);
        let (mut rounds, mut stop) = (JoinSet::<(Round, Vec<Measurement>)>::new(), std::pin::pin!(stop.fuse()));
        let (mut said, mut refused_since, mut is_due) = (String::new(), None, true);
        loop {
            // The watch only says when to look. Every decision rests on a consistent read.
            let mut trial = machine.clone();
            if is_due
                || observer.health() != Health::Current
                || trial.next(observer.moment()) != Move::Wait
                || trial != machine
            {
                let result = match self.read(&planner).await {
                    Ok(mut state) => {
                        state.progress = observer.state().progress.clone();
                        match machine.next(self.moment(&state, &planner)) {
                            Move::Wait | Move::End => Ok(()),
                            Move::Check(round) => {
                                self.start_round(round, &mut rounds);
                                Ok(())
                            }
                            Move::Record => self.write_record(&mut machine, &state, operator).await,
                            Move::Act(action) => self.act(&mut machine, action, operator).await,
                        }
                    }
                    Err(problem) => Err(problem),
                };
                match result {
                    Ok(()) => refused_since = None,
                    Err(_) if clock.now() < time::after(*refused_since.get_or_insert(clock.now()), REFUSAL_SECONDS) => {
                    }
                    Err(problem) => {
                        machine.give_up(&problem);
                        refused_since = None;
                    }
                }
            }
            if let Some(ending) = machine.ending() {
                return Ok((ending, machine.record));
            }
            if std::mem::replace(&mut said, machine.record.status.clone()) != said && !machine.is_closing() {
                progress(text::capitalized(&said));
            }
            is_due = refused_since.is_some();
            tokio::select! {
                biased;
                () = &mut stop => machine.interrupt(),
                Some(Ok((round, measurements))) = rounds.join_next() => {
                    measurements.iter().for_each(|measurement| progress(text::capitalized(&measurement.to_string())));
                    machine.checked(&round, measurements, clock.now());
                }
                () = clock.sleep(if machine.is_closing() && !is_due { Duration::ZERO } else { TICK }) => {}
            }
            observer.catch_up(TICK);
        }
    }

    fn start_round(&self, round: Round, rounds: &mut JoinSet<(Round, Vec<Measurement>)>) {
        let checks = self.checks.clone();
        rounds.spawn(async move {
            let measurements = join_all(checks.iter().map(|check| check.measure(&round))).await.concat();
            (round, measurements)
        });
    }

    async fn write_record(&self, machine: &mut Machine, state: &State, operator: &Operator) -> Result<(), Problem> {
        let (rollout, now) = (&self.rollout, operator.cluster.clock.now());
        let promoter = machine.promoter(None, now);
        promoter.check(Moment { state, now, stuck_after: self.stuck_after }, rollout)?;
        if let Some(write) = mandate::record_write(state, rollout, promoter.record.as_ref()) {
            let written = operator.cluster.writer.write(&write).await;
            written.map_err(|failure| Problem::new(format!("could not {}: {failure}", write.title()), "try again"))?;
        }
        machine.carried_out(None, &[]);
        Ok(())
    }

    async fn act(&self, machine: &mut Machine, action: Action, operator: &Operator) -> Result<(), Problem> {
        let promoter = machine.promoter(Some(&action), operator.cluster.clock.now());
        let operator = operator.under(Mandate::Promotion(Box::new(promoter)));
        match operator.carry_out(&self.rollout, action.clone(), None).await? {
            Outcome::Done { proposal, .. } => machine.carried_out(Some(&action), &proposal.moves),
            Outcome::Changed(proposal) => return Err(Problem::new(proposal.hazard.unwrap_or(proposal.summary), "")),
        }
        Ok(())
    }
}
