"""The step machine. It reads the position from status, and says where status goes next."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from functions.resolve_traffic.rollout.fleet import Fleet, age_rank
from shared.go_json import escaped_as_go
from shared.names import argo_hash
from shared.resources.argo import CanaryScale, Pause, PauseCondition, Rollout, RolloutStatus, Routing, Step
from shared.times import parse_duration, parse_time, timestamp


def step_hash(steps: list[Step]) -> str:
    """Argo's `currentStepHash`. A different one would restart an update that turnout takes over."""
    text = msgspec.json.encode(steps or None, order="deterministic").decode()
    return argo_hash(escaped_as_go(text).encode())


def pause_seconds(pause: Pause) -> int | None:
    text = str(pause.duration)
    seconds = parse_duration(f"{text}s" if text.isdecimal() else text)
    return None if seconds is None else int(seconds)


class Stage(NamedTuple):
    """What the steps so far ask for."""

    weight: int
    scale: CanaryScale | None = None
    managed: tuple[Step, ...] = ()
    step: Step | None = None


def index_of(rollout: Rollout) -> int:
    return min(max(rollout.status.current_step_index or 0, 0), len(rollout.canary.steps))


def stage_of(rollout: Rollout) -> Stage:
    """Derived from all steps up to the present one, so that nothing depends on an earlier pass."""
    if rollout.status.promote_full:
        return Stage(100)
    steps, index = rollout.canary.steps, index_of(rollout)
    weight, scale, routes = 0, None, {}
    for step in steps[: index + 1]:
        weight = weight if step.set_weight is None else step.set_weight
        if step.set_canary_scale:
            scale = None if step.set_canary_scale.match_traffic_weight else step.set_canary_scale
        if header := step.set_header_route:
            routes[header.name] = Step(set_header_route=header) if header.match else None
        if mirror := step.set_mirror_route:
            routes[mirror.name] = Step(set_mirror_route=mirror) if mirror.match else None
    managed = tuple(filter(None, (routes.get(name) for name in Routing.of(rollout.canary).managed_routes)))
    return Stage(100, None, managed) if index == len(steps) else Stage(weight, scale, managed, steps[index])


def restarted(rollout: Rollout, fleet: Fleet, new: str) -> RolloutStatus | None:
    """The position to start from, if the template or the steps are not those that status was following."""
    status, steps = rollout.status, step_hash(rollout.canary.steps)
    stable = status.stable_rs if status.stable_rs in fleet.sets else new
    same_steps = steps == status.current_step_hash or status.promoted
    if (new, stable) == (status.current_pod_hash, status.stable_rs) and same_steps:
        return None
    # `abortedAt` ties an abort to the update before. Without it, the abort may be meant for this one.
    abort = status.abort and (status.promoted or not status.aborted_at) and new != stable
    moved = replace(status, current_pod_hash=new, stable_rs=stable, current_step_hash=steps)
    skip = new == stable or _in_rollback_window(rollout, fleet, new, stable)
    return replace(_at(moved, rollout, None if skip else 0), abort=abort, aborted_at="", promote_full=False)


def _in_rollback_window(rollout: Rollout, fleet: Fleet, new: str, stable: str) -> bool:
    window = rollout.spec.rollback_window
    order = sorted(fleet.sets, key=lambda name: age_rank(fleet.sets[name]))
    return window is not None and 0 < order.index(stable) - order.index(new) <= window.revisions


def _at(status: RolloutStatus, rollout: Rollout, index: int | None) -> RolloutStatus:
    """At that step or, with None, past the last."""
    count = len(rollout.canary.steps)
    position = (count if index is None else index) if count else None
    return replace(status, current_step_index=position, pause_conditions=[], controller_pause=False)


def aborted(status: RolloutStatus, rollout: Rollout, now: float) -> RolloutStatus:
    at = status.aborted_at or timestamp(now)
    return replace(_at(status, rollout, 0), abort=True, aborted_at=at, promote_full=False)


def promoted_since_abort(status: RolloutStatus) -> bool:
    """Recording an abort clears `promoteFull`, so one beside `abortedAt` is the later command, and wins."""
    return status.promote_full and bool(status.aborted_at)


def promoted(status: RolloutStatus, rollout: Rollout) -> RolloutStatus:
    done = replace(
        status, stable_rs=status.current_pod_hash, current_step_hash=step_hash(rollout.canary.steps)
    )
    return replace(_at(done, rollout, None), abort=False, aborted_at="", promote_full=False)


def advanced(rollout: Rollout, stage: Stage, reached: bool, now: float) -> RolloutStatus:
    """At most one step on. `reached` says that this pass's writes bring about all that the stage asks."""
    status, index = replace(rollout.status, aborted_at=""), index_of(rollout)
    if stage.step is None:
        unpaused = replace(status, pause_conditions=[], controller_pause=False)
        return promoted(status, rollout) if reached and not rollout.spec.paused else unpaused
    if stage.step.pause is None:
        status, complete = _at(status, rollout, index), reached
    elif status.pause_conditions:
        complete = (ends := pause_ends(status, rollout.canary.steps)) is not None and ends <= now
    else:
        # `promote` clears the pause conditions and leaves `controllerPause`.
        complete = status.controller_pause
    if complete and not rollout.spec.paused:
        status, index = _at(status, rollout, index + 1), index + 1
    steps = rollout.canary.steps
    if index < len(steps) and steps[index].pause and not (status.pause_conditions or status.controller_pause):
        paused = [PauseCondition("CanaryPauseStep", timestamp(now))]
        return replace(status, current_step_index=index, pause_conditions=paused, controller_pause=True)
    return replace(status, controller_pause=True) if status.pause_conditions else status


def pause_ends(status: RolloutStatus, steps: list[Step]) -> float | None:
    index = status.current_step_index or 0
    pause = steps[index].pause if status.pause_conditions and 0 <= index < len(steps) else None
    if pause is None or (seconds := pause_seconds(pause)) is None:
        return None
    return (parse_time(status.pause_conditions[0].start_time) or 0) + min(seconds, 2**31)
