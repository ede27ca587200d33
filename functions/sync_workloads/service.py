"""A Knative Service's Configuration and Route."""

from collections.abc import Iterator

from shared.kinds import CONFIGURATION, KNATIVE_SERVICE, ROUTE, Kind
from shared.plans.knative import ServicePlan
from shared.resources.knative import (
    ON_MISSING,
    ROLLOUT_DURATION,
    SERVICE_LABEL,
    SERVICE_UID_LABEL,
    VISIBILITY_LABEL,
    KnativeService,
)
from shared.resources.meta import HANDS_OFF, Json, Object
from shared.snapshot import Snapshot
from shared.writes import Write, change, create

_FOR_THE_ROUTE = (ROLLOUT_DURATION, ON_MISSING, HANDS_OFF)


def writes(service: KnativeService, plan: ServicePlan, snapshot: Snapshot) -> Iterator[Write]:
    labels, annotations = (
        {**service.metadata.labels, SERVICE_LABEL: service.name},
        service.metadata.annotations,
    )
    route = snapshot.routes.get(service.name)
    if plan.invalid:
        yield from _urgent(service, route)
        return
    # The Route first, so that a refused template cannot keep a host public.
    traffic = {"traffic": plan.route_traffic} if plan.route == "update" else None
    yield from _sync(ROUTE, route, service, labels, annotations, traffic)
    yield from _sync(
        CONFIGURATION,
        snapshot.configurations.get(service.name),
        service,
        {**labels, SERVICE_UID_LABEL: service.metadata.uid},
        {key: value for key, value in annotations.items() if key not in _FOR_THE_ROUTE},
        {"template": service.spec.template} if plan.update_configuration else None,
    )
    if plan.traffic != service.spec.traffic:
        # `kn` reads the defaults from the spec, and crashes without them.
        yield change("patch", KNATIVE_SERVICE, service, {"spec": {"traffic": plan.traffic}})


def _sync(
    kind: Kind,
    child: Object | None,
    service: KnativeService,
    labels: Json,
    annotations: Json,
    spec: Json | None,
) -> Iterator[Write]:
    if child is None and spec:
        metadata = {"labels": labels, "annotations": annotations}
        yield create(kind, KNATIVE_SERVICE, service, service.name, metadata, spec=spec)
    elif child and child.controlled_by(service):
        body: Json = {"/spec": spec} if spec else {}
        if (child.metadata.labels, child.metadata.annotations) != (labels, annotations):
            body |= {"/metadata/labels": labels, "/metadata/annotations": annotations}
        if body:
            yield change("replace", kind, child, body)


def _urgent(service: KnativeService, route: Object | None) -> Iterator[Write]:
    """Closing a host and the emergency switch cannot wait for the rest of the spec to be fixed."""
    if route is None or not route.controlled_by(service):
        return
    metadata: Json = {}
    wanted, present = (each.metadata.labels.get(VISIBILITY_LABEL) for each in (service, route))
    if wanted == "cluster-local" and present != wanted:
        metadata["labels"] = {VISIBILITY_LABEL: "cluster-local"}
    if service.hands_off != route.hands_off:
        metadata["annotations"] = {HANDS_OFF: service.metadata.annotations.get(HANDS_OFF)}
    if metadata:
        yield change("patch", ROUTE, route, {"metadata": metadata})
