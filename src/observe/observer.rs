//! Keeps a summary of every rollout current, planning again only those that an event touched.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::discriminant,
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use super::{
    digest::Digest,
    evidence::{Wants, rollout_count},
    members::Schedule,
    sources::Sources,
};
use crate::{
    api::{Change, Detail, Failure, Kind, Query, RolloutRef, Time},
    cluster::{Clock, Reader},
    rollout::{Moment, Summary},
    state::{NOTHING_YET, Scope, State, SyncState, Table, Touched, karmada_policy, touched_by},
    systems,
};

/// How far the whole picture can be trusted.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// Lists are still arriving, or some summaries were made before they arrived.
    Loading,
    Current,
    Stale {
        since: Time,
        failure: Failure,
    },
}

/// Events name their subscription by a number that is never reused, so those of a closed one are ignored.
struct Subscription {
    query: Query,
    id: u64,
    task: AbortHandle,
    /// Until it has, its table may hold the answer to the query that it has replaced.
    has_answered: bool,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Observer {
    sources: Sources,
    pub clock: Clock,
    scope: Scope,
    state: State,
    shared: BTreeMap<Kind, Subscription>,
    /// Full objects that only the open page needs.
    opened: Vec<(Subscription, Table)>,
    /// For the tables of `state.evidence`.
    evidence: Vec<Subscription>,
    wants: Wants,
    visits: Schedule,
    /// What a recorder's own watches do not see: the members' answers, and the evidence about the whole hub.
    pub answers: Option<Vec<Change>>,
    tasks: JoinSet<()>,
    next_id: u64,
    sender: mpsc::Sender<(u64, Change)>,
    events: mpsc::Receiver<(u64, Change)>,
    dirty: BTreeSet<RolloutRef>,
    /// Where the last partial sweep of `dirty` stopped, so that busy rollouts cannot starve the rest.
    resume_at: Option<RolloutRef>,
    all_dirty: bool,
    /// A kind has finished loading, or its watch has failed or recovered, since the last `catch_up`.
    feed_changed: bool,
    /// The part of `dirty` that has not been planned since then. On a busy hub, `dirty` itself is never empty.
    outdated: BTreeSet<RolloutRef>,
    reviews: BTreeSet<(Time, RolloutRef)>,
    /// Of the scope's rollouts.
    pub digest: Digest,
    /// Of the policies that a dashboard has asked for besides. Each folds many bindings, so no others are planned.
    pub policy_digest: Digest,
    lists_policies: bool,
    followed_policies: BTreeSet<RolloutRef>,
    shown_policies: BTreeSet<RolloutRef>,
    last_planned: Time,
}

impl Observer {
    pub fn start(sources: Sources, scope: Scope) -> Self {
        Self::new(sources, scope, Detail::Summary)
    }

    /// One that also fills `answers`.
    pub fn for_recording(sources: Sources, scope: Scope) -> Self {
        Self { answers: Some(Vec::new()), ..Self::new(sources, scope, Detail::Full) }
    }

    fn new(sources: Sources, scope: Scope, detail: Detail) -> Self {
        let (sender, events) = mpsc::channel(1024);
        let mut state = State::read_from(sources.reader.provenance());
        state.rules = sources.rules.clone();
        let mut observer = Self {
            last_planned: sources.clock.now(),
            state,
            evidence: Vec::new(),
            wants: Wants::default(),
            visits: Schedule::new(sources.clone(), detail),
            answers: None,
            clock: sources.clock.clone(),
            sources,
            scope,
            sender,
            events,
            shared: BTreeMap::new(),
            opened: Vec::new(),
            tasks: JoinSet::new(),
            next_id: 0,
            dirty: BTreeSet::new(),
            resume_at: None,
            all_dirty: false,
            feed_changed: false,
            outdated: BTreeSet::new(),
            reviews: BTreeSet::new(),
            digest: Digest::default(),
            policy_digest: Digest::default(),
            lists_policies: false,
            followed_policies: BTreeSet::new(),
            shown_policies: BTreeSet::new(),
        };
        for kind in observer.scope.rollout_kinds() {
            observer.share(observer.scope.root(kind));
        }
        observer
    }

