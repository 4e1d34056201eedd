//! An object as a set of fields, named the way `managedFields` names them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::catalog;
use crate::api::Kind;

/// The steps from the root to a field, each with `SEPARATOR` before it.
pub type Path = String;
const SEPARATOR: char = '\0';

/// Stands in for a kind's schema, which says how each list is merged.
#[derive(Clone, Copy)]
pub struct Shape {
    built_in: bool,
}

impl Shape {
    pub fn of(kind: Kind) -> Self {
        Self { built_in: catalog::is_built_in(kind) }
    }

    /// The step to each item of a list that is merged item by item. Any other list is a single field.
    fn item_steps(self, path: &str, list: &[Value]) -> Option<Vec<String>> {
        let keys: &[&str] = match path.rsplit(SEPARATOR).next()? {
            "f:finalizers" => return Some(list.iter().map(|item| format!("v:{item}")).collect()),
            "f:ownerReferences" => &["uid"],
            _ if !self.built_in => return None,
            "f:containers" | "f:initContainers" | "f:env" | "f:volumes" | "f:imagePullSecrets" => &["name"],
            "f:volumeMounts" => &["mountPath"],
            "f:ports" => &["containerPort", "port"],
            _ => return None,
        };
        let step = |item: &Value| keys.iter().find_map(|key| Some(format!("k:{{\"{key}\":{}}}", item.get(key)?)));
        list.iter().map(step).collect()
    }

    pub fn fields(self, object: &Value) -> BTreeMap<Path, &Value> {
        let mut found = BTreeMap::new();
        self.walk(Path::new(), object, &mut found);
        found
    }

    fn walk<'a>(self, path: Path, value: &'a Value, found: &mut BTreeMap<Path, &'a Value>) {
        match value {
            Value::Null => {}
            Value::Object(map) if !map.is_empty() => {
                for (name, value) in map.iter().filter(|(name, _)| can_be_owned(&path, name)) {
                    self.walk(field(&path, name), value, found);
                }
            }
            Value::Array(list) if let Some(steps) = self.item_steps(&path, list) => {
                steps.iter().zip(list).for_each(|(step, item)| self.walk(join(&path, step), item, found));
            }
            _ => drop(found.insert(path, value)),
        }
    }

    pub fn merge(self, path: &str, live: &mut Value, applied: &Value) {
        match (live, applied) {
            (live, Value::Object(applied)) => {
                if !live.is_object() {
                    *live = json!({});
                }
                for (name, value) in applied.iter().filter(|(name, value)| !value.is_null() && can_be_owned(path, name))
                {
                    self.merge(&field(path, name), &mut live[name], value);
                }
            }
            (Value::Array(live), Value::Array(applied))
                if let Some((held, wanted)) = self.item_steps(path, live).zip(self.item_steps(path, applied)) =>
            {
                let mut merged = wanted.iter().zip(applied).map(|(step, item)| {
                    let mut current = held
                        .iter()
                        .zip(&*live)
                        .find(|(other, _)| *other == step)
                        .map(|(_, item)| item.clone())
                        .unwrap_or_default();
                    self.merge(&join(path, step), &mut current, item);
                    current
                });
                // Other managers' items keep their places, and the applied ones fill the rest in order.
                let mut list: Vec<_> = held
                    .iter()
                    .zip(&*live)
                    .filter_map(|(step, item)| if wanted.contains(step) { merged.next() } else { Some(item.clone()) })
                    .collect();
                list.extend(merged);
                *live = list;
            }
            (live, _) => *live = applied.clone(),
        }
    }

    /// Removes the `dropped` fields, and says whether that leaves nothing of `value`.
    pub fn prune(self, path: &str, value: &mut Value, dropped: &BTreeSet<Path>) -> bool {
        if !dropped.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path)) {
            return false;
        }
        match value {
            Value::Object(map) if !map.is_empty() => {
                map.retain(|name, value| !self.prune(&field(path, name), value, dropped));
                map.is_empty()
            }
            Value::Array(list) if let Some(steps) = self.item_steps(path, list) => {
                let mut steps = steps.iter();
                // A list item whose merge key was removed is removed entirely.
                list.retain_mut(|item| {
                    steps.next().is_some_and(|step| !self.prune(&join(path, step), item, dropped))
                        && self.item_steps(path, std::slice::from_ref(item)).is_some()
                });
                list.is_empty()
            }
            _ => dropped.contains(path),
        }
    }
}

fn can_be_owned(path: &str, name: &str) -> bool {
    match path {
        "" => !matches!(name, "apiVersion" | "kind" | "status"),
        "\0f:metadata" => matches!(name, "labels" | "annotations" | "finalizers" | "ownerReferences"),
        _ => true,
    }
}

fn join(path: &str, step: &str) -> Path {
    [path, "\0", step].concat()
}

fn field(path: &str, name: &str) -> Path {
    [path, "\0f:", name].concat()
}

/// A path as an error message spells it.
pub fn dotted(path: &str) -> String {
    path.replace("\0f:", ".").replace("\0k:", "").replace("\0v:", "=")
}

/// The `fieldsV1` form of a set of paths.
pub fn to_tree(paths: &BTreeSet<Path>) -> Value {
    let mut tree = json!({});
    for path in paths {
        *path.split(SEPARATOR).skip(1).fold(&mut tree, |node, step| &mut node[step]) = json!({});
    }
    tree
}

pub fn from_tree(tree: &Value) -> BTreeSet<Path> {
    fn walk(path: Path, node: &Value, found: &mut BTreeSet<Path>) {
        match node.as_object().filter(|steps| !steps.is_empty()) {
            Some(steps) => steps
                .iter()
                .filter(|(step, _)| *step != ".")
                .for_each(|(step, node)| walk(join(&path, step), node, found)),
            None => found.extend(Some(path).filter(|path| !path.is_empty())),
        }
    }
    let mut found = BTreeSet::new();
    walk(Path::new(), tree, &mut found);
    found
}
