"""Fresh servers for one run, the driver's client, and the meters for CPU and writes."""

import asyncio
import functools
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import psutil
from prometheus_client.parser import text_string_to_metric_families

from infra.crds import own_crds
from infra.local.crds import read_crds
from infra.local.istio import stand_in_crds
from infra.local.process import Process, free_port
from infra.local.servers import LocalCluster
from shared import kinds
from shared.cluster import Cluster
from tests import manifests
from tests.benchmarks.tracker import Object, Tracker

DOMAIN, GATEWAY, LOCAL_GATEWAY = "example.com", "istio-system/public", "istio-system/local"
DRIVER_CONCURRENCY = 32

_SERVERS = {"kube-apiserver": "API server", "etcd": "etcd", "kube-controller-manager": "controller manager"}
_WRITE_VERBS = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}
# Leases are heartbeats. The API server writes the rest itself, such as an IPAddress for each Service.
_UNCOUNTED = {"leases", "ipaddresses", "servicecidrs", "flowschemas", "prioritylevelconfigurations"}

metadata_of = msgspec.json.Decoder(Object).decode


@functools.cache
def _crds():
    upstream = os.environ.get("TURNOUT_TEST_CRDS")
    return read_crds(upstream) if upstream else [*own_crds(), *stand_in_crds()]


def samples(exposition, name):
    """One metric's samples. Parsing all that an API server exposes would take a second."""
    lines = "".join(
        line for line in exposition.splitlines(True) if line.startswith((f"{name}{{", f"{name} "))
    )
    return [sample for family in text_string_to_metric_families(lines) for sample in family.samples]


async def for_each(items, act):
    """Act on the items in order, a fixed number at a time."""
    remaining = iter(items)

    async def work():
        for item in remaining:
            await act(item)

    await asyncio.gather(*(work() for _ in range(min(DRIVER_CONCURRENCY, len(items)))))


async def timed(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


@dataclass
class Cost:
    seconds: float = 0
    cpu: dict[str, float] = field(default_factory=dict)
    writes: Counter = field(default_factory=Counter)


class Stage:
    """Use through `fresh_stage`."""

    def __init__(self, options, local, cluster, stack, tasks):
        self.options, self.local, self.cluster, self.stack = options, local, cluster, stack
        self._tasks = tasks
        self._own_writes = Counter()
        self._metered, self._spent_metering = {}, 0
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                program, *arguments = child.cmdline()
                if Path(program).name in _SERVERS and f"{local.directory}/" in " ".join(arguments):
                    self.meter(_SERVERS[Path(program).name], child.pid)

    def meter(self, name, *pids):
        """Count the CPU of these processes and their children under this name."""
        self._metered[name] = [psutil.Process(pid) for pid in pids]

    def cpu(self):
        started = time.process_time()
        spent = Counter(driver=started - self._spent_metering)
        for name, processes in self._metered.items():
            for process in processes:
                spent[name] += sum(sum(p.cpu_times()[:2]) for p in (process, *process.children(True)))
        self._spent_metering += time.process_time() - started
        return spent

    def cpu_since(self, before):
        return {name: spent - before[name] for name, spent in self.cpu().items()}

    async def _writes(self):
        """By everyone but the driver, refused ones included. The API server counts these for any client."""
        exposition = (await self.cluster.request("GET", "/metrics")).decode()
        counts = Counter()
        for _, labels, value, *_ in samples(exposition, "apiserver_request_total"):
            if labels["verb"] in _WRITE_VERBS and labels["resource"] not in _UNCOUNTED:
                counts[labels["resource"]] += int(value)
        return counts - self._own_writes

    async def settled_writes(self):
        """Wait until nobody is writing, and return the count so far for each resource."""
        earlier, counts = None, await self._writes()
        while counts != earlier:
            await asyncio.sleep(0.3)
            earlier, counts = counts, await self._writes()
        return counts

    async def measure(self, work):
        """Time and CPU stop when `work` returns. Writes that trail it are still counted."""
        writes, cpu = await self.settled_writes(), self.cpu()
        seconds = await timed(work)
        return Cost(seconds, self.cpu_since(cpu), await self.settled_writes() - writes)

    async def _write(self, method, kind, path, body):
        self._own_writes[kind.plural] += 1
        return metadata_of(await self.cluster.request(method, path, body, timeout=120)).metadata

    async def create(self, namespace, obj):
        """Create it, then write its status if it has one. Returns its metadata."""
        kind = kinds.kind_of(obj["apiVersion"], obj["kind"])
        body = {key: value for key, value in obj.items() if key != "status"}
        made = await self._write("POST", kind, kind.path(namespace), body)
        if "status" in obj:
            return await self.patch(kind, namespace, made.name, {"status": obj["status"]}, "status")
        return made

    async def patch(self, kind, namespace, name, patch, subresource=""):
        return await self._write("PATCH", kind, kind.path(namespace, name, subresource), patch)

    async def create_namespace(self, name):
        await self.create("", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def background(self, work):
        """Run until the stage closes. If it fails, so does the run."""
        task = self._tasks.create_task(work)
        self.stack.callback(task.cancel)

    def track(self, kind, namespace, shape):
        tracker = Tracker(self.cluster, kind, namespace, shape)
        self.background(tracker.follow())
        return tracker

    async def serve(self, server, *arguments):
        """Start one of the servers in `loopback`, and return its port."""
        port = free_port()
        command = ["-m", "tests.benchmarks.loopback", server, str(port), *map(str, arguments)]
        process = Process(Path(sys.executable), command, self.local.directory / f"{server}.log")
        process.start()
        self.stack.callback(process.stop)

        async def listening():
            return "listening" in process.output()

        await process.until(listening)
        self.meter(server, process.pid)
        return port


def gateways():
    return [manifests.gateway(*reversed(gateway.split("/"))) for gateway in (GATEWAY, LOCAL_GATEWAY)]


def local_gateway(options):
    return "" if options.mesh_only else LOCAL_GATEWAY


@asynccontextmanager
async def fresh_stage(options, pods=False, audit=False):
    """With `pods`, the controller manager runs too, and the driver hosts the simulated kubelet."""
    directory = tempfile.mkdtemp(prefix="run-", dir=options.directory)
    async with (
        LocalCluster(directory, _crds(), controllers=pods, kubelet=pods, nats=False, audit=audit) as local,
        Cluster(local.kubeconfig, agent="benchmark") as cluster,
        asyncio.TaskGroup() as tasks,
        AsyncExitStack() as stack,
    ):
        stage = Stage(options, local, cluster, stack, tasks)
        namespace = GATEWAY.partition("/")[0]
        await stage.create_namespace(namespace)
        for gateway in gateways():
            await stage.create(namespace, gateway)
        yield stage
