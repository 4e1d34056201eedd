//! One spelling for all the pod templates that mean the same.
//!
//! A revision holds the template after Kruise's webhook and Go's types have been over it, and the
//! set may hold it as a person wrote it. Taking that for a change would replace every pod.

use serde_json::{Map, Value};

use crate::api::WrittenQuantity;

pub const QUANTITIES: [&str; 2] = ["sizeLimit", "divisor"];
pub const QUANTITY_MAPS: [&str; 3] = ["limits", "requests", "overhead"];
/// Maps whose keys are the user's, and in which an empty value counts.
pub const FREE_FORM: [&str; 6] =
    ["labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"];

pub fn of(template: &Value) -> Value {
    plain("", template)
}

pub fn default_pull_policy(image: &str) -> &'static str {
    let last = image.rsplit('/').next().unwrap_or(image);
    if last.ends_with(":latest") || !last.contains(':') { "Always" } else { "IfNotPresent" }
}

/// Whether `false` is the same as leaving the field out.
pub fn is_plain_flag(name: &str) -> bool {
    matches!(name, "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty")
}

fn plain(parent: &str, value: &Value) -> Value {
    match value {
        Value::Object(_) if FREE_FORM.contains(&parent) => value.clone(),
        Value::Object(fields) if QUANTITY_MAPS.contains(&parent) => {
            fields.iter().map(|(name, amount)| (name.clone(), quantity(amount))).collect::<Map<_, _>>().into()
        }
        Value::Object(fields) => {
            let is_default_policy = |name: &str, field: &Value| {
                (parent, name) == ("initContainers", "imagePullPolicy")
                    && *field == default_pull_policy(value["image"].as_str().unwrap_or_default())
            };
            let fields = fields.iter().filter(|(name, field)| !is_default_policy(name, field));
            let fields = fields.map(|(name, field)| (name.clone(), plain(name, field)));
            fields.filter(|(name, field)| !says_nothing(parent, name, field)).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.iter().map(|item| plain(parent, item)).collect(),
        _ if QUANTITIES.contains(&parent) => quantity(value),
        _ => value.clone(),
    }
}

fn says_nothing(parent: &str, name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // An empty selector selects everything, and an absent one nothing.
        Value::Object(fields) => fields.is_empty() && !matches!(name, "labelSelector" | "namespaceSelector"),
        Value::Bool(set) => !set && is_plain_flag(name),
        Value::Number(number) => matches!(
            (parent, name, number.as_i64().unwrap_or(-1)),
            ("spec", "terminationGracePeriodSeconds", 30)
                | (_, "initialDelaySeconds" | "hostPort", 0)
                | (_, "timeoutSeconds" | "successThreshold", 0 | 1)
                | (_, "periodSeconds", 0 | 10)
                | (_, "failureThreshold", 0 | 3)
                | (_, "defaultMode", 0o644)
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

/// One that cannot be read stays as it is.
fn quantity(amount: &Value) -> Value {
    WrittenQuantity::read(amount).map_or_else(|| amount.clone(), |quantity| quantity.decimal().into())
}
