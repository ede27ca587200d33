"""Records every change in the cluster, also across a restart of the API server."""

import asyncio
import time
from collections import defaultdict

import msgspec

from shared.errors import ApiError
from tests.e2e.monitor import WATCHED, Monitor


def version(obj):
    return int(obj["metadata"]["resourceVersion"])


class Recorder:
    def __init__(self, cluster):
        self._cluster = cluster
        self._latest = {kind: {} for kind in WATCHED}
        # By namespace, and kept encoded, since a soak makes hundreds of thousands.
        self._changes = defaultdict(list)
        self._watching = set()

    async def __aenter__(self):
        self._tasks = [asyncio.create_task(self._follow(kind)) for kind in WATCHED]
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()

    def watching(self):
        for task in self._tasks:
            if task.done():
                task.result()
        return len(self._watching) == len(WATCHED)

    def get(self, kind, namespace, name):
        return self._latest[kind].get((namespace, name))

    def replay(self, kube, drain_delay):
        """A monitor that has seen all that happened in one namespace."""
        monitor = Monitor(kube, drain_delay)
        for number, kind, event, encoded, seen in self._changes[kube.namespace]:
            monitor._changes.append((number, kind, event, msgspec.json.decode(encoded), seen))
        return monitor

    async def _follow(self, kind):
        while True:
            try:
                since = await self._list(kind)
                async for event in self._cluster.watch(kind, "", since, lambda: self._watching.add(kind)):
                    if event.type != "BOOKMARK":
                        obj = msgspec.json.decode(event.object)
                        self._note(kind, event.type, obj, version(obj))
            except ApiError:
                self._watching.discard(kind)
                await asyncio.sleep(0.1)

    async def _list(self, kind):
        gone = dict(self._latest[kind])
        async for page in self._cluster.pages(kind):
            for obj in map(msgspec.json.decode, page.items or ()):
                known = gone.pop((obj["metadata"]["namespace"], obj["metadata"]["name"]), None)
                if not known or version(known) != version(obj):
                    self._note(kind, "MODIFIED", obj, version(obj))
        for obj in gone.values():
            self._note(kind, "DELETED", obj, int(page.metadata.resource_version))
        return page.metadata.resource_version

    def _note(self, kind, event, obj, number):
        metadata = obj["metadata"]
        metadata.pop("managedFields", None)
        self._latest[kind][metadata["namespace"], metadata["name"]] = obj
        if event == "DELETED":
            del self._latest[kind][metadata["namespace"], metadata["name"]]
        change = number, kind.id, event, msgspec.json.encode(obj), time.time()
        self._changes[metadata["namespace"]].append(change)
