"""Stand-ins for Istio's CRDs. They store anything and validate nothing, and no proxy reads them."""

from typing import Any

from shared.kinds import CRD, DESTINATION_RULE, GATEWAY, VIRTUAL_SERVICE, Kind

VERSIONS = ("v1", "v1beta1", "v1alpha3")


def stand_in_crds() -> list[dict[str, Any]]:
    return [_crd(VIRTUAL_SERVICE, "vs"), _crd(DESTINATION_RULE, "dr"), _crd(GATEWAY, "gw")]


def _crd(kind: Kind, short_name: str) -> dict[str, Any]:
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": [short_name]},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": kind.api_version == f"{kind.group}/{version}",
                    "subresources": {"status": {}},
                    "schema": {
                        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                    },
                }
                for version in VERSIONS
            ],
        },
    }
