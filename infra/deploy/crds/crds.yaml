apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.serving.knative.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Route
    plural: routes
    singular: route
    shortNames:
    - rt
    categories:
    - all
    - turnout
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: URL
      jsonPath: .status.url
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              traffic:
                type: array
                items:
                  type: object
                  properties:
                    tag:
                      type: string
                      maxLength: 63
                      pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)?$
                    revisionName:
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    configurationName:
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    latestRevision:
                      type: boolean
                    percent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      default: 0
                    url:
                      type: string
                      maxLength: 2048
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: '!has(self.url)'
                    message: url may not be set in spec
                  - rule: '!has(self.latestRevision) || self.latestRevision != (has(self.revisionName) && self.revisionName
                      != '''')'
                    message: latestRevision must be true exactly when revisionName is empty
                  - rule: (has(self.revisionName) && self.revisionName != '') != (has(self.configurationName) &&
                      self.configurationName != '')
                    message: set exactly one of revisionName and configurationName
                maxItems: 100
                x-kubernetes-validations:
                - rule: self.map(t, t.percent).sum() == 100
                  message: percent must sum to 100 over all targets
                - rule: self.all(t, !has(t.tag) || t.tag == '' || self.exists_one(u, has(u.tag) && u.tag == t.tag))
                  message: each tag may be used by only one target
            x-kubernetes-preserve-unknown-fields: true
            required:
            - traffic
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    severity:
                      type: string
                    lastTransitionTime:
                      type: string
                    lastUpdateTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                  - status
              observedGeneration:
                type: integer
              annotations:
                type: object
                additionalProperties:
                  type: string
              url:
                type: string
              address:
                type: object
                properties:
                  url:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              traffic:
                type: array
                items:
                  type: object
                  properties:
                    tag:
                      type: string
                    revisionName:
                      type: string
                    configurationName:
                      type: string
                    latestRevision:
                      type: boolean
                    percent:
                      type: integer
                    url:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: metadata.name must be a DNS 1035 label, since it becomes part of a host's name
        - rule: '!has(self.spec.traffic) || self.spec.traffic.all(t, !has(t.tag) || t.tag == '''' || size(t.tag)
            + 1 + size(self.metadata.name) <= 63)'
          message: a tag's host starts with <tag>-<name>, which may be at most 63 characters
          fieldPath: .spec.traffic
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: services.serving.knative.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Service
    plural: services
    singular: service
    shortNames:
    - ksvc
    - kservice
    categories:
    - all
    - turnout
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: URL
      jsonPath: .status.url
      type: string
    - name: LatestCreated
      jsonPath: .status.latestCreatedRevisionName
      type: string
    - name: LatestReady
      jsonPath: .status.latestReadyRevisionName
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              template:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              traffic:
                type: array
                items:
                  type: object
                  properties:
                    tag:
                      type: string
                      maxLength: 63
                      pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)?$
                    revisionName:
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    configurationName:
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    latestRevision:
                      type: boolean
                    percent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      default: 0
                    url:
                      type: string
                      maxLength: 2048
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: '!has(self.url)'
                    message: url may not be set in spec
                  - rule: '!has(self.latestRevision) || self.latestRevision != (has(self.revisionName) && self.revisionName
                      != '''')'
                    message: latestRevision must be true exactly when revisionName is empty
                  - rule: '!(has(self.configurationName) && self.configurationName != '''')'
                    message: configurationName may not be set on a Service
                maxItems: 100
                default:
                - latestRevision: true
                  percent: 100
                x-kubernetes-validations:
                - rule: size(self) == 0 || self.map(t, t.percent).sum() == 100
                  message: percent must sum to 100 over all targets
                - rule: self.all(t, !has(t.tag) || t.tag == '' || self.exists_one(u, has(u.tag) && u.tag == t.tag))
                  message: each tag may be used by only one target
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    severity:
                      type: string
                    lastTransitionTime:
                      type: string
                    lastUpdateTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                  - status
              observedGeneration:
                type: integer
              annotations:
                type: object
                additionalProperties:
                  type: string
              url:
                type: string
              address:
                type: object
                properties:
                  url:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              traffic:
                type: array
                items:
                  type: object
                  properties:
                    tag:
                      type: string
                    revisionName:
                      type: string
                    configurationName:
                      type: string
                    latestRevision:
                      type: boolean
                    percent:
                      type: integer
                    url:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              latestCreatedRevisionName:
                type: string
              latestReadyRevisionName:
                type: string
            x-kubernetes-preserve-unknown-fields: true
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: metadata.name must be a DNS 1035 label, since it becomes part of a host's name
        - rule: '!has(self.spec.traffic) || self.spec.traffic.all(t, !has(t.tag) || t.tag == '''' || size(t.tag)
            + 1 + size(self.metadata.name) <= 63)'
          message: a tag's host starts with <tag>-<name>, which may be at most 63 characters
          fieldPath: .spec.traffic
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configurations.serving.knative.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Configuration
    plural: configurations
    singular: configuration
    shortNames:
    - config
    - cfg
    categories:
    - all
    - turnout
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: LatestCreated
      jsonPath: .status.latestCreatedRevisionName
      type: string
    - name: LatestReady
      jsonPath: .status.latestReadyRevisionName
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              template:
                type: object
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    severity:
                      type: string
                    lastTransitionTime:
                      type: string
                    lastUpdateTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                  - status
              observedGeneration:
                type: integer
              annotations:
                type: object
                additionalProperties:
                  type: string
              latestCreatedRevisionName:
                type: string
              latestReadyRevisionName:
                type: string
            x-kubernetes-preserve-unknown-fields: true
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: metadata.name must be a DNS 1035 label, since it becomes part of a host's name
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: revisions.serving.knative.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Revision
    plural: revisions
    singular: revision
    shortNames:
    - rev
    categories:
    - all
    - turnout
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Config Name
      jsonPath: .metadata.labels.serving\.knative\.dev/configuration
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      type: string
    - name: Actual Replicas
      jsonPath: .status.actualReplicas
      type: string
    - name: Desired Replicas
      jsonPath: .status.desiredReplicas
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a Revision's spec is immutable
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    severity:
                      type: string
                    lastTransitionTime:
                      type: string
                    lastUpdateTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                  - status
              observedGeneration:
                type: integer
              annotations:
                type: object
                additionalProperties:
                  type: string
              actualReplicas:
                type: integer
              desiredReplicas:
                type: integer
              containerStatuses:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    imageDigest:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: metadata.name must be a DNS 1035 label, since it becomes part of a host's name
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.argoproj.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: Rollout
    plural: rollouts
    singular: rollout
    shortNames:
    - ro
    categories:
    - all
    - turnout
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.HPAReplicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Desired
      jsonPath: .spec.replicas
      type: string
    - name: Up-to-date
      jsonPath: .status.updatedReplicas
      type: string
    - name: Available
      jsonPath: .status.availableReplicas
      type: string
    - name: Step
      jsonPath: .status.currentStepIndex
      type: string
    - name: Weight
      jsonPath: .status.canary.weights.canary.weight
      type: string
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              replicas:
                type: integer
                minimum: 0
                maximum: 2147483647
                default: 1
              selector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              template:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              workloadRef:
                type: object
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  scaleDown:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              strategy:
                type: object
                properties:
                  canary:
                    type: object
                    properties:
                      steps:
                        type: array
                        items:
                          type: object
                          properties:
                            setWeight:
                              type: integer
                              minimum: 0
                              maximum: 100
                            pause:
                              type: object
                              properties:
                                duration:
                                  x-kubernetes-int-or-string: true
                              x-kubernetes-preserve-unknown-fields: true
                            experiment:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            analysis:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            setCanaryScale:
                              type: object
                              properties:
                                weight:
                                  type: integer
                                  minimum: 0
                                  maximum: 100
                                replicas:
                                  type: integer
                                matchTrafficWeight:
                                  type: boolean
                              x-kubernetes-preserve-unknown-fields: true
                            setHeaderRoute:
                              type: object
                              properties:
                                name:
                                  type: string
                                match:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      headerName:
                                        type: string
                                      headerValue:
                                        type: object
                                        properties:
                                          exact:
                                            type: string
                                          prefix:
                                            type: string
                                          regex:
                                            type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-preserve-unknown-fields: true
                            setMirrorRoute:
                              type: object
                              properties:
                                name:
                                  type: string
                                match:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      method:
                                        type: object
                                        properties:
                                          exact:
                                            type: string
                                          prefix:
                                            type: string
                                          regex:
                                            type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                      path:
                                        type: object
                                        properties:
                                          exact:
                                            type: string
                                          prefix:
                                            type: string
                                          regex:
                                            type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                      headers:
                                        type: object
                                        additionalProperties:
                                          type: object
                                          properties:
                                            exact:
                                              type: string
                                            prefix:
                                              type: string
                                            regex:
                                              type: string
                                          x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-preserve-unknown-fields: true
                                percentage:
                                  type: integer
                                  minimum: 0
                                  maximum: 100
                              x-kubernetes-preserve-unknown-fields: true
                            plugin:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 200
                      stableService:
                        type: string
                      canaryService:
                        type: string
                      trafficRouting:
                        type: object
                        properties:
                          istio:
                            type: object
                            properties:
                              virtualService:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  routes:
                                    type: array
                                    items:
                                      type: string
                                  tlsRoutes:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        port:
                                          type: integer
                                        sniHosts:
                                          type: array
                                          items:
                                            type: string
                                      x-kubernetes-preserve-unknown-fields: true
                                  tcpRoutes:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        port:
                                          type: integer
                                        sniHosts:
                                          type: array
                                          items:
                                            type: string
                                      x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                              virtualServices:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    routes:
                                      type: array
                                      items:
                                        type: string
                                    tlsRoutes:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          port:
                                            type: integer
                                          sniHosts:
                                            type: array
                                            items:
                                              type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                    tcpRoutes:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          port:
                                            type: integer
                                          sniHosts:
                                            type: array
                                            items:
                                              type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-preserve-unknown-fields: true
                              destinationRule:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  stableSubsetName:
                                    type: string
                                  canarySubsetName:
                                    type: string
                                  additionalSubsetNames:
                                    type: array
                                    items:
                                      type: string
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                          managedRoutes:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                          maxTrafficWeight:
                            type: integer
                          alb:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          ambassador:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          apisix:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          appMesh:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nginx:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          plugins:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          smi:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          traefik:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxSurge:
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                      scaleDownDelaySeconds:
                        type: integer
                      scaleDownDelayRevisionLimit:
                        type: integer
                      abortScaleDownDelaySeconds:
                        type: integer
                      dynamicStableScale:
                        type: boolean
                      minPodsPerReplicaSet:
                        type: integer
                      canaryMetadata:
                        type: object
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                      stableMetadata:
                        type: object
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                      replicaProgressThreshold:
                        type: object
                        properties:
                          type:
                            type: string
                          value:
                            type: integer
                        x-kubernetes-preserve-unknown-fields: true
                      analysis:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      antiAffinity:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      pingPong:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  blueGreen:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              minReadySeconds:
                type: integer
              revisionHistoryLimit:
                type: integer
              progressDeadlineSeconds:
                type: integer
              progressDeadlineAbort:
                type: boolean
              paused:
                type: boolean
              restartAt:
                type: string
              rollbackWindow:
                type: object
                properties:
                  revisions:
                    type: integer
                x-kubernetes-preserve-unknown-fields: true
              analysis:
                type: object
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    severity:
                      type: string
                    lastTransitionTime:
                      type: string
                    lastUpdateTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                  - status
              observedGeneration:
                type: string
              workloadObservedGeneration:
                type: string
              phase:
                type: string
              message:
                type: string
              currentPodHash:
                type: string
              stableRS:
                type: string
              currentStepHash:
                type: string
              currentStepIndex:
                type: integer
              pauseConditions:
                type: array
                items:
                  type: object
                  properties:
                    reason:
                      type: string
                    startTime:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              controllerPause:
                type: boolean
              abort:
                type: boolean
              abortedAt:
                type: string
              promoteFull:
                type: boolean
              restartedAt:
                type: string
              collisionCount:
                type: integer
              replicas:
                type: integer
              HPAReplicas:
                type: integer
              updatedReplicas:
                type: integer
              readyReplicas:
                type: integer
              availableReplicas:
                type: integer
              selector:
                type: string
              canary:
                type: object
                properties:
                  weights:
                    type: object
                    properties:
                      canary:
                        type: object
                        properties:
                          weight:
                            type: integer
                          podTemplateHash:
                            type: string
                          serviceName:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                      stable:
                        type: object
                        properties:
                          weight:
                            type: integer
                          podTemplateHash:
                            type: string
                          serviceName:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
