"""Writes on a real API server, retried briefly when the fault may pass."""

import asyncio
import math
import time

import msgspec
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from shared import nesting
from shared.cluster import Cluster
from shared.errors import ApiError, PastDeadline
from shared.writes import Call, Write, as_call

RETRIES = 2
LONGEST_WAIT = 1.0
# A call may outlive the deadline by this much. The watcher waits longer before it issues a new reconcile.
OVERRUN = 0.05


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Reply(msgspec.Struct):
    metadata: _Version


_decode_reply = msgspec.json.Decoder(_Reply).decode


def _passing(error: BaseException) -> bool:
    """A server that asks for a longer wait gets it from the watcher's backoff, which holds no worker."""
    return isinstance(error, ApiError) and error.passing and error.retry_after <= LONGEST_WAIT


def _pause(error: BaseException | None, failures: int) -> float:
    return max(error.retry_after if isinstance(error, ApiError) else 0, 0.1 * failures)


_RETRY = AsyncRetrying(
    retry=retry_if_exception(_passing),
    stop=stop_after_attempt(RETRIES),
    wait=lambda state: _pause(state.outcome.exception() if state.outcome else None, state.attempt_number + 1),
    reraise=True,
)


class ClusterWriter:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def write(self, write: Write, deadline: float) -> str:
        call = as_call(write)
        # tenacity comes in only after a failure, since setting it up for every call is not free.
        try:
            reply = await self._attempt(call, deadline)
        except ApiError as error:
            # An eviction's 429 is a disruption budget saying "not yet".
            if write.verb == "evict" or not _passing(error):
                raise
            # Repeating a write that did land is safe: its version is stale by then, so it conflicts.
            await asyncio.sleep(_pause(error, 1))
            reply = await _RETRY.copy()(self._attempt, call, deadline)
        if write.verb in ("delete", "evict"):
            return ""
        try:
            return _decode_reply(reply).metadata.resource_version
        except RecursionError:
            return _decode_reply(nesting.cut(reply)).metadata.resource_version

    async def _attempt(self, call: Call, deadline: float) -> bytes:
        left = deadline - time.time()
        if left <= 0:
            raise PastDeadline
        return await self._cluster.request(
            call.method,
            call.path,
            call.body,
            # The server gives up at the deadline too, even if it never learns that this side has.
            params={**call.params, "timeout": f"{math.ceil(left * 1000)}ms"},
            content_type=call.content_type,
            timeout=left + OVERRUN,
        )
