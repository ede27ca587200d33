"""What led to a Rollout's pods before its spec broke, so that an abort still works."""

from functions.resolve_traffic.rollout.fleet import Fleet
from shared.resources.argo import Rollout, Routing
from shared.resources.core import TEMPLATE_DIGEST
from shared.snapshot import Snapshot
from shared.stamps import RolloutStamp, claim_on, stamp_of


def stamped(snapshot: Snapshot) -> Routing | None:
    stamps = (stamp_of(service, snapshot.key, RolloutStamp) for service in snapshot.virtual_services.values())
    newest = max(filter(None, stamps), key=lambda stamp: stamp.generation, default=None)
    return newest.routing if newest else None


def claimed(rollout: Rollout, fleet: Fleet, snapshot: Snapshot) -> Routing | None:
    """If turnout made the canary and no weight was ever reported, only Services lead to it."""
    status = rollout.status
    canary = fleet.sets.get(status.current_pod_hash)
    weighted = status.canary and status.canary.weights
    if weighted or canary is None or TEMPLATE_DIGEST not in canary.metadata.annotations:
        return None
    names = {
        side: service.name
        for service in snapshot.services.values()
        if (claim := claim_on(service)).rollout == rollout.name
        for side in claim.pointed
    }
    return Routing(names.get("stable", ""), names.get("canary", ""))
