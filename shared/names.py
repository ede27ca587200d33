"""Names of children and hosts. Stored objects are found by these, so they may never change."""

import hashlib
import itertools
import re

_DNS_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")

DNS_LABEL_RULE = "at most 63 lower-case letters, digits and dashes, starting with a letter"


def is_dns_label(text: str) -> bool:
    return bool(_DNS_LABEL.fullmatch(text))


def is_object_name(text: str) -> bool:
    return bool(_OBJECT_NAME.fullmatch(text))


def child_name(parent: str, suffix: str) -> str:
    """The name that Knative would give: parent and suffix, with a hash where 63 characters are too few."""
    if len(parent) + len(suffix) <= 63:
        return parent + suffix
    digest = hashlib.md5(parent.encode(), usedforsecurity=False).hexdigest()
    return parent[: 31 - len(suffix)] + digest + suffix


def deployment_name(revision: str) -> str:
    return child_name(revision, "-deployment")


def host_label(route: str, tag: str) -> str:
    """The first label of a host, which is also the name of its placeholder Service."""
    return f"{tag}-{route}" if tag else route


def argo_hash(data: bytes) -> str:
    """Argo's short hash: FNV-1a, with its decimal digits spelled so that they form no words."""
    value = 0x811C9DC5
    for byte in data:
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return str(value).translate(str.maketrans("0123456789", "456789bcdf"))


def container_names(containers: list[dict[str, str]]) -> list[str]:
    """The names of a Revision's containers, with Knative's defaults for those that have none."""
    if len(containers) == 1:
        return [containers[0].get("name") or "user-container"]
    taken = {container.get("name") for container in containers}
    free = (name for number in itertools.count() if (name := f"user-container-{number}") not in taken)
    return [container.get("name") or next(free) for container in containers]
