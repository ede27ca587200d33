"""Which objects go into each kind's snapshot."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from functions.watcher import terms
from functions.watcher.selection import Selection
from functions.watcher.views import slim_pod
from shared import kinds
from shared.family import current_revision_name
from shared.kinds import Key
from shared.limits import MAX_TARGETS, MAX_VIRTUAL_SERVICES
from shared.names import deployment_name, host_label
from shared.resources import argo, knative
from shared.resources.istio import VirtualService, canonical_host
from shared.resources.meta import Metadata
from shared.stamps import RolloutStamp, RouteStamp, role_on, stamp_of


def _route(into: Selection, route: knative.Route) -> None:
    policy, namespace = into.policy, route.metadata.namespace
    stamp = stamp_of(into.load(kinds.VIRTUAL_SERVICE, route.name, whole=True), into.key, RouteStamp)
    targets, applied = route.spec.traffic[:MAX_TARGETS], stamp.split if stamp else []
    revisions = {target.revision_name for target in targets} | {share.revision for share in applied}
    revisions |= {entry.revision_name for entry in route.status.traffic}
    for name in sorted({target.configuration_name for target in targets} - {""}):
        if configuration := into.load(kinds.CONFIGURATION, name):
            revisions.add(configuration.status.latest_ready_revision_name)
    for name in sorted(revisions - {""}):
        if into.take(kinds.REVISION, name) and "service" in policy.kinds:
            into.take(kinds.DEPLOYMENT, deployment_name(name))

    tags = {"", *(t.tag for t in targets), *(s.tag for s in applied), *(t.tag for t in route.status.traffic)}
    hosts = set()
    for label in sorted(host_label(route.name, tag) for tag in tags):
        into.take(kinds.SERVICE, label)
        hosts.add(canonical_host(label, namespace))
        if policy.domain:
            hosts.add(canonical_host(policy.public_host(label, namespace), namespace))
    _rivals(into, route, hosts)
    if _awaits_traffic(into, route):
        into.fields["awaits_traffic"] = True
    into.take_all(into.children(kinds.SERVICE, route.metadata.uid))
    for gateway in filter(None, (policy.gateway, policy.local_gateway)):
        gateway_namespace, _, name = gateway.partition("/")
        into.take(kinds.GATEWAY, name, gateway_namespace)


def _rivals(into: Selection, route: knative.Route, hosts: set[str]) -> None:
    """One for each host, and only its name, or another tenant's VirtualServices could fill the snapshot."""
    own, callers = into.key._replace(kind=kinds.VIRTUAL_SERVICE.id), into.policy.callers(into.key.namespace)
    claimed = defaultdict[Key, list[str]](list)
    # One VirtualService may claim many of the hosts, and is decoded only once.
    rivals = {own: False}
    for host in sorted(hosts):
        for key in sorted(into.find(terms.claims(host)), reverse=True):
            if key not in rivals:
                rivals[key] = into.peek(key).rivals(route, callers)
            if rivals[key]:
                claimed[key].append(host)
                break
    for key, its_hosts in claimed.items():
        into.put(key, VirtualService(Metadata(key.name, key.namespace), spec={"hosts": its_hosts}))


def _awaits_traffic(into: Selection, route: knative.Route) -> bool:
    """Whether its Service asks for another share for the latest Revision than the Route has been given."""
    owner, namespace = route.controller, into.key.namespace
    if owner is None or not into.any(terms.asks(namespace, owner.uid)):
        return False
    share = sum(target.percent or 0 for target in route.spec.traffic if target.configuration_name)
    return not into.any(terms.asks(namespace, owner.uid, share))


def _knative_service(into: Selection, service: knative.KnativeService) -> None:
    into.take(kinds.ROUTE, service.name)
    configuration = into.load(kinds.CONFIGURATION, service.name)
    if configuration and configuration.status.latest_created_revision_name:
        into.take(kinds.REVISION, configuration.status.latest_created_revision_name)


