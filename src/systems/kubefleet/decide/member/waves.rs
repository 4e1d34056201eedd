//! The order in which manifests are applied, so that what an object needs is there before it.

use crate::api::Kind;

/// The resources of each wave, separated by spaces.
const WAVES: [&str; 6] = [
    "namespaces priorityclasses",
    "configmaps customresourcedefinitions ingressclasses limitranges networkpolicies persistentvolumeclaims \
     persistentvolumes poddisruptionbudgets podsecuritypolicies resourcequotas secrets serviceaccounts \
     storageclasses",
    "clusterroles roles",
    "clusterrolebindings rolebindings",
    "cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs pods replicasets \
     replicationcontrollers services statefulsets",
    "apiservices mutatingwebhookconfigurations validatingwebhookconfigurations",
];
const K8S_IO_GROUPS: [&str; 7] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "networking",
    "rbac.authorization",
    "scheduling",
    "storage",
];

/// Kinds that are not built in come last, even if they share a built-in one's name.
pub fn wave(kind: Kind) -> usize {
    let resource = kind.resource();
    let built_in = matches!(resource.group, "" | "apps" | "autoscaling" | "batch" | "policy")
        || resource.group.strip_suffix(".k8s.io").is_some_and(|group| K8S_IO_GROUPS.contains(&group));
    WAVES.iter().position(|wave| built_in && wave.split(' ').any(|one| one == resource.plural)).unwrap_or(WAVES.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_come_first_and_lookalikes_last() {
        let lookalike = Kind::discovered("serving.knative.dev", "v1", "Service", "services", true);
        let kinds =
            [Kind::Namespace, Kind::Secret, Kind::Role, Kind::RoleBinding, Kind::Service, lookalike, Kind::CloneSet];
        assert_eq!(kinds.map(wave), [0, 1, 2, 3, 4, 6, 6]);
    }
}
