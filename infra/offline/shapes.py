"""What the API server would say of a manifest before turnout saw it: its version, its fields, their types."""

import difflib
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from functions.watcher.views import entry_for
from shared import kinds
from shared.kinds import Kind
from shared.names import is_object_name
from shared.resources import argo, knative
from shared.resources.meta import Fields, Json, Object
from shared.templates import part

_SPECS = {
    kinds.ROUTE: knative.RouteSpec,
    kinds.KNATIVE_SERVICE: knative.ServiceSpec,
    kinds.CONFIGURATION: knative.ConfigurationSpec,
    kinds.ROLLOUT: argo.RolloutSpec,
}

_TOP = ["apiVersion", "kind", "metadata", "spec", "status"]
_METADATA = """name generateName namespace labels annotations uid resourceVersion generation creationTimestamp
    deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers managedFields selfLink""".split()  # noqa: SIM905
_POD = """containers initContainers volumes serviceAccountName serviceAccount imagePullSecrets nodeSelector
    affinity tolerations securityContext restartPolicy terminationGracePeriodSeconds priorityClassName
    topologySpreadConstraints automountServiceAccountToken""".split()  # noqa: SIM905
_CONTAINER = """name image imagePullPolicy command args workingDir env envFrom ports resources volumeMounts
    livenessProbe readinessProbe startupProbe lifecycle securityContext resizePolicy restartPolicy
    restartPolicyRules""".split()  # noqa: SIM905

_OLD_MODES = "its revisionTemplate is now spec.template, and its split is spec.traffic"
# By the field that holds them.
_OLD_SPELLINGS = {
    ("traffic", "name"): "it is now tag",
    ("spec", "revisionTemplate"): "it is now template",
    ("spec", "container"): "it is now containers, a list",
    ("spec", "generation"): "remove it",
    ("spec", "build"): "remove it, and build the image beforehand",
    **{("spec", mode): _OLD_MODES for mode in ("runLatest", "release", "pinned", "manual")},
}


class _Container(Fields):
    name: str
    image: str


class _Pod(Fields):
    containers: list[_Container] = []


class _Labelled(Fields):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Fields):
    metadata: _Labelled | None = None
    spec: _Pod | None = None


def misspelled_kind(body: Json) -> str:
    """Without this, a slip in `apiVersion` or `kind` would pass for a kind that is none of turnout's."""
    version, name = body["apiVersion"], body["kind"]
    group = version.rpartition("/")[0]
    if not group and version != "v1":
        return f'apiVersion: "{version}" is not of the form GROUP/VERSION'
    if kinds.kind_of(version, name):
        return ""
    for kind in kinds.RECONCILED:
        if name == kind.name and difflib.get_close_matches(group, [kind.group], cutoff=0.9):
            return f'apiVersion: there is no "{version}"; did you mean {kind.api_version}?'
    # Other groups have many kinds that turnout does not know, some with much the same names.
    closeness = 0.8 if group in {kind.group for kind in kinds.RECONCILED} else 1
    known = {kind.name.lower(): kind.name for kind in kinds.KINDS.values() if kind.group == group}
    if near := difflib.get_close_matches(name[:64].lower(), known, 1, closeness):
        return f'kind: there is no "{name}"; did you mean {known[near[0]]}?'
    return "" if name.isascii() and name.isalnum() else f'kind: there is no "{name}"'


def problems(kind: Kind, body: Json) -> list[str]:
    found = list(_spelling_problems(kind, body)) if kind in kinds.RECONCILED else []
    return found or list(filter(None, [_type_problem(kind, body)]))


