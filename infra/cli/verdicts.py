"""What a resource's status comes to. It is never success, or failure, on the word of a stale one."""

from typing import Literal, NamedTuple

from shared import weights
from shared.resources.argo import Rollout
from shared.resources.knative import Configuration, KnativeService, Reconciled, Route
from shared.resources.meta import Object
from shared.weights import Split

Resource = Reconciled | Rollout

STYLES = {"ready": "green", "waiting": "yellow", "failed": "red"}


class Verdict(NamedTuple):
    state: Literal["ready", "waiting", "failed"]
    word: str
    message: str = ""


def _pending(message: str) -> Verdict:
    return Verdict("waiting", "Pending", message)


def observed(resource: Resource) -> bool:
    return str(resource.status.observed_generation) == str(resource.metadata.generation)


def verdict(resource: Resource) -> Verdict:
    if resource.metadata.deletion_timestamp:
        return Verdict("failed", "Deleting")
    if not observed(resource):
        return _pending("turnout has not seen its latest spec yet")
    if isinstance(resource, Rollout):
        return _of_rollout(resource)
    ready = resource.ready
    message = ": ".join(filter(None, (ready.reason, ready.message)))
    if ready.status == "True":
        return Verdict("ready", "Ready")
    return (
        Verdict("failed", "Failed", message)
        if ready.status == "False"
        else Verdict("waiting", "Progressing", message)
    )


def _of_rollout(rollout: Rollout) -> Verdict:
    """`abort` and `retry` change status alone, so no generation says whether the phase is after them."""
    status = rollout.status
    if status.phase == "Healthy" and status.promoted:
        return Verdict("ready", status.phase)
    if status.phase != "Degraded":
        return Verdict("waiting", status.phase or "Pending", status.message)
    if status.message.startswith("RolloutAborted") and not status.abort:
        return _pending("turnout has not seen the retry yet")
    return Verdict("failed", status.phase, status.message)


def behind(resource: Resource, source: Object | None) -> Verdict | None:
    """Status is stale, too, after a change to a Rollout's workload or to a Route's Configuration."""
    if isinstance(resource, Rollout) and source:
        if resource.status.workload_observed_generation != str(source.metadata.generation):
            return _pending(f'turnout has not seen the latest spec of "{source.name}" yet')
    elif isinstance(resource, Route) and isinstance(source, Configuration):
        if (own := verdict(source)).state != "ready":
            return own._replace(message=f'Configuration "{source.name}": {own.message}')
        latest = source.status.latest_ready_revision_name
        if latest not in (entry.revision_name for entry in resource.status.traffic):
            return _pending(f'traffic has not moved to "{latest}" yet')
    return None


def split(resource: Resource) -> Split:
    if isinstance(resource, Route | KnativeService):
        return weights.merge((entry.revision_name, entry.percent or 0) for entry in resource.status.traffic)
    if isinstance(resource, Rollout) and resource.status.canary and (sides := resource.status.canary.weights):
        return weights.merge([("stable", sides.stable.weight), ("canary", sides.canary.weight)])
    return {}
