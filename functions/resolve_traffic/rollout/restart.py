"""`spec.restartAt`: replacing every older pod, a few at a time."""

from typing import NamedTuple

from functions.resolve_traffic.rollout import counts
from functions.resolve_traffic.rollout.situation import Situation
from shared.times import parse_time

# A disruption budget that refuses an eviction gives no sign when it would allow one.
_RETRY_SECONDS = 10
_EVICTIONS_PER_PASS = 50


class Restart(NamedTuple):
    evict: tuple[str, ...] = ()
    # ReplicaSets with an old pod. One that has a single pod needs a second before it can lose the first.
    stale: frozenset[str] = frozenset()
    finished: bool = False
    again_at: float | None = None


def restart(now: Situation) -> Restart:
    spec, clock = now.rollout.spec, now.snapshot.now
    at = parse_time(spec.restart_at)
    if at is None or spec.restart_at == now.rollout.status.restarted_at:
        return Restart()
    if clock < at:
        return Restart(again_at=at)
    pods = {
        name: [
            pod for pod in now.snapshot.rollout_pods.values() if pod.live and pod.controlled_by(replica_set)
        ]
        for name, replica_set in now.fleet.sets.items()
    }
    ready = {name: min(sum(pod.ready for pod in pods[name]), now.fleet.available(name)) for name in pods}
    missing = sum(now.fleet.replicas(name) - count for name, count in ready.items())
    budget = max(1, counts.bounds(now.rollout.canary, now.replicas)[1]) - missing
    evict, stale = [], set()
    for name in pods:
        for pod in (pod for pod in pods[name] if (parse_time(pod.metadata.creation_timestamp) or 0) < at):
            stale.add(name)
            if not pod.ready or (budget > 0 and ready[name] > 1):
                evict.append(pod.name)
                budget, ready[name] = budget - pod.ready, ready[name] - pod.ready
    again_at = clock + _RETRY_SECONDS if stale else None
    return Restart(tuple(evict[:_EVICTIONS_PER_PASS]), frozenset(stale), not stale, again_at)
