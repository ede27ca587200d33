"""The real scheduler and functions on a `Store`, with a clock that jumps and pods that start at once."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, NamedTuple, TypeVar

import msgspec

from functions.watcher.scheduler import Scheduler
from infra.local import pod_status
from infra.offline import workloads
from infra.offline.store import Change, Store, watched_as
from infra.pipeline import HANDLERS
from shared import kinds
from shared.kinds import Key
from shared.limits import MAX_MESSAGE_BYTES
from shared.message import RESOLVE_TRAFFIC, WATCHER, Done, Message, Next
from shared.resources.meta import Json
from shared.settings import Policy
from shared.writes import Write

T = TypeVar("T")

# No resource needs nearly so many passes in a row, unless turnout has a bug.
_MOST_PASSES = 2000


class Written(NamedTuple):
    by: Key
    write: Write
    before: Json | None
    after: Json | None


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never has to wait."""
    try:
        coroutine.send(None)
    except StopIteration as result:
        return result.value  # type: ignore[no-any-return]
    raise RuntimeError("it waited")


class World:
    def __init__(
        self, policy: Policy, now: float, objects: Iterable[Json] = (), most_pods: int = 1000
    ) -> None:
        self.now, self.store = now, Store(lambda: self.now)
        self.scheduler = Scheduler(policy, 1, "offline")
        self.writes: list[Written] = []
        self.last: dict[Key, Done] = {}
        # Decides how each pod behaves. After changing it, call `run_pods`.
        self.behaviour: Callable[[Json], pod_status.Behaviour] = lambda pod: pod_status.Behaviour()
        self._most_pods = most_pods
        self._unsynced: dict[Key, None] = {}
        self._writer = Key("", "", "")
        for kind in self.scheduler.kinds:
            self.scheduler.listed(kind, {}, 0, now)
        self.store.listeners.append(self._on_change)
        for obj in objects:
            self.store.put(obj)

    def _on_change(self, change: Change) -> None:
        for kind in watched_as(change.key, change.new):
            if kind in self.scheduler.kinds:
                self.scheduler.observed(kind, change.event, msgspec.json.encode(change.new), self.now)
        if change.key.kind in workloads.WORKLOADS:
            self._unsynced[change.key] = None
        elif change.key.kind == kinds.POD.id:
            for owner in change.new["metadata"].get("ownerReferences", []):
                if kind_of_owner := kinds.kind_of("apps/v1", owner["kind"]):
                    self._unsynced[Key(kind_of_owner.id, change.key.namespace, owner["name"])] = None

    async def write(self, write: Write, deadline: float) -> str:
        before = self.store.get(write.key)
        version = self.store.apply(write)
        self.writes.append(Written(self._writer, write, before, self.store.get(write.key)))
        return version

    def run(self, message: Message) -> Done:
        """Take one message through the functions, encoded between them as on the bus."""
        self._writer = message.key
        step: Next | Done = Next(RESOLVE_TRAFFIC, message)
        sender = WATCHER
        while isinstance(step, Next):
            if len(body := msgspec.json.encode(step.message)) > MAX_MESSAGE_BYTES:
                return step.message.outgrown(sender, len(body))
            sender, received = step.function, msgspec.json.decode(body, type=Message)
            step = finish(HANDLERS[step.function](received, self, lambda: self.now))  # type: ignore[arg-type]
        return step

    def reconcile(self) -> bool:
        """Run the next reconcile that is due, if there is one."""
        flights = self.scheduler.issue(self.now)
        for flight in flights:
            self.last[flight.message.key] = done = self.run(flight.message)
            self.scheduler.finish(done, self.now)
        return bool(flights)

    def run_pods(self) -> None:
        self._unsynced.update((key, None) for key in self.store.objects if key.kind in workloads.WORKLOADS)

    def _sync_workloads(self) -> bool:
        keys, self._unsynced = [key for key in self._unsynced if key in self.store.objects], {}
        version = self.store.version
        for key in keys:
            workloads.sync_pods(self.store, key, self._most_pods)
            for pod in workloads.pods_of(self.store, self.store.objects[key]):
                workloads.run_pod(self.store, pod, self.behaviour(self.store.objects[pod]), self.now)
            workloads.sync_status(self.store, key, self._most_pods)
            self._unsynced.pop(key, None)
        return self.store.version != version

    def settle(self, seconds: float = 0) -> None:
        """Run until nothing more happens in the next `seconds`, and move the clock on by that much."""
        end, passes = self.now + seconds, 0
        while True:
            while self.reconcile() or self._sync_workloads():
                if (passes := passes + 1) > _MOST_PASSES + 20 * len(self.store.objects):
                    raise RuntimeError("the reconciles never end")
            alarm = self.scheduler.backlog.next_timer()
            if alarm is None or alarm > end:
                self.now = end
                return
            self.now = max(self.now, alarm)
