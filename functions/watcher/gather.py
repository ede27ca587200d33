"""Which objects go into each kind's snapshot. Whatever is read here becomes a dependency of that resource."""

import heapq
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from functions.watcher import terms
from functions.watcher.cache import Cache, Source, presence
from functions.watcher.views import DECODERS, slim_pod
from shared import kinds
from shared.family import current_revision_name
from shared.kinds import KINDS, Key, Kind
from shared.limits import MAX_SNAPSHOT_BYTES, MAX_TARGETS, MAX_VIRTUAL_SERVICES
from shared.names import deployment_name, host_label
from shared.resources import argo, knative
from shared.resources.istio import canonical_host
from shared.resources.meta import Object
from shared.settings import Policy
from shared.snapshot import slot
from shared.stamps import RolloutStamp, RouteStamp, role_on, stamp_of

API_OF = {
    kinds.ROUTE.id: "route",
    kinds.KNATIVE_SERVICE.id: "service",
    kinds.CONFIGURATION.id: "service",
    kinds.REVISION.id: "service",
    kinds.ROLLOUT.id: "rollout",
}
_SAMPLE = 10
_ROUTING = (kinds.VIRTUAL_SERVICE, kinds.SERVICE)
_ROUTES = (kinds.ROUTE, kinds.CONFIGURATION, kinds.REVISION, *_ROUTING)
_WATCHED = {
    "route": _ROUTES,
    "service": (*_ROUTES, kinds.KNATIVE_SERVICE, kinds.DEPLOYMENT, kinds.AUTOSCALER, kinds.REVISION_POD),
    "rollout": (
        *(kinds.ROLLOUT, *_ROUTING, kinds.DESTINATION_RULE),
        *(kinds.REPLICA_SET, kinds.ROLLOUT_POD, kinds.DEPLOYMENT, kinds.POD_TEMPLATE),
    ),
}


def watched(policy: Policy) -> list[Kind]:
    found = [kind for api in policy.kinds for kind in _WATCHED[api]]
    if "route" in policy.kinds and (policy.gateway or policy.local_gateway):
        found.append(kinds.GATEWAY)
    if not policy.namespace:
        found.append(kinds.LEASE)
    return list(dict.fromkeys(found))


def rival_term(api: str, policy: Policy) -> str:
    return terms.rivals(api, policy.instance_id if api == "rollout" else "")


class _NoCrd(Exception):
    pass


def _too_large(snapshot: bytes, outgrown: bool) -> str:
    if len(snapshot) > MAX_SNAPSHOT_BYTES:
        return (
            f"With the objects that it refers to, it is {len(snapshot) // 1024} KiB, "
            f"and the limit is {MAX_SNAPSHOT_BYTES // 1024} KiB."
        )
    return (
        "With the objects that it refers to and its plan, it is too large for one message."
        if outgrown
        else ""
    )


class Gathering:
    """One snapshot in the making."""

    def __init__(self, cache: Cache, key: Key, policy: Policy) -> None:
        self._cache, self.key, self.policy = cache, key, policy
        self.sources: set[Source] = set()
        # Objects that came by way of a term, and so are not among the sources.
        self.found: list[Key] = []
        self.generation = 0
        self.fields: dict[str, Any] = {}
        self._needs_crds = True

    def snapshot(self, now: float, outgrown: bool = False) -> bytes | None:
        """The encoded snapshot, or None if there is nothing for turnout to look at.

        `outgrown` says that a whole one was tried, and left no room for what the functions add.
        """
        api = API_OF[self.key.kind]
        if api not in self.policy.kinds or self.key.kind in self._cache.absent:
            return None
        if self.any(rival_term(api, self.policy)):
            return None
        resource = self.load(KINDS[self.key.kind], self.key.name, whole=True)
        if not self._ours(resource):
            return None
        self.generation = resource.metadata.generation if resource else 0
        try:
            _GATHER[self.key.kind](self, resource)
            encoded = self._encode(now)
            if not (refusal := _too_large(encoded, outgrown)):
                return encoded
        except _NoCrd as error:
            refusal = str(error)
        if resource is None:
            return None
        if reduced := self._for_emergency(resource, refusal, now):
            return reduced
        alone = replace(resource, spec=type(resource.spec)())
        self.fields = {"refusal": refusal, self.key.kind: {self.key.name: alone}}
        return self._encode(now)

    def _for_emergency(self, resource: Any, refusal: str, now: float) -> bytes | None:
        """A snapshot with just enough to abort an update or close a host, if that much can be had."""
        specs: list[Any] = []
        if isinstance(resource, argo.Rollout) and resource.status.aborted:
            specs, self._needs_crds = [_without_update(resource), argo.RolloutSpec()], False
        elif isinstance(resource, knative.Route | knative.KnativeService):
            specs = [type(resource.spec)()]
        for spec in specs:
            self.fields = {}
            stand_in = replace(resource, spec=spec, unreadable=refusal)
            try:
                _GATHER[self.key.kind](self, stand_in)
            except _NoCrd:
                return None
            self.fields.setdefault(self.key.kind, {})[self.key.name] = stand_in
            if len(encoded := self._encode(now)) <= MAX_SNAPSHOT_BYTES:
                return encoded
        return None

    def _ours(self, resource: Object | None) -> bool:
        if self.key.kind != kinds.ROLLOUT.id:
            return resource is not None and not resource.metadata.deletion_timestamp
        if resource is None:
            return self.any(terms.marked(self.key.namespace, self.key.name))
        return resource.metadata.labels.get(argo.INSTANCE_LABEL, "") == self.policy.instance_id

    def _encode(self, now: float) -> bytes:
        return msgspec.json.encode({"key": self.key, "now": now, "policy": self.policy, **self.fields})

    def take(self, kind: Kind, name: str, namespace: str = "", whole: bool = False) -> Raw | None:
        self.need(kind)
        key = Key(kind.id, namespace or self.key.namespace, name)
        self.sources.add(key)
        return self._add(key, whole)

    def load(self, kind: Kind, name: str, namespace: str = "", whole: bool = False) -> Any:
        """`take`, and decode it to follow its references."""
        document = self.take(kind, name, namespace, whole)
        return DECODERS[kind.id](document) if document else None

    def take_all(self, term: str, whole: bool = False) -> list[Key]:
        self.sources.add(term)
        keys = sorted(self._cache.find(term))
        self.found += keys
        for key in keys:
            self._add(key, whole)
        return keys

    def take_sample(self, term: str, *sorts: str) -> None:
        """Of a term's objects, which may be thousands, a few that have each of these other terms."""
        self.sources.add(term)
        for sort in sorts:
            for key in heapq.nsmallest(_SAMPLE, self._cache.find(sort)):
                self._add(key, whole=False)

    def decoded(self, key: Key) -> Any:
        return DECODERS[key.kind](self.fields[key.kind][slot(self.key.namespace, key.namespace, key.name)])

    def has_passed(self, kind: Kind, name: str, generation: int) -> bool:
        """It makes no dependency, since an object's generation never falls."""
        entry = self._cache.entries.get(Key(kind.id, self.key.namespace, name))
        return entry is not None and entry.generation > generation

    def uid(self, key: Key) -> str:
        return self._cache.entries[key].uid

    def any(self, *terms: str) -> bool:
        self.sources.update(map(presence, terms))
        return any(self._cache.find(term) for term in terms)

    def need(self, kind: Kind) -> None:
        if self._needs_crds and kind.id in self._cache.absent:
            raise _NoCrd(f"The CRD {kind.plural}.{kind.group} is not installed.")

    def _add(self, key: Key, whole: bool) -> Raw | None:
        if (entry := self._cache.entries.get(key)) is None:
            return None
        objects: dict[str, Raw] = self.fields.setdefault(key.kind, {})
        name = slot(self.key.namespace, key.namespace, key.name)
        if whole or name not in objects:
            objects[name] = entry.whole if whole else entry.brief
        return objects[name]


