# On a member cluster: enough to check its objects and pods, to read logs, and for `history` and `undo` under Karmada.
# Add get and list on the other kinds that you place, such as your custom resources. It gives no right to Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-member-viewer
rules:
- apiGroups: [""]
  resources: [pods, pods/log, events, configmaps, services, persistentvolumeclaims]
  verbs: [get, list]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
  verbs: [get, list]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list]
- apiGroups: [apps.kruise.io]
  resources: [clonesets]
  verbs: [get, list]
# The hub's marks, which show that a context leads to the member that it is named for.
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [appliedworks]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
