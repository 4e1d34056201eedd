mod rig;

use rig::*;
use serde_json::{Value, json};

use crate::api::{Change, Key, Kind, Query, time};

fn one(name: &str) -> Value {
    settings(name, json!({"a": "1"}))
}

#[tokio::test(start_paused = true)]
async fn a_work_is_applied_in_waves_and_cleaned_up() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}, "spec": {"replicas": 1}});
    let shop = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    rig.place("w", json!({}), &[web.clone(), one("a"), shop.clone()]).await;
    assert_eq!(rig.results("w"), ["Applied"; 3]);
    assert!(rig.status("w").conditions.get("Available").unwrap().is_false());

    edit(&rig.hub, Kind::Work, &on_hub("w"), json!({"spec": {"reportBackStrategy": {"type": "Mirror"}}}));
    let ready = json!({"observedGeneration": 1, "availableReplicas": 1, "updatedReplicas": 1});
    edit(&rig.member, Kind::Deployment, &Key::new("shop", "web"), json!({"status": ready}));
    pass(1.0).await;
    assert!(rig.status("w").conditions.get("Available").unwrap().is_true());
    assert_eq!(
        rig.status("w").manifest_conditions[0].back_reported_status.as_ref().unwrap().observed_status["status"],
        ready
    );

    rig.place("w", json!({}), &[web, shop]).await;
    assert_eq!(rig.placed("a"), Value::Null);
    assert_eq!(
        rig.member.get_now(Kind::AppliedWork, &Key::global("w")).unwrap()["status"]["appliedResources"][1]["resource"],
        "namespaces"
    );

    delete(&rig.hub, Kind::Work, &on_hub("w"));
    pass(2.0).await;
    assert_eq!(rig.member.get_now(Kind::Namespace, &Key::global("shop")), None);
    assert_eq!(rig.hub.get_now(Kind::Work, &on_hub("w")), None);
}

#[tokio::test(start_paused = true)]
async fn drift_is_reported_within_two_seconds_and_then_nothing_is_written() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    rig.place("w", json!({}), &[one("b")]).await;
    rig.place("w", json!({"whenToApply": "IfNotDrifted"}), &[one("a"), one("b"), one("b")]).await;
    rig.meddle("a", json!({"data": {"a": "2"}}));
    rig.meddle("b", json!({"data": {"unlisted": "2"}}));
    pass(2.0).await;
    assert_eq!(rig.results("w"), ["FoundDrifts drift /data/a", "Applied", "Duplicated"]);

    let mut hub = rig.hub.log();
    let mut member = rig.member.log();
    pass(1000.0).await;
    assert!(member.drain().is_empty());
    assert!(
        hub.drain()
            .iter()
            .all(|change| matches!(change, Change::Upserted(record) if record.kind == Kind::InternalMemberCluster))
    );

    rig.place(
        "w",
        json!({"whenToApply": "Always", "comparisonOption": "FullComparison"}),
        &[settings("a", json!({"a": "3"})), one("b")],
    )
    .await;
    assert_eq!(rig.results("w"), ["Applied", "Applied drift /data/unlisted"]);
    assert_eq!(rig.placed("a")["data"]["a"], "3");
}

#[tokio::test(start_paused = true)]
async fn a_fight_over_a_field_is_reported_and_does_not_become_a_hot_loop() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    rig.place("w", json!({}), &[one("a")]).await;
    delete(&rig.member, Kind::ConfigMap, &Key::new("default", "a"));
    pass(1.0).await;
    let mut rounds = 0;
    for _ in 0..600 {
        if rig.placed("a")["data"]["a"] == "1" {
            rounds += 1;
            rig.meddle("a", json!({"data": {"a": "2"}}));
        }
        pass(0.5).await;
    }
    assert!((5..12).contains(&rounds), "{rounds}");
    assert_eq!(rig.results("w"), ["Applied drift /data/a"]);
    pass(301.0).await;
    assert_eq!((rig.results("w"), &rig.placed("a")["data"]["a"]), (vec!["Applied".to_owned()], &json!("1")));
}

