"""Containers' `env` values often hold secrets, so they stay out of errors and recordings."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from shared.go_json import escaped_as_go

MASK = "***"
# Masking `1` or `on` inside an error would garble it and hide nothing.
_SHORTEST_SECRET = 4
# The API server's own words, after which a webhook, a policy or validation may quote the object.
_DETAILS = re.compile(r"(denied (?:the )?request|is invalid): .*", re.DOTALL)

# A dict and one of its keys, or a list and one of its indexes.
_Place = tuple[Any, Any]


def _dicts(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def _env_values(tree: Any) -> Iterator[_Place]:
    """Also those of an `env` in the wrong form, such as Compose's, since templates are stored unchecked."""
    for holder in _dicts(tree):
        env = holder.get("env")
        if isinstance(env, list):
            for index, variable in enumerate(env):
                if isinstance(variable, dict):
                    yield from ((variable, key) for key in variable if key not in ("name", "valueFrom"))
                else:
                    yield env, index
        # Outside a container, `env` is an ordinary name for a label or a header.
        elif env and "image" in holder and isinstance(env, dict):
            yield from ((env, key) for key in env)


def _spellings(places: Iterable[_Place]) -> list[str]:
    """Each value as it may be quoted: plain, line by line, or escaped once or twice. Longest first."""
    found = {str(holder[key]) for holder, key in places if holder[key]}
    found |= {line.strip() for value in found for line in value.splitlines()}
    for _ in range(2):
        escaped = {msgspec.json.encode(value).decode()[1:-1] for value in found}
        found |= escaped | {escaped_as_go(value) for value in escaped}
    return sorted((value for value in found if len(value) >= _SHORTEST_SECRET), key=lambda v: (-len(v), v))


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def scrubbed(text: str, source: Any) -> str:
    """`text` without the `env` values in `source`, which a server's error or a dying container may quote."""
    return _without(text, _spellings(_env_values(source)))


def without_details(refusal: str) -> str:
    """Who refused a write, but not why: for an object whose `env` values are not at hand."""
    return _DETAILS.sub(r"\1 (the reason is left out, since it may quote env values)", refusal)


def masked(document: bytes) -> bytes:
    """The same snapshot with every `env` value hidden, in its place and in any message that quotes it."""
    if b'"env"' not in document:
        return document
    tree = msgspec.json.decode(document)
    places = list(_env_values(tree))
    secrets = _spellings(places)
    for holder in _dicts(tree):
        if isinstance(holder.get("message"), str):
            holder["message"] = _without(holder["message"], secrets)
    # Validation looks at whether a value is empty and whether it is text, so that much stays.
    for holder, key in places:
        if holder[key]:
            holder[key] = MASK if isinstance(holder[key], str) else 1
    return msgspec.json.encode(tree)