    fn subscribe(&mut self, query: Query) -> Subscription {
        while self.tasks.try_join_next().is_some() {}
        self.next_id += 1;
        let id = self.next_id;
        let sender = self.sender.clone();
        let mut changes = self.sources.reader.watch(query.clone());
        let task = self.tasks.spawn(async move {
            while let Some(change) = changes.next().await {
                if sender.send((id, change)).await.is_err() {
                    return;
                }
            }
        });
        Subscription { query, id, task, has_answered: false }
    }

    fn share(&mut self, query: Query) {
        if self.shared.get(&query.kind).is_none_or(|subscription| subscription.query != query) {
            let subscription = self.subscribe(query);
            self.shared.insert(subscription.query.kind, subscription);
        }
    }

    /// Watches exactly these for the open page.
    pub fn open(&mut self, queries: &[Query]) {
        let mut before = std::mem::take(&mut self.opened);
        for query in queries {
            let kept = before
                .iter()
                .position(|(subscription, _)| subscription.query == *query)
                .map(|at| before.swap_remove(at));
            let entry = kept.unwrap_or_else(|| (self.subscribe(query.clone()), Table::new()));
            self.opened.push(entry);
        }
    }

    /// Keeps a policy in `policy_digest` from now on.
    pub fn follow_policy(&mut self, policy: &RolloutRef) {
        if self.followed_policies.insert(policy.clone()) {
            self.dirty.insert(policy.clone());
        }
    }

    /// Keeps these policies in `policy_digest` for as long as they are on screen.
    pub fn show_policies(&mut self, policies: BTreeSet<RolloutRef>) {
        self.dirty.extend(policies.symmetric_difference(&self.shown_policies).cloned());
        self.shown_policies = policies;
    }

    /// Whether to keep every policy in `policy_digest`.
    pub fn list_policies(&mut self, all: bool) {
        if std::mem::replace(&mut self.lists_policies, all) != all {
            self.dirty.extend(self.state.policies());
        }
    }

    fn plans_policies(&self) -> bool {
        self.lists_policies
            || !self.followed_policies.is_empty()
            || !self.shown_policies.is_empty()
            || self.scope.rollout_kinds().iter().any(|kind| kind.is_policy())
    }

    fn covers(&self, rollout: &RolloutRef) -> bool {
        let is_listed_policy = self.lists_policies && rollout.kind.is_policy() && self.scope.reaches(rollout);
        self.scope.covers(rollout)
            || is_listed_policy
            || self.followed_policies.contains(rollout)
            || self.shown_policies.contains(rollout)
    }

    /// The one that has the rollout, if either does.
    pub fn digest_for(&self, rollout: &RolloutRef) -> &Digest {
        if rollout.kind.is_policy() && !self.scope.covers(rollout) { &self.policy_digest } else { &self.digest }
    }

    fn digest_of(&mut self, rollout: &RolloutRef) -> &mut Digest {
        if rollout.kind.is_policy() && !self.scope.covers(rollout) { &mut self.policy_digest } else { &mut self.digest }
    }

    fn want(&mut self, rollout: &RolloutRef, queries: Vec<Query>) {
        if !self.wants.set(rollout, queries, rollout_count(&self.scope, &self.state, rollout.kind)) {
            return;
        }
        let wanted: Vec<_> = self.wants.queries().into_iter().cloned().collect();
        self.evidence.retain(|subscription| wanted.contains(&subscription.query));
        self.state.evidence.retain(|query, _| wanted.contains(query));
        for query in wanted {
            if !self.state.evidence.contains_key(&query) {
                self.state.evidence.insert(query.clone(), Table::new());
                let subscription = self.subscribe(query);
                self.evidence.push(subscription);
            }
        }
        self.dirty.insert(rollout.clone());
    }

    /// Returns when `catch_up` has something to do. Safe to cancel.
    pub async fn wait(&mut self) {
        if self.is_behind() {
            return tokio::task::yield_now().await;
        }
        let clock = self.clock.clone();
        let review = self.reviews.first().map(|(at, _)| *at);
        let due = async {
            match review {
                Some(at) => clock.sleep_until(at).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            Some((id, change)) = self.events.recv() => self.take(id, change),
            () = self.visits.wait() => self.take_answers(),
            () = due => {}
        }
    }

    /// The members of this rollout are read before any others.
    pub fn select(&mut self, rollout: Option<&RolloutRef>) {
        self.visits.select(rollout);
    }

    fn take_answers(&mut self) {
        for change in std::mem::take(&mut self.visits.changes) {
            if let Change::Upserted(record) = &change {
                self.dirty.extend(self.visits.askers(&record.key()).cloned());
            }
            self.answers.iter_mut().for_each(|answers| answers.push(change.clone()));
            self.state.apply(Kind::MemberReport, change, self.clock.now());
        }
    }

    fn take(&mut self, id: u64, change: Change) {
        let now = self.clock.now();
        if let Some((_, table)) = self.opened.iter_mut().find(|(subscription, _)| subscription.id == id) {
            return table.apply(change, now);
        }
        if let Some(Subscription { query, .. }) = self.evidence.iter().find(|subscription| subscription.id == id) {
            self.dirty.extend(self.wants.rollouts(query).cloned());
            if let (Some(kept), Change::Listed(records), true) = (&mut self.answers, &change, query.is_hub_wide()) {
                kept.extend(records.iter().cloned().map(Change::Upserted));
            }
            let table = self.state.answer(query);
            // A kind that is not installed says so again and again.
            self.all_dirty |=
                query.is_hub_wide() && !(table.feed.is_absent() && matches!(change, Change::Interrupted(_)));
            return self.state.evidence.entry(query.clone()).or_default().apply(change, now);
        }
        let Some(subscription) = self.shared.values_mut().find(|subscription| subscription.id == id) else { return };
        let kind = subscription.query.kind;
        self.feed_changed |= !std::mem::replace(&mut subscription.has_answered, true);
        let whole = !matches!(change, Change::Upserted(_) | Change::Deleted(_));
        let mut touched = touched_by(&self.state, &change, now);
        if self.plans_policies() {
            touched = karmada_policy::touched(&self.state, &change, &touched).and(touched);
        }
        let feed = discriminant(self.state.feed(kind));
        self.state.apply(kind, change, now);
        self.feed_changed |= feed != discriminant(self.state.feed(kind));
        match touched {
            Touched::Rollouts(rollouts) => self.dirty.extend(rollouts),
            Touched::Everything => self.all_dirty = true,
        }
        if whole {
            let failure =
                if let Health::Stale { failure, .. } = self.health() { Some(failure.to_string()) } else { None };
            self.policy_digest.note_health(failure.clone(), now);
            self.digest.note_health(failure, now);
            for query in self.scope.wanted(&self.state) {
                self.share(query);
            }
        }
    }

    pub fn is_behind(&self) -> bool {
        self.all_dirty || !self.dirty.is_empty()
    }

    /// Takes in waiting events and plans again, for about `allowance`.
    pub fn catch_up(&mut self, allowance: Duration) {
        let started = Instant::now();
        while started.elapsed() < allowance / 2
            && let Ok((id, change)) = self.events.try_recv()
        {
            self.take(id, change);
        }
        self.visits.poll();
        self.take_answers();
        let now = self.clock.now();
        // A replay can move the clock backwards, and then no reading of it holds.
        if now < std::mem::replace(&mut self.last_planned, now) {
            self.digest.rewind(now);
            self.policy_digest.rewind(now);
            self.all_dirty = true;
        }
        if std::mem::take(&mut self.all_dirty) {
            self.dirty.extend(self.state.rollouts_in(&self.scope));
            self.dirty.extend(self.digest.summaries.keys().chain(self.policy_digest.summaries.keys()).cloned());
            if self.plans_policies() {
                self.dirty.extend(self.state.policies());
            }
        }
        if std::mem::take(&mut self.feed_changed) {
            self.outdated.clone_from(&self.dirty);
        }
        self.dirty.extend(self.reviews.iter().take_while(|(at, _)| *at <= now).map(|(_, rollout)| rollout.clone()));

        while let Some(rollout) = self
            .resume_at
            .as_ref()
            .and_then(|at| self.dirty.range(at..).find(|next| *next != at))
            .or(self.dirty.first())
            .cloned()
        {
            self.dirty.remove(&rollout);
            self.outdated.remove(&rollout);
            self.summarize(&rollout, now);
            self.resume_at = Some(rollout);
            if started.elapsed() >= allowance {
                break;
            }
        }
    }

    /// Waits for a change, then brings every summary up to date.
    pub async fn advance(&mut self) {
        self.wait().await;
        self.catch_up(Duration::from_secs(60));
    }

    fn summarize(&mut self, rollout: &RolloutRef, now: Time) {
        if let Some(at) = self.digest_of(rollout).summaries.get(rollout).and_then(|old| old.review_at) {
            self.reviews.remove(&(at, rollout.clone()));
        }
        if !self.covers(rollout) || !self.state.has_rollout(rollout) {
            self.digest_of(rollout).remove(rollout);
            self.visits.set(rollout, &[]);
            self.take_answers();
            return self.want(rollout, Vec::new());
        }
        let system = systems::of(rollout);
        let mut report = system.report(Moment { now, ..self.moment() }, rollout);
        self.visits.set(rollout, &report.visits);
        // A target whose member has just been asked is being checked, which is not the same as unchecked.
        if !self.visits.changes.is_empty() {
            self.take_answers();
            report = system.report(Moment { now, ..self.moment() }, rollout);
        }
        let rollout_count = rollout_count(&self.scope, &self.state, rollout.kind);
        let evidence = system.evidence(Moment { now, ..self.moment() }, &report.summary, rollout_count);
        self.want(rollout, evidence);
        // What a rollout is like at its first sight is no news, however long the hub and the members take to say.
        let is_new = self.digest.timeline(rollout).or(self.policy_digest.timeline(rollout)).is_none();
        let is_incomplete = is_new && (self.awaits_evidence(rollout) || self.visits.awaits_first_answer(rollout));
        // Deadlines are often "strictly after", so one that is already due is tried again a little later.
        report.summary.review_at =
            report.summary.review_at.map(|at| at.max(now + chrono::TimeDelta::milliseconds(100)));
        self.reviews.extend(report.summary.review_at.map(|at| (at, rollout.clone())));
        let is_loading = self.is_loading() || is_incomplete;
        let is_aside = rollout.kind.is_policy() && !self.scope.covers(rollout);
        let digest = if is_aside { &mut self.policy_digest } else { &mut self.digest };
        digest.add(report, &self.state, is_loading, now);
    }

    fn awaits_evidence(&self, rollout: &RolloutRef) -> bool {
        self.wants.of(rollout).any(|query| self.state.answer(query).feed == SyncState::Loading)
    }

    fn is_loading(&self) -> bool {
        self.shared.iter().any(|(kind, one)| !one.has_answered || *self.state.feed(*kind) == SyncState::Loading)
    }

    /// Whether any evidence, or anything that was passed to `open`, has yet to arrive.
    pub fn is_fetching(&self) -> bool {
        self.opened
            .iter()
            .map(|(_, table)| table)
            .chain(self.state.evidence.values())
            .any(|table| table.feed == SyncState::Loading)
    }

    /// Until a query has been passed to `open` and answered, its table is loading.
    pub fn opened(&self, query: &Query) -> &Table {
        self.opened
            .iter()
            .find(|(subscription, _)| subscription.query == *query)
            .map_or(&NOTHING_YET, |(_, table)| table)
    }

    pub fn reader(&self) -> Arc<dyn Reader> {
        self.sources.reader.clone()
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { state: &self.state, now: self.clock.now(), stuck_after: self.sources.stuck_after }
    }

    pub fn summaries(&self) -> &BTreeMap<RolloutRef, Summary> {
        &self.digest.summaries
    }

    /// Whether the server has said of each kind of rollout that it has some, or cannot give any.
    pub fn has_answered(&self) -> bool {
        self.scope.rollout_kinds().iter().all(|kind| *self.state.feed(kind.kind()) != SyncState::Loading)
            || !self.state.rollouts().is_empty()
    }

    pub fn health(&self) -> Health {
        let feeds = || {
            self.shared
                .keys()
                // These come from Karmada's aggregated server, which can be down while the hub works.
                .filter(|kind| **kind != Kind::KarmadaCluster)
                .map(|kind| self.state.feed(*kind))
                .chain(self.opened.iter().map(|(_, table)| &table.feed))
        };
        let stale = feeds()
            .filter_map(|feed| match feed {
                SyncState::Stale { since, failure } => Some((*since, failure)),
                _ => None,
            })
            .min_by_key(|(since, _)| *since);
        match stale {
            Some((since, failure)) => Health::Stale { since, failure: failure.clone() },
            None if self.is_loading() || self.feed_changed || !self.outdated.is_empty() => Health::Loading,
            None => Health::Current,
        }
    }
}
