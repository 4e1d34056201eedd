//! Whether an applied object is available, by KubeFleet's rule for its kind.

use serde::Deserialize;
use serde_json::Value;

use crate::api::{ConditionStatus, Conditions, Meta, kubefleet::Identity, null_as_default, secrets};

#[derive(Debug, Clone, PartialEq)]
pub enum Availability {
    Available,
    NotTrackable,
    /// The text says what the object is waiting for.
    NotYet(String),
    Failed(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tracked {
    metadata: Meta,
    #[serde(deserialize_with = "null_as_default")]
    spec: Spec,
    #[serde(deserialize_with = "null_as_default")]
    status: TrackedStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i64>,
}

/// The status fields of every tracked kind. A missing counter is 0.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TrackedStatus {
    observed_generation: i64,
    available_replicas: i64,
    updated_replicas: i64,
    unavailable_replicas: i64,
    current_replicas: i64,
    current_revision: String,
    update_revision: String,
    number_available: i64,
    desired_number_scheduled: i64,
    current_number_scheduled: i64,
    updated_number_scheduled: i64,
    disruptions_allowed: i64,
    conditions: Conditions,
}

impl Availability {
    pub fn of(identity: &Identity, live: &Value) -> Self {
        let rule: fn(&Tracked) -> Self = match (&*identity.group, &*identity.kind) {
            _ if identity.version != "v1" => return Self::NotTrackable,
            ("apps", "Deployment") => |object| object.once_observed(deployment),
            ("apps", "StatefulSet") => |object| object.once_observed(stateful_set),
            ("apps", "DaemonSet") => |object| object.once_observed(daemon_set),
            ("policy", "PodDisruptionBudget") => |object| object.once_observed(disruption_budget),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => definition,
            ("", "Service") => return service(live),
            ("", "ConfigMap" | "LimitRange" | "Namespace" | "ResourceQuota" | "Secret" | "ServiceAccount")
            | ("apps", "ControllerRevision")
            | ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding")
            | ("storage.k8s.io", "CSIDriver" | "CSINode" | "CSIStorageCapacity" | "StorageClass")
            | ("networking.k8s.io", "IngressClass" | "NetworkPolicy")
            | ("scheduling.k8s.io", "PriorityClass") => return Self::Available,
            _ => return Self::NotTrackable,
        };
        Tracked::deserialize(live)
            .map_or_else(|error| Self::Failed(secrets::describe_json_error(&error)), |object| rule(&object))
    }

    fn when(available: bool, otherwise: impl Into<String>) -> Self {
        if available { Self::Available } else { Self::NotYet(otherwise.into()) }
    }

    /// An untrackable object counts as available; the rollout makes up for that by waiting.
    pub fn counts(&self) -> bool {
        matches!(self, Self::Available | Self::NotTrackable)
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Available => "Available",
            Self::NotTrackable => "NotTrackable",
            Self::NotYet(_) => "ManifestNotAvailableYet",
            Self::Failed(_) => "Failed",
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Available => "The object is available".to_owned(),
            Self::NotTrackable => "There is no rule for when this kind is available".to_owned(),
            Self::NotYet(why) => why.clone(),
            Self::Failed(error) => format!("The object does not fit its kind: {error}"),
        }
    }
}

impl Tracked {
    fn once_observed(&self, rule: fn(&TrackedStatus, i64) -> Availability) -> Availability {
        if self.status.observed_generation != self.metadata.generation {
            return Availability::NotYet("Its controller has not seen this generation".to_owned());
        }
        rule(&self.status, self.spec.replicas.unwrap_or(1))
    }
}

fn deployment(status: &TrackedStatus, want: i64) -> Availability {
    let TrackedStatus {
        available_replicas: available,
        updated_replicas: updated,
        unavailable_replicas: unavailable,
        ..
    } = *status;
    Availability::when(
        available == want && updated == want && unavailable == 0,
        format!("{updated} of {want} replicas are updated, {available} available and {unavailable} unavailable"),
    )
}

fn stateful_set(status: &TrackedStatus, want: i64) -> Availability {
    let TrackedStatus { available_replicas: available, updated_replicas: updated, .. } = *status;
    let rolled = status.current_replicas == updated && status.current_revision == status.update_revision;
    Availability::when(
        available == want && rolled,
        format!("{updated} of {want} replicas are updated and {available} available"),
    )
}

fn daemon_set(status: &TrackedStatus, _: i64) -> Availability {
    let TrackedStatus {
        number_available: available,
        updated_number_scheduled: updated,
        desired_number_scheduled: want,
        ..
    } = *status;
    Availability::when(
        available == want && status.current_number_scheduled == updated,
        format!("{updated} of {want} pods are updated and {available} available"),
    )
}

fn disruption_budget(status: &TrackedStatus, _: i64) -> Availability {
    let expected = if status.disruptions_allowed > 0 {
        (ConditionStatus::True, "SufficientPods")
    } else {
        (ConditionStatus::False, "InsufficientPods")
    };
    let found = status.conditions.get("DisruptionAllowed").map(|condition| (condition.status, &*condition.reason));
    Availability::when(found == Some(expected), "Its DisruptionAllowed condition is not up to date")
}

fn definition(object: &Tracked) -> Availability {
    let holds = |name| object.status.conditions.get(name).is_some_and(|condition| condition.is_true());
    Availability::when(holds("Established") && holds("NamesAccepted"), "The definition is not established")
}

fn service(live: &Value) -> Availability {
    let has = |pointer| live.pointer(pointer).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
    match live["spec"]["type"].as_str().unwrap_or_default() {
        "" | "ClusterIP" | "NodePort" => Availability::when(has("/spec/clusterIPs/0"), "It has no cluster IP"),
        "LoadBalancer" => Availability::when(
            has("/status/loadBalancer/ingress/0/ip") || has("/status/loadBalancer/ingress/0/hostname"),
            "Its load balancer has no address",
        ),
        _ => Availability::NotTrackable,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_has_its_rule() {
        const YES: &str = "Available";
        const NO: &str = "ManifestNotAvailableYet";
        let allowed = |status, reason| json!([{"type": "DisruptionAllowed", "status": status, "reason": reason}]);
        let cases = [
            (
                "apps/v1 Deployment",
                json!({}),
                json!({"observedGeneration": 2, "availableReplicas": 1, "updatedReplicas": 1}),
                YES,
            ),
            (
                "apps/v1 Deployment",
                json!({}),
                json!({"observedGeneration": 1, "availableReplicas": 1, "updatedReplicas": 1}),
                NO,
            ),
            (
                "apps/v1 Deployment",
                json!({}),
                json!({"observedGeneration": 2, "availableReplicas": 1, "updatedReplicas": 1, "unavailableReplicas": 1}),
                NO,
            ),
            ("apps/v1 Deployment", json!({"replicas": 0}), json!({"observedGeneration": 2}), YES),
            ("apps/v1 Deployment", json!({"replicas": "two"}), json!({}), "Failed"),
            ("apps/v1beta2 Deployment", json!({}), json!({}), "NotTrackable"),
            (
                "apps/v1 StatefulSet",
                json!({}),
                json!({"observedGeneration": 2, "availableReplicas": 1, "currentRevision": "a", "updateRevision": "a"}),
                YES,
            ),
            (
                "apps/v1 StatefulSet",
                json!({}),
                json!({"observedGeneration": 2, "availableReplicas": 1, "currentRevision": "a", "updateRevision": "b"}),
                NO,
            ),
            (
                "apps/v1 DaemonSet",
                json!({}),
                json!({"observedGeneration": 2, "numberAvailable": 3, "desiredNumberScheduled": 3}),
                YES,
            ),
            (
                "apps/v1 DaemonSet",
                json!({}),
                json!({"observedGeneration": 2, "currentNumberScheduled": 3, "updatedNumberScheduled": 2}),
                NO,
            ),
            ("v1 Service", json!({"clusterIPs": ["None"]}), json!({}), YES),
            ("v1 Service", json!({"type": "NodePort"}), json!({}), NO),
            ("v1 Service", json!({"type": "LoadBalancer", "clusterIPs": ["10.0.0.1"]}), json!({}), NO),
            (
                "v1 Service",
                json!({"type": "LoadBalancer"}),
                json!({"loadBalancer": {"ingress": [{"hostname": "a"}]}}),
                YES,
            ),
            ("v1 Service", json!({"type": "ExternalName"}), json!({}), "NotTrackable"),
            (
                "policy/v1 PodDisruptionBudget",
                json!({}),
                json!({"observedGeneration": 2, "conditions": allowed("False", "InsufficientPods")}),
                YES,
            ),
            (
                "policy/v1 PodDisruptionBudget",
                json!({}),
                json!({"observedGeneration": 2, "conditions": allowed("True", "SufficientPods")}),
                NO,
            ),
            (
                "apiextensions.k8s.io/v1 CustomResourceDefinition",
                json!({}),
                json!({"conditions": [{"type": "Established", "status": "True"}]}),
                NO,
            ),
            ("v1 ConfigMap", json!(null), json!(null), YES),
            ("batch/v1 Job", json!({}), json!({"succeeded": 1}), "NotTrackable"),
        ];
        for (kind, spec, status, expected) in cases {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            let live = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
            assert_eq!(Availability::of(&Identity::of(&live), &live).reason(), expected, "{live}");
        }
    }
}
