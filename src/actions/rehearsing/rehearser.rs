//! Reads what the systems ask for, round by round, and has each of them rehearse.

use std::{collections::BTreeSet, time::Duration};

use futures::{FutureExt, StreamExt, future::join_all, stream};
use serde_json::Value;

use crate::{
    api::{Change, Detail, Discovery, Failure, Identity, Kind, Provenance, Query, Record, Time, member::Route},
    cluster::Freshness,
    observe::Sources,
    rollout::{
        MemberAnswer, MemberQuestion, Moment, Rehearsals,
        rehearsal::{Edit, Premise, Question, Rehearsal},
    },
    state::{Gap, State},
    systems,
};

const REQUESTS_AT_ONCE: usize = 24;
/// A slow member must not hold a confirmation up. Without its answer, its diff is unknown.
const MEMBER_PATIENCE: Duration = Duration::from_secs(2);

pub struct Rehearser<'a> {
    pub(super) sources: &'a Sources,
    pub state: State,
    pub now: Time,
    pub(super) discovery: Discovery,
    asked: BTreeSet<Query>,
    /// The lists that the hub has refused or failed to give.
    pub(super) gaps: Vec<Gap>,
}

fn all_systems() -> impl Iterator<Item = &'static dyn Rehearsals> {
    systems::ALL.iter().map(|system| system.rehearsals())
}

impl<'a> Rehearser<'a> {
    pub async fn new(sources: &'a Sources) -> Result<Self, Failure> {
        let mut state = State::read_from(sources.reader.provenance());
        state.rules = sources.rules.clone();
        let discovery = sources.reader.discover().await?;
        Ok(Self { sources, state, now: sources.clock.now(), discovery, asked: BTreeSet::new(), gaps: Vec::new() })
    }