def _spelling_problems(kind: Kind, body: Json) -> Iterator[str]:
    if body["apiVersion"] != kind.api_version:
        yield f"apiVersion: {body['apiVersion']} is not served; it is now {kind.api_version}"
    yield from _unknown(body, _TOP, "")
    yield from _unknown(part(body, "metadata"), _METADATA, "metadata")
    template, path = part(body, "spec", "template"), "spec.template"
    if kind in _SPECS:
        yield from _unknown_within(body.get("spec"), _described(_SPECS[kind]), "spec")
        yield from _unknown(template, ["metadata", "spec"], path)
        yield from _unknown(part(template, "metadata"), _METADATA, f"{path}.metadata")
    pod, path = (part(template, "spec"), f"{path}.spec") if kind in _SPECS else (part(body, "spec"), "spec")
    # Kubernetes keeps adding to pods, so there only a near miss is taken for a mistake.
    yield from _unknown(pod, _POD, path, only_near=True)
    for index, container in enumerate(pod["containers"] if isinstance(pod.get("containers"), list) else ()):
        if isinstance(container, dict):
            yield from _unknown(container, _CONTAINER, f"{path}.containers[{index}]", only_near=True)


@cache
def _described(struct: type) -> inspect.Type:
    return inspect.type_info(struct)


def _unknown_within(value: Any, shape: inspect.Type, path: str) -> Iterator[str]:
    match shape:
        case inspect.Metadata():
            yield from _unknown_within(value, shape.type, path)
        case inspect.UnionType():
            for choice in shape.types:
                yield from _unknown_within(value, choice, path)
        case inspect.ListType() if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _unknown_within(item, shape.item_type, f"{path}[{index}]")
        case inspect.DictType() if isinstance(value, dict):
            for name, item in value.items():
                yield from _unknown_within(item, shape.value_type, f"{path}.{name}")
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in shape.fields}
            yield from _unknown(value, fields, path)
            for name in (name for name in value if name in fields):
                yield from _unknown_within(value[name], fields[name], f"{path}.{name}")


def _unknown(holder: Json, known: Collection[str], path: str, only_near: bool = False) -> Iterator[str]:
    for name in (name for name in holder if name not in known):
        where = f"{path}.{name}".lstrip(".")
        if today := _OLD_SPELLINGS.get((path.rpartition(".")[2].partition("[")[0], name)):
            yield f"{where}: is an old spelling; {today}"
        elif near := difflib.get_close_matches(name[:64], known, 1, 0.85 if only_near else 0.7):
            yield f"{where}: unknown field; did you mean {near[0]}?"
        elif not only_near:
            yield f"{where}: unknown field"


def _type_problem(kind: Kind, body: Json) -> str:
    try:
        metadata = msgspec.convert({"metadata": body.get("metadata", {})}, Object).metadata
    except msgspec.ValidationError as error:
        return _field_first(str(error))
    if not is_object_name(metadata.name):
        return f'metadata.name: "{metadata.name}" is not a valid name' if metadata.name else _NO_NAME
    if metadata.namespace and not is_object_name(metadata.namespace):
        return f'metadata.namespace: "{metadata.namespace}" is not a valid name'
    stored = {**body, "metadata": {**body["metadata"], "resourceVersion": "1"}}
    entry = entry_for(kind, msgspec.json.encode(stored))[1]
    if unreadable := msgspec.json.decode(entry.whole, type=Object).unreadable:
        return _field_first(unreadable)
    if kind in (kinds.ROLLOUT, kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD_TEMPLATE):
        return _template_problem(kind, body)
    return ""


_NO_NAME = "metadata.name: is required"


def _template_problem(kind: Kind, body: Json) -> str:
    path = ["template"] if kind == kinds.POD_TEMPLATE else ["spec", "template"]
    try:
        pod = msgspec.convert(part(body, *path), _Template).spec
    except msgspec.ValidationError as error:
        return f"{'.'.join(path)}.{_field_first(str(error))}"
    if kind != kinds.ROLLOUT and not (pod and pod.containers):
        return f"{'.'.join(path)}.spec.containers: at least one is required"
    return ""


def _field_first(error: str) -> str:
    what, _, where = error.partition(" - at `")
    return f"{where.removeprefix('$.').rstrip('`')}: {what}" if where else what
