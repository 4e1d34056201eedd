//! What a target really has, read from its own server. A CloneSet's targets are its pods.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use rollscope::{
    api::{Key, Kind, Record},
    demo::Part,
};
use serde_json::Value;

/// The kinds on a member that a release changes.
pub const KINDS: [Kind; 4] = [Kind::Deployment, Kind::ConfigMap, Kind::Secret, Kind::Job];

/// One part of the application, at the version that an object shows.
#[derive(Debug, Clone, PartialEq)]
pub struct Piece {
    pub part: Part,
    pub version: String,
}

#[derive(Default)]
pub struct Target {
    objects: BTreeMap<(Kind, Key), Vec<Piece>>,
    unready: BTreeSet<Key>,
}

impl Target {
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.objects.values().flatten()
    }

    pub fn is_ready(&self) -> bool {
        self.unready.is_empty()
    }

    /// Returns the pieces that the object did not have before.
    pub fn store(&mut self, record: &Record) -> Vec<Piece> {
        let object = record.body().unwrap();
        if is_ready(record.kind, &object) {
            self.unready.remove(&record.key());
        } else {
            self.unready.insert(record.key());
        }
        let mut pieces = pieces_of(record, &object);
        let before = self.objects.insert((record.kind, record.key()), pieces.clone()).unwrap_or_default();
        pieces.retain(|piece| !before.contains(piece));
        pieces
    }

    pub fn remove(&mut self, record: &Record) {
        self.objects.remove(&(record.kind, record.key()));
        self.unready.remove(&record.key());
    }
}

fn pieces_of(record: &Record, object: &Value) -> Vec<Piece> {
    let piece = |part, version: &str| Piece { part, version: version.to_owned() };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let pod = if record.kind == Kind::Pod { object } else { &object["spec"]["template"] };
    let container = &pod["spec"]["containers"][0];
    let image = text(&container["image"]);
    let tag = image.rsplit(':').next().unwrap();
    match (record.kind, record.meta().name.as_str()) {
        (Kind::Pod, _) => vec![piece(Part::Image, tag)],
        (Kind::Job, _) => vec![piece(Part::Job, tag)],
        (Kind::Deployment, "web") => {
            vec![piece(Part::Image, tag), piece(Part::Override, &text(&container["env"][1]["value"]))]
        }
        (Kind::Deployment, "worker") => vec![piece(Part::Worker, tag)],
        (Kind::ConfigMap, "settings") => vec![piece(Part::ConfigMap, &text(&object["data"]["version"]))],
        (Kind::ConfigMap, "flags") => vec![piece(Part::Addition, &text(&object["data"]["version"]))],
        (Kind::ConfigMap, "shared") => vec![piece(Part::Selectors, "")],
        (Kind::Secret, "credentials") => {
            let password = BASE64_STANDARD.decode(text(&object["data"]["password"])).unwrap_or_default();
            vec![piece(Part::Secret, String::from_utf8_lossy(&password).trim_start_matches("password-"))]
        }
        _ => Vec::new(),
    }
}

fn is_ready(kind: Kind, object: &Value) -> bool {
    let status = &object["status"];
    match kind {
        Kind::Deployment => {
            status["observedGeneration"] == object["metadata"]["generation"]
                && status["updatedReplicas"] == object["spec"]["replicas"]
                && status["unavailableReplicas"].as_i64().unwrap_or(0) == 0
        }
        Kind::Pod => {
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
        }
        _ => true,
    }
}
