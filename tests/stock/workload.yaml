# Objects whose snapshots and hashes are easy to get subtly wrong, under placements of both scopes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}
data: {page: '<a href="?a=1&b=2">café</a>'}
---
apiVersion: v1
kind: Secret
metadata: {name: key, namespace: shop}
stringData: {key: made-up}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', resources: {requests: {cpu: '0.5'}}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: web}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: team}
data: {owner: team}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: canary, namespace: canary}
data: {owner: test}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverride
metadata: {name: site, namespace: shop}
spec:
  placement: {name: web}
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: settings}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /data/site, value: '${MEMBER-CLUSTER-NAME}'}]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceOverride
metadata: {name: mark}
spec:
  placement: {name: web}
  clusterResourceSelectors: [{group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: web}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /metadata/labels, value: {marked: 'yes'}}]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: web}
spec:
  resourceSelectors:
  - {group: '', version: v1, kind: Namespace, name: shop}
  - {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: web}
  policy: {placementType: PickN, numberOfClusters: 1}
  strategy: {rollingUpdate: {unavailablePeriodSeconds: 1}}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: team}
spec:
  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: team, selectionScope: NamespaceOnly}]
  policy: {placementType: PickFixed, clusterNames: [east]}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourcePlacement
metadata: {name: notes, namespace: team}
spec:
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: notes}]
  policy: {placementType: PickAll}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: canary}
spec:
  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: canary}]
