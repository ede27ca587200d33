"""A Route's VirtualService and its placeholder Services."""

from collections.abc import Iterator, Sequence

from functions.patch_virtualservice.editor import edit
from shared import weights
from shared.family import virtual_service_of
from shared.kinds import ROUTE, SERVICE, VIRTUAL_SERVICE
from shared.names import host_label
from shared.plans.route import RoutePlan
from shared.resources.knative import HTTP1_PORT, ROUTE_LABEL, VISIBILITY_LABEL, Route
from shared.resources.meta import Json
from shared.settings import Policy
from shared.snapshot import Snapshot
from shared.stamps import STAMPS, Host, RouteStamp, Share, encode
from shared.writes import Write, change, create


def writes(route: Route, plan: RoutePlan, snapshot: Snapshot) -> Iterator[Write]:
    """Placeholders come first: creating one is what wins a host when two Routes want it."""
    service, stamp = virtual_service_of(route, snapshot), plan.stamp
    if plan.leave_routes:
        yield from filter(None, [edit(service, service.spec, snapshot.key, stamp)] if service else ())
        return
    labels = [host_label(route.name, host.tag) for host in stamp.hosts]
    yield from filter(None, (_placeholder(label, route, snapshot) for label in labels))
    if service and not stamp.hosts:
        yield change("delete", VIRTUAL_SERVICE, service)
    elif service:
        yield from filter(None, [edit(service, _spec(stamp, snapshot.policy), snapshot.key, stamp)])
    elif stamp.hosts:
        metadata = {"labels": {ROUTE_LABEL: route.name}, "annotations": {STAMPS: encode([stamp])}}
        yield create(VIRTUAL_SERVICE, ROUTE, route, route.name, metadata, spec=_spec(stamp, snapshot.policy))
    # By the split and not the hosts, so that a Route which another VirtualService shuts out keeps its own.
    wanted = {route.name, *(host_label(route.name, share.tag) for share in stamp.split)}
    for name, placeholder in snapshot.services.items():
        if stamp.hosts and name not in wanted and placeholder.controlled_by(route):
            yield change("delete", SERVICE, placeholder)


def _spec(stamp: RouteStamp, policy: Policy) -> Json:
    inside = ["mesh", *filter(None, [policy.local_gateway])]
    hosts = []
    for host in stamp.hosts:
        label, namespace = host_label(stamp.name, host.tag), stamp.namespace
        hosts += [f"{label}.{namespace}", f"{label}.{namespace}.svc", policy.local_host(label, namespace)]
        hosts += [policy.public_host(label, namespace)] if host.public else []
    return {
        "hosts": sorted(set(hosts)),
        "gateways": [*inside, policy.gateway] if any(host.public for host in stamp.hosts) else inside,
        "http": [_rule(host, stamp, inside, policy) for host in stamp.hosts],
    }


def _rule(host: Host, stamp: RouteStamp, inside: list[str], policy: Policy) -> Json:
    label, namespace = host_label(stamp.name, host.tag), stamp.namespace
    # A prefix admits a port. Only the gateways of each match keep a private host off the public gateway.
    matches = [{"authority": {"prefix": f"{label}.{namespace}"}, "gateways": inside}]
    # A caller in the same namespace may use the bare name.
    matches.append({"authority": {"regex": f"{label}(:[0-9]+)?"}, "gateways": ["mesh"]})
    if host.public:
        matches.append(
            {"authority": {"prefix": policy.public_host(label, namespace)}, "gateways": [policy.gateway]}
        )
    shares = [share for share in stamp.split if share.revision and host.tag in ("", share.tag)]
    # An empty policy turns off Istio's retries, which would repeat requests that are not idempotent.
    return {
        "name": label,
        "match": matches,
        "retries": {},
        "route": _destinations(shares, host, namespace, policy),
    }


def _destinations(shares: Sequence[Share], host: Host, namespace: str, policy: Policy) -> list[Json]:
    ports = {share.revision: share.port for share in shares}
    split = weights.merge((share.revision, 100 if host.tag else share.percent) for share in shares)
    return [
        {
            "destination": {
                "host": policy.local_host(revision, namespace),
                "port": {"number": ports[revision]},
            },
            "headers": {
                "request": {
                    "set": {"Knative-Serving-Namespace": namespace, "Knative-Serving-Revision": revision}
                }
            },
            "weight": weight,
        }
        for revision, weight in split.items()
    ]


def _placeholder(name: str, route: Route, snapshot: Snapshot) -> Write | None:
    """A Service that gives a host a name in the cluster's DNS. It selects no pods."""
    labels = {k: v for k, v in route.metadata.labels.items() if k != VISIBILITY_LABEL} | {
        ROUTE_LABEL: route.name
    }
    spec: Json = {"type": "ClusterIP", "ports": [{"name": "http", "port": HTTP1_PORT}]}
    if gateway := snapshot.policy.local_gateway:
        namespace, _, service = gateway.partition("/")
        spec |= {"type": "ExternalName", "externalName": snapshot.policy.local_host(service, namespace)}
    if (present := snapshot.services.get(name)) is None:
        return create(SERVICE, ROUTE, route, name, {"labels": labels}, spec=spec)
    patch: Json = {}
    if not labels.items() <= present.metadata.labels.items():
        patch["metadata"] = {"labels": labels}
    found = present.spec.type, present.spec.external_name, present.spec.selector
    has_port = any(port.port == HTTP1_PORT for port in present.spec.ports)
    if found != (spec["type"], spec.get("externalName", ""), {}) or not has_port:
        patch["spec"] = {"externalName": None, "selector": None, **spec}
    return change("patch", SERVICE, present, patch) if patch else None
