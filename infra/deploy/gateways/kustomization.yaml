# Gateways on Istio's default ingress gateway. Apply them by themselves: traffic needs them with or without
# turnout, so they must outlive an uninstall.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: istio-system
resources:
  - gateways.yaml
