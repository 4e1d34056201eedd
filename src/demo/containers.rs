//! How simulated containers behave: which images fail, and the hash that varies their timings.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

pub fn cannot_be_pulled(image: &str) -> bool {
    ["bad", "broken", "missing", "typo"].iter().any(|word| image.contains(word))
}

pub fn never_starts(image: &str) -> bool {
    cannot_be_pulled(image) || image.contains("crash")
}

pub fn any_never_starts(pod_template: &Value) -> bool {
    let containers = pod_template["spec"]["containers"].as_array().into_iter().flatten();
    containers.filter_map(|container| container["image"].as_str()).any(never_starts)
}

/// Such an image starts and becomes ready, so only a check can catch it.
pub fn serves_errors(image: &str) -> bool {
    image.contains("buggy")
}

/// A hash that is the same in every run. It replaces random numbers, so that a seed repeats a run.
pub fn stable_hash(subject: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    hasher.finish() as u32
}
