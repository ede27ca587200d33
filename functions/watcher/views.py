"""What the cache keeps of each kind: only what decisions need, and the terms to find it by."""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from functions.watcher import terms
from shared import kinds, templates
from shared.kinds import Key, Kind
from shared.limits import MAX_TARGETS
from shared.merge_patch import without_nulls
from shared.pod_failures import failure_of
from shared.resources import argo, core, istio, knative
from shared.resources.meta import LAST_APPLIED, Condition, Fields, Json, Object
from shared.stamps import CLAIM, STAMPS, RouteStamp, claim_on, role_on, stamps_on

_KNATIVE_LEASE = re.compile(r"serving\.pkg\.reconciler\.(route|service|configuration|revision)\.reconciler\.")
_ARGO_LEASE = re.compile(r"argo-rollouts-controller-lock(?:-(.+))?")


class Entry(Struct, gc=False):
    """A cached object, encoded once so that a snapshot is a copy of bytes."""

    version: int
    uid: str
    generation: int
    # A resource's own snapshot takes it whole; others take it in brief.
    whole: Raw
    brief: Raw
    terms: tuple[str, ...]
    # Resources that must look at it even if they no longer exist.
    marked_by: tuple[Key, ...]


class View(NamedTuple):
    whole: Object
    brief: Object | None = None
    terms: Iterable[str] = ()
    marked_by: tuple[Key, ...] = ()


def _keep(obj: Object, labels: Iterable[str] | None = (), annotations: Iterable[str] | None = ()) -> Any:
    """A copy with only these labels and annotations; None keeps them all."""

    def chosen(pairs: dict[str, str], names: Iterable[str] | None) -> dict[str, str]:
        return pairs if names is None else {name: pairs[name] for name in names if name in pairs}

    old = obj.metadata
    owners = [replace(obj.controller, api_version="", block_owner_deletion=False)] if obj.controller else []
    new = replace(old, labels=chosen(old.labels, labels), annotations=chosen(old.annotations, annotations))
    return replace(obj, metadata=replace(new, owner_references=owners))


def _child_of(obj: Object, kind: Kind, owner_kind: str) -> list[str]:
    owner, namespace = obj.controller, obj.metadata.namespace
    return [terms.children(kind.id, namespace, owner.uid)] if owner and owner.kind == owner_kind else []


def _route(route: knative.Route) -> View:
    namespace = route.metadata.namespace
    found = [
        (terms.uses if target.percent or target.tag else terms.mentions)(namespace, target.revision_name)
        for traffic in (route.spec.traffic[:MAX_TARGETS], route.status.traffic)
        for target in traffic
        if target.revision_name
    ]
    followed = (target.configuration_name for target in route.spec.traffic[:MAX_TARGETS])
    return View(route, terms=[*found, *(terms.follows(namespace, name) for name in followed if name)])


def _exact_digest(template: Json) -> str:
    """No server fills in a Knative template, and there even an empty `httpGet` means something."""
    return hashlib.sha256(msgspec.json.encode(without_nulls(template), order="sorted")).hexdigest()[:20]


def _knative_service(service: knative.KnativeService) -> View:
    identity, traffic = (service.metadata.namespace, service.metadata.uid), service.spec.traffic
    share = sum(target.percent or 0 for target in traffic if not target.revision_name) if traffic else 100
    found = [terms.asks(*identity), terms.asks(*identity, "unknown" if service.unreadable else share)]
    return View(replace(service, digest=_exact_digest(service.spec.template)), terms=found)


def _configuration(configuration: knative.Configuration) -> View:
    whole = replace(configuration, digest=_exact_digest(configuration.spec.template))
    names = whole.status.latest_created_revision_name, whole.status.latest_ready_revision_name
    found = [terms.latest(whole.metadata.namespace, name) for name in names if name]
    return View(whole, replace(whole, spec=knative.ConfigurationSpec()), found)


def _revision(revision: knative.Revision) -> View:
    ports = (port for c in _objects(revision.spec, "containers") for port in _objects(c, "ports"))
    if any(port.get("name") == "h2c" for port in ports):
        revision.port = knative.H2C_PORT
    labels = (
        knative.SERVICE_LABEL,
        knative.CONFIGURATION_LABEL,
        knative.GENERATION_LABEL,
        knative.ROUTING_STATE_LABEL,
    )
    brief = _keep(revision, labels, (knative.ROUTING_STATE_MODIFIED, knative.NO_GC, core.TEMPLATE_DIGEST))
    conditions = [
        Condition(c.type, c.status, c.reason, c.message if c.type == "Ready" else "")
        for c in revision.status.conditions
        if c.type in ("Ready", "Active")
    ]
    brief.spec = {}
    brief.status = replace(revision.status, conditions=conditions, container_statuses=[], annotations={})
    return View(revision, brief, _child_of(revision, kinds.REVISION, "Configuration"))


