"""The rules for a Revision and for the templates that make one.

turnout may create Deployments anywhere, so a template gets only what Knative allows by default.
Otherwise, leave to create a Knative Service would be leave to run a privileged pod.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from functions.resolve_traffic.revision import scaling
from shared.names import DNS_LABEL_RULE, is_dns_label
from shared.resources.knative import PROGRESS_DEADLINE, Revision
from shared.resources.meta import Fields, Json, Object
from shared.times import parse_duration

RESERVED_VARIABLES = ("PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION")

# A field maps to the fields allowed inside it, to ANY, or to the one value that it may have.
ANY = ...


def _any(names: str) -> Json:
    return dict.fromkeys(names.split(), ANY)


_PROBE = _any("httpGet tcpSocket exec grpc initialDelaySeconds timeoutSeconds periodSeconds")
_PROBE |= _any("successThreshold failureThreshold")
_CONTAINER = {
    **_any("name image imagePullPolicy command args workingDir envFrom"),
    **_any("terminationMessagePath terminationMessagePolicy"),
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _PROBE),
    "env": {**_any("name value"), "valueFrom": _any("configMapKeyRef secretKeyRef")},
    "ports": _any("name containerPort protocol"),
    "resources": _any("requests limits"),
    "volumeMounts": _any("name mountPath subPath readOnly"),
    "securityContext": {
        **_any(
            "runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile"
        ),
        "privileged": False,
        "capabilities": {"drop": ANY, "add": ["NET_BIND_SERVICE"]},
    },
}
_POD = {
    **_any("serviceAccountName imagePullSecrets enableServiceLinks"),
    **_any("containerConcurrency timeoutSeconds responseStartTimeoutSeconds idleTimeoutSeconds"),
    "automountServiceAccountToken": False,
    "containers": _CONTAINER,
    "volumes": {
        **_any("name secret configMap emptyDir"),
        "projected": {
            "defaultMode": ANY,
            "sources": _any("secret configMap serviceAccountToken downwardAPI"),
        },
    },
}


class _Port(Fields):
    name: str = ""
    container_port: int = 0
    protocol: str = "TCP"


class _Variable(Fields):
    name: str = ""
    value: str = ""


class _Probe(Fields):
    http_get: Json | None = None
    tcp_socket: Json | None = None
    grpc: Json | None = None


class _Container(Fields):
    name: str = ""
    image: str = ""
    ports: list[_Port] = []
    env: list[_Variable] = []
    readiness_probe: _Probe | None = None
    liveness_probe: _Probe | None = None
    startup_probe: _Probe | None = None


class _Spec(Fields):
    containers: list[_Container] = []
    container_concurrency: int = 0
    timeout_seconds: int = 0


class _Metadata(Fields):
    name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Fields):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec = msgspec.field(default_factory=_Spec)


def template_problem(owner: Object, template: Json) -> str:
    """The first thing wrong with a Service's or a Configuration's template, naming the field."""
    for key in owner.metadata.annotations:
        if key.startswith(scaling.PREFIX):
            return f"metadata.annotations[{key}]: belongs under spec.template.metadata.annotations"
    return _first_problem(owner, template, "spec.template.")


def revision_problem(revision: Revision) -> str:
    return _first_problem(
        revision, {"metadata": {"annotations": revision.metadata.annotations}, "spec": revision.spec}, ""
    )


def _first_problem(owner: Object, template: Json, prefix: str) -> str:
    if not is_dns_label(owner.name):
        return f"metadata.name: not a DNS 1035 label ({DNS_LABEL_RULE})"
    try:
        typed = msgspec.convert(template, _Template)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$.")
        return f"{prefix}{where.rstrip('`')}: {what}"
    problems = (
        *_metadata_problems(typed.metadata, owner.name),
        *_forbidden(template.get("spec", {}), _POD, "spec"),
        *_spec_problems(typed.spec),
    )
    return prefix + problems[0] if problems else ""


def _metadata_problems(metadata: _Metadata, parent: str) -> Iterator[str]:
    if metadata.name and not (is_dns_label(metadata.name) and metadata.name.startswith(f"{parent}-")):
        yield f'metadata.name: "{metadata.name}" must be a DNS 1035 label that starts with "{parent}-"'
    counts = {name: scaling.count(metadata.annotations, name) for name in scaling.COUNTS}
    for name in (name for name, count in counts.items() if count is None):
        yield f"metadata.annotations[{scaling.PREFIX}{name}]: must be a whole number, 0 or more"
    if 0 < (counts["max-scale"] or 0) < (counts["min-scale"] or 0):
        yield f"metadata.annotations[{scaling.PREFIX}max-scale]: is less than min-scale"
    if not 1 <= (parse_duration(metadata.annotations.get(PROGRESS_DEADLINE, "1s")) or 0) < 2**31:
        yield f"metadata.annotations[{PROGRESS_DEADLINE}]: must be a duration of 1s or more"


def _forbidden(value: Any, allowed: Mapping[str, Any], path: str) -> Iterator[str]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _forbidden(item, allowed, f"{path}[{index}]")
    elif isinstance(value, dict):
        for field, item in value.items():
            rule = allowed.get(field)
            if isinstance(rule, dict):
                yield from _forbidden(item, rule, f"{path}.{field}")
            elif rule is not ANY and item not in (rule, None, {}, []):
                only = "" if rule is None else f", other than to {msgspec.json.encode(rule).decode()}"
                yield f"{path}.{field}: must not be set{only}"


def _spec_problems(spec: _Spec) -> Iterator[str]:
    if not spec.containers:
        yield "spec.containers: at least one is required"
    for index, container in enumerate(spec.containers):
        yield from (f"spec.containers[{index}].{problem}" for problem in _container_problems(container))
    ports = sum(len(container.ports) for container in spec.containers)
    if ports > 1 or (len(spec.containers) > 1 and not ports):
        yield f"spec.containers[*].ports: exactly one port must serve requests, and there are {ports}"
    if not 0 <= spec.container_concurrency <= 1000:
        yield f"spec.containerConcurrency: expected 0 <= {spec.container_concurrency} <= 1000"
    if not 0 <= spec.timeout_seconds <= 600:
        yield f"spec.timeoutSeconds: expected 0 <= {spec.timeout_seconds} <= 600"


def _container_problems(container: _Container) -> Iterator[str]:
    if not container.image.strip():
        yield "image: is required"
    for port in container.ports:
        if port.name not in ("", "http1", "h2c"):
            yield f'ports[0].name: "{port.name}" is neither "http1" nor "h2c"'
        if not 0 <= port.container_port <= 65535:
            yield f"ports[0].containerPort: expected 0 <= {port.container_port} <= 65535"
        if port.protocol not in ("", "TCP"):
            yield "ports[0].protocol: must be TCP"
    for index, variable in enumerate(container.env):
        if variable.name in RESERVED_VARIABLES:
            yield f'env[{index}].name: "{variable.name}" is a reserved environment variable'
