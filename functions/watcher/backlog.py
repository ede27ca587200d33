"""The resources that wait for a look, and the timers that add to them."""

import heapq
from collections import OrderedDict
from collections.abc import Container
from typing import NamedTuple

from shared.kinds import Key


class Ticket(NamedTuple):
    """Why and since when a resource waits. An object as `trigger` is the one that changed."""

    trigger: Key | str
    since: float
    # A resync or a retry, which goes behind fresh changes.
    background: bool = False


class _Lane:
    """First come, first served within a namespace, and namespaces take turns."""

    def __init__(self) -> None:
        self._namespaces: OrderedDict[str, OrderedDict[Key, None]] = OrderedDict()

    def add(self, key: Key) -> None:
        if key.namespace not in self._namespaces:
            self._namespaces[key.namespace] = OrderedDict()
        self._namespaces[key.namespace][key] = None

    def remove(self, key: Key) -> None:
        del self._namespaces[key.namespace][key]
        if not self._namespaces[key.namespace]:
            del self._namespaces[key.namespace]

    def pop(self, skip: Container[str]) -> Key | None:
        if (namespace := next((name for name in self._namespaces if name not in skip), None)) is None:
            return None
        self._namespaces.move_to_end(namespace)
        key = next(iter(self._namespaces[namespace]))
        self.remove(key)
        return key


class Backlog:
    """Each resource waits once, however many changes concern it."""

    def __init__(self) -> None:
        self._tickets: dict[Key, Ticket] = {}
        self._fresh, self._background = _Lane(), _Lane()
        self._timers: dict[Key, Ticket] = {}
        self._by_time: list[tuple[float, Key]] = []

    def __len__(self) -> int:
        return len(self._tickets)

    def add(self, key: Key, ticket: Ticket) -> None:
        if waiting := self._tickets.get(key):
            if ticket.background or not waiting.background:
                return
            self._background.remove(key)
        self._tickets[key] = ticket
        (self._background if ticket.background else self._fresh).add(key)

    def pop(self, skip: Container[str], background_too: bool) -> tuple[Key, Ticket] | None:
        """The next in turn from any namespace but those to `skip`."""
        key = self._fresh.pop(skip) or (self._background.pop(skip) if background_too else None)
        if key is None:
            return None
        # The reconcile that follows says anew when to look again.
        self._timers.pop(key, None)
        return key, self._tickets.pop(key)

    def add_later(self, key: Key, ticket: Ticket) -> None:
        """Add it at `ticket.since`, unless it gets a look before then."""
        self._timers[key] = ticket
        heapq.heappush(self._by_time, (ticket.since, key))
        if len(self._by_time) > 2 * len(self._timers) + 64:
            self._by_time = sorted((ticket.since, key) for key, ticket in self._timers.items())

    def ring(self, now: float) -> None:
        while (due := self.next_timer()) is not None and due <= now:
            key = heapq.heappop(self._by_time)[1]
            self.add(key, self._timers.pop(key))

    def next_timer(self) -> float | None:
        while self._by_time:
            due, key = self._by_time[0]
            if key in self._timers and self._timers[key].since == due:
                return due
            heapq.heappop(self._by_time)
        return None
