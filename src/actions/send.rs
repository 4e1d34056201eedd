//! Sends a pause, step, resume or approval: reads afresh, plans, writes under guards.

use std::{sync::Arc, time::Duration};

use super::{
    event,
    mandate::Mandate,
    ownership,
    propose::{Planner, new_id},
    reading::{SETTLE_SECONDS, read, still_behind},
    undo,
};
use crate::{
    api::{
        Failure, Name, PROMOTION_MANAGER, Problem, RolloutRef, Time, Write, command, next_step, pause::CLAIM_SECONDS,
        text, time,
    },
    cluster::{Cluster, Freshness, Members, Sequence},
    rollout::{Action, Proposal, StepSize, WakeUp},
    state::State,
    systems,
};

const ATTEMPTS: u32 = 8;
/// How long a resume gives the stock controller to see the restored budget.
const WAKE_UP_SECONDS: i64 = 3;

#[derive(Clone)]
pub struct Operator {
    pub cluster: Cluster,
    pub user: String,
    pub members: Arc<dyn Members>,
    pub mandate: Mandate,
}

#[derive(Debug)]
pub enum Outcome {
    /// `remarks` are things that happened along the way.
    Done { proposal: Proposal, remarks: Vec<String> },
    /// Nothing was written, as this proposal needs confirming. It has a hazard, or differs from the confirmed one.
    Changed(Proposal),
}

/// The write at which a proposal stopped, and how many of its moves were made by then.
struct Halt {
    position: usize,
    moved: usize,
    failure: Failure,
}

impl Operator {
    pub fn new(cluster: Cluster, user: String, members: Arc<dyn Members>) -> Self {
        Self { cluster, user, members, mandate: Mandate::Person }
    }

    pub fn under(&self, mandate: Mandate) -> Self {
        Self { mandate, ..self.clone() }
    }

    pub fn planner(&self) -> Planner {
        let Self { cluster: Cluster { reader, clock, .. }, user, members, mandate } = self.clone();
        Planner { reader, members, clock, user, mandate }
    }

    /// Sends a pause that was planned a while ago, with no new read. Its guards stand in for one.
    pub async fn carry_out_planned(
        &self,
        rollout: &RolloutRef,
        action: Action,
        proposal: Proposal,
    ) -> Result<Outcome, Problem> {
        let mut remarks = Vec::new();
        match self.write_all(&proposal, &proposal.writes, self.cluster.clock.now(), &mut remarks).await {
            Ok(()) => {
                remarks.extend(event::leave(&self.cluster, &self.user, &action, &proposal).await);
                Ok(Outcome::Done { proposal, remarks })
            }
            Err(Halt { failure: Failure::Conflict, .. }) => self.carry_out(rollout, action, None).await,
            Err(halt) => Err(refused(&proposal.writes[halt.position], &halt.failure)),
        }
    }

    async fn read(&self, rollout: &RolloutRef, freshness: Freshness) -> Result<State, Problem> {
        read(&*self.cluster.reader, rollout, freshness, self.cluster.clock.now()).await
    }

    async fn plan(
        &self,
        rollout: &RolloutRef,
        action: &Action,
        id: &Name,
        freshness: Freshness,
    ) -> Result<(Proposal, Time), Problem> {
        let (clock, mut planner) = (&self.cluster.clock, self.planner());
        // The first writes of an undo can have changed the revision by the time that it plans again.
        if let (Mandate::Promotion(promoter), Action::Undo { to: Some(_), .. }) = (&mut planner.mandate, action) {
            promoter.revision = None;
        }
        let deadline = time::after(clock.now(), SETTLE_SECONDS);
        loop {
            let request = planner.request(action, id.clone());
            let proposal = planner.plan(rollout, &request, freshness).await?;
            match &proposal.waits_for {
                None => return Ok((proposal, request.now)),
                // A promotion must go on renewing its claim, and does its own waiting.
                Some(_) if request.now < deadline && !matches!(self.mandate, Mandate::Promotion(_)) => {
                    clock.sleep(Duration::from_secs(1)).await
                }
                Some(what) => return Err(still_behind(rollout, what)),
            }
        }
    }

    /// Tries its writes on the server, which stores nothing.
    pub async fn rehearse(&self, proposal: &Proposal) -> Result<(), Problem> {
        undo::rehearse(&self.cluster, &proposal.writes).await
    }

    /// What the action would do. Nothing is written.
    pub async fn preview(&self, rollout: &RolloutRef, action: &Action) -> Result<Proposal, Problem> {
        self.planner().preview(rollout, action).await
    }

    pub async fn carry_out(
        &self,
        rollout: &RolloutRef,
        mut action: Action,
        mut confirmed: Option<Proposal>,
    ) -> Result<Outcome, Problem> {
        let id = new_id();
        let (mut moved, was_confirmed) = (Vec::<Name>::new(), confirmed.is_some());
        let partly = |moved: &[Name], problem: Problem| match moved {
            [] => problem,
            _ => Problem::new(
                format!("{}; {} had been moved by then", problem.cause, text::some_of(moved, 8)),
                problem.next,
            ),
        };
        for attempt in 0..ATTEMPTS {
            // A pause must be quick. The others move targets on the strength of what they read.
            let freshness = if attempt > 0 || !matches!(action, Action::Pause(_)) {
                Freshness::Consistent
            } else {
                Freshness::Cached
            };
            let (proposal, planned) =
                self.plan(rollout, &action, &id, freshness).await.map_err(|problem| partly(&moved, problem))?;
            let needs_asking = proposal.hazard.is_some() && !was_confirmed && moved.is_empty();
            if needs_asking || confirmed.as_ref().is_some_and(|confirmed| !confirmed.covers(&proposal)) {
                return Ok(Outcome::Changed(proposal));
            }
            // With nothing to write, no guard would catch a cache that is behind.
            if proposal.writes.is_empty() && freshness == Freshness::Cached {
                continue;
            }
            if let Action::Undo { to, .. } = &mut action {
                // Our own first writes can make a new revision, which must not change where a retry goes.
                *to = proposal.undoes_to;
                undo::rehearse(&self.cluster, &proposal.writes).await?;
            }
            let mut remarks = Vec::new();
            match self.write_all(&proposal, &proposal.fences, planned, &mut remarks).await {
                Ok(()) => {}
                Err(Halt { failure: Failure::Conflict, .. }) => continue,
                Err(halt) => return Err(partly(&moved, refused(&proposal.fences[halt.position], &halt.failure))),
            }
            let Err(halt) = self.write_all(&proposal, &proposal.writes, planned, &mut remarks).await else {
                if !moved.is_empty() {
                    remarks.push(format!("{} had been moved before a conflict.", text::some_of(&moved, 8)));
                }
                let is_only_record = matches!(self.mandate, Mandate::Promotion(_))
                    && proposal.writes.iter().all(|write| write.manager == PROMOTION_MANAGER);
                if !proposal.writes.is_empty() && !is_only_record {
                    remarks.extend(event::leave(&self.cluster, &self.user, &action, &proposal).await);
                }
                if let Some(own) = proposal.own_write().filter(|_| proposal.gives_up_fields)
                    && let Err(failure) = ownership::give_up(&self.cluster, own).await
                {
                    remarks.push(format!(
                        "rollscope still owns the fields, so a server-side apply may conflict: {failure}"
                    ));
                }
                if proposal.undoes_to.is_some()
                    && !proposal.writes.is_empty()
                    && !matches!(self.mandate, Mandate::Promotion(_))
                {
                    remarks.extend(undo::settle(&self.cluster, rollout).await);
                }
                if !proposal.wake_up.is_empty() {
                    remarks.extend(self.wake_up(rollout, &proposal).await);
                }
                return Ok(Outcome::Done { proposal, remarks });
            };
            let (done, left) = proposal.moves.split_at(halt.moved.min(proposal.moves.len()));
            moved.extend_from_slice(done);
            if halt.failure != Failure::Conflict {
                return Err(partly(&moved, refused(&proposal.writes[halt.position], &halt.failure)));
            }
            if halt.position > 0 {
                // Part of it has happened, so what follows may only finish that part.
                confirmed = None;
                if let Action::Step(size) = &mut action {
                    *size = StepSize::Only(left.to_vec());
                }
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..60) << attempt.min(4))).await;
        }
        Err(partly(
            &moved,
            Problem::new(format!("{rollout} kept changing through {ATTEMPTS} attempts"), "try again in a moment"),
        ))
    }

    async fn write_all(
        &self,
        proposal: &Proposal,
        writes: &[Write],
        planned: Time,
        remarks: &mut Vec<String>,
    ) -> Result<(), Halt> {
        let is_move = |write: &Write| {
            !write.is_status() && (write.kind, &write.key) != (proposal.subject.kind, &proposal.subject.key)
        };
        let one_write_a_move = writes.iter().filter(|write| is_move(write)).count() == proposal.moves.len();
        let (mut sequence, mut moved) = (Sequence::default(), 0);
        for (position, write) in writes.iter().enumerate() {
            let follows_move = write.is_status() && position > 0 && writes[position - 1].key == write.key;
            // A claim that is about to lapse no longer keeps other operators out.
            let lapsed = !follows_move && self.cluster.clock.now() > time::after(planned, CLAIM_SECONDS * 2 / 3);
            match if lapsed { Err(Failure::Conflict) } else { sequence.write(&*self.cluster.writer, write).await } {
                Ok(_) => moved += usize::from(one_write_a_move && is_move(write)),
                // The controller has got there first, and sets the same condition.
                Err(Failure::Conflict) if follows_move => {}
                Err(failure) if follows_move => {
                    remarks.push(format!("Could not {}: {failure}. The controller does that too.", write.reason))
                }
                Err(failure) => return Err(Halt { position, moved, failure }),
            }
        }
        Ok(())
    }

    /// Some controllers sleep through a restored budget, and wake when a target is written.
    async fn wake_up(&self, rollout: &RolloutRef, proposal: &Proposal) -> Vec<String> {
        let clock = &self.cluster.clock;
        let deadline = time::after(clock.now(), WAKE_UP_SECONDS);
        let not_woken = |why: String| {
            vec![format!("The wake-up step was not made ({why}), so the stock controller can idle for up to 1000s.")]
        };
        let (mut remarks, mut conflicts) = (Vec::new(), 0);
        while let Some(cluster) = proposal.moves.first() {
            let state = match self.read(rollout, Freshness::Consistent).await {
                Ok(state) => state,
                Err(problem) => return not_woken(problem.cause),
            };
            let now = clock.now();
            match systems::of(rollout).wake_up(&state, rollout, cluster, now >= deadline, now) {
                WakeUp::Wait => clock.sleep(Duration::from_millis(250)).await,
                WakeUp::NotNeeded => {
                    return vec![format!("The wake-up step was skipped: {cluster} is no longer next.")];
                }
                WakeUp::Send(writes) => match self.write_all(proposal, &writes, now, &mut remarks).await {
                    Ok(()) => break,
                    Err(Halt { failure: Failure::Conflict, .. }) if conflicts < ATTEMPTS => conflicts += 1,
                    Err(halt) => return not_woken(halt.failure.to_string()),
                },
            }
        }
        remarks
    }
}

fn refused(write: &Write, failure: &Failure) -> Problem {
    let next = match failure {
        _ if failure.is_from_admission() => undo::ask_admission(),
        Failure::Forbidden(_) => next_step![
            "check with ",
            command!("kubectl auth can-i {} {}", write.verb(), write.kind.qualified()),
            "; assets/deploy/operator.yaml has the rights needed"
        ],
        Failure::Unreachable(_) | Failure::Server { code: 500.., .. } => {
            next_step![
                "it may have gone through all the same: look with ",
                command!("rollscope plan"),
                " before trying again"
            ]
        }
        _ => next_step!["look at the present state with ", command!("rollscope plan")],
    };
    Problem::new(format!("could not {}: {failure}", write.title()), next)
}
