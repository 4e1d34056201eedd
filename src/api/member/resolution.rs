//! The two ways out of a hand edit: the object with the hub's values again, or the patches that keep the member's.

use serde_json::Value;

/// One operation of a JSON patch.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldPatch {
    pub operation: &'static str,
    pub path: String,
    /// Null for a removal.
    pub value: Value,
}

fn key_of(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// The field to act on, by its JSON pointers in the hub's manifest and on the member, where a list's order can differ.
/// An item that only one side has cannot be set by its index, so then it is the whole list.
fn locate(sent: &Value, live: &Value, path: &str) -> [String; 2] {
    let [mut in_sent, mut in_live] = [String::new(), String::new()];
    for step in path.split('/').skip(1) {
        let hubs = sent.pointer(&in_sent);
        let members = live.pointer(&in_live);
        let twin = match (hubs, members) {
            (Some(Value::Array(hubs)), Some(Value::Array(members))) => {
                let Some((at, item)) = step.parse::<usize>().ok().and_then(|at| Some((at, members.get(at)?))) else {
                    break;
                };
                let twin = match item.get("name") {
                    Some(name) => hubs.iter().position(|other| other["name"] == *name),
                    None => (hubs.len() == members.len()).then_some(at),
                };
                let Some(twin) = twin else { break };
                twin.to_string()
            }
            (Some(Value::Object(_)), Some(Value::Object(_))) => step.to_owned(),
            // Both sides share maps such as `annotations` with others, so only the one entry is touched.
            (None, Some(Value::Object(_))) if in_live.starts_with("/metadata/") => step.to_owned(),
            _ => break,
        };
        in_sent = format!("{in_sent}/{twin}");
        in_live = format!("{in_live}/{step}");
    }
    [in_sent, in_live]
}

fn set(object: &mut Value, path: &str, value: Option<Value>) {
    let Some((parent, step)) = path.rsplit_once('/') else { return };
    if value.is_some() && object.pointer(parent).is_none() {
        set(object, parent, Some(Value::Object(serde_json::Map::new())));
    }
    match (object.pointer_mut(parent), value, step.parse::<usize>()) {
        (Some(Value::Object(fields)), Some(value), _) => drop(fields.insert(key_of(step), value)),
        (Some(Value::Object(fields)), None, _) => drop(fields.remove(&key_of(step))),
        (Some(Value::Array(items)), Some(value), Ok(at)) if at < items.len() => items[at] = value,
        (Some(Value::Array(items)), Some(value), _) => items.push(value),
        (Some(Value::Array(items)), None, Ok(at)) if at < items.len() => drop(items.remove(at)),
        _ => {}
    }
}

/// `live` with the values of `sent` at these paths.
pub fn reverted<'a>(live: &Value, sent: &Value, paths: impl Iterator<Item = &'a str>) -> Value {
    let mut reverted = live.clone();
    for [in_sent, in_live] in paths.map(|path| locate(sent, live, path)) {
        set(&mut reverted, &in_live, sent.pointer(&in_sent).cloned());
    }
    reverted
}

/// The patches that give `sent` the values of `live` at these paths.
pub fn keeping<'a>(sent: &Value, live: &Value, paths: impl Iterator<Item = &'a str>) -> Vec<FieldPatch> {
    let mut patches = Vec::<FieldPatch>::new();
    for [path, in_live] in paths.map(|path| locate(sent, live, path)) {
        let value = live.pointer(&in_live).cloned().unwrap_or_default();
        let operation = match (sent.pointer(&path), &value) {
            (_, Value::Null) => "remove",
            (Some(_), _) => "replace",
            (None, _) => "add",
        };
        let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned();
        let empty_parent = sent.pointer(&parent).is_none().then(|| FieldPatch {
            operation: "add",
            path: parent,
            value: serde_json::json!({}),
        });
        for patch in empty_parent.into_iter().chain([FieldPatch { operation, path, value }]) {
            if !patches.contains(&patch) {
                patches.push(patch);
            }
        }
    }
    patches
}

/// The member's object as far as a drift report tells it. A report has each value as text, and an absent one empty.
pub fn as_reported<'a>(sent: &Value, fields: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let mut live = sent.clone();
    for (path, text) in fields {
        let holds_text =
            sent.pointer(path).map_or(path.starts_with("/metadata/") || path.starts_with("/data/"), Value::is_string);
        let value = serde_json::from_str(text).ok().filter(|_| !holds_text).unwrap_or_else(|| Value::from(text));
        set(&mut live, path, (!text.is_empty()).then_some(value));
    }
    live
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(replicas: i32, containers: Value) -> Value {
        json!({"metadata": {}, "spec": {"replicas": replicas, "containers": containers}})
    }

    #[test]
    fn only_the_drifted_fields_are_put_back_or_kept() {
        let sent = pod(3, json!([{"name": "web", "image": "web:1", "env": [{"name": "A", "value": "1"}]}]));
        let env = json!([{"name": "A", "value": "1"}, {"name": "DEBUG", "value": "on"}]);
        let live = pod(9, json!([{"name": "proxy", "image": "mesh"}, {"name": "web", "image": "web:hot", "env": env}]));
        let paths = || ["/spec/containers/1/image", "/spec/containers/1/env/1/value"].into_iter();
        assert_eq!(
            reverted(&live, &sent, paths()),
            pod(9, json!([{"name": "proxy", "image": "mesh"}, sent["spec"]["containers"][0]]))
        );
        let replace = |path: &str, value| FieldPatch { operation: "replace", path: path.to_owned(), value };
        assert_eq!(
            keeping(&sent, &live, paths()),
            [replace("/spec/containers/0/image", json!("web:hot")), replace("/spec/containers/0/env", env)]
        );
    }

    #[test]
    fn a_reported_value_takes_the_type_of_the_hubs() {
        let sent = json!({"metadata": {}, "spec": {"replicas": 3, "paused": true}, "data": {"port": "80"}});
        let fields =
            [("/spec/replicas", "5"), ("/data/port", "81"), ("/spec/paused", ""), ("/metadata/labels/a~1b", "1")];
        let live = as_reported(&sent, fields.into_iter());
        assert_eq!(
            live,
            json!({"metadata": {"labels": {"a/b": "1"}}, "spec": {"replicas": 5}, "data": {"port": "81"}})
        );
        let operations: Vec<_> =
            keeping(&sent, &live, fields.iter().map(|(path, _)| *path)).iter().map(|one| one.operation).collect();
        assert_eq!(operations, ["replace", "replace", "remove", "add", "add"]);
        assert_eq!(reverted(&live, &sent, fields.iter().map(|(path, _)| *path))["spec"], sent["spec"]);
    }
}
