# On the Karmada API server: lets rollscope read a member for which the kubeconfig has no context.
# Karmada then acts on the member as the same user, who needs the role in member-viewer.yaml there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollscope-cluster-proxy
rules:
- apiGroups: [cluster.karmada.io]
  resources: [clusters/proxy]
  verbs: [get]
