"""How things will stand once a pass's writes have landed: what is reached, and what is still to come."""

from functions.resolve_traffic.rollout import steps, traffic
from functions.resolve_traffic.rollout.restart import Restart
from functions.resolve_traffic.rollout.routes import SIDES
from functions.resolve_traffic.rollout.situation import Situation
from functions.resolve_traffic.rollout.steps import Stage
from functions.resolve_traffic.rollout.traffic import Steering
from shared.plans.base import Decision
from shared.plans.rollout import RolloutPlan, Side
from shared.resources.argo import RolloutStatus, SideWeight, Weights
from shared.times import timestamp
from shared.weights import Split, merge


def reached(now: Situation, stage: Stage, steering: Steering) -> bool:
    target, fleet = now.targets[now.canary], now.fleet
    if now.replicas == 0:
        return True
    if not now.enough(now.canary, target):
        return False
    if now.wiring.routed:
        return steering.weight == (stage.weight if target else 0) and steering.managed == list(stage.managed)
    at_size = all(fleet.replicas(name) == size for name, size in now.targets.items())
    return stage.step is None or (
        at_size and not any(fleet.available(n) for n in fleet.sets if n not in now.targets)
    )


def _hashes(side: Side, now: Situation, steering: Steering) -> set[str]:
    return {steering.point[side]} if side in steering.point else now.wiring.pointers[side].hashes


def weights(now: Situation, steering: Steering) -> Weights | None:
    wiring, old = now.wiring, now.rollout.status.canary
    if not wiring.picks:
        return old.weights if old and wiring.routed else None
    first, routing = wiring.picks[0], wiring.routing
    stable, canary = (
        (first.stable, first.canary) if steering.weight is None else first.route.weights(steering.weight)
    )
    return Weights(
        SideWeight(canary, max(_hashes("canary", now, steering), default=""), routing.canary_service),
        SideWeight(stable, max(_hashes("stable", now, steering), default=""), routing.stable_service),
    )


def pending(
    now: Situation, status: RolloutStatus, steering: Steering, restarting: Restart, following: bool
) -> str:
    """What keeps the Rollout from being Healthy, in Argo's words where it has some."""
    if restarting.stale:
        return "rollout is restarting"
    if not following or status.updated_replicas < now.replicas:
        return "more replicas need to be updated"
    if not now.enough(status.current_pod_hash, now.replicas):
        return "updated replicas are still becoming available"
    if not now.wiring.routed and status.replicas > status.updated_replicas:
        return "old replicas are pending termination"
    if not now.rollout.status.promoted:
        return "waiting for all steps to complete"
    astray = any(_hashes(side, now, steering) - {now.stable} for side in SIDES)
    weighted = now.wiring.routed and steering.weight != 0
    if (astray or weighted) and now.replicas and not now.rollout.hands_off:
        return "waiting for traffic to settle on the stable version"
    return ""


def _split(stable: int, canary: int) -> Split:
    return merge([("stable", stable), ("canary", canary)])


def decision(now: Situation, plan: RolloutPlan, steering: Steering) -> Decision:
    wiring, goal = now.wiring, 0 if now.retreating else now.stage.weight if now.stage else None
    result = Decision(held=_held(now, plan, steering), next=_next(now, plan))
    if wiring.picks and plan.weights:
        result.before = _split(wiring.picks[0].stable, wiring.picks[0].canary)
        result.after = _split(plan.weights.stable.weight, plan.weights.canary.weight)
        result.wanted = {} if goal is None else _split(*wiring.picks[0].route.weights(goal))
    elif not wiring.routed:
        canary = 0 if now.canary == now.stable else now.fleet.available(now.canary)
        total = now.fleet.available("")
        result.before = result.after = (
            _split(100 - 100 * canary // total, 100 * canary // total) if total else {}
        )
        result.wanted = {} if goal is None else _split(100 - goal, goal)
    return result


def _held(now: Situation, plan: RolloutPlan, steering: Steering) -> str:
    if plan.invalid:
        return plan.invalid
    if now.rollout.hands_off:
        return "The annotation turnout.dev/hands-off is set, so routing is left as it is."
    if now.stage and not now.enough(now.canary, now.targets[now.canary]):
        return traffic.shortage(now.canary, now)
    if (
        now.stage
        and now.wiring.routed
        and now.targets[now.canary]
        and steering.wanted == 0 < now.stage.weight
    ):
        return (
            steering.held
            or "The canary side gains traffic once it selects the new pods and proxies have caught up."
        )
    return steering.held


def _next(now: Situation, plan: RolloutPlan) -> str:
    rollout, status = now.rollout, plan.status
    if plan.invalid:
        return "Nothing moves until that is fixed, but an abort still works."
    if status.abort and not status.promoted:
        return "The update stays aborted until `turnout retry` or a new template."
    if rollout.spec.paused:
        return "It is paused by spec.paused until `turnout promote`."
    if status.pause_conditions:
        ends = steps.pause_ends(status, rollout.canary.steps)
        return f"It is paused until {timestamp(ends) if ends else '`turnout promote`'}."
    if not status.promoted and (index := status.current_step_index or 0) < len(rollout.canary.steps):
        return f"Step {index + 1} of {len(rollout.canary.steps)} ends when its pods and routes are in place."
    if not status.promoted:
        return "The new version becomes stable when all of its pods are available."
    return f"It becomes Healthy after this: {plan.pending}." if plan.pending else ""
