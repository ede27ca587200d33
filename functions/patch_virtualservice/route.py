"""A Route's VirtualService, and the order of its writes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from functions.patch_virtualservice import placeholders
from functions.patch_virtualservice.editor import edit
from shared import weights
from shared.family import virtual_service_of
from shared.kinds import ROUTE, SERVICE, VIRTUAL_SERVICE
from shared.names import host_label
from shared.plans.route import RoutePlan
from shared.resources.istio import VirtualService
from shared.resources.knative import ROUTE_LABEL, Route
from shared.resources.meta import Json
from shared.settings import Policy
from shared.snapshot import Snapshot
from shared.stamps import STAMPS, Host, RouteStamp, Share, encode, stamp_of
from shared.writes import Write, change, create


def writes(route: Route, plan: RoutePlan, snapshot: Snapshot) -> Iterator[Write]:
    """Placeholders come first: creating one is what wins a host when two Routes want it."""
    service, stamp = virtual_service_of(route, snapshot), plan.stamp
    if plan.leave_routes:
        if service:
            spec = service.spec if stamp.hands_off else _closed(service.spec, stamp, snapshot.policy)
            yield from filter(None, [edit(service, spec, snapshot.key, stamp)])
        return
    pending = list(placeholders.writes(route, stamp, snapshot))
    if service and pending:
        # One that is refused, as by a quota, must not keep a host public.
        closed = _closed(service.spec, stamp, snapshot.policy)
        same_stamp = stamp_of(service, snapshot.key, RouteStamp)
        yield from filter(None, [edit(service, closed, snapshot.key, same_stamp)])
    yield from pending
    if write := _virtual_service(route, service, stamp, snapshot):
        yield write
    else:
        # In a pass of their own, or a refusal here would keep the new split out of status.
        yield from (change("delete", SERVICE, snapshot.services[name]) for name in plan.spare)


def _virtual_service(
    route: Route, service: VirtualService | None, stamp: RouteStamp, snapshot: Snapshot
) -> Write | None:
    if not stamp.hosts:
        return change("delete", VIRTUAL_SERVICE, service) if service else None
    spec = _spec(stamp, snapshot.policy)
    if service is None:
        metadata = {"labels": {ROUTE_LABEL: route.name}, "annotations": {STAMPS: encode([stamp])}}
        return create(VIRTUAL_SERVICE, ROUTE, route, route.name, metadata, spec=spec)
    write = edit(service, spec, snapshot.key, stamp)
    # The whole spec is the Route's, and tracking who set each field is a fifth of the server's work.
    return write and replace(write, untracked=True)


def _closed(spec: Json, stamp: RouteStamp, policy: Policy) -> Json:
    """Someone else's routes, with the private hosts taken off the public gateway."""
    labels = (host_label(stamp.name, host.tag) for host in stamp.hosts if not host.public)
    unwanted = {policy.public_host(label, stamp.namespace) for label in labels}
    if not any(host.public for host in stamp.hosts):
        unwanted.add(policy.gateway)
    lists = (field for field in ("hosts", "gateways") if isinstance(spec.get(field), list))
    return spec | {field: [name for name in spec[field] if str(name) not in unwanted] for field in lists}


def _spec(stamp: RouteStamp, policy: Policy) -> Json:
    inside = ["mesh", *filter(None, [policy.local_gateway])]
    hosts = []
    for host in stamp.hosts:
        label, namespace = host_label(stamp.name, host.tag), stamp.namespace
        hosts += [f"{label}.{namespace}.svc", policy.local_host(label, namespace)]
        # istiod refuses a host that ends in a number. Sidecars work this one out from the full name.
        hosts += [] if namespace.isdigit() else [f"{label}.{namespace}"]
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
