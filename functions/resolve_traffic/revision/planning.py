"""A Revision's plan: its pods while it is in use, and none some time after it is not."""

from msgspec.structs import replace

from functions.resolve_traffic.revision import images, scaling
from functions.resolve_traffic.revision.validation import revision_problem
from shared.conditions import FALSE, REVISION_CONDITIONS, UNKNOWN
from shared.family import deployment_of
from shared.merge_patch import without_nulls
from shared.names import deployment_name
from shared.plans.base import Decision
from shared.plans.knative import RevisionPlan
from shared.resources.core import Workload
from shared.resources.knative import (
    CONFIGURATION_LABEL,
    READY_ONCE,
    ROUTING_STATE_MODIFIED,
    SERVICE_LABEL,
    Revision,
)
from shared.snapshot import Snapshot
from shared.times import parse_time


def plan(revision: Revision, snapshot: Snapshot) -> RevisionPlan:
    deployment = deployment_of(revision, snapshot)
    if not_owned := _not_owned(revision, deployment, snapshot):
        return RevisionPlan(not_owned=not_owned, decision=Decision(held=not_owned))
    if invalid := revision_problem(revision):
        return RevisionPlan(invalid, decision=Decision(held=invalid))

    result = _awake(replace(revision, spec=without_nulls(revision.spec)), deployment, snapshot)
    stopped = deployment is not None and deployment.spec.replicas == 0
    verdict_by = (parse_time(revision.metadata.creation_timestamp) or 0) + result.progress_deadline
    starting = not result.ready_once and revision.ready.status != FALSE and snapshot.now < verdict_by
    if _in_use(revision, result.ready_once, snapshot):
        if revision.marked_idle and deployment:
            _wake(result, deployment, snapshot)
    elif starting and not revision.marked_idle:
        # Stopped now, it would neither become ready nor fail, and it may yet be the latest ready one.
        result.again_at = verdict_by
    elif (idle_at := _idle_at(revision, snapshot)) is None:
        result.mark, result.recheck = "idle", True
        result.replicas = 0 if stopped else result.replicas
    elif stopped or idle_at <= snapshot.now:
        result.replicas = 0
    else:
        result.again_at = idle_at
        result.decision = Decision(next="No Route uses it, so its pods will be stopped.")
    return result


def _not_owned(revision: Revision, deployment: Workload | None, snapshot: Snapshot) -> str:
    if deployment is None and (name := deployment_name(revision.name)) in snapshot.deployments:
        return f'There is an existing Deployment "{name}" that we do not own.'
    service = snapshot.services.get(revision.name)
    if service and not service.controlled_by(revision):
        return f'There is an existing Service "{revision.name}" that we do not own.'
    return ""


def _awake(revision: Revision, deployment: Workload | None, snapshot: Snapshot) -> RevisionPlan:
    initial, running = scaling.initial_scale(revision), deployment.spec.replicas if deployment else 0
    ready_once = READY_ONCE in revision.status.annotations or _ready_pods(deployment) >= initial
    autoscaling = scaling.autoscaling(revision)
    return RevisionPlan(
        # Once there is an autoscaler, the size is its business, except for waking and going idle.
        replicas=running if running and ready_once and autoscaling else initial,
        autoscaling=autoscaling,
        ready_once=ready_once,
        progress_deadline=scaling.progress_deadline(revision.metadata.annotations) or 0,
        images=images.digests(revision, snapshot.revision_pods.values()),
        ignored=list(scaling.ignored(revision)),
    )


def _ready_pods(deployment: Workload | None) -> int:
    return deployment.ready if deployment and _observed(deployment) else 0


def _observed(deployment: Workload) -> bool:
    return deployment.status.observed_generation == deployment.metadata.generation


def _wake(result: RevisionPlan, deployment: Workload, snapshot: Snapshot) -> None:
    """Clear the idle mark, which lets traffic come, only for pods that are going to stay."""
    if deployment.spec.replicas == 0 and (deployment.status.replicas or not _observed(deployment)):
        # Scaled up now, the Deployment would count as ready the pods that are about to be deleted.
        result.replicas = 0
        result.decision = Decision(next="It is woken as soon as its old pods have stopped.")
    elif not result.ready_once:
        # Being unready keeps traffic away. Left on, the mark's age would count against its next start.
        result.mark = "active"
    elif _ready_pods(deployment) and any(pod.ready for pod in snapshot.revision_pods.values()):
        result.mark = "active"


def _in_use(revision: Revision, ready_once: bool, snapshot: Snapshot) -> bool:
    if revision.name in snapshot.in_use:
        return True
    configuration = snapshot.configurations.get(revision.metadata.labels.get(CONFIGURATION_LABEL, ""))
    if configuration is None or _failed(revision, ready_once):
        return False
    # A new Revision may be seen before its Configuration's status, and before its Service's Route.
    latest = revision.name == configuration.status.latest_created_revision_name
    routed = snapshot.routed or SERVICE_LABEL in configuration.metadata.labels
    return routed and (latest or revision.number >= configuration.metadata.generation)


def _failed(revision: Revision, ready_once: bool) -> bool:
    """Whether it failed to become ready.

    Trouble after that does not count: going idle would clear it, and so wake the Revision, over and over.
    Nor does an image that is missing while another controller is still building it.
    """
    own = ("Ready", *REVISION_CONDITIONS.terminal)
    foreign = {c.status for c in revision.status.conditions if not c.severity and c.type not in own}
    return FALSE in foreign or (revision.ready.status == FALSE and not ready_once and UNKNOWN not in foreign)


def _idle_at(revision: Revision, snapshot: Snapshot) -> float | None:
    """Not until any Route's reconcile from before the mark is out of time, and its traffic has drained."""
    marked = parse_time(revision.metadata.annotations.get(ROUTING_STATE_MODIFIED, ""))
    if marked is None or not revision.marked_idle:
        return None
    policy = snapshot.policy
    return marked + max(policy.idle_after, 2 * policy.deadline + policy.drain_delay)
