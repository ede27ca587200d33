"""One watch that tells when objects reach a state, and decodes only the fields that say so."""

import asyncio

import msgspec
from msgspec import Struct

from shared.errors import ApiError

# How long a wait may go on with no object arriving at the wanted state.
STALL_SECONDS = 120


class WrongResult(Exception):
    """The work was not done, or not done right, so its time means nothing."""


class Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0


class Object(Struct, gc=False):
    metadata: Metadata


class Tracker:
    def __init__(self, cluster, kind, namespace, shape):
        self._cluster, self._kind, self._namespace = cluster, kind, namespace
        self._decode = msgspec.json.Decoder(shape).decode
        self.latest = {}
        self._pending, self._wanted, self._arrived = set(), None, None

    async def follow(self):
        version = ""
        while True:
            try:
                async for event in self._cluster.watch(self._kind, self._namespace, version):
                    obj = self._decode(event.object)
                    version = obj.metadata.resource_version
                    if event.type != "BOOKMARK":
                        self.latest[obj.metadata.name] = obj
                        self._check(obj)
            except ApiError as error:
                # A long silence ends a watch, and one that fell behind must begin again from the present.
                if error.status not in (0, 410):
                    raise
                version = "" if error.status == 410 else version
                await asyncio.sleep(0.1)

    def _check(self, obj):
        if obj.metadata.name in self._pending and self._wanted(obj):
            self._pending.remove(obj.metadata.name)
            if not self._pending:
                self._arrived.set_result(None)

    async def until(self, names, wanted):
        """Wait until each has been seen as wanted."""
        self._pending = {name for name in names if name not in self.latest or not wanted(self.latest[name])}
        self._wanted, self._arrived = wanted, asyncio.get_running_loop().create_future()
        while left := len(self._pending):
            await asyncio.wait([self._arrived], timeout=STALL_SECONDS)
            if len(self._pending) == left:
                self._fail(self._pending, f"made no progress in {STALL_SECONDS} s")

    def confirm(self, names, wanted):
        if wrong := {name for name in names if not wanted(self.latest[name])}:
            self._fail(wrong, "did not stay as wanted")

    def _fail(self, names, what):
        name = min(names)
        raise WrongResult(f"{len(names)} {self._kind.plural} {what}. {name} is {self.latest.get(name)}")
