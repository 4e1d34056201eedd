# For `control --reconcile descheduler --headless`, on the Karmada API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-reconciler-descheduler
rules:
- apiGroups: [work.karmada.io]
  resources: [resourcebindings]
  verbs: [get, list, watch, patch]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies]
  verbs: [get, list, watch]
# To discover estimators.
- apiGroups: [""]
  resources: [services]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [karmada-descheduler]
  verbs: [get, list, watch, patch]
