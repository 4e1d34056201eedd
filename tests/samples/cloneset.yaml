# A CloneSet part of the way through an update, as v1beta1. One old pod is not ready.
apiVersion: apps.kruise.io/v1beta1
kind: CloneSet
metadata: {name: web, namespace: shop, uid: set-1, generation: 2, creationTimestamp: "2026-03-01T09:00:00Z"}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "web:2", env: [{name: PASSWORD, value: hunter2}]}]}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {podUpdatePolicy: InPlaceIfPossible, partition: 1, maxUnavailable: "50%"}}
status:
  observedGeneration: 2
  replicas: 4
  readyReplicas: 3
  availableReplicas: 3
  updatedReplicas: 1
  updatedReadyReplicas: 1
  currentRevision: web-old
  updateRevision: web-new
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata:
      name: web-old
      namespace: shop
      ownerReferences: &owner [{apiVersion: apps.kruise.io/v1beta1, kind: CloneSet, name: web, uid: set-1, controller: true}]
    revision: 1
    data:
      spec:
        template:
          $patch: replace
          metadata: {creationTimestamp: null, labels: {app: web}}
          spec: &old {containers: [{name: main, image: "web:1", env: [{name: PASSWORD, value: hunter2}], resources: {}}]}
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata: {name: web-new, namespace: shop, ownerReferences: *owner}
    revision: 2
    data:
      spec:
        template:
          $patch: replace
          metadata: {creationTimestamp: null, labels: {app: web}}
          spec: &new {containers: [{name: main, image: "web:2", env: [{name: PASSWORD, value: hunter2}], resources: {}}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-a
      namespace: shop
      labels: {app: web, controller-revision-hash: web-new, apps.kruise.io/cloneset-instance-id: a}
      ownerReferences: *owner
    spec: *new
    status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T10:00:00Z"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-b
      namespace: shop
      labels: {app: web, controller-revision-hash: web-old, apps.kruise.io/cloneset-instance-id: b}
      ownerReferences: *owner
    spec: *old
    status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T09:01:00Z"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-c
      namespace: shop
      labels: {app: web, controller-revision-hash: web-old, apps.kruise.io/cloneset-instance-id: c}
      ownerReferences: *owner
    spec: *old
    status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T09:02:00Z"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-d
      namespace: shop
      labels: {app: web, controller-revision-hash: web-old, apps.kruise.io/cloneset-instance-id: d}
      ownerReferences: *owner
    spec: *old
    status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: "2026-03-02T09:59:00Z"}]}
