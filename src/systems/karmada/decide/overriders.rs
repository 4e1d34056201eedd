//! What the overriders of one rule do to a manifest.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::null_as_default;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Operator {
    Add,
    Remove,
    Replace,
}

#[derive(Deserialize)]
struct Patch {
    operator: Operator,
    #[serde(alias = "subPath")]
    path: String,
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
enum ImagePart {
    Registry,
    Repository,
    Tag,
}

#[derive(Deserialize)]
struct ImageOverrider {
    predicate: Option<Predicate>,
    component: ImagePart,
    operator: Operator,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
struct Predicate {
    path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WordsOverrider {
    container_name: String,
    operator: Operator,
    #[serde(default, deserialize_with = "null_as_default")]
    value: Vec<Value>,
}

#[derive(Deserialize)]
struct MapOverrider {
    operator: Operator,
    #[serde(default, deserialize_with = "null_as_default")]
    value: BTreeMap<String, Value>,
}

/// Patches a JSON or YAML document that is held in a string.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FieldOverrider {
    field_path: String,
    #[serde(default, deserialize_with = "null_as_default")]
    json: Vec<Patch>,
    #[serde(default, deserialize_with = "null_as_default")]
    yaml: Vec<Patch>,
}

/// In the order in which they are applied.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overriders {
    image_overrider: Option<Vec<ImageOverrider>>,
    command_overrider: Option<Vec<WordsOverrider>>,
    args_overrider: Option<Vec<WordsOverrider>>,
    labels_overrider: Option<Vec<MapOverrider>>,
    annotations_overrider: Option<Vec<MapOverrider>>,
    field_overrider: Option<Vec<FieldOverrider>>,
    plaintext: Option<Vec<Patch>>,
}

/// How well the outcome is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    Exact,
    /// It has a document that Karmada writes out again, and may lay out differently.
    Approximate,
}

/// The error quotes no value, as that can be a Secret's.
pub fn apply(overriders: &Value, manifest: &mut Value) -> Result<Fidelity, String> {
    let read = Option::<Overriders>::deserialize(overriders);
    let all = read.map_err(|_| "one of its overriders lacks a field, or has an unknown operator")?.unwrap_or_default();
    all.image_overrider.iter().flatten().try_for_each(|overrider| overrider.apply(manifest))?;
    for (field, overriders) in [("command", &all.command_overrider), ("args", &all.args_overrider)] {
        overriders.iter().flatten().for_each(|overrider| overrider.apply(field, manifest));
    }
    for (field, overriders) in [("labels", &all.labels_overrider), ("annotations", &all.annotations_overrider)] {
        overriders.iter().flatten().for_each(|overrider| overrider.apply(field, manifest));
    }
    let documents = all.field_overrider.unwrap_or_default();
    documents.iter().try_for_each(|overrider| overrider.apply(manifest))?;
    all.plaintext.iter().flatten().try_for_each(|patch| patch.apply(manifest))?;
    Ok(if documents.is_empty() { Fidelity::Exact } else { Fidelity::Approximate })
}

impl Patch {
    fn apply(&self, document: &mut Value) -> Result<(), String> {
        let operation = match self.operator {
            Operator::Add => "add",
            Operator::Remove => "remove",
            Operator::Replace => "replace",
        };
        let failure = || format!("it cannot {operation} {}, as the object has no such place", self.path);
        let patch = json!([{"op": operation, "path": self.path, "value": self.value}]);
        json_patch::patch(document, &json_patch::Patch::deserialize(patch).map_err(|_| failure())?)
            .map_err(|_| failure())
    }
}

/// Karmada finds the containers of these kinds alone, and no init containers.
fn containers(manifest: &mut Value) -> impl Iterator<Item = &mut Value> {
    let pointer = match manifest["kind"].as_str() {
        Some("Pod") => Some("/spec/containers"),
        Some("Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job") => {
            Some("/spec/template/spec/containers")
        }
        _ => None,
    };
    pointer.and_then(|pointer| manifest.pointer_mut(pointer)?.as_array_mut()).into_iter().flatten()
}

impl ImageOverrider {
    fn apply(&self, manifest: &mut Value) -> Result<(), String> {
        let images = match &self.predicate {
            Some(Predicate { path }) => {
                let image = manifest.pointer_mut(path).filter(|image| image.is_string());
                vec![image.ok_or_else(|| format!("the object has no image at {path}"))?]
            }
            None => containers(manifest).filter_map(|container| container.get_mut("image")).collect(),
        };
        images.into_iter().for_each(|image| *image = self.changed(image.as_str().unwrap_or_default()).into());
        Ok(())
    }

    /// Of an image that has both a tag and a digest, Karmada keeps the tag.
    fn changed(&self, image: &str) -> String {
        let (named, digest) = image.split_once('@').unwrap_or((image, ""));
        let (name, version) = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((named, digest));
        let is_host = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
        let (registry, repository) = name.split_once('/').filter(is_host).unwrap_or(("", name));
        let [mut registry, mut repository, mut version] = [registry, repository, version].map(str::to_owned);
        let part = match self.component {
            ImagePart::Registry => &mut registry,
            ImagePart::Repository => &mut repository,
            ImagePart::Tag => &mut version,
        };
        match self.operator {
            Operator::Add => part.push_str(&self.value),
            Operator::Remove => part.clear(),
            Operator::Replace => part.clone_from(&self.value),
        }
        let slash = if registry.is_empty() { "" } else { "/" };
        let sign = match &*version {
            "" => "",
            digest if digest.contains(':') => "@",
            _ => ":",
        };
        format!("{registry}{slash}{repository}{sign}{version}")
    }
}

impl WordsOverrider {
    fn apply(&self, field: &str, manifest: &mut Value) {
        for container in containers(manifest).filter(|container| container["name"] == *self.container_name) {
            let mut words = container[field].as_array().cloned().unwrap_or_default();
            match self.operator {
                Operator::Add => words.extend(self.value.iter().cloned()),
                Operator::Remove => words.retain(|word| !self.value.contains(word)),
                Operator::Replace => {}
            }
            container[field] = words.into();
        }
    }
}

impl MapOverrider {
    fn apply(&self, field: &str, manifest: &mut Value) {
        for (key, value) in &self.value {
            let is_there = !manifest["metadata"][field][key].is_null();
            if is_there || self.operator == Operator::Add {
                let value = if self.operator != Operator::Remove { Some(value) } else { None };
                json_patch::merge(manifest, &json!({"metadata": {field: {key: value}}}));
            }
        }
    }
}

impl FieldOverrider {
    fn apply(&self, manifest: &mut Value) -> Result<(), String> {
        let unreadable = || format!("the object has no JSON or YAML document at {}", self.field_path);
        let field = manifest.pointer_mut(&self.field_path).ok_or_else(unreadable)?;
        let mut document: Value =
            field.as_str().and_then(|text| serde_saphyr::from_str(text).ok()).ok_or_else(unreadable)?;
        self.json.iter().chain(&self.yaml).try_for_each(|patch| patch.apply(&mut document))?;
        let text =
            if self.yaml.is_empty() { Some(document.to_string()) } else { serde_saphyr::to_string(&document).ok() };
        *field = text.ok_or_else(unreadable)?.into();
        Ok(())
    }
}
