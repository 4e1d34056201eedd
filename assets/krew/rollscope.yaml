# For an archive that you have built; docs/configuration.md has the commands. They fill in SHA256.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rollscope
spec:
  version: v0.1.0
  shortDescription: Watch and debug multi-cluster rollouts
  description: |
    A terminal dashboard and debugger for KubeFleet placements, Karmada bindings and OpenKruise CloneSets.
  platforms:
  - selector:
      matchLabels: {os: linux}
    uri: file:///rollscope.tar.gz
    sha256: SHA256
    bin: rollscope
