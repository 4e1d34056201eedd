//! A pod template as fingerprints, which tell two templates apart without holding their values.

mod go_encoding;
mod normalised;
mod rewrite;

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{hash_of, parent};
use crate::api::{Labels, Meta, Name, go_json, whole_number};

pub use go_encoding::revision_data;

#[derive(Debug, Clone, Default)]
pub struct Template {
    pub labels: Labels,
    pub containers: Vec<TemplateContainer>,
    metadata: u64,
    /// Each field that cannot change in place, by path.
    immutable: BTreeMap<Name, u64>,
    /// A hash of the same fields exactly as Go encodes them, with explicit defaults kept.
    encoded_spec: u64,
    /// Kruise's hash of the revision's data, before the collision count is added.
    pub(super) data_hash: u32,
}

#[derive(Debug, Clone)]
pub struct TemplateContainer {
    pub name: Name,
    pub image: Name,
    pull_policy: Name,
}

impl TemplateContainer {
    /// Kruise's webhook makes an absent policy `Always`, so a manifest that is applied again without it asks for no change.
    fn pulls_like(&self, new: &Self) -> bool {
        self.pull_policy == new.pull_policy
            || (self.pull_policy == "Always" && new.pull_policy.is_empty())
            || self.effective_pull_policy() == new.effective_pull_policy()
    }

    fn effective_pull_policy(&self) -> &str {
        if self.pull_policy.is_empty() { normalised::default_pull_policy(&self.image) } else { &self.pull_policy }
    }
}

impl Template {
    pub fn of(template: &Value) -> Self {
        let normal = normalised::of(template);
        let text = |value: &Value| Name::from(value.as_str().unwrap_or_default());
        let mut immutable = BTreeMap::new();
        let mut containers = Vec::new();
        for (field, value) in
            normal["spec"].as_object().into_iter().flatten().filter(|(field, _)| *field != "containers")
        {
            immutable.insert(format!("spec.{field}").into(), fingerprint(value));
        }
        for (index, container) in normal["spec"]["containers"].as_array().into_iter().flatten().enumerate() {
            containers.push(TemplateContainer {
                name: text(&container["name"]),
                image: text(&container["image"]),
                pull_policy: text(&container["imagePullPolicy"]),
            });
            for (field, value) in container.as_object().into_iter().flatten() {
                if !matches!(field.as_str(), "name" | "image" | "imagePullPolicy") {
                    immutable.insert(format!("spec.containers[{index}].{field}").into(), fingerprint(value));
                }
            }
        }
        let mut data = revision_data(template);
        let data_hash = fnv1(0x811c_9dc5, &go_json::to_string(&data));
        let mut spec = data["spec"]["template"]["spec"].take();
        for container in spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
            container.get_mut("image").map(Value::take);
        }
        Self {
            labels: Labels::deserialize(&normal["metadata"]["labels"]).unwrap_or_default(),
            containers,
            metadata: fingerprint(&normal["metadata"]),
            immutable,
            encoded_spec: fingerprint(&spec),
            data_hash,
        }
    }

    /// The hash in the name of a new revision of this template.
    pub fn revision_hash(&self, collisions: i32) -> String {
        let digits = fnv1(self.data_hash, &collisions.to_string()).to_string();
        digits.bytes().filter_map(|digit| "456789bcdf".chars().nth(usize::from(digit - b'0'))).collect()
    }

    pub fn means_the_same(&self, other: &Self) -> bool {
        self.metadata == other.metadata && self.has_images_of(other) && self.in_place_blocker(other).is_none()
    }

    pub fn has_images_of(&self, other: &Self) -> bool {
        self.containers.iter().map(|each| &each.image).eq(other.containers.iter().map(|each| &each.image))
    }

    /// A field whose change from `self` to `new` rules out an update in place.
    pub fn in_place_blocker(&self, new: &Self) -> Option<String> {
        if !self.containers.iter().map(|each| &each.name).eq(new.containers.iter().map(|each| &each.name)) {
            return Some("spec.containers".to_owned());
        }
        let differs = |path: &&Name| self.immutable.get(*path) != new.immutable.get(*path);
        let changed = self.immutable.keys().chain(new.immutable.keys()).filter(differs).min().map(Name::to_string);
        changed.or_else(|| {
            let index = self.containers.iter().zip(&new.containers).position(|(old, new)| !old.pulls_like(new))?;
            Some(format!("spec.containers[{index}].imagePullPolicy"))
        })
    }

    /// Kruise sees a change even where one template states a default value and the other leaves it out.
    pub fn is_encoded_like(&self, other: &Self) -> bool {
        self.encoded_spec == other.encoded_spec
    }

    /// Whether Kruise would take a revision of one for a revision of the other.
    pub fn has_revision_data_of(&self, other: &Self) -> bool {
        self.data_hash == other.data_hash
    }

    /// The position, the old and the new of each container whose image differs.
    pub fn image_changes<'a>(
        &'a self,
        new: &'a Self,
    ) -> impl Iterator<Item = (usize, &'a TemplateContainer, &'a TemplateContainer)> {
        let pairs = self.containers.iter().zip(&new.containers).enumerate();
        pairs
            .filter(|(_, (old, new))| old.name == new.name && old.image != new.image)
            .map(|(index, (old, new))| (index, old, new))
    }

    pub fn has_metadata_of(&self, other: &Self) -> bool {
        self.metadata == other.metadata
    }

    /// The template as JSON, with only what this summary keeps: labels, container names and images.
    pub fn outline(&self) -> Value {
        let containers: Vec<_> =
            self.containers.iter().map(|each| json!({"name": each.name, "image": each.image})).collect();
        json!({"metadata": {"labels": self.labels}, "spec": {"containers": containers}})
    }
}