def _configuration(into: Selection, configuration: knative.Configuration) -> None:
    into.need(kinds.ROUTE)
    into.take(kinds.REVISION, current_revision_name(configuration))
    into.fields["in_use"] = [
        name
        for _, namespace, name in into.take_all(into.children(kinds.REVISION, configuration.metadata.uid))
        if into.any(terms.uses(namespace, name), terms.mentions(namespace, name))
    ]


def _revision(into: Selection, revision: knative.Revision) -> None:
    into.need(kinds.ROUTE)
    namespace = revision.metadata.namespace
    into.take(kinds.DEPLOYMENT, deployment_name(revision.name), whole=True)
    into.take(kinds.SERVICE, revision.name)
    into.take(kinds.AUTOSCALER, revision.name)
    uid = revision.metadata.uid
    into.take_sample(
        into.children(kinds.REVISION_POD, uid),
        terms.ready_pods(namespace, uid),
        terms.failing_pods(namespace, uid),
    )
    used = into.any(terms.uses(namespace, revision.name))
    name = revision.metadata.labels.get(knative.CONFIGURATION_LABEL, "")
    # Or each release would wake every old Revision, several times.
    superseded = not into.any(terms.latest(namespace, revision.name)) and into.has_passed(
        kinds.CONFIGURATION, name, revision.number
    )
    if name and not superseded and (configuration := into.load(kinds.CONFIGURATION, name)):
        followed = into.any(terms.follows(namespace, name))
        used |= followed and configuration.status.latest_ready_revision_name == revision.name
        into.fields["routed"] = followed or into.any(terms.serves(namespace, name))
    into.fields["in_use"] = [revision.name] if used else []


def _rollout(into: Selection, rollout: argo.Rollout | None) -> None:
    marked = into.take_all(terms.marked(into.key.namespace, into.key.name), whole=True)
    if rollout is None:
        return
    stamps = (stamp_of(into.decoded(key), into.key, RolloutStamp) for key in marked)
    for routing in [argo.Routing.of(rollout.canary), *(stamp.routing for stamp in stamps if stamp)]:
        _routing(into, routing)
    reference = rollout.spec.workload_ref
    kind = kinds.kind_of(reference.api_version, reference.kind) if reference else None
    if reference and kind in (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD_TEMPLATE):
        into.take(kind, reference.name, whole=True)
    replica_sets = into.take_all(into.children(kinds.REPLICA_SET, rollout.metadata.uid))
    # Only an abort can act then, and it adopts nothing and touches no pod.
    if rollout.unreadable:
        return
    into.take_all(terms.orphans(into.key.namespace))
    roles = [rollout.canary.canary_metadata, rollout.canary.stable_metadata]
    roles += [role for key in replica_sets if (role := role_on(into.decoded(key))) != argo.RoleMetadata()]
    # Pods are many and change often, so they come only when there may be something to do to them.
    if any(roles) or rollout.spec.restart_at not in ("", rollout.status.restarted_at):
        labels = {name for role in roles if role for name in role.labels}
        annotations = {name for role in roles if role for name in role.annotations}
        for key in replica_sets:
            for pod in into.take_all(into.children(kinds.ROLLOUT_POD, into.uid(key))):
                into.put(pod, slim_pod(into.decoded(pod), labels, annotations))


def _routing(into: Selection, routing: argo.Routing) -> None:
    for reference in routing.virtual_services[:MAX_VIRTUAL_SERVICES]:
        namespace, name = reference.locate(into.key.namespace)
        into.take(kinds.VIRTUAL_SERVICE, name, namespace, whole=True)
    pointers = [
        into.load(kinds.SERVICE, name) for name in (routing.stable_service, routing.canary_service) if name
    ]
    if routing.destination_rule:
        pointers.append(into.load(kinds.DESTINATION_RULE, routing.destination_rule.name))
    for pointer in filter(None, pointers):
        if manager := pointer.metadata.annotations.get(argo.MANAGED_BY):
            into.take(kinds.ROLLOUT, manager)


GATHER: dict[str, Callable[[Selection, Any], None]] = {
    kinds.ROUTE.id: _route,
    kinds.KNATIVE_SERVICE.id: _knative_service,
    kinds.CONFIGURATION.id: _configuration,
    kinds.REVISION.id: _revision,
    kinds.ROLLOUT.id: _rollout,
}
