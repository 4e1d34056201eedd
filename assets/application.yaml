# The application that the demo and the tests of actions ship. src/demo/application.rs fills in each word that begins
# with a dollar sign: its name, and the version of each part.

# Installed beforehand, on the hub and on every member.
definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: databases.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Database, plural: databases}
    versions:
      - name: v1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}

objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: $name}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: $name, labels: &own {app.kubernetes.io/part-of: $name}}
    data: {version: "$configMap"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: credentials, namespace: $name, labels: *own}
    data: {password: "$secret"}
  - apiVersion: example.com/v1
    kind: Database
    metadata: {name: main, namespace: $name, labels: *own}
    spec: {engine: postgres, storage: 10Gi}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: $name, labels: *own}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              image: "shop/$name:$image"
              env: [{name: REGION, value: none}, {name: ROUTES, value: none}]
              envFrom: [{secretRef: {name: credentials}}]
              volumeMounts: [{name: settings, mountPath: /etc/web}]
          volumes: [{name: settings, configMap: {name: settings}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker, namespace: $name, labels: *own}
    spec:
      replicas: 1
      selector: {matchLabels: {app: worker}}
      template:
        metadata: {labels: {app: worker}}
        spec: {containers: [{name: worker, image: "shop/$name-worker:$worker"}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: $name, labels: *own}
    spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web, namespace: $name, labels: *own}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 9}

job:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: "migrate-$jobName", namespace: $name, labels: *own}
  spec:
    template:
      spec: {restartPolicy: Never, containers: [{name: migrate, image: "shop/$name-migrate:$job"}]}

# It exists only once a release has added it.
addition:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: flags, namespace: $name, labels: *own}
  data: {version: "$addition"}

kubefleet:
  # Another team's objects, and the selector that takes them in.
  neighbours:
    - {apiVersion: v1, kind: Namespace, metadata: {name: $name-shared}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: $name-shared}, data: {team: platform}}
  widerSelector: {group: "", version: v1, kind: Namespace, name: $name-shared}
  override:
    apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ResourceOverride
    metadata: {name: web-region, namespace: $name}
    spec:
      placement: {name: $name, scope: Cluster}
      resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: web}]
      policy:
        overrideRules:
          - clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {region: eu}}}]}
            overrideType: JSONPatch
            jsonPatchOverrides:
              - {op: replace, path: /spec/template/spec/containers/0/env/0/value, value: eu}
              - {op: replace, path: /spec/template/spec/containers/0/env/1/value, value: "$override"}
          - clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {region: us}}}]}
            overrideType: JSONPatch
            jsonPatchOverrides:
              - {op: replace, path: /spec/template/spec/containers/0/env/0/value, value: us}
              - {op: replace, path: /spec/template/spec/containers/0/env/1/value, value: "$override"}
  rollout:
    apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: $name}
    spec:
      resourceSelectors: [{group: "", version: v1, kind: Namespace, name: $name}]
      policy: {placementType: PickAll}
      strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 1}}

# The stages of a placement that has the External strategy.
stages:
  apiVersion: placement.kubernetes-fleet.io/v1beta1
  kind: ClusterStagedUpdateStrategy
  metadata: {name: $name}
  spec:
    stages:
      - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
      - {name: prod, labelSelector: {matchLabels: {env: prod}}, maxConcurrency: 100%}

karmada:
  neighbours:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: $name}, data: {team: platform}}
  widerSelector: {apiVersion: v1, kind: ConfigMap, name: shared}
  override:
    apiVersion: policy.karmada.io/v1alpha1
    kind: OverridePolicy
    metadata: {name: web-region, namespace: $name}
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
      overrideRules:
        - targetCluster: {labelSelector: {matchLabels: {region: eu}}}
          overriders:
            plaintext:
              - {operator: replace, path: /spec/template/spec/containers/0/env/0/value, value: eu}
              - {operator: replace, path: /spec/template/spec/containers/0/env/1/value, value: "$override"}
        - targetCluster: {labelSelector: {matchLabels: {region: us}}}
          overriders:
            plaintext:
              - {operator: replace, path: /spec/template/spec/containers/0/env/0/value, value: us}
              - {operator: replace, path: /spec/template/spec/containers/0/env/1/value, value: "$override"}
  rollout:
    apiVersion: policy.karmada.io/v1alpha1
    kind: PropagationPolicy
    metadata: {name: $name, namespace: $name}
    spec:
      resourceSelectors:
        - {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: *own}}
        - {apiVersion: v1, kind: Secret, labelSelector: {matchLabels: *own}}
        - {apiVersion: v1, kind: Service, labelSelector: {matchLabels: *own}}
        - {apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: *own}}
        - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, labelSelector: {matchLabels: *own}}
        - {apiVersion: batch/v1, kind: Job, labelSelector: {matchLabels: *own}}
        - {apiVersion: example.com/v1, kind: Database, labelSelector: {matchLabels: *own}}
      placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}

# A merge patch that makes a CloneSet of the Deployment web.
cloneSet:
  apiVersion: apps.kruise.io/v1beta1
  kind: CloneSet
  spec:
    updateStrategy: {type: RollingUpdate, rollingUpdate: {podUpdatePolicy: InPlaceIfPossible, maxUnavailable: 1}}
