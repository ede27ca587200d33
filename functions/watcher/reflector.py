"""Keeps one kind in the cache: list, watch, and list again when the watch cannot resume."""

import asyncio
import time
from collections.abc import Callable

import msgspec
import structlog

from functions.watcher.scheduler import Scheduler
from functions.watcher.views import Entry, entry_for
from shared import kinds
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import Key, Kind
from shared.resources.meta import Object

# Short, since this is how long a connection that died silently can go unnoticed.
WATCH_SECONDS = 60
LONGEST_PAUSE = 2.0
# The longest `Retry-After` that is obeyed.
LONGEST_ASKED = 10.0

log = structlog.get_logger()


class Reflector:
    def __init__(
        self, kind: Kind, cluster: Cluster, scheduler: Scheduler, changed: Callable[[], None]
    ) -> None:
        self._kind, self._cluster, self._scheduler, self._changed = kind, cluster, scheduler, changed
        self._namespace = scheduler.policy.namespace
        # Every node renews a Lease every few seconds.
        self._filter = {"fieldSelector": "metadata.namespace!=kube-node-lease"} if kind == kinds.LEASE else {}
        self._version = ""
        self.error = ""

    async def run(self) -> None:
        pause = 0.0
        while True:
            started, asked = time.monotonic(), 0.0
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ApiError as error:
                self._failed(error)
                asked = min(error.retry_after, LONGEST_ASKED)
            # Also after a watch that ended well but at once, as behind a proxy that does not stream.
            lasted = time.monotonic() - started > LONGEST_PAUSE
            pause = 0 if lasted else min(pause * 2 + 0.05, LONGEST_PAUSE)
            await asyncio.sleep(max(pause, asked))

    async def _list(self) -> None:
        entries: dict[Key, Entry] = {}
        async for page in self._cluster.pages(self._kind, self._namespace, **self._filter):
            entries.update(entry_for(self._kind, item) for item in page.items or ())
        self._version = page.metadata.resource_version
        self._scheduler.listed(self._kind, entries, int(self._version), time.time())
        self._changed()

    async def _watch(self) -> None:
        params = {**self._filter, "timeoutSeconds": str(WATCH_SECONDS)}
        events = self._cluster.watch(self._kind, self._namespace, self._version, self._mended, **params)
        async for event in events:
            if event.type == "BOOKMARK":
                self._version = msgspec.json.decode(event.object, type=Object).metadata.resource_version
            else:
                if self._scheduler.observed(self._kind, event.type, event.object, time.time()):
                    self._changed()
                self._version = str(self._scheduler.cache.positions[self._kind.id])

    def _mended(self) -> None:
        self.error = ""

    def _failed(self, error: ApiError) -> None:
        # Any other refusal may be about the version: expired, ahead of a server that was restored from
        # a backup, or just before an event that the server cannot send.
        if error.status not in (0, 401, 429):
            self._version = ""
        if error.status == 404:
            self._mended()
            self._scheduler.not_installed(self._kind, time.time())
            self._changed()
        elif error.status != 410 and str(error) != self.error:
            self.error = str(error)
            log.warning("cannot watch", kind=self._kind.plural, error=self.error)
