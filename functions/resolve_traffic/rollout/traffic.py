"""Which weights to write and where to point each side, without ever opening a black hole.

Going up: scale, wait for pods, point the side at them, wait out the drain delay, raise the weight.
Going down: lower the weight, wait out the drain delay, point the side away, wait again, scale.
"""

from dataclasses import dataclass, field

from functions.resolve_traffic.rollout.routes import SIDES
from functions.resolve_traffic.rollout.situation import Situation
from shared.plans.rollout import Side
from shared.resources.argo import Step
from shared.weights import share_for


@dataclass
class Steering:
    """None leaves the weights, or the managed routes, as they are."""

    wanted: int | None = None
    weight: int | None = None
    managed: list[Step] | None = None
    point: dict[Side, str] = field(default_factory=dict)
    # Whether the routes have stood still for the drain delay, and this pass leaves them so.
    drained: bool = False
    held: str = ""

    def calm(self, now: Situation) -> bool:
        """Whether every proxy has caught up with the routes and the labels, so that pods may go."""
        moved = max(pointer.moved for pointer in now.wiring.pointers.values())
        return self.drained and not self.point and now.drained_since(moved)


def steer(now: Situation) -> Steering:
    steering = Steering(drained=True)
    if now.wiring.routed:
        steering.wanted = _wanted(now)
        steering.weight, steering.held = _allowed(steering.wanted, now)
        steering.managed = _managed(now)
        steering.drained = _drained(steering, now)
    if now.stage or now.retreating:
        for side, target in zip(SIDES, _pointer_targets(now), strict=True):
            if now.wiring.pointers[side].hashes - {target} and _may_point(side, target, steering, now):
                steering.point[side] = target
    return steering


def _wanted(now: Situation) -> int | None:
    """The canary's weight, once pods allow."""
    hashes = now.wiring.pointers["canary"].hashes
    if now.retreating or _leads_nowhere("canary", now):
        return 0
    if now.stage is None:
        return None
    if hashes - {now.canary, ""} or not now.targets[now.canary]:
        return 0
    if now.stage.step is None and now.rollout.canary.dynamic_stable_scale and not _canary_is_up(now):
        # There may be no room for two full sets, so weight follows the pods up and stable makes way.
        return max(now.wiring.weight("canary"), share_for(now.fleet.available(now.canary), now.replicas))
    return now.stage.weight


def _allowed(wanted: int | None, now: Situation) -> tuple[int | None, str]:
    """As much of the move as the gaining side can take, and why that is not all of it."""
    wiring = now.wiring
    if wanted is None:
        return None, ""
    if wiring.gains("canary", wanted):
        affordable = wanted <= share_for(now.fleet.available(now.canary), now.replicas)
        if not (_canary_is_up(now) or (affordable and now.stage and now.stage.step is None)):
            return None, shortage(now.canary, now)
        if not _settled_on("canary", now.canary, now):
            return None, _catching_up("canary")
    if not wiring.gains("stable", wanted):
        return wanted, ""
    # Before its first takeover the stable side selects every version, the stable one included.
    unpointed = wiring.pointers["stable"].hashes == {""} and not _full(now.stable, now)
    if not (unpointed or _settled_on("stable", now.stable, now)):
        return None, _catching_up("stable") if now.fleet.available(now.stable) else shortage(now.stable, now)
    weight = max(wanted, 100 - _stable_capacity(now))
    if weight == wanted:
        return wanted, ""
    return None if wiring.gains("canary", weight) else weight, shortage(now.stable, now)


def _stable_capacity(now: Situation) -> int:
    available = now.fleet.available(now.stable)
    # One stable pod answers more requests than a canary with none.
    if available and (_leads_nowhere("canary", now) or now.enough(now.stable, now.replicas)):
        return 100
    return share_for(available, now.replicas)


def _managed(now: Situation) -> list[Step] | None:
    if now.retreating or _leads_nowhere("canary", now):
        return []
    if now.stage is None:
        return None
    if now.wiring.pointers["canary"].hashes != {now.canary}:
        return []
    return list(now.stage.managed) if _settled_on("canary", now.canary, now) else None


def managed_names(steps: list[Step]) -> set[str]:
    return {route.name for step in steps if (route := step.set_header_route or step.set_mirror_route)}


def _drained(steering: Steering, now: Situation) -> bool:
    wiring = now.wiring
    reweighting = steering.weight is not None and not wiring.is_at(steering.weight)
    rerouting = steering.managed is not None and any(
        m != managed_names(steering.managed) for m in wiring.managed
    )
    return not (reweighting or rerouting or wiring.disturbed) and now.drained_since(wiring.shifted)


def _pointer_targets(now: Situation) -> tuple[str, str]:
    """A side with no version of its own to serve points at the other's, so that it always has pods."""
    if now.retreating:
        return now.stable, now.stable
    arrived = now.fleet.available(now.canary) or now.wiring.pointers["canary"].hashes == {now.canary}
    canary = now.canary if arrived and now.targets[now.canary] else now.stable
    return now.stable if now.targets[now.stable] else canary, canary


def _may_point(side: Side, target: str, steering: Steering, now: Situation) -> bool:
    wiring, available = now.wiring, now.fleet.available(target)
    if "" in wiring.pointers[side].hashes:
        # Something else, such as a Deployment, may be serving through it.
        return _full(target, now)
    if _leads_nowhere(side, now):
        emptied = now.replicas == 0 and not any(rs.status.ready_replicas for rs in now.fleet.sets.values())
        return available > 0 or emptied
    if not available:
        return False
    if not wiring.routed:
        return True
    weight = wiring.weight(side)
    if not weight and not (side == "canary" and any(wiring.managed)):
        return steering.drained
    if side == "stable":
        return now.enough(target, now.pods_for(weight))
    # Stable cannot take this share back. Without a direct swap, the fix for it could never be deployed.
    stranded = steering.drained and weight > 0 and now.stage is not None and now.stage.weight >= weight
    return stranded and target == now.canary and _canary_is_up(now)


def _leads_nowhere(side: Side, now: Situation) -> bool:
    return any(now.fleet.available(name) == 0 for name in now.wiring.pointers[side].hashes)


def _full(name: str, now: Situation) -> bool:
    return now.fleet.available(name) > 0 and now.enough(name, now.targets.get(name, now.replicas))


def _canary_is_up(now: Situation) -> bool:
    return _full(now.canary, now)


def _settled_on(side: Side, name: str, now: Situation) -> bool:
    pointer = now.wiring.pointers[side]
    return pointer.hashes == {name} and now.drained_since(pointer.moved)


def _catching_up(side: Side) -> str:
    return f"Proxies get the drain delay to catch up before the {side} side gains traffic."


def shortage(name: str, now: Situation) -> str:
    if name not in now.fleet.sets:
        return f"There is no ReplicaSet for {name}."
    available, target = now.fleet.available(name), now.targets.get(name, now.replicas)
    return f'ReplicaSet "{now.fleet.sets[name].name}" has {available} of {target} pods available.'
