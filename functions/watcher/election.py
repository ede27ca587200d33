"""Elects one watcher by Lease.

The leader publishes for only half a deadline after each renewal, and a Lease lasts that, plus a deadline,
plus the grace. So when another takes over, nothing that the last leader issued may still write.
The leader counts from before it sent the renewal, and a standby from after it saw it.

Deleting the Lease cuts that short for a watcher that starts just then. Writes are still fenced.
"""

import asyncio
import hashlib
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog

from functions.watcher.scheduler import GRACE
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import LEASE
from shared.resources.meta import Fields, Json, Object
from shared.times import timestamp

_MANDATE = 0.5
_RENEWAL = 0.2

log = structlog.get_logger()


class _LeaseSpec(Fields):
    holder_identity: str = ""
    lease_duration_seconds: int = 0


class _Lease(Object):
    spec: _LeaseSpec = msgspec.field(default_factory=_LeaseSpec)


class _Moment:
    """Timed on both clocks: one stands still while a machine is suspended, and the other may be set back."""

    def __init__(self) -> None:
        self._monotonic, self._wall = time.monotonic(), time.time()

    @property
    def age(self) -> float:
        return max(time.monotonic() - self._monotonic, time.time() - self._wall)


def lease_name(instance_id: str) -> str:
    """Each id gets a Lease of its own, also those that are no valid name."""
    if re.fullmatch("[-a-z0-9]*", instance_id):
        return f"turnout-{instance_id}".rstrip("-")
    return f"turnout-{hashlib.sha256(instance_id.encode()).hexdigest()[:16]}"


class Election:
    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        name: str,
        identity: str,
        deadline: float,
        changed: Callable[[], None],
    ) -> None:
        self._cluster, self._namespace, self._name, self._identity = cluster, namespace, name, identity
        self._deadline, self._changed = deadline, changed
        self._lease: _Lease | None = None
        self._seen_at = -math.inf
        self._renewed: _Moment | None = None
        # Counts the times that the Lease was won. Whatever was cached in an earlier term is stale.
        self.term = 0
        self.error = "has not reached the API server yet"

    @property
    def holding(self) -> bool:
        return self._lease is not None and self._lease.spec.holder_identity == self._identity

    @property
    def may_publish(self) -> bool:
        return self.holding and self._renewed is not None and self._renewed.age < _MANDATE * self._deadline

    async def run(self) -> None:
        while True:
            try:
                await self._try()
                self.error = ""
            except ApiError as error:
                if error.status != 409 and str(error) != self.error:
                    self.error = str(error)
                    log.warning(
                        "cannot use the Lease", lease=f"{self._namespace}/{self._name}", error=self.error
                    )
            self._changed()
            await asyncio.sleep(
                _RENEWAL * self._deadline if self.may_publish else min(0.5, self._deadline / 10)
            )

    async def _try(self) -> None:
        if not self.may_publish:
            await self._read()
        lease, waited = self._lease, time.monotonic() - self._seen_at
        if lease is None:
            # A Lease that was deleted under its holder is waited out like one that lapsed.
            if self._seen_at == -math.inf or waited > self._duration:
                await self._hold("POST", LEASE.path(self._namespace), {"name": self._name})
        elif self.holding or not lease.spec.holder_identity or waited > lease.spec.lease_duration_seconds:
            fence = {"resourceVersion": lease.metadata.resource_version}
            await self._hold("PATCH", LEASE.path(self._namespace, self._name), fence)

    @property
    def _duration(self) -> int:
        return math.ceil(self._deadline * (1 + _MANDATE + GRACE))

    async def _read(self) -> None:
        try:
            lease = await self._call("GET", LEASE.path(self._namespace, self._name))
        except ApiError as error:
            if error.status != 404:
                raise
            lease = None
        # Timed from when this process saw it change, so that clocks need not agree.
        if lease != self._lease:
            holder = lease.spec.holder_identity if lease else ""
            known = self._lease.spec.holder_identity if self._lease else ""
            if holder not in ("", known, self._identity):
                log.info("standing by", lease=f"{self._namespace}/{self._name}", leader=holder)
            self._lease, self._seen_at = lease, time.monotonic()

    async def _hold(self, method: str, path: str, metadata: Json) -> None:
        started, held = _Moment(), self.holding
        now = timestamp(time.time(), "microseconds")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": self._duration, "renewTime": now}
        if not held:
            # Counted first: the write may land and its reply be lost.
            self.term += 1
            spec["acquireTime"] = now
        try:
            self._lease = await self._call(method, path, {"metadata": metadata, "spec": spec})
        except ApiError as error:
            if not error.passing:
                self._renewed = None
            raise
        self._renewed = started

    async def _call(self, method: str, path: str, body: Json | None = None) -> _Lease:
        reply = await self._cluster.request(method, path, body, timeout=_MANDATE * self._deadline)
        return msgspec.json.decode(reply, type=_Lease)

    async def release(self) -> None:
        """Let a standby start at once. Only for when nothing is in flight."""
        self._renewed = None
        # Twice, since a renewal that was cancelled on its way may land between the read and the write.
        for _ in range(2 if self.term else 0):
            with suppress(ApiError):
                await self._read()
                if self._lease and self.holding:
                    fence = {"resourceVersion": self._lease.metadata.resource_version}
                    body = {"metadata": fence, "spec": {"holderIdentity": None}}
                    self._lease = await self._call("PATCH", LEASE.path(self._namespace, self._name), body)
                return
