"""The Events that a change of a Rollout's status is worth."""

from shared.conditions import TRUE, same
from shared.message import Event
from shared.resources.argo import Rollout, RolloutStatus


def events(rollout: Rollout, new: RolloutStatus) -> list[Event]:
    old, found, count = rollout.status, [], len(rollout.canary.steps)
    before, after = old.current_step_index or 0, new.current_step_index or 0
    if new.current_pod_hash != old.current_pod_hash:
        found.append(Event("Normal", "RolloutUpdated", f"Rollout updated to {new.current_pod_hash}"))
    elif not old.promoted and after == before + 1:
        found.append(Event("Normal", "RolloutStepCompleted", f"Rollout step {after}/{count} completed"))
    if new.pause_conditions and (after != before or not old.pause_conditions):
        found.append(Event("Normal", "RolloutPaused", f"Rollout is paused at step {after + 1}/{count}"))
    if new.promoted and old.stable_rs not in ("", new.stable_rs):
        found.append(Event("Normal", "RolloutCompleted", f"Rollout completed update to {new.stable_rs}"))
    progressing = new.condition("Progressing")
    if progressing.status == "False" and progressing.reason != old.condition("Progressing").reason:
        found.append(Event("Warning", progressing.reason, progressing.message))
    for type in ("InvalidSpec", "FieldsIgnored", "WriteFailed"):
        condition = new.condition(type)
        if condition.status == TRUE and not same(condition, old.condition(type)):
            found.append(Event("Warning", condition.reason, condition.message))
    return found
