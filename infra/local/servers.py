"""The dev cluster: real etcd, kube-apiserver, kube-controller-manager and nats-server, on loopback."""

import asyncio
import fcntl
import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from infra.local import audit, flags, programs
from infra.local.crds import install_crds
from infra.local.credentials import Credentials
from infra.local.kubelet import AGENT, Kubelet
from infra.local.nats_server import Nats
from infra.local.process import LOOPBACK, Process, free_port
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError

__all__ = ["LocalCluster", "Nats"]


class LocalCluster:
    """Use as `async with LocalCluster(directory) as local`. Every run starts empty.

    `kubeconfig` appears once everything is ready. Logs stay in `directory` until the next run.
    """

    ca_file: Path
    api_server: Process
    controller_manager: Process
    kubelet: Kubelet
    nats: Nats

    def __init__(
        self,
        directory: str | Path,
        crds: Sequence[dict[str, Any]] = (),
        *,
        controllers: bool = True,
        kubelet: bool = True,
        nats: bool = True,
        nats_config: Path | None = None,
        nats_env: Mapping[str, str] | None = None,
        audit: bool = False,
    ) -> None:
        self.directory = Path(directory).absolute()
        self._state = self.directory / "turnout-servers"
        self._crds = crds
        self._with_controllers, self._with_kubelet, self._with_nats = controllers, kubelet, nats
        self._with_audit = audit
        self._api_port = free_port()
        self._stack = AsyncExitStack()
        self.kubeconfig = self.directory / "kubeconfig"
        self.audit_log = self._state / "audit.log"
        self.api_url = f"https://{LOOPBACK}:{self._api_port}"
        self.env = {"KUBECONFIG": str(self.kubeconfig)}
        if nats:
            self.nats = Nats(self._state, nats_config, nats_env)
            self.env["NATS_URL"] = self.nats.url

    @property
    def nats_url(self) -> str:
        return self.nats.url

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def kubeconfig_for(self, token: str | Path, path: Path, server: str | None = None) -> Path:
        """Write a kubeconfig for a token, or for a file that holds one. `server` may be a proxy."""
        return self._credentials.write_kubeconfig(path, server or self.api_url, token)

    async def restart_api_server(self) -> None:
        """Kill the API server, and return once its successor is ready on the same port and data.

        The controller manager is replaced too. Left running, it waits twice as long after each restart
        before it watches again, up to a minute, and meanwhile no Deployment gets pods.
        """
        self.api_server.stop()
        self.api_server.start()
        await self.api_server.until(self._api_ready)
        if self._with_controllers:
            self.controller_manager.stop()
            self.controller_manager.start()
            await self._controllers_ready()

    async def restart_nats(self) -> None:
        """Kill NATS, and return once its successor is ready on the same port with an empty store."""
        await self.nats.restart()

    def writes(self, agent: str = "turnout") -> list[audit.Write]:
        """Every write by that user agent, oldest first. One is logged just after it is answered."""
        if not self._with_audit:
            raise SetupError("Writes are recorded only by LocalCluster(audit=True)")
        return audit.read(self.audit_log, agent)

    async def _start(self) -> None:
        self._claim_directory()
        names = ["etcd", "kube-apiserver"]
        names += ["kube-controller-manager"] if self._with_controllers else []
        names += ["nats-server"] if self._with_nats else []
        self._programs = await asyncio.to_thread(programs.find, *names)
        self._credentials = Credentials(self._state)
        self.ca_file, self.admin_token = self._credentials.ca, self._credentials.admin_token
        admin = self.kubeconfig_for(self.admin_token, self._state / "kubeconfig")

        self._start_api_server()
        if self._with_nats:
            await self._stack.enter_async_context(self.nats)
        self._cluster = await self._stack.enter_async_context(Cluster(admin, agent="dev-cluster"))
        await self.api_server.until(self._api_ready)
        # The garbage collector looks for new kinds only every 30 s, so the CRDs go first.
        await install_crds(self._cluster, self._crds)
        if self._with_controllers:
            arguments = flags.controller_manager(admin)
            self.controller_manager = self._spawn("kube-controller-manager", arguments)
            await self._controllers_ready()
        if self._with_kubelet:
            cluster = await self._stack.enter_async_context(Cluster(admin, agent=AGENT))
            self.kubelet = await self._stack.enter_async_context(Kubelet(cluster))
        self.kubeconfig_for(self.admin_token, self.kubeconfig)

    def _claim_directory(self) -> None:
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            lock = self._stack.enter_context(self._state.with_suffix(".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.kubeconfig.unlink(missing_ok=True)
            shutil.rmtree(self._state, ignore_errors=True)
            self._state.mkdir(mode=0o700)
        except BlockingIOError as error:
            raise SetupError(f"Another dev cluster is running in {self.directory}") from error
        except OSError as error:
            raise SetupError(f"Cannot keep the dev cluster in {self.directory}: {error}") from error

    def _spawn(self, name: str, arguments: list[str]) -> Process:
        # Collecting garbage less often trades some memory for a quicker start.
        process = Process(self._programs[name], arguments, self._state / f"{name}.log", {"GOGC": "300"})
        process.start()
        self._stack.callback(process.stop)
        return process

    def _start_api_server(self) -> None:
        """Start it together with etcd, which it waits for."""
        url, data = f"https://{LOOPBACK}:{free_port()}", self._state / "etcd"
        self._stack.callback(shutil.rmtree, data, ignore_errors=True)
        self._etcd = self._spawn("etcd", flags.etcd(self._programs["etcd"], url, data, self._credentials))
        arguments = flags.api_server(self._api_port, url, self._credentials)
        if self._with_audit:
            arguments += audit.flags(self.audit_log, self._state / "audit-policy.json")
        self.api_server = self._spawn("kube-apiserver", arguments)

    async def _api_ready(self) -> bool:
        self._etcd.check()  # If etcd is the cause, its log is the one to show.
        return await self._answer("/readyz") == await self._answer("/api/v1/namespaces/default") == 200

    async def _controllers_ready(self) -> None:
        """With no port to probe, the sign of life is that an orphan gets collected."""
        path = "/api/v1/namespaces/default/configmaps"
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": str(uuid.uuid4())}
        await self._cluster.request(
            "POST", path, {"metadata": {"name": "orphan", "ownerReferences": [owner]}}
        )

        async def collected() -> bool:
            return await self._answer(f"{path}/orphan") == 404

        await self.controller_manager.until(collected)

    async def _answer(self, path: str) -> int:
        try:
            await self._cluster.request("GET", path, timeout=2)
        except ApiError as error:
            return error.status
        return 200
