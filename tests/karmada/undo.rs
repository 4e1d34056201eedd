//! Going back through a member's ReplicaSets. One server plays both Karmada's and the member.

use serde_json::json;

use super::objects::*;
use crate::support::{Rollscope, server_with};

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn only_the_difference_between_a_members_revisions_is_reversed() {
    let server = server_with(&["work.karmada.io", "policy.karmada.io"]);
    let deployment = server.create(&workload("Deployment", "web", "web:2"));
    let mut binding = binding("web", "shop", &[("a", 1, 0)]);
    binding["spec"]["resource"]["uid"] = deployment["metadata"]["uid"].clone();
    server.create(&policy("shop"));
    server.create(&binding);
    for (revision, name, image) in [("1", "web-old", "web:1"), ("2", "web-new", "web:2")] {
        let mut set = workload("ReplicaSet", name, image);
        set["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "FROM_AN_OVERRIDE", "value": "a"}]);
        set["metadata"]["annotations"] = json!({"deployment.kubernetes.io/revision": revision});
        set["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "u", "controller": true}]);
        server.create(&set);
    }
    let rollscope = Rollscope::using(&server.kubeconfig());
    let undo = format!("undo {WEB} --member a=test-hub");
    rollscope.run(&format!("undo {WEB}")).refused("no member can be read");
    let history = rollscope.item(&format!("history {WEB} --member a=test-hub"));
    assert_eq!((&history["member"], &history["revisions"][1]["images"]), (&json!("a"), &json!(["web:1"])));

    let overriders = json!({"plaintext": [{"operator": "replace", "path": "/spec/template/spec/containers/0/image", "value": "pinned"}]});
    // It is for another cluster, so what a's revisions differ in is the template's own change.
    server.create(&json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy", "metadata": {"namespace": "shop", "name": "pin"},
        "spec": {"overrideRules": [{"targetCluster": {"clusterNames": ["b"]}, "overriders": overriders}]}}));

    rollscope.run(&undo).ok();
    let mut wanted = deployment["spec"].clone();
    wanted["template"]["spec"]["containers"][0]["image"] = "web:1".into();
    assert_eq!(server.get(&server.path_of(&deployment))["spec"], wanted);
}
