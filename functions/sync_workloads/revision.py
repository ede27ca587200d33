"""A Revision's Deployment, Service and autoscaler, and its idle mark."""

from collections.abc import Iterator

from msgspec.structs import replace

from functions.sync_workloads.revision_pods import PORT_NAME, labels_for, pod_template
from shared.family import deployment_of
from shared.kinds import AUTOSCALER, DEPLOYMENT, REVISION, SERVICE
from shared.merge_patch import without_nulls
from shared.message import Clock
from shared.names import deployment_name
from shared.plans.knative import Autoscaling, RevisionPlan
from shared.resources import knative
from shared.resources.core import ServicePort
from shared.resources.knative import Revision
from shared.resources.meta import Json
from shared.snapshot import Snapshot
from shared.times import timestamp
from shared.writes import Write, change, create


def writes(revision: Revision, plan: RevisionPlan, snapshot: Snapshot, clock: Clock) -> Iterator[Write]:
    if plan.invalid or plan.not_owned:
        return
    revision = replace(revision, spec=without_nulls(revision.spec))
    yield from _service(revision, snapshot)
    yield from _deployment(revision, plan, snapshot)
    if plan.mark:
        labels = {knative.ROUTING_STATE_LABEL: "reserve" if plan.mark == "idle" else "active"}
        annotations = {knative.ROUTING_STATE_MODIFIED: timestamp(clock(), "milliseconds")}
        yield change(
            "patch", REVISION, revision, {"metadata": {"labels": labels, "annotations": annotations}}
        )
    # Earlier, it could scale below the initial scale, and the Revision would never become ready.
    if plan.autoscaling and plan.ready_once:
        yield from _autoscaler(revision, plan.autoscaling, snapshot)


def _selector(revision: Revision) -> dict[str, str]:
    return {knative.REVISION_UID_LABEL: revision.metadata.uid}


def _metadata(revision: Revision) -> Json:
    return {"labels": {**labels_for(revision), knative.MANAGED_LABEL: "true"}}


def _deployment(revision: Revision, plan: RevisionPlan, snapshot: Snapshot) -> Iterator[Write]:
    """A running Deployment's template is never rewritten, so an upgrade of turnout restarts no pod."""
    deployment = deployment_of(revision, snapshot)
    if deployment is None:
        spec = {
            "replicas": plan.replicas,
            "selector": {"matchLabels": _selector(revision)},
            "progressDeadlineSeconds": plan.progress_deadline,
            "revisionHistoryLimit": 0,
            "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
            "template": pod_template(revision, plan.images, snapshot.policy),
        }
        yield create(
            DEPLOYMENT, REVISION, revision, deployment_name(revision.name), _metadata(revision), spec=spec
        )
    elif deployment.spec.replicas != plan.replicas:
        body: Json = {"/spec/replicas": plan.replicas}
        if deployment.spec.replicas == 0:
            # It wakes on its recorded digests, in case a tag has moved.
            body["/spec/template"] = pod_template(revision, plan.images, snapshot.policy)
        yield change("replace", DEPLOYMENT, deployment, body)


def _service(revision: Revision, snapshot: Snapshot) -> Iterator[Write]:
    # By name, since upstream's CRD lets the spec be edited, and running pods keep the port that they have.
    port = ServicePort("http2" if revision.port == knative.H2C_PORT else "http", revision.port, PORT_NAME)
    spec = {"ports": [port], "selector": _selector(revision)}
    if (present := snapshot.services.get(revision.name)) is None:
        yield create(SERVICE, REVISION, revision, revision.name, _metadata(revision), spec=spec)
    elif (present.spec.ports, present.spec.selector) != ([port], _selector(revision)):
        yield change("replace", SERVICE, present, {f"/spec/{field}": value for field, value in spec.items()})


def _autoscaler(revision: Revision, scale: Autoscaling, snapshot: Snapshot) -> Iterator[Write]:
    """It stays while the Revision is idle, since an autoscaler leaves a Deployment of no pods alone."""
    target = {"type": "Utilization", "averageUtilization": scale.cpu_percent}
    spec = {
        "scaleTargetRef": {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "name": deployment_name(revision.name),
        },
        "minReplicas": scale.least,
        "maxReplicas": scale.most,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    if (present := snapshot.autoscalers.get(revision.name)) is None:
        yield create(AUTOSCALER, REVISION, revision, revision.name, _metadata(revision), spec=spec)
    elif present.controlled_by(revision) and any(present.spec.get(field) != spec[field] for field in spec):
        yield change("patch", AUTOSCALER, present, {"spec": spec})
