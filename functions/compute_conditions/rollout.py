"""A Rollout's status, as `kubectl argo rollouts` and Argo CD read it."""

from msgspec.structs import replace

from functions.compute_conditions.rollout_events import events
from shared.conditions import FALSE, TRUE, UNKNOWN, timed_for_argo
from shared.message import ERROR_SLOT, Report, Statuses
from shared.plans.rollout import Progress, RolloutPlan
from shared.resources.argo import HASH_LABEL, REVISION, CanaryStatus, Rollout, RolloutStatus
from shared.resources.core import Workload
from shared.resources.meta import Condition
from shared.snapshot import Snapshot

_UNAVAILABLE = "Rollout does not have minimum availability"
_PROGRESSING = {
    "NewReplicaSetCreated": (TRUE, 'Updating to ReplicaSet "{name}"'),
    "NewReplicaSetAvailable": (TRUE, 'ReplicaSet "{name}" has successfully progressed.'),
    "ReplicaSetNotAvailable": (TRUE, _UNAVAILABLE),
    "RolloutPaused": (UNKNOWN, "Rollout is paused"),
    "RolloutResumed": (UNKNOWN, "Rollout is resumed"),
    "RolloutRetry": (UNKNOWN, "Retrying Rollout after abort"),
    "RolloutAborted": (FALSE, "Rollout aborted update to revision {revision}"),
    "ProgressDeadlineExceeded": (FALSE, 'ReplicaSet "{name}" has timed out progressing.'),
}
_IN_PROGRESS = (TRUE, 'ReplicaSet "{name}" is progressing.')
_OWN = {"Progressing", "Available", "Healthy", "Completed", "Paused", "InvalidSpec", "ReplicaFailure"}
_OWN |= {"FieldsIgnored", "HandsOff", "WriteFailed"}
# Fields of status: which update is running, how far it has got, and what its writes brought about.
_UPDATE = ("current_pod_hash", "current_step_hash")
_STEP = ("current_step_index", "promote_full", "pause_conditions", "controller_pause")
_OUTCOMES = ("stable_rs", "restarted_at", "canary")


def statuses(rollout: Rollout, plan: RolloutPlan, snapshot: Snapshot) -> Statuses:
    old = rollout.status
    applied = replace(
        plan.status, canary=CanaryStatus(plan.weights) if plan.weights else old.canary and CanaryStatus()
    )
    restarting = any(getattr(applied, field) != getattr(old, field) for field in _UPDATE)
    failed = _if_failed(old, applied, plan, restarting)
    reason = "ReplicaSetCreateError" if plan.workloads.create_hash else "WriteFailed"
    refusal = Condition("WriteFailed", TRUE, reason, ERROR_SLOT)
    unsettled = replace(plan, pending=plan.pending or "a write failed", progress=plan.progress_if_failed)
    new = _complete(rollout, applied, _conditions(rollout, applied, plan, snapshot), plan, snapshot)
    conditions = [*_conditions(rollout, failed, unsettled, snapshot), refusal]
    failure = _complete(rollout, failed, conditions, unsettled, snapshot)
    # Until the new ReplicaSet is seen, status describes the update before, and a command would go to that.
    if plan.workloads.create_hash:
        _keep_generations(new, old)
    # A failure is reported on the new generation, unless an abort of that would look like the one before.
    if old.abort and (plan.workloads.create_hash or restarting):
        _keep_generations(failure, old)
    return Statuses(Report.of(new, events(rollout, new)), Report.of(failure, events(rollout, failure)))


def _if_failed(
    old: RolloutStatus, applied: RolloutStatus, plan: RolloutPlan, restarting: bool
) -> RolloutStatus:
    """The position moves only when the writes of its step have landed, but an abort or a retry needs none."""
    failed = replace(applied, **{field: getattr(old, field) for field in _OUTCOMES})
    if old.aborted and applied.abort and not restarting:
        return failed
    gave_up = plan.progress_if_failed is not None and plan.progress_if_failed.reason == "RolloutAborted"
    position = {field: getattr(old, field) for field in (*_UPDATE, *_STEP)}
    return replace(
        failed, abort=old.abort or gave_up, aborted_at=old.aborted_at if old.abort else "", **position
    )


def _keep_generations(new: RolloutStatus, old: RolloutStatus) -> None:
    new.observed_generation = old.observed_generation or new.observed_generation
    new.workload_observed_generation = old.workload_observed_generation or new.workload_observed_generation


def refused(rollout: Rollout, message: str, snapshot: Snapshot) -> Statuses:
    kept = [c for c in rollout.status.conditions if c.type in _OWN]
    new = _complete(rollout, rollout.status, [*kept, _invalid(rollout, message)], RolloutPlan(), snapshot)
    both = Report.of(new, events(rollout, new))
    return Statuses(both, both)


def _invalid(rollout: Rollout, problem: str) -> Condition:
    return Condition(
        "InvalidSpec", TRUE, "InvalidSpec", f'The Rollout "{rollout.name}" is invalid: {problem}'
    )


