//! Reads the names of rollouts' versions once, for a command.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use crate::{
    api::{Change, Failure, Kind, Name, Query, Record},
    cluster::{Freshness, Reader},
    rollout::{Moment, Part, Report, versions::Versions},
    state::Table,
    systems,
};

/// Past this many queries of one kind, one list of the whole kind costs less.
const MAX_QUERIES: usize = 32;
const AT_ONCE: usize = 8;

/// The objects of one kind, found by their names and by the values of their labels.
struct Listing(BTreeMap<Name, Vec<Record>>);

impl Listing {
    fn of(records: Vec<Record>) -> Self {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for record in &records {
            let words: BTreeSet<_> =
                record.meta().labels.iter().map(|(_, value)| value).chain([&record.meta().name]).collect();
            words.into_iter().for_each(|word| found.entry(word.clone()).or_default().push(record.clone()));
        }
        Self(found)
    }

    fn answer(&self, query: &Query) -> Option<Vec<Record>> {
        let word = query.name.as_ref().or(query.labels.iter().find_map(|(_, value)| value.as_ref()))?;
        Some(self.0.get(word).into_iter().flatten().filter(|record| query.matches(record.meta())).cloned().collect())
    }
}

async fn read_all(reader: &dyn Reader, queries: BTreeSet<&Query>) -> BTreeMap<Query, Result<Vec<Record>, Failure>> {
    let mut by_kind = BTreeMap::<Kind, Vec<&Query>>::new();
    queries.into_iter().for_each(|query| by_kind.entry(query.kind).or_default().push(query));
    let mut answers = BTreeMap::new();
    for (kind, queries) in by_kind {
        let listing = match queries.len() > MAX_QUERIES {
            true => reader.list(&Query::all(kind).full(), Freshness::Cached).await.ok().map(Listing::of),
            false => None,
        };
        let answer = async |query: &Query| match listing.as_ref().and_then(|listing| listing.answer(query)) {
            Some(records) => (query.clone(), Ok(records)),
            None => (query.clone(), reader.list(query, Freshness::Cached).await),
        };
        let reads: Vec<_> = queries.into_iter().map(answer).collect();
        answers.extend(stream::iter(reads).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await);
    }
    answers
}

/// One for each report. Where a rollout's manifests cannot be read, its versions are numbers.
pub async fn versions(reader: &dyn Reader, moment: Moment<'_>, reports: &[Report]) -> Vec<Versions> {
    let needs =
        |report: &Report| systems::of(&report.summary.rollout).needs(moment, &report.summary.rollout, &Part::Versions);
    let needs: Vec<_> = reports.iter().map(needs).collect();
    let answers = read_all(reader, needs.iter().flatten().collect()).await;
    let table = |query: &Query| {
        let mut table = Table::new();
        table.apply(answers[query].clone().map_or_else(Change::Interrupted, Change::Listed), moment.now);
        table
    };
    let named = |(report, queries): (&Report, &Vec<Query>)| {
        let rollout = &report.summary.rollout;
        let tables = Vec::from_iter(queries.iter().map(table));
        systems::of(rollout).versions(moment, rollout, &Vec::from_iter(&tables)).with_members(report)
    };
    reports.iter().zip(&needs).map(named).collect()
}
