"""A write to the API server, as a value. Each one is fenced by the version that it was decided on."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from shared.kinds import KINDS, Key, Kind
from shared.resources.meta import Json, Object

Verb = Literal["create", "patch", "replace", "status", "confirm", "delete", "evict"]


class Write(Struct):
    verb: Verb
    key: Key
    version: str = ""
    body: Json = {}
    # For a `patch` of an object that has no other writer: have the server keep no `managedFields` for it.
    untracked: bool = False
    # A refusal ends a function's writes, except that neighbours with this mark are each tried.
    independent: bool = False


class Api(Protocol):
    async def write(self, write: Write, deadline: float) -> str:
        """Return the object's new version, or "" if it is gone. Raise `ApiError` or `PastDeadline`."""


def create(kind: Kind, owner_kind: Kind, owner: Object, name: str, metadata: Json, **fields: Any) -> Write:
    """Make a child of `owner`."""
    namespace = owner.metadata.namespace
    metadata = {key: value for key, value in metadata.items() if value}
    metadata |= {"name": name, "namespace": namespace, "ownerReferences": [owner.as_owner(owner_kind)]}
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
    return Write("create", Key(kind.id, namespace, name), "", body)


def change(verb: Verb, kind: Kind, obj: Object, body: Json | None = None) -> Write:
    """Change an object of the snapshot.

    For `patch` and `status` the body is a merge patch; for `replace` it maps JSON pointers to whole values.
    `confirm` changes nothing, and fails like any other write if the object has moved on.
    """
    return Write(
        verb, Key(kind.id, obj.metadata.namespace, obj.name), obj.metadata.resource_version, body or {}
    )


class Call(Struct):
    method: str
    path: str
    body: Any
    content_type: str = ""
    params: dict[str, str] = {}


def as_call(write: Write) -> Call:
    """The HTTP call for a write, in the forms for which a stale version is a 409."""
    kind, (_, namespace, name) = KINDS[write.key.kind], write.key
    fence = {"resourceVersion": write.version}
    match write.verb:
        case "create":
            # A misspelled field in a template must be an error, not be dropped.
            return Call("POST", kind.path(namespace), write.body, params={"fieldValidation": "Strict"})
        case "replace":
            values = {"/metadata/resourceVersion": write.version, **write.body}
            steps = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
            return Call("PATCH", kind.path(namespace, name), steps, "application/json-patch+json")
        case "delete":
            options = {"preconditions": fence, "propagationPolicy": "Background"}
            return Call("DELETE", kind.path(namespace, name), options)
        case "evict":
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            body = {**eviction, "deleteOptions": {"preconditions": fence}}
            return Call("POST", kind.path(namespace, name, "eviction"), body)
        case _:
            tracking: Json = {"managedFields": [{}]} if write.untracked else {}
            body = {**write.body, "metadata": {**write.body.get("metadata", {}), **fence, **tracking}}
            path = kind.path(namespace, name, "status" if write.verb == "status" else "")
            # By default the server decodes a patch twice, to make warnings that nobody here reads.
            return Call("PATCH", path, body, params={"fieldValidation": "Ignore"})
