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
  - {at: -350, do: {shipCrashing: crp/basket}, note: "A release of basket crashes on its first cluster. L shows the log, and Z undoes it."}

  - at: -15
    note: A pipeline holds orders, applies a release that serves errors, and promotes it with a check of the error rate
    do: {release: {name: orders, delivery: rolling, version: 1.5-buggy}}
  - at: 75
    note: The next release of orders is good
    do: {release: {name: orders, delivery: rolling, version: "1.6"}}

  - at: 12
    note: The same happens to billing, which a Karmada policy places. `:pp` lists it.
    do: {release: {name: billing, delivery: karmada, version: 1.5-buggy}}
  - at: 85
    note: The next release of billing is good
    do: {release: {name: billing, delivery: karmada, version: "1.6"}}
