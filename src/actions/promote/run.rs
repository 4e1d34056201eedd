//! Drives a promotion's state machine: reads, writes, and runs the command and the checks.

use futures::{FutureExt, future::join_all};
use tokio::task::JoinSet;

use super::{
    check::Round,
    machine::{Machine, Move},
    pace::Ending,
    preview::Promote,
};
use crate::{
    actions::{
        following::Following,
        propose::new_id,
        reading::{Depth, Reading},
        requester::Requester,
        send::{Operator, Outcome},
    },
    api::{
        Problem,
        promotion::{Measurement, Promotion},
        text, time,
    },
    rollout::{Action, Proposal},
};

/// A move that is refused for this long is given up.
const REFUSAL_SECONDS: i64 = 20;

/// What has ended in the background.
enum Finished {
    Command(Result<(), String>),
    Round(Round, Vec<Measurement>),
}

struct Run<'a> {
    promote: &'a Promote,
    operator: &'a Operator,
    machine: Machine,
    following: Following,
    background: JoinSet<Finished>,
}

impl Promote {
    /// Runs to the end, which `stop` brings early. The operator's `progress` hears each new status and measurement.
    pub async fn run(
        &self,
        operator: &Operator,
        stop: impl Future<Output = ()>,
    ) -> Result<(Ending, Promotion), Problem> {
        let clock = &operator.cluster.clock;
        let mut following = Following::start(operator.sources(), &self.rollout);
        let first = following.read(Depth::Latest).await?;
        let machine = Machine::new(&first, self.pace.clone(), self.command.is_some(), &operator.user, new_id())?;
        let mut run = Run { promote: self, operator, machine, following, background: JoinSet::new() };
        let mut stop = std::pin::pin!(stop.fuse());
        let mut said = String::new();
        let mut refused_since = None;
        loop {
            if refused_since.is_some() || run.machine.is_due(clock.now()) || run.following.has_news() {
                match run.look().await {
                    Ok(()) => refused_since = None,
                    Err(_) if clock.now() < time::after(*refused_since.get_or_insert(clock.now()), REFUSAL_SECONDS) => {
                    }
                    Err(problem) => {
                        run.machine.give_up(&problem);
                        refused_since = None;
                    }
                }
            }
            if let Some(ending) = run.machine.ending() {
                return Ok((ending, run.machine.record));
            }
            if said != run.machine.record.status && !run.machine.is_ending() {
                said.clone_from(&run.machine.record.status);
                (operator.progress)(text::capitalized(&said));
            }
            tokio::select! {
                biased;
                () = &mut stop => run.machine.interrupt(clock.now()),
                Some(Ok(finished)) = run.background.join_next() => run.take_finished(finished),
                // A command that applies the placement lifts the hold, which must be set again at once.
                () = run.following.news(), if run.machine.is_commanding() && refused_since.is_none() => {}
                () = run.following.tick() => {}
            }
        }
    }
}

impl Run<'_> {
    fn take_finished(&mut self, finished: Finished) {
        let now = self.operator.cluster.clock.now();
        match finished {
            Finished::Command(result) => self.machine.commanded(result, now),
            Finished::Round(round, measurements) => {
                for measurement in &measurements {
                    (self.operator.progress)(text::capitalized(&measurement.to_string()));
                }
                self.machine.checked(&round, measurements, now);
            }
        }
    }

    async fn look(&mut self) -> Result<(), Problem> {
        let reading = self.following.read(self.machine.depth()).await?;
        match self.machine.next(&reading, self.following.watched_since()) {
            Move::Wait => {}
            Move::Record => self.write_record(&reading).await?,
            Move::Act(action) => self.act(action).await?,
            Move::Verify => self.machine.verified(self.promote.verify(self.operator).await, &reading),
            Move::RunCommand => {
                let command = self.promote.command.clone();
                self.background.spawn(async move {
                    let Some(command) = command else { return Finished::Command(Ok(())) };
                    Finished::Command(command.run().await.map_err(|why| format!("{} {why}", command.name())))
                });
            }
            Move::Check(round) => {
                let checks = self.promote.checks.clone();
                self.background.spawn(async move {
                    let measurements = join_all(checks.iter().map(|check| check.measure(&round))).await.concat();
                    Finished::Round(round, measurements)
                });
            }
        }
        Ok(())
    }

    async fn write_record(&mut self, reading: &Reading) -> Result<(), Problem> {
        let state = &reading.state;
        let rollout = reading.rollout();
        let now = self.operator.cluster.clock.now();
        if let Some((kind, holder)) = reading.system().control().holder(state, rollout) {
            let mut proposal = Proposal::new(kind, holder, "");
            self.machine.promoter(None, now).apply(state, rollout, now, &mut proposal)?;
            for write in &proposal.writes {
                let written = self.operator.cluster.writer.write(write).await;
                written
                    .map_err(|failure| Problem::new(format!("could not {}: {failure}", write.title()), "try again"))?;
            }
        }
        self.machine.wrote();
        Ok(())
    }

    async fn act(&mut self, action: Action) -> Result<(), Problem> {
        let clock = &self.operator.cluster.clock;
        let promoter = self.machine.promoter(Some(&action), clock.now());
        let operator = self.operator.under(Requester::Promotion(Box::new(promoter)));
        match operator.carry_out(&self.promote.rollout, action.clone(), None).await? {
            Outcome::Changed(proposal) => {
                let why = proposal.objections.first().map_or("its release has changed", |objection| objection.words());
                return Err(Problem::new(why.trim_end_matches('.'), ""));
            }
            Outcome::Done { proposal, .. } if proposal.waits_for.is_some() || proposal.writes.is_empty() => {}
            Outcome::Done { proposal, .. } => {
                self.machine.wrote();
                if !proposal.moves.is_empty() {
                    self.machine.moved(clock.now());
                }
                if matches!(action, Action::Start { .. }) && !proposal.continues {
                    self.machine.started_run();
                }
            }
        }
        Ok(())
    }
}
