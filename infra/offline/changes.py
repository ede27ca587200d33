"""What a write changes, field by field, with no `env` value in it."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from shared.masking import masked
from shared.resources.meta import Json

_SERVERS_OWN = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")
# A value that is longer than this is shown by its parts.
_LONGEST_WHOLE = 72


class Change(Struct, omit_defaults=True):
    path: str
    old: Any = None
    new: Any = None


def changes(before: Json | None, after: Json) -> list[Change]:
    old, new = _compared(before or {}), _compared(after)
    return list(_walk("", old, new, _masked(old), _masked(new)))


def _compared(obj: Json) -> Json:
    metadata = {k: v for k, v in obj.get("metadata", {}).items() if k not in _SERVERS_OWN}
    if owners := metadata.pop("ownerReferences", None):
        metadata["ownerReferences"] = [f"{owner.get('kind')}/{owner.get('name')}" for owner in owners]
    return {
        "metadata": metadata,
        **{k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "metadata")},
    }


def _masked(obj: Json) -> Any:
    return msgspec.json.decode(masked(msgspec.json.encode(obj)))


def _walk(path: str, old: Any, new: Any, old_shown: Any, new_shown: Any) -> Iterator[Change]:
    """The real values are compared and the masked ones shown, so a changed secret is still a change."""
    if old == new:
        return
    present = [value for value in (old_shown, new_shown) if value is not None]
    alike = isinstance(present[0], dict | list) and type(present[0]) is type(present[-1])
    if not alike or (path and len(present) == 1 and len(msgspec.json.encode(present[0])) <= _LONGEST_WHOLE):
        yield Change(path, old_shown, new_shown)
        return
    parts = [_parts(value) for value in (old, new, old_shown, new_shown)]
    for name in parts[0] | parts[1]:
        step = f"[{name}]" if isinstance(name, int) or "." in name else f".{name}"
        yield from _walk((path + step).lstrip("."), *(each.get(name) for each in parts))


def _parts(value: Any) -> dict[Any, Any]:
    return dict(enumerate(value)) if isinstance(value, list) else value or {}
