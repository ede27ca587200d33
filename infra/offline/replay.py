"""A recorded reconcile, taken through the functions again."""

import json

import msgspec
from msgspec import Struct

from infra.offline.changes import changes
from infra.offline.documents import Source, Unreadable
from infra.offline.rehearsal import Noted, worth_showing
from infra.offline.world import World
from shared.kinds import KINDS
from shared.message import VERSION, Message, Record
from shared.plans.base import Decision
from shared.resources.meta import Json
from shared.snapshot import Snapshot
from shared.writes import Write


class Replay(Struct, rename="camel"):
    resource: str
    trigger: str
    trace_id: str
    outcome: str
    error: str
    # None if the reconcile was lost before any function reported.
    recorded: Decision | None
    replayed: Decision
    same: bool
    status_patch: Json
    writes: list[Noted]


def recording_in(source: Source) -> Record | None:
    """None if the file is something else."""
    try:
        document = json.loads(source.content)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or "kind" in document or not {"version", "snapshot"} <= document.keys():
        return None
    if document["version"] != VERSION:
        raise Unreadable(
            f"{source.name}: the recording is of message version {document['version']}, and this "
            f"turnout reads version {VERSION}. Replay it with the release that recorded it."
        )
    try:
        record = msgspec.json.decode(json.dumps(document), type=Record)
        _message(record)
    except ValueError as error:
        raise Unreadable(f"{source.name}: the recording is damaged: {error}") from error
    return record


def _message(record: Record) -> Message:
    snapshot = msgspec.json.decode(record.snapshot, type=Snapshot)
    return Message(record.done.id, snapshot.key, 0, snapshot.now + snapshot.policy.deadline, record.snapshot)


class _Sink(World):
    """Accepts every write, since a snapshot has too little of each object to apply one to."""

    taken: list[Write]

    async def write(self, write: Write, deadline: float) -> str:
        self.taken.append(write)
        return str(len(self.taken))


def replay(record: Record) -> Replay:
    message, done = _message(record), record.done
    snapshot = message.open()
    sink = _Sink(snapshot.policy, snapshot.now)
    sink.taken = []
    replayed = sink.run(message).decision
    recorded = None if done.outcome == "late" and not done.journal.hops else done.decision
    return Replay(
        str(message.key),
        record.trigger,
        record.trace_id,
        done.outcome,
        done.journal.error,
        recorded,
        replayed,
        recorded in (None, replayed),
        next((write.body["status"] for write in sink.taken if write.verb == "status"), {}),
        [
            Noted(w.verb, KINDS[w.key.kind].name, *w.key[1:], 0, changes(None, msgspec.to_builtins(w.body)))
            for w in sink.taken
            if worth_showing(w)
        ],
    )
