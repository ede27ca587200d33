"""Replica counts for a canary with no router, where pods are the only way to share traffic."""

import re
from collections.abc import Mapping
from fractions import Fraction

from shared.resources.argo import Canary
from shared.resources.core import Workload
from shared.weights import pods_for


def pods_in(amount: int | str, replicas: int, round_up: bool = True) -> int | None:
    """A count, or a percentage of `replicas`. As in Argo, every string is a percentage."""
    if isinstance(amount, int):
        return amount if amount >= 0 else None
    if not re.fullmatch("[0-9]{1,9}%?", amount):
        return None
    percent = int(amount.rstrip("%"))
    return pods_for(percent, replicas) if round_up else replicas * percent // 100


def bounds(canary: Canary, replicas: int) -> tuple[int, int]:
    """How many pods may be extra, and how many unavailable."""
    surge = pods_in(canary.max_surge, replicas) or 0
    unavailable = pods_in(canary.max_unavailable, replicas, round_up=False) or 0
    return surge, unavailable if surge or unavailable else 1


def closest(replicas: int, weight: int, surge: int) -> tuple[int, int]:
    """The canary and stable counts whose ratio is nearest the weight, with a pod on each side if possible."""
    if replicas == 0:
        return 0, 0
    ceiling, floor = pods_for(weight, replicas), replicas * weight // 100
    may_empty_a_side = weight in (0, 100) or (replicas == 1 and surge == 0)
    candidates = []
    for total in (replicas, replicas + 1) if surge else (replicas,):
        if ceiling < total or may_empty_a_side:
            candidates.append((ceiling, total))
        if (floor > 0 or may_empty_a_side) and total * weight % 100 != 50:
            candidates.append((floor, total))
    fallback = (max(floor, 1), replicas)
    canary, total = min(candidates, key=lambda c: abs(Fraction(100 * c[0], c[1]) - weight), default=fallback)
    return canary, total - canary


def approach(
    sets: Mapping[str, Workload], targets: Mapping[str, int], replicas: int, canary: Canary
) -> dict[str, int]:
    """One move towards `targets` that stays within the bounds. Those earlier in `targets` grow first."""
    surge, unavailable = bounds(canary, replicas)
    sizes = {name: replica_set.spec.replicas for name, replica_set in sets.items()}
    room = replicas + surge - sum(sizes.values())
    spare = sum(replica_set.available for replica_set in sets.values()) - (replicas - unavailable)
    for name in (name for name in targets if name in sets):
        added = max(0, min(room, targets[name] - sizes[name]))
        sizes[name], room = sizes[name] + added, room - added
    # Old ReplicaSets shrink first. Pods that are not available cost nothing, and are the first to go.
    for name in sorted(sets, key=lambda name: name in targets):
        lowest = max(targets.get(name, 0), sets[name].available - max(spare, 0))
        if lowest < sizes[name]:
            spare -= max(0, sets[name].available - lowest)
            sizes[name] = lowest
    return sizes