#[tokio::test(start_paused = true)]
async fn each_strategy_treats_an_existing_object_as_it_should() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    // The method, when to take over, and the object's value; then the result, and whether it is owned.
    let cases = [
        ("ClientSideApply", "Always", "2", "Applied", true),
        ("ClientSideApply", "IfNoDiff", "1", "Applied", true),
        ("ClientSideApply", "IfNoDiff", "2", "FailedToTakeOver diff /data/a", false),
        ("ClientSideApply", "Never", "1", "NotTakenOver", false),
        ("ServerSideApply", "Always", "2", "ManifestApplyFailed", true),
        ("ReportDiff", "Never", "", "FoundDiff diff /", false),
        ("ReportDiff", "Never", "1", "NoDiffFound", false),
        ("ReportDiff", "Always", "2", "FoundDiff diff /data/a", false),
        ("ReportDiff", "IfNoDiff", "1", "NoDiffFound", false),
        ("ReportDiff", "IfNoDiff", "2", "FoundDiff diff /data/a", false),
    ];
    for (index, (method, take_over, value, result, owned)) in cases.into_iter().enumerate() {
        let name = format!("case-{index}");
        if !value.is_empty() {
            rig.member.load(&settings(&name, json!({"a": value}))).unwrap();
        }
        rig.place(&name, json!({"type": method, "whenToTakeOver": take_over}), &[one(&name)]).await;
        assert_eq!(rig.results(&name), [result], "{name}");
        let live = rig.placed(&name);
        assert_eq!(live["metadata"]["ownerReferences"].is_array(), owned, "{name}");
        assert_eq!(
            live["data"]["a"].as_str().unwrap_or_default(),
            if result == "Applied" { "1" } else { value },
            "{name}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_work_takes_what_it_applied_and_leaves_what_it_only_compared() {
    let rig = Rig::new();
    let agent = rig.start("first");
    for name in ["compared", "inherited", "inherited-late"] {
        rig.member.load(&one(name)).unwrap();
    }
    rig.place("w", json!({}), &[one("applied")]).await;
    let manifests = ["applied", "compared", "inherited", "inherited-late"].map(one);
    rig.place("w", json!({"type": "ReportDiff"}), &manifests).await;
    // KubeFleet's agent adds this reference to each object that it compares.
    let owners = rig.placed("applied")["metadata"]["ownerReferences"].take();
    let owned = json!({"metadata": {"ownerReferences": owners}});
    rig.meddle("inherited", owned.clone());
    pass(1.0).await;
    assert_eq!(rig.placed("inherited")["metadata"]["ownerReferences"][0], Value::Null);

    agent.stop.send(()).unwrap();
    agent.task.await.unwrap().unwrap();
    rig.meddle("inherited-late", owned);
    delete(&rig.hub, Kind::Work, &on_hub("w"));
    let _agent = rig.start("second");
    pass(3.0).await;
    assert_eq!(rig.hub.get_now(Kind::Work, &on_hub("w")), None);
    assert_eq!(rig.placed("applied"), Value::Null);
    for name in ["compared", "inherited", "inherited-late"] {
        assert_eq!(rig.placed(name)["data"]["a"], "1", "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_tried_again_until_its_cause_is_gone() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    rig.place("first", json!({}), &[one("a")]).await;
    rig.place(
        "second",
        json!({}),
        &[one("a"), json!({"apiVersion": "x.io/v1", "kind": "Gadget", "metadata": {"name": "g"}})],
    )
    .await;
    assert_eq!(rig.results("second"), ["FailedToTakeOver", "DecodingErred"]);
    delete(&rig.hub, Kind::Work, &on_hub("first"));
    rig.member.serve(Kind::discovered("x.io", "v1", "Gadget", "gadgets", false));
    pass(10.0).await;
    assert_eq!(rig.results("second"), ["Applied"; 2]);
}

#[tokio::test(start_paused = true)]
async fn leaving_frees_the_works_and_keeps_what_they_placed() {
    let rig = Rig::new();
    let _agent = rig.start("a");
    rig.place("w", json!({}), &[one("a")]).await;
    for (state, joined, held) in [("Leave", "False", false), ("Join", "True", true)] {
        edit(&rig.hub, Kind::InternalMemberCluster, &on_hub("east"), json!({"spec": {"state": state}}));
        pass(1.0).await;
        assert_eq!(rig.membership()["conditions"][0]["status"], joined);
        assert_eq!(rig.hub.get_now(Kind::Work, &on_hub("w")).unwrap()["metadata"]["finalizers"].is_array(), held);
        assert_eq!(rig.placed("a")["data"]["a"], "1");
    }
}

#[tokio::test(start_paused = true)]
async fn a_work_that_is_deleted_because_its_cluster_is_leaving_keeps_what_it_placed() {
    let rig = Rig::new();
    let agent = rig.start("a");
    rig.place("w", json!({}), &[one("a")]).await;
    agent.to_hub.silence(Kind::InternalMemberCluster);
    edit(&rig.hub, Kind::InternalMemberCluster, &on_hub("east"), json!({"spec": {"state": "Leave"}}));
    delete(&rig.hub, Kind::Work, &on_hub("w"));
    pass(15.0).await;
    assert_eq!(rig.hub.get_now(Kind::Work, &on_hub("w")), None);
    assert_eq!(rig.placed("a")["data"]["a"], "1");
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_cut_off_from_the_hub_does_not_undo_its_successors_work() {
    let rig = Rig::new();
    let first = rig.start("first");
    rig.place("w", json!({}), &[one("a")]).await;
    [Kind::Work, Kind::InternalMemberCluster].into_iter().for_each(|kind| first.to_hub.silence(kind));
    first.to_hub.set_blocked(true);
    let _second = rig.start("second");
    pass(30.0).await;
    let mut changes = rig.member.watch_now(Query::all(Kind::ConfigMap).full());
    rig.place("w", json!({}), &[settings("a", json!({"a": "2"}))]).await;
    pass(10.0).await;
    let value = |change| match change {
        Change::Upserted(record) => Some(record.body()?["data"]["a"].take()),
        _ => None,
    };
    let mut values: Vec<_> = changes.drain().into_iter().filter_map(value).skip_while(|value| value == "1").collect();
    values.dedup();
    assert_eq!(values, ["2"]);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_has_one_agent_at_a_time() {
    let rig = Rig::new();
    let holder =
        || rig.membership()["conditions"][0]["message"].as_str().unwrap().rsplit(' ').next().unwrap().to_owned();
    let first = rig.start("first");
    pass(1.0).await;
    let refused = rig.start("second");
    assert_eq!(refused.task.await.unwrap().unwrap_err().next.to_string(), "stop the other `rollscope agent` first");

    first.stop.send(()).unwrap();
    first.task.await.unwrap().unwrap();
    let restarted = rig.start("restarted");
    pass(0.1).await;
    assert_eq!(holder(), "restarted");

    restarted.task.abort();
    let after_crash = rig.start("after-crash");
    pass(20.0).await;
    assert_eq!(holder(), "restarted");
    pass(6.0).await;
    assert_eq!(holder(), "after-crash");

    let stock = json!({"type": "MemberAgent", "lastReceivedHeartbeat": time::stamp(rig.clock.now()), "conditions": [{"type": "Joined", "status": "True", "message": "stock"}]});
    edit(&rig.hub, Kind::InternalMemberCluster, &on_hub("east"), json!({"status": {"agentStatus": [stock]}}));
    assert!(after_crash.task.await.unwrap().unwrap_err().next.to_string().contains("stop KubeFleet's member agent"));
    let early = rig.start("early");
    assert!(early.task.await.unwrap().unwrap_err().cause.contains("another agent is serving east"));
    pass(26.0).await;
    let _late = rig.start("late");
    pass(0.1).await;
    assert_eq!(holder(), "late");
}
