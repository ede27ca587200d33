# The whole pipeline on one machine, with traces at http://127.0.0.1:16686. See docs/operating.md.
name: turnout

x-health: &health
  interval: 3s
  timeout: 5s
  start_period: 2m

x-settings: &settings
  NATS_URL: nats://nats:4222
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  TURNOUT_LISTEN: 0.0.0.0:9090
  TURNOUT_DOMAIN: example.com
  TURNOUT_GATEWAY: istio-system/turnout-public

x-part: &part
  build: {context: ., dockerfile: infra/Dockerfile, target: turnout}
  # Runs `turnout COMMAND...` with the password of the part's own user.
  entrypoint:
    - sh
    - -ec
    - TURNOUT_NATS_PASSWORD=$$(cat "/run/passwords/$$TURNOUT_NATS_USER") exec turnout "$$@"
    - sh
  volumes:
    - passwords:/run/passwords:ro
  depends_on:
    cluster: {condition: service_healthy, restart: true}
    nats: {condition: service_healthy}
    jaeger: {condition: service_started}
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
  read_only: true
  cap_drop: [ALL]
  restart: on-failure

x-part-with-api: &part-with-api
  <<: *part
  volumes:
    - passwords:/run/passwords:ro
    - kube:/run/kube:ro

services:
  # etcd, kube-apiserver and kube-controller-manager, with simulated pods. It starts empty every time.
  cluster:
    build: {context: ., dockerfile: infra/Dockerfile, target: cluster}
    command:
      - python
      - -m
      - infra.compose.cluster
      - --listen=0.0.0.0:6443
      - --url=https://cluster:6443
      - --passwords=/run/passwords
      - --kube=/run/kube
      - --host=/run/host
      - --host-url=https://127.0.0.1:6443
      - --host-nats-url=nats://127.0.0.1:4222
    init: true
    ports: ["127.0.0.1:6443:6443"]
    volumes:
      - passwords:/run/passwords
      - kube:/run/kube
      - ./.compose:/run/host
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection('127.0.0.1:6443'.split(':'))"]

  nats:
    image: nats:2.11.17-alpine3.22
    entrypoint: [sh, -ec, '. /run/passwords/nats.env; exec nats-server "$$@"', sh]
    command: [--config=/etc/nats/nats.conf, --addr=0.0.0.0, --port=4222, --http_port=8222, --store_dir=/var/lib/nats]
    environment: {GOMAXPROCS: "1"}
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - passwords:/run/passwords:ro
      - ./infra/deploy/nats.conf:/etc/nats/nats.conf:ro
    depends_on:
      cluster: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:13133/status"]

  watcher:
    <<: *part-with-api
    command: [run, watcher]
    environment: {<<: *settings, TURNOUT_NATS_USER: watcher, KUBECONFIG: /run/kube/config}

  resolve-traffic:
    <<: *part
    command: [run, resolve-traffic]
    environment: {<<: *settings, TURNOUT_NATS_USER: resolve-traffic}

  compute-conditions:
    <<: *part
    command: [run, compute-conditions]
    environment: {<<: *settings, TURNOUT_NATS_USER: compute-conditions}

  patch-virtualservice:
    <<: *part-with-api
    command: [run, patch-virtualservice]
    environment: {<<: *settings, TURNOUT_NATS_USER: patch-virtualservice, KUBECONFIG: /run/kube/config}

  sync-workloads:
    <<: *part-with-api
    command: [run, sync-workloads]
    environment: {<<: *settings, TURNOUT_NATS_USER: sync-workloads, KUBECONFIG: /run/kube/config}

  update-status:
    <<: *part-with-api
    command: [run, update-status]
    environment: {<<: *settings, TURNOUT_NATS_USER: update-status, KUBECONFIG: /run/kube/config}

volumes:
  passwords:
  kube:
