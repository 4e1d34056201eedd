# release/build fills in the version, and adds a platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rollscope
spec:
  version: vVERSION
  shortDescription: Watch and debug multi-cluster rollouts
  description: |
    A terminal dashboard and debugger for KubeFleet placements, Karmada bindings and OpenKruise CloneSets.
  platforms:
