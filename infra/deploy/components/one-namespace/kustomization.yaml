# Confines turnout to the namespace that it is installed in, with Roles only.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: turnout-upstream-leases}
      $patch: delete
  - patch: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: turnout-upstream-leases}
      $patch: delete
  - target: {kind: ClusterRole}
    patch: |
      - {op: replace, path: /kind, value: Role}
  - target: {kind: ClusterRoleBinding}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: replace, path: /roleRef/kind, value: Role}
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=turnout}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: TURNOUT_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
