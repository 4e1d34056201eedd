//! The walk over an object that finds each secret value and replaces it.

use serde_json::{Map, Value};

use super::{
    admission,
    marker::{self, MASK},
    names, paths, text,
};

/// Maps whose values select objects. They are never secret, and decisions compare them.
const LABEL_MAPS: [&str; 4] = ["labels", "matchLabels", "nodeSelector", "selector"];

/// Why a value is hidden.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Found {
    /// It is a Secret's data, or may be.
    SecretData,
    /// Its name or its form says that it is a credential.
    Credential,
    /// It repeats a whole object.
    LastApplied,
    /// It is a plain hash of content, against which a guess could be tested.
    Checksum,
}

/// Gives what stands in for a value, or `None` to leave it.
type Replace<'a> = &'a mut dyn FnMut(Found, &str) -> Option<String>;

pub(super) fn plain_mask(found: Found, _: &str) -> Option<String> {
    (found != Found::Checksum).then(|| MASK.to_owned())
}

/// What the enclosing objects say about a value.
#[derive(Debug, Clone, Copy, Default)]
struct Within {
    /// One of them has named a Secret as its subject.
    about_secret: bool,
    /// It is part of a merge patch, which leaves out the `kind` of an object that it changes.
    is_patch: bool,
    /// The overrides in it are known to apply to no Secret.
    spares_secrets: bool,
}

pub struct Masker<'a>(Replace<'a>);

impl<'a> Masker<'a> {
    pub fn new(replace: Replace<'a>) -> Self {
        Self(replace)
    }

    pub fn object(&mut self, object: &mut Value) {
        self.walk(object, Within::default());
    }

    /// A patch does not say what it changes, so whatever could be a Secret is taken for one.
    pub fn patch(&mut self, kind: &str, patch: &mut Value) {
        let Some(fields) = patch.as_object_mut() else { return self.object(patch) };
        if fields.contains_key("kind") {
            return self.fields(fields, Within { is_patch: true, ..Within::default() });
        }
        fields.insert("kind".to_owned(), kind.into());
        self.fields(fields, Within { is_patch: true, ..Within::default() });
        fields.remove("kind");
    }

    pub(super) fn drifted_value(&mut self, is_of_secret: bool, path: &str, value: &mut Value) {
        if *value != "" && *value != "(the whole object)" {
            self.value_at(path, is_of_secret, value);
        }
    }

    /// Replaces the credentials inside a text, and leaves the rest of it.
    pub(super) fn credentials_in(&mut self, text: &mut String) {
        let found = text::credentials(text);
        if found.is_empty() {
            return;
        }
        *text = marker::replace_ranges(text, found, |value| {
            self.stand_in(Found::Credential, value).unwrap_or_else(|| value.to_owned())
        });
    }

    fn walk(&mut self, value: &mut Value, within: Within) {
        match value {
            // A merge patch gives the items of a list whole.
            Value::Array(items) => self.items(items, Within { is_patch: false, ..within }),
            Value::Object(fields) => self.fields(fields, within),
            Value::String(text) if text::embeds_secret(text) => self.hide(Found::SecretData, value),
            Value::String(text) => self.string(text, within),
            _ => {}
        }
    }

    /// In a list of arguments, a flag names the item after it.
    fn items(&mut self, items: &mut [Value], within: Within) {
        let mut follows_credential_flag = false;
        for item in items {
            let flag = item.as_str().filter(|text| text.starts_with('-'));
            let is_credential = follows_credential_flag && flag.is_none();
            follows_credential_flag =
                flag.is_some_and(|flag| !flag.contains(['=', ' ']) && names::names_credential(flag));
            if is_credential {
                self.credential(item);
            }
            self.walk(item, within);
        }
    }

    fn fields(&mut self, fields: &mut Map<String, Value>, outer: Within) {
        let within = Within {
            about_secret: is_about_secret(fields, outer.about_secret),
            spares_secrets: spares_secrets(fields).unwrap_or(outer.spares_secrets),
            ..outer
        };
        self.secret_data(fields, within);
        self.value_beside_its_name(fields, within);
        for (name, field) in fields {
            match name.as_str() {
                name if LABEL_MAPS.contains(&name) && field.is_object() => continue,
                name if field.is_string() && names::is_last_applied(name) => self.hide(Found::LastApplied, field),
                name if field.is_string() && names::is_checksum(name) => self.hide(Found::Checksum, field),
                name if names::names_credential(name) => self.credential(field),
                "message" | "appliedMessage" => {
                    if let Value::String(message) = field {
                        *message = admission::without_secret_data(within.about_secret, message);
                    }
                }
                _ => {}
            }
            self.walk(field, within);
        }
    }

    fn secret_data(&mut self, fields: &mut Map<String, Value>, within: Within) {
        let kind = fields.get("kind").and_then(Value::as_str);
        if kind == Some("SecretList") {
            for item in objects_in(fields.get_mut("items")) {
                item.insert("kind".to_owned(), "Secret".into());
            }
        } else if kind == Some("Secret") || (kind.is_none() && within.is_patch) {
            for (_, data) in fields.iter_mut().filter(|(name, _)| paths::is_data_field(name)) {
                self.hide(Found::SecretData, data);
            }
        }
    }

