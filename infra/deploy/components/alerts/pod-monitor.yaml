apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: turnout}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout}
  podMetricsEndpoints:
    - port: http-metrics
