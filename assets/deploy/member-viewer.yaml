# On a member cluster: enough for `logs`, the pods screen, `why --member`, and `history` and `undo` under Karmada.
# To take back more than a pod template, add list on the other kinds that you place, such as ConfigMaps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-member-viewer
rules:
- apiGroups: [""]
  resources: [pods, pods/log, events]
  verbs: [get, list]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
  verbs: [get, list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list]
