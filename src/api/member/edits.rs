//! Hand edits of an object on a member: which fields differ from the hub's, and who set them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Name, Time, secrets, text, time};

const MAX_EDITS: usize = 20;
const LONGEST_VALUE: usize = 200;
/// The parts of an object that say what it does. Its metadata differs between clusters by design.
const CONTENT: [&str; 6] = ["spec", "data", "binaryData", "rules", "subjects", "roleRef"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// A JSON pointer.
    pub path: Name,
    /// Masked. An empty value is a field that is absent, or for the hub one that was not compared.
    pub hub: String,
    pub member: String,
    /// Nobody owns a field that was removed.
    pub editor: Option<Editor>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Editor {
    /// Its field manager, such as `kubectl-edit`.
    pub manager: Name,
    pub at: Option<Time>,
}

impl Edit {
    /// Whether it is at this JSON pointer, inside it or around it.
    pub fn overlaps(&self, path: &str) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        is_within(&self.path, path) || is_within(path, &self.path)
    }
}

/// An editor, with the part of its `fieldsV1` that is about the field at hand.
type Owner<'a> = (&'a Editor, &'a Value);

/// The managers other than the hub's, which is known by the marks that it owns.
fn strangers(live: &Value) -> Vec<(Editor, &Value)> {
    let entries = || live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let has_marks = |entry: &&Value| {
        let metadata = &entry["fieldsV1"]["f:metadata"];
        metadata["f:annotations"].get("f:work.karmada.io/name").is_some() || metadata.get("f:ownerReferences").is_some()
    };
    let hubs: Vec<_> = entries().filter(has_marks).map(|entry| &entry["manager"]).collect();
    // The member's own controllers, such as its autoscaler, edit nothing by hand.
    let is_stranger = |entry: &&Value| {
        !hubs.contains(&&entry["manager"])
            && entry["manager"] != "kube-controller-manager"
            && entry["subresource"] != "status"
    };
    let editor = |entry: &Value| Editor {
        manager: entry["manager"].as_str().unwrap_or_default().into(),
        at: entry["time"].as_str().and_then(time::parse),
    };
    entries().filter(is_stranger).map(|entry| (editor(entry), &entry["fieldsV1"])).collect()
}

/// `sent` is the manifest that the hub has for the member. Without it, every field that a stranger owns is listed.
/// `is_delivered` says that the member was given that very manifest, so that a field which it lacks has been removed.
pub fn find(sent: Option<&Value>, live: &Value, is_delivered: bool) -> Vec<Edit> {
    let strangers = strangers(live);
    let owners: Vec<_> = strangers.iter().map(|(editor, fields)| (editor, *fields)).collect();
    let [shown_sent, shown_live] = [sent.unwrap_or(&Value::Null), live].map(|object| secrets::masked(object.clone()));
    let mut walk = Walk { shown_sent, shown_live, is_delivered, found: Vec::new() };
    for part in CONTENT {
        let sent = sent.and_then(|sent| sent.get(part));
        walk.visit([format!("/{part}"), format!("/{part}")], sent, live.get(part), &field_owners(&owners, part));
    }
    walk.found
}

fn field_owners<'a>(owners: &[Owner<'a>], name: &str) -> Vec<Owner<'a>> {
    owners.iter().filter_map(|(editor, fields)| Some((*editor, fields.get(format!("f:{name}"))?))).collect()
}

/// A list is owned whole, or item by item under keys such as `k:{"name":"web"}`.
fn item_owners<'a>(owners: &[Owner<'a>], item: &Value) -> Vec<Owner<'a>> {
    let names_item = |key: &str| {
        let key = key.strip_prefix("k:").and_then(|key| serde_json::from_str::<Value>(key).ok());
        key.as_ref().and_then(Value::as_object).is_some_and(|key| key.iter().all(|(name, value)| item[name] == *value))
    };
    let within = |(editor, fields): &Owner<'a>| {
        let (_, inner) = fields.as_object()?.iter().find(|(key, _)| names_item(key))?;
        Some((*editor, inner))
    };
    owners.iter().filter_map(within).collect()
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_none_or(serde_json::Map::is_empty)
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(holds) => !holds,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}

struct Walk {
    /// The two objects with their secrets masked, from which values are quoted.
    shown_sent: Value,
    shown_live: Value,
    is_delivered: bool,
    found: Vec<Edit>,
}

