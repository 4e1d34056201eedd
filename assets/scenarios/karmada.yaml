description: Karmada Deployments that outgrow a small cluster, wait at a hold, and get a bad image
warmUp: 360

objects:
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata: {name: dublin, labels: {env: prod, region: eu-west, tier: production}}
    spec: {syncMode: Push}
    status: &ready
      kubernetesVersion: v1.34.3
      conditions: [{type: Ready, status: "True", reason: ClusterReady, message: the cluster is healthy}]
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata: {name: ohio, labels: {env: prod, region: us-east, tier: production}}
    spec: {syncMode: Push}
    status: *ready
  # Only two pods of any one workload fit here.
  - apiVersion: cluster.karmada.io/v1alpha1
    kind: Cluster
    metadata:
      name: cairo-edge
      labels: {env: edge, region: af-north, tier: edge}
      annotations: {rollscope/demo-capacity: "2"}
    spec: {syncMode: Pull}
    status: *ready

  # The small cluster is given more than fits, and the descheduler takes the rest away.
  - &transcoder
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: transcoder, namespace: media}
    spec:
      replicas: 15
      selector: {matchLabels: {app: transcoder}}
      template:
        metadata: {labels: {app: transcoder}}
        spec: {containers: [{name: transcoder, image: "media/transcoder:4.2"}]}
  - apiVersion: policy.karmada.io/v1alpha1
    kind: PropagationPolicy
    metadata: {name: transcoder, namespace: media}
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: transcoder}]
      placement:
        replicaScheduling: &byCapacity
          replicaSchedulingType: Divided
          replicaDivisionPreference: Weighted
          weightPreference: {dynamicWeight: AvailableReplicas}

  # Two Deployments share one policy. Its hold keeps a new player back, and keeps the captions pods
  # that do not fit from being descheduled. Step through it, then resume.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: player, namespace: media}
    spec:
      replicas: 6
      selector: {matchLabels: {app: player}}
      template:
        metadata: {labels: {app: player}}
        spec: {containers: [{name: player, image: "media/player:7.0"}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: captions, namespace: media}
    spec:
      replicas: 12
      selector: {matchLabels: {app: captions}}
      template:
        metadata: {labels: {app: captions}}
        spec: {containers: [{name: captions, image: "media/captions:1.3"}]}
  - apiVersion: policy.karmada.io/v1alpha1
    kind: PropagationPolicy
    metadata: {name: playback, namespace: media}
    spec:
      resourceSelectors:
        - {apiVersion: apps/v1, kind: Deployment, name: player}
        - {apiVersion: apps/v1, kind: Deployment, name: captions}
      placement: {replicaScheduling: *byCapacity}

  # Nothing holds this one, so a bad image reaches every cluster at once. Each has one replica, whose old pod
  # stays ready, so Karmada itself goes on calling it healthy.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: uploads, namespace: media}
    spec:
      replicas: 2
      selector: {matchLabels: {app: uploads}}
      template:
        metadata: {labels: {app: uploads}}
        spec: {containers: [{name: uploads, image: "media/uploads:2.8"}]}
  - apiVersion: policy.karmada.io/v1alpha1
    kind: PropagationPolicy
    metadata: {name: uploads, namespace: media}
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: uploads}]
      placement:
        clusterAffinity: {clusterNames: [dublin, ohio]}
        replicaScheduling: *byCapacity

events:
  # Made afresh, it is spread evenly again.
  - {at: 10, every: 120, note: media/transcoder is removed, do: {delete: *transcoder}}
  - {at: 11, every: 120, note: media/transcoder is deployed with 15 replicas, do: {create: *transcoder}}

  - at: -355
    note: Dispatching is suspended for the policy media/playback
    do:
      patch:
        apiVersion: policy.karmada.io/v1alpha1
        kind: PropagationPolicy
        metadata: {name: playback, namespace: media}
        spec: {suspension: {dispatching: true}}
  - {at: -60, every: 600, do: {ship: karmada/media/player-deployment}}

  - {at: -340, every: 900, do: {shipBroken: karmada/media/uploads-deployment}}
  - {at: 420, every: 900, note: A fixed image is shipped to media/uploads, do: {ship: karmada/media/uploads-deployment}}
