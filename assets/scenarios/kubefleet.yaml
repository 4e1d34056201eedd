description: Eight placements on eight clusters, each in a different kind of trouble or none
warmUp: 400

clusters:
  - {name: ap-south-1, labels: {env: prod, region: ap-south, tier: production, area: ap}, startSeconds: 24}
  - {name: eu-central-1, labels: {env: prod, region: eu-central, tier: production, area: eu}, startSeconds: 6}
  - {name: eu-west-1, labels: {env: prod, region: eu-west, tier: production, area: eu}, startSeconds: 9}
  - {name: us-east-1, labels: {env: canary, region: us-east, tier: production, area: us}, startSeconds: 4}
  - {name: us-east-2, labels: {env: prod, region: us-east, tier: production, area: us}, startSeconds: 12}
  - {name: us-west-2, labels: {env: prod, region: us-west, tier: production, area: us}, startSeconds: 16}
  - {name: store-lima, labels: {env: edge, region: sa-west, tier: store}, startSeconds: 20}
  - {name: store-oslo, labels: {env: edge, region: eu-north, tier: store}, startSeconds: 14}

objects:
  # A healthy rollout. Nothing can tell when an Ingress is available, so a timer runs on each cluster.
  - {apiVersion: v1, kind: Namespace, metadata: {name: checkout}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: checkout}
    spec:
      replicas: 4
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec: {containers: [{name: checkout, image: "shop/checkout:3.7"}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: checkout, namespace: checkout}
    spec: {selector: {app: checkout}, ports: [{port: 80}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: checkout, namespace: checkout}
    spec: {defaultBackend: {service: {name: checkout, port: {number: 80}}}}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: checkout}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: checkout}]
      policy: &production
        placementType: PickAll
        affinity:
          clusterAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              clusterSelectorTerms: [{labelSelector: {matchLabels: {tier: production}}}]
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 40}
        applyStrategy: {whenToApply: IfNotDrifted}

  # A bad image uses up the budget, and the rollout halts until a new version is shipped.
  - {apiVersion: v1, kind: Namespace, metadata: {name: payments}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: payments, namespace: payments}
    spec:
      replicas: 3
      selector: {matchLabels: {app: payments}}
      template:
        metadata: {labels: {app: payments}}
        spec: {containers: [{name: payments, image: "shop/payments:2.4"}]}
  - apiVersion: v1
    kind: Secret
    metadata: {name: gateway, namespace: payments}
    stringData: {token: not-a-real-token}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: payments}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: payments}]
      policy: *production
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 2, maxSurge: 1, unavailablePeriodSeconds: 5}
        applyStrategy: {whenToApply: IfNotDrifted}

  # A CronJob is never seen to be available, so each cluster sits out a period instead.
  - {apiVersion: v1, kind: Namespace, metadata: {name: reports}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: nightly, namespace: reports}
    spec:
      schedule: "0 2 * * *"
      jobTemplate:
        spec:
          template:
            spec: {restartPolicy: Never, containers: [{name: nightly, image: "shop/reports:1.2"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: reports}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: reports}]
      policy:
        placementType: PickAll
        affinity:
          clusterAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              clusterSelectorTerms: [{labelSelector: {matchLabels: {area: us}}}]
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 45}
        applyStrategy: {whenToApply: IfNotDrifted}

  # Someone scales it by hand on one cluster.
  - {apiVersion: v1, kind: Namespace, metadata: {name: catalog}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: catalog, namespace: catalog}
    spec:
      replicas: 3
      selector: {matchLabels: {app: catalog}}
      template:
        metadata: {labels: {app: catalog}}
        spec: {containers: [{name: catalog, image: "shop/catalog:5.0"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: catalog}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: catalog}]
      policy:
        placementType: PickAll
        affinity:
          clusterAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              clusterSelectorTerms: [{labelSelector: {matchLabels: {area: us}}}]
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 5}
        applyStrategy: {whenToApply: IfNotDrifted}

  # Nothing is applied: the members' own copies are compared with the hub's.
  - {apiVersion: v1, kind: Namespace, metadata: {name: audit}}
  - &retention
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: retention, namespace: audit}
    data: {days: "90"}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: audit}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: audit}]
      policy:
        placementType: PickAll
        affinity:
          clusterAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              clusterSelectorTerms: [{labelSelector: {matchLabels: {area: eu}}}]
      strategy:
        type: RollingUpdate
        applyStrategy: {type: ReportDiff, whenToTakeOver: Never}

  # It moves between clusters, and the old one is kept until the new one is ready.
  - {apiVersion: v1, kind: Namespace, metadata: {name: search}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: search, namespace: search}
    spec:
      replicas: 2
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec: {containers: [{name: search, image: "shop/search:8.1"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: search}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: search}]
      policy: {placementType: PickFixed, clusterNames: [eu-west-1, us-west-2]}
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 0, maxSurge: 1, unavailablePeriodSeconds: 5}
        applyStrategy: {whenToApply: IfNotDrifted}

  # One of its clusters has lost its agent.
  - {apiVersion: v1, kind: Namespace, metadata: {name: till}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: till, namespace: till}
    spec:
      replicas: 1
      selector: {matchLabels: {app: till}}
      template:
        metadata: {labels: {app: till}}
        spec: {containers: [{name: till, image: "shop/till:1.9"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: till}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: till}]
      policy:
        placementType: PickAll
        affinity:
          clusterAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              clusterSelectorTerms: [{labelSelector: {matchLabels: {tier: store}}}]
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 5}

  # Staged runs move it: a canary, an approval, Europe, a timed wait, and then the rest.
  - {apiVersion: v1, kind: Namespace, metadata: {name: ledger}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ledger, namespace: ledger}
    spec:
      replicas: 2
      selector: {matchLabels: {app: ledger}}
      template:
        metadata: {labels: {app: ledger}}
        spec: {containers: [{name: ledger, image: "shop/ledger:6.0"}]}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: ledger}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: ledger}]
      policy:
        placementType: PickFixed
        clusterNames: [ap-south-1, eu-central-1, eu-west-1, us-east-1, us-east-2, us-west-2]
      strategy:
        type: External
        applyStrategy: {whenToApply: IfNotDrifted}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterStagedUpdateStrategy
    metadata: {name: canary-first}
    spec:
      stages:
        - name: canary
          labelSelector: {matchLabels: {env: canary}}
          afterStageTasks: [{type: Approval}]
        - name: europe
          labelSelector: {matchLabels: {env: prod, area: eu}}
          afterStageTasks: [{type: TimedWait, waitTime: 30s}]
        - name: rest
          labelSelector:
            matchLabels: {env: prod}
            matchExpressions: [{key: area, operator: NotIn, values: [eu]}]
          maxConcurrency: 2
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterStagedUpdateStrategy
    metadata: {name: all-at-once}
    spec: {stages: [{name: everywhere, labelSelector: {}, maxConcurrency: "100%"}]}

