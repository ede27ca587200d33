"""The reason of a Rollout's Progressing condition, whose last update the progress deadline counts from."""

from shared.plans.rollout import Progress
from shared.resources.argo import Rollout, RolloutStatus
from shared.times import parse_time

TIMED_OUT = "ProgressDeadlineExceeded"
_STOPPED = {"RolloutPaused": "RolloutResumed", "RolloutAborted": "RolloutRetry"}


def progress(
    rollout: Rollout,
    status: RolloutStatus,
    now: float,
    *,
    stalled: bool,
    complete: bool = False,
    moving: bool = False,
) -> tuple[Progress, float | None]:
    """Also returns when the deadline falls, if it is running.

    `status` is the one about to be written. `moving` says that this pass moves traffic. `stalled` says
    that the Rollout is held for the user to act, and that time does not count.
    """
    old, before = rollout.status, rollout.status.condition("Progressing")
    deadline = rollout.spec.progress_deadline_seconds
    if status.abort and not status.promoted:
        return Progress("RolloutAborted"), None
    if rollout.spec.paused or status.pause_conditions:
        return Progress("RolloutPaused"), None
    if complete:
        return Progress("NewReplicaSetAvailable"), None
    if stalled:
        return Progress(before.reason or "ReplicaSetUpdated"), None
    if status.current_pod_hash != old.current_pod_hash:
        return Progress("NewReplicaSetCreated", refreshed=True), now + deadline
    if before.reason in _STOPPED:
        return Progress(_STOPPED[before.reason], refreshed=True), now + deadline
    if before.reason == "NewReplicaSetAvailable":
        return Progress("ReplicaSetNotAvailable", refreshed=True), now + deadline
    was_stalled = any(condition.type in ("InvalidSpec", "HandsOff") for condition in old.conditions)
    since = parse_time(before.last_update_time)
    if moving or was_stalled or since is None or _advanced(old, status):
        return Progress("ReplicaSetUpdated", refreshed=True), now + deadline
    # The stored time is cut to whole seconds, so one more keeps the deadline from falling early.
    if before.reason == TIMED_OUT or now >= since + deadline + 1:
        return Progress(TIMED_OUT, timed_out=True), None
    return Progress(before.reason), since + deadline + 1


def _advanced(old: RolloutStatus, new: RolloutStatus) -> bool:
    def position(status: RolloutStatus) -> tuple[object, ...]:
        return status.updated_replicas, status.current_step_index, status.current_step_hash, status.stable_rs

    return (
        position(old) != position(new)
        or new.replicas - new.updated_replicas < old.replicas - old.updated_replicas
        or new.ready_replicas > old.ready_replicas
        or new.available_replicas > old.available_replicas
    )
