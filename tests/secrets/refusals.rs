//! A real API server whose admission policy quotes the values of a write.

use serde_json::json;

use crate::support::{Rollscope, eventually, server::documents, server_with};

const APPLICATION: &str = "
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
data: {pin: aHVudGVyMg==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: login, namespace: shop}
data: {DB_PASSWORD: swordfish}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: web}
spec: {resourceSelectors: [{group: '', version: v1, kind: Namespace, name: shop}]}
";
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: strength}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [secrets, configmaps]}]
  validations:
  - expression: "object.metadata.name != 'login'"
    messageExpression: >-
      object.kind == 'Secret'
        ? string(object.data.pin) + ' is weaker than ' + string(oldObject.data.pin)
        : string(object.data.DB_PASSWORD) + ' is too weak'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: strength}
spec: {policyName: strength, validationActions: [Deny]}
"#;
const SECRET: &str = "/api/v1/namespaces/shop/secrets/login";
const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/login";
const BINDING: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/strength";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn neither_a_refusal_nor_a_warning_of_an_undo_repeats_a_value() {
    let server = server_with(&["kubernetes-fleet.io"]);
    documents(APPLICATION).iter().for_each(|object| drop(server.create(object)));
    let rollscope = Rollscope::using(&server.kubeconfig());
    let _loops = rollscope.spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0");
    let until_shown = |command: &str, words: &[&str]| {
        eventually(command, || {
            let shown = rollscope.run(command).stdout;
            words.iter().all(|word| shown.contains(word)).then_some(())
        })
    };
    until_shown("history web", &["current"]);
    server.patch(SECRET, &json!({"data": {"pin": "d3Jvbmc="}}));
    server.patch(SETTINGS, &json!({"data": {"DB_PASSWORD": "mistaken"}}));
    until_shown("history web --revision 0", &["/data/pin changes", "/data/DB_PASSWORD changes"]);
    documents(POLICY).iter().for_each(|object| drop(server.create(object)));
    let trial = || server.call("PATCH", &format!("{SECRET}?dryRun=All"), Some(&json!({"data": {"pin": "MQ=="}})));
    eventually("the policy to quote the Secret", || {
        trial().1.to_string().contains("weaker than d3Jvbmc=").then_some(())
    });
    let refusal = rollscope.run("undo web --to-revision 0").refused("ValidatingAdmissionPolicy 'strength'");

    server.patch(BINDING, &json!({"spec": {"validationActions": ["Warn"]}}));
    eventually("the policy to warn only", || (trial().0 == 200).then_some(()));
    let undone = rollscope.run("undo web --to-revision 0");
    assert!(undone.stderr.contains("'strength': (masked) is too weak"), "{undone:?}");
    let shown = format!("{refusal} {undone:?}");
    for value in ["aHVudGVyMg", "hunter2", "d3Jvbmc", "swordfish", "mistaken"] {
        assert!(!shown.contains(value), "{shown}");
    }
    assert_eq!(server.get(SECRET)["data"]["pin"], "aHVudGVyMg==");
    assert_eq!(server.get(SETTINGS)["data"]["DB_PASSWORD"], "swordfish");
}
