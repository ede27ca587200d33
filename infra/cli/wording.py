"""Steps, times and conditions in words, the same for every command."""

import json
from collections.abc import Sequence

import msgspec
from rich.text import Text

from infra.cli.terminal import table
from shared.plans.base import Decision
from shared.resources.meta import Condition, Json
from shared.weights import describe


def compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.1f}ms"
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes}m{rest or ''}{'s' if rest else ''}" if minutes < 60 else f"{minutes // 60}h{minutes % 60}m"
    )


def step(fields: Json) -> str:
    """Such as `setWeight 20`, `pause 1h` or `setCanaryScale replicas=2`."""
    words = []
    for name, value in fields.items():
        words.append(name)
        if not isinstance(value, dict):
            words.append(str(value))
        elif name == "pause":
            words.append(str(value.get("duration", "until promoted")))
        else:
            words += [
                f"{key}={compact(item)}" for key, item in value.items() if not isinstance(item, dict | list)
            ]
    return " ".join(words)


def conditions(reported: Sequence[Condition]) -> Text:
    rows = [
        (c.type, f"{c.status} ({c.severity})" if c.severity else c.status, c.reason, c.message)
        for c in reported
    ]
    return table(rows, ("CONDITION", "STATUS", "REASON", "MESSAGE"))


def as_json(value: object) -> str:
    """In ASCII, so that it is as safe on a terminal as the rest."""
    return json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2)


def decision(decided: Decision) -> str:
    parts = []
    if decided.before != decided.after:
        parts.append(f"{describe(decided.before)} -> {describe(decided.after)}")
    elif decided.after:
        parts.append(f"keep {describe(decided.after)}")
    if decided.wanted and decided.wanted != decided.after:
        parts.append(f"wanted {describe(decided.wanted)}")
    if decided.held:
        parts.append(f"held: {decided.held}")
    return "; ".join(parts)
