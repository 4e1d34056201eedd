//! Takes the change between two forms of an object on a member back on its template, so that overrides stay out.

use serde_json::{Map, Value};

/// A change that the template did not make, since an override sets that field.
#[derive(Debug, Clone, PartialEq)]
pub struct Overridden {
    /// A JSON pointer.
    pub path: String,
    pub old: Value,
}

pub struct Reversal<'a> {
    /// The paths that an earlier override set, and that the template may not have.
    foreign: &'a [String],
    overridden: Vec<Overridden>,
}

/// `hub` with the change from `old` to `new` taken back, and the parts of that change which are not the template's.
pub fn reverse(hub: &Value, new: &Value, old: &Value, foreign: &[String]) -> (Value, Vec<Overridden>) {
    let mut reversal = Reversal { foreign, overridden: Vec::new() };
    let template = reversal.value(hub, new, old, "");
    (template, reversal.overridden)
}

/// Whether one JSON pointer is the other, or leads to it. `-` and `*` stand for any item.
pub fn overlap(one: &str, other: &str) -> bool {
    one.split('/').zip(other.split('/')).all(|(one, other)| one == other || ["-", "*"].contains(&other))
}

/// A list such as `containers` or `env`, whose items are told apart by name. Null is an empty one.
fn by_name(list: &Value) -> Option<Vec<(&str, &Value)>> {
    let items = if list.is_null() { &[][..] } else { list.as_array()? };
    let named: Vec<_> = items.iter().map(|item| Some((item["name"].as_str()?, item))).collect::<Option<_>>()?;
    let is_unique =
        named.iter().enumerate().all(|(at, (name, _))| named[..at].iter().all(|(earlier, _)| earlier != name));
    is_unique.then_some(named)
}

/// An image's repository, and its tag or digest with the sign before that.
fn split_image(image: &Value) -> Option<(&str, &str)> {
    let image = image.as_str()?;
    let name = image.rfind('/').map_or(0, |slash| slash + 1);
    Some(image.split_at(image[name..].find([':', '@']).map_or(image.len(), |at| name + at)))
}

impl Reversal<'_> {
    /// Null is absent.
    fn value(&mut self, hub: &Value, new: &Value, old: &Value, path: &str) -> Value {
        if new == old {
            return hub.clone();
        }
        if let (Some(new_fields), Some(old_fields), Some(fields)) = (new.as_object(), old.as_object(), hub.as_object())
        {
            let mut result: Map<_, _> = fields.clone();
            for name in new_fields.keys().chain(old_fields.keys().filter(|name| !new_fields.contains_key(*name))) {
                let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
                match self.value(&hub[name], &new[name], &old[name], &path) {
                    Value::Null => result.remove(name),
                    value => result.insert(name.clone(), value),
                };
            }
            return result.into();
        }
        if let (Some(on_hub), Some(new), Some(old)) = (by_name(hub), by_name(new), by_name(old)) {
            return self.list(&on_hub, &new, &old, path);
        }
        // An override that appends to a list sets only the items that the template lacks.
        let is_foreign = |foreign: &String| overlap(path, foreign) && (!foreign.ends_with("/-") || hub.is_null());
        if hub == new && !self.foreign.iter().any(is_foreign) {
            return old.clone();
        }
        if path.ends_with("/image")
            && let Some(image) = self.image(hub, new, old, path)
        {
            return image;
        }
        self.overridden.push(Overridden { path: path.to_owned(), old: old.clone() });
        hub.clone()
    }

    /// An override that only names a mirror leaves the tag to the template.
    fn image(&mut self, hub: &Value, new: &Value, old: &Value, path: &str) -> Option<Value> {
        let (repository, tag) = split_image(hub)?;
        let (new_repository, new_tag) = split_image(new)?;
        let (old_repository, old_tag) = split_image(old)?;
        let is_pinned = self.foreign.iter().any(|foreign| foreign == path);
        if tag != new_tag || old_tag == new_tag || is_pinned {
            return None;
        }
        if new_repository != old_repository {
            self.overridden.push(Overridden { path: path.to_owned(), old: old.clone() });
        }
        Some(format!("{repository}{old_tag}").into())
    }

    fn list(&mut self, hub: &[(&str, &Value)], new: &[(&str, &Value)], old: &[(&str, &Value)], path: &str) -> Value {
        let find = |list: &[(&str, &Value)], name: &str| {
            list.iter().find(|(own, _)| *own == name).map_or(Value::Null, |(_, item)| (*item).clone())
        };
        let names: Vec<_> = old.iter().chain(hub).chain(new).map(|(name, _)| *name).collect();
        let mut result = Vec::new();
        for (_, name) in names.iter().enumerate().filter(|(at, name)| !names[..*at].contains(name)) {
            let place = [hub, old].into_iter().find_map(|list| list.iter().position(|(own, _)| own == name));
            let path = format!("{path}/{}", place.unwrap_or(hub.len()));
            let item = self.value(&find(hub, name), &find(new, name), &find(old, name), &path);
            result.extend(Some(item).filter(|item| !item.is_null()));
        }
        if result.is_empty() { Value::Null } else { result.into() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_image(image: &str) -> Value {
        json!({"containers": [{"name": "web", "image": image}]})
    }

    #[test]
    fn what_an_override_added_stays_out_and_what_the_release_added_goes() {
        let sidecar = json!({"name": "proxy", "image": "proxy:1"});
        let region = json!({"name": "REGION", "value": "eu"});
        let added = json!({"name": "NEW"});
        let hub = json!({"containers": [{"name": "web", "image": "web:2", "env": [added]}]});
        let new = json!({"containers": [sidecar, {"name": "web", "image": "web:2", "env": [region, added]}]});
        let old = json!({"containers": [sidecar, {"name": "web", "image": "web:1", "env": [region], "args": ["-v"]}]});
        let wanted = json!({"containers": [{"name": "web", "image": "web:1", "args": ["-v"]}]});
        assert_eq!(reverse(&hub, &new, &old, &[]), (wanted, Vec::new()));
    }

    #[test]
    fn a_mirror_stays_out_of_the_template_and_the_tag_goes_back() {
        let [hub, new, old] = ["example.com:5000/web:2", "mirror/web:2", "mirror/web:1"].map(with_image);
        assert_eq!(reverse(&hub, &new, &old, &[]), (with_image("example.com:5000/web:1"), Vec::new()));
    }

    #[test]
    fn a_value_that_an_override_sets_or_used_to_set_never_reaches_the_template() {
        let path = "/containers/0/image".to_owned();
        let [hub, pinned, old] = ["web:2", "web:7", "web:6"].map(with_image);
        let overridden = vec![Overridden { path: path.clone(), old: json!("web:6") }];
        assert_eq!(reverse(&hub, &pinned, &old, &[]), (hub.clone(), overridden.clone()));
        assert_eq!(reverse(&hub, &hub, &old, &[path]), (hub, overridden));
    }
}
