//! One visit to one member: its objects, their pods, and what has been edited by hand.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::imprint;
use crate::{
    api::{
        Failure, Identity, Kind, Query, Record, Time,
        event::Event,
        health::{self, Nature, Standing},
        member::{LiveObject, PodTally, Reply, Route, Sighting, Visit, edits},
        secrets, time,
    },
    cluster::{Freshness, Reader},
    observe::{pods, sources::Sources},
    rollout::{pod_tally, pods::Pod},
};

/// For each way to a member.
const PATIENCE: Duration = Duration::from_secs(5);
const REQUESTS_AT_ONCE: usize = 4;
/// A pod that is not ready after this long, and has no reason in its status, may have one in its Events.
const SLOW_POD_SECONDS: i64 = 20;

pub struct Outcome {
    pub reply: Reply,
    /// The member as a whole did not answer, so other visits to it can wait.
    pub is_down: bool,
}

fn failed(why: &str, is_down: bool) -> Outcome {
    Outcome { reply: Reply::Failed(secrets::shown_message("", why)), is_down }
}

/// Tries each way to the member until one works. If none does, the first says why.
pub async fn make(sources: &Sources, visit: &Visit) -> Outcome {
    let mut first = None;
    for route in visit.routes().iter().filter(|route| sources.members.has_route(&visit.cluster, **route)) {
        let late = || failed(&format!("it did not answer within {}s", PATIENCE.as_secs()), true);
        let outcome = tokio::time::timeout(PATIENCE, by(*route, sources, visit)).await.unwrap_or_else(|_| late());
        if matches!(outcome.reply, Reply::Read(_)) {
            return outcome;
        }
        first.get_or_insert(outcome);
    }
    first.unwrap_or_else(|| failed("there is no way to reach it", true))
}

async fn by(route: Route, sources: &Sources, visit: &Visit) -> Outcome {
    let member = match sources.members.reach_unasked(&visit.cluster, route).await {
        Ok(member) => member,
        Err(problem) => return failed(&problem.cause, true),
    };
    let requests: Vec<_> = visit.manifests.iter().map(|(kind, manifest)| read(&*member, *kind, manifest)).collect();
    let found: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;
    // A cluster that lacks a kind has answered, and may be the wrong cluster.
    let refusal = found.iter().filter_map(|one| one.as_ref().err()).find(|failure| **failure != Failure::NotServed);
    if found.iter().all(Result::is_err)
        && let Some(failure) = refusal
    {
        let is_down = matches!(failure, Failure::Unreachable(_) | Failure::Unauthorized(_) | Failure::Server { .. });
        return failed(&failure.to_string(), is_down);
    }
    let objects: Vec<_> = found.iter().flatten().flatten().collect();
    if route == Route::Context
        && let Err(why) = imprint::check(&*member, visit, &objects).await
    {
        return Outcome { reply: Reply::Doubted(why), is_down: false };
    }
    let mut sightings = Vec::new();
    for ((_, manifest), found) in visit.manifests.iter().zip(found) {
        let sighting = match found {
            Ok(Some(object)) => Sighting::Live(Box::new(examine(sources, &*member, visit, &object).await)),
            Ok(None) => Sighting::Absent,
            Err(failure) => Sighting::Unreadable(secrets::shown_message("", &failure.to_string())),
        };
        sightings.push((manifest.clone(), sighting));
    }
    Outcome { reply: Reply::Read(sightings), is_down: false }
}

/// A list, since the 404 of a `get` could also mean that the kind, or the proxy on the way, does not exist.
async fn read(member: &dyn Reader, kind: Kind, manifest: &Identity) -> Result<Option<Value>, Failure> {
    if kind == Kind::Secret {
        return Err(Failure::Forbidden("rollscope reads no Secret on a member unless it is asked to undo".to_owned()));
    }
    let records = member.list(&Query::one(kind, &manifest.key()).full(), Freshness::Consistent).await?;
    Ok(records.first().and_then(Record::body))
}

async fn examine(sources: &Sources, member: &dyn Reader, visit: &Visit, object: &Value) -> LiveObject {
    let standing = health::of_object(object, &sources.rules);
    let has_pods = matches!(Nature::of(&Identity::of(object)), Nature::Workload(_));
    let pods = match has_pods && standing != Standing::Done {
        true => tally(member, object, sources.clock.now()).await,
        false => None,
    };
    let edits = match &visit.comparison {
        None => Vec::new(),
        Some(comparison) => match &comparison.work {
            None => edits::find(None, object, false),
            Some(key) => {
                let work = sources.reader.get(Kind::KarmadaWork, key).await.ok().flatten().unwrap_or_default();
                let sent = work.pointer("/spec/workload/manifests/0");
                sent.map(|sent| edits::find(Some(sent), object, comparison.is_delivered)).unwrap_or_default()
            }
        },
    };
    LiveObject { standing, pods, edits, images: pod_tally::images(object).into_iter().map(Into::into).collect() }
}

async fn warnings(member: &dyn Reader, about: &Value) -> Vec<Event> {
    let key = Identity::of(about).key();
    let records = member.list(&Query::events_about(&key), Freshness::Cached).await.unwrap_or_default();
    let events = records.iter().filter_map(Record::as_model::<Event>).map(|event| Event::clone(event));
    events.filter(|event| event.is_warning() && event.subject() == &key.name).collect()
}

/// `None` if its pods cannot be read.
async fn tally(member: &dyn Reader, object: &Value, now: Time) -> Option<PodTally> {
    let records = pods::selected_by(member, Kind::Pod, object).await.ok()?;
    let mut pods = Vec::new();
    let mut has_asked = false;
    for body in records.into_iter().filter_map(|record| record.body()) {
        let pod = Pod::read(&body, &[]);
        let is_slow = pod.created.is_some_and(|created| time::after(created, SLOW_POD_SECONDS) < now);
        let is_unexplained = is_slow && !pod.is_ready() && !pod.is_leaving() && pod.fault.is_none();
        if is_unexplained && !std::mem::replace(&mut has_asked, true) {
            pods.push(Pod::read(&body, &warnings(member, &body).await));
        } else {
            pods.push(pod);
        }
    }
    let is_deployment = object["kind"] == "Deployment";
    let replica_sets = match is_deployment {
        true => pods::selected_by(member, Kind::ReplicaSet, object).await.unwrap_or_default(),
        false => Vec::new(),
    };
    // A Deployment has a condition for pods that are refused. The other kinds have only an Event.
    let lacks_pods = pods.iter().all(Pod::is_ready) && !is_deployment;
    let mut events = if lacks_pods { warnings(member, object).await } else { Vec::new() };
    events.retain(|event| event.last_seen() > Some(time::after(now, -300)));
    Some(pod_tally::Workload { object, pods: &pods, replica_sets: &replica_sets, events: &events }.tally(now))
}
