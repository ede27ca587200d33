"""The real scheduler and the real functions, with everything between them unreliable and seeded."""

import heapq
import itertools
import random

import msgspec

from functions.watcher.scheduler import GRACE, Scheduler
from functions.watcher.views import entry_for
from infra.local.pod_status import Behaviour
from infra.offline import workloads
from infra.offline.store import Store, watched_as
from infra.pipeline import HANDLERS
from shared import kinds
from shared.errors import ApiError
from shared.kinds import Key
from shared.message import RESOLVE_TRAFFIC, Message, Next

START = 1_800_000_000.0
LONGEST_WATCH_LAG = 8.0
LONGEST_CALL = 0.02
LONGEST_STALL = 25.0


class _Pause:
    def __init__(self, seconds):
        self.seconds = seconds

    def __await__(self):
        yield self.seconds


class Simulation:
    def __init__(self, seed, policy, trace=None):
        self.rng, self.policy, self.now = random.Random(seed), policy, START
        self.store = Store(lambda: self.now)
        self.store.listeners.append(self._on_change)
        self.faulty = False
        # By image: how its pods behave, if not well.
        self.behaviours = {}
        # The message whose write is landing at this moment.
        self.writing = None
        self.calls = 0
        self.on_done = lambda flight, done: None
        self.trace = trace or (lambda text: None)
        self._events, self._order = [], itertools.count()
        self._scheduler, self._alarm, self._watch_times = None, None, {}
        self._last_completed = {}
        self._elect()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action, arguments))

    def run(self, seconds):
        end = self.now + seconds
        for _ in range(200_000):
            if not self._events or self._events[0][0] > end:
                self.now = end
                return
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        raise AssertionError("a hot loop")

    def _rarely(self, chance):
        return self.faulty and self.rng.random() < chance

    def _delay(self, longest):
        return self.rng.uniform(0, longest if self._rarely(0.04) else 0.01)

    # The watcher

    def replace_watcher(self):
        """The leader dies with whatever it had in flight, and a standby waits out the Lease."""
        if self._scheduler:
            self.trace("the watcher dies")
            self._scheduler = None
            self.after(self.policy.deadline * (1 + GRACE), self._elect)

    def _elect(self):
        self._scheduler = scheduler = Scheduler(self.policy, 8, f"term-{next(self._order)}")
        self._watch_times = {}
        for kind in scheduler.kinds:
            self.after(
                self.rng.uniform(0, LONGEST_WATCH_LAG if self.faulty else 0), self._list, scheduler, kind
            )

    def expire_watch(self):
        """Events on their way are lost, and the kind is listed again."""
        if self._scheduler and self._watch_times:
            kind = self.rng.choice(list(self._watch_times))
            del self._watch_times[kind]
            self.after(self.rng.uniform(0, 2), self._list, self._scheduler, kind)

    def _list(self, scheduler, kind):
        if scheduler is self._scheduler:
            found = [obj for key, obj in self.store.objects.items() if kind in watched_as(key, obj)]
            entries = dict(entry_for(kind, msgspec.json.encode(obj)) for obj in found)
            scheduler.listed(kind, entries, self.store.version, self.now)
            self._watch_times[kind] = [self.now]
            self._turn()

    def _on_change(self, change):
        for kind in watched_as(change.key, change.new):
            if watch := self._watch_times.get(kind):
                # A watch lags, but never reorders.
                watch[0] = max(watch[0] + 1e-6, self.now + self._delay(LONGEST_WATCH_LAG))
                self.after(watch[0] - self.now, self._observe, watch, kind, change)
        self._run_controllers(change)

    def _observe(self, watch, kind, change):
        if self._scheduler and self._watch_times.get(kind) is watch:
            document = msgspec.json.encode(change.new)
            if self._scheduler.observed(kind, change.event, document, self.now):
                self._turn()

    def _turn(self):
        if (scheduler := self._scheduler) is None:
            return
        for done in scheduler.expired(self.now):
            scheduler.finish(done, self.now)
        for flight in scheduler.issue(self.now):
            self._send(self._deliver, RESOLVE_TRAFFIC, msgspec.json.encode(flight.message))
        for read in scheduler.reads(self.now):
            found = self.store.get(read.key)
            self.after(self._delay(1), self._answer, scheduler, read, found and msgspec.json.encode(found))
        alarm = max(scheduler.next_alarm(), self.now + 1e-3)
        if self._alarm is None or not self.now < self._alarm <= alarm:
            self._alarm = alarm
            self.after(alarm - self.now, self._turn)

    def _answer(self, scheduler, read, document):
        if self._rarely(0.1):
            scheduler.read_failed(read, self.now)
        else:
            scheduler.read(read, document, self.now)
        self._turn()

    def _finish(self, done):
        if self._scheduler and (flight := self._scheduler.finish(done, self.now)):
            self.trace(f"{done.id} {flight.message.key} {done.outcome} {done.decision.held}")
            if done.outcome in ("written", "unchanged"):
                self._last_completed[flight.message.key] = flight.issued
            self.on_done(flight, done)
            self._turn()

    # The bus and the workers

    def _send(self, receive, *arguments):
        copies = 0 if self._rarely(0.01) else 2 if self._rarely(0.03) else 1
        for _ in range(copies):
            self.after(self._delay(1.5 * self.policy.deadline), receive, *arguments)

    def _deliver(self, function, body):
        message = msgspec.json.decode(body, type=Message)
        self._resume(HANDLERS[function](message, _Api(self, message), lambda: self.now))

    def _resume(self, handling):
        try:
            self.after(handling.send(None), self._resume, handling)
        except StopIteration as stop:
            if isinstance(stop.value, Next):
                self._send(self._deliver, stop.value.function, msgspec.json.encode(stop.value.message))
            else:
                self._send(self._finish, stop.value)

    async def write(self, write, message):
        self.calls += 1
        assert self.now < message.deadline or write.key.kind == kinds.EVENT.id, "a write started too late"
        # A worker that freezes after its last look at the clock is stopped only by the version in its write.
        stalls = (write.verb == "status" or write.key.kind == kinds.VIRTUAL_SERVICE.id) and self._rarely(0.02)
        await _Pause(self.rng.uniform(0, LONGEST_CALL))
        if stalls:
            await self._stall(message.key)
        if self._rarely(0.03):
            raise ApiError(self.rng.choice([429, 500]), "the server is busy")
        self.writing = message
        try:
            version = self.store.apply(write)
        finally:
            self.writing = None
        self.trace(f"{message.id} {write.verb} {write.key} {msgspec.json.encode(write.body).decode()}")
        await _Pause(self._delay(1.5 * self.policy.deadline))
        if self._rarely(0.04):
            raise ApiError(0, "the reply was lost")
        return version

    async def _stall(self, owner):
        """Until a newer reconcile of the same resource has run its course. If none does, the call is lost."""
        began = self.now
        while self._last_completed.get(owner, 0) <= began:
            await _Pause(0.5)
            if self.now - began > LONGEST_STALL:
                raise ApiError(0, "timed out")

    # Kubernetes' own controllers

    def _run_controllers(self, change):
        key = change.key
        if key.kind in workloads.WORKLOADS and not change.deleted:
            if not change.old or change.old["spec"] != change.new["spec"]:
                self._sync_later(key)
        elif key.kind == kinds.POD.id:
            owner = change.new["metadata"]["ownerReferences"][0]
            self._sync_later(Key(kinds.kind_of("apps/v1", owner["kind"]).id, key.namespace, owner["name"]))
            if not change.old:
                self.after(self.rng.choice([0.1, 0.1, 2, 7]), self._run_pod, key)

    def _sync_later(self, key):
        self.after(self.rng.uniform(0.01, 0.3), self._sync, key)

    def _sync(self, key):
        if key in self.store.objects:
            workloads.sync_pods(self.store, key)
            workloads.sync_status(self.store, key)

    def _run_pod(self, key):
        if pod := self.store.get(key):
            image = pod["spec"]["containers"][0]["image"]
            behaviour = Behaviour.parse(
                self.behaviours.get(image.partition("@")[0].partition(":")[0], "ready")
            )
            workloads.run_pod(self.store, key, behaviour, self.now)

    def pods(self):
        return [key for key in self.store.objects if key.kind == kinds.POD.id]

    def set_behaviour(self, repository, behaviour):
        self.behaviours[repository] = behaviour
        for key in self.pods():
            self.after(self.rng.uniform(0, 0.5), self._run_pod, key)


class _Api:
    def __init__(self, simulation, message):
        self._simulation, self._message = simulation, message

    async def write(self, write, deadline):
        return await self._simulation.write(write, self._message)
