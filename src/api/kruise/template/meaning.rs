//! One spelling for all the pod templates that mean the same.
//!
//! A revision holds the template after Kruise's webhook and Go's types have been over it, and the
//! set may hold it as a person wrote it. Taking that for a change would replace every pod.

use serde_json::{Map, Value};

/// Maps whose keys are the user's, and in which an empty value counts.
const FREE_FORM: [&str; 6] = ["labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"];

pub fn of(template: &Value) -> Value {
    plain("", template)
}

pub fn default_pull_policy(image: &str) -> &'static str {
    let last = image.rsplit('/').next().unwrap_or(image);
    if last.ends_with(":latest") || !last.contains(':') { "Always" } else { "IfNotPresent" }
}

fn plain(parent: &str, value: &Value) -> Value {
    match value {
        Value::Object(_) if FREE_FORM.contains(&parent) => value.clone(),
        Value::Object(fields) if matches!(parent, "limits" | "requests" | "overhead") => {
            fields.iter().map(|(name, amount)| (name.clone(), quantity(amount))).collect::<Map<_, _>>().into()
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| (name.clone(), plain(name, field)));
            fields.filter(|(name, field)| !says_nothing(parent, name, field)).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.iter().map(|item| plain(parent, item)).collect(),
        _ if matches!(parent, "sizeLimit" | "divisor") => quantity(value),
        _ => value.clone(),
    }
}

fn says_nothing(parent: &str, name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // An empty selector selects everything, and an absent one nothing.
        Value::Object(fields) => fields.is_empty() && !matches!(name, "labelSelector" | "namespaceSelector"),
        Value::Bool(set) => {
            !set && matches!(name, "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty")
        }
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
                | (_, "divisor", "0n")
                | ("initContainers", "imagePullPolicy", "IfNotPresent")
                | ("ports", "protocol", "TCP")
                | ("httpGet", "scheme", "HTTP")
                | ("httpGet", "path", "/")
                | ("fieldRef", "apiVersion", "v1")
        ),
    }
}

/// A resource quantity in billionths. One that cannot be read stays as it is.
fn quantity(amount: &Value) -> Value {
    let text = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &text[digits.len()..] {
        "n" => Some(1e-9),
        "u" => Some(1e-6),
        "m" => Some(1e-3),
        "" => Some(1.0),
        suffix => {
            let power = |suffixes: [&str; 6], base: f64| {
                suffixes.iter().zip(1..).find(|(known, _)| **known == suffix).map(|(_, power)| base.powi(power))
            };
            power(["k", "M", "G", "T", "P", "E"], 1000.0)
                .or_else(|| power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1024.0))
        }
    };
    digits
        .parse::<f64>()
        .ok()
        .zip(scale)
        .map_or_else(|| amount.clone(), |(number, scale)| format!("{:.0}n", number * scale * 1e9).into())
}
