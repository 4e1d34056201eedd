//! Feeds a recorder everything that the screens would need.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    time::Duration,
};

use futures::{StreamExt, stream::SelectAll};
use tokio::time::{Instant, sleep_until};

use super::{observer::Observer, sources::Sources};
use crate::{
    api::{Change, Kind, Query, Record},
    cluster::recording::Recorder,
    state::{Scope, State, SyncState},
};

/// A busy hub always has something to plan again. The observer works for this long and then rests for as long, so that
/// events are recorded as they come.
const OBSERVER_TURN: Duration = Duration::from_millis(10);

/// Karmada's Works cannot be asked for by their binding's namespace, so those of the other namespaces are dropped here.
fn within(scope: &Scope, mut change: Change) -> Option<Change> {
    let is_wanted = |record: &Record| {
        record.kind != Kind::KarmadaWork
            || scope.namespace().is_empty()
            || record.parent().is_some_and(|binding| binding.namespace == scope.namespace())
    };
    match &mut change {
        Change::Listed(records) => records.retain(is_wanted),
        Change::Upserted(record) | Change::Deleted(record) if !is_wanted(record) => return None,
        _ => {}
    }
    Some(change)
}

/// Runs until it is dropped, or the file cannot be written. `begun` is called once the first picture is whole.
pub async fn record(
    sources: &Sources,
    scope: &Scope,
    recorder: &mut Recorder<impl Write>,
    mut begun: impl FnMut(),
) -> io::Error {
    let Sources { reader, clock, .. } = sources;
    // Only verdicts can say which members to ask.
    let mut observer = Observer::for_recording(sources.clone(), scope.clone());
    for kind in [Kind::MemberReport, Kind::CustomKind, Kind::KarmadaInterpreter, Kind::Eviction] {
        if let Err(error) = recorder.record(kind, &Change::Listed(Vec::new()), clock.now()) {
            return error;
        }
    }
    // It holds no objects, only which kinds are there: that decides what else to watch.
    let mut feeds = State::default();
    let mut watched = BTreeSet::new();
    let mut changes = SelectAll::new();
    let mut wanted: Vec<Query> = scope.rollout_kinds().into_iter().map(|kind| scope.root(kind).full()).collect();
    let mut ticks = tokio::time::interval(Duration::from_secs(5));
    let mut next_turn = Instant::now();
    loop {
        for query in wanted.drain(..).filter(|query| watched.insert(query.kind)) {
            let kind = query.kind;
            changes.push(reader.watch(query).map(move |change| (kind, change)).boxed());
        }
        if !recorder.has_begun() && watched.iter().all(|kind| *feeds.feed(*kind) != SyncState::Loading) {
            if let Err(error) = recorder.keyframe(clock.now()) {
                return error;
            }
            begun();
        }
        let written = tokio::select! {
            _ = ticks.tick() => recorder.tick(clock.now()),
            () = async { sleep_until(next_turn).await; observer.wait().await }, if recorder.has_begun() => {
                let began = Instant::now();
                observer.catch_up(OBSERVER_TURN);
                next_turn = Instant::now() + began.elapsed();
                let answers = observer.answers.replace(Vec::new()).unwrap_or_default();
                answers.iter().try_for_each(|change| match change {
                    Change::Upserted(record) | Change::Deleted(record) => recorder.record(record.kind, change, clock.now()),
                    _ => Ok(()),
                })
            }
            Some((kind, change)) = changes.next() => {
                let Some(change) = within(scope, change) else { continue };
                let written = recorder.record(kind, &change, clock.now());
                if let Change::Listed(_) | Change::Interrupted(_) = change {
                    let emptied = if let Change::Listed(_) = change { Change::Listed(Vec::new()) } else { change };
                    feeds.apply(kind, emptied, clock.now());
                    wanted = scope.everything(&feeds);
                    wanted.push(Query::actions().within(scope.namespace()));
                }
                written
            }
        };
        if let Err(error) = written {
            return error;
        }
    }
}
