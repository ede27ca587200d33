"""The rules for a Revision and for the templates that make one. Upstream leaves them to a webhook."""

import posixpath
from collections.abc import Iterator

import msgspec

from functions.resolve_traffic.revision import scaling
from functions.resolve_traffic.revision.allowed import forbidden
from shared.merge_patch import without_nulls
from shared.names import DNS_LABEL_RULE, is_dns_label
from shared.plans.knative import PROBES
from shared.resources.knative import PROGRESS_DEADLINE, Revision
from shared.resources.meta import Fields, Json, Object

_RESERVED_VARIABLES = ("K_SERVICE", "K_CONFIGURATION", "K_REVISION")
_RESERVED_PATHS = ("", "dev", "dev/log")


class _Port(Fields):
    name: str = ""
    container_port: int = 0
    protocol: str = "TCP"


class _Variable(Fields):
    name: str = ""
    value: str = ""


class _Mount(Fields):
    mount_path: str


class _Action(Fields):
    port: int | str = 0


class _Probe(Fields):
    http_get: _Action | None = None
    tcp_socket: _Action | None = None
    grpc: _Action | None = None
    exec: Json | None = None


class _Container(Fields):
    name: str = ""
    image: str = ""
    ports: list[_Port] = []
    env: list[_Variable] = []
    volume_mounts: list[_Mount] = []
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
    # A key with no value, as templating tools leave them, sets nothing.
    template = without_nulls(template)
    try:
        typed = msgspec.convert(template, _Template)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$.")
        return f"{prefix}{where.rstrip('`')}: {what}"
    problems = (
        *_metadata_problems(typed.metadata, owner.name),
        *forbidden(template.get("spec", {})),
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
    if scaling.progress_deadline(metadata.annotations) is None:
        yield f"metadata.annotations[{PROGRESS_DEADLINE}]: not a duration in whole seconds, such as 90s or 5m"


def _spec_problems(spec: _Spec) -> Iterator[str]:
    if not spec.containers:
        yield "spec.containers: at least one is required"
    ports = sum(len(container.ports) for container in spec.containers)
    if ports > 1 or (len(spec.containers) > 1 and not ports):
        yield f"spec.containers[*].ports: exactly one port must serve requests, and there are {ports}"
    names = set()
    for index, container in enumerate(spec.containers):
        if container.name and container.name in names:
            yield f'spec.containers[{index}].name: duplicate container name "{container.name}"'
        names.add(container.name)
        serves = len(spec.containers) == 1 or bool(container.ports)
        problems = (*_container_problems(container, serves), *_probe_problems(container, serves))
        yield from (f"spec.containers[{index}].{problem}" for problem in problems)
    if not 0 <= spec.container_concurrency <= 1000:
        yield f"spec.containerConcurrency: expected 0 <= {spec.container_concurrency} <= 1000"
    if not 0 <= spec.timeout_seconds <= 600:
        yield f"spec.timeoutSeconds: expected 0 <= {spec.timeout_seconds} <= 600"


def _container_problems(container: _Container, serves: bool) -> Iterator[str]:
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
        if variable.name in _RESERVED_VARIABLES or (serves and variable.name == "PORT"):
            yield f'env[{index}].name: "{variable.name}" is a reserved environment variable'
    for index, mount in enumerate(container.volume_mounts):
        if posixpath.normpath("/" + mount.mount_path).strip("/") in _RESERVED_PATHS:
            yield f'volumeMounts[{index}].mountPath: "{mount.mount_path}" is a reserved path'


def _probe_problems(container: _Container, serves: bool) -> Iterator[str]:
    port_name = next((port.name for port in container.ports), "") or "http"
    probes = container.readiness_probe, container.liveness_probe, container.startup_probe
    for field, probe in zip(PROBES, probes, strict=True):
        if probe is None:
            continue
        actions = [action for action in (probe.http_get, probe.tcp_socket, probe.grpc) if action]
        if not serves:
            yield f"{field}: only the container that serves requests may have probes"
        if len(actions) + (probe.exec is not None) > 1:
            yield f"{field}: expected only one of httpGet, tcpSocket, grpc and exec"
        for action in actions:
            if isinstance(action.port, str) and action.port not in ("", port_name):
                yield f'{field}: port "{action.port}" is not the container\'s port, which is "{port_name}"'
