"""When each resource gets a look. It does no I/O and reads no clock, so a simulation can drive it.

- One reconcile per resource is in flight, and changes meanwhile coalesce into one more.
- The echo of a write does not wake the resource that made it, but does wake its dependants.
- No snapshot is taken while the cache lacks a write that concerns it.
- A reconcile that never reports is waited out, and only then issued anew.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from msgspec import Raw

from functions.watcher import terms
from functions.watcher.backlog import Backlog, Ticket
from functions.watcher.cache import Cache, Change
from functions.watcher.gather import API_OF, Gathering, rival_term, watched
from functions.watcher.views import Entry, entry_for
from shared.kinds import (
    DEPLOYMENT,
    DESTINATION_RULE,
    KINDS,
    RECONCILED,
    REPLICA_SET,
    SERVICE,
    VIRTUAL_SERVICE,
    Key,
    Kind,
)
from shared.message import Done, Message
from shared.names import is_object_name
from shared.settings import Policy

RESYNC, RECHECK, TIMER, RETRY = "resync", "its own writes", "timer", "retry"

# The share of the deadline to wait beyond it, for clocks that differ and calls under way.
GRACE = 0.1
# How long a watch gets to show a write before the object is read.
PATIENCE = 1.0
RESYNC_SECONDS = 10 * 3600
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = {"failed": 120.0, "unavailable": 8.0, "late": 2.0, "conflict": 2.0}
# Conflicts are normal, and are retried at once unless they keep coming.
FREE_CONFLICTS = 5
# A reconcile that takes longer shows a strained API server, where another namespace's change waits as long.
SLOW_SECONDS = 0.3

_CARRY_TRAFFIC = {k.id for k in (VIRTUAL_SERVICE, DESTINATION_RULE, SERVICE, DEPLOYMENT, REPLICA_SET)}
_NEVER = 2**64


@dataclass(slots=True)
class Flight:
    message: Message
    ticket: Ticket
    issued: float
    expires: float
    # What it may have written even if it does not say so.
    writable: list[Key]
    # Whether its snapshot is a refusal, in place of one whose message outgrew the bus.
    reduced: bool
    changes: list[tuple[Key, int, float]] = field(default_factory=list)


class Awaited(NamedTuple):
    """What the cache must show of an object: `version` or, if that is `outdated`, anything after it."""

    version: int
    outdated: bool
    read_at: float


class Read(NamedTuple):
    key: Key
    awaited: Awaited
    uid: str


class Scheduler:
    def __init__(self, policy: Policy, max_in_flight: int, name: str) -> None:
        """`name` starts each reconcile's id, and so must differ from every earlier scheduler's."""
        self.policy, self.kinds = policy, watched(policy)
        self.cache, self.backlog = Cache(), Backlog()
        self.flights: dict[str, Flight] = {}
        self.held: set[Key] = set()
        self.synced = False
        self._limit = max_in_flight
        self._ids = (f"{name}-{number}" for number in itertools.count(1))
        self._flying: dict[Key, Flight] = {}
        # Flights by namespace: all of them, and the resyncs and retries among them.
        self._per_namespace, self._background = Counter[str](), Counter[str]()
        self._slow = False
        self._setbacks: dict[Key, int] = {}
        self._outgrown: set[Key] = set()
        self._resync_at = float("inf")
        self._awaited: dict[Key, Awaited] = {}
        self._reading: set[Key] = set()
        # By object: the resources that wait for it. By resource: its writes that the cache has yet to show.
        self._blocked: dict[Key, dict[Key, Ticket]] = {}
        self._unseen: dict[Key, dict[Key, int]] = {}
        self._writers: dict[Key, set[Key]] = {}

    def listed(self, kind: Kind, entries: dict[Key, Entry], version: int, now: float) -> None:
        first = kind.id not in self.cache.positions
        for change in self.cache.replace(kind.id, entries, version):
            if not first:
                self._changed(change, now)
        if first:
            self._resync_if_synced(now)

    def not_installed(self, kind: Kind, now: float) -> None:
        """Only a kind that was never listed counts as absent: later, a 404 is a server starting up."""
        if kind.id not in self.cache.positions and kind.id not in self.cache.absent:
            self.cache.absent.add(kind.id)
            self._resync_if_synced(now)

    def unsynced(self) -> list[Kind]:
        return [k for k in self.kinds if k.id not in self.cache.positions and k.id not in self.cache.absent]

    def _resync_if_synced(self, now: float) -> None:
        self.synced = not self.unsynced()
        if self.synced:
            self._resync_at = now + RESYNC_SECONDS
            for key in self.cache.resources():
                if flight := self._flying.get(key):
                    flight.changes.append((key, 0, now))
                else:
                    self.backlog.add(key, Ticket(RESYNC, now, background=True))

    def observed(self, kind: Kind, event: str, document: bytes | Raw, now: float) -> bool:
        """Whether there may be more to issue now. There is not after an echo, and most events are echoes."""
        key, entry = entry_for(kind, document)
        self.cache.positions[kind.id] = entry.version
        change = self.cache.remove(key, entry.version) if event == "DELETED" else self.cache.put(key, entry)
        return change is not None and self._changed(change, now)

    def _changed(self, change: Change, now: float) -> bool:
        queued = change.key in self._blocked
        self._outgrown -= change.concerns
        for key in sorted(change.concerns) if self.synced else ():
            if flight := self._flying.get(key):
                flight.changes.append((change.key, change.version, now))
            elif self._unseen.get(key, {}).get(change.key) != change.version:
                self.backlog.add(key, Ticket(change.key, now))
                queued = True
        if (awaited := self._awaited.get(change.key)) and self._shows(change.key, awaited):
            self._release(change.key)
        return queued

    def issue(self, now: float) -> list[Flight]:
        """The reconciles to publish now."""
        if now >= self._resync_at:
            self._resync_if_synced(now)
        self.backlog.ring(now)
        full = set(filter(self._has_its_share, self._per_namespace))
        issued = []
        while self.synced and len(self.flights) < self._limit:
            # Most places stay free for fresh changes, however much there is to resync or retry.
            waiting = self.backlog.pop(full, background_too=self._background.total() * 4 < self._limit)
            if waiting is None:
                break
            if flight := self._take_off(*waiting, now):
                issued.append(flight)
                if self._has_its_share(flight.message.key.namespace):
                    full.add(flight.message.key.namespace)
        return issued

    def _has_its_share(self, namespace: str) -> bool:
        """With no more than that, another namespace's change finds workers free and the API server quick."""
        half = self._limit // 2
        # Its retries that hang must not use up the quarter that its fresh changes need.
        share = min(half, half // 2 + self._background[namespace]) if self._slow else half
        return self._per_namespace[namespace] >= max(1, share)

    def _take_off(self, key: Key, ticket: Ticket, now: float) -> Flight | None:
        if flight := self._flying.get(key):
            flight.changes.append((key, 0, ticket.since))
            return None
        if self._blocks(key, ticket, list(self._unseen.get(key, ()))):
            return None
        gathering = Gathering(self.cache, key, self.policy)
        reduced = key in self._outgrown
        snapshot = gathering.snapshot(now, reduced)
        exists = key in self.cache.entries or self.cache.find(terms.marked(key.namespace, key.name))
        self.cache.note_sources(key, gathering.sources if exists else ())
        if self._awaited and self._blocks(key, ticket, [*gathering.sources, *gathering.found]):
            return None
        self._outgrown.discard(key)
        if snapshot is None:
            self._setbacks.pop(key, None)
            self.held.discard(key)
            return None
        deadline = now + self.policy.deadline
        message = Message(next(self._ids), key, gathering.generation, deadline, Raw(snapshot))
        writable = [s for s in (*gathering.sources, *gathering.found) if s[0] in _CARRY_TRAFFIC]
        expires = deadline + GRACE * self.policy.deadline
        flight = Flight(message, ticket, now, expires, cast(list[Key], writable), reduced)
        self.flights[message.id] = self._flying[key] = flight
        if ticket.background:
            self._background[key.namespace] += 1
        self._per_namespace[key.namespace] += 1
        return flight

    def _blocks(self, key: Key, ticket: Ticket, sources: list[Key] | list[Key | str]) -> bool:
        behind = [source for source in sources if isinstance(source, Key) and source in self._awaited]
        if behind:
            self._blocked.setdefault(min(behind), {}).setdefault(key, ticket)
        return bool(behind)

    def expired(self, now: float) -> list[Done]:
        """Stand-in reports, to pass to `finish`, for the reconciles that have been waited out."""
        overdue = itertools.takewhile(lambda flight: flight.expires <= now, self.flights.values())
        return [flight.message.done("late") for flight in overdue]

    def finish(self, done: Done, now: float) -> Flight | None:
        """End a reconcile. None means a duplicate, or one that was already waited out."""
        if (flight := self.flights.pop(done.id, None)) is None:
            return None
        key = flight.message.key
        del self._flying[key]
        if flight.ticket.background:
            self._background -= Counter([key.namespace])
        self._per_namespace -= Counter([key.namespace])
        self._slow = now - flight.issued > SLOW_SECONDS
        for obj, version in ((w.key, int(w.version or 0)) for w in done.journal.written):
            self._await(key, obj, Awaited(version, False, now + PATIENCE))
        for obj, version in ((w.key, int(w.version or 0)) for w in done.journal.outdated):
            self._await(key, obj, Awaited(version, True, now + PATIENCE))
        if done.outcome in ("late", "unavailable"):
            # A write may have landed unreported, and no watch can prove that none did.
            for obj in filter(self._within_reach, sorted(flight.writable)):
                self._await(key, obj, Awaited(_NEVER, False, now))
        if done.outcome in ("written", "unchanged"):
            self._setbacks.pop(key, None)
            (self.held.add if done.decision.held else self.held.discard)(key)
        self._look_again(key, done, now)
        echoes = {(w.key, int(w.version or 0)) for w in done.journal.written}
        for obj, version, when in flight.changes:
            if (obj, version) not in echoes:
                self.backlog.add(key, Ticket(obj, when))
        if done.journal.outgrown and not (flight.reduced or flight.changes):
            self._outgrown.add(key)
            self.backlog.add(key, flight.ticket)
        return flight

    def _within_reach(self, obj: Key) -> bool:
        """A spec may name any other, but the API server would refuse each read of it."""
        return self.policy.sees(obj.namespace) and is_object_name(obj.namespace) and is_object_name(obj.name)

    def _look_again(self, key: Key, done: Done, now: float) -> None:
        due = done.again_at
        if done.outcome in LONGEST_BACKOFF:
            setbacks = self._setbacks[key] = self._setbacks.get(key, 0) + 1
            if done.outcome == "conflict" and setbacks <= FREE_CONFLICTS:
                self.backlog.add(key, Ticket("a conflict", now))
                return
            retry_at = now + min(FIRST_BACKOFF * 2 ** min(setbacks - 1, 16), LONGEST_BACKOFF[done.outcome])
            if due is None or not now < due < retry_at:
                self.backlog.add_later(key, Ticket(RETRY, retry_at, background=True))
                return
        if due is not None:
            trigger = RECHECK if due <= now else TIMER
            self.backlog.add_later(key, Ticket(trigger, max(due, now)))

    def _await(self, writer: Key, obj: Key, awaited: Awaited) -> None:
        if KINDS.get(obj.kind) not in self.kinds or self._shows(obj, awaited):
            return
        self._awaited[obj] = max(awaited, self._awaited.get(obj, awaited))
        self._unseen.setdefault(writer, {})[obj] = -1 if awaited.outdated else awaited.version
        self._writers.setdefault(obj, set()).add(writer)

    def _shows(self, obj: Key, awaited: Awaited) -> bool:
        entry = self.cache.entries.get(obj)
        if awaited.outdated:
            return entry.version > awaited.version if entry else awaited.version > 0
        return max(entry.version if entry else 0, self.cache.positions.get(obj.kind, 0)) >= awaited.version

    def _release(self, obj: Key) -> None:
        del self._awaited[obj]
        for writer in self._writers.pop(obj):
            del self._unseen[writer][obj]
            if not self._unseen[writer]:
                del self._unseen[writer]
        for key, ticket in self._blocked.pop(obj, {}).items():
            self.backlog.add(key, ticket)

    def reads(self, now: float) -> list[Read]:
        """Objects to read directly, because a resource waits on them and their watch is slow."""
        due = [obj for obj in self._blocked if obj not in self._reading and self._awaited[obj].read_at <= now]
        due = due[: max(0, self._limit // 4 + 1 - len(self._reading))]
        self._reading.update(due)
        entries = self.cache.entries
        return [Read(obj, self._awaited[obj], entries[obj].uid if obj in entries else "") for obj in due]

    def read(self, read: Read, document: bytes | None, now: float) -> None:
        """Take the answer to a read. None means that there is no such object."""
        self._reading.discard(read.key)
        found = entry_for(KINDS[read.key.kind], document) if document else None
        if change := (self.cache.put_ahead(*found) if found else self.cache.bury(read.key, read.uid)):
            self._changed(change, now)
        if self._awaited.get(read.key) == read.awaited:
            self._release(read.key)

    def read_failed(self, read: Read, now: float) -> None:
        self._reading.discard(read.key)
        if awaited := self._awaited.get(read.key):
            self._awaited[read.key] = awaited._replace(read_at=now + PATIENCE)

    def next_alarm(self) -> float:
        """The next time at which `expired`, `reads` or `issue` may have something new without any event."""
        alarms = [self._resync_at, *(flight.expires for flight in itertools.islice(self.flights.values(), 1))]
        if len(self._reading) <= self._limit // 4:
            alarms += [self._awaited[obj].read_at for obj in self._blocked if obj not in self._reading]
        timer = self.backlog.next_timer()
        return min(alarms if timer is None else [*alarms, timer])

    def left_alone(self) -> dict[Kind, str]:
        """The kinds that were asked for and are not being served, and why."""
        reasons = {}
        for kind in (k for k in RECONCILED if API_OF[k.id] in self.policy.kinds):
            if kind.id in self.cache.absent:
                reasons[kind] = "its CRD is not installed"
            elif leases := self.cache.find(rival_term(API_OF[kind.id], self.policy)):
                reasons[kind] = (
                    f"{min(leases)} belongs to its upstream controller. "
                    "To hand over, stop that controller and delete its Leases."
                )
        return reasons

    def serving(self) -> list[Kind]:
        return [k for k in RECONCILED if API_OF[k.id] in self.policy.kinds and k not in self.left_alone()]
