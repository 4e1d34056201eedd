# Runs the KubeFleet loop on a hub, with a standby. Apply reconciler-kubefleet.yaml first, and set the
# image to where you pushed the one built from the Dockerfile beside this file. On a hub where KubeFleet's
# hub agent has ever run, its Lease is still there: once that agent is stopped, add --take-over to the arguments.
apiVersion: v1
kind: Namespace
metadata:
  name: rollscope
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollscope
  namespace: rollscope
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollscope-reconciler-kubefleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollscope-reconciler-kubefleet}
subjects:
- {kind: ServiceAccount, name: rollscope, namespace: rollscope}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollscope
  namespace: rollscope
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rollscope}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rollscope}
    spec:
      serviceAccountName: rollscope
      containers:
      - name: rollscope
        image: rollscope:0.2.0
        args: [control, --reconcile, kubefleet, --headless, --listen, "0.0.0.0:9464"]
        ports:
        - {name: metrics, containerPort: 9464}
        readinessProbe:
          httpGet: {path: /healthz, port: metrics}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