    /// A variable has its name in another field. An override's patch and a drift have a path there.
    fn value_beside_its_name(&mut self, fields: &mut Map<String, Value>, within: Within) {
        let text = |field: &str| fields.get(field).and_then(Value::as_str);
        let is_credential = text("name").is_some_and(names::names_credential);
        let path = text("path").map(str::to_owned);
        let field_path = text("fieldPath").map(str::to_owned);
        if is_credential && let Some(value) = fields.get_mut("value") {
            self.credential(value);
        }
        if let Some(path) = path {
            for (name, value) in fields.iter_mut() {
                match name.as_str() {
                    "value" => self.value_at(&path, !within.spares_secrets, value),
                    "valueInHub" | "valueInMember" => self.drifted_value(within.about_secret, &path, value),
                    _ => {}
                }
            }
        }
        // Karmada's `fieldOverrider` patches a document inside one value.
        if let Some(field_path) = field_path {
            for patch in fields.values_mut().flat_map(|patches| objects_in(Some(patches))) {
                let path = format!("{field_path}{}", patch.get("subPath").and_then(Value::as_str).unwrap_or_default());
                if let Some(value) = patch.get_mut("value") {
                    self.value_at(&path, !within.spares_secrets, value);
                }
            }
        }
    }

    fn value_at(&mut self, path: &str, may_be_of_secret: bool, value: &mut Value) {
        let is_unknown = paths::hides_name(path) && !value.as_str().is_some_and(names::is_plain_setting);
        if (may_be_of_secret && paths::path_holds_values(path)) || paths::enters_wrapped_data(path) {
            self.hide(Found::SecretData, value);
        } else if names::is_last_applied(path) {
            self.hide(Found::LastApplied, value);
        } else if is_unknown || names::names_credential(&paths::last_name(path)) {
            self.credential(value);
        }
        // It can be a wrapped Secret, or part of one.
        self.walk(value, Within { is_patch: true, ..Within::default() });
    }

    /// Annotations and ConfigMaps hold JSON as text, which is searched as any other object is.
    fn string(&mut self, text: &mut String, within: Within) {
        if !text.trim_start().starts_with(['{', '[']) {
            return self.credentials_in(text);
        }
        let Ok(original) = serde_json::from_str::<Value>(text) else { return self.credentials_in(text) };
        let mut document = original.clone();
        self.walk(&mut document, Within { is_patch: false, ..within });
        if document != original {
            *text = if text.trim().contains('\n') { format!("{document:#}\n") } else { document.to_string() };
        }
    }

    /// A value under the name of a credential. A map there is a reference, unless it has a `value`.
    fn credential(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if names::is_harmless(text) => {}
            Value::String(_) | Value::Number(_) => self.hide(Found::Credential, value),
            Value::Array(items) => items.iter_mut().for_each(|item| self.credential(item)),
            Value::Object(fields) => fields.get_mut("value").into_iter().for_each(|value| self.credential(value)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// The keys of a map stay visible.
    fn hide(&mut self, found: Found, value: &mut Value) {
        let stand_in = match value {
            Value::Null => None,
            Value::Object(fields) => return fields.values_mut().for_each(|field| self.hide(found, field)),
            Value::String(text) => self.stand_in(found, text),
            _ => self.stand_in(found, &value.to_string()),
        };
        if let Some(stand_in) = stand_in {
            *value = stand_in.into();
        }
    }

    /// A mask is left as it is, so that the values of a file can still be compared.
    fn stand_in(&mut self, found: Found, value: &str) -> Option<String> {
        if marker::is_mask(value) { None } else { self.0(found, value) }
    }
}

fn objects_in(list: Option<&mut Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn manifests(work: &Map<String, Value>) -> Option<&Vec<Value>> {
    work.get("spec")?["workload"]["manifests"].as_array()
}

fn is_about_secret(fields: &Map<String, Value>, is_outer_about_secret: bool) -> bool {
    let is_secret = |named: &Value| named["kind"] == "Secret";
    // A Work's entry for one manifest says which.
    if let Some(identifier) = fields.get("identifier").filter(|named| named["kind"].is_string()) {
        return is_secret(identifier);
    }
    is_outer_about_secret
        || fields.get("kind").is_some_and(|kind| kind == "Secret")
        || fields.get("involvedObject").is_some_and(is_secret)
        // A Karmada binding names its template.
        || fields.get("spec").is_some_and(|spec| is_secret(&spec["resource"]))
        || manifests(fields).is_some_and(|manifests| manifests.iter().any(is_secret))
}

/// `None` if this object does not say what the overrides in it apply to.
fn spares_secrets(fields: &Map<String, Value>) -> Option<bool> {
    // Karmada copies each override, with its values, into an annotation of the Work.
    if let Some(manifests) = manifests(fields) {
        return Some(manifests.iter().all(|manifest| manifest["kind"] != "Secret"));
    }
    let selectors = fields.get("resourceSelectors").or(fields.get("clusterResourceSelectors"))?.as_array()?;
    // An override of a Namespace or an envelope reaches every Secret in it. So does one with no selectors.
    let reaches_secrets =
        |selector: &Value| matches!(selector["kind"].as_str(), Some("Secret" | "Namespace" | "ResourceEnvelope"));
    Some(!selectors.is_empty() && !selectors.iter().any(reaches_secrets))
}
