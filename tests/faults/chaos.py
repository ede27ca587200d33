"""The chaos run: real processes under continuous edits and every kind of fault, then a verdict."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from random import Random

import psutil

from infra.local.crds import install_crds
from infra.local.servers import LocalCluster
from shared import kinds
from shared.cluster import Cluster
from shared.message import FUNCTIONS, WATCHER
from tests import manifests
from tests.e2e.kube import Kube
from tests.e2e.pipeline import Pipeline
from tests.faults.collector import Collector
from tests.faults.crds import crds_under_test
from tests.faults.mischief import Mischief
from tests.faults.proxy import Proxy
from tests.faults.recorder import Recorder
from tests.faults.tokens import Token
from tests.faults.users import RolloutUser, RouteUser, ServiceUser
from tests.waiting import until

SETTLE_SECONDS = 30
DRAIN_DELAY = 1.0
# What each namespace holds.
MIX = [RouteUser] * 12 + [ServiceUser] * 3 + [RolloutUser] * 5
EDITS_PER_SECOND = 10
SAMPLE_SECONDS = 5


@dataclass
class Report:
    faults_done: list[str] = field(default_factory=list)
    edits: int = 0
    aborts: int = 0
    fault_seconds: float = 0
    settle_seconds: float = 0
    broken_promises: list[str] = field(default_factory=list)
    # By process: (seconds into the run, resident bytes).
    memory: dict[str, list[tuple[float, int]]] = field(default_factory=dict)


class Chaos:
    """The seed fixes the faults, their order and who edits. Real processes keep their own timing."""

    def __init__(self, directory, resources, deadline, seed, say=lambda text: None):
        self._directory, self._resources, self._deadline = directory, resources, deadline
        self._seed, self._say = seed, say
        self._report = Report()

    def _random(self, purpose):
        return Random(f"{self._seed} {purpose}")

    async def run(self, seconds=0):
        """Whole rounds of faults, at least one, until that much time has passed."""
        async with AsyncExitStack() as stack:
            await self._start(stack)
            await self._populate()
            await self._disturb(seconds)
            await self._settle()
            self._judge()
            # Together, since each waits a while for a collector that is down.
            await asyncio.gather(*(part.stop() for part in self._pipeline.parts))
        return self._report

    async def _start(self, stack):
        enter = stack.enter_async_context
        crds = crds_under_test()
        self._late_crds = [crd for crd in crds if crd["spec"]["group"] == kinds.ROLLOUT.group]
        early = [crd for crd in crds if crd not in self._late_crds]
        local = await enter(LocalCluster(self._directory / "cluster", early, nats=False))
        self._cluster = await enter(Cluster(local.kubeconfig, agent="tests"))
        self._recorder = await enter(Recorder(self._cluster))
        proxy, collector = await enter(Proxy(local, self._directory)), await enter(Collector())
        options = [f"--deadline={self._deadline}s", f"--drain-delay={DRAIN_DELAY}s", "--idle-after=2s"]
        token = Token(Kube(self._cluster, "default"), proxy, self._directory)
        env = {"KUBECONFIG": str(await token.create(local)), **collector.env}
        # The second watcher starts later, so that the veteran leads first.
        parts = [WATCHER, *FUNCTIONS, *FUNCTIONS]
        self._pipeline = await enter(Pipeline(local, self._directory, options, parts, env))
        await self._pipeline.start(WATCHER)
        servers = local, self._pipeline, proxy, collector, token, self._recorder
        self._mischief = Mischief(*servers, self._leader, self._deadline, self._random("faults"))

    async def _leader(self):
        """The living watcher that the Lease names."""
        lease = await Kube(self._cluster, "default").get(kinds.LEASE, "turnout")
        watchers = (part for part in self._pipeline.parts if part.name == WATCHER)
        return next((w for w in watchers if _identity(w) == lease["spec"].get("holderIdentity", "")), None)

    async def _populate(self):
        self._users, self._late_users, self._kubes = [], [], []
        for number in range(self._resources):
            if number % len(MIX) == 0:
                kube = Kube(self._cluster, f"team-{len(self._kubes)}")
                await kube.call("POST", kinds.NAMESPACE.path(), {"metadata": {"name": kube.namespace}})
                for name in ("blue", "green"):
                    spec = manifests.template()["spec"]
                    await kube.create(manifests.manifest(manifests.KNATIVE, "Revision", name, spec))
                self._kubes.append(kube)
            user = MIX[number % len(MIX)](kube, f"app{number}", self._recorder, self._random(number))
            (self._late_users if user.kind == kinds.ROLLOUT else self._users).append(user)
        await _create(self._users)

    async def _add_rollouts(self):
        """Their CRD appears only now, while the others are being edited."""
        await install_crds(self._cluster, self._late_crds)
        await until(self._recorder.watching)
        await _create(self._late_users)
        self._users += self._late_users
        self._say(f"{len(self._users)} resources are serving")

    async def _disturb(self, seconds):
        started, report = time.monotonic(), self._report
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(self._edit()), tasks.create_task(self._sample(started))]
            await self._add_rollouts()
            while not report.faults_done or time.monotonic() - started < seconds:
                for fault in self._mischief.round():
                    self._say(f"{time.monotonic() - started:6.0f} s  {fault.__name__.replace('_', ' ')}")
                    await fault()
                    report.faults_done.append(fault.__name__)
                    self._last_fault = time.monotonic()
                    await asyncio.sleep(0.5)
            async with self._mischief.api_server:
                for task in background:
                    task.cancel()
        report.fault_seconds = self._last_fault - started

    async def _edit(self):
        random = self._random("edits")
        while True:
            pace = asyncio.create_task(asyncio.sleep(1 / EDITS_PER_SECOND))
            async with self._mischief.api_server:
                await random.choice(self._users).edit()
            await pace

    async def _sample(self, started):
        while True:
            for name, part in self._mischief.veterans.items():
                sample = time.monotonic() - started, psutil.Process(part.process.pid).memory_info().rss
                self._report.memory.setdefault(name, []).append(sample)
            await asyncio.sleep(SAMPLE_SECONDS)

    async def _settle(self):
        """Waits on past the limit, to tell slow from stuck."""
        with suppress(AssertionError):
            await until(lambda: _unsettled(self._users), [], timeout=3 * SETTLE_SECONDS)
        self._report.settle_seconds = time.monotonic() - self._last_fault

    def _judge(self):
        report, broken = self._report, self._report.broken_promises
        broken += [user.describe() for user in self._users if not user.settled()]
        broken += [
            f"{part.name} exited" for part in self._pipeline.parts if part.process.returncode is not None
        ]
        for kube in self._kubes:
            monitor = self._recorder.replay(kube, DRAIN_DELAY)
            broken += [f"{kube.namespace} {fault}" for fault in monitor.faults()]
            broken += [fault for user in self._users if user.kube is kube for fault in user.faults(monitor)]
        report.edits = sum(user.edits for user in self._users)
        report.aborts = sum(len(user.aborts) for user in self._users if isinstance(user, RolloutUser))


async def _create(users):
    for user in users:
        await user.create()
    await until(lambda: _unsettled(users), [], timeout=180)


def _unsettled(users):
    return [str(user) for user in users if not user.settled()]


def _identity(watcher):
    """A log goes on across restarts, so the last start counts."""
    starts = watcher.logs("started")
    return starts[-1]["identity"] if starts and starts[-1]["pid"] == watcher.process.pid else None
