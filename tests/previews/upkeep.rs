//! Drains, rebalancing and drift on the embedded fleet, in virtual time, judged by what the members have.

use std::time::Duration;

use rollscope::{
    actions::{
        Operator, Preview,
        upkeep::{Done, Drain, HandEdits, Rebalance, Upkeep},
    },
    api::{Guard, Key, Kind, Operation, Write, time},
    cluster::{Clock, manifests},
    demo::{Application, Delivery, Part, Rig, Scenario, Settings},
    rollout::{Action, wording::rehearsal},
};
use serde_json::{Value, json};

use super::{effects, risks};

const CLUSTERS: [&str; 3] = ["a", "b", "c"];

struct Fleet {
    rig: Rig,
    operator: Operator,
    delivery: Delivery,
}

async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

impl Fleet {
    /// Each application has this patch on its placement or policy.
    async fn of(delivery: Delivery, applications: &[(&str, Value)]) -> Self {
        let opening = time::parse("2026-03-02T10:00:00Z").unwrap();
        let mut scenario = json!({"description": ""});
        if delivery == Delivery::Rolling {
            scenario["clusters"] =
                CLUSTERS.map(|name| json!({"name": name, "labels": {"region": "eu"}, "startSeconds": 4})).into();
        }
        let scenario = Scenario::parse("upkeep", &scenario.to_string()).unwrap();
        let rig =
            Rig::start(&scenario, Settings { seed: 1, speed: 1.0, opening }, Clock::starting_at(opening, 1.0)).unwrap();
        for name in CLUSTERS.iter().filter(|_| delivery == Delivery::Karmada) {
            let cluster = json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name, "labels": {"region": "eu"}},
                "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            rig.hub_server().load(&cluster).unwrap();
        }
        wait(20).await;
        for (name, spec) in applications {
            let mut objects = Application::new(name, delivery, "1.0").objects();
            json_patch::merge(&mut objects.last_mut().unwrap()["spec"], spec);
            objects.iter().for_each(|object| drop(rig.hub_server().load(object).unwrap()));
        }
        wait(60).await;
        let operator = Operator {
            member_writers: rig.member_writers(),
            ..Operator::new(rig.hub.clone(), "ana".to_owned(), rig.members(), 30)
        };
        let operator = operator.telling(|words| eprintln!("{words}"));
        Self { rig, operator, delivery }
    }

    fn web(&self, cluster: &str, name: &str) -> Option<Value> {
        self.rig.member_server(&cluster.into()).get_now(Kind::Deployment, &Key::new(name, "web"))
    }

    fn ready(&self, name: &str) -> [i64; 3] {
        CLUSTERS
            .map(|cluster| self.web(cluster, name).and_then(|web| web["status"]["readyReplicas"].as_i64()).unwrap_or(0))
    }

    async fn run(&self, upkeep: Upkeep) -> Done {
        let outlook = upkeep.preview(&self.operator.planner()).await.unwrap();
        upkeep.carry_out(&self.operator, &outlook).await.unwrap()
    }

    async fn pause(&self, name: &str) {
        let rollout = Application::new(name, self.delivery, "1.0").rollout();
        self.operator.carry_out(&rollout, Action::pause(""), None).await.unwrap();
        wait(10).await;
    }

    async fn plan(&self, objects: &[Value]) -> Value {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        let manifests = manifests::read(&[file.path().to_owned()], false).unwrap();
        let preview = Preview::of(&self.operator.sources(), &manifests, None, None).await.unwrap();
        rehearsal::item(&preview.rehearsals[0])
    }
}

fn drain(cluster: &str) -> Upkeep {
    Upkeep::Drain(Drain::of(cluster.into()))
}

fn left(done: &Done) -> Vec<&str> {
    done.left.keys().map(|rollout| &*rollout.key.name).collect()
}

