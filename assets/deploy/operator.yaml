# With rollscope-viewer, enough for pause, step, resume, approve, start and promote.
# An undo also needs list, patch, create and delete on the kinds that you place, and on your overrides. Add those yourself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-operator
rules:
- apiGroups: [placement.kubernetes-fleet.io]
  resources:
  - clusterresourceplacements
  - resourceplacements
  - clusterresourcebindings/status
  - resourcebindings/status
  - clusterstagedupdateruns
  - stagedupdateruns
  - clusterapprovalrequests/status
  - approvalrequests/status
  verbs: [patch]
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [clusterresourcebindings, resourcebindings]
  verbs: [patch, delete]
# `start`, and an undo under the External strategy. They delete only the runs with which they made the hub take a snapshot.
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [clusterstagedupdateruns, stagedupdateruns]
  verbs: [create, delete]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies]
  verbs: [patch]
# Only for policies with activationPreference: Lazy.
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings]
  verbs: [patch]
- apiGroups: [apps.kruise.io]
  resources: [clonesets]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
