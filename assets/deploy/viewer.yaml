# Enough for the dashboard, get, plan, why, drift, wait, dump and record.
# The right to read Works or snapshots exposes the Secrets placed in them. rollscope masks those; kubectl does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-viewer
rules:
- apiGroups: [placement.kubernetes-fleet.io]
  resources:
  - clusterresourceplacements
  - resourceplacements
  - clusterschedulingpolicysnapshots
  - schedulingpolicysnapshots
  - clusterresourcesnapshots
  - resourcesnapshots
  - clusterresourcebindings
  - resourcebindings
  - clusterresourceoverridesnapshots
  - resourceoverridesnapshots
  - clusterstagedupdateruns
  - stagedupdateruns
  - clusterapprovalrequests
  - approvalrequests
  - works
  verbs: [get, list, watch]
- apiGroups: [cluster.kubernetes-fleet.io]
  resources: [memberclusters]
  verbs: [get, list, watch]
# Karmada. Deployments tell whether a binding has caught up with its template.
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings, works]
  verbs: [get, list, watch]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies]
  verbs: [get, list, watch]
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
# Only for --discover-estimators.
- apiGroups: [""]
  resources: [services]
  verbs: [get]
# OpenKruise.
- apiGroups: [apps.kruise.io]
  resources: [clonesets]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
# Only for the dashboard's Events screen.
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
