# What differs between the six parts. every-part.yaml adds what they share.
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-watcher}
automountServiceAccountToken: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-watcher
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: watcher}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: watcher}
    spec:
      serviceAccountName: turnout-watcher
      containers:
        - name: turnout
          args: [run, watcher]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: WATCHER_PASSWORD}}
          resources: {requests: {memory: 256Mi}, limits: {memory: 1Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-watcher}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: watcher}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-resolve-traffic}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-resolve-traffic
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: resolve-traffic}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: resolve-traffic}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: resolve-traffic}
    spec:
      serviceAccountName: turnout-resolve-traffic
      containers:
        - name: turnout
          args: [run, resolve-traffic]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: RESOLVE_TRAFFIC_PASSWORD}}
          resources: {requests: {memory: 96Mi}, limits: {memory: 384Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-resolve-traffic}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: resolve-traffic}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-compute-conditions}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-compute-conditions
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: compute-conditions}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: compute-conditions}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: compute-conditions}
    spec:
      serviceAccountName: turnout-compute-conditions
      containers:
        - name: turnout
          args: [run, compute-conditions]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: COMPUTE_CONDITIONS_PASSWORD}}
          resources: {requests: {memory: 96Mi}, limits: {memory: 384Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-compute-conditions}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: compute-conditions}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-patch-virtualservice}
automountServiceAccountToken: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-patch-virtualservice
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: patch-virtualservice}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: patch-virtualservice}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: patch-virtualservice}
    spec:
      serviceAccountName: turnout-patch-virtualservice
      containers:
        - name: turnout
          args: [run, patch-virtualservice]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: PATCH_VIRTUALSERVICE_PASSWORD}}
          resources: {requests: {memory: 96Mi}, limits: {memory: 384Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-patch-virtualservice}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: patch-virtualservice}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-sync-workloads}
automountServiceAccountToken: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-sync-workloads
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: sync-workloads}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: sync-workloads}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: sync-workloads}
    spec:
      serviceAccountName: turnout-sync-workloads
      containers:
        - name: turnout
          args: [run, sync-workloads]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: SYNC_WORKLOADS_PASSWORD}}
          resources: {requests: {memory: 96Mi}, limits: {memory: 384Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-sync-workloads}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: sync-workloads}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: turnout-update-status}
automountServiceAccountToken: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-update-status
  labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: update-status}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: update-status}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: update-status}
    spec:
      serviceAccountName: turnout-update-status
      containers:
        - name: turnout
          args: [run, update-status]
          env:
            - name: TURNOUT_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: turnout-nats-passwords, key: UPDATE_STATUS_PASSWORD}}
          resources: {requests: {memory: 96Mi}, limits: {memory: 384Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: turnout-update-status}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: turnout, app.kubernetes.io/component: update-status}
