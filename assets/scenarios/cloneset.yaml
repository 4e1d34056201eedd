description: Four CloneSets, updating in place, surging, held at a canary, and halted by a bad image
warmUp: 120

objects:
  # Updated in place, four pods at a time. Each is taken out of service before its image changes.
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 24
      minReadySeconds: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: "shop/web:4.1"}
            - {name: proxy, image: "shop/proxy:1.8"}
      updateStrategy:
        rollingUpdate:
          podUpdatePolicy: InPlaceIfPossible
          maxUnavailable: 4
          inPlaceUpdateStrategy: {gracePeriodSeconds: 5}

  # Recreated with no loss of capacity: a new pod is ready before an old one goes.
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata: {name: cart, namespace: shop}
    spec:
      replicas: 10
      selector: {matchLabels: {app: cart}}
      template:
        metadata: {labels: {app: cart}}
        spec: {containers: [{name: cart, image: "shop/cart:2.0"}]}
      updateStrategy:
        rollingUpdate: {podUpdatePolicy: ReCreate, maxUnavailable: 0, maxSurge: 2}

  # Its partition keeps all but a canary on the old revision. The change to env rules out in-place.
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata: {name: ranker, namespace: shop}
    spec:
      replicas: 8
      selector: {matchLabels: {app: ranker}}
      template:
        metadata: {labels: {app: ranker}}
        spec: {containers: [{name: ranker, image: "shop/ranker:7.2", env: [{name: MODEL, value: spring}]}]}
      updateStrategy:
        rollingUpdate: {podUpdatePolicy: InPlaceIfPossible, maxUnavailable: 1, partition: "75%"}

  # An image that cannot be pulled uses up the budget, and the update halts.
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata: {name: mailer, namespace: shop}
    spec:
      replicas: 6
      selector: {matchLabels: {app: mailer}}
      template:
        metadata: {labels: {app: mailer}}
        spec: {containers: [{name: mailer, image: "shop/mailer:1.3"}]}
      updateStrategy:
        rollingUpdate: {podUpdatePolicy: InPlaceIfPossible, maxUnavailable: 2}

events:
  - {at: -25, every: 180, do: {ship: cloneset/shop/web}}
  - {at: -15, every: 130, do: {ship: cloneset/shop/cart}}

  - at: -80
    note: cloneset/shop/ranker gets a canary
    do:
      patch:
        apiVersion: apps.kruise.io/v1beta1
        kind: CloneSet
        metadata: {name: ranker, namespace: shop}
        spec:
          template:
            spec: {containers: [{name: ranker, image: "shop/ranker:7.3", env: [{name: MODEL, value: summer}]}]}

  - {at: -70, every: 900, do: {shipBroken: cloneset/shop/mailer}}
  - {at: 420, every: 900, note: A fixed image is shipped to cloneset/shop/mailer, do: {ship: cloneset/shop/mailer}}
