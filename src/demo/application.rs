//! The application of `assets/application.yaml`, at any release. The demo and the tests of actions ship it.

use std::{collections::BTreeMap, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Kind, Name};

/// The words are filled in after parsing, so that no name or version can break the YAML.
static PARSED: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../assets/application.yaml")).expect("the application is valid YAML")
});

/// What rolls the application out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    /// A KubeFleet placement with a rolling update.
    Rolling,
    /// A KubeFleet placement that staged runs move. Its strategy has the application's name.
    Staged,
    Karmada,
    /// `web` is a CloneSet, and nothing is placed on other clusters.
    CloneSet,
}

/// What a release can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The image of `web`.
    Image,
    /// The image of `worker`.
    Worker,
    ConfigMap,
    Secret,
    Override,
    /// The migration Job, which is replaced by one of another name.
    Job,
    /// The selectors are widened to take in another team's objects.
    Selectors,
    /// The ConfigMap `flags` is added.
    Addition,
}

impl Part {
    /// The parts that every release has, and that are edited in place.
    pub const EDITED: [Self; 5] = [Self::Image, Self::Worker, Self::ConfigMap, Self::Secret, Self::Override];
}

#[derive(Debug, Clone, PartialEq)]
pub struct Application {
    /// Also the name of its namespace, and of its placement or policy.
    pub name: Name,
    pub delivery: Delivery,
    versions: BTreeMap<Part, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Source {
    definition: Value,
    objects: Vec<Value>,
    job: Value,
    addition: Value,
    kubefleet: Placing,
    stages: Value,
    karmada: Placing,
    clone_set: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Placing {
    neighbours: Vec<Value>,
    wider_selector: Value,
    r#override: Value,
    rollout: Value,
}

impl Application {
    /// The first release. Its Job and each edited part are at `version`.
    pub fn new(name: &str, delivery: Delivery, version: &str) -> Self {
        let parts = Part::EDITED.into_iter().chain([Part::Job]);
        Self { name: name.into(), delivery, versions: parts.map(|part| (part, version.to_owned())).collect() }
    }

    /// The release that follows this one and changes one part. Chain calls for a release of several.
    pub fn with(mut self, part: Part, version: &str) -> Self {
        self.versions.insert(part, version.to_owned());
        self
    }

    pub fn version(&self, part: Part) -> Option<&str> {
        self.versions.get(&part).map(String::as_str)
    }

    /// The kind of its custom resource.
    pub fn custom_kind() -> Kind {
        Kind::discovered("example.com", "v1", "Database", "databases", true)
    }

    /// The kinds of the objects in its namespace.
    pub fn kinds() -> [Kind; 7] {
        let autoscaler =
            Kind::discovered("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true);
        [Kind::Deployment, Kind::ConfigMap, Kind::Secret, Kind::Service, Kind::Job, autoscaler, Self::custom_kind()]
    }

    /// The CRD that a real hub and its members need first.
    pub fn definition(&self) -> Value {
        self.source().definition
    }

    /// Another team's objects, which a release of `Part::Selectors` takes in. Create them after `objects`.
    pub fn neighbours(&self) -> Vec<Value> {
        match self.delivery {
            Delivery::Rolling | Delivery::Staged => self.source().kubefleet.neighbours,
            Delivery::Karmada => self.source().karmada.neighbours,
            Delivery::CloneSet => Vec::new(),
        }
    }

    /// Everything that the release puts on the hub, in order. The placement or the policy is last.
    pub fn objects(&self) -> Vec<Value> {
        let source = self.source();
        let mut objects = source.objects;
        if self.versions.contains_key(&Part::Job) {
            objects.push(source.job);
        }
        if self.versions.contains_key(&Part::Addition) {
            objects.push(source.addition);
        }
        match self.delivery {
            Delivery::Rolling => objects.extend(self.placed_by(source.kubefleet)),
            Delivery::Karmada => objects.extend(self.placed_by(source.karmada)),
            Delivery::Staged => {
                let mut placing = source.kubefleet;
                placing.rollout["spec"]["strategy"] = json!({"type": "External"});
                objects.push(source.stages);
                objects.extend(self.placed_by(placing));
            }
            Delivery::CloneSet => {
                let is_web =
                    |object: &&mut Value| object["kind"] == "Deployment" && object["metadata"]["name"] == "web";
                objects.iter_mut().filter(is_web).for_each(|web| json_patch::merge(web, &source.clone_set));
            }
        }
        objects
    }

    fn placed_by(&self, mut placing: Placing) -> [Value; 2] {
        if self.versions.contains_key(&Part::Selectors)
            && let Some(selectors) = placing.rollout["spec"]["resourceSelectors"].as_array_mut()
        {
            selectors.push(placing.wider_selector);
        }
        [placing.r#override, placing.rollout]
    }

    fn source(&self) -> Source {
        let version = |part| self.version(part).unwrap_or_default().to_owned();
        let words = [
            ("$name", self.name.to_string()),
            ("$image", version(Part::Image)),
            ("$worker", version(Part::Worker)),
            ("$configMap", version(Part::ConfigMap)),
            ("$secret", BASE64_STANDARD.encode(format!("password-{}", version(Part::Secret)))),
            ("$override", version(Part::Override)),
            ("$jobName", version(Part::Job).replace('.', "-")),
            ("$job", version(Part::Job)),
            ("$addition", version(Part::Addition)),
        ];
        let mut source = PARSED.clone();
        fill_in(&mut source, &words);
        Source::deserialize(source).expect("assets/application.yaml has every section")
    }
}

fn fill_in(value: &mut Value, words: &[(&str, String)]) {
    match value {
        Value::String(text) if text.contains('$') => {
            for (word, meaning) in words {
                *text = text.replace(word, meaning);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, words)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, words)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Identity;

    #[test]
    fn a_release_of_one_part_changes_one_object() {
        let cases = [
            (Part::Image, "Deployment web"),
            (Part::Worker, "Deployment worker"),
            (Part::ConfigMap, "ConfigMap settings"),
            (Part::Secret, "Secret credentials"),
            (Part::Override, "OverridePolicy web-region"),
            (Part::Job, "Job migrate-1-5"),
            (Part::Selectors, "PropagationPolicy orders"),
            (Part::Addition, "ConfigMap flags"),
        ];
        let first = Application::new("orders", Delivery::Karmada, "1.4");
        let before = first.objects();
        assert!(!json!(before).to_string().contains('$'));
        for (part, expected) in cases {
            let after = first.clone().with(part, "1.5").objects();
            let changed = after.iter().filter(|object| !before.contains(object));
            assert_eq!(changed.map(|object| Identity::of(object).short()).collect::<Vec<_>>(), [expected]);
        }
    }
}
