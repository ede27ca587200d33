"""What travels on the bus: a reconcile on its way through the functions, and the word that it is done."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct, field

from shared.kinds import KINDS, RECONCILED, Key
from shared.plans import Plan
from shared.plans.base import Decision
from shared.snapshot import Snapshot
from shared.writes import Api

# Raise this with any change that another release would misread. Workers drop other versions, so during
# an upgrade no reconcile is then half one release's and half another's.
VERSION = 1

WATCHER = "watcher"
RESOLVE_TRAFFIC = "resolve-traffic"
COMPUTE_CONDITIONS = "compute-conditions"
PATCH_VIRTUALSERVICE = "patch-virtualservice"
SYNC_WORKLOADS = "sync-workloads"
UPDATE_STATUS = "update-status"
FUNCTIONS = (RESOLVE_TRAFFIC, COMPUTE_CONDITIONS, PATCH_VIRTUALSERVICE, SYNC_WORKLOADS, UPDATE_STATUS)

# Where the error goes in the status for a failed write.
ERROR_SLOT = "\0error\0"

Outcome = Literal["written", "unchanged", "conflict", "late", "unavailable", "failed"]

T = TypeVar("T")


class Event(Struct):
    type: Literal["Normal", "Warning"]
    reason: str
    message: str


class Report(Struct, omit_defaults=True):
    """A status, and the Events to post if writing it changes anything."""

    # Kept encoded, since it is only passed on until update-status picks one of the two.
    status: Raw
    events: list[Event] = []

    @classmethod
    def of(cls, status: Struct, events: list[Event]) -> "Report":
        return cls(Raw(msgspec.json.encode(status)), events)


class Statuses(Struct):
    applied: Report
    failed: Report


class Version(Struct, array_like=True):
    key: Key
    version: Annotated[str, Meta(pattern="^[0-9]{0,20}$")]


class Hop(Struct, array_like=True):
    function: str
    started: float
    ended: float


class Journal(Struct, omit_defaults=True):
    """How a reconcile has gone so far."""

    # The versions that its writes made.
    written: list[Version] = []
    # Versions known to be history: deleted, or refused as stale. "" stands for the object's absence.
    outdated: list[Version] = []
    # Set by the first write that did not land.
    setback: Outcome | None = None
    error: str = ""
    # Whether it ended because what a function added made the message too large to pass on.
    outgrown: bool = False
    hops: list[Hop] = []


class Done(Struct, omit_defaults=True):
    id: str
    outcome: Outcome
    journal: Journal = field(default_factory=Journal)
    decision: Decision = field(default_factory=Decision)
    again_at: float | None = None


_decode_snapshot = msgspec.json.Decoder(Snapshot).decode


class Message(Struct, omit_defaults=True):
    id: str
    key: Key
    generation: int
    deadline: float
    # Kept encoded, so that passing it on is a copy.
    snapshot: Raw
    plan: Plan | None = None
    statuses: Statuses | None = None
    journal: Journal = field(default_factory=Journal)

    def __post_init__(self) -> None:
        if KINDS.get(self.key.kind) not in RECONCILED:
            raise ValueError("not a kind that turnout reconciles")

    def open(self) -> Snapshot:
        return _decode_snapshot(self.snapshot)

    def done(self, outcome: Outcome) -> Done:
        if self.plan is None:
            return Done(self.id, outcome, self.journal)
        return Done(self.id, outcome, self.journal, self.plan.decision, self.plan.again_at)

    def outgrown(self, function: str, size: int) -> Done:
        self.journal.error = f"{function} made a message of {size} bytes, over the limit"
        self.journal.outgrown = True
        return Done(self.id, "failed", self.journal)


def earlier(result: T | None) -> T:
    """The result of an earlier function, which a message that came the right way has."""
    if result is None:
        raise ValueError("the message skipped a function")
    return result


class Next(NamedTuple):
    function: str
    message: Message


Clock = Callable[[], float]
Handler = Callable[[Message, Api, Clock], Awaitable[Next | Done]]


class Record(Struct):
    """One finished reconcile, kept for `turnout explain`. Its snapshot replays to its decision."""

    version: int
    trigger: str
    trace_id: str
    queued: float
    issued: float
    finished: float
    done: Done
    snapshot: Raw
