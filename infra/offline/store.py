"""Objects in memory, with the API server's rules for versions, generations, status and owners."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from shared import kinds, merge_patch
from shared.errors import ApiError
from shared.kinds import Key, Kind
from shared.resources.meta import Json
from shared.times import timestamp
from shared.writes import Write

_POD_VIEWS = (kinds.REVISION_POD, kinds.ROLLOUT_POD)


class Change(NamedTuple):
    """`old` is None for a new object. A deleted one is in `new` too, as a watch would send it."""

    key: Key
    old: Json | None
    new: Json
    deleted: bool = False

    @property
    def event(self) -> str:
        return "DELETED" if self.deleted else "MODIFIED" if self.old else "ADDED"


def key_of(obj: Json) -> Key:
    kind = kinds.kind_of(obj["apiVersion"], obj["kind"])
    return Key(
        kind.id if kind else obj["kind"], obj["metadata"].get("namespace", "default"), obj["metadata"]["name"]
    )


def watched_as(key: Key, obj: Json) -> list[Kind]:
    """The watches that would show an object."""
    if key.kind != kinds.POD.id:
        return [kinds.KINDS[key.kind]] if key.kind in kinds.KINDS else []
    return [view for view in _POD_VIEWS if view.selector in obj["metadata"].get("labels", {})]


def _stored(key: Key) -> Key:
    return key._replace(kind=kinds.POD.id) if kinds.KINDS.get(key.kind) in _POD_VIEWS else key


class Store:
    """Stored objects are never changed in place, so whoever holds one holds that version."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.objects: dict[Key, Json] = {}
        self.version = 0
        self.listeners: list[Callable[[Change], None]] = []
        self._clock = clock
        self._children: dict[str, dict[Key, None]] = {}

    def get(self, key: Key) -> Json | None:
        return self.objects.get(_stored(key))

    def children(self, owner: Json) -> list[Key]:
        return list(self._children.get(owner["metadata"]["uid"], ()))

    def put(self, obj: Json) -> Json:
        """Store an object as given, status and all, filling in what the server would."""
        key = key_of(obj)
        old = self.objects.get(key)
        if old is None:
            made = {
                "uid": f"uid-{self.version + 1}",
                "generation": 1,
                "creationTimestamp": timestamp(self._clock()),
            }
            metadata = {**made, **obj["metadata"], "namespace": key.namespace}
        else:
            kept = {
                field: old["metadata"][field] for field in ("uid", "creationTimestamp", "resourceVersion")
            }
            generation = old["metadata"]["generation"] + (obj.get("spec") != old.get("spec"))
            metadata = {**obj["metadata"], **kept, "namespace": key.namespace, "generation": generation}
            if {**obj, "metadata": metadata} == old:
                return old
        self.version += 1
        self.objects[key] = new = {**obj, "metadata": {**metadata, "resourceVersion": str(self.version)}}
        self._announce(Change(key, old, new))
        return new

    def patch(self, key: Key, patch: Json) -> Json:
        return self.put(merge_patch.apply(self.objects[_stored(key)], patch))

    def delete(self, key: Key) -> None:
        """Its children go too, at once."""
        key = _stored(key)
        old = self.objects.pop(key)
        self.version += 1
        self._announce(
            Change(
                key, old, merge_patch.apply(old, {"metadata": {"resourceVersion": str(self.version)}}), True
            )
        )
        for child in self.children(old):
            self.delete(child)

    def _announce(self, change: Change) -> None:
        for owner in change.old["metadata"].get("ownerReferences", []) if change.old else ():
            self._children[owner.get("uid", "")].pop(change.key, None)
        for owner in () if change.deleted else change.new["metadata"].get("ownerReferences", []):
            self._children.setdefault(owner.get("uid", ""), {})[change.key] = None
        for listener in self.listeners:
            listener(change)

    def apply(self, write: Write) -> str:
        """Take one of turnout's writes, as `Api.write` does."""
        old, body = self.get(write.key), msgspec.to_builtins(write.body)
        if write.verb == "create":
            if old is not None:
                raise ApiError(409, f"{write.key} already exists")
            return str(self.put(body)["metadata"]["resourceVersion"])
        if old is None:
            raise ApiError(404, f"{write.key} not found")
        if write.version and write.version != old["metadata"]["resourceVersion"]:
            raise ApiError(409, f"{write.key} has been modified")
        if write.verb in ("delete", "evict"):
            self.delete(write.key)
            return ""
        if write.verb == "replace":
            for pointer, value in body.items():
                old = _replaced(old, pointer.split("/")[1:], value)
            body = {}
        return str(self.put(merge_patch.apply(old, body))["metadata"]["resourceVersion"])


def _replaced(holder: Json, path: list[str], value: object) -> Json:
    return {**holder, path[0]: _replaced(holder[path[0]], path[1:], value) if path[1:] else value}
