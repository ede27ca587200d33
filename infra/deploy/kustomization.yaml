# The watcher, the five functions and NATS. Run prepare.sh first; docs/operating.md has the steps.
#
# Deleting all this deletes nothing of a user's and moves no traffic. That is why the Namespace, the CRDs
# and the Gateways are not here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: turnout-system
labels:
  - pairs: {app.kubernetes.io/part-of: turnout}
resources:
  - parts.yaml
  - rbac.yaml
  - nats.yaml
  - network-policy.yaml
patches:
  - path: every-part.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=turnout}
configMapGenerator:
  - name: turnout-nats
    files: [nats.conf]
  - name: turnout-settings
    literals:
      - NATS_URL=tls://turnout-nats:4222
      - TURNOUT_NATS_CA=/etc/turnout/ca.crt
      - TURNOUT_LISTEN=0.0.0.0:9090
