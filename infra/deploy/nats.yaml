# One server with no disk and no disruption budget: it holds nothing that the watcher cannot issue again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnout-nats
  labels: {app.kubernetes.io/name: turnout-nats}
spec:
  replicas: 1
  # Two servers at once would split the parts between two sets of queues.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: turnout-nats}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turnout-nats
        sidecar.istio.io/inject: "false"
        istio.io/dataplane-mode: none
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: nats:2.11.17-alpine3.22
          command: [nats-server]
          args:
            - --config=/etc/nats/nats.conf
            - --addr=0.0.0.0
            - --port=4222
            - --http_port=8222
            - --store_dir=/var/lib/nats
            - --tls
            - --tlscert=/etc/nats-tls/tls.crt
            - --tlskey=/etc/nats-tls/tls.key
          envFrom:
            - secretRef: {name: turnout-nats-passwords}
          env:
            - {name: GOMEMLIMIT, value: 640MiB}
            # One thread passes on more than the watcher can issue, for a fifth less CPU than several.
            - {name: GOMAXPROCS, value: "1"}
          ports:
            - {name: tcp-nats, containerPort: 4222}
            - {name: http-monitor, containerPort: 8222}
          livenessProbe:
            httpGet: {path: /healthz, port: http-monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http-monitor}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            - {name: store, mountPath: /var/lib/nats}
      volumes:
        - {name: config, configMap: {name: turnout-nats}}
        - {name: tls, secret: {secretName: turnout-nats-tls}}
        - {name: store, emptyDir: {sizeLimit: 16Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: turnout-nats}
spec:
  selector: {app.kubernetes.io/name: turnout-nats}
  ports:
    # In NATS the server speaks first, which hangs a proxy that waits to guess the protocol.
    - {name: tcp-nats, port: 4222, appProtocol: tcp}
    - {name: http-monitor, port: 8222, appProtocol: http}
