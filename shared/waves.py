"""A busy worker passes its results on in waves.

Replies from the API server come one by one. Passed on like that, each would wake NATS and the next
function, and run on cold processor caches.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Generic, TypeVar

# The most that calls that hang can delay the results of others.
LONGEST_WAIT = 0.05
# So many messages in hand may all stem from one change to a Service, and are no load.
FEW = 4
# Halving alone would pass on the end of each burst in ever smaller waves.
SMALLEST = 16

T = TypeVar("T")


class Waves(Generic[T]):
    """A wave leaves with half of the work in hand, or with all of it if a half would be small.

    A worker with little in hand holds nothing.
    """

    def __init__(self) -> None:
        self._finished: list[T] = []
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    def add(self, result: T, unfinished: int) -> None:
        self._finished.append(result)
        finished = len(self._finished)
        halved = finished >= max(unfinished, SMALLEST) and unfinished > FEW
        if halved or not unfinished or finished + unfinished <= FEW:
            self._due.set()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(LONGEST_WAIT, self._due.set)

    def close(self) -> None:
        """End the iteration, after a last wave with whatever is left."""
        self._closed = True
        self._due.set()

    async def __aiter__(self) -> AsyncIterator[list[T]]:
        while self._finished or not self._closed:
            await self._due.wait()
            self._due.clear()
            if self._timer:
                self._timer.cancel()
            wave, self._finished, self._timer = self._finished, [], None
            yield wave
