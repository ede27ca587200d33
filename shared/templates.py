"""Pod templates: telling whether two are the same, whatever the API server has filled in."""

import hashlib
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any

import msgspec

from shared.resources.argo import HASH_LABEL, RoleMetadata
from shared.resources.meta import Json

_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_FILES = {"defaultMode": 0o644}

# What the API server fills in, by the name of the field that holds it.
_DEFAULTS: dict[str, Json] = {
    "spec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "volumeMode": "Filesystem",
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "ports": {"protocol": "TCP"},
    "livenessProbe": _PROBE,
    "readinessProbe": _PROBE,
    "startupProbe": _PROBE,
    "httpGet": {"path": "/", "scheme": "HTTP"},
    "fieldRef": {"apiVersion": "v1"},
    "resourceFieldRef": {"divisor": "0m"},
    "serviceAccountToken": {"expirationSeconds": 3600},
    "secret": _FILES,
    "configMap": _FILES,
    "downwardAPI": _FILES,
    "projected": _FILES,
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
    "azureDisk": {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared"},
}
# Go drops 0 and false from these fields. In others, such as runAsUser, they mean something.
_ZERO_IS_ABSENT = {"hostNetwork", "hostPID", "hostIPC", "hostPort", "stdin", "stdinOnce", "tty", "readOnly"}
_ZERO_IS_ABSENT |= {"initialDelaySeconds", *_PROBE}
_EMPTY_MATTERS = {"labelSelector", "namespaceSelector", "storageClassName"}
_VERBATIM = {"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "args", "command"}

_QUANTITY = re.compile(r"(\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:([eE][-+]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?")
_SCALES = {f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)}
_SCALES |= {unit.strip(): Fraction(1000) ** power for power, unit in enumerate("num kMGTPE", -3)}


def digest(template: Json) -> str:
    """Equal for two templates that make the same pods."""
    return _digest(msgspec.json.encode(template))


# Each write of a resource's status brings its template again.
@lru_cache(maxsize=16)
def _digest(encoded: bytes) -> str:
    template = msgspec.json.decode(encoded)
    canonical = msgspec.json.encode(_normalised(template, ""), order="sorted")
    return hashlib.sha256(canonical).hexdigest()[:20]


def part(template: Json, *path: str) -> Json:
    """The object at `path`, or an empty one if the user put nothing or something else there."""
    for key in path:
        found = template.get(key)
        template = found if isinstance(found, dict) else {}
    return template


def without_roles(template: Json, *roles: RoleMetadata | None) -> Json:
    """A Rollout's template as its user wrote it, without the hash and the role metadata of a ReplicaSet."""
    metadata = dict(part(template, "metadata"))
    for section in ("labels", "annotations"):
        injected = [pair for role in roles if role for pair in getattr(role, section).items()]
        pairs = part(metadata, section).items()
        metadata[section] = {k: v for k, v in pairs if k != HASH_LABEL and (k, v) not in injected}
    return {**template, "metadata": metadata}


def _normalised(value: Any, holder: str) -> Any:
    if holder in _VERBATIM:
        return value
    if isinstance(value, list):
        return [_normalised(item, holder) for item in value if not _is_argos_anti_affinity(item, holder)]
    if not isinstance(value, dict):
        return _quantity(value) if holder in ("sizeLimit", "divisor") else value
    if holder in ("requests", "limits", "overhead"):
        return {resource: _quantity(amount) for resource, amount in value.items()}
    defaults = _DEFAULTS.get(holder, {})
    if defaults is _CONTAINER:
        defaults = {**defaults, "imagePullPolicy": _pull_policy(str(value.get("image", "")))}
    if holder == "image":
        defaults = {"pullPolicy": _pull_policy(str(value.get("reference", "")))}
    if holder == "spec" and "serviceAccount" in value:
        value = {"serviceAccountName": value["serviceAccount"], **value, "serviceAccount": None}
    fields = ((key, _normalised(item, key)) for key, item in value.items())
    return {key: item for key, item in fields if not _is_default(key, item, defaults)}


def _is_default(key: str, value: Any, defaults: Json) -> bool:
    if value is None or value == defaults.get(key):
        return True
    return key in _ZERO_IS_ABSENT if value == 0 else not value and key not in _EMPTY_MATTERS


def _is_argos_anti_affinity(term: Any, holder: str) -> bool:
    """Argo's `antiAffinity` adds a rule against the stable hash, which is no part of the user's template."""
    return holder.endswith("IgnoredDuringExecution") and HASH_LABEL in str(term)


def _pull_policy(image: str) -> str:
    name, at, _ = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or at) else "IfNotPresent"


def _quantity(amount: Any) -> Any:
    """The server rewrites 0.5 as 500m, and 1024Mi as 1Gi, rounding up to a thousandth."""
    if not (match := _QUANTITY.fullmatch(str(amount))):
        return amount
    number, exponent, unit = match.groups("")
    return f"{-(-Fraction(number + exponent) * _SCALES[unit] * 1000 // 1)}m"
