# With rollscope-viewer, enough for cordon, uncordon, drain and rebalance.
# `drift --revert` also needs get, patch and create on the drifted kind, on the member. Add those yourself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-maintainer
rules:
- apiGroups: [cluster.kubernetes-fleet.io]
  resources: [memberclusters]
  verbs: [patch]
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [clusterresourceplacementevictions]
  verbs: [create, delete]
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [patch]
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings, resourcebindings/status, clusterresourcebindings/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
