//! After any sequence of events, the summaries that are kept up to date equal those worked out afresh.

mod hub;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use hub::Hub;
use rollscope::{
    api::{Key, Kind, Query, RolloutRef, time},
    cluster::{Clock, Freshness, dump::Dump},
    observe::{self, Health, Observer, Sources},
    rollout::{Moment, Summary},
    state::Scope,
    systems,
};
use serde_json::Value;

use crate::support::samples::{self, Sample};

const STUCK_AFTER: i64 = 300;

struct Object {
    kind: Kind,
    key: Key,
    original: Value,
    current: Value,
}

fn objects(sample: &Sample) -> Vec<Object> {
    let dump = Dump::open(&sample.path()).unwrap();
    let records = Kind::KNOWN.iter().flat_map(|kind| dump.select(&Query::all(*kind).full()).unwrap_or_default());
    let read = records.filter(|record| record.kind != Kind::Work);
    read.map(|record| {
        let body = record.body().unwrap();
        Object { kind: record.kind, key: record.key(), original: body.clone(), current: body }
    })
    .collect()
}

/// The JSON pointer of every scalar but the object's own name.
fn fields(value: &Value, path: String) -> Vec<String> {
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| fields(value, format!("{path}/{}", key.replace('/', "~1")))).collect()
        }
        Value::Array(items) => {
            items.iter().zip(0..).flat_map(|(item, at)| fields(item, format!("{path}/{at}"))).collect()
        }
        _ if ["/metadata/name", "/metadata/namespace"].contains(&path.as_str()) => Vec::new(),
        _ => vec![path],
    }
}

/// Gives one field a likely other value: a later time, the opposite status, or that of another object.
fn mutate(object: &mut Value, other: &Value, clock: &Clock, random: &mut fastrand::Rng) {
    let path = random.choice(fields(object, String::new())).unwrap();
    let field = object.pointer_mut(&path).unwrap();
    *field = match &*field {
        Value::Bool(holds) => (!holds).into(),
        Value::Number(number) => (number.as_i64().unwrap_or(0) + random.i64(-1..=2)).into(),
        Value::String(text) if time::parse(text).is_some() => {
            time::stamp(time::after(clock.now(), -random.i64(0..400))).into()
        }
        Value::String(text) if text == "True" => "False".into(),
        Value::String(text) if text == "False" => "True".into(),
        _ => other.pointer(&path).cloned().unwrap_or("other".into()),
    };
}

/// When to look again is the observer's own business.
fn comparable(summary: &Summary) -> (RolloutRef, Summary) {
    (summary.rollout.clone(), Summary { review_at: None, ..summary.clone() })
}

/// Only a watch can see progress, so that is taken from the observer.
async fn afresh(hub: &Hub, clock: &Clock, observer: &Observer) -> BTreeMap<RolloutRef, Summary> {
    let mut state = observe::load(hub, &Scope::Everything, Freshness::Cached, clock.now()).await;
    state.progress = observer.state().progress.clone();
    observe::gather(&mut state, observer.sources(), &Scope::Everything, clock.now()).await;
    let moment = Moment { state: &state, now: clock.now(), stuck_after: STUCK_AFTER };
    state.rollouts().iter().map(|rollout| comparable(&systems::of(rollout).report(moment, rollout).summary)).collect()
}

/// Time is paused, so a sleep ends only when no task has anything left to deliver.
async fn settle(observer: &mut Observer) {
    while tokio::time::timeout(Duration::from_millis(1), observer.advance()).await.is_ok() {}
}