def _route(into: Gathering, route: knative.Route) -> None:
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
    for label in sorted(host_label(route.name, tag) for tag in tags):
        into.take(kinds.SERVICE, label)
        into.take_all(terms.claims(canonical_host(label, namespace)))
        if policy.domain:
            into.take_all(terms.claims(canonical_host(policy.public_host(label, namespace), namespace)))
    into.take_all(terms.children(kinds.SERVICE.id, route.metadata.uid))
    for gateway in filter(None, (policy.gateway, policy.local_gateway)):
        gateway_namespace, _, name = gateway.partition("/")
        into.take(kinds.GATEWAY, name, gateway_namespace)


def _knative_service(into: Gathering, service: knative.KnativeService) -> None:
    into.take(kinds.ROUTE, service.name)
    configuration = into.load(kinds.CONFIGURATION, service.name)
    if configuration and configuration.status.latest_created_revision_name:
        into.take(kinds.REVISION, configuration.status.latest_created_revision_name)


def _configuration(into: Gathering, configuration: knative.Configuration) -> None:
    into.need(kinds.ROUTE)
    into.take(kinds.REVISION, current_revision_name(configuration))
    into.fields["in_use"] = [
        name
        for _, namespace, name in into.take_all(terms.children(kinds.REVISION.id, configuration.metadata.uid))
        if into.any(terms.uses(namespace, name), terms.mentions(namespace, name))
    ]


def _revision(into: Gathering, revision: knative.Revision) -> None:
    into.need(kinds.ROUTE)
    namespace = revision.metadata.namespace
    into.take(kinds.DEPLOYMENT, deployment_name(revision.name), whole=True)
    into.take(kinds.SERVICE, revision.name)
    into.take(kinds.AUTOSCALER, revision.name)
    uid = revision.metadata.uid
    into.take_sample(
        terms.children(kinds.REVISION_POD.id, uid), terms.ready_pods(uid), terms.failing_pods(uid)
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


def _rollout(into: Gathering, rollout: argo.Rollout | None) -> None:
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
    replica_sets = into.take_all(terms.children(kinds.REPLICA_SET.id, rollout.metadata.uid))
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
            for pod in into.take_all(terms.children(kinds.ROLLOUT_POD.id, into.uid(key))):
                into.fields[pod.kind][pod.name] = slim_pod(into.decoded(pod), labels, annotations)


def _without_update(rollout: argo.Rollout) -> argo.RolloutSpec:
    """Its size and its routing, without the template, the steps and the roles."""
    canary = rollout.spec.strategy.canary
    if canary:
        canary = replace(canary, steps=[], analysis=None, canary_metadata=None, stable_metadata=None)
    return argo.RolloutSpec(rollout.spec.replicas, strategy=replace(rollout.spec.strategy, canary=canary))


def _routing(into: Gathering, routing: argo.Routing) -> None:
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


_GATHER: dict[str, Callable[[Gathering, Any], None]] = {
    kinds.ROUTE.id: _route,
    kinds.KNATIVE_SERVICE.id: _knative_service,
    kinds.CONFIGURATION.id: _configuration,
    kinds.REVISION.id: _revision,
    kinds.ROLLOUT.id: _rollout,
}
