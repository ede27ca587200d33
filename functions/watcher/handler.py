"""The watcher process: stand by, lead a term when elected, and hand over cleanly when stopped."""

import asyncio
import gc
import os
import socket
import uuid
from typing import get_args

import msgspec
import structlog

from functions.watcher.election import Election, lease_name
from functions.watcher.term import Term
from shared import metrics
from shared.bus import DONE, Bus, Delivery
from shared.cluster import Cluster
from shared.kinds import RECONCILED
from shared.message import WATCHER, Done, Outcome
from shared.settings import Settings
from shared.worker import read, start_counting_drops

log = structlog.get_logger()

_decode_done = msgspec.json.Decoder(Done).decode


class Watcher:
    """A standby caches nothing. It lists when elected, so it sees all that the last leader wrote."""

    def __init__(self, settings: Settings, cluster: Cluster, bus: Bus) -> None:
        self._settings, self._cluster, self._bus = settings, cluster, bus
        policy = settings.policy
        self._news, self._stopping = asyncio.Event(), False
        self._identity = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._election = Election(
            cluster,
            settings.lease_namespace or policy.namespace or cluster.namespace,
            lease_name(policy.instance_id),
            self._identity,
            policy.deadline,
            self._on_election,
        )
        self._term: Term | None = None
        bus.on_reconnect.append(lambda: self._term.reconnected() if self._term else None)
        start_counting_drops(WATCHER)
        for kind in RECONCILED:
            for outcome in get_args(Outcome):
                metrics.RECONCILES.labels(kind.id, outcome)

    def stop(self) -> None:
        self._stopping = True
        self._news.set()

    def unready(self) -> str:
        if not self._bus.connected:
            return "not connected to NATS"
        return self._election.error or (self._term.unready() if self._term else "")

    def _on_election(self) -> None:
        self._news.set()
        if self._term:
            self._term.wake()

    async def run(self) -> None:
        await self._bus.subscribe(DONE, self._on_done)
        log.info("started", part=WATCHER, identity=self._identity, pid=os.getpid())
        async with asyncio.TaskGroup() as tasks:
            electing = tasks.create_task(self._election.run())
            while not self._stopping:
                await (self._lead(tasks) if self._election.holding else self._next_news())
            electing.cancel()
        await self._election.release()

    async def _next_news(self) -> None:
        await self._news.wait()
        self._news.clear()

    async def _lead(self, tasks: asyncio.TaskGroup) -> None:
        election, number = self._election, self._election.term

        def in_office() -> bool:
            return election.holding and election.term == number

        log.info("leading")
        metrics.LEADER.set(1)
        self._term = Term(
            self._settings, self._cluster, self._bus, lambda: in_office() and election.may_publish
        )
        leading = tasks.create_task(self._term.run())
        while in_office() and not self._stopping:
            await self._next_news()
        if in_office():
            self._term.drain()
            await self._term.drained.wait()
        leading.cancel()
        self._term = None
        # Or the next term would build its cache beside this one's.
        leading.add_done_callback(lambda _: asyncio.get_running_loop().call_later(1, gc.collect))
        metrics.LEADER.set(0)
        metrics.IN_FLIGHT.set(0)
        for gauge in (metrics.HELD, metrics.SERVING, metrics.QUEUE_DEPTH):
            gauge.clear()
        log.info("no longer leading")

    async def _on_done(self, delivery: Delivery) -> None:
        if self._term and (done := read(delivery, _decode_done, WATCHER)):
            await self._term.finish(done)