fn fingerprint(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn fnv1(start: u32, text: &str) -> u32 {
    text.bytes().fold(start, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte))
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WireRevision")]
pub struct Revision {
    pub meta: Meta,
    pub number: i64,
    /// `None` when its data holds no template, or it is not a CloneSet's.
    pub template: Option<Template>,
}

impl Revision {
    pub fn hash(&self) -> &str {
        hash_of(&self.meta.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireRevision {
    metadata: Meta,
    #[serde(deserialize_with = "whole_number::or_zero")]
    revision: i64,
    data: Value,
}

impl From<WireRevision> for Revision {
    fn from(WireRevision { metadata: meta, revision, data }: WireRevision) -> Self {
        let template =
            Some(&data["spec"]["template"]).filter(|template| template.is_object() && parent(&meta).is_some());
        Self { number: revision, template: template.map(Template::of), meta }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn web(patch: Value) -> Template {
        let mut template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "web:1"}]}});
        json_patch::merge(&mut template, &patch);
        Template::of(&template)
    }

    fn with_container(mut fields: Value) -> Template {
        fields.as_object_mut().unwrap().entry("image").or_insert("web:1".into());
        fields["name"] = "main".into();
        web(json!({"spec": {"containers": [fields]}}))
    }

    #[test]
    fn a_new_revision_gets_the_name_that_kruise_would_give_it() {
        assert_eq!(web(json!({})).revision_hash(0), "646b968c57");
        assert_ne!(web(json!({})).revision_hash(1), "646b968c57");
    }

    #[test]
    fn defaults_and_spellings_do_not_make_a_new_revision() {
        let written =
            with_container(json!({"ports": [{"containerPort": 80}], "env": [{"name": "A", "value": ""}], "tty": false,
            "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}}));
        let stored = web(
            json!({"$patch": "replace", "spec": {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {},
            "containers": [{"name": "main", "image": "web:1", "imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "File", "env": [{"name": "A"}],
                "ports": [{"containerPort": 80, "protocol": "TCP"}], "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}]}}),
        );
        assert!(written.means_the_same(&stored));
    }

    #[test]
    fn an_empty_or_false_value_that_means_something_is_a_change() {
        let changes = [
            web(json!({"metadata": {"labels": {"canary": ""}}})),
            web(json!({"spec": {"automountServiceAccountToken": false}})),
            web(json!({"spec": {"nodeSelector": {"gpu": ""}}})),
            with_container(json!({"args": [""]})),
            with_container(json!({"imagePullPolicy": "Always"})),
        ];
        for changed in changes {
            assert!(!web(json!({})).means_the_same(&changed), "{changed:?}");
        }
    }

    #[test]
    fn a_pull_policy_that_the_webhook_filled_in_may_be_left_out_again() {
        assert!(with_container(json!({"imagePullPolicy": "Always"})).means_the_same(&web(json!({}))));
        let init = |image: &str, policy: Value| {
            web(json!({"spec": {"initContainers": [{"image": image, "imagePullPolicy": policy}]}}))
        };
        for (image, policy, same) in [
            ("i:1", "IfNotPresent", true),
            ("i", "Always", true),
            ("i", "IfNotPresent", false),
            ("i:1", "Always", false),
        ] {
            assert_eq!(init(image, policy.into()).means_the_same(&init(image, Value::Null)), same, "{image} {policy}");
        }
    }

    #[test]
    fn only_images_and_metadata_change_in_place() {
        let in_place_blocker = |new: Template| web(json!({})).in_place_blocker(&new);
        assert_eq!(in_place_blocker(with_container(json!({"image": "web:latest"}))), None);
        assert_eq!(in_place_blocker(web(json!({"metadata": {"annotations": {"a": "b"}}}))), None);
        assert_eq!(
            in_place_blocker(with_container(json!({"env": [{"name": "A"}]}))).unwrap(),
            "spec.containers[0].env"
        );
        assert_eq!(
            in_place_blocker(web(json!({"spec": {"initContainers": [{"name": "i"}]}}))).unwrap(),
            "spec.initContainers"
        );
        assert_eq!(
            in_place_blocker(web(json!({"spec": {"containers": [{"name": "other"}]}}))).unwrap(),
            "spec.containers"
        );
    }

    #[test]
    fn a_summary_holds_no_value_from_a_pod_spec() {
        let spec = json!({"containers": [{"name": "main", "args": ["hunter2"], "env": [{"name": "PASSWORD", "value": "hunter2"}]}]});
        let pod = json!({"metadata": {"name": "p", "annotations": {"token": "hunter2"}}, "spec": spec});
        let summary: super::super::Pod = serde_json::from_str(&pod.to_string()).unwrap();
        assert!(!format!("{summary:?} {:?}", Template::of(&pod)).contains("hunter2"));
    }
}
