"""The patches that steer a Rollout or a Service, worked out from one version of it and fenced by that."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from functions.resolve_traffic.rollout.fleet import revision
from infra.cli import verdicts, wording
from infra.cli.errors import Refused
from shared import kinds, templates
from shared.resources.argo import Rollout
from shared.resources.core import TEMPLATE_DIGEST, Workload
from shared.resources.knative import KnativeService, Target
from shared.resources.meta import Json
from shared.stamps import role_on
from shared.writes import Write, change


class Order(NamedTuple):
    """With no write, there is nothing to do."""

    write: Write | None
    said: str


class NotSeenYet(Refused):
    """Status is about an earlier spec, and the order would be lost with it."""


def _status(rollout: Rollout, said: str, **fields: object) -> Order:
    return Order(change("status", kinds.ROLLOUT, rollout, {"status": fields}), said)


def position(rollout: Rollout) -> tuple[object, ...]:
    """What a promotion is meant for. Pod counts come and go without changing it."""
    status = rollout.status
    return (
        status.current_pod_hash,
        status.current_step_hash,
        status.current_step_index,
        status.pause_conditions,
    )


def resume(rollout: Rollout) -> Order:
    patch = {"spec": {"paused": False}}
    return Order(change("patch", kinds.ROLLOUT, rollout, patch), "resumed: spec.paused is off")


def promote(rollout: Rollout, full: bool) -> Order:
    status, steps = rollout.status, rollout.canary.steps
    if not verdicts.observed(rollout):
        raise NotSeenYet(
            "turnout has not seen its latest spec, so there is no telling which step this would end."
        )
    if status.promoted:
        return Order(None, "has no update to promote")
    if status.abort:
        raise Refused("The update is aborted. `turnout retry` starts it again.")
    if full:
        return _status(rollout, "fully promoted: the remaining steps are skipped", promoteFull=True)
    index = status.current_step_index or 0
    if status.pause_conditions:
        return _status(rollout, f"promoted past step {index + 1} of {len(steps)}", pauseConditions=None)
    # The pause is over, and only turnout has yet to move on. Argo would skip the next step here.
    if status.controller_pause or status.promote_full:
        return Order(None, "is promoted already")
    if rollout.spec.paused:
        return Order(None, "is at no pause step")
    if not 0 <= index < len(steps):
        return Order(None, "has no step left, and is waiting for its pods")
    skipped = f"skipped step {index + 1} of {len(steps)}, {wording.step(msgspec.to_builtins(steps[index]))}"
    return _status(rollout, skipped, pauseConditions=None, currentStepIndex=index + 1)


def abort(rollout: Rollout) -> Order:
    # With a workloadRef, an update may be on its way with no sign of it on the Rollout.
    if rollout.status.promoted and verdicts.observed(rollout) and not rollout.spec.workload_ref:
        raise Refused("No update is running. `turnout undo` goes back to the previous version.")
    # Left in place, either of the other two could make this abort pass for an earlier one.
    fields = {"abort": True, "abortedAt": None, "promoteFull": None}
    return _status(rollout, "aborted: traffic returns to the stable version", **fields)


def retry(rollout: Rollout) -> Order:
    if not rollout.status.abort:
        return Order(None, "is not aborted, so there is nothing to retry")
    return _status(rollout, "retried: the update starts again from its first step", abort=False)


def earlier_template(
    rollout: Rollout, present: Json, replica_sets: Sequence[Workload], wanted: int | None
) -> tuple[int, Json | None]:
    """A revision's number and its template as the user wrote it, or None if that is the present one."""
    roles = rollout.canary.canary_metadata, rollout.canary.stable_metadata
    digest = templates.digest(templates.without_roles(present, *roles))
    newest_first = sorted(replica_sets, key=revision, reverse=True)
    for replica_set in newest_first:
        template = templates.without_roles(replica_set.spec.template, role_on(replica_set))
        template["metadata"] = {name: value for name, value in template["metadata"].items() if value}
        same = digest in (templates.digest(template), replica_set.metadata.annotations.get(TEMPLATE_DIGEST))
        if revision(replica_set) == wanted or (wanted is None and not same):
            return revision(replica_set), None if same else template
    if wanted is None:
        raise Refused("It has no earlier revision to go back to.")
    known = ", ".join(str(revision(replica_set)) for replica_set in newest_first) or "none"
    raise Refused(f"It has no revision {wanted}. Its revisions are: {known}.")


def all_traffic_to(service: KnativeService, name: str) -> Write:
    """Tags stay on their targets, with no share."""
    tagged = [msgspec.structs.replace(target, percent=0) for target in service.spec.traffic if target.tag]
    if not (kept := next((target for target in tagged if target.revision_name == name), None)):
        tagged.insert(0, kept := Target(revision_name=name, latest_revision=False))
    kept.percent = 100
    return change("patch", kinds.KNATIVE_SERVICE, service, {"spec": {"traffic": tagged}})
