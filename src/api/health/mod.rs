//! Whether an object works, judged from its status.

mod built_in;
mod custom_kind;
mod general;
mod rules;
mod standing;
mod words;
pub mod workload;

pub use custom_kind::CustomKind;
pub use rules::{HealthRules, WrittenRule};
use serde_json::Value;
pub use standing::{Complaint, Standing};
use workload::{Wanted, Workload, WorkloadStatus};

use super::{Identity, secrets, whole_number};

/// Which rule judges a kind.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nature {
    /// A built-in kind with no health of its own, such as a ConfigMap.
    Inert,
    Workload(Workload),
    /// Any other built-in kind, such as a PersistentVolumeClaim.
    BuiltIn,
    Custom,
}

impl Nature {
    pub fn of(manifest: &Identity) -> Self {
        match Workload::of(&manifest.group, &manifest.kind) {
            Some(workload) => Self::Workload(workload),
            None if built_in::has_health(manifest) => Self::BuiltIn,
            None if is_built_in(&manifest.group) || manifest.is_envelope() => Self::Inert,
            None => Self::Custom,
        }
    }
}

/// Whether Kubernetes itself serves this API group.
pub fn is_built_in(group: &str) -> bool {
    const UNDER_K8S_IO: [&str; 13] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
    ];
    let is_known = |prefix| UNDER_K8S_IO.contains(&prefix) || prefix == "storage";
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(is_known)
}

/// By its status alone. `generation` is the object's own, where that is known.
pub fn of_status(manifest: &Identity, status: &Value, generation: Option<i64>) -> Standing {
    let standing = match Nature::of(manifest) {
        Nature::Workload(workload) => WorkloadStatus::from(status).standing(workload, Wanted::default()),
        Nature::BuiltIn => built_in::judge(manifest, status, generation),
        Nature::Custom => general::judge(&manifest.kind, status, generation),
        // An autoscaler needs no proof, but it can report that it does not work.
        Nature::Inert => match general::judge(&manifest.kind, status, generation) {
            failing @ Standing::Failing(_) => failing,
            _ => Standing::Done,
        },
    };
    standing.map_text(|text| secrets::shown_message(&manifest.kind, text))
}

/// By the user's rule for its kind, or else by ours.
pub fn of_object(object: &Value, rules: &HealthRules) -> Standing {
    let manifest = Identity::of(object);
    if let Some(standing) = rules.judge(&manifest, || object) {
        return standing;
    }
    let generation = whole_number::of::<i64>(&object["metadata"]["generation"]);
    let wanted = Wanted::of(&object["spec"]);
    match Nature::of(&manifest) {
        Nature::Workload(workload) => {
            let standing = WorkloadStatus::of_object(object).standing(workload, wanted);
            standing.map_text(|text| secrets::shown_message("", text))
        }
        Nature::BuiltIn if manifest.kind == "Service" && object["spec"]["type"] != "LoadBalancer" => Standing::Done,
        Nature::Custom => wanted.holding(of_status(&manifest, &object["status"], generation)),
        Nature::BuiltIn | Nature::Inert => of_status(&manifest, &object["status"], generation),
    }
}

#[cfg(test)]
mod tests;