def _objects(holder: Json, field: str) -> list[Json]:
    found = holder.get(field)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _rollout(rollout: argo.Rollout) -> View:
    roles = rollout.canary.canary_metadata, rollout.canary.stable_metadata
    rollout.digest = templates.digest(templates.without_roles(rollout.spec.template, *roles))
    return View(rollout, _keep(argo.Rollout(rollout.metadata)))


class _Destination(Fields):
    host: str = ""
    subset: str = ""
    port: Json = {}


class _Weighted(Fields):
    destination: _Destination = msgspec.field(default_factory=_Destination)
    weight: int = 0


class _Match(Fields):
    port: int = 0
    sni_hosts: list[str] = []
    uri: dict[str, str] = {}
    method: dict[str, str] = {}
    headers: dict[str, dict[str, str]] = {}


class _Rule(Fields):
    name: str = ""
    match: list[_Match] = []
    route: list[_Weighted] = []


class _Subset(Fields):
    name: str = ""
    labels: dict[str, str] = {}


class _IstioSpec(Fields):
    """The parts of Istio's specs that decisions read. Checked here, they need no checks there."""

    host: str = ""
    hosts: list[str] = []
    export_to: list[str] = []
    subsets: list[_Subset] = []
    http: list[_Rule] = []
    tls: list[_Rule] = []
    tcp: list[_Rule] = []


def _virtual_service(service: istio.VirtualService) -> View:
    spec, namespace = msgspec.convert(service.spec, _IstioSpec), service.metadata.namespace
    found = [terms.claims(istio.canonical_host(host, namespace)) for host in spec.hosts]
    rollouts = []
    for stamp in stamps_on(service):
        if isinstance(stamp, RouteStamp):
            # From the routes and not the stamp, so that what someone routes to by hand keeps its pods.
            hosts = (weighted.destination.host for rule in spec.http for weighted in rule.route)
            found += [terms.uses(namespace, host.partition(".")[0]) for host in hosts]
            found += [terms.serves(namespace, s.configuration) for s in stamp.split if s.configuration]
        else:
            rollouts.append(stamp.owner)
    found += [terms.marked(owner.namespace, owner.name) for owner in rollouts]
    brief = _keep(
        istio.VirtualService(service.metadata, spec={"hosts": spec.hosts, "exportTo": spec.export_to})
    )
    return View(_keep(service, annotations=[STAMPS]), brief, found, tuple(rollouts))


def _pointer(obj: Object, found: list[str]) -> View:
    # Only a Route's placeholder needs its labels.
    kept = _keep(obj, None if found else (), (CLAIM, argo.MANAGED_BY))
    if not (rollout := claim_on(obj).rollout):
        return View(kept, terms=found)
    owner = Key(kinds.ROLLOUT.id, obj.metadata.namespace, rollout)
    return View(kept, terms=[*found, terms.marked(owner.namespace, rollout)], marked_by=(owner,))


def _service(service: core.Service) -> View:
    return _pointer(service, _child_of(service, kinds.SERVICE, "Route"))


def _destination_rule(rule: istio.DestinationRule) -> View:
    msgspec.convert(rule.spec, _IstioSpec)
    return _pointer(rule, [])


def _deployment(deployment: core.Workload) -> View:
    whole = _keep(deployment, [knative.MANAGED_LABEL])
    if deployment.controller and deployment.controller.kind == "Revision":
        whole.spec = core.WorkloadSpec(deployment.spec.replicas)
        return View(whole, replace(whole, status=replace(whole.status, conditions=[])))
    whole.digest = templates.digest(templates.without_roles(whole.spec.template))
    return View(whole, replace(whole, spec=core.WorkloadSpec(whole.spec.replicas)))


def _replica_set(replica_set: core.Workload) -> View:
    owner, template = replica_set.controller, replica_set.spec.template
    if owner and owner.kind != "Rollout":
        return View(_keep(core.Workload(replica_set.metadata)))
    replica_set.digest = templates.digest(templates.without_roles(template, role_on(replica_set)))
    annotations = (argo.REVISION, argo.REVISION_HISTORY, argo.DESIRED_REPLICAS, argo.ROLE_METADATA)
    brief = _keep(replica_set, None, (*annotations, argo.SCALE_DOWN_DEADLINE, core.TEMPLATE_DIGEST))
    labels = {"metadata": {"labels": templates.part(template, "metadata", "labels")}}
    brief.spec = replace(replica_set.spec, selector=None, template=labels)
    if owner:
        return View(brief, terms=_child_of(replica_set, kinds.REPLICA_SET, "Rollout"))
    # Adoption adds to the owners, so they must all be here.
    brief.metadata.owner_references = replica_set.metadata.owner_references
    adoptable = argo.HASH_LABEL in replica_set.metadata.labels
    return View(replica_set, brief, [terms.orphans(replica_set.metadata.namespace)] if adoptable else [])


def _pod_template(template: core.PodTemplate) -> View:
    return View(replace(_keep(template), digest=templates.digest(templates.without_roles(template.template))))


