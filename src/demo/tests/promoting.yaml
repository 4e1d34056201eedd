description: One small rollout of each kind
warmUp: 40
clusters:
  - {name: a, labels: {env: canary}, startSeconds: 2}
  - {name: b, labels: {env: prod}, startSeconds: 2}
  - {name: c, labels: {env: prod}, startSeconds: 2}
objects:
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata: {name: cart, namespace: shop}
    spec: &spec
      replicas: 3
      selector: {matchLabels: {app: app}}
      template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: rolling}, spec: *spec}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: rolling}
    spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: rolling}], strategy: {rollingUpdate: {maxUnavailable: 2}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: staged}, spec: *spec}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: staged}
    spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: staged}], strategy: {type: External}}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterStagedUpdateStrategy
    metadata: {name: gated}
    spec:
      stages:
        - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
        - {name: prod, labelSelector: {matchLabels: {env: prod}}}
  - {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterStagedUpdateStrategy, metadata: {name: other}, spec: {stages: [{name: all, labelSelector: {}}]}}
  - {apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: east}, status: &ready {conditions: [{type: Ready, status: "True"}]}}
  - {apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: west}, status: *ready}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: media}, spec: *spec}
  - apiVersion: policy.karmada.io/v1alpha1
    kind: PropagationPolicy
    metadata: {name: app, namespace: media}
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: app}], placement: {}}
events:
  - at: -30
    do:
      create:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterStagedUpdateRun
        metadata: {name: first}
        spec: {placementName: staged, stagedRolloutStrategyName: gated, state: Run}
