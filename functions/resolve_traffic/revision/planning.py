"""A Revision's plan: its pods while it is in use, and none some time after it is not."""

from functions.resolve_traffic.revision import scaling
from functions.resolve_traffic.revision.validation import revision_problem
from shared.family import deployment_of
from shared.names import container_names, deployment_name
from shared.plans.base import Decision
from shared.plans.knative import RevisionPlan
from shared.resources.core import Workload
from shared.resources.knative import (
    CONFIGURATION_LABEL,
    READY_ONCE,
    ROUTING_STATE_MODIFIED,
    SERVICE_LABEL,
    ContainerImage,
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

    result = RevisionPlan(images=_images(revision, snapshot), ignored=list(scaling.ignored(revision)))
    initial, running = scaling.initial_scale(revision), deployment.spec.replicas if deployment else 0
    current = (
        deployment is not None and deployment.status.observed_generation == deployment.metadata.generation
    )
    ready = deployment.ready if deployment and current else 0
    result.ready_once = READY_ONCE in revision.status.annotations or ready >= initial
    result.autoscaling = scaling.autoscaling(revision)
    # Once there is an autoscaler, the size is its business, except for waking and going idle.
    result.replicas = running if running and result.ready_once and result.autoscaling else initial

    if _in_use(revision, snapshot):
        # The Deployment's counts trail a quick scale down and up again. The pods themselves do not.
        if revision.marked_idle and ready and any(pod.ready for pod in snapshot.revision_pods.values()):
            result.mark = "active"
    elif not revision.marked_idle or (idle_at := _idle_at(revision, snapshot)) is None:
        result.mark, result.recheck = "idle", True
        result.replicas = result.replicas if running or deployment is None else 0
    elif idle_at <= snapshot.now or (deployment and not running):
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


def _in_use(revision: Revision, snapshot: Snapshot) -> bool:
    if revision.name in snapshot.in_use:
        return True
    configuration = snapshot.configurations.get(revision.metadata.labels.get(CONFIGURATION_LABEL, ""))
    if configuration is None or revision.ready.status == "False":
        return False
    # A new Revision may be seen before its Configuration's status, and before its Service's Route.
    latest = revision.name == configuration.status.latest_created_revision_name
    routed = snapshot.routed or SERVICE_LABEL in configuration.metadata.labels
    return routed and (latest or revision.number >= configuration.metadata.generation)


def _idle_at(revision: Revision, snapshot: Snapshot) -> float | None:
    """Not until any Route's reconcile from before the mark is out of time, and its traffic has drained."""
    policy, marked = (
        snapshot.policy,
        parse_time(revision.metadata.annotations.get(ROUTING_STATE_MODIFIED, "")),
    )
    return marked and marked + max(policy.idle_after, 2 * policy.deadline + policy.drain_delay)


def _images(revision: Revision, snapshot: Snapshot) -> list[ContainerImage]:
    """The digests that its first ready pod ran. Once recorded, they stay."""
    if revision.status.container_statuses:
        return revision.status.container_statuses
    ready = [pod for pod in snapshot.revision_pods.values() if pod.ready]
    if not ready:
        return []
    first = min(ready, key=lambda pod: (pod.status.condition("Ready").last_transition_time, pod.name))
    ran = {
        container.name: container.image_id.rpartition("://")[2]
        for container in first.status.container_statuses
    }
    containers = revision.spec["containers"]
    return [
        ContainerImage(name, ran[name])
        for name, container in zip(container_names(containers), containers, strict=True)
        # A node that has the same bytes under two names may report either, and the other may not be pullable.
        if "@" in ran.get(name, "") and _repository(ran[name]) == _repository(container["image"])
    ]


def _repository(image: str) -> str:
    folder, slash, last = image.partition("@")[0].rpartition("/")
    name = (folder + slash + last.partition(":")[0]).removeprefix("index.").removeprefix("docker.io/")
    return name.removeprefix("library/")
