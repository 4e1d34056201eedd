//! Pausing and resuming many rollouts.

use serde_json::{Value, json};

use crate::support::{
    Rollscope, grant_roles,
    sample::{self, API},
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
        let (metadata, selector) = (
            json!({"name": name, "labels": {"team": "extra"}, "annotations": annotations}),
            json!({"group": "", "version": "v1", "kind": "Namespace", "name": name}),
        );
        server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": metadata,
            "spec": {"resourceSelectors": [selector], "strategy": {"type": strategy}}}));
    }
    grant_roles(&server, "operator", &["viewer.yaml", "operator.yaml"]);
    let (admin, operator) =
        (Rollscope::using(&server.kubeconfig()), Rollscope::using(&server.kubeconfig_of("operator")));
    let (spec, json) =
        (server.get(&path("idle"))["spec"].take(), |command: &str| operator.run(&format!("{command} -o json")));
    admin.run("pause theirs --reason audit").ok();

    operator.run("pause idle nothing").refused("nothing");
    operator.run("pause --cluster mars").refused("there is no cluster mars");
    assert!(results(&json("pause --cluster us-east-1 --dry-run").json()).contains(&"crp/checkout dry-run".to_owned()));
    assert_eq!(server.get(&path("idle"))["spec"], spec);

    for idle in ["crp/idle done", "crp/idle unchanged"] {
        let paused = json("pause -l team=extra --tag INC-1 --reason outage");
        assert_eq!(
            results(&serde_json::from_str(&paused.stdout).unwrap()),
            ["crp/damaged failed", "crp/external unchanged", idle, "crp/theirs unchanged"]
        );
        assert!(paused.stdout.contains("it is not paused"), "{paused:?}");
        paused.refused("1 of 4 failed");
    }
    let listed = json("get --tag INC-1").json();
    assert_eq!(
        (results(&listed), &listed["items"][0]["pause"]["by"]),
        (vec!["crp/idle listed".to_owned()], &json!("operator"))
    );
    assert_eq!(results(&json("get --paused-by admin").json()), ["crp/theirs listed"]);

    assert_eq!(results(&json("resume --tag INC-1").json()), ["crp/idle done"]);
    assert_eq!(server.get(&path("idle"))["spec"], spec);
    assert!(operator.run("resume theirs").ok().contains("lifts the pause by admin: audit"));
}
