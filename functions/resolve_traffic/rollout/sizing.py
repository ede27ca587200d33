"""How many pods each ReplicaSet gets in this pass. Growing is always safe; shrinking has to wait its turn."""

from dataclasses import dataclass, field

from functions.resolve_traffic.rollout import counts
from functions.resolve_traffic.rollout.fleet import revision
from functions.resolve_traffic.rollout.situation import Situation
from functions.resolve_traffic.rollout.traffic import Steering
from shared.plans.rollout import Side
from shared.resources.argo import SCALE_DOWN_DEADLINE
from shared.times import parse_time

DEFAULT_DELAY = 30


@dataclass
class Sizing:
    """By hash: the size of every ReplicaSet, and when each that lingers is to go."""

    sizes: dict[str, int]
    deadlines: dict[str, float] = field(default_factory=dict)


def size(now: Situation, steering: Steering) -> Sizing:
    sets = now.fleet.sets
    if not now.wiring.routed:
        sizes = counts.approach(sets, now.targets, now.replicas, now.rollout.canary)
        return Sizing(
            {name: max(count, _kept_for_services(name, now, steering)) for name, count in sizes.items()}
        )
    sizing, targets = Sizing({}), {**now.targets, now.stable: _stable_target(now, steering)}
    for name, replica_set in sets.items():
        target = targets[name] if name in targets else _retiring(name, now, sizing)
        present = replica_set.spec.replicas
        floor = min(_floor(name, now), now.replicas) if steering.calm(now) and now.wiring.known else present
        sizing.sizes[name] = max(target, min(present, floor))
    return sizing


def _stable_target(now: Situation, steering: Steering) -> int:
    if now.retreating or not now.rollout.canary.dynamic_stable_scale:
        return now.replicas
    wanted = 0 if steering.wanted is None else 100 - steering.wanted
    return now.pods_for(max(wanted, now.wiring.weight("stable")))


def _retiring(name: str, now: Situation, sizing: Sizing) -> int:
    """A former stable version, or an aborted canary, lingers so that going back to it is quick."""
    present, delay = now.fleet.replicas(name), _delay(name, now)
    if present == 0 or delay == 0 or now.replicas == 0:
        return 0
    if delay is None:
        return present
    recorded = parse_time(now.fleet.sets[name].metadata.annotations.get(SCALE_DOWN_DEADLINE, ""))
    sizing.deadlines[name] = recorded or now.snapshot.now + delay
    return present if now.snapshot.now < sizing.deadlines[name] else 0


def _delay(name: str, now: Situation) -> int | None:
    """In seconds, or None while there is no end in sight."""
    spec, sets = now.rollout.canary, now.fleet.sets
    if name == now.canary:
        delay = spec.abort_scale_down_delay_seconds
        if delay is None and spec.dynamic_stable_scale:
            return 0
        if delay == 0 or not now.enough(now.stable, now.replicas):
            return None
        return DEFAULT_DELAY if delay is None else min(max(delay, 0), 2**31)
    # One that is newer than stable is a superseded canary, which nobody would go back to.
    stable = revision(sets[now.stable]) if now.stable in sets else 0
    lingering = [other for other, rs in sets.items() if rs.spec.replicas and revision(rs) < stable]
    lingering.sort(key=lambda other: -revision(sets[other]))
    if spec.dynamic_stable_scale or name not in lingering[: spec.scale_down_delay_revision_limit]:
        return 0
    delay = spec.scale_down_delay_seconds
    return DEFAULT_DELAY if delay is None else min(max(delay, 0), 2**31)


def _floor(name: str, now: Situation) -> int:
    """The pods that the sides pointing at a ReplicaSet need of it."""
    pointing = [side for side, pointer in now.wiring.pointers.items() if pointer.hashes & {name, ""}]
    return max((_needed_by(side, name, now) for side in pointing), default=0)


def _needed_by(side: Side, name: str, now: Situation) -> int:
    pointer, needed = now.wiring.pointers[side], now.pods_for(now.wiring.weight(side))
    in_use = needed or pointer.shared or (side == "canary" and any(now.wiring.managed))
    least = 1 if in_use else 0
    if name not in now.targets:
        if "" in pointer.hashes and side == "canary" and not in_use:
            return 0
        return max(needed, least) if now.rollout.canary.dynamic_stable_scale else now.replicas
    if name != now.stable and "" in pointer.hashes:
        return 0
    if name != now.stable and _sized_apart(now):
        return least
    return max(needed, least)


def _sized_apart(now: Situation) -> bool:
    """Whether the canary has the size that the user set for its weight, and has no share to give back."""
    stage = now.stage
    if stage is None or stage.scale is None or not now.targets[now.canary]:
        return False
    return not now.wiring.gains("stable", stage.weight)


def _kept_for_services(name: str, now: Situation, steering: Steering) -> int:
    """With no router, a Service that selects a ReplicaSet keeps its last pod until it has moved on."""
    pointers = now.wiring.pointers.values()
    selected = any(name in pointer.hashes for pointer in pointers)
    no_room_for_two = now.replicas + counts.bounds(now.rollout.canary, now.replicas)[0] < 2
    keep = (selected or not steering.calm(now)) and not no_room_for_two
    return min(now.fleet.available(name), int(keep))
