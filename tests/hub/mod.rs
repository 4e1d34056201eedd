//! Watching, pausing and stepping a KubeFleet hub on a real API server, with no controller running.

mod many;
mod members;
mod safety;
mod undo;

use std::{os::unix::fs::PermissionsExt, thread};

use chrono::Utc;
use serde_json::{Value, json};

use crate::support::{
    Rollscope, Server, eventually, grant_roles,
    sample::{self, *},
    signal,
    terminal::ENTER,
};

const FIRST_WAVE: [&str; 3] = ["ap-south-1", "eu-central-1", "eu-west-1"];

fn operator(server: &Server) -> Rollscope {
    grant_roles(server, "operator", &["viewer.yaml", "operator.yaml"]);
    Rollscope::using(&server.kubeconfig_of("operator"))
}

fn event_reasons(server: &Server) -> Vec<String> {
    let events = server.get("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=checkout");
    let mut reasons: Vec<_> =
        events["items"].as_array().unwrap().iter().map(|event| event["reason"].as_str().unwrap().to_owned()).collect();
    reasons.sort();
    reasons
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn an_operator_watches_drills_down_pauses_steps_and_resumes() {
    let server = sample::hub();
    let spec = server.get(CHECKOUT)["spec"].take();
    let mut screen = operator(&server).in_terminal("control", 120, 36);
    screen.wait_for_line(&["test-hub", "CONTROL", "live"]).wait_for_line(&["›", "crp/checkout", "progressing", "1/6"]);
    screen.press(ENTER).wait_for_line(&["eu-west-1", "▶ applying"]).wait_for("Still on 2.7.4 (3)");

    report(&server, "us-east-1", "Available", "False", "NotAllWorkAreAvailable");
    screen.wait_for("Old and unhealthy (1)").wait_for("Still on 2.7.4 (2)");
    heal(&server, "us-east-1");
    screen.wait_for("Still on 2.7.4 (3)");

    screen
        .press("/us-east-2\r")
        .wait_until("one row", |text| !text.contains("ap-south-1"))
        .press(ENTER)
        .wait_for("checkout-work");
    screen.wait_for_line(&["replicas: 3", "replicas: 5"]).wait_for("first seen").press("v").wait_for("› manifest");

    screen.press(":checkout\rs").wait_for("is not paused");
    screen
        .press("p")
        .wait_for("Pause crp/checkout on test-hub?")
        .wait_for_line(&["maxSurge", "25% → 0"])
        .wait_for("! KubeFleet");
    screen.press(ENTER).wait_for("? help");
    assert_eq!(server.get(CHECKOUT)["spec"], spec);
    screen.press("p").wait_for("y pause").confirm().wait_for("Done: Pause").wait_for("‖ paused");
    let paused = server.get(CHECKOUT);
    assert_eq!(
        [
            &paused["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"],
            &paused["spec"]["strategy"]["rollingUpdate"]["maxSurge"]
        ],
        [0, 0]
    );

    screen.press("s").wait_for("allows nothing");
    heal(&server, "eu-west-1");
    screen
        .wait_for_line(&["eu-west-1", "■ ready"])
        .press("s")
        .wait_for("Step crp/checkout on test-hub?")
        .wait_for_line(&["us-east-1", "2.7.4 → 2.8.0"]);
    // What was confirmed no longer holds, so it must ask again.
    report(&server, "us-west-2", "Applied", "False", "ApplyInProgress");
    screen.confirm().wait_for("Things have changed").press("n");
    assert_eq!(updated(&server), FIRST_WAVE);
    heal(&server, "us-west-2");
    screen
        .wait_for("Still on 2.7.4 (3)")
        .press("s")
        .wait_for("update us-east-1")
        .wait_for("y step")
        .confirm()
        .wait_for("Done: Step");
    assert_eq!(updated(&server)[3..], ["us-east-1"]);
    let stepped = binding(&server, "us-east-1");
    let started = stepped["status"]["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|condition| condition["type"] == "RolloutStarted")
        .unwrap();
    assert_eq!(
        (&started["status"], &started["observedGeneration"]),
        (&json!("True"), &stepped["metadata"]["generation"])
    );
    assert!(stepped["spec"]["clusterDecision"].is_object());

    heal(&server, "us-east-1");
    screen
        .wait_for_line(&["us-east-1", "■ ready"])
        .press("r")
        .wait_for("If the controller does not move")
        .confirm()
        .wait_for("Done: Resume");
    let resumed = server.get(CHECKOUT);
    assert_eq!((&resumed["spec"], &resumed["metadata"]["annotations"]), (&spec, &Value::Null));
    assert_eq!(updated(&server)[3..], ["us-east-1", "us-east-2"]);
    assert_eq!(event_reasons(&server), ["Paused", "Resumed", "Stepped"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn watching_needs_only_read_rights_and_says_what_it_may_not_read() {
    let mut server = Server::bare();
    let viewer = Rollscope::using(&server.kubeconfig_of("viewer"));
    viewer.run("get").refused("has no CRD");
    server = sample::hub();
    let viewer = Rollscope::using(&server.kubeconfig_of("viewer"));
    viewer.run("get").refused("auth can-i list clusterresourceplacements");

    server.grant("viewer", &json!([{"apiGroups": ["placement.kubernetes-fleet.io"], "resources": ["clusterresourceplacements"], "verbs": ["get", "list", "watch"]}]));
    let partial = eventually("placements to be listed", || {
        Some(viewer.run("get -o json")).filter(|outcome| !outcome.stdout.is_empty())
    });
    let item = serde_json::from_str::<Value>(&partial.stdout).unwrap()["items"][1].take();
    assert_eq!((&item["phase"], &item["total"]), (&json!("unknown"), &Value::Null));
    partial.refused("forbidden to read");
    let mut screen = viewer.in_terminal("", 120, 30);
    screen.wait_for_line(&["crp/audit", "unknown", "forbidden to read"]);

    grant_roles(&server, "viewer", &["viewer.yaml"]);
    let versions = || {
        bindings(&server)
            .iter()
            .chain([&server.get(CHECKOUT)])
            .map(|object| object["metadata"]["resourceVersion"].clone())
            .collect::<Vec<_>>()
    };
    let before = versions();
    screen.wait_for_line(&["crp/checkout", "progressing"]).press(":checkout\rp").wait_for("only watches");
    screen.press(ENTER).wait_for("checkout-work").press("2").wait_for_line(&["us-west-2", "agent silent"]);
    for command in ["get", "plan", "why", "drift", "dump", "pause checkout --dry-run"] {
        // The sample has the snapshots of its placements, and not the objects that they select.
        let stderr = viewer.run(command).stderr;
        assert!(stderr.lines().all(|line| line.starts_with("note: the selected objects")), "{command}: {stderr}");
    }
    viewer.run("pause checkout").refused("auth can-i patch");
    assert_eq!(versions(), before);
    one_namespace_is_enough(&server);
    a_members_pods_explain_the_sample(&server);
}

/// The server stands in for eu-central-1, where the sample's Deployment is not available.
fn a_members_pods_explain_the_sample(server: &Server) {
    let message = |user: &Rollscope, code: &str| {
        let item = user.item("why checkout --from assets/sample-hub.yaml --member eu-central-1=test-hub");
        let cause = item["causes"].as_array().unwrap().iter().find(|cause| cause["code"] == code);
        cause.map(|cause| cause["message"].to_string())
    };
    let forbidden = message(&Rollscope::using(&server.kubeconfig_of("reconciler")), "member-unreadable");
    assert!(forbidden.as_ref().is_some_and(|message| message.contains("forbidden")), "{forbidden:?}");
    let metadata = json!({"name": "checkout", "namespace": "checkout", "labels": {"app": "checkout"}});
    let spec = json!({"containers": [{"name": "main", "image": "checkout:typo"}]});
    let applied = server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "AppliedWork",
        "metadata": {"name": "checkout-work"}, "spec": {"workName": "checkout-work", "workNamespace": "fleet-member-eu-central-1"}}));
    let mut placed = metadata.clone();
    placed["ownerReferences"] = json!([{"apiVersion": applied["apiVersion"], "kind": "AppliedWork", "name": "checkout-work", "uid": applied["metadata"]["uid"]}]);
    server.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": placed,
        "spec": {"selector": {"matchLabels": metadata["labels"]}, "template": {"metadata": {"labels": metadata["labels"]}, "spec": spec}}}));
    let waiting = json!({"reason": "ImagePullBackOff", "message": "no such tag"});
    server.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec,
        "status": {"containerStatuses": [{"name": "main", "state": {"waiting": waiting}}]}}));
    let admin = Rollscope::using(&server.kubeconfig());
    let message = eventually("the bad image", || message(&admin, "bad-image"));
    assert!(message.contains("Pod checkout: no such tag"), "{message}");
}

