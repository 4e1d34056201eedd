//! Pausing and resuming many rollouts.

use serde_json::{Value, json};

use crate::support::{
    Rollscope, eventually, grant_roles,
    sample::{self, API},
    server_with,
};

fn results(document: &Value) -> Vec<String> {
    document["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("{} {}", item["ref"].as_str().unwrap(), item["result"].as_str().unwrap_or("listed")))
        .collect()
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_tag_lifts_its_own_pauses_and_no_others() {
    let server = sample::hub();
    let path = |name: &str| format!("{API}/clusterresourceplacements/{name}");
    for (name, annotations, strategy) in [
        ("damaged", json!({"rollscope/pause": "{"}), "RollingUpdate"),
        ("external", json!({}), "External"),
        ("idle", json!({}), "RollingUpdate"),
        ("theirs", json!({}), "RollingUpdate"),
    ] {
        let metadata = json!({"name": name, "labels": {"team": "extra"}, "annotations": annotations});
        let selector = json!({"group": "", "version": "v1", "kind": "Namespace", "name": name});
        server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": metadata,
            "spec": {"resourceSelectors": [selector], "strategy": {"type": strategy}}}));
    }
    grant_roles(&server, "operator", &["viewer.yaml", "operator.yaml"]);
    let admin = Rollscope::using(&server.kubeconfig());
    let operator = Rollscope::using(&server.kubeconfig_of("operator"));
    let spec = server.get(&path("idle"))["spec"].take();
    let json = |command: &str| operator.run(&format!("{command} -o json"));
    admin.run("pause theirs --reason audit").ok();

    operator.run("pause idle nothing").refused("nothing");
    operator.run("pause --cluster mars").refused("there is no cluster mars");
    assert!(results(&json("pause --cluster us-east-1 --dry-run").json()).contains(&"crp/checkout dry-run".to_owned()));
    assert_eq!(server.get(&path("idle"))["spec"], spec);

    for result in ["done", "unchanged"] {
        let paused = json("pause -l team=extra --tag INC-1 --reason outage");
        assert_eq!(
            results(&serde_json::from_str(&paused.stdout).unwrap()),
            [
                "crp/damaged failed",
                "crp/external unchanged",
                &format!("crp/idle {result}"),
                &format!("crp/theirs {result}")
            ]
        );
        assert!(paused.stdout.contains("it is not paused"), "{paused:?}");
        paused.refused("1 of 4 failed");
    }
    let listed = json("get --tag INC-1").json();
    assert_eq!(
        (results(&listed), &listed["items"][0]["pause"]["by"]),
        (vec!["crp/idle listed".to_owned(), "crp/theirs listed".to_owned()], &json!("operator"))
    );
    assert_eq!(results(&json("get --paused-by admin").json()), ["crp/theirs listed"]);

    assert_eq!(results(&json("resume --tag INC-1").json()), ["crp/idle done", "crp/theirs done"]);
    assert_eq!(server.get(&path("idle"))["spec"], spec);
    assert!(operator.run("resume theirs").ok().contains("lifts the pause by admin: audit"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_kind_that_cannot_be_listed_fails_the_command_and_does_not_stop_the_rest() {
    let server = server_with(&["kubernetes-fleet.io", "kruise.io"]);
    let selector = json!({"group": "", "version": "v1", "kind": "Namespace", "name": "shop"});
    server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement",
        "metadata": {"name": "web"}, "spec": {"resourceSelectors": [selector]}}));
    let is_paused = || {
        server.get(&format!("{API}/clusterresourceplacements/web"))["metadata"]["annotations"]["rollscope/pause"]
            .is_string()
    };
    let allow =
        |group: &str| server.grant("operator", &json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]));
    ["", "placement.kubernetes-fleet.io", "cluster.kubernetes-fleet.io"].into_iter().for_each(allow);
    let operator = Rollscope::using(&server.kubeconfig_of("operator"));
    let missed = "could not be listed: clonesets.apps.kruise.io (forbidden)";

    operator.run("pause --all --dry-run").refused(missed);
    operator.run("pause -l team=none").refused(missed);
    operator.run("resume --tag INC-1").refused(missed);
    let paused = operator.run("pause --all --tag INC-1 -o json");
    let document: Value = serde_json::from_str(&paused.stdout).unwrap();
    assert_eq!(document["notListed"], json!([{"kind": "clonesets.apps.kruise.io", "why": "forbidden"}]));
    paused.refused(missed);
    assert!(is_paused());
    operator.run("resume --tag INC-1").refused(missed);
    assert!(!is_paused());

    let mut screen = operator.in_terminal("control", 200, 40);
    // A kind that is still loading is named too, and the longer message would wrap.
    screen
        .wait_for("crp/web")
        .wait_for("CONTROL  ns all  live")
        .press("*p")
        .wait_for("y pause")
        .wait_for("may have been missed");
    screen.confirm().wait_for("Done: Pause crp/web").wait_for("may have been missed");
    screen.press(":resume INC-2\r").wait_for_line(&["may have been missed", "kubectl get"]);

    // A placement's clusters are in its bindings, and its tag may be on a run.
    let resources = ["clusterresourceplacements", "resourceplacements", "clonesets"];
    let groups = ["placement.kubernetes-fleet.io", "apps.kruise.io"];
    server.grant("viewer", &json!([{"apiGroups": groups, "resources": resources, "verbs": ["list"]}]));
    let viewer = Rollscope::using(&server.kubeconfig_of("viewer"));
    viewer.run("pause --cluster east --dry-run").refused("could not be listed: clusterresourcebindings");
    viewer.run("resume --tag INC-2 --dry-run").refused("could not be listed: clusterstagedupdateruns");

    // Karmada is not installed, which hides no rollout.
    allow("apps.kruise.io");
    eventually("the new right to count", || (operator.run("pause --all").code == 0).then_some(()));
    operator.run("resume --tag INC-2").ok();
}
