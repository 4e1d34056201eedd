use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Guard, Identity, Operation},
    cluster::{Clock, Cluster, embedded::Embedded},
    demo::{Delivery, Part, edits},
    engine::{Engine, Loop},
    systems::karmada::decide::Descheduler,
    testing,
};

fn start() -> (Arc<Embedded>, MemberServers, Engine) {
    let clock = Clock::starting_at(testing::karmada::now(), 1.0);
    let hub = Embedded::new(clock.clone(), 1);
    hub.serve(Kind::Estimate);
    hub.serve(Application::custom_kind());
    let servers = MemberServers::new(clock.clone());
    tokio::spawn(execute(hub.clone(), servers.clone(), clock.clone()));
    let loops = [Loop::new("karmada", StandIns), Loop::new("descheduler", Descheduler)];
    let engine = Engine::spawn(&Cluster::new(hub.clone(), clock), &loops, 1);
    (hub, servers, engine)
}

#[tokio::test(start_paused = true)]
async fn a_hold_keeps_a_whole_release_from_a_member_and_does_not_keep_a_deletion() {
    let (hub, servers, _engine) = start();
    for region in ["eu", "us"] {
        let cluster = json!({"metadata": {"labels": {"region": region}}});
        hub.write_now(&Write::create(Kind::KarmadaCluster, Key::global(region), cluster, "")).unwrap();
    }
    let first = Application::new("shop", Delivery::Karmada, "1.4");
    first.objects().iter().for_each(|object| drop(hub.load(object).unwrap()));
    let wait = |seconds| tokio::time::sleep(Duration::from_secs(seconds));
    wait(20).await;
    let key = |name: &str| Key::new("shop", name);
    let on = |cluster: &str, kind, name: &str| servers.get(cluster).get_now(kind, &key(name));
    let count = |kind| hub.list_now(&Query::all(kind)).len();
    assert_eq!([count(Kind::KarmadaBinding), count(Kind::KarmadaWork)], [8, 16]);
    assert!(on("us", Application::custom_kind(), "main").is_some());
    assert_eq!(on("us", Kind::Job, "migrate-1-4").unwrap()["status"]["succeeded"], 1);

    let mut policy = first.objects().pop().unwrap();
    policy["spec"]["suspension"] = json!({"dispatchingOnClusters": {"clusterNames": ["us"]}});
    edits::patch(&hub, &policy).unwrap();
    wait(1).await;
    let next = first.clone().with(Part::Image, "1.5-crash").with(Part::ConfigMap, "1.5").with(Part::Job, "1.5");
    for object in next.objects().iter().filter(|object| !first.objects().contains(object)) {
        edits::patch(&hub, object).or_else(|_| hub.load(object).map(drop)).unwrap();
    }
    let old_job = first.objects().into_iter().find(|object| Identity::of(object).kind == "Job").unwrap();
    edits::delete(&hub, &old_job).unwrap();
    wait(20).await;
    let settings = |cluster| on(cluster, Kind::ConfigMap, "settings").unwrap()["data"]["version"].take();
    assert_eq!([settings("eu"), settings("us")], ["1.5", "1.4"]);
    let has_job = |cluster| ["migrate-1-4", "migrate-1-5"].map(|name| on(cluster, Kind::Job, name).is_some());
    assert_eq!([has_job("eu"), has_job("us")], [[false, true], [false, false]]);

    let work = hub.get_now(Kind::KarmadaWork, &works::key(&key("web-deployment"), &"us".into())).unwrap();
    assert!(work["spec"].to_string().contains("shop/shop:1.5-crash"));
    let applied = work["metadata"]["annotations"][annotation::APPLIED_OVERRIDES].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(applied).unwrap()[0]["overriders"]["plaintext"][0]["value"], "us");
    let web = on("us", Kind::Deployment, "web").unwrap();
    let container = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!([&container["image"], &container["env"][0]["value"]], ["shop/shop:1.4", "us"]);
    // The claim on a Deployment raises its generation, so members first get the second.
    assert_eq!(web["metadata"]["annotations"][annotation::TEMPLATE_GENERATION], "2");
    assert_eq!(web["metadata"]["labels"]["karmada.io/managed"], "true");
    let template = hub.get_now(Kind::Deployment, &key("web")).unwrap();
    assert_eq!(web["metadata"]["annotations"]["resourcetemplate.karmada.io/uid"], template["metadata"]["uid"]);

    let sets = servers.get("eu").list_now(&Query::all(Kind::ReplicaSet).labelled("app", "web").full());
    let row = |set: Value| {
        let revision = &set["metadata"]["annotations"][deployment::REVISION];
        json!([revision, set["metadata"]["ownerReferences"][0]["name"], set["status"]["readyReplicas"]]).to_string()
    };
    let mut rows: Vec<_> = sets.iter().filter_map(Record::body).map(row).collect();
    rows.sort();
    assert_eq!(rows, [r#"["1","web",3]"#, r#"["2","web",null]"#]);
}

#[tokio::test(start_paused = true)]
async fn replicas_that_do_not_fit_move_and_a_held_cluster_keeps_its_template() {
    let (hub, _, _engine) = start();
    let load = |kind: Kind, metadata: Value, spec: Value| {
        hub.load(&json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "spec": spec}))
            .unwrap()
    };
    load(Kind::KarmadaCluster, json!({"name": "a", "annotations": {"rollscope/demo-capacity": "1"}}), json!({}));
    load(Kind::KarmadaCluster, json!({"name": "b"}), json!({}));
    let web = json!({"namespace": "shop", "name": "web"});
    load(Kind::Deployment, web.clone(), json!({"replicas": 8}));
    let placement =
        json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}});
    load(
        Kind::KarmadaPolicy,
        web,
        json!({"resourceSelectors": [{"kind": "Deployment", "name": "web"}], "placement": placement}),
    );

    // Each cluster's share, ready replicas and template generation, after this many seconds.
    let after = async |seconds| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        let binding: Binding =
            serde_json::from_value(hub.get_now(Kind::KarmadaBinding, &testing::karmada::key()).unwrap()).unwrap();
        let row = |share: &Share| {
            binding.figure(&share.name, |figures| Some((share.replicas, figures.ready?, figures.template_generation?)))
        };
        binding.spec.clusters.iter().filter_map(row).collect::<Vec<_>>()
    };
    let edit = |kind, spec: Value| {
        let key = Key::new("shop", "web");
        let guard = Guard::Uid(hub.get_now(kind, &key).unwrap()["metadata"]["uid"].as_str().unwrap().into());
        hub.write_now(&Write::new(kind, key, Operation::Patch(guard, json!({"spec": spec})), "")).unwrap();
    };
    assert_eq!(after(5).await, [(4, 1, 2), (4, 4, 2)]);
    assert_eq!(after(60).await, [(1, 1, 2), (7, 7, 2)]);
    edit(Kind::KarmadaPolicy, json!({"suspension": {"dispatchingOnClusters": {"clusterNames": ["a"]}}}));
    after(1).await;
    edit(Kind::Deployment, json!({"template": {"metadata": {"labels": {"version": "2"}}}}));
    assert_eq!(after(30).await, [(1, 1, 2), (7, 7, 3)]);
    edit(Kind::KarmadaPolicy, json!({"suspension": null}));
    assert_eq!(after(30).await, [(1, 1, 3), (7, 7, 3)]);
}