fn one_namespace_is_enough(server: &Server) {
    for mut object in sample::objects()
        .into_iter()
        .filter(|object| object["kind"] != "Work" && object["metadata"]["name"].as_str().unwrap().starts_with("audit"))
    {
        object["kind"] = object["kind"].as_str().unwrap().trim_start_matches("Cluster").into();
        object["metadata"]["namespace"] = "team".into();
        server.create(&object);
    }
    server.create(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "team", "namespace": "team"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "User", "name": "agent"}]}));
    let member = Rollscope::using(&server.kubeconfig_of("agent"));
    member.run("get").refused("pass -n NAMESPACE");
    let partial = eventually("the role to take effect", || {
        Some(member.run("get -n team")).filter(|outcome| outcome.stdout.contains("rp/team/audit"))
    });
    // A cluster-wide override can reach a namespaced placement, but no binding here names one.
    let note = "cluster-wide overrides could not be read";
    assert!(partial.code == 0 && partial.stdout.contains("complete") && partial.stderr.contains(note), "{partial:#?}");
    assert!(member.run("why rp/audit -n team").ok().contains(note));
    server.grant("agent", &json!([{"apiGroups": ["placement.kubernetes-fleet.io"], "resources": ["clusterresourceoverridesnapshots"], "verbs": ["list", "watch"]}]));
    eventually("the role to take effect", || (!member.run("get -n team").stderr.contains(note)).then_some(()));
    assert_eq!(member.item("get rp/audit -n team")["phase"], "complete");
    member.run("pause rp/team/audit").ok();
    member.in_terminal("-n team", 100, 24).wait_for_line(&["rp/team/audit", "paused"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn commands_restore_the_spec_exactly_and_never_overspend() {
    let server = sample::hub();
    let operator = operator(&server);
    let audit = CHECKOUT.replace("checkout", "audit");
    for strategy in [json!({"rollingUpdate": null, "deleteStrategy": {"propagationPolicy": "Abandon"}}), Value::Null] {
        let spec = server.patch(&audit, &json!({"spec": {"strategy": strategy}}))["spec"].take();
        for command in ["pause audit --reason 'bad canary'", "pause audit"] {
            operator.run(command).ok();
        }
        assert!(operator.run("get audit").ok().contains("by operator: bad canary"));
        assert_eq!(operator.run("wait audit").code, 5);
        operator.run("resume audit").ok();
        assert_eq!(server.get(&audit)["spec"], spec);
    }

    operator.run("pause checkout").ok();
    heal(&server, "eu-west-1");
    eventually("the cache to show it", || (operator.item("get checkout")["done"] == 2).then_some(()));
    assert_eq!(operator.item("step checkout --wave --dry-run")["moves"], json!(["us-east-1"]));
    assert_eq!(updated(&server), FIRST_WAVE);
    let codes = thread::scope(|scope| {
        let steps = ["us-east-1", "us-east-2", "us-west-2"].map(|cluster| {
            let operator = &operator;
            scope.spawn(move || operator.run(&format!("step checkout --cluster {cluster}")).code)
        });
        steps.map(|step| step.join().unwrap())
    });
    assert_eq!((codes.iter().filter(|code| **code == 0).count(), updated(&server).len()), (1, 4), "{codes:?}");
}

/// A recording does not keep the objects that a placement selects, so it has its own reason for not checking them.
fn without_reasons_for_not_checking(mut document: Value) -> Value {
    let causes = document["items"].as_array_mut().unwrap().iter_mut().filter_map(|item| item.get_mut("causes"));
    for cause in causes.filter_map(Value::as_array_mut).flatten().filter(|cause| cause["code"] == "not-checked") {
        cause["message"].take();
    }
    document
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_breakpoint_a_wait_and_their_recording() {
    let server = sample::hub();
    let operator = operator(&server);
    let file = server.dir().join("incident.rec").display().to_string();
    let mut recorder = operator.spawn(&format!("record {file}"));
    recorder.wait_for("Recording");
    operator.run(&format!("record {file}")).refused("exists already");
    let mut moments = Vec::new();
    let mut remember = || {
        // Answers carry whole seconds, so no event may fall in the second that is asked about.
        thread::sleep(std::time::Duration::from_millis(1500));
        moments.extend(["plan", "why"].map(|command| (command, operator.run(&format!("{command} -o json")).json())));
        thread::sleep(std::time::Duration::from_millis(1100));
    };
    remember();

    operator.run("step checkout --until region=us").refused("not paused");
    operator.run("pause checkout").ok();
    operator.run("step checkout --until region=us").refused("eu-central-1 is updated and not well");
    for cluster in ["eu-west-1", "eu-central-1"] {
        heal(&server, cluster);
    }
    for cluster in ["ap-south-1", "eu-west-1", "eu-central-1", "us-east-1", "us-east-2", "us-west-2"] {
        beat(&server, cluster);
    }
    operator.run("step checkout --until env=porod").refused("--accept-unknown-health");
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    server.establish(&[json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "podmonitors.monitoring.coreos.com"},
        "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": "PodMonitor", "plural": "podmonitors"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})]);
    operator.run("step checkout --until env=porod").refused("would never stop");
    // The recorder asks again for a kind that is missing only twice a minute.
    eventually("the recorder to find the new kind", || {
        let recorded = Rollscope::offline().run(&format!("why checkout -o json --from {file}")).stdout;
        (recorded.contains("paused") && !recorded.contains("health-unknown")).then_some(())
    });
    let until = |cluster: &str| format!("step checkout --until 'kubernetes-fleet.io/member-name in ({cluster})'");
    assert_eq!(operator.item(&format!("{} --dry-run", until("us-east-1,us-west-2")))["moves"], json!(["us-east-2"]));
    let mut stepping = operator.spawn(&until("us-east-1,us-west-2"));
    stepping.wait_for("update us-east-2");
    report(&server, "us-east-2", "Overridden", "False", "OverriddenFailed");
    assert!(stepping.exit_code() == 1 && stepping.log().contains("us-east-2 failed"));
    heal(&server, "us-east-2");
    remember();

    report(&server, "us-east-2", "Applied", "False", "ApplyInProgress");
    let mut overtaken = operator.spawn(&until("us-east-1"));
    overtaken.wait_for("Waiting for us-east-2");
    let mut newer = server.get(&format!("{API}/clusterresourcesnapshots/checkout-1-snapshot"));
    json_patch::merge(
        &mut newer,
        &json!({"metadata": {"name": "checkout-2-snapshot", "managedFields": null, "labels": {"kubernetes-fleet.io/resource-index": "2"}}}),
    );
    // A snapshot with the same content would be the same release.
    newer["spec"]["selectedResources"][0]["metadata"]["labels"] = json!({"edited": "yes"});
    server.create(&newer);
    assert!(overtaken.exit_code() == 1 && overtaken.log().contains("a newer revision"));
    server.expect("DELETE", &server.path_of(&newer), None);
    heal(&server, "us-east-2");
    assert_eq!(updated(&server)[3..], ["us-east-2"]);

    let mut screen = operator.in_terminal("control checkout", 120, 30);
    screen
        .wait_for("‖ paused")
        .press("ukubernetes-fleet.io/member-name=us-east-1\r")
        .wait_for("Moves us-west-2,")
        .confirm()
        .wait_for("update us-west-2");
    heal(&server, "us-west-2");
    screen.wait_for("at the breakpoint, still paused; not updated: us-east-1");
    eventually("the bell", || screen.raw().contains('\x07').then_some(()));

    operator.run("resume checkout").ok();
    heal(&server, "us-east-1");
    let behind = operator.run("wait checkout --timeout 1s");
    assert!(behind.code == 4 && behind.stderr.contains("the hub has seen generation 1 of 3"), "{behind:?}");
    let snapshot = format!("{API}/clusterresourcesnapshots/checkout-1-snapshot");
    let mark = |at: Value| {
        server.patch(&snapshot, &json!({"metadata": {"annotations": {"kubernetes-fleet.io/next-resource-snapshot-candidate-detection-time": at}}}))
    };
    mark(stamp(Utc::now()).into());
    let scheduled = json!({"type": "ClusterResourcePlacementScheduled", "status": "True", "reason": "Fulfilled", "message": "", "observedGeneration": 3, "lastTransitionTime": stamp(Utc::now())});
    server.patch(&format!("{CHECKOUT}/status"), &json!({"status": {"conditions": [scheduled]}}));
    let mut waiting = operator.spawn("wait checkout");
    waiting.wait_for("waiting to be snapshotted");
    mark(Value::Null);
    // The operator may not read the selected objects, so it takes a sign that the hub's controller is running.
    waiting.wait_for("complete 6/6");
    eventually("the wait to end", || {
        beat(&server, "us-east-1");
        waiting.child.try_wait().unwrap()
    });
    assert_eq!(waiting.exit_code(), 0);

    signal(recorder.child.id(), "KILL");
    recorder.exit_code();
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    for (command, live) in moments {
        let replayed = Rollscope::offline()
            .run(&format!("{command} -o json --from {file} --now {}", live["now"].as_str().unwrap()))
            .json();
        assert_eq!(without_reasons_for_not_checking(replayed), without_reasons_for_not_checking(live));
    }
    let mut replay = Rollscope::offline().in_terminal(&format!("replay {file}"), 120, 30);
    replay
        .wait_for("event 0 of")
        .wait_for_line(&["crp/checkout", "1/6"])
        .press(".")
        .wait_for_line(&["crp/checkout", "paused"]);
    replay
        .press(":seek +1h\r")
        .wait_for_line(&["crp/checkout", "complete"])
        .press(":seek -1h\r")
        .wait_for_line(&["crp/checkout", "1/6"]);
    replay.press("++++ ").wait_for_line(&["crp/checkout", "complete"]);
}