def _revision_pod(pod: core.Pod) -> View:
    pod.status.conditions = [c for c in pod.status.conditions if c.type in ("Ready", "PodScheduled")]
    revision_uid = pod.metadata.labels.get(knative.REVISION_UID_LABEL, "")
    found = [terms.children(kinds.REVISION_POD.id, pod.metadata.namespace, revision_uid)]
    if pod.ready or failure_of(pod):
        found.append(
            (terms.ready_pods if pod.ready else terms.failing_pods)(pod.metadata.namespace, revision_uid)
        )
    return View(_keep(pod), terms=found)


def _rollout_pod(pod: core.Pod) -> View:
    ready = Condition("Ready", pod.status.condition("Ready").status)
    pod.status = core.PodStatus([ready], pod.status.phase)
    return View(_keep(pod, None, None), terms=_child_of(pod, kinds.ROLLOUT_POD, "ReplicaSet"))


def slim_pod(pod: core.Pod, labels: Iterable[str], annotations: Iterable[str]) -> core.Pod:
    """With only the labels and annotations of a Rollout's roles, so that thousands fit in a snapshot."""
    slim: core.Pod = _keep(pod, labels, annotations)
    slim.metadata.uid = ""
    slim.metadata.owner_references = [replace(o, kind="", name="") for o in slim.metadata.owner_references]
    return slim


def _lease(lease: Object) -> View:
    found = []
    if match := _KNATIVE_LEASE.search(lease.name):
        found = [terms.rivals("route" if match[1] == "route" else "service")]
    elif match := _ARGO_LEASE.fullmatch(lease.name):
        found = [terms.rivals("rollout", match[1] or "")]
    return View(_keep(lease), terms=found)


def _plain(obj: Object) -> View:
    return View(_keep(obj))


_VIEWS: dict[Kind, tuple[type[Object], Callable[[Any], View]]] = {
    kinds.ROUTE: (knative.Route, _route),
    kinds.KNATIVE_SERVICE: (knative.KnativeService, _knative_service),
    kinds.CONFIGURATION: (knative.Configuration, _configuration),
    kinds.REVISION: (knative.Revision, _revision),
    kinds.ROLLOUT: (argo.Rollout, _rollout),
    kinds.VIRTUAL_SERVICE: (istio.VirtualService, _virtual_service),
    kinds.DESTINATION_RULE: (istio.DestinationRule, _destination_rule),
    kinds.GATEWAY: (istio.Gateway, _plain),
    kinds.SERVICE: (core.Service, _service),
    kinds.DEPLOYMENT: (core.Workload, _deployment),
    kinds.REPLICA_SET: (core.Workload, _replica_set),
    kinds.POD_TEMPLATE: (core.PodTemplate, _pod_template),
    kinds.AUTOSCALER: (core.Autoscaler, _plain),
    kinds.REVISION_POD: (core.Pod, _revision_pod),
    kinds.ROLLOUT_POD: (core.Pod, _rollout_pod),
    kinds.LEASE: (Object, _lease),
}
DECODERS = {kind.id: msgspec.json.Decoder(type).decode for kind, (type, _) in _VIEWS.items()}


def entry_for(kind: Kind, document: bytes | Raw) -> tuple[Key, Entry]:
    """Never fails on an object that the API server stored: what cannot be read is kept as `unreadable`."""
    try:
        view = _view(kind, DECODERS[kind.id](document))
    except (msgspec.ValidationError, RecursionError):
        view = _salvage(kind, document)
    metadata = view.whole.metadata
    whole = Raw(msgspec.json.encode(view.whole))
    brief = Raw(msgspec.json.encode(view.brief)) if view.brief else whole
    version, found_by = int(metadata.resource_version), (*{*view.terms},)
    entry = Entry(version, metadata.uid, metadata.generation, whole, brief, found_by, view.marked_by)
    return Key(kind.id, metadata.namespace, metadata.name), entry


def _view(kind: Kind, obj: Object, unreadable: str = "") -> View:
    # It repeats the whole manifest, env values and all.
    obj.metadata.annotations.pop(LAST_APPLIED, None)
    obj.unreadable = unreadable
    return _VIEWS[kind][1](obj)


class _Shell(Struct):
    metadata: Raw
    status: Raw = Raw(b"{}")


def _salvage(kind: Kind, document: bytes | Raw) -> View:
    """Read an object without its nulls or, failing that, with as little as its metadata."""
    type = _VIEWS[kind][0]
    try:
        return _view(kind, msgspec.convert(without_nulls(msgspec.json.decode(document)), type))
    except (msgspec.ValidationError, RecursionError) as error:
        problem = str(error).replace("`$.", "`")
    shell = msgspec.json.decode(document, type=_Shell)
    obj = msgspec.convert(without_nulls({"metadata": msgspec.json.decode(shell.metadata)}), type)
    with suppress(msgspec.ValidationError, RecursionError):
        obj = DECODERS[kind.id](msgspec.json.encode({"metadata": obj.metadata, "status": shell.status}))
    view = _view(kind, obj, problem)
    # Some views are built afresh from the metadata.
    view.whole.unreadable = (view.brief or view.whole).unreadable = problem
    return view
