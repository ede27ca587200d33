"""JSON merge patches (RFC 7386), and the nulls that they are made of."""

from typing import Any

from shared.resources.meta import Json


def diff(old: Json, new: Json) -> Json:
    """The patch that turns `old` into `new`. It leaves alone any field that neither has."""
    patch: Json = {key: None for key in old if key not in new}
    for key, value in new.items():
        if key not in old or old[key] != value:
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = diff(old[key], value) if nested else value
    return patch


def apply(target: Any, patch: Any) -> Any:
    """`target` with `patch` applied. Neither is changed."""
    if not isinstance(patch, dict):
        return patch
    old = target if isinstance(target, dict) else {}
    merged = {**old, **{key: apply(old.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


def without_nulls(value: Any) -> Any:
    """To Kubernetes, a null field is an absent one."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value
