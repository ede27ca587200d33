"""Sorts manifests into what a cluster holds already and what is then applied to it."""

import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from infra.offline import shapes
from infra.offline.documents import Manifest, Source, Unreadable, manifests
from infra.offline.store import key_of
from shared import kinds, merge_patch
from shared.kinds import Key, Kind
from shared.resources.argo import HASH_LABEL
from shared.resources.meta import LAST_APPLIED, Json
from shared.templates import part

_RELATED = (kinds.VIRTUAL_SERVICE, kinds.DESTINATION_RULE, kinds.GATEWAY, kinds.SERVICE, kinds.AUTOSCALER)
_WORKLOADS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD_TEMPLATE)


class Problem(msgspec.Struct):
    """`where` names the file and the document, and `message` starts with the field."""

    where: str
    message: str


class Given(NamedTuple):
    key: Key
    manifest: Manifest
    body: Json
    last_applied: Json

    @property
    def live(self) -> bool:
        """Whether it was read from a cluster."""
        return "uid" in self.body["metadata"]


@dataclass
class Inputs:
    standing: list[Given] = field(default_factory=list)
    # From the first file that repeats an object.
    applied: list[Given] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)


def located(manifest: Manifest) -> str:
    name = part(manifest.body, "metadata").get("name", "")
    return f"{manifest.origin}: {manifest.body['kind']} {name}".rstrip()


def read(sources: list[Source], namespace: str) -> Inputs:
    inputs, found = Inputs(), list[Manifest]()
    for source in sources:
        try:
            found += manifests(source)
        except Unreadable as error:
            inputs.problems.append(Problem(source.name, str(error).removeprefix(f"{source.name}: ")))
    if not found and not inputs.problems:
        inputs.problems.append(Problem(", ".join(s.name for s in sources) or "input", "holds no manifest"))
    referenced = {str(part(m.body, "spec", "workloadRef").get("name")) for m in found}
    given = []
    for manifest in found:
        kind = kinds.kind_of(manifest.body["apiVersion"], manifest.body["kind"])
        problems = list(filter(None, [shapes.misspelled_kind(manifest.body)]))
        if problems or not (kind and _matters(kind, manifest.body, referenced)):
            inputs.skipped[manifest.body["kind"]] += 1
        elif not (problems := shapes.problems(kind, manifest.body)):
            given.append(_given(manifest, namespace))
        inputs.problems += [Problem(located(manifest), problem) for problem in problems]
    cut = _first_change(given)
    inputs.standing, inputs.applied = given[:cut], given[cut:]
    return inputs


def _matters(kind: Kind, body: Json, referenced: set[str]) -> bool:
    if kind not in _WORKLOADS:
        return kind in (*kinds.RECONCILED, *_RELATED)
    labels = part(body, "metadata", "labels")
    made_for_one = HASH_LABEL in labels or any(name.startswith(kinds.REVISION.group) for name in labels)
    return made_for_one or str(part(body, "metadata").get("name")) in referenced


def _given(manifest: Manifest, namespace: str) -> Given:
    metadata, last_applied = dict(manifest.body["metadata"]), Json()
    metadata["namespace"] = metadata.get("namespace") or namespace
    metadata.pop("managedFields", None)
    annotations = dict(metadata.get("annotations", {}))
    with suppress(KeyError, msgspec.DecodeError):
        last_applied = msgspec.json.decode(annotations.pop(LAST_APPLIED), type=Json)
    body = {**manifest.body, "metadata": {**metadata, "annotations": annotations}}
    return Given(key_of(body), manifest, body, last_applied)


def _first_change(given: list[Given]) -> int:
    seen: dict[Key, str] = {}
    for index, each in enumerate(given):
        source = each.manifest.source
        if each.key not in seen:
            seen[each.key] = source
        elif seen[each.key] == source:
            return index
        else:
            return len(list(itertools.takewhile(lambda g: g.manifest.source != source, given)))  # noqa: B023
    return len(given)


def edited(stored: Json, former: Given, edit: Given) -> Json:
    """What `kubectl apply` makes of an object: fields that others set stay, and those dropped go."""
    if edit.live or not former.live:
        dropped_from = former.body
    elif former.last_applied:
        dropped_from = former.last_applied
    elif kinds.KINDS[edit.key.kind] in kinds.RECONCILED:
        dropped_from = {"spec": {k: v for k, v in part(former.body, "spec").items() if k != "replicas"}}
    else:
        dropped_from = {}
    wanted = _declared(edit.body)
    return dict(
        merge_patch.apply(
            merge_patch.apply(stored, merge_patch.diff(_declared(dropped_from), wanted)), wanted
        )
    )


def _declared(body: Json) -> Json:
    metadata = {section: part(body, "metadata", section) for section in ("labels", "annotations")}
    return {"metadata": metadata, **{name: body[name] for name in ("spec", "template") if name in body}}
