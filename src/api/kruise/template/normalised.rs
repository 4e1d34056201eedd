//! Normalises a pod template, so that two that differ only in defaults or notation compare equal.
//!
//! A ControllerRevision holds the template after Kruise has defaulted and re-encoded it, while the CloneSet may hold it
//! as a person wrote it. Mistaking that for a change would replace every pod.

use serde_json::Value;

use super::rewrite::{Rewrite, omits_false};
use crate::api::WrittenQuantity;

pub fn of(template: &Value) -> Value {
    Rewrite { quantity: WrittenQuantity::decimal, omits: is_empty_or_default }.apply("", template)
}

pub fn default_pull_policy(image: &str) -> &'static str {
    let last = image.rsplit('/').next().unwrap_or(image);
    if last.ends_with(":latest") || !last.contains(':') { "Always" } else { "IfNotPresent" }
}

fn is_empty_or_default(parent: &str, name: &str, object: &Value, value: &Value) -> bool {
    match value {
        Value::String(policy) if (parent, name) == ("initContainers", "imagePullPolicy") => {
            policy.is_empty() || policy == default_pull_policy(object["image"].as_str().unwrap_or_default())
        }
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // An empty selector selects everything, and an absent one nothing.
        Value::Object(fields) => fields.is_empty() && !matches!(name, "labelSelector" | "namespaceSelector"),
        Value::Bool(set) => !set && omits_false(name),
        Value::Number(number) => matches!(
            (parent, name, number.as_i64().unwrap_or(-1)),
            ("spec", "terminationGracePeriodSeconds", 30)
                | (_, "initialDelaySeconds" | "hostPort", 0)
                | (_, "timeoutSeconds" | "successThreshold", 0 | 1)
                | (_, "periodSeconds", 0 | 10)
                | (_, "failureThreshold", 0 | 3)
                | (_, "defaultMode", 0o644)
                | ("serviceAccountToken", "expirationSeconds", 3600)
        ),
        Value::String(text) => matches!(
            (parent, name, text.as_str()),
            (_, _, "")
                | ("", "$patch", _)
                | ("spec", "restartPolicy", "Always")
                | ("spec", "dnsPolicy", "ClusterFirst")
                | ("spec", "schedulerName", "default-scheduler")
                | (_, "terminationMessagePath", "/dev/termination-log")
                | (_, "terminationMessagePolicy", "File")
                | (_, "divisor", "0")
                | ("ports", "protocol", "TCP")
                | ("httpGet", "scheme", "HTTP")
                | ("httpGet", "path", "/")
                | ("fieldRef", "apiVersion", "v1")
        ),
    }
}
