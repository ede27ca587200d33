"""The fields that a Revision's spec may set: those that Knative allows with its default feature flags.

turnout may create Deployments anywhere. Without this list, leave to create a Knative Service
would be leave to run a privileged pod. A field that Kubernetes adds later is refused until it is listed.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from shared.resources.meta import Json

# A field maps to the fields allowed inside it, to ANY, or to the one value that it may have.
ANY = ...


def _each(names: str, rule: Any = ANY) -> Json:
    return dict.fromkeys(names.split(), rule)


_PROBE = {
    **_each("httpGet tcpSocket exec grpc initialDelaySeconds timeoutSeconds periodSeconds"),
    **_each("successThreshold failureThreshold terminationGracePeriodSeconds"),
}
_CONTAINER = {
    **_each("name image imagePullPolicy command args workingDir envFrom"),
    **_each("terminationMessagePath terminationMessagePolicy"),
    **_each("livenessProbe readinessProbe startupProbe", _PROBE),
    **_each("stdin stdinOnce tty", False),
    "env": {**_each("name value"), "valueFrom": _each("configMapKeyRef secretKeyRef")},
    "ports": {**_each("name containerPort protocol"), "hostPort": 0},
    "resources": _each("requests limits"),
    "volumeMounts": _each("name mountPath subPath readOnly"),
    "securityContext": {
        **_each("runAsUser runAsGroup runAsNonRoot seccompProfile"),
        **_each("readOnlyRootFilesystem allowPrivilegeEscalation"),
        "privileged": False,
        "capabilities": _each("drop"),
    },
}
_SPEC = {
    **_each("serviceAccountName imagePullSecrets enableServiceLinks"),
    **_each("containerConcurrency timeoutSeconds responseStartTimeoutSeconds idleTimeoutSeconds"),
    **_each("automountServiceAccountToken hostNetwork hostPID hostIPC", False),
    "containers": _CONTAINER,
    "volumes": {
        **_each("name secret configMap"),
        "emptyDir": {"sizeLimit": ANY, "medium": "Memory"},
        "projected": {
            "defaultMode": ANY,
            "sources": _each("secret configMap serviceAccountToken downwardAPI"),
        },
    },
}


def forbidden(value: Any, allowed: Mapping[str, Any] = _SPEC, path: str = "spec") -> Iterator[str]:
    """A problem for each field that is set and may not be. An empty value sets nothing."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from forbidden(item, allowed, f"{path}[{index}]")
    elif isinstance(value, dict):
        for field, item in value.items():
            rule = allowed.get(field)
            if isinstance(rule, dict):
                yield from forbidden(item, rule, f"{path}.{field}")
            elif rule is not ANY and item not in (rule, "", {}, []):
                only = "" if rule is None else f", other than to {msgspec.json.encode(rule).decode()}"
                yield f"{path}.{field}: must not be set{only}"
