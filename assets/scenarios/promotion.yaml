description: A pipeline's promotion catches a bad release at the canary and undoes it, and another release crashes
warmUp: 420

clusters:
  - {name: canary-1, labels: {env: canary}, startSeconds: 5}
  - {name: eu-1, labels: {env: prod}, startSeconds: 7}
  - {name: eu-2, labels: {env: prod}, startSeconds: 9}
  - {name: us-1, labels: {env: prod}, startSeconds: 6}
  - {name: us-2, labels: {env: prod}, startSeconds: 8}

objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: orders}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: orders, namespace: orders}
    spec:
      replicas: 3
      selector: {matchLabels: {app: orders}}
      template:
        metadata: {labels: {app: orders}}
        spec: {containers: [{name: orders, image: "shop/orders:1.4"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: orders}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: orders}]
      policy: {placementType: PickAll}
      strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2, maxSurge: 1, unavailablePeriodSeconds: 1}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: basket}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: basket, namespace: basket}
    spec:
      replicas: 3
      selector: {matchLabels: {app: basket}}
      template:
        metadata: {labels: {app: basket}}
        spec: {containers: [{name: basket, image: "shop/basket:1.4"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: basket}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: basket}]
      policy: {placementType: PickAll}
      strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 1}}

events:
  - {at: -350, do: {shipCrashing: crp/basket}, note: "A release of basket crashes on its first cluster. L shows the log, and Z undoes it."}
  - {at: -5, do: {pause: crp/orders}, note: A pipeline holds orders for its next release}
  - {at: -3, do: {shipBuggy: crp/orders}, note: "The release of orders starts well, and then serves errors"}
  - {at: 3, do: {promote: crp/orders}, note: "The pipeline promotes it, with a check of the error rate"}
  - {at: 55, do: {ship: crp/orders}, note: The next release of orders is good}
  - {at: 60, do: {promote: crp/orders}, note: The pipeline promotes that one}