events:
  - at: -390
    do:
      create:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterStagedUpdateRun
        metadata: {name: ledger-0}
        spec: {placementName: ledger, stagedRolloutStrategyName: all-at-once, state: Run}
  - {at: -400, cluster: eu-central-1, do: {create: *retention}}
  - at: -400
    cluster: eu-west-1
    do: {create: {apiVersion: v1, kind: ConfigMap, metadata: {name: retention, namespace: audit}, data: {days: "30"}}}

  - {at: -84, every: 400, do: {ship: crp/checkout}}
  - {at: -20, every: 150, do: {ship: crp/reports}}

  - {at: -350, do: {shipBroken: crp/payments}}

  - at: -70
    note: crp/ledger gets version 6.1
    do:
      patch:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: ledger, namespace: ledger}
        spec: {template: {spec: {containers: [{name: ledger, image: "shop/ledger:6.1"}]}}}
  - at: -70
    note: Run ledger-1 starts with the canary
    do:
      create:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterStagedUpdateRun
        metadata: {name: ledger-1}
        spec: {placementName: ledger, stagedRolloutStrategyName: canary-first, resourceSnapshotIndex: "1", state: Run}

  - {at: -140, every: 600, cluster: us-east-2, do: {causeDrift: crp/catalog}}
  - {at: 380, every: 600, do: {ship: crp/catalog}}

  - {at: -355, every: 1200, cluster: store-lima, do: stopAgent}
  - {at: 200, every: 1200, do: {ship: crp/till}}
  - {at: 660, every: 1200, cluster: store-lima, do: heal}

  - at: -6
    every: 240
    note: crp/search moves to ap-south-1
    do:
      patch:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterResourcePlacement
        metadata: {name: search}
        spec: {policy: {clusterNames: [eu-west-1, ap-south-1]}}
  - at: 114
    every: 240
    note: crp/search moves to us-west-2
    do:
      patch:
        apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: ClusterResourcePlacement
        metadata: {name: search}
        spec: {policy: {clusterNames: [eu-west-1, us-west-2]}}
