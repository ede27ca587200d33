# turnout's own CRDs, for a cluster that has neither Knative's nor Argo's. Apply them by themselves:
# deleting a CRD deletes every resource of its kind, and their workloads.
# crds.yaml is the output of `turnout crds`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
