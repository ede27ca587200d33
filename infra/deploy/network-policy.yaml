# Whoever can publish to NATS can make the writers write, so only the parts may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: turnout-nats}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: turnout-nats}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: turnout}
      ports: [{port: 4222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: turnout}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: turnout}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http-metrics}]
