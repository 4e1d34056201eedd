description: KubeFleet, Karmada and CloneSet rollouts on one hub
include: [kubefleet, cloneset, karmada]
