"""Containers' `env` values often hold secrets, so they stay out of errors and recordings."""

from collections.abc import Iterator
from typing import Any

import msgspec

from shared.resources.meta import Json

MASK = "***"
# Masking `1` or `on` inside an error would garble it and hide nothing.
_SHORTEST_SECRET = 4


def _variables(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key == "env" and isinstance(item, list):
                yield from (
                    variable for variable in item if isinstance(variable, dict) and "value" in variable
                )
            else:
                yield from _variables(item)
    elif isinstance(value, list):
        for item in value:
            yield from _variables(item)


def masked(document: bytes) -> bytes:
    """The same snapshot with every `env` value hidden. Its type stays, since validation looks at that."""
    if b'"env"' not in document:
        return document
    tree = msgspec.json.decode(document)
    for pod in tree.get("revision_pods", {}).values():
        _scrub_messages(pod, tree.get("revisions"))
    for variable in _variables(tree):
        variable["value"] = MASK if isinstance(variable["value"], str) else 0
    return msgspec.json.encode(tree)


def _scrub_messages(value: Any, source: Any) -> None:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "message":
            value[key] = scrubbed(item, source)
        elif isinstance(item, dict | list):
            _scrub_messages(item, source)


def scrubbed(text: str, source: Any) -> str:
    """`text` without the `env` values in `source`, which a server's error or a dying container may quote."""
    secrets = {str(variable["value"]) for variable in _variables(source)}
    secrets |= {msgspec.json.encode(secret).decode()[1:-1] for secret in secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    return text
