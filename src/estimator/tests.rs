use std::{sync::Mutex, time::Duration};

use futures::{channel::mpsc, future::BoxFuture};
use prost::Message;
use serde_json::json;

use super::{member::Object, *};
use crate::{
    api::{
        karmada::{Asked, Estimate, Template},
        time,
    },
    cluster::Clock,
};

const MINUTE: Duration = Duration::from_secs(60);

fn start() -> Time {
    time::parse("2026-03-02T10:00:00Z").unwrap()
}

#[test]
fn a_request_has_karmadas_field_numbers_and_nanoseconds() {
    let workload = Template {
        api_version: "v".into(),
        kind: "K".into(),
        namespace: "s".into(),
        name: "w".into(),
        resource_version: "".into(),
        uid: "u".into(),
    };
    let request = grpc::request("a", &workload, 5 * MINUTE);
    assert_eq!(request.metadata().get("object").unwrap(), "kind=K, name=s/w");
    let expected = b"\x0a\x01a\x12\x0c\x0a\x01v\x12\x01K\x1a\x01s\x22\x01w\x18\x80\xf0\x92\xcb\xdd\x08";
    assert_eq!(request.into_inner().encode_to_vec(), expected);
    let counts = [&b""[..], b"\x08\x03"].map(|bytes| wire::Response::decode(bytes).unwrap().unschedulable_replicas);
    assert_eq!(counts, [0, 3]);
}

#[test]
fn discovery_follows_karmadas_rules() {
    let services = Services { namespace: "ns".into(), prefix: "est".into(), port: 10352 };
    let key = services.key("a").unwrap();
    let find = |spec: Option<Value>| {
        let addresses = services.addresses(&key, spec.map(|spec| json!({"spec": spec})).as_ref())?;
        Ok::<_, String>(addresses.iter().map(Address::to_string).collect::<Vec<_>>())
    };
    assert_eq!(find(None).unwrap(), ["est-a.ns.svc.cluster.local:10352", "est-a.ns.svc:10352"]);
    let external = |target| {
        Some(
            json!({"type": "ExternalName", "externalName": "localhost", "ports": [{"port": 1}, {"port": 10352, "targetPort": target}]}),
        )
    };
    assert_eq!(find(external(json!(443))).unwrap(), ["localhost:443"]);
    assert!(find(external(json!("grpc"))).unwrap_err().contains("numeric targetPort"));
    assert!(find(Some(json!({"type": "ClusterIP"}))).unwrap_err().contains("not of type ExternalName"));
    assert!(services.key("a.b:1/").is_err());
    for text in ["localhost", "http://localhost:1", "user@localhost:1", ":1", "localhost:0"] {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
}

#[test]
fn only_overdue_pods_of_the_current_replica_set_count() {
    let object = |uid: &str, owner: &str, made: i64, image: &str, condition: Value| -> Object {
        serde_json::from_value(json!({
            "metadata": {"name": uid, "uid": uid, "creationTimestamp": time::after(start(), made), "ownerReferences": [{"uid": owner, "controller": true}]},
            "spec": {"template": {"metadata": {"labels": {"pod-template-hash": uid}}, "spec": image}},
            "status": {"conditions": [condition]},
        }))
        .unwrap()
    };
    let deployment = object("d", "", 0, "v2", json!({}));
    let sets = [("old", "d", 0, "v1"), ("foreign", "x", 1, "v2"), ("a-twin", "d", 3, "v2"), ("new", "d", 2, "v2")]
        .map(|(uid, owner, made, image)| object(uid, owner, made, image, json!({})));
    let pods = [
        ("new", "Unschedulable", 61),
        ("new", "Unschedulable", 60),
        ("new", "SchedulingGated", 99),
        ("old", "Unschedulable", 99),
    ]
    .map(|(owner, reason, waited)| {
        let since = time::after(start(), -waited);
        object(
            "p",
            owner,
            0,
            "",
            json!({"type": "PodScheduled", "status": "False", "reason": reason, "lastTransitionTime": since}),
        )
    });
    let set = member::current_set(&deployment, &sets).unwrap();
    assert!(std::ptr::eq(set, &sets[3]));
    assert_eq!(member::unschedulable(set, &pods, MINUTE, start()), 1);
    assert!(member::current_set(&deployment, &sets[..2]).is_none());
}

/// Answers 2 for every cluster but `silent` and `broken`.
struct Scripted;

impl Estimator for Scripted {
    fn name(&self) -> &'static str {
        "scripted"
    }

    fn covers(&self, cluster: &str) -> bool {
        cluster != "uncovered"
    }

    fn count<'a>(&'a self, cluster: &'a str, _: &'a Template, _: Duration) -> BoxFuture<'a, Result<i32, String>> {
        match cluster {
            "silent" => future::pending().boxed(),
            "broken" => future::err("refused".to_owned()).boxed(),
            _ => future::ok(2).boxed(),
        }
    }
}

