"""The pod template of a Revision. Defaults are applied only here, so changing one makes no new Revision."""

import math
from contextlib import suppress

import yaml

from shared.names import container_names
from shared.plans.knative import PROBES
from shared.resources import knative
from shared.resources.core import TEMPLATE_DIGEST
from shared.resources.knative import ContainerImage, Revision
from shared.resources.meta import Json
from shared.settings import Policy

DEFAULT_PORT = 8080
DEFAULT_TIMEOUT = 300
SHORTEST_PAUSE = 5
# After the pause, how long the sidecar stays for requests in progress. It always stays this long.
SIDECAR_DRAIN = 25
PROXY_CONFIG = "proxy.istio.io/config"
# Parsing takes 20 ms a kilobyte, in a worker that every namespace shares.
LONGEST_PROXY_CONFIG = 8 * 1024
PORT_NAME = "user-port"

_KNATIVE_ONLY = (
    "containerConcurrency",
    "timeoutSeconds",
    "responseStartTimeoutSeconds",
    "idleTimeoutSeconds",
)
_NOT_FOR_PODS = (
    knative.ROUTING_STATE_MODIFIED,
    TEMPLATE_DIGEST,
    knative.ROUTING_STATE_LABEL,
    knative.ROUTE_LABEL,
)


def serving_port(revision: Revision) -> int:
    ports = [port for container in revision.spec["containers"] for port in container.get("ports", [])]
    return int(ports[0].get("containerPort") or DEFAULT_PORT) if ports else DEFAULT_PORT


def labels_for(revision: Revision) -> dict[str, str]:
    own = {key: value for key, value in revision.metadata.labels.items() if key not in _NOT_FOR_PODS}
    application = own.get(knative.SERVICE_LABEL) or own.get(knative.CONFIGURATION_LABEL) or revision.name
    return {
        "app": revision.name,
        "service.istio.io/canonical-name": own.get("app.kubernetes.io/name") or application,
        "service.istio.io/canonical-revision": own.get("app.kubernetes.io/version") or revision.name,
        **own,
        knative.REVISION_LABEL: revision.name,
        knative.REVISION_UID_LABEL: revision.metadata.uid,
    }


def pod_template(revision: Revision, images: list[ContainerImage], policy: Policy) -> Json:
    # A leaving pod serves on until every proxy has heard that it is leaving, then finishes what it has.
    pause = max(SHORTEST_PAUSE, math.ceil(policy.drain_delay))
    given, digests = revision.spec["containers"], {image.name: image.image_digest for image in images}
    containers = [
        {
            **_container(container, revision, serves=len(given) == 1 or bool(container.get("ports"))),
            "name": name,
            "image": digests.get(name) or container["image"],
            "lifecycle": {"preStop": {"sleep": {"seconds": pause}}},
        }
        for name, container in zip(container_names(given), given, strict=True)
    ]
    annotations = {k: v for k, v in revision.metadata.annotations.items() if k not in _NOT_FOR_PODS}
    annotations[PROXY_CONFIG] = _with_drain(annotations.get(PROXY_CONFIG, ""), pause + SIDECAR_DRAIN)
    spec = {
        # Each Service in the namespace would add variables to every pod, and here there are many.
        "enableServiceLinks": False,
        **{field: value for field, value in revision.spec.items() if field not in _KNATIVE_ONLY},
        "containers": containers,
        "terminationGracePeriodSeconds": pause + (revision.spec.get("timeoutSeconds") or DEFAULT_TIMEOUT),
    }
    return {"metadata": {"labels": labels_for(revision), "annotations": annotations}, "spec": spec}


def _with_drain(config: str, seconds: int) -> str:
    """The user's settings for Istio's sidecar, with a drain time unless they chose their own."""
    if len(config) > LONGEST_PROXY_CONFIG:
        return config
    # Istio names the fault in what is not YAML. Nodes, unlike values, leave aliases unexpanded.
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        settings = yaml.compose(config.strip() or "{}", yaml.SafeLoader)
        if isinstance(settings, yaml.MappingNode) and "terminationDrainDuration" not in config:
            pair = ("terminationDrainDuration", f"{seconds}s")
            settings.value.append(tuple(yaml.ScalarNode("tag:yaml.org,2002:str", text) for text in pair))
            return str(yaml.serialize(settings))
    return config


def _container(given: Json, revision: Revision, serves: bool) -> Json:
    labels, port = revision.metadata.labels, serving_port(revision)
    variables = {
        **({"PORT": str(port)} if serves else {}),
        "K_REVISION": revision.name,
        "K_CONFIGURATION": labels.get(knative.CONFIGURATION_LABEL, ""),
        "K_SERVICE": labels.get(knative.SERVICE_LABEL, ""),
    }
    container = {
        **given,
        "env": [*given.get("env", []), *({"name": k, "value": v} for k, v in variables.items())],
    }
    if serves:
        container["ports"] = [{"name": PORT_NAME, "containerPort": port}]
        readiness = container.setdefault("readinessProbe", {})
        if "exec" not in readiness and not readiness.get("periodSeconds"):
            # To Knative no period means "often". Kubernetes' 10 s would delay every release and rollback.
            container["readinessProbe"] = {**readiness, "periodSeconds": 1}
    return container | {field: _probe(container[field], port) for field in PROBES if field in container}


def _probe(probe: Json, port: int) -> Json:
    """Knative lets a probe leave out its port, or go by the port's name, or leave out what to do."""
    if "exec" in probe:
        return probe
    handler = next((name for name in ("httpGet", "grpc") if name in probe), "tcpSocket")
    # The kubelet runs probes, so `host` would send requests from the node to wherever the template says.
    action = {field: value for field, value in probe.get(handler, {}).items() if field != "host"}
    if isinstance(action.get("port"), str) or not action.get("port"):
        action["port"] = port
    return {**probe, handler: action}
