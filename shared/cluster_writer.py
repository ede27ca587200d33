"""Writes on a real API server, retried briefly when the fault may pass."""

import time

import msgspec
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from shared.cluster import Cluster
from shared.errors import ApiError, PastDeadline
from shared.writes import Call, Write, as_call

ATTEMPTS = 3
LONGEST_WAIT = 1.0
# A call may outlive the deadline by this much. The watcher waits longer before it issues a new reconcile.
OVERRUN = 0.05


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Reply(msgspec.Struct):
    metadata: _Version


_decode_reply = msgspec.json.Decoder(_Reply).decode


def _passing(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.passing


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ApiError) else 0
    return min(max(asked, 0.1 * state.attempt_number), LONGEST_WAIT)


_RETRY = AsyncRetrying(
    retry=retry_if_exception(_passing), stop=stop_after_attempt(ATTEMPTS), wait=_pause, reraise=True
)


class ClusterWriter:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def write(self, write: Write, deadline: float) -> str:
        # Repeating a write that did land is safe: its version is stale by then, so it conflicts.
        # An eviction is not repeated here, because its 429 is a disruption budget saying "not yet".
        call = as_call(write)
        reply: bytes = await (
            self._attempt(call, deadline)
            if write.verb == "evict"
            else _RETRY.copy()(self._attempt, call, deadline)
        )
        return "" if write.verb in ("delete", "evict") else _decode_reply(reply).metadata.resource_version

    async def _attempt(self, call: Call, deadline: float) -> bytes:
        left = deadline - time.time()
        if left <= 0:
            raise PastDeadline
        return await self._cluster.request(
            call.method,
            call.path,
            call.body,
            params=call.params,
            content_type=call.content_type,
            timeout=left + OVERRUN,
        )
