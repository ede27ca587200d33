"""The `cluster` service: the dev cluster with an example in it, and credentials for everyone else."""

import asyncio
import os
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import structlog
import typer
import yaml

from infra.compose.passwords import EXPLAIN, USERS, new_password, server_environment
from infra.compose.relay import relay
from infra.crds import own_crds
from infra.local.istio import stand_in_crds
from infra.local.process import write_private
from infra.local.servers import LocalCluster
from shared import kinds
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError

_INFRA = Path(__file__).parents[1]
_MANIFESTS = {
    "istio-system": _INFRA / "deploy/gateways/gateways.yaml",
    "default": _INFRA / "examples/service.yaml",
}

log = structlog.get_logger()


def main(
    listen: Annotated[str, typer.Option(help="Where to serve the API, as HOST:PORT.")],
    url: Annotated[str, typer.Option(help="The API, as other containers reach it.")],
    passwords: Annotated[Path, typer.Option(help="The volume for NATS passwords.")],
    kube: Annotated[Path, typer.Option(help="The volume for the containers' kubeconfig.")],
    host: Annotated[Path, typer.Option(help="The host's folder, for its kubeconfig and variables.")],
    host_url: Annotated[str, typer.Option(help="The API, as the host reaches it.")],
    host_nats_url: Annotated[str, typer.Option(help="NATS, as the host reaches it.")],
) -> None:
    async def serve(scratch: str) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with LocalCluster(scratch, [*own_crds(), *stand_in_crds()], nats=False) as local:
            await _add_example(local)
            _share(kube / "config", _kubeconfig(local, url))
            _leave_for_host(host / "kubeconfig", _kubeconfig(local, host_url))
            # Last, because the health check takes an open port to mean that all is ready.
            with closing(await relay(listen, local.api_url.removeprefix("https://"))):
                log.info("ready; pods are simulated, and no container runs")
                await stop.wait()

    variables = {
        "NATS_URL": host_nats_url,
        "TURNOUT_NATS_USER": EXPLAIN,
        "TURNOUT_NATS_PASSWORD": _keep_passwords(passwords)[EXPLAIN],
    }
    _leave_for_host(host / "env", _exports(variables))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(serve(scratch))


def _keep_passwords(folder: Path) -> dict[str, str]:
    """Those of an earlier start are kept, since NATS may still be running with them."""
    for user in USERS:
        if not (folder / user).exists():
            _share(folder / user, new_password())
    passwords = {user: (folder / user).read_text() for user in USERS}
    _share(folder / "nats.env", _exports(server_environment(passwords)))
    return passwords


async def _add_example(local: LocalCluster) -> None:
    async with Cluster(local.kubeconfig, agent="dev-cluster") as cluster:
        await cluster.request("POST", kinds.NAMESPACE.path(), {"metadata": {"name": "istio-system"}})
        for namespace, path in _MANIFESTS.items():
            for manifest in yaml.safe_load_all(path.read_bytes()):
                kind = kinds.kind_of(manifest["apiVersion"], manifest["kind"])
                assert kind, f"{path} holds a kind that turnout does not know"
                await cluster.request("POST", kind.path(namespace), manifest)


def _kubeconfig(local: LocalCluster, url: str) -> str:
    config = yaml.safe_load(local.kubeconfig.read_bytes())
    config["clusters"][0]["cluster"] |= {"server": url, "tls-server-name": "localhost"}
    return yaml.safe_dump(config)


def _exports(variables: dict[str, str]) -> str:
    return "".join(f"export {name}={value}\n" for name, value in variables.items())


def _share(path: Path, text: str) -> None:
    """Readable by any user of a container that mounts the volume."""
    write_private(path, text).chmod(0o644)


def _leave_for_host(path: Path, text: str) -> None:
    """Readable only by whoever owns the folder, which is the owner of the checkout."""
    os.chown(write_private(path, text), path.parent.stat().st_uid, -1)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (SetupError, ApiError) as error:
        sys.exit(f"error: {error}")