    pub fn moment(&self) -> Moment<'_> {
        self.sources.moment(&self.state, self.now)
    }

    pub fn first_gap(&self) -> Option<&Gap> {
        self.gaps.first()
    }

    pub(super) fn is_live(&self) -> bool {
        self.state.provenance == Provenance::Server
    }

    pub fn premise(&self, question: Question, edits: impl IntoIterator<Item = Edit>) -> Premise {
        let mut premise = Premise::new(question, edits);
        premise.discovery.clone_from(&self.discovery);
        premise
    }

    /// A server refuses a list that the user may not make before it says that it has no such kind.
    fn may_serve(&self, kind: Kind) -> bool {
        let group = kind.resource().group;
        !self.is_live()
            || self
                .discovery
                .served
                .iter()
                .any(|served| served.kind.name() == kind.name() && served.kind.resource().group == group)
            || self.discovery.incomplete.iter().any(|version| version.starts_with(group))
    }

    /// Adds the answers to the tables of their kinds. It returns whether any of the queries was new.
    pub async fn read(&mut self, queries: impl IntoIterator<Item = Query>) -> bool {
        let queries: Vec<_> = queries.into_iter().filter(|query| self.asked.insert(query.clone())).collect();
        let reader = &*self.sources.reader;
        let requests = queries.iter().map(|query| match self.may_serve(query.kind) {
            true => reader.list(query, Freshness::Cached),
            false => async { Err(Failure::NotServed) }.boxed(),
        });
        let requests: Vec<_> = requests.collect();
        let answers: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;
        let is_any_new = !queries.is_empty();
        queries.into_iter().zip(answers).for_each(|(query, answer)| self.take(query, answer));
        is_any_new
    }

    fn take(&mut self, query: Query, answer: Result<Vec<Record>, Failure>) {
        let kind = query.kind;
        let now = self.now;
        if query.detail == Detail::Full || query.is_hub_wide() {
            let change = answer.clone().map_or_else(Change::Interrupted, Change::Listed);
            self.state.evidence.entry(query.clone()).or_default().apply(change, now);
        }
        match answer {
            Ok(records) if !self.state.feed(kind).has_data() => self.state.apply(kind, Change::Listed(records), now),
            Ok(records) => {
                for record in records {
                    if record.json.is_some() || self.state.record(kind, &record.key()).is_none() {
                        self.state.apply(kind, Change::Upserted(record), now);
                    }
                }
            }
            Err(failure) => {
                if query.detail == Detail::Summary && !matches!(failure, Failure::NotServed | Failure::NotInDump) {
                    self.gaps.push(Gap::Unavailable(kind, failure.clone()));
                }
                if !self.state.feed(kind).has_data() {
                    self.state.apply(kind, Change::Interrupted(failure), now);
                }
            }
        }
    }

    async fn load(&mut self, premise: &Premise) {
        loop {
            let needs: Vec<_> = all_systems().flat_map(|system| system.needs(self.moment(), premise)).collect();
            if !self.read(needs).await {
                return;
            }
        }
    }

    pub async fn rehearse(&mut self, premise: &Premise) -> Vec<Rehearsal> {
        self.load(premise).await;
        let questions: Vec<_> = all_systems().flat_map(|system| system.member_needs(self.moment(), premise)).collect();
        let answers = join_all(questions.into_iter().map(|question| self.ask(question))).await;
        let mut all: Vec<_> =
            all_systems().flat_map(|system| system.rehearse(self.moment(), premise, &answers)).collect();
        // On a hub, a CloneSet that is placed on other clusters has no pods of its own.
        let has_pods =
            |rehearsal: &Rehearsal| rehearsal.rollout().is_some_and(|rollout| !rollout.kind.targets_clusters());
        let placed: BTreeSet<_> = all
            .iter()
            .filter(|one| !has_pods(one))
            .flat_map(|one| &one.covers)
            .filter(|one| one.kind == "CloneSet")
            .cloned()
            .collect();
        all.retain(|rehearsal| !has_pods(rehearsal) || rehearsal.covers.is_disjoint(&placed));
        all.into_iter().map(Rehearsal::sorted).collect()
    }

    async fn ask(&self, MemberQuestion { cluster, queries }: MemberQuestion) -> MemberAnswer {
        let members = &self.sources.members;
        let asking = async {
            let route = [Route::Context, Route::Proxy].into_iter().find(|route| members.has_route(&cluster, *route))?;
            let member = members.reach_unasked(&cluster, route).await.ok()?;
            let lists = join_all(queries.iter().map(|query| member.list(query, Freshness::Consistent))).await;
            Some(lists.into_iter().flatten().flatten().collect())
        };
        let records = tokio::time::timeout(MEMBER_PATIENCE, asking).await.ok().flatten();
        MemberAnswer { records: records.ok_or_else(|| "it could not be read".to_owned()), cluster }
    }

    /// Each object as the hub has it, or else as a snapshot or a Work does. An error means that neither is known.
    pub(super) async fn stored(&mut self, objects: &[(Kind, Identity, Value)]) -> Vec<Result<Option<Value>, Failure>> {
        let keys: Vec<_> = objects.iter().map(|(kind, identity, _)| (*kind, identity.key())).collect();
        let requests: Vec<_> = keys.iter().map(|(kind, key)| self.sources.reader.get(*kind, key)).collect();
        let mut found: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;
        let is_live = self.is_live();
        let is_open = |answer: &Result<Option<Value>, Failure>| match answer {
            Ok(Some(_)) | Err(Failure::NotServed) => false,
            Ok(None) => !is_live,
            Err(_) => true,
        };
        let open: Vec<_> = objects.iter().zip(&mut found).filter(|(_, answer)| is_open(answer)).collect();
        if open.is_empty() {
            return found;
        }
        let as_new = open
            .iter()
            .map(|((kind, identity, object), _)| Edit::new(*kind, identity.clone(), None, Some(object.clone())));
        let premise = self.premise(Question::Apply, as_new);
        self.load(&premise).await;
        let identities: Vec<_> = open.iter().map(|((_, identity, _), _)| identity).collect();
        let copies: Vec<_> = all_systems().map(|system| system.copies_of(&self.state, &identities)).collect();
        for ((_, identity, _), answer) in open {
            match copies.iter().find_map(|of_system| of_system.get(&identity.in_any_version())) {
                Some(copy) => *answer = Ok(Some(copy.clone())),
                None if matches!(answer, Err(Failure::NotServed | Failure::NotInDump)) => *answer = Ok(None),
                None => {}
            }
        }
        found
    }
}
