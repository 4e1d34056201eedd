//! What an action reads: the rollout, its evidence and its releases, all at one moment.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;

use crate::{
    api::{Change, Failure, Problem, Query, RolloutRef, Time, ledger::Ledger},
    cluster::{Freshness, Reader},
    observe::{self, Sources},
    rollout::{MemberAnswer, MemberQuestion, Moment, Report, RolloutCount, System, history::History},
    state::{Scope, State, Watched},
    systems,
};

/// A member that takes longer is left out, so that a dead one cannot hold up an undo.
const MEMBER_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// Enough to know which release is on the hub.
    Latest,
    /// Also what an undo needs from the hub.
    Hub,
    /// Also the earlier releases that only members keep.
    Members,
}

pub struct Reading {
    pub state: State,
    /// When the first of its lists was asked for, and when the last was answered.
    pub now: Time,
    pub ended: Time,
    pub stuck_after: i64,
    pub depth: Depth,
    pub report: Report,
    /// A rollout can be paused and stepped by someone who may not read its releases.
    pub history: Result<History, Problem>,
    /// What the members said, where they keep the earlier releases.
    pub answers: Vec<MemberAnswer>,
}

impl Reading {
    pub fn rollout(&self) -> &RolloutRef {
        &self.report.summary.rollout
    }

    pub fn system(&self) -> &'static dyn System {
        systems::of(self.rollout())
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { state: &self.state, now: self.now, stuck_after: self.stuck_after }
    }

    pub fn history(&self) -> Result<&History, Problem> {
        self.history.as_ref().map_err(Clone::clone)
    }

    pub fn is_staged(&self) -> bool {
        self.system().staged_runs(&self.state, self.rollout()).is_some()
    }

    /// What the controller has yet to take in.
    pub fn pending(&self) -> Option<String> {
        self.system().releases().pending(self.moment(), &self.report)
    }

    /// Judges it again with what a watch has seen of the targets and their members. A reading itself never waits for those.
    pub fn with(mut self, watched: &Watched) -> Self {
        self.state.adopt(watched);
        self.report = self.system().report(self.moment(), &self.report.summary.rollout);
        self
    }
}

pub fn ledger_in(state: &State, rollout: &RolloutRef) -> Result<Ledger, Problem> {
    let holder = systems::of(rollout).control().holder(state, rollout);
    holder.map_or(Ok(Ledger::default()), |(_, meta)| Ledger::read(meta))
}

/// Reads those of the queries that have no answer yet.
pub async fn read_evidence(state: &mut State, reader: &dyn Reader, queries: Vec<Query>, now: Time) {
    let queries: BTreeSet<_> = queries.into_iter().filter(|query| !state.evidence.contains_key(query)).collect();
    let lists = join_all(queries.iter().map(|query| reader.list(query, Freshness::Consistent))).await;
    for (query, list) in queries.into_iter().zip(lists) {
        state.evidence.entry(query).or_default().apply(list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
}

impl Sources {
    /// The summaries alone, which is all that a pause needs.
    pub async fn state(&self, rollout: &RolloutRef, freshness: Freshness) -> Result<State, Problem> {
        let now = self.clock.now();
        let mut state = observe::load(&*self.reader, &Scope::One(rollout.clone()), freshness, now).await;
        observe::check_access(&state, &[rollout.kind])?;
        state.rules = self.rules.clone();
        let more = systems::of(rollout).control().needs(&state, rollout);
        observe::load_into(&mut state, &*self.reader, &more, freshness, now).await;
        Ok(state)
    }

    pub async fn read(&self, rollout: &RolloutRef, depth: Depth, freshness: Freshness) -> Result<Reading, Problem> {
        let system = systems::of(rollout);
        let releases = system.releases();
        let now = self.clock.now();
        let mut state = self.state(rollout, freshness).await?;
        let moment = Moment { state: &state, now, stuck_after: self.stuck_after };
        let mut queries = system.evidence(moment, &system.report(moment, rollout).summary, RolloutCount::One);
        queries.extend(releases.needs(&state, rollout));
        queries.extend(system.staged_runs(&state, rollout).into_iter().flat_map(|staged| staged.needs(rollout)));
        // Only the objects can tell how far an undo has got.
        let is_undoing = ledger_in(&state, rollout).is_ok_and(|ledger| ledger.unfinished_undo().is_some());
        if depth != Depth::Latest || is_undoing {
            queries.extend(releases.restore_needs(&state, rollout));
        }
        read_evidence(&mut state, &*self.reader, queries, now).await;

        let moment = Moment { state: &state, now, stuck_after: self.stuck_after };
        let report = system.report(moment, rollout);
        let questions = if depth == Depth::Members { releases.member_needs(moment, &report) } else { Vec::new() };
        let answers = join_all(questions.into_iter().map(|question| self.ask(question))).await;
        let history = releases.history(moment, &report, &answers);
        Ok(Reading {
            state,
            now,
            ended: self.clock.now(),
            stuck_after: self.stuck_after,
            depth,
            report,
            history,
            answers,
        })
    }

    /// Every release that the hub or a member keeps.
    pub async fn history(&self, rollout: &RolloutRef) -> Result<History, Problem> {
        let Reading { history, answers, .. } = self.read(rollout, Depth::Members, Freshness::Cached).await?;
        let history = history?;
        let is_blind = !answers.is_empty() && answers.iter().all(|answer| answer.records.is_err());
        match &history.no_earlier {
            Some(problem) if is_blind && history.releases.len() < 2 => Err(problem.clone()),
            _ => Ok(history),
        }
    }

    async fn ask(&self, MemberQuestion { cluster, queries }: MemberQuestion) -> MemberAnswer {
        let asking = async {
            let member = self.members.reach(&cluster).await.map_err(|problem| problem.cause)?;
            let lists = join_all(queries.iter().map(|query| member.list(query, Freshness::Consistent))).await;
            let mut records = Vec::new();
            for list in lists {
                match list {
                    Ok(found) => records.extend(found),
                    Err(Failure::NotServed) => {}
                    Err(failure) => return Err(failure.to_string()),
                }
            }
            Ok(records)
        };
        let late = |_| Err(format!("it did not answer within {}s", MEMBER_PATIENCE.as_secs()));
        let records = tokio::time::timeout(MEMBER_PATIENCE, asking).await.unwrap_or_else(late);
        MemberAnswer { cluster, records }
    }
}
