# For `rollscope agent`, on the member. On the hub it needs only what joining grants its identity.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-agent
rules:
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [appliedworks, appliedworks/status]
  verbs: [get, list, watch, create, patch, delete]
# Where OwnerReferencesPermissionEnforcement is on, as on OpenShift, making an AppliedWork an owner needs this.
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [appliedworks/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [list, watch]
# To make sure that this cluster is not the hub.
- apiGroups: [cluster.kubernetes-fleet.io]
  resources: [internalmemberclusters]
  verbs: [get]
# The kinds that may be placed here. Add yours: any other fails to apply, and the Work says why.
- apiGroups: [""]
  resources: [namespaces, configmaps, secrets, services, serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, watch, create, patch, delete]