async fn run(sample: &Sample, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut objects = objects(sample);
    let hub = Arc::new(Hub::default());
    let clock = Clock::stopped_at(sample.now.parse().unwrap());
    objects.iter().for_each(|object| hub.set(object.kind, &object.key, Some(&object.current)));
    let mut observer = Observer::start(Sources::hub_only(hub.clone(), clock.clone(), STUCK_AFTER), Scope::Everything);
    let mut history = Vec::new();
    for _ in 0..40 {
        let at = random.usize(..objects.len());
        let alike: Vec<_> = objects.iter().filter(|object| object.kind == objects[at].kind).collect();
        let other = random.choice(alike).unwrap().original.clone();
        let Object { kind, key, original, current } = &mut objects[at];
        let before = current.clone();
        let event = random.u8(..20);
        match event {
            0 => hub.interrupt(*kind),
            1 => hub.set(*kind, key, None),
            2..6 => {
                current.clone_from(original);
                hub.set(*kind, key, Some(current));
            }
            6 => clock.set(time::after(clock.now(), -random.i64(1..100)), 0.0),
            7..11 => clock.set(time::after(clock.now(), random.i64(1..120)), 0.0),
            _ => {
                mutate(current, &other, &clock, &mut random);
                hub.set(*kind, key, Some(current));
            }
        }
        history.push(format!("{} event {event} on {kind} {key}: {}", clock.now(), json_patch::diff(&before, current)));
        // Several events often arrive together.
        if random.bool() {
            settle(&mut observer).await;
            observer.catch_up(Duration::from_secs(60));
            let kept: BTreeMap<_, _> = observer.summaries().values().map(comparable).collect();
            let fresh = afresh(&hub, &clock, &observer).await;
            let differing = |a: &BTreeMap<_, Summary>, b: &BTreeMap<_, _>| {
                a.values().find(|summary| b.get(&summary.rollout) != Some(*summary)).cloned()
            };
            assert_eq!(
                differing(&kept, &fresh),
                differing(&fresh, &kept),
                "{} with seed {seed}, after\n{}",
                sample.name,
                history.join("\n")
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn kept_summaries_equal_fresh_ones() {
    let seeds = std::env::var("ROLLSCOPE_TEST_SEEDS").map_or(25, |seeds| seeds.parse().unwrap());
    for sample in &samples::ALL {
        for seed in 0..seeds {
            run(sample, seed).await;
        }
    }
}

/// Plans one rollout at a time, as the dashboard does on a busy machine. Returns those that have an outdated
/// summary, or none, at the first moment when the data is called current again.
async fn outdated_when_current(observer: &mut Observer) -> Vec<String> {
    let mut was_behind = observer.health() != Health::Current;
    while !was_behind || observer.health() != Health::Current {
        tokio::time::timeout(Duration::from_secs(1), observer.wait()).await.unwrap();
        observer.catch_up(Duration::ZERO);
        was_behind |= observer.health() != Health::Current;
    }
    let kept = observer.summaries();
    let present = observer.state().rollouts();
    let fresh = |rollout| comparable(&systems::of(rollout).report(observer.moment(), rollout).summary);
    let all: BTreeSet<_> = present.iter().chain(kept.keys()).collect();
    all.into_iter()
        .filter(|rollout| kept.get(*rollout).map(comparable) != present.contains(rollout).then(|| fresh(rollout)))
        .map(ToString::to_string)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn data_is_current_only_once_every_rollout_is_judged_on_it() {
    let mut faults = Vec::new();
    let mut tried = 0;
    for sample in &samples::ALL {
        let objects = objects(sample);
        for kind in objects.iter().map(|object| object.kind).collect::<BTreeSet<_>>() {
            let hub = Arc::new(Hub::slow_to_list(kind));
            let clock = Clock::stopped_at(sample.now.parse().unwrap());
            objects.iter().for_each(|object| hub.set(object.kind, &object.key, Some(&object.current)));
            let mut observer = Observer::start(Sources::hub_only(hub.clone(), clock, STUCK_AFTER), Scope::Everything);
            settle(&mut observer).await;
            // The overview does not wait for every kind, and goes on while Karmada's aggregated server is down.
            if observer.health() == Health::Current || kind == Kind::KarmadaCluster {
                continue;
            }
            tried += 1;
            hub.list_again(kind);
            let at_start = outdated_when_current(&mut observer).await;
            settle(&mut observer).await;
            hub.interrupt_and_empty(kind);
            let after_outage = outdated_when_current(&mut observer).await;
            for (when, outdated) in [("arrived last", at_start), ("came back", after_outage)] {
                faults.extend(outdated.iter().map(|rollout| format!("{}: {rollout} when {kind} {when}", sample.name)));
            }
        }
    }
    assert!(tried >= samples::ALL.len() && faults.is_empty(), "of {tried} kinds: {faults:#?}");
}
