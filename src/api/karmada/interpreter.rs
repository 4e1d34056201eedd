//! The kinds whose health Karmada judges. It calls any other kind `Healthy` without looking.

use serde::Deserialize;
use serde_json::Value;

use crate::api::{Identity, Meta, Name, join_api_version};

/// A ResourceInterpreterCustomization.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WireInterpreter")]
pub struct Interpreter {
    pub meta: Meta,
    api_version: Name,
    kind: Name,
    judges_health: bool,
    /// It says how many replicas there are, how to set them, or what they depend on.
    has_shaping_scripts: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireInterpreter {
    metadata: Meta,
    spec: Value,
}

impl From<WireInterpreter> for Interpreter {
    fn from(WireInterpreter { metadata, spec }: WireInterpreter) -> Self {
        let target = |field: &str| spec["target"][field].as_str().unwrap_or_default().into();
        let judges_health = spec["customizations"]["healthInterpretation"].is_object();
        let shaping = ["replicaResource", "componentResource", "replicaRevision", "dependencyInterpretation"];
        let has_shaping_scripts = shaping.iter().any(|script| spec["customizations"][script].is_object());
        Self {
            has_shaping_scripts,
            meta: metadata,
            api_version: target("apiVersion"),
            kind: target("kind"),
            judges_health,
        }
    }
}

impl Interpreter {
    fn is_for(&self, template: &Identity) -> bool {
        self.kind == template.kind && *self.api_version == join_api_version(&template.group, &template.version)
    }

    pub fn judges(&self, template: &Identity) -> bool {
        self.judges_health && self.is_for(template)
    }

    pub fn shapes(&self, template: &Identity) -> bool {
        self.has_shaping_scripts && self.is_for(template)
    }

    /// Whether Karmada comes with one for this kind. Those of its newest releases are left out, as an older
    /// Karmada's `Healthy` would mean nothing for them.
    pub fn is_bundled_for(template: &Identity) -> bool {
        matches!(
            (&*template.group, &*template.version, &*template.kind),
            ("apps", "v1", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("", "v1", "Service" | "PersistentVolumeClaim" | "Pod")
                | ("networking.k8s.io", "v1", "Ingress")
                | ("policy", "v1", "PodDisruptionBudget")
                | ("apps.kruise.io", "v1alpha1", "CloneSet" | "DaemonSet" | "BroadcastJob")
                | ("apps.kruise.io", "v1beta1", "StatefulSet")
                | ("argoproj.io", "v1alpha1", "Workflow")
                | ("flink.apache.org", "v1beta1", "FlinkDeployment")
                | ("kyverno.io", "v1", "Policy" | "ClusterPolicy")
                | ("helm.toolkit.fluxcd.io", "v2beta1", "HelmRelease")
                | ("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
                | ("source.toolkit.fluxcd.io", "v1", "GitRepository")
                | ("source.toolkit.fluxcd.io", "v1beta2", "Bucket" | "HelmChart" | "HelmRepository" | "OCIRepository")
        )
    }
}
