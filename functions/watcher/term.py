"""One term as leader: the scheduler, joined to the API server and the bus."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
from opentelemetry.trace import Span

from functions.watcher import reporting
from functions.watcher.reflector import Reflector
from functions.watcher.scheduler import Flight, Read, Scheduler
from shared import metrics, nesting, tracing
from shared.bus import Bus, BusError, history_subject, subject
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import KINDS, RECONCILED, Kind
from shared.message import FUNCTIONS, RESOLVE_TRAFFIC, WATCHER, Done
from shared.settings import Settings
from shared.worker import drop

UPKEEP_SECONDS = 5.0

log = structlog.get_logger()


def _being_cancelled() -> bool:
    """The NATS client swallows a cancellation that arrives together with a reply, or during a flush."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


class Term:
    def __init__(
        self, settings: Settings, cluster: Cluster, bus: Bus, may_publish: Callable[[], bool]
    ) -> None:
        self._cluster, self._bus, self._may_publish = cluster, bus, may_publish
        self._scheduler = Scheduler(settings.policy, settings.max_in_flight, uuid.uuid4().hex[:12])
        self._wake, self._upkeep_due = asyncio.Event(), asyncio.Event()
        self._reflectors = [Reflector(k, cluster, self._scheduler, self.wake) for k in self._scheduler.kinds]
        self._spans: dict[str, Span] = {}
        self._queues_problem = "the queues are not made yet"
        self._left_alone: dict[Kind, str] | None = None
        self._draining = False
        self.drained = asyncio.Event()

    def wake(self) -> None:
        self._wake.set()

    def reconnected(self) -> None:
        self._queues_problem = "NATS may have lost the queues"
        self._upkeep_due.set()

    def drain(self) -> None:
        """Issue nothing more, and set `drained` once nothing is in flight."""
        self._draining = True
        self.wake()

    def unready(self) -> str:
        if failing := [reflector.error for reflector in self._reflectors if reflector.error]:
            return failing[0]
        if waiting := self._scheduler.unsynced():
            return "still listing " + ", ".join(kind.plural for kind in waiting)
        return self._queues_problem

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors:
                tasks.create_task(reflector.run())
            tasks.create_task(self._keep_up())
            while not _being_cancelled():
                self._wake.clear()
                await self._turn(tasks)
                # Capped, since alarms are in wall time and the clock may be set.
                delay = min(self._scheduler.next_alarm() - time.time(), UPKEEP_SECONDS)
                alarm = asyncio.get_running_loop().call_later(max(delay, 0.01), self.wake)
                await self._wake.wait()
                alarm.cancel()
            raise asyncio.CancelledError

    async def _turn(self, tasks: asyncio.TaskGroup) -> None:
        scheduler, now = self._scheduler, time.time()
        for done in scheduler.expired(now):
            await self.finish(done)
        for read in scheduler.reads(now):
            tasks.create_task(self._read(read))
        if scheduler.synced and self._left_alone is None:
            self._report_state()
        if self._draining:
            if not scheduler.flights:
                self.drained.set()
        # `now` was read first, so a freeze after this check cannot stretch a deadline past the Lease.
        elif self._may_publish() and self._bus.connected and not self._queues_problem:
            flights = scheduler.issue(now)
            self._spans.update((flight.message.id, reporting.begin(flight)) for flight in flights)
            for flight in flights:
                await self._publish(flight)

    async def _publish(self, flight: Flight) -> None:
        headers = tracing.headers_for(self._spans[flight.message.id])
        try:
            await self._bus.publish(subject(RESOLVE_TRAFFIC), msgspec.json.encode(flight.message), headers)
        except BusError as error:
            drop(WATCHER, "unsent", f"{flight.message.key}: {error}")

    async def finish(self, done: Done) -> None:
        now = time.time()
        if flight := self._scheduler.finish(done, now):
            self.wake()
            if record := reporting.end(flight, done, self._spans.pop(done.id), now):
                with suppress(BusError):
                    await self._bus.publish(history_subject(flight.message.key), record, {})

    async def _read(self, read: Read) -> None:
        try:
            document = await self._cluster.request("GET", KINDS[read.key.kind].path(*read.key[1:]), timeout=5)
            self._scheduler.read(read, nesting.readable(document), time.time())
        except ApiError as error:
            if error.status == 404:
                self._scheduler.read(read, None, time.time())
            else:
                self._scheduler.read_failed(read, time.time())
        self.wake()

    async def _keep_up(self) -> None:
        """A lost queue looks like an idle one, so ask after each of them, and make what is missing."""
        while not _being_cancelled():
            self._upkeep_due.clear()
            try:
                if self._queues_problem:
                    await self._bus.declare(self._scheduler.policy.deadline)
                    self._queues_problem = ""
                    self.wake()
                for function in FUNCTIONS:
                    metrics.QUEUE_DEPTH.labels(function).set(await self._bus.backlog(function))
            except BusError as error:
                if str(error) != self._queues_problem:
                    log.warning("no queues", error=str(error))
                self._queues_problem = str(error)
            if self._scheduler.synced:
                self._report_state()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5 if self._queues_problem else UPKEEP_SECONDS):
                    await self._upkeep_due.wait()

    def _report_state(self) -> None:
        scheduler = self._scheduler
        left_alone, serving = scheduler.left_alone(), scheduler.serving()
        if left_alone != self._left_alone:
            self._left_alone = left_alone
            log.info("serving", kinds=[kind.name for kind in serving])
            for kind, reason in left_alone.items():
                log.warning("not serving", kind=kind.name, reason=reason)
        held = Counter(key.kind for key in scheduler.held)
        for kind in RECONCILED:
            metrics.HELD.labels(kind.id).set(held[kind.id])
            metrics.SERVING.labels(kind.id).set(kind in serving)
        metrics.QUEUE_DEPTH.labels("watcher").set(len(scheduler.backlog))
        metrics.IN_FLIGHT.set(len(scheduler.flights))
