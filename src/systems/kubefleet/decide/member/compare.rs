//! How an object on the member differs from the hub's, in the stock agent's notation.

use std::collections::BTreeSet;

use serde_json::{Number, Value, json};

use crate::api::{
    kubefleet::{Difference, Identity},
    manifest::remove_fields,
};

const MAX_DIFFERENCES: usize = 100;
const REDACTED: &str = "(redacted for security reasons)";
/// Annotations are redacted too, because tools such as kubectl keep a copy of the applied Secret in one.
const SECRET_PATHS: [&str; 3] = ["/data", "/stringData", "/metadata/annotations"];
/// Metadata that the server sets, and that means nothing in another cluster.
pub const SERVER_SET: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "ownerReferences",
];

/// The object without what a comparison ignores. It is also what the spec hash is taken of, so the
/// emptied lists and maps must stay exactly as they are.
pub fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    remove_fields(&mut object, "", &["status"]);
    remove_fields(&mut object, "/metadata", &SERVER_SET);
    remove_fields(&mut object, "/metadata", &["name", "namespace", "generateName"]);
    for template in ["/spec/template/metadata", "/spec/jobTemplate/spec/template/metadata"] {
        remove_fields(&mut object, template, &["creationTimestamp"]);
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        for name in ["labels", "annotations"] {
            let mut kept = metadata.get(name).and_then(Value::as_object).cloned().unwrap_or_default();
            kept.retain(|key, _| {
                !["kubernetes.io/", "k8s.io/", "kubernetes-fleet.io/"].iter().any(|domain| key.contains(domain))
            });
            metadata.insert(name.to_owned(), kept.into());
        }
        metadata.extend(["finalizers", "managedFields", "ownerReferences"].map(|name| (name.to_owned(), json!([]))));
    }
    object
}

/// `hub` is the manifest for a full comparison, and the result of a dry-run apply for a partial one.
pub fn differences(hub: &Value, member: &Value) -> Vec<Difference> {
    let identity = Identity::of(member);
    let mut walk = Walk { secret: identity.group.is_empty() && identity.kind == "Secret", found: Vec::new() };
    walk.visit("", Some(&comparable(hub)), Some(&comparable(member)));
    walk.found
}

pub fn whole_object_missing() -> Vec<Difference> {
    vec![Difference { path: "/".into(), value_in_hub: "(the whole object)".into(), ..Difference::default() }]
}

struct Walk {
    secret: bool,
    found: Vec<Difference>,
}

impl Walk {
    fn visit(&mut self, path: &str, hub: Option<&Value>, member: Option<&Value>) {
        match (hub, member) {
            _ if hub == member || self.found.len() == MAX_DIFFERENCES => {}
            (Some(Value::Number(hub)), Some(Value::Number(member)))
                if (hub.is_f64() || member.is_f64()) && hub.as_f64() == member.as_f64() => {}
            (Some(Value::Object(hub)), Some(Value::Object(member))) => {
                for key in hub.keys().chain(member.keys()).collect::<BTreeSet<_>>() {
                    let escaped = key.replace('~', "~0").replace('/', "~1");
                    self.visit(&format!("{path}/{escaped}"), hub.get(key), member.get(key));
                }
            }
            (Some(Value::Array(hub)), Some(Value::Array(member))) => {
                // These are the steps of a JSON patch, in which each removal shifts the rest down.
                for _ in member.len()..hub.len() {
                    self.visit(&format!("{path}/{}", member.len()), hub.get(member.len()), None);
                }
                for (index, (hub, member)) in hub.iter().zip(member).enumerate() {
                    self.visit(&format!("{path}/{index}"), Some(hub), Some(member));
                }
                for extra in member.iter().skip(hub.len()) {
                    self.visit(&format!("{path}/-"), None, Some(extra));
                }
            }
            _ => {
                let hidden = self.secret && SECRET_PATHS.iter().any(|start| path.starts_with(start));
                let show = |value: Option<&Value>, number| match value
                    .map(|value| go_format(value, number))
                    .unwrap_or_default()
                {
                    text if hidden && !text.is_empty() => REDACTED.into(),
                    text => text.into(),
                };
                self.found.push(Difference {
                    path: path.into(),
                    value_in_hub: show(hub, go_number),
                    value_in_member: show(member, go_float),
                });
            }
        }
    }
}

/// Go's `%v`.
fn go_format(value: &Value, number: fn(&Number) -> String) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Number(value) => number(value),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| go_format(item, number)).collect::<Vec<_>>().join(" "))
        }
        Value::Object(fields) => {
            let entries = fields.iter().map(|(key, field)| format!("{key}:{}", go_format(field, number)));
            format!("map[{}]", entries.collect::<Vec<_>>().join(" "))
        }
    }
}

fn go_number(number: &Number) -> String {
    if number.is_f64() { go_float(number) } else { number.to_string() }
}

fn go_float(number: &Number) -> String {
    let value = number.as_f64().unwrap_or_default();
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(hub: Value, member: Value) -> Vec<String> {
        differences(&hub, &member)
            .iter()
            .map(|found| format!("{}|{}|{}", found.path, found.value_in_hub, found.value_in_member))
            .collect()
    }

    #[test]
    fn reserved_and_server_set_fields_are_ignored() {
        let hub = json!({"metadata": {"name": "a"}, "spec": {"template": {"metadata": {}}}});
        let member = json!({"status": {"a": 1}, "spec": {"template": {"metadata": {"creationTimestamp": null}}},
            "metadata": {"uid": "u", "finalizers": ["f"], "labels": {"app.kubernetes.io/name": "x", "a/b~c": "y"}, "annotations": {"kubernetes-fleet.io/spec-hash": "h"}}});
        assert_eq!(found(hub, member), ["/metadata/labels/a~1b~0c||y"]);
    }

    #[test]
    fn lists_go_by_position() {
        assert_eq!(found(json!({"l": ["a", "b", "c"]}), json!({"l": ["x"]})), ["/l/1|b|", "/l/1|b|", "/l/0|a|x"]);
        assert_eq!(found(json!({"l": ["a"]}), json!({"l": ["a", "b", "c"]})), ["/l/-||b", "/l/-||c"]);
    }

    #[test]
    fn values_are_written_as_go_prints_them() {
        let hub = json!({"a": 2_000_000, "b": {"memory": "2Gi", "cpu": 1}, "c": null, "d": 1.0});
        let member = json!({"a": [2_000_000, 999_999, 0.5, true], "c": 3, "d": 1});
        assert_eq!(
            found(hub, member),
            ["/a|2000000|[2e+06 999999 0.5 true]", "/b|map[cpu:1 memory:2Gi]|", "/c|<nil>|3"]
        );
    }

    #[test]
    fn a_secret_shows_its_keys_only() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "data": data});
        assert_eq!(
            found(secret(json!({"a": "eA=="})), secret(json!({"a": "eQ==", "b": "eg=="}))),
            [format!("/data/a|{REDACTED}|{REDACTED}"), format!("/data/b||{REDACTED}")]
        );
    }

    #[test]
    fn a_secrets_annotations_can_hold_a_copy_of_it() {
        let secret = |metadata| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        let copied = json!({"annotations": {"kapp.k14s.io/original": r#"{"data":{"a":"eA=="}}"#}});
        assert_eq!(
            found(secret(json!({})), secret(copied)),
            [format!("/metadata/annotations/kapp.k14s.io~1original||{REDACTED}")]
        );
    }

    #[test]
    fn the_list_is_capped() {
        assert_eq!(found(json!({"l": []}), json!({"l": vec![1; 150]})).len(), 100);
    }
}
