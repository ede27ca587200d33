"""The status write, and the Events that go with it."""

from typing import Any

import msgspec

from shared import kinds, merge_patch
from shared.conditions import clip
from shared.message import ERROR_SLOT, Event, Statuses
from shared.resources.meta import Json
from shared.snapshot import Snapshot
from shared.times import timestamp
from shared.writes import Write, change

_TIMES = ("lastTransitionTime", "lastUpdateTime")


def writes(statuses: Statuses, error: str, snapshot: Snapshot) -> tuple[Write | None, list[Write]]:
    resource: Any = snapshot.get(snapshot.key)
    old = msgspec.to_builtins(resource.status)
    report = statuses.failed if error else statuses.applied
    new, news = msgspec.json.decode(report.status), report.events
    if error:
        new, news = _with_error(new, news, error, old)
    if new == old:
        return None, []
    patch = {"status": merge_patch.diff(old, new)}
    events = [_event(event, index, resource, snapshot) for index, event in enumerate(news)]
    return change("status", kinds.KINDS[snapshot.key.kind], resource, patch), events


def _with_error(status: Json, events: list[Event], error: str, old: Json) -> tuple[Json, list[Event]]:
    """The same error again is no news: it moves no time, and makes no Event."""

    def filled(text: str) -> str:
        return clip(text.replace(ERROR_SLOT, error))

    def untimed(condition: Json) -> Json:
        return {field: value for field, value in condition.items() if field not in _TIMES}

    def settled(condition: Json) -> Json:
        if ERROR_SLOT not in condition.get("message", ""):
            return condition
        new = {**condition, "message": filled(condition["message"])}
        return next((c for c in old.get("conditions", []) if untimed(c) == untimed(new)), new)

    status = {**status, "conditions": [settled(c) for c in status["conditions"]]}
    if "message" in status:
        status["message"] = filled(status["message"])
    said = {condition.get("message") for condition in old.get("conditions", [])}
    events = [Event(event.type, event.reason, filled(event.message)) for event in events]
    return status, [event for event in events if event.message not in said]


def _event(event: Event, index: int, resource: Any, snapshot: Snapshot) -> Write:
    kind, metadata, now = kinds.KINDS[snapshot.key.kind], resource.metadata, timestamp(snapshot.now)
    name = f"{metadata.name[:200].rstrip('.-')}.{kind.name.lower()}.{int(snapshot.now * 1e6):x}{index}"
    about = {"apiVersion": kind.api_version, "kind": kind.name, "name": metadata.name, "uid": metadata.uid}
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": metadata.namespace},
        "involvedObject": {**about, "namespace": metadata.namespace},
        "source": {"component": "turnout"},
        "type": event.type,
        "reason": event.reason,
        "message": event.message,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    return Write("create", kinds.Key(kinds.EVENT.id, metadata.namespace, name), "", body)
