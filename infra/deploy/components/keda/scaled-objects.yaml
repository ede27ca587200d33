apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: turnout-resolve-traffic}
spec:
  scaleTargetRef: {name: turnout-resolve-traffic}
  triggers:
    - type: nats-jetstream
      metadata:
        consumer: resolve-traffic
        stream: TURNOUT
        account: turnout
        lagThreshold: "16"
        natsServerMonitoringEndpoint: "turnout-nats.turnout-system.svc:8222"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: turnout-compute-conditions}
spec:
  scaleTargetRef: {name: turnout-compute-conditions}
  triggers:
    - type: nats-jetstream
      metadata:
        consumer: compute-conditions
        stream: TURNOUT
        account: turnout
        lagThreshold: "16"
        natsServerMonitoringEndpoint: "turnout-nats.turnout-system.svc:8222"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: turnout-patch-virtualservice}
spec:
  scaleTargetRef: {name: turnout-patch-virtualservice}
  triggers:
    - type: nats-jetstream
      metadata:
        consumer: patch-virtualservice
        stream: TURNOUT
        account: turnout
        lagThreshold: "16"
        natsServerMonitoringEndpoint: "turnout-nats.turnout-system.svc:8222"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: turnout-sync-workloads}
spec:
  scaleTargetRef: {name: turnout-sync-workloads}
  triggers:
    - type: nats-jetstream
      metadata:
        consumer: sync-workloads
        stream: TURNOUT
        account: turnout
        lagThreshold: "16"
        natsServerMonitoringEndpoint: "turnout-nats.turnout-system.svc:8222"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: turnout-update-status}
spec:
  scaleTargetRef: {name: turnout-update-status}
  triggers:
    - type: nats-jetstream
      metadata:
        consumer: update-status
        stream: TURNOUT
        account: turnout
        lagThreshold: "16"
        natsServerMonitoringEndpoint: "turnout-nats.turnout-system.svc:8222"
