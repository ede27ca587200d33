# resolve-traffic and compute-conditions have no role, and no token.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: turnout-watcher}
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services, configurations, revisions, routes]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices, destinationrules, gateways]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services, pods, podtemplates]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: turnout-watcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turnout-watcher}
subjects: [{kind: ServiceAccount, name: turnout-watcher}]
---
# To stay away from an API while Knative's or Argo's own controller has a Lease for it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: turnout-upstream-leases}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: turnout-upstream-leases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turnout-upstream-leases}
subjects: [{kind: ServiceAccount, name: turnout-watcher}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: turnout-election}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: turnout-election}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: turnout-election}
subjects: [{kind: ServiceAccount, name: turnout-watcher}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: turnout-patch-virtualservice}
rules:
  - apiGroups: [networking.istio.io]
    resources: [virtualservices]
    verbs: [create, patch, delete]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch, delete]
  # Some clusters ask for this of whoever sets blockOwnerDeletion on a child.
  - apiGroups: [serving.knative.dev]
    resources: [routes/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: turnout-patch-virtualservice}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turnout-patch-virtualservice}
subjects: [{kind: ServiceAccount, name: turnout-patch-virtualservice}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: turnout-sync-workloads}
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [patch]
  - apiGroups: [serving.knative.dev]
    resources: [configurations, routes]
    verbs: [create, patch]
  - apiGroups: [serving.knative.dev]
    resources: [revisions]
    verbs: [create, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch]
  # For canaryMetadata and stableMetadata.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # For restartAt.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Some clusters ask for these of whoever sets blockOwnerDeletion on a child.
  - apiGroups: [serving.knative.dev]
    resources: [services/finalizers, configurations/finalizers, revisions/finalizers]
    verbs: [update]
  - apiGroups: [argoproj.io]
    resources: [rollouts/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: turnout-sync-workloads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turnout-sync-workloads}
subjects: [{kind: ServiceAccount, name: turnout-sync-workloads}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: turnout-update-status}
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services/status, configurations/status, revisions/status, routes/status]
    verbs: [patch]
  - apiGroups: [argoproj.io]
    resources: [rollouts/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: turnout-update-status}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turnout-update-status}
subjects: [{kind: ServiceAccount, name: turnout-update-status}]