impl Walk {
    /// `paths` lead to the field in the hub's manifest and in the live object. A list's order can differ.
    fn visit(&mut self, paths: [String; 2], sent: Option<&Value>, live: Option<&Value>, owners: &[Owner]) {
        let whole_owner = owners.iter().find(|(_, fields)| is_leaf(fields)).map(|(editor, _)| *editor);
        let below = |steps: [&str; 2]| {
            [0, 1].map(|side| format!("{}/{}", paths[side], steps[side].replace('~', "~0").replace('/', "~1")))
        };
        match (sent, live) {
            _ if sent == live || self.found.len() >= MAX_EDITS => {}
            (Some(sent), None) if self.is_delivered && !is_blank(sent) => self.note(&paths, false, None),
            (_, None) => {}
            _ if whole_owner.is_some() => self.note(&paths, true, whole_owner),
            (_, Some(Value::Object(fields))) => {
                let sent_fields = sent.and_then(Value::as_object).into_iter().flatten().map(|(name, _)| name);
                for name in fields.keys().chain(sent_fields.filter(|name| !fields.contains_key(*name))) {
                    let sent = sent.and_then(|sent| sent.get(name));
                    self.visit(below([name, name]), sent, fields.get(name), &field_owners(owners, name));
                }
            }
            (_, Some(Value::Array(items))) => {
                let sent_items = sent.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                let place_in = |list: &[Value], item: &Value, at: usize| match item.get("name") {
                    Some(name) => list.iter().position(|other| other["name"] == *name),
                    None => (at < list.len()).then_some(at),
                };
                for (at, item) in items.iter().enumerate() {
                    let twin = place_in(sent_items, item, at);
                    let paths = below([&twin.unwrap_or(sent_items.len()).to_string(), &at.to_string()]);
                    self.visit(paths, twin.map(|twin| &sent_items[twin]), Some(item), &item_owners(owners, item));
                }
                for (at, item) in
                    sent_items.iter().enumerate().filter(|(at, item)| place_in(items, item, *at).is_none())
                {
                    self.visit(below([&at.to_string(), &at.to_string()]), Some(item), None, &[]);
                }
            }
            // The hub owns it, so the difference is a default, a webhook's doing, or an edit that is still held.
            (_, Some(_)) => {}
        }
    }

    fn note(&mut self, [sent_path, live_path]: &[String; 2], is_present: bool, editor: Option<&Editor>) {
        let shown = |value: Option<&Value>| match value {
            None => String::new(),
            Some(Value::String(words)) => text::shorten(words, LONGEST_VALUE),
            Some(value) => text::shorten(&value.to_string(), LONGEST_VALUE),
        };
        self.found.push(Edit {
            path: live_path.as_str().into(),
            hub: shown(self.shown_sent.pointer(sent_path)),
            member: shown(self.shown_live.pointer(live_path).filter(|_| is_present)),
            editor: editor.cloned(),
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(image: &str, env: &Value) -> Value {
        let container = json!({"name": "web", "image": image, "env": env});
        json!({"kind": "Deployment", "metadata": {}, "spec": {"template": {"spec": {"containers": [container]}}}})
    }

    fn edits(sent: &Value, mut live: Value, owned: &Value, is_delivered: bool) -> Vec<String> {
        let hub = json!({"f:metadata": {"f:annotations": {"f:work.karmada.io/name": {}}}, "f:spec": {"f:paused": {}}});
        let theirs = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: owned}}}}});
        live["spec"]["paused"] = true.into();
        live["metadata"]["managedFields"] =
            json!([{"manager": "agent", "fieldsV1": hub}, {"manager": "kubectl-set", "fieldsV1": theirs}]);
        let line = |edit: Edit| {
            let field = edit.path.trim_start_matches("/spec/template/spec/containers/0/");
            let editor = edit.editor.map(|editor| editor.manager).unwrap_or_default();
            format!("{field}: {} -> {} [{editor}]", edit.hub, edit.member)
        };
        find(Some(sent), &live, is_delivered).into_iter().map(line).collect()
    }

    #[test]
    fn a_hand_edit_is_told_from_a_release_that_is_still_held() {
        let sent = deployment("web:2", &json!([{"name": "MODE", "value": "new"}]));
        let live = deployment("web:hotfix", &json!([{"name": "MODE", "value": "old"}]));
        assert_eq!(edits(&sent, live, &json!({"f:image": {}}), false), ["image: web:2 -> web:hotfix [kubectl-set]"]);
    }

    #[test]
    fn a_removed_field_counts_only_if_the_member_was_given_it() {
        let sent = deployment("web:1", &json!([{"name": "A"}]));
        let live = deployment("web:1", &json!([]));
        let owned = json!({"f:args": {}});
        assert_eq!(edits(&sent, live.clone(), &owned, true), [r#"env/0: {"name":"A"} ->  []"#]);
        assert_eq!(edits(&sent, live, &owned, false), [""; 0]);
    }

    #[test]
    fn a_password_that_was_set_by_hand_is_masked() {
        let env = |value| json!([{"name": "DB_PASSWORD", "value": value}]);
        let owned = json!({"f:env": {r#"k:{"name":"DB_PASSWORD"}"#: {"f:value": {}}}});
        let found = edits(&deployment("web:1", &env("hunter2")), deployment("web:1", &env("hunter3")), &owned, true);
        assert_eq!(found, ["env/0/value: (masked) -> (masked) [kubectl-set]"]);
    }
}
