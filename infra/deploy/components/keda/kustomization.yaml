# Scales each function on its queue's lag. It expects KEDA in the namespace `keda`, and turnout in
# `turnout-system`; otherwise patch network-policy.yaml's selector or the monitoring endpoints.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scaled-objects.yaml
  - network-policy.yaml
configMapGenerator:
  - name: turnout-settings
    behavior: merge
    # Lag never exceeds what is in flight. At the threshold of 16, one namespace's half of this calls for
    # eight copies, and its quarter for four.
    literals: [TURNOUT_MAX_IN_FLIGHT=256]
patches:
  - target: {kind: ScaledObject}
    # Never to zero: a message expires sooner than a pod starts.
    patch: |
      - {op: add, path: /spec/minReplicaCount, value: 2}
      - {op: add, path: /spec/maxReplicaCount, value: 8}
  - target: {kind: Deployment, labelSelector: "app.kubernetes.io/name=turnout,app.kubernetes.io/component!=watcher"}
    patch: |
      - {op: remove, path: /spec/replicas}
