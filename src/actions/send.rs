//! Carries out an action: reads afresh, plans, writes under guards, and plans again until it is done.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    dry_run::{self, refused},
    event,
    intent::Intent,
    ownership,
    propose::{Planner, new_id},
    requester::Requester,
};
use crate::{
    api::{
        Failure, PROMOTION_MANAGER, Problem, RolloutRef, Time, Write, command, health::HealthRules, next_step,
        pause::CLAIM_SECONDS, text, time,
    },
    cluster::{Cluster, Freshness, MemberWriters, Members, NoMembers, Sequence},
    observe::Sources,
    rollout::{Action, Moment, Proposal, StepSize, Wait, WakeUp},
    systems,
};

const ATTEMPTS: u32 = 8;
/// How long to wait for the controller to take an edit in. The stock hub snapshots within 30 s by default.
pub const SETTLE_SECONDS: i64 = 60;
/// How long a resume gives the stock controller to see the restored budget.
const WAKE_UP_SECONDS: i64 = 3;
/// How long a pause waits for the controller to confirm it.
const CONFIRM_SECONDS: i64 = 5;

#[derive(Clone)]
pub struct Operator {
    pub cluster: Cluster,
    pub user: String,
    pub members: Arc<dyn Members>,
    pub member_writers: Arc<dyn MemberWriters>,
    pub requester: Requester,
    /// As in `Moment::stuck_after`.
    pub stuck_after: i64,
    pub rules: HealthRules,
    /// Hears what an action that takes a while is doing.
    pub progress: Arc<dyn Fn(String) + Send + Sync>,
}

#[derive(Debug)]
pub enum Outcome {
    /// `remarks` are things that happened along the way.
    Done { proposal: Proposal, remarks: Vec<String> },
    /// Nothing was written, as this proposal needs confirming. It has an objection, or differs from the confirmed one.
    Changed(Proposal),
}

/// How one plan and its writes ended.
enum Round {
    Waits(Proposal),
    NotAllowed(Proposal),
    Conflict,
    Written(Proposal),
}

/// The write at which a proposal stopped, and how many of its moves were made by then.
struct Halt {
    position: usize,
    moved: usize,
    failure: Failure,
}

pub fn still_behind(rollout: &RolloutRef, what: &str) -> Problem {
    let controller = if rollout.kind.targets_clusters() { "the hub's controller" } else { "the controller" };
    Problem::new(
        format!("after {SETTLE_SECONDS}s {what}"),
        next_step![format!("check that {controller} is running, and see "), command!("rollscope why {}", rollout)],
    )
}

impl Operator {
    pub fn new(cluster: Cluster, user: String, members: Arc<dyn Members>, stuck_after: i64) -> Self {
        Self {
            cluster,
            user,
            members,
            member_writers: Arc::new(NoMembers),
            requester: Requester::Person,
            stuck_after,
            rules: HealthRules::default(),
            progress: Arc::new(drop),
        }
    }

    pub fn under(&self, requester: Requester) -> Self {
        Self { requester, ..self.clone() }
    }

