"""turnout's own CRDs, made from its types. They keep every field that those types do not model."""

from typing import Any, NamedTuple

import msgspec

from shared import kinds
from shared.kinds import Kind
from shared.resources import argo, knative
from shared.resources.meta import Json, Object

_NAME_RULE = {
    "rule": "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",
    "message": "metadata.name must be a DNS 1035 label, since it becomes part of a host's name",
}
_HOST_RULE = {
    "rule": "!has(self.spec.traffic) || self.spec.traffic.all(t, "
    "!has(t.tag) || t.tag == '' || size(t.tag) + 1 + size(self.metadata.name) <= 63)",
    "message": "a tag's host starts with <tag>-<name>, which may be at most 63 characters",
    "fieldPath": ".spec.traffic",
}
_READY = {
    "Ready": ".status.conditions[?(@.type=='Ready')].status",
    "Reason": ".status.conditions[?(@.type=='Ready')].reason",
}
_LATEST = {
    "LatestCreated": ".status.latestCreatedRevisionName",
    "LatestReady": ".status.latestReadyRevisionName",
}
_KEEP_UNKNOWN = "x-kubernetes-preserve-unknown-fields"


class _Definition(NamedTuple):
    type: type[Object]
    short_names: list[str]
    columns: dict[str, str]
    rules: tuple[Json, ...] = ()


_DEFINITIONS = {
    kinds.ROUTE: _Definition(
        knative.Route, ["rt"], {"URL": ".status.url", **_READY}, (_NAME_RULE, _HOST_RULE)
    ),
    kinds.KNATIVE_SERVICE: _Definition(
        knative.KnativeService,
        ["ksvc", "kservice"],
        {"URL": ".status.url", **_LATEST, **_READY},
        (_NAME_RULE, _HOST_RULE),
    ),
    kinds.CONFIGURATION: _Definition(
        knative.Configuration, ["config", "cfg"], {**_LATEST, **_READY}, (_NAME_RULE,)
    ),
    kinds.REVISION: _Definition(
        knative.Revision,
        ["rev"],
        {
            "Config Name": r".metadata.labels.serving\.knative\.dev/configuration",
            **_READY,
            "Actual Replicas": ".status.actualReplicas",
            "Desired Replicas": ".status.desiredReplicas",
        },
        (_NAME_RULE,),
    ),
    kinds.ROLLOUT: _Definition(
        argo.Rollout,
        ["ro"],
        {
            "Desired": ".spec.replicas",
            "Up-to-date": ".status.updatedReplicas",
            "Available": ".status.availableReplicas",
            "Step": ".status.currentStepIndex",
            "Weight": ".status.canary.weights.canary.weight",
            "Phase": ".status.phase",
        },
    ),
}


def own_crds() -> list[Json]:
    return [_crd(kind, definition) for kind, definition in _DEFINITIONS.items()]


def _crd(kind: Kind, definition: _Definition) -> Json:
    (root,), components = msgspec.json.schema_components([definition.type], ref_template="{name}")
    fields = _structural(root, components)["properties"]
    properties = {"spec": fields["spec"], "status": fields["status"]}
    subresources: Json = {"status": {}}
    if kind == kinds.ROLLOUT:
        subresources["scale"] = {
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.HPAReplicas",
            "labelSelectorPath": ".status.selector",
        }
    else:
        # Tools that wait for readiness take an object with no status at all to be ready.
        properties["status"]["default"] = {"observedGeneration": -1}
    schema = {"type": "object", "required": ["spec"], "properties": properties}
    columns = [
        {"name": name, "jsonPath": path, "type": "string"} for name, path in definition.columns.items()
    ]
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "subresources": subresources,
        "additionalPrinterColumns": [
            *columns,
            {"name": "Age", "jsonPath": ".metadata.creationTimestamp", "type": "date"},
        ],
        "schema": {
            "openAPIV3Schema": schema
            | ({"x-kubernetes-validations": list(definition.rules)} if definition.rules else {})
        },
    }
    names = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    # Deleting a CRD deletes every resource of its kind, and with them their workloads.
    annotations = {
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "helm.sh/resource-policy": "keep",
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}", "annotations": annotations},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {**names, "shortNames": definition.short_names, "categories": ["all", "turnout"]},
            "versions": [version],
        },
    }


def _structural(schema: Json, components: dict[str, Json]) -> Json:
    """Kubernetes takes no references and no unions, and would store Python's defaults in every object."""
    rules: Json = schema.get("kubernetes", {})
    if "$ref" in schema:
        return _structural(components[schema["$ref"]], components) | rules
    if choices := [choice for choice in schema.get("anyOf", []) if choice.get("type") != "null"]:
        return (
            _structural(choices[0], components) if len(choices) == 1 else {"x-kubernetes-int-or-string": True}
        ) | rules
    result: dict[str, Any] = {"type": schema["type"]}
    if "items" in schema:
        result["items"] = _structural(schema["items"], components)
    if "properties" in schema:
        result["properties"] = {
            name: _structural(field, components) for name, field in schema["properties"].items()
        }
    if schema.get("additionalProperties"):
        result["additionalProperties"] = _structural(schema["additionalProperties"], components)
    elif schema["type"] == "object":
        result[_KEEP_UNKNOWN] = True
    return result | rules
