"""Runs parts of the pipeline in this process, until it is told to stop."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Protocol

import structlog
import uvloop
from opentelemetry.sdk.trace import TracerProvider

from infra.pipeline import HANDLERS, PURE
from shared.bus import Bus
from shared.errors import SetupError
from shared.logs import start_logging
from shared.message import WATCHER
from shared.settings import Settings
from shared.tracing import start_tracing
from shared.worker import Worker
from shared.writes import Api, Write

# How long a trace collector that is down may delay the exit.
FLUSH_SECONDS = 3
COLLECT_SECONDS, COLLECT_GROWTH = 10, 1.03

log = structlog.get_logger()


class Part(Protocol):
    async def run(self) -> None: ...

    def stop(self) -> None:
        """Make `run` finish the work in hand and return."""

    def unready(self) -> str:
        """What keeps it from working, or "" if nothing does."""


class _NoApi:
    async def write(self, write: Write, deadline: float) -> str:
        raise PermissionError("this function does not write")


def run_until_signalled(names: Sequence[str], settings: Settings) -> None:
    start_logging(settings.log_level)
    provider = start_tracing("turnout" if len(names) > 1 else f"turnout-{names[0]}")

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        collecting = asyncio.create_task(collect_garbage())
        await run(names, settings, stop)
        collecting.cancel()

    try:
        uvloop.run(main())
    finally:
        flush(provider)


async def collect_garbage() -> None:
    """Whenever the heap has grown, since Python's own rule suits neither part.

    A watcher would walk its whole cache again and again while it lists. A worker keeps so little that
    the cycles of failed span exports would pile up for a long time.
    """
    gc.set_threshold(20_000, 20, 100)
    kept = 0
    while True:
        await asyncio.sleep(COLLECT_SECONDS)
        kept = min(kept, blocks := sys.getallocatedblocks())
        if blocks > kept * COLLECT_GROWTH:
            gc.collect()
            kept = sys.getallocatedblocks()


def flush(provider: TracerProvider) -> None:
    """Send the last spans. On a thread, because `shutdown` may wait 30 s for a collector that is down."""
    flushing = threading.Thread(target=provider.shutdown, daemon=True)
    flushing.start()
    flushing.join(FLUSH_SECONDS)


async def run(names: Sequence[str], settings: Settings, stop: asyncio.Event) -> None:
    parts: dict[str, Part] = {}

    def unready() -> dict[str, str]:
        reasons = {
            name: parts[name].unready() if name in parts else "not connected to NATS" for name in names
        }
        return {name: reason for name, reason in reasons.items() if reason}

    async with AsyncExitStack() as stack:
        if settings.listen:
            from infra.health import serving

            await stack.enter_async_context(serving(settings.listen, unready))
        bus = Bus(settings.nats, names[0] if len(names) == 1 else "all")
        stopped = asyncio.create_task(stop.wait())
        starting = asyncio.create_task(_start(names, settings, bus, stack))
        await asyncio.wait([stopped, starting], return_when=asyncio.FIRST_COMPLETED)
        if not starting.done():
            # More than once if need be, since the NATS client may swallow a cancellation.
            while starting.cancel():
                await asyncio.wait([starting], timeout=0.1)
            return
        parts |= starting.result()
        running = {name: asyncio.create_task(part.run()) for name, part in parts.items()}
        closed = asyncio.create_task(bus.closed.wait())
        await asyncio.wait([stopped, closed, *running.values()], return_when=asyncio.FIRST_COMPLETED)
        if closed.done():
            raise SetupError("NATS closed the connection for good; the log above says why.")
        for task in (task for task in running.values() if task.done()):
            task.result()
        log.info("stopping", pid=os.getpid())
        # In pipeline order, so that the functions are still there for what the watcher has in flight.
        for name, part in parts.items():
            part.stop()
            await running[name]
        closed.cancel()


async def _start(
    names: Sequence[str], settings: Settings, bus: Bus, stack: AsyncExitStack
) -> dict[str, Part]:
    parts: dict[str, Part] = {}
    api: Api = _NoApi()
    # The Kubernetes client takes half a second to import, so only those that need it do.
    if any(name not in PURE for name in names):
        from shared.cluster import Cluster
        from shared.cluster_writer import ClusterWriter

        cluster = await stack.enter_async_context(Cluster(settings.kubeconfig))
        api = ClusterWriter(cluster)
    await stack.enter_async_context(bus)
    for name in names:
        if name == WATCHER:
            from functions.watcher.handler import Watcher

            parts[name] = Watcher(settings, cluster, bus)
        else:
            parts[name] = Worker(name, HANDLERS[name], bus, api, settings.concurrency)
    gc.freeze()
    return parts
