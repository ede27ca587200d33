"""Which hosts a Route may serve, and which of them are public."""

from collections.abc import Iterable, Sequence

from shared.names import host_label
from shared.plans.route import Finding
from shared.resources.istio import VirtualService, canonical_host
from shared.resources.knative import VISIBILITY_LABEL, Route
from shared.snapshot import Snapshot, slot
from shared.stamps import Host, Share


def labelled_private(
    tags: Iterable[str], before: Sequence[str], route: Route, snapshot: Snapshot
) -> list[str]:
    """The tags whose placeholders have a visibility label or, if they are gone, had one `before`."""

    def is_private(tag: str) -> bool:
        placeholder = snapshot.services.get(host_label(route.name, tag))
        if placeholder and placeholder.controlled_by(route):
            return bool(placeholder.metadata.labels.get(VISIBILITY_LABEL))
        return tag in before

    return sorted(filter(is_private, tags))


def admit(
    tags: Iterable[str], entered: Sequence[Host], private: Sequence[str], route: Route, snapshot: Snapshot
) -> tuple[dict[str, Host], list[Finding]]:
    """The hosts that are the Route's to serve, by tag, and why any others are not.

    A host that has `entered` the Route's VirtualService stays when another claims it later.
    Otherwise anyone could take a Route down by naming its host.
    """
    namesake = snapshot.virtual_services.get(route.name)
    if namesake and not namesake.controlled_by(route):
        return {}, [_taken(f'There is an existing VirtualService "{route.name}" that we do not own.')]
    policy, namespace = snapshot.policy, route.metadata.namespace
    earlier = {host.tag: host for host in entered}
    claims = _claims(route, snapshot)
    hosts, findings = {}, []
    for tag in sorted(tags):
        label = host_label(route.name, tag)
        placeholder = snapshot.services.get(label)
        if placeholder and not placeholder.controlled_by(route):
            findings.append(_taken(f'There is an existing placeholder Service "{label}" that we do not own.'))
            continue
        if rival := claims.get(canonical_host(label, namespace)):
            findings.append(_claimed(policy.local_host(label, namespace), rival))
            if tag not in earlier:
                continue
        was_public = tag in earlier and earlier[tag].public
        public = bool(policy.domain) and tag not in private and _asks_for_public(route, was_public)
        if public and (rival := claims.get(canonical_host(policy.public_host(label, namespace), namespace))):
            findings.append(_claimed(policy.public_host(label, namespace), rival))
            public = was_public
        hosts[tag] = Host(tag, public)
    return hosts, findings


def _asks_for_public(route: Route, was_public: bool) -> bool:
    if visibility := route.metadata.labels.get(VISIBILITY_LABEL):
        # A misspelled label is an invalid edit, and those change nothing.
        return was_public and visibility != "cluster-local"
    return True


def spare_placeholders(route: Route, split: Sequence[Share], snapshot: Snapshot) -> list[str]:
    """By the split and not the hosts, so that a Route that a rival shuts out keeps its own."""
    wanted = {route.name, *(host_label(route.name, share.tag) for share in split)}
    own = (found for found in snapshot.services.values() if found.controlled_by(route))
    return [found.name for found in own if found.name not in wanted and not found.metadata.deletion_timestamp]


def missing_gateways(hosts: Sequence[Host], snapshot: Snapshot) -> list[Finding]:
    policy, findings = snapshot.policy, []
    for gateway in (policy.gateway if any(host.public for host in hosts) else "", policy.local_gateway):
        namespace, _, name = gateway.partition("/")
        absent = slot(snapshot.key.namespace, namespace, name) not in snapshot.gateways
        if gateway and hosts and absent and policy.sees(namespace):
            findings.append(Finding("gateway-missing", f'Gateway "{gateway}" does not exist.', gateway))
    return findings


def _claims(route: Route, snapshot: Snapshot) -> dict[str, VirtualService]:
    callers = snapshot.policy.callers(route.metadata.namespace)
    return {
        canonical_host(host, service.metadata.namespace): service
        for service in snapshot.virtual_services.values()
        if service.rivals(route, callers)
        for host in service.spec.get("hosts", [])
    }


def _taken(message: str) -> Finding:
    return Finding("host-taken", message)


def _claimed(host: str, rival: VirtualService) -> Finding:
    name = f"{rival.metadata.namespace}/{rival.name}"
    return _taken(f'Host "{host}" is claimed by VirtualService "{name}", which we do not own.')
