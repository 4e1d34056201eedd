//! Telling an autoscaler's change of replicas from any other edit.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Identity, Key, Name, secrets};

/// Some content, taken apart into its replicas and the rest. Each hash is only ever compared, and never shown.
#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub struct Scaling {
    rest: u64,
    replicas: u64,
    /// An autoscaler sets the replicas.
    pub is_automatic: bool,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn is_autoscaler(kind: &str) -> bool {
    matches!(kind, "HorizontalPodAutoscaler" | "ScaledObject")
}

/// The kind and the key of the workload that an autoscaler targets.
pub fn target_of(autoscaler: &Value) -> Option<(Name, Key)> {
    let identity = Identity::of(autoscaler);
    if !is_autoscaler(&identity.kind) {
        return None;
    }
    let target = &autoscaler["spec"]["scaleTargetRef"];
    // KEDA lets the kind be left out.
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    Some((kind.into(), identity.key().sibling(target["name"].as_str()?)))
}

impl Scaling {
    pub fn new(rest: impl Hash, replicas: impl Hash, is_automatic: bool) -> Self {
        Self { rest: hash(rest), replicas: hash(replicas), is_automatic }
    }

    /// Sets apart the replicas of those manifests that an autoscaler among them targets.
    pub fn of_manifests(manifests: Vec<Value>) -> Self {
        let targets: Vec<_> = manifests.iter().filter_map(target_of).collect();
        let mut replicas = Vec::new();
        let mut rest = Vec::new();
        for mut manifest in manifests {
            let identity = Identity::of(&manifest);
            if targets.contains(&(identity.kind.clone(), identity.key())) {
                replicas.push(manifest.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove("replicas")));
                manifest = secrets::without_last_applied(manifest);
            }
            rest.push(manifest);
        }
        Self::new(rest, replicas, true)
    }

    /// Of content that comes in several parts.
    pub fn joined(parts: &[Self]) -> Self {
        let rest: Vec<_> = parts.iter().map(|part| part.rest).collect();
        let replicas: Vec<_> = parts.iter().map(|part| part.replicas).collect();
        Self::new(rest, replicas, parts.iter().all(|part| part.is_automatic))
    }

    pub fn is_autoscaled_from(&self, earlier: &Self) -> bool {
        self.is_automatic && self.rest == earlier.rest && self.replicas != earlier.replicas
    }
}
