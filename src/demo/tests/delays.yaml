description: The application on a hub with the stock delays
warmUp: 40
snapshotDelays: true
clusters:
  - {name: a, labels: {env: canary, region: eu}, startSeconds: 2}
  - {name: b, labels: {env: prod, region: us}, startSeconds: 2}
applications: [{name: staged, delivery: staged}, {name: rolling, delivery: rolling}]