    pub fn telling(&self, progress: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self.clone() }
    }

    pub fn sources(&self) -> Sources {
        let Cluster { reader, clock, .. } = self.cluster.clone();
        Sources {
            reader,
            members: self.members.clone(),
            clock,
            stuck_after: self.stuck_after,
            rules: self.rules.clone(),
        }
    }

    pub fn planner(&self) -> Planner {
        Planner { sources: self.sources(), user: self.user.clone(), requester: self.requester.clone() }
    }

    /// Tries the writes on the server, which stores nothing.
    pub async fn try_writes(&self, writes: &[Write]) -> Result<(), Problem> {
        dry_run::try_all(&*self.cluster.writer, writes).await
    }

    /// What the action would do. Nothing is written.
    pub async fn preview(&self, rollout: &RolloutRef, action: &Action) -> Result<Proposal, Problem> {
        self.planner().preview(rollout, action).await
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

    /// A promotion must go on renewing its claim, so it gets one round at each call and does its own waiting.
    pub async fn carry_out(
        &self,
        rollout: &RolloutRef,
        action: Action,
        confirmed: Option<Proposal>,
    ) -> Result<Outcome, Problem> {
        let id = match (&self.requester, &action) {
            (Requester::Promotion(promoter), Action::Start { .. }) => promoter.id.clone(),
            _ => new_id(),
        };
        let mut intent = Intent::new(action, id, confirmed);
        self.pursue(rollout, &mut intent).await.map_err(|problem| intent.partly(rollout, problem))
    }

    async fn pursue(&self, rollout: &RolloutRef, intent: &mut Intent) -> Result<Outcome, Problem> {
        let clock = &self.cluster.clock;
        let is_promotion = matches!(self.requester, Requester::Promotion(_));
        let mut remarks = Vec::new();
        let mut conflicts = 0;
        let mut last_moved = clock.now();
        let mut said = None;
        loop {
            // A pause must be quick. The others move targets on the strength of what they read.
            let freshness = match intent.action {
                Action::Pause(_) if conflicts == 0 => Freshness::Cached,
                Action::Step(_) if conflicts == 0 && !is_promotion => Freshness::AsNewAsPlacement(None),
                _ => Freshness::Consistent,
            };
            let is_first = intent.begun().is_none();
            match self.round(rollout, intent, freshness, &mut remarks).await? {
                Round::NotAllowed(proposal) if intent.begun().is_none() => return Ok(Outcome::Changed(proposal)),
                Round::NotAllowed(proposal) => {
                    let what =
                        proposal.objections.first().map_or("Its release has changed.", |objection| objection.words());
                    let cause = format!("{rollout} changed while this was being written, so the rest was not. {what}");
                    return Err(Problem::new(cause.trim_end_matches('.'), "look at it, and run the command again"));
                }
                Round::Conflict if conflicts + 1 >= ATTEMPTS => {
                    let cause = format!("{rollout} kept changing through {ATTEMPTS} attempts");
                    return Err(Problem::new(cause, "try again in a moment"));
                }
                Round::Conflict => {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(10..60) << conflicts.min(4))).await;
                    conflicts += 1;
                }
                Round::Waits(proposal) | Round::Written(proposal) if is_promotion => {
                    return Ok(Outcome::Done { proposal, remarks });
                }
                Round::Waits(Proposal { waits_for, .. }) => {
                    let Some(wait) = waits_for else { continue };
                    self.check_patience(rollout, &wait, last_moved, intent)?;
                    if said.replace(wait.clone()).as_ref() != Some(&wait) {
                        (self.progress)(wait.sentence());
                    }
                    clock.sleep(Duration::from_secs(1)).await;
                }
                Round::Written(proposal) if proposal.continues => {
                    conflicts = 0;
                    if is_first || !proposal.moves.is_empty() {
                        last_moved = clock.now();
                        (self.progress)(proposal.summary);
                    } else {
                        self.check_patience(
                            rollout,
                            &Wait::Controller("it has not got any further".to_owned()),
                            last_moved,
                            intent,
                        )?;
                    }
                }
                Round::Written(last) => return Ok(self.finish(rollout, intent, last, remarks).await),
            }
        }
    }

    fn check_patience(&self, rollout: &RolloutRef, wait: &Wait, since: Time, intent: &Intent) -> Result<(), Problem> {
        let waited = (self.cluster.clock.now() - since).num_seconds();
        match wait {
            Wait::Controller(what) if waited >= SETTLE_SECONDS => {
                let problem = still_behind(rollout, what);
                let nothing = if intent.begun().is_none() { "nothing was written, as " } else { "" };
                Err(Problem::new(format!("{nothing}{}", problem.cause), problem.next))
            }
            Wait::Targets(what) if waited >= self.stuck_after + SETTLE_SECONDS => Err(Problem::new(
                format!("after {waited}s it is still waiting for {what}"),
                next_step!["see ", command!("rollscope why {}", rollout)],
            )),
            Wait::Controller(_) | Wait::Targets(_) => Ok(()),
        }
    }

    async fn round(
        &self,
        rollout: &RolloutRef,
        intent: &mut Intent,
        freshness: Freshness,
        remarks: &mut Vec<String>,
    ) -> Result<Round, Problem> {
        let planner = self.planner();
        let request = planner.request(&intent.action, intent.id.clone());
        let proposal = planner.plan(rollout, &request, freshness).await?;
        if proposal.waits_for.is_some() {
            return Ok(Round::Waits(proposal));
        }
        if !intent.allows(&proposal) {
            return Ok(Round::NotAllowed(proposal));
        }
        // With nothing to write, no guard would catch a cache that is behind.
        if proposal.writes.is_empty() && freshness == Freshness::Cached {
            return Ok(Round::Conflict);
        }
        let restores = !proposal.differences.is_empty();
        let is_first = intent.begun().is_none();
        if restores && is_first {
            self.try_writes(&proposal.writes).await?;
        }
        // The claims of a step lapse. An undo of many objects may take as long as it needs.
        let planned = if restores { Time::MAX_UTC } else { request.now };
        match self.write_all(&proposal, &proposal.fences, planned, remarks).await {
            Ok(()) => {}
            Err(Halt { failure: Failure::Conflict, .. }) => return Ok(Round::Conflict),
            Err(halt) => return Err(refused(&proposal.fences[halt.position], &halt.failure)),
        }
        if let Err(halt) = self.write_all(&proposal, &proposal.writes, planned, remarks).await {
            if halt.position > 0 {
                intent.wrote(&proposal, halt.moved);
            }
            if halt.failure == Failure::Conflict {
                return Ok(Round::Conflict);
            }
            return Err(refused(&proposal.writes[halt.position], &halt.failure));
        }
        if !proposal.writes.is_empty() {
            let is_undo = matches!(intent.action, Action::Undo { .. });
            let is_only_record = proposal.writes.iter().all(|write| write.manager == PROMOTION_MANAGER);
            let is_news = if is_undo { restores } else { !proposal.continues };
            if is_news && !(is_only_record && matches!(self.requester, Requester::Promotion(_))) {
                remarks.extend(event::leave(&self.cluster, &self.user, &intent.action, &proposal).await);
            } else if is_undo && proposal.continues && !proposal.moves.is_empty() {
                let step = Action::Step(StepSize::Only(proposal.moves.clone()));
                remarks.extend(event::leave(&self.cluster, &self.user, &step, &proposal).await);
            }
            let woken = if proposal.wake_up.is_empty() { proposal.moves.len() } else { 0 };
            intent.wrote(&proposal, woken);
        }
        self.tidy(rollout, &proposal, remarks).await;
        Ok(Round::Written(proposal))
    }

    /// What follows the writes, and does no harm if it fails.
    async fn tidy(&self, rollout: &RolloutRef, proposal: &Proposal, remarks: &mut Vec<String>) {
        if proposal.gives_up_fields
            && let Some(own) = proposal.own_write()
            && let Err(failure) = ownership::give_up(&self.cluster, own).await
        {
            remarks.push(format!("rollscope still owns the fields, so a server-side apply may conflict: {failure}"));
        }
        for write in &proposal.tidying {
            if let Err(failure) = self.cluster.writer.write(write).await {
                remarks.push(format!("Could not {}: {failure}. It does no harm where it is.", write.title()));
            }
        }
        if !proposal.wake_up.is_empty() {
            remarks.extend(self.wake_up(rollout, proposal).await);
        }
    }

    /// An undo is told by its first proposal, which has what it restored, and by how its last one ended.
    async fn finish(&self, rollout: &RolloutRef, intent: &Intent, last: Proposal, mut remarks: Vec<String>) -> Outcome {
        match (&intent.action, intent.begun()) {
            (Action::Undo { .. }, Some(first)) if first.continues => {
                remarks.extend(last.notes);
                return Outcome::Done { proposal: Proposal { moves: intent.moved.clone(), ..first.clone() }, remarks };
            }
            (Action::Pause(_), Some(_)) => remarks.extend(self.confirm_pause(rollout).await),
            (Action::Step(_), _) if intent.moved.len() > last.moves.len() => {
                let earlier = &intent.moved[..intent.moved.len() - last.moves.len()];
                remarks.push(format!("{} had been moved before a conflict.", text::some_of(earlier, 8)));
                return Outcome::Done { proposal: Proposal { moves: intent.moved.clone(), ..last }, remarks };
            }
            _ => {}
        }
        Outcome::Done { proposal: last, remarks }
    }

    /// An apply that follows a pause at once must find it in force. Gives a remark if it is not.
    async fn confirm_pause(&self, rollout: &RolloutRef) -> Option<String> {
        let control = systems::of(rollout).control();
        if !control.confirms_pauses() {
            return None;
        }
        let clock = &self.cluster.clock;
        let deadline = time::after(clock.now(), CONFIRM_SECONDS);
        loop {
            let state = self.sources().state(rollout, Freshness::Cached).await.ok()?;
            let now = clock.now();
            let pending =
                control.pause_is_pending(Moment { state: &state, now, stuck_after: self.stuck_after }, rollout)?;
            if now >= deadline {
                return Some(format!("{pending} yet, so an edit can still reach it."));
            }
            clock.sleep(Duration::from_millis(250)).await;
        }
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
        let mut sequence = Sequence::default();
        let mut written = BTreeSet::new();
        let mut moved = 0;
        for (position, write) in writes.iter().enumerate() {
            let follows_move = write.is_status() && position > 0 && writes[position - 1].key == write.key;
            // A claim that is about to lapse no longer keeps other operators out.
            let has_lapsed =
                !follows_move && (self.cluster.clock.now() - planned).num_seconds() > CLAIM_SECONDS * 2 / 3;
            let is_second = !written.insert((write.kind, &write.key));
            let guarded = if is_second { write.clone().after_previous() } else { write.clone() };
            let result =
                if has_lapsed { Err(Failure::Conflict) } else { sequence.write(&*self.cluster.writer, &guarded).await };
            match result {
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
        let mut remarks = Vec::new();
        let mut conflicts = 0;
        while let Some(cluster) = proposal.moves.first() {
            let state = match self.sources().state(rollout, Freshness::Consistent).await {
                Ok(state) => state,
                Err(problem) => return not_woken(problem.cause),
            };
            let now = clock.now();
            match systems::of(rollout).control().wake_up(&state, rollout, cluster, now >= deadline, now) {
                WakeUp::Wait => clock.sleep(Duration::from_millis(250)).await,
                WakeUp::NotNeeded => break,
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