/// A hub with one watch, which the test feeds.
struct Fed(Mutex<Option<mpsc::UnboundedReceiver<Change>>>);

impl Reader for Fed {
    fn list<'a>(&'a self, _: &'a Query, _: Freshness) -> Reply<'a, Vec<Record>> {
        future::ok(vec![binding(1, &["silent", "a", "broken", "uncovered"])]).boxed()
    }

    fn watch(&self, _: Query) -> BoxStream<'static, Change> {
        self.0.lock().unwrap().take().unwrap().boxed()
    }

    fn get<'a>(&'a self, _: Kind, _: &'a Key) -> Reply<'a, Option<Value>> {
        future::ok(None).boxed()
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        future::ok(Discovery::default()).boxed()
    }

    fn probe(&self) -> Reply<'_, ()> {
        future::ok(()).boxed()
    }
}

fn binding(generation: i64, clusters: &[&str]) -> Record {
    let clusters: Vec<_> = clusters.iter().map(|name| json!({"name": name})).collect();
    let object = json!({"metadata": {"namespace": "shop", "name": "web", "generation": generation}, "spec": {"clusters": clusters}});
    Record::decode(Kind::KarmadaBinding, &object.to_string(), Detail::Summary)
}

fn every_cluster(binding: &Binding) -> Option<Question> {
    let clusters: Vec<_> =
        binding.targets().into_iter().map(|name| Asked { name: name.clone(), shrinking: false }).collect();
    let binding_uid = binding.meta.uid.clone();
    let binding_generation = binding.meta.generation;
    (!clusters.is_empty()).then(|| Question {
        binding_uid,
        binding_generation,
        workload: Template::default(),
        clusters,
    })
}

fn wrapped() -> (mpsc::UnboundedSender<Change>, Estimating) {
    let (feed, changes) = mpsc::unbounded();
    let timing = Timing { interval: 2 * MINUTE, threshold: 5 * MINUTE, deadline: Duration::from_secs(3) };
    let poll = Poll::new(vec![Box::new(Scripted)], timing, Clock::starting_at(start(), 1.0));
    (feed, Estimating::new(Arc::new(Fed(Mutex::new(Some(changes)))), poll, every_cluster))
}

#[tokio::test(start_paused = true)]
async fn one_unreachable_cluster_does_not_hide_the_others() {
    let (_feed, reader) = wrapped();
    let estimate = reader.get(Kind::Estimate, &Key::new("shop", "web")).await.unwrap().unwrap();
    assert_eq!(
        estimate["spec"]["answers"][0]["counts"],
        json!([
            {"cluster": "silent", "unschedulable": -1, "error": "no answer within 3s"},
            {"cluster": "a", "unschedulable": 2},
            {"cluster": "broken", "unschedulable": -1, "error": "refused"},
            {"cluster": "uncovered", "unschedulable": -1},
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn a_watch_asks_at_once_then_soon_for_new_status_and_a_full_interval_after_a_new_spec() {
    let (feed, reader) = wrapped();
    let mut changes = reader.watch(Query::all(Kind::Estimate));
    let mut after = async |change: Option<Change>| {
        change.into_iter().for_each(|change| feed.unbounded_send(change).unwrap());
        let (word, estimate) = match changes.next().await.unwrap() {
            Change::Listed(mut estimates) => ("listed", estimates.remove(0)),
            Change::Upserted(estimate) => ("upserted", estimate),
            Change::Deleted(estimate) => ("deleted", estimate),
            other => panic!("{other:?}"),
        };
        (word, (estimate.as_model::<Estimate>().unwrap().spec.asked_at - start()).num_seconds())
    };
    assert_eq!(after(Some(Change::Listed(vec![binding(1, &["a"])]))).await, ("listed", 0));
    assert_eq!(after(None).await, ("upserted", 120));
    assert_eq!(after(Some(Change::Upserted(binding(1, &["a", "b"])))).await, ("upserted", 130));
    assert_eq!(after(Some(Change::Upserted(binding(2, &["a", "b"])))).await, ("upserted", 250));
    assert_eq!(after(Some(Change::Upserted(binding(2, &[])))).await, ("deleted", 250));
}
