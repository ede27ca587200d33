"""A Route's stamp, when that or the whole VirtualService is lost. Status holds what was last written."""

from functions.resolve_traffic.route.targets import share_of
from shared import weights
from shared.family import virtual_service_of
from shared.names import host_label
from shared.resources.knative import NOT_FOUND, VISIBILITY_LABEL, Route
from shared.snapshot import Snapshot
from shared.stamps import Host, RouteStamp


def stamp_from_status(route: Route, snapshot: Snapshot) -> RouteStamp:
    entries, hosts = route.status.traffic, _hosts(route, snapshot)
    # Status has no share for a deleted Revision, and Istio spreads all requests over the rest.
    percents = weights.apportion(100, [max(entry.percent or 0, 0) for entry in entries])
    stamp = RouteStamp(route.metadata.namespace, route.name)
    for entry, percent in zip(entries, percents, strict=True):
        name = "" if entry.revision_name == NOT_FOUND else entry.revision_name
        stamp.split.append(share_of(name, percent, entry.tag, bool(entry.latest_revision), snapshot))
    if virtual_service_of(route, snapshot):
        stamp.hosts = hosts
    # Where nothing else explains a private URL, its placeholder did.
    if snapshot.policy.domain and not route.metadata.labels.get(VISIBILITY_LABEL):
        stamp.private = [host.tag for host in hosts if not host.public]
    return stamp


def _hosts(route: Route, snapshot: Snapshot) -> list[Host]:
    urls = {"": route.status.url} if route.status.address else {}
    urls |= {entry.tag: entry.url for entry in route.status.traffic if entry.tag and entry.url}
    return [
        Host(tag, url != snapshot.policy.url(host_label(route.name, tag), route.metadata.namespace, False))
        for tag, url in sorted(urls.items())
    ]
