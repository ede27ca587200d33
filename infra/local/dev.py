"""The dev cluster with the whole pipeline running on it."""

import asyncio
import shlex
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import uvloop
from msgspec.structs import replace

from infra import runner
from infra.crds import own_crds
from infra.local import programs
from infra.local.istio import stand_in_crds
from infra.local.process import write_private
from infra.local.servers import LocalCluster
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError
from shared.kinds import GATEWAY, NAMESPACE
from shared.logs import start_logging
from shared.message import FUNCTIONS, WATCHER
from shared.settings import Nats, Policy, Settings
from shared.tracing import start_tracing

SIMULATED = (
    "The API server, etcd, the controller manager and NATS are real. Pods are simulated: no container runs."
)


@asynccontextmanager
async def running(directory: Path, settings: Settings) -> AsyncIterator[LocalCluster]:
    async with (
        LocalCluster(directory, [*own_crds(), *stand_in_crds()]) as local,
        asyncio.TaskGroup() as tasks,
    ):
        await _make_what_settings_name(local, settings)
        stop = asyncio.Event()
        here = replace(settings, kubeconfig=str(local.kubeconfig), nats=Nats(local.nats_url))
        pipeline = tasks.create_task(runner.run([WATCHER, *FUNCTIONS], here, stop))
        try:
            yield local
        finally:
            stop.set()
            await asyncio.wait([pipeline])


async def _make_what_settings_name(local: LocalCluster, settings: Settings) -> None:
    policy: Policy = settings.policy
    gateways = [gateway.split("/") for gateway in (policy.gateway, policy.local_gateway) if gateway]
    async with Cluster(local.kubeconfig, agent="dev") as cluster:
        for namespace in {policy.namespace, settings.lease_namespace, *(g[0] for g in gateways)} - {""}:
            try:
                await cluster.request("POST", NAMESPACE.path(), {"metadata": {"name": namespace}})
            except ApiError as error:
                if error.status != 409:
                    raise
        for namespace, name in gateways:
            body = {
                "apiVersion": GATEWAY.api_version,
                "kind": GATEWAY.name,
                "metadata": {"name": name},
                "spec": {},
            }
            await cluster.request("POST", GATEWAY.path(namespace), body)


def until_interrupted(work: Callable[[], Coroutine[Any, Any, None]]) -> bool:
    """Run `work`, and let it clean up after SIGINT or SIGTERM. Returns whether it ran to its end."""

    async def main() -> bool:
        task = asyncio.create_task(work())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task
        return not task.cancelled()

    provider = start_tracing("turnout")
    try:
        return uvloop.run(main())
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    finally:
        runner.flush(provider)


def _kubectl_on_path() -> str:
    """A line for a shell whose user has no kubectl. The cluster is of use without one, too."""
    if shutil.which("kubectl"):
        return ""
    try:
        folder = programs.find("kubectl")["kubectl"].parent
    except SetupError as error:
        print(f"warning: {error}", file=sys.stderr)
        return ""
    return f'export PATH="$PATH":{shlex.quote(str(folder))}\n'


def develop(directory: Path, settings: Settings) -> None:
    async def serve() -> None:
        path = await asyncio.to_thread(_kubectl_on_path)
        async with running(directory, settings) as local:
            exports = "".join(f"export {k}={shlex.quote(v)}\n" for k, v in local.env.items())
            variables = write_private(directory / "env", exports + path)
            print(f"{SIMULATED}\nIn another shell:\n\n    . {shlex.quote(str(variables.absolute()))}\n")
            print("Press Ctrl-C to stop.", flush=True)
            await asyncio.Event().wait()

    start_logging(settings.log_level)
    until_interrupted(serve)