fn divided() -> Value {
    json!({"placement": {"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}})
}

#[tokio::test(start_paused = true)]
async fn a_karmada_drain_loses_no_replica_and_a_rebalancing_brings_them_back() {
    let pinned = json!({"placement": {"clusterAffinity": {"clusterNames": ["a"]}}});
    let fleet =
        Fleet::of(Delivery::Karmada, &[("divided", divided()), ("paused", divided()), ("pinned", pinned)]).await;
    fleet.pause("paused").await;
    let count = async {
        loop {
            assert!(fleet.ready("divided").iter().sum::<i64>() >= 3);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let done = tokio::select! { done = fleet.run(drain("a")) => done, never = count => never };
    assert_eq!(left(&done), ["paused", "pinned"]);
    assert_eq!(["divided", "paused", "pinned"].map(|name| fleet.web("a", name).is_some()), [false, true, true]);
    assert_eq!(left(&fleet.run(drain("a").forced()).await), [""; 0]);
    wait(1).await;
    assert_eq!(["paused", "pinned"].map(|name| fleet.web("a", name).is_some()), [false; 2]);

    fleet.run(Upkeep::Uncordon("a".into())).await;
    wait(30).await;
    assert_eq!((fleet.ready("pinned"), fleet.ready("divided")[0]), ([3, 0, 0], 0));
    let done = fleet.run(Upkeep::Rebalance(Rebalance { rollout: None, cluster: Some("a".into()), force: false })).await;
    wait(30).await;
    assert_eq!((left(&done), fleet.ready("divided")), (vec!["paused"], [1, 1, 1]));
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_fails_keeps_the_old_copy_however_often_the_drain_is_run() {
    let groups =
        json!([{"affinityName": "first", "clusterNames": ["a"]}, {"affinityName": "then", "clusterNames": ["b"]}]);
    let fleet = Fleet::of(Delivery::Karmada, &[("shop", json!({"placement": {"clusterAffinities": groups}}))]).await;
    let rule = json!({"targetCluster": {"clusterNames": ["b"]}, "overriders": {"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "crash"}]}});
    let crashing = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy", "metadata": {"name": "crash", "namespace": "shop"},
        "spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}], "overrideRules": [rule]}});
    fleet.rig.hub_server().load(&crashing).unwrap();
    for _ in 0..2 {
        let done = fleet.run(drain("a")).await;
        assert!(done.left.values().any(|why| why.contains("the copy on a is kept")), "{done:?}");
        assert_eq!(fleet.ready("shop"), [3, 0, 0]);
    }
    fleet.run(Upkeep::Uncordon("a".into())).await;
    wait(30).await;
    assert_eq!((fleet.ready("shop"), fleet.web("b", "shop")), ([3, 0, 0], None));
}

#[tokio::test(start_paused = true)]
async fn a_kubefleet_drain_waits_for_each_replacement_and_honours_a_budget() {
    let pick = |count: usize| json!({"policy": {"placementType": "PickN", "numberOfClusters": count}});
    let fleet = Fleet::of(
        Delivery::Rolling,
        &[("two", pick(2)), ("single", pick(1)), ("guarded", pick(2)), ("all", json!({}))],
    )
    .await;
    let budget = json!({"apiVersion": Kind::DisruptionBudget.api_version(), "kind": Kind::DisruptionBudget.name(), "metadata": {"name": "guarded"}, "spec": {"minAvailable": 2}});
    fleet.rig.hub_server().load(&budget).unwrap();
    assert_eq!(left(&fleet.run(drain("c")).await), ["guarded", "single"]);
    assert_eq!(
        ["two", "all", "guarded", "single"].map(|name| fleet.ready(name)),
        [[3, 3, 0], [3, 3, 0], [0, 3, 3], [0, 0, 3]]
    );
    assert_eq!(left(&fleet.run(drain("c").forced()).await), ["guarded"]);
    assert_eq!(fleet.ready("single"), [0, 3, 0]);
    fleet.run(Upkeep::Uncordon("c".into())).await;
    wait(60).await;
    assert_eq!([fleet.ready("all"), fleet.ready("two")], [[3, 3, 3], [3, 3, 0]]);
}

#[tokio::test(start_paused = true)]
async fn a_karmada_pause_holds_updates_and_no_removal() {
    let fleet = Fleet::of(Delivery::Karmada, &[("shop", json!({}))]).await;
    fleet.pause("shop").await;
    let mut objects = Application::new("shop", Delivery::Karmada, "1.0").with(Part::Image, "2.0").objects();
    objects.last_mut().unwrap()["spec"]["placement"]["clusterAffinity"] = json!({"exclude": ["c"]});
    let item = fleet.plan(&objects).await;
    assert_eq!(effects(&item), ["1 remove c", "held update a", "held update b"]);
    assert_eq!(risks(&item), ["removal c", "escapes-pause c"]);
}

#[tokio::test(start_paused = true)]
async fn a_hand_edit_is_reverted_or_kept_on_its_own_cluster() {
    let watchful = json!({"strategy": {"applyStrategy": {"whenToApply": "IfNotDrifted"}}});
    for (delivery, spec) in [(Delivery::Rolling, watchful), (Delivery::Karmada, json!({}))] {
        let fleet = Fleet::of(delivery, &[("shop", spec)]).await;
        fleet.pause("shop").await;
        let uid = fleet.web("b", "shop").unwrap()["metadata"]["uid"].as_str().unwrap().into();
        let edit = Write::new(
            Kind::Deployment,
            Key::new("shop", "web"),
            Operation::Patch(Guard::Uid(uid), json!({"spec": {"replicas": 7}})),
            "",
        );
        fleet.rig.member_server(&"b".into()).write_now(&Write { manager: "kubectl-edit", ..edit }).unwrap();
        wait(30).await;
        let edits = HandEdits {
            rollout: Application::new("shop", delivery, "1.0").rollout(),
            cluster: "b".into(),
            manifest: None,
            fields: Vec::new(),
        };

        let keeping = fleet.plan(&edits.keeping(&fleet.operator.sources()).await.unwrap()).await;
        let changed = CLUSTERS.map(|cluster| super::changed_lines(&keeping, cluster));
        assert!(
            changed[0].is_empty() && changed[2].is_empty() && !changed[1].contains(&"+ replicas: 3".to_owned()),
            "{keeping:#}"
        );
        assert!(delivery == Delivery::Karmada || changed[1] == ["- replicas: 3", "+ replicas: 7"], "{keeping:#}");

        fleet.run(Upkeep::Revert(edits)).await;
        assert_eq!(fleet.web("b", "shop").unwrap()["spec"]["replicas"], 3, "{delivery:?}");
    }
}
