#!/bin/sh
# Usage: prepare.sh [NAMESPACE]
# Makes the namespace, the NATS passwords and a certificate for NATS, in kubectl's current cluster.
# Whatever exists already is kept, so it is safe to run again.
set -eu

namespace=${1:-turnout-system}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

absent() {
  found=$(kubectl --namespace "$namespace" get "$1" --ignore-not-found --output name) || exit
  [ -z "$found" ]
}

if absent "namespace/$namespace"; then
  kubectl create namespace "$namespace"
  kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
fi

if absent secret/turnout-nats-passwords; then
  for user in WATCHER RESOLVE_TRAFFIC COMPUTE_CONDITIONS PATCH_VIRTUALSERVICE SYNC_WORKLOADS UPDATE_STATUS EXPLAIN; do
    random=$(openssl rand -hex 24)
    # NATS would read a leading digit as the start of a number.
    echo "${user}_PASSWORD=p$random"
  done >"$scratch/passwords"
  kubectl --namespace "$namespace" create secret generic turnout-nats-passwords --from-env-file "$scratch/passwords"
fi

if absent secret/turnout-nats-tls; then
  # It is its own authority. The loopback names are for `kubectl port-forward`.
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 -subj /CN=turnout-nats \
    -addext subjectAltName=DNS:turnout-nats,DNS:localhost,IP:127.0.0.1 \
    -keyout "$scratch/tls.key" -out "$scratch/tls.crt"
  kubectl --namespace "$namespace" create secret generic turnout-nats-tls --type kubernetes.io/tls \
    --from-file "$scratch/tls.key" --from-file "$scratch/tls.crt" --from-file "ca.crt=$scratch/tls.crt"
fi
