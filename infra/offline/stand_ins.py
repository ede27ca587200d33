"""Objects that the input lacks, but that must exist if what it says is true."""

from collections.abc import Iterator, Mapping

import msgspec

from infra.offline.inputs import Given
from shared import kinds
from shared.kinds import Key, Kind
from shared.resources import knative
from shared.resources.meta import Json
from shared.settings import Policy

_UNKNOWN_TEMPLATE = {"spec": {"containers": [{"image": "not-in-the-input"}]}}
_READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def gateways(policy: Policy) -> Iterator[Json]:
    for gateway in filter(None, (policy.gateway, policy.local_gateway)):
        yield _object(kinds.GATEWAY, *gateway.split("/"))


def behind(given: Given, present: Mapping[Key, object]) -> Iterator[Json]:
    """The Configurations and Revisions that the status of a Route or a Service shows to be serving."""
    namespace = given.key.namespace
    if given.key.kind == kinds.KNATIVE_SERVICE.id and given.live:
        service = msgspec.convert(given.body, knative.KnativeService)
        status = service.status
        names = [status.latest_created_revision_name, status.latest_ready_revision_name]
        names += [entry.revision_name for entry in status.traffic]
        owned = {
            "labels": {knative.SERVICE_LABEL: service.name},
            "ownerReferences": [msgspec.to_builtins(service.as_owner(kinds.KNATIVE_SERVICE))],
        }
        if names[0]:
            key = Key(kinds.CONFIGURATION.id, namespace, service.name)
            yield from _family(key, names, service.spec.template, owned, present.get(key))
    elif given.key.kind == kinds.ROUTE.id:
        route = msgspec.convert(given.body, knative.Route)
        serving = [entry for entry in route.status.traffic if entry.revision_name != knative.NOT_FOUND]
        for target, entry in zip(route.spec.traffic, route.status.traffic, strict=False):
            if target.configuration_name and entry.latest_revision and entry in serving:
                key = Key(kinds.CONFIGURATION.id, namespace, target.configuration_name)
                yield from _family(key, [entry.revision_name], _UNKNOWN_TEMPLATE, {}, present.get(key))
        labels = {k: v for k, v in route.metadata.labels.items() if k == knative.SERVICE_LABEL}
        yield from (
            _revision(namespace, e.revision_name, {"labels": labels}) for e in serving if e.revision_name
        )


def _family(key: Key, names: list[str], template: Json, metadata: Json, given: object) -> Iterator[Json]:
    """A Configuration and its Revisions, of which the first named is the latest."""
    generation = _number(names[0]) or 1
    uid = given.body["metadata"].get("uid", "") if isinstance(given, Given) else f"stand-in-{key}"
    yield _object(
        kinds.CONFIGURATION,
        *key[1:],
        metadata={**metadata, "uid": uid, "generation": generation},
        spec={"template": template},
        status={**_READY, "latestCreatedRevisionName": names[0], "latestReadyRevisionName": names[0]},
    )
    owner = {"kind": "Configuration", "name": key.name, "uid": uid, "controller": True}
    for name in (name for name in names if name not in ("", knative.NOT_FOUND)):
        labels = {
            **metadata.get("labels", {}),
            knative.CONFIGURATION_LABEL: key.name,
            knative.GENERATION_LABEL: str(generation if name == names[0] else _number(name)),
        }
        yield _revision(key.namespace, name, {"labels": labels, "ownerReferences": [owner]})


def _number(revision: str) -> int:
    digits = revision.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and len(digits) == 5 else 0


def _revision(namespace: str, name: str, metadata: Json) -> Json:
    return _object(kinds.REVISION, namespace, name, metadata=metadata, **_UNKNOWN_TEMPLATE, status=_READY)


def _object(kind: Kind, namespace: str, name: str, /, **fields: Json) -> Json:
    metadata = {**fields.get("metadata", {}), "namespace": namespace, "name": name}
    return {"apiVersion": kind.api_version, "kind": kind.name, **fields, "metadata": metadata}
