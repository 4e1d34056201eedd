description: The application, rolled out in each way
warmUp: 40
clusters:
  - {name: a, labels: {env: canary, region: eu}, startSeconds: 2}
  - {name: b, labels: {env: prod, region: eu}, startSeconds: 2}
  - {name: c, labels: {env: prod, region: us}, startSeconds: 2}
applications:
  - {name: rolling, delivery: rolling}
  - {name: staged, delivery: staged}
  - {name: media, delivery: karmada}
  - {name: cart, delivery: cloneSet}
objects:
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterStagedUpdateStrategy
    metadata: {name: gated}
    spec:
      stages:
        - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
        - {name: prod, labelSelector: {matchLabels: {env: prod}}}
  - {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterStagedUpdateStrategy, metadata: {name: other}, spec: {stages: [{name: all, labelSelector: {}}]}}
  - {apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: east, labels: {region: eu}}, status: &ready {conditions: [{type: Ready, status: "True"}]}}
  - {apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: west, labels: {region: us}}, status: *ready}
events:
  - at: -39
    do:
      patch:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterResourcePlacement
        metadata: {name: rolling}
        spec: {strategy: {rollingUpdate: {maxUnavailable: 2}}}
  - at: -30
    do:
      create:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterStagedUpdateRun
        metadata: {name: first}
        spec: {placementName: staged, stagedRolloutStrategyName: gated, state: Run}
