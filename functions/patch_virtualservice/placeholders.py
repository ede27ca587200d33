"""A Route's placeholder Services, which give its hosts names in the cluster's DNS. They select no pods."""

from collections.abc import Iterator

from shared.kinds import ROUTE, SERVICE
from shared.names import host_label
from shared.resources.knative import HTTP1_PORT, ROUTE_LABEL, VISIBILITY_LABEL, Route
from shared.resources.meta import Json
from shared.snapshot import Snapshot
from shared.stamps import RouteStamp
from shared.writes import Write, change, create


def writes(route: Route, stamp: RouteStamp, snapshot: Snapshot) -> Iterator[Write]:
    for host in stamp.hosts:
        name = host_label(route.name, host.tag)
        yield from filter(None, [_placeholder(name, host.tag in stamp.private, route, snapshot)])


def _placeholder(name: str, private: bool, route: Route, snapshot: Snapshot) -> Write | None:
    labels = {**route.metadata.labels, ROUTE_LABEL: route.name}
    labels.pop(VISIBILITY_LABEL, None)
    spec: Json = {"type": "ClusterIP", "ports": [{"name": "http", "port": HTTP1_PORT}]}
    if gateway := snapshot.policy.local_gateway:
        namespace, _, service = gateway.partition("/")
        spec |= {"type": "ExternalName", "externalName": snapshot.policy.local_host(service, namespace)}
    if (present := snapshot.services.get(name)) is None:
        labels |= {VISIBILITY_LABEL: "cluster-local"} if private else {}
        return create(SERVICE, ROUTE, route, name, {"labels": labels}, spec=spec)
    patch: Json = {}
    if not labels.items() <= present.metadata.labels.items():
        patch["metadata"] = {"labels": labels}
    found = present.spec.type, present.spec.external_name, present.spec.selector
    has_port = any(port.port == HTTP1_PORT for port in present.spec.ports)
    if found != (spec["type"], spec.get("externalName", ""), {}) or not has_port:
        patch["spec"] = {"externalName": None, "selector": None, **spec}
    return change("patch", SERVICE, present, patch) if patch else None
