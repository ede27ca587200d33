"""A Revision's status. It becomes Ready once, when its initial pods are, and a failure names its cause."""

from msgspec.structs import replace

from functions.compute_conditions.knative import refused, report
from shared.conditions import FALSE, TRUE, UNKNOWN
from shared.family import deployment_of
from shared.masking import scrubbed
from shared.message import ERROR_SLOT, Statuses
from shared.plans.knative import RevisionPlan
from shared.pod_failures import failure_of
from shared.resources.core import Workload
from shared.resources.knative import READY_ONCE, Revision
from shared.resources.meta import Condition
from shared.snapshot import Snapshot

_RESOURCES, _CONTAINER = "ResourcesAvailable", "ContainerHealthy"
_NO_TRAFFIC = Condition("Active", FALSE, "NoTraffic", "The target is not receiving traffic.")
_NOT_AUTOSCALED = Condition(
    "NotAutoscaled", TRUE, "NoCPURequest", "It will not autoscale, because not every container requests CPU."
)


def statuses(revision: Revision, plan: RevisionPlan, snapshot: Snapshot) -> Statuses:
    if plan.not_owned:
        return refused(revision, plan.not_owned, snapshot, "NotOwned")
    if plan.invalid:
        return refused(revision, plan.invalid, snapshot)
    deployment = deployment_of(revision, snapshot)
    ready = deployment.status.ready_replicas if deployment else 0
    status = replace(revision.status, actual_replicas=ready, desired_replicas=plan.replicas)
    status.container_statuses = plan.images
    if plan.ready_once:
        status.annotations = {**status.annotations, READY_ONCE: "true"}
    health, warnings = _health(revision, deployment, plan, snapshot), _warnings(plan)
    active = (
        Condition("Active", TRUE) if ready else Condition("Active", UNKNOWN, "Activating", "No pod is ready.")
    )
    applied = report(
        revision, status, [*health, active if plan.replicas else _NO_TRAFFIC, *warnings], snapshot
    )

    # A Revision that is serving does not stop being ready because, say, its autoscaler was refused.
    if plan.ready_once and ready and revision.name in snapshot.services:
        trouble = [Condition("WriteFailed", TRUE, "WriteFailed", ERROR_SLOT)]
    else:
        trouble = [Condition(_RESOURCES, FALSE, "WriteFailed", ERROR_SLOT)]
    unchanged = replace(status, desired_replicas=deployment.spec.replicas if deployment else 0)
    return Statuses(applied, report(revision, unchanged, [*health, active, *warnings, *trouble], snapshot))


def _health(
    revision: Revision, deployment: Workload | None, plan: RevisionPlan, snapshot: Snapshot
) -> list[Condition]:
    """Later conditions override earlier ones of the same type."""
    usual = [
        Condition(type, TRUE) if plan.ready_once else Condition(type, UNKNOWN, "Deploying")
        for type in (_RESOURCES, _CONTAINER)
    ]
    if plan.replicas == 0 and not plan.ready_once:
        # Its pods are gone, and with them the evidence of why it never became ready.
        return [*usual, *(c for c in revision.status.conditions if c.type in (_RESOURCES, _CONTAINER))]
    if deployment is None or plan.replicas == 0 or (plan.ready_once and deployment.ready):
        return usual
    # A dying container may print its environment, and this message travels on to Events.
    return [
        *usual,
        *(replace(c, message=scrubbed(c.message, revision.spec)) for c in _failures(deployment, snapshot)),
    ]


def _failures(deployment: Workload, snapshot: Snapshot) -> list[Condition]:
    """From the vaguest cause to the most telling."""
    found, status = [], deployment.status
    current = status.observed_generation == deployment.metadata.generation
    if current and (stuck := status.condition("Progressing")).status == FALSE:
        found.append(Condition(_RESOURCES, FALSE, stuck.reason, stuck.message))
    # The oldest pod has the last word, so that the message does not change as pods come and go.
    pods = sorted(
        snapshot.revision_pods.values(), key=lambda p: (p.metadata.creation_timestamp, p.name), reverse=True
    )
    for failure in filter(None, map(failure_of, pods)):
        if failure.crashed:
            found = [c for c in found if c.reason != "ProgressDeadlineExceeded"]
        found.append(
            Condition(_CONTAINER if failure.crashed else _RESOURCES, FALSE, failure.reason, failure.message)
        )
    if (refusal := status.condition("ReplicaFailure")).status == TRUE:
        found.append(Condition(_RESOURCES, FALSE, refusal.reason, refusal.message))
    return found


def _warnings(plan: RevisionPlan) -> list[Condition]:
    found = [] if plan.autoscaling else [_NOT_AUTOSCALED]
    if plan.ignored:
        message = f"turnout has no queue-proxy or activator, and does not enforce: {', '.join(plan.ignored)}"
        found.append(Condition("FieldsIgnored", TRUE, "NotEnforced", message))
    return found
