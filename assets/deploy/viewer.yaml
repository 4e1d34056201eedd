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
  - clusterresourceoverrides
  - resourceoverrides
  - clusterstagedupdateruns
  - stagedupdateruns
  - clusterapprovalrequests
  - approvalrequests
  - clusterresourceplacementevictions
  - clusterresourceplacementdisruptionbudgets
  - clusterstagedupdatestrategies
  - stagedupdatestrategies
  - works
  verbs: [get, list, watch]
- apiGroups: [cluster.kubernetes-fleet.io]
  resources: [memberclusters]
  verbs: [get, list, watch]
# Karmada.
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings, works]
  verbs: [get, list, watch]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies, overridepolicies, clusteroverridepolicies]
  verbs: [get, list, watch]
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [config.karmada.io]
  resources: [resourceinterpretercustomizations]
  verbs: [get, list, watch]
# Whether the hub's controller is running, and the heartbeats of Karmada's pull members.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch]
# The templates and selected objects, which show an edit that the hub has not seen. Add any other kind that you place.
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces, configmaps, services]
  verbs: [get, list, watch]
# Whether this KubeFleet can stop a staged run.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusterstagedupdateruns.placement.kubernetes-fleet.io, stagedupdateruns.placement.kubernetes-fleet.io]
  verbs: [get, list]
# OpenKruise.
- apiGroups: [apps.kruise.io]
  resources: [clonesets]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims]
  verbs: [get, list, watch]
- apiGroups: [policy.kruise.io]
  resources: [podunavailablebudgets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Evidence for a rollout in trouble, and the dashboard's Events screen.
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
