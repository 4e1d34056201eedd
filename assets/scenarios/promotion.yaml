description: A pipeline's promotions catch bad releases at the canary and undo them, and another release crashes
warmUp: 420
snapshotDelays: true

clusters:
  - {name: canary-1, labels: {env: canary, region: eu}, startSeconds: 5}
  - {name: eu-1, labels: {env: prod, region: eu}, startSeconds: 7}
  - {name: eu-2, labels: {env: prod, region: eu}, startSeconds: 9}
  - {name: us-1, labels: {env: prod, region: us}, startSeconds: 6}
  - {name: us-2, labels: {env: prod, region: us}, startSeconds: 8}

objects:
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata: {name: dublin, labels: {env: canary, region: eu}}
    spec: {syncMode: Push}
    status: &ready
      kubernetesVersion: v1.34.3
      conditions: [{type: Ready, status: "True", reason: ClusterReady, message: the cluster is healthy}]
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata: {name: frankfurt, labels: {env: prod, region: eu}}
    spec: {syncMode: Push}
    status: *ready
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata: {name: ohio, labels: {env: prod, region: us}}
    spec: {syncMode: Push}
    status: *ready

applications:
  - {name: orders, delivery: rolling}
  - {name: basket, delivery: rolling}
  - {name: billing, delivery: karmada}

events:
  - at: -420
    note: Two clusters of orders may be updated at once
    do:
      patch:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterResourcePlacement
        metadata: {name: orders}
        spec: {strategy: {rollingUpdate: {maxUnavailable: 2}}}
  # KubeFleet cannot tell how a Job ended, and a placement is not complete while that is unknown.
  - {at: -420, do: {delete: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate-1-4, namespace: orders}}}}
  - {at: -420, do: {delete: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate-1-4, namespace: basket}}}}
  - {at: -350, do: {shipCrashing: crp/basket}, note: "A release of basket crashes on its first cluster. L shows the log, and Z undoes it."}

  - {at: -20, do: {pause: crp/orders}, note: A pipeline holds orders for its next release}
  - {at: -18, do: {shipBuggy: crp/orders}, note: "The release of orders starts well, and then serves errors"}
  - {at: 3, do: {promote: crp/orders}, note: "The pipeline promotes it, with a check of the error rate"}
  - {at: 75, do: {ship: crp/orders}, note: The next release of orders is good}
  - {at: 80, do: {promote: crp/orders}, note: The pipeline promotes that one}

  - {at: 10, do: {pause: karmada/billing/web-deployment}, note: "A pipeline holds billing, which Karmada places"}
  - {at: 12, do: {shipBuggy: karmada/billing/web-deployment}, note: The release of billing serves errors too}
  - {at: 15, do: {promote: karmada/billing/web-deployment}, note: The pipeline promotes billing}
  - {at: 83, do: {pause: karmada/billing/web-deployment}, note: The pipeline holds billing again}
  - {at: 85, do: {ship: karmada/billing/web-deployment}, note: The next release of billing is good}
  - {at: 90, do: {promote: karmada/billing/web-deployment}, note: The pipeline promotes that release of billing}
