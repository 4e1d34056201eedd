use serde_json::{Value, json};

use crate::support::{Rollscope, server::documents};

const BETA: &str = include_str!("../samples/cloneset.yaml");

fn read(command: &str, dump: &str) -> Value {
    let printed = Rollscope::offline().feed(&format!("{command} --from - -o json"), dump.as_bytes()).json();
    assert!(!printed.to_string().contains("hunter2"));
    printed["items"][0].clone()
}

fn without(kind: &str) -> String {
    json!(documents(BETA).into_iter().filter(|object| object["kind"] != kind).collect::<Vec<_>>()).to_string()
}

#[test]
fn both_api_versions_give_the_same_answers() {
    let alpha = BETA
        .replace("apps.kruise.io/v1beta1", "apps.kruise.io/v1alpha1")
        .replace("type: RollingUpdate, rollingUpdate: {podUpdatePolicy:", "type:")
        .replace("\"50%\"}}", "\"50%\"}");
    for dump in [BETA, &alpha] {
        let row = read("get", dump);
        let fields = ["ref", "phase", "total", "updated", "done"].map(|field| &row[field]);
        assert_eq!(json!(fields), json!(["cloneset/shop/web", "progressing", 4, 1, 1]));
        let update = &read("plan", dump)["update"];
        let fields = ["partition", "maxUnavailable", "maxSurge", "waiting"].map(|field| &update[field]);
        assert_eq!(json!(fields), json!([1, 2, 0, ["web-d", "web-c", "web-b"]]));
        assert_eq!(update["picked"], json!([{"pod": "web-d", "how": "in-place"}, {"pod": "web-c", "how": "in-place"}]));
        assert_eq!(
            read("plan --max-unavailable 1", dump)["update"]["picked"],
            json!([{"pod": "web-d", "how": "in-place"}])
        );
    }
}

#[test]
fn a_move_that_was_due_long_before_now_blames_the_controller() {
    let why = read("why --now 2026-03-02T10:20:00Z", BETA);
    assert_eq!((&why["phase"], &why["causes"][0]["code"]), (&json!("stuck"), &json!("controller-idle")));
}

#[test]
fn a_dump_that_lacks_a_kind_says_how_to_collect_it() {
    for (kind, plural) in [("Pod", "pods"), ("ControllerRevision", "controllerrevisions")] {
        let why = read("why", &without(kind));
        assert_eq!(why["phase"], "unknown");
        assert!(why["causes"][0]["next"].as_str().unwrap().contains(&format!("kubectl get {plural}")), "{why}");
    }
}