def _complete(
    rollout: Rollout, status: RolloutStatus, reported: list[Condition], plan: RolloutPlan, snapshot: Snapshot
) -> RolloutStatus:
    """The status with its conditions, generation and phase."""
    before, refreshed = (
        {c.type: c for c in rollout.status.conditions},
        plan.progress and plan.progress.refreshed,
    )
    timed = {
        c.type: timed_for_argo(
            c, before.get(c.type), snapshot.now, bool(refreshed) and c.type == "Progressing"
        )
        for c in reported
    }
    # In their old order, so that a takeover or a restart has nothing to rewrite.
    merged = {type: c for type, c in before.items() if type in timed or type not in _OWN} | timed
    new = replace(
        status, conditions=list(merged.values()), observed_generation=str(rollout.metadata.generation)
    )
    new.phase, new.message = _phase(rollout, new, plan.pending)
    return new


def _conditions(
    rollout: Rollout, status: RolloutStatus, plan: RolloutPlan, snapshot: Snapshot
) -> list[Condition]:
    owned = [rs for rs in snapshot.replica_sets.values() if rs.controlled_by(rollout)]
    new = next((rs for rs in owned if rs.metadata.labels.get(HASH_LABEL) == status.current_pod_hash), None)
    paused, seen = (
        rollout.spec.paused or bool(status.pause_conditions),
        {c.type for c in rollout.status.conditions},
    )
    healthy = (
        not (plan.pending or paused) and status.replicas == status.available_replicas == rollout.replicas
    )
    available = status.available_replicas >= rollout.replicas

    def flag(type: str, reason: str, value: bool, message: str, otherwise: str) -> Condition:
        return Condition(type, TRUE if value else FALSE, reason, message if value else otherwise)

    found = [
        _progressing(rollout, plan.progress or Progress("ReplicaSetUpdated"), new),
        flag("Available", "AvailableReason", available, "Rollout has minimum availability", _UNAVAILABLE),
        flag(
            "Completed",
            "RolloutCompleted",
            status.promoted,
            "Rollout is fully promoted",
            "Rollout is not fully promoted",
        ),
    ]
    if healthy or "Healthy" in seen:
        found.append(
            flag("Healthy", "RolloutHealthy", healthy, "Rollout is healthy", "Rollout is not healthy")
        )
    if paused or "Paused" in seen:
        found.append(flag("Paused", "RolloutPaused", paused, "Rollout is paused", "Rollout is not paused"))
    refusals = (rs.status.condition("ReplicaFailure") for rs in owned if rs.spec.replicas)
    found += [
        Condition(c.type, TRUE, c.reason or c.type, c.message or c.type) for c in refusals if c.status == TRUE
    ][:1]
    if plan.invalid:
        found.append(_invalid(rollout, plan.invalid))
    if plan.warnings:
        message = f"Warning: turnout does not honour {', '.join(plan.warnings)}"
        found.append(Condition("FieldsIgnored", TRUE, "Unsupported", message))
    if rollout.hands_off:
        found.append(
            Condition("HandsOff", TRUE, "Annotated", "turnout leaves routing as it is, and removes no pod.")
        )
    return found


def _progressing(rollout: Rollout, progress: Progress, new: Workload | None) -> Condition:
    before = rollout.status.condition("Progressing")
    if progress.reason == before.reason == "RolloutAborted":
        return before
    status, wording = _PROGRESSING.get(progress.reason, _IN_PROGRESS)
    if progress.timed_out and progress.reason == "RolloutAborted":
        wording += ": " + _PROGRESSING["ProgressDeadlineExceeded"][1]
    name, revision = (new.name, new.metadata.annotations.get(REVISION, "?")) if new else (rollout.name, "?")
    return Condition("Progressing", status, progress.reason, wording.format(name=name, revision=revision))


def _phase(rollout: Rollout, status: RolloutStatus, pending: str) -> tuple[str, str]:
    invalid, progressing, refusal = (
        status.condition(t) for t in ("InvalidSpec", "Progressing", "WriteFailed")
    )
    if invalid.status == TRUE:
        return "Degraded", f"InvalidSpec: {invalid.message}"
    if progressing.status == FALSE:
        causes = [progressing, refusal] if refusal.status == TRUE else [progressing]
        return "Degraded", "; ".join(f"{cause.reason}: {cause.message}" for cause in causes)
    if refusal.status == TRUE:
        # Most failed writes pass. One that does not runs into the progress deadline.
        stuck = refusal.reason == "ReplicaSetCreateError"
        return "Degraded" if stuck else "Progressing", f"{refusal.reason}: {refusal.message}"
    if rollout.spec.paused:
        return "Paused", "manually paused"
    if status.pause_conditions:
        return "Paused", status.pause_conditions[0].reason
    if rollout.hands_off and pending:
        return "Paused", "turnout.dev/hands-off is set"
    return ("Progressing", pending) if pending else ("Healthy", "")
