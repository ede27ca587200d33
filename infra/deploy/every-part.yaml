# What the Deployments in parts.yaml share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-part}
spec:
  replicas: 2
  template:
    metadata:
      # Outside the mesh, so that a broken mesh can still be repaired.
      labels: {sidecar.istio.io/inject: "false", istio.io/dataplane-mode: none}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      # Kubernetes would otherwise set TURNOUT_NATS_* variables of its own, after the Service's name.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: turnout}}
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: turnout
          # None is published. The name cannot resolve, so a forgotten override pulls nobody else's image.
          image: registry.invalid/turnout
          envFrom:
            - configMapRef: {name: turnout-settings}
          env:
            - name: TURNOUT_NATS_USER
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}
          ports:
            - {name: http-metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: http-metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http-metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http-metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {requests: {cpu: 50m}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/turnout, readOnly: true}
      volumes:
        - name: nats-ca
          secret:
            secretName: turnout-nats-tls
            items: [{key: ca.crt, path: ca.crt}]
