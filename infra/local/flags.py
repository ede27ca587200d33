"""The command lines of etcd, the API server and the controller manager."""

import subprocess
from pathlib import Path

from infra.local.credentials import Credentials
from infra.local.process import LOOPBACK, free_port

CONTROLLERS = ("deployment", "replicaset", "garbagecollector", "namespace", "resourcequota")


def etcd(program: Path, url: str, data: Path, credentials: Credentials) -> list[str]:
    peer = f"https://{LOOPBACK}:{free_port()}"
    flags = [
        f"--data-dir={data}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--logger=zap",
        # A lone member still waits out an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ]
    for side in ("", "peer-"):
        flags += [
            f"--{side}cert-file={credentials.etcd}",
            f"--{side}key-file={credentials.etcd}",
            f"--{side}trusted-ca-file={credentials.ca}",
            f"--{side}client-cert-auth",
        ]
    # Some versions have this flag without listing it in their help.
    if subprocess.run([program, "--unsafe-no-fsync", "--version"], capture_output=True).returncode == 0:
        flags.append("--unsafe-no-fsync")
    return flags


def api_server(port: int, etcd_url: str, credentials: Credentials) -> list[str]:
    return [
        f"--bind-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--tls-cert-file={credentials.api_server}",
        f"--tls-private-key-file={credentials.api_server}",
        f"--etcd-servers={etcd_url}",
        f"--etcd-cafile={credentials.ca}",
        f"--etcd-certfile={credentials.api_server}",
        f"--etcd-keyfile={credentials.api_server}",
        "--anonymous-auth=false",
        f"--token-auth-file={credentials.tokens}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.signing_key}",
        f"--service-account-signing-key-file={credentials.signing_key}",
        "--service-cluster-ip-range=10.96.0.0/16",
        # A loopback address may be advertised only if it is never published as an endpoint.
        f"--advertise-address={LOOPBACK}",
        "--endpoint-reconciler-type=none",
        # Streaming lists need a newer etcd, and while they are on, every watch with no version fails.
        "--feature-gates=WatchList=false",
        # No container runs, so no pod needs a token, nor an account to wait for.
        "--disable-admission-plugins=ServiceAccount",
        # Some distributions turn this on, and turnout's roles must be enough there too.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    ]


def controller_manager(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(CONTROLLERS)}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=2000",
        "--kube-api-burst=4000",
        # By default it creates a folder under /usr/libexec.
        f"--flex-volume-plugin-dir={kubeconfig.parent / 'volume-plugins'}",
    ]
