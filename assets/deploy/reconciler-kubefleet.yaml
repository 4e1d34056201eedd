# For `control --reconcile kubefleet --headless`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-reconciler-kubefleet
rules:
# A placement can select anything, Secrets included. Narrowing this blocks the placements that need more.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch]
# Its own objects. These and the events are also what it grants each member, and RBAC lets it grant
# only what it holds, so it needs neither `escalate` nor `bind`.
- apiGroups: [placement.kubernetes-fleet.io, cluster.kubernetes-fleet.io, networking.fleet.azure.com]
  resources: ["*"]
  verbs: ["*"]
- apiGroups: [""]
  resources: [events]
  verbs: [create, update, patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [rollscope-kubefleet]
  verbs: [patch]
