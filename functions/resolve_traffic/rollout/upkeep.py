"""The changes to a Rollout's ReplicaSets: sizes, revision numbers, roles and history."""

from functions.resolve_traffic.rollout.fleet import age_rank, revision
from functions.resolve_traffic.rollout.situation import Situation
from functions.resolve_traffic.rollout.sizing import Sizing
from shared.family import workload_of
from shared.plans.rollout import ReplicaSetChange
from shared.resources.argo import (
    DESIRED_REPLICAS,
    REVISION,
    REVISION_HISTORY,
    SCALE_DOWN_DEADLINE,
    RoleMetadata,
)
from shared.resources.core import Workload
from shared.resources.meta import Json
from shared.times import timestamp

_HISTORY_KEPT = 20


def changes(now: Situation, sizing: Sizing, new: str | None, number: int) -> list[ReplicaSetChange]:
    """`new` is the ReplicaSet that matches the template, and `number` the revision that it should carry."""
    found = []
    for name, replica_set in now.fleet.sets.items():
        change, annotations = ReplicaSetChange(replica_set.name), replica_set.metadata.annotations
        change.adopt = replica_set.controller is None
        if (size := sizing.sizes[name]) != replica_set.spec.replicas:
            change.replicas = size
            change.annotations[DESIRED_REPLICAS] = str(now.replicas)
        if (name in sizing.deadlines) != (SCALE_DOWN_DEADLINE in annotations):
            deadline = sizing.deadlines.get(name)
            change.annotations[SCALE_DOWN_DEADLINE] = deadline and timestamp(-(-deadline // 1))
        if name == new:
            change.annotations |= _renumbered(replica_set, number)
            if replica_set.spec.min_ready_seconds != now.rollout.spec.min_ready_seconds:
                change.min_ready_seconds = now.rollout.spec.min_ready_seconds
        if change != ReplicaSetChange(replica_set.name):
            found.append(change)
    return found


def _renumbered(replica_set: Workload, number: int) -> Json:
    if (old := revision(replica_set)) == number:
        return {}
    history = [*filter(None, replica_set.metadata.annotations.get(REVISION_HISTORY, "").split(",")), str(old)]
    # The first number stays, since it tells the ReplicaSet's age.
    kept = [history[0], *history[1:][-_HISTORY_KEPT:]]
    return {REVISION: str(number)} | ({REVISION_HISTORY: ",".join(kept)} if old else {})


def roles(now: Situation, new: str | None) -> dict[str, RoleMetadata]:
    """`new` gets its role before status names it, so that its pods start with that metadata."""
    spec = now.rollout.canary
    by_hash = {new or now.canary: spec.canary_metadata, now.stable: spec.stable_metadata}
    return {rs.name: by_hash.get(name) or RoleMetadata() for name, rs in now.fleet.sets.items()}


def beyond_history(now: Situation, new: str | None) -> list[str]:
    current = {now.stable, now.canary, new}
    old = sorted(
        ((name, rs) for name, rs in now.fleet.sets.items() if name not in current),
        key=lambda p: age_rank(p[1]),
    )
    pointed = {name for pointer in now.wiring.pointers.values() for name in pointer.hashes}
    excess = old[: max(0, len(old) - now.rollout.spec.revision_history_limit)]
    return [
        rs.name
        for name, rs in excess
        if rs.controller and name not in pointed and not (rs.spec.replicas or rs.status.replicas)
    ]


def workload_size(now: Situation, number: int, healthy: bool) -> int | None:
    """On first moving from a Deployment to a Rollout, `workloadRef.scaleDown` retires the Deployment."""
    reference, workload = now.rollout.spec.workload_ref, workload_of(now.rollout, now.snapshot)
    if not (reference and reference.kind == "Deployment" and isinstance(workload, Workload) and number == 1):
        return None
    size = workload.spec.replicas
    if reference.scale_down in ("onsuccess", "progressively") and healthy:
        size = 0
    elif reference.scale_down == "progressively":
        # Its last pod stays until the Services have moved to the Rollout's and proxies have caught up.
        size = max(1, now.replicas - now.fleet.available(""))
    return size if size < workload.spec.replicas else None
