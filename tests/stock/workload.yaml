# Objects whose snapshots and hashes are easy to get subtly wrong, under placements of both scopes.
# MAKER stands for the hub that first places them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop-MAKER
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}
data: {page: '<a href="?a=1&b=2">café</a>'}
---
apiVersion: v1
kind: Secret
metadata: {name: key, namespace: shop-MAKER}
stringData: {key: made-up}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop-MAKER}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop-MAKER}
---
apiVersion: v1
kind: Service
metadata: {name: peers, namespace: shop-MAKER}
spec: {clusterIP: None, selector: {app: web}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop-MAKER}
spec: {accessModes: [ReadWriteOnce], volumeName: local, resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop-MAKER}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: 'web:1'}]}}}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceEnvelope
metadata: {name: sealed, namespace: shop-MAKER}
data:
  quota.yaml: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: shop-MAKER}, spec: {hard: {pods: '9'}}}
  notice.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: notice, namespace: shop-MAKER}, data: {text: sealed}}
---
# Together these two are too large for one snapshot.
apiVersion: v1
kind: ConfigMap
metadata: {name: large-1, namespace: bulk-MAKER}
data: {text: FILLER}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: large-2, namespace: bulk-MAKER}
data: {text: FILLER}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop-MAKER}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', resources: {requests: {cpu: '0.5'}}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: web-MAKER}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: team-MAKER}
data: {owner: team}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverride
metadata: {name: site, namespace: shop-MAKER}
spec:
  placement: {name: web-MAKER}
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: settings}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /data/site, value: '${MEMBER-CLUSTER-NAME}'}]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceOverride
metadata: {name: mark-MAKER}
spec:
  placement: {name: web-MAKER}
  clusterResourceSelectors: [{group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: web-MAKER}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /metadata/labels, value: {marked: 'yes'}}]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: web-MAKER}
spec:
  resourceSelectors:
  - {group: '', version: v1, kind: Namespace, name: shop-MAKER}
  - {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: web-MAKER}
  policy: {placementType: PickN, numberOfClusters: 1}
  strategy: {rollingUpdate: {unavailablePeriodSeconds: 1}}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: team-MAKER}
spec:
  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: team-MAKER, selectionScope: NamespaceOnly}]
  policy: {placementType: PickFixed, clusterNames: [east]}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourcePlacement
metadata: {name: notes, namespace: team-MAKER}
spec:
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: notes}]
  policy: {placementType: PickAll}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: bulk-MAKER}
spec:
  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: bulk-MAKER}]
  policy:
    placementType: PickN
    numberOfClusters: 1
    tolerations: [{key: spot, operator: Exists}]
    topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
    affinity:
      clusterAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 10, preference: {labelSelector: {matchLabels: {tier: edge}}}}
