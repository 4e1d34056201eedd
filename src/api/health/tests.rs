use serde_json::json;

use super::*;

fn word(standing: &Standing) -> &'static str {
    match standing {
        Standing::Done => "done",
        Standing::Underway(_) => "underway",
        Standing::Held(_) => "held",
        Standing::Failing(_) => "failing",
        Standing::Failed(_) => "failed",
        Standing::Unreported => "unreported",
        Standing::Unknown(_) => "unknown",
    }
}

fn custom(kind: &str, status: &Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"generation": 2}, "spec": {"size": 3}, "status": status})
}

fn conditions(all: &[(&str, &str, &str)]) -> Value {
    let all = all.iter().map(|(name, status, reason)| json!({"type": name, "status": status, "reason": reason}));
    json!({"conditions": all.collect::<Vec<_>>()})
}

#[test]
fn a_custom_resource_passes_only_on_a_sign_of_health_with_none_against() {
    for (kind, status, expected) in [
        ("Queue", json!(null), "unreported"),
        ("Queue", json!({"endpoint": "q.example.com"}), "unknown"),
        ("Queue", conditions(&[("Ready", "True", "")]), "done"),
        ("Queue", conditions(&[("Ready", "True", ""), ("Exotic", "False", "")]), "done"),
        ("Queue", conditions(&[("Synced", "True", "")]), "unknown"),
        ("Queue", conditions(&[("Ready", "False", "Creating")]), "underway"),
        ("Queue", conditions(&[("Ready", "False", "QuotaExceeded")]), "failing"),
        ("Queue", conditions(&[("Ready", "True", ""), ("Degraded", "True", "")]), "failing"),
        ("Queue", conditions(&[("Ready", "True", ""), ("Paused", "True", "")]), "held"),
        ("Queue", conditions(&[("Available", "True", ""), ("Progressing", "True", "NewReplicaSetAvailable")]), "done"),
        ("Queue", json!({"phase": "Ready", "observedGeneration": 1}), "underway"),
        ("Queue", json!({"phase": "Ready", "replicas": 3, "readyReplicas": 2}), "underway"),
        ("Queue", json!({"phase": "Ready", "currentVersion": "1", "desiredVersion": "2"}), "unknown"),
        ("Queue", json!({"phase": "Ready", "brokers": [{"state": "Failed"}]}), "unknown"),
        ("Queue", json!({"phase": "Running"}), "done"),
        ("QueueBackup", json!({"phase": "Running"}), "underway"),
    ] {
        assert_eq!(word(&of_object(&custom(kind, &status), &HealthRules::default())), expected, "{kind} {status}");
    }
}

#[test]
fn a_group_under_k8s_io_can_be_custom() {
    let nature = |api_version, kind| Nature::of(&Identity::new(api_version, kind, Default::default()));
    assert_eq!(nature("networking.k8s.io/v1", "NetworkPolicy"), Nature::Inert);
    assert_eq!(nature("v1", "PersistentVolumeClaim"), Nature::BuiltIn);
    assert_eq!(nature("gateway.networking.k8s.io/v1", "HTTPRoute"), Nature::Custom);
    assert_eq!(nature("snapshot.storage.k8s.io/v1", "VolumeSnapshot"), Nature::Custom);
}

fn rules(current: &str) -> Result<HealthRules, String> {
    HealthRules::new(&[WrittenRule {
        api_version: "example.com/v2".to_owned(),
        kind: "Queue".to_owned(),
        in_progress: Some("has(status.moving) && status.moving".to_owned()),
        failed: Some("status.brokers.exists(b, b.lag < 0)".to_owned()),
        current: Some(current.to_owned()),
        no_health: false,
    }])
}

#[test]
fn a_users_rule_is_tried_in_the_order_of_flux_and_an_error_in_it_passes_nothing() {
    let rules = rules("status.brokers.size() >= spec.size - 1 && status.brokers.all(b, b.lag == 0)").unwrap();
    let lags = |lags: &[i32]| lags.iter().map(|lag| json!({"lag": lag})).collect::<Vec<_>>();
    for (status, expected) in [
        (json!({"brokers": lags(&[0, 0])}), "done"),
        (json!({"brokers": lags(&[0, 5])}), "underway"),
        (json!({"brokers": lags(&[0, -1])}), "failed"),
        (json!({"brokers": lags(&[0, -1]), "moving": true}), "underway"),
        (json!({"brokers": lags(&[0, 0]), "observedGeneration": 1}), "underway"),
        (json!({"phase": "Ready"}), "unknown"),
        (json!(null), "unreported"),
    ] {
        assert_eq!(word(&of_object(&custom("Queue", &status), &rules)), expected, "{status}");
    }
}

#[test]
fn a_rule_that_does_not_parse_is_refused_with_its_field() {
    let error = rules("status.ready ==").unwrap_err();
    assert!(error.contains("Queue") && error.contains("`current` is not valid CEL"), "{error}");
}
