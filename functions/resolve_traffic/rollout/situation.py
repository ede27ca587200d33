"""Where a Rollout stands, as its status and its objects show it, and the sizes that this calls for."""

from dataclasses import dataclass
from functools import cached_property

from functions.resolve_traffic.rollout import counts
from functions.resolve_traffic.rollout.fleet import Fleet
from functions.resolve_traffic.rollout.steps import Stage
from functions.resolve_traffic.rollout.wiring import Wiring
from shared.resources.argo import Rollout
from shared.snapshot import Snapshot
from shared.weights import pods_for


@dataclass
class Situation:
    """Only what status already shows counts: a new step or stable version acts once it has been written."""

    rollout: Rollout
    snapshot: Snapshot
    fleet: Fleet
    wiring: Wiring
    # None when no step may act: there is no update, it is aborted, or it is held as it is.
    stage: Stage | None

    @property
    def stable(self) -> str:
        return self.rollout.status.stable_rs

    @property
    def canary(self) -> str:
        return self.rollout.status.current_pod_hash

    @property
    def aborted(self) -> bool:
        return self.rollout.status.aborted

    @property
    def retreating(self) -> bool:
        """Whether all traffic belongs on the stable version."""
        return self.rollout.status.promoted or self.aborted

    @cached_property
    def replicas(self) -> int:
        """An abort works on an invalid spec too, with the last valid count."""
        unknown = self.rollout.unreadable and self.rollout.spec.replicas is None
        if not unknown and 0 <= self.rollout.replicas < 2**31:
            return self.rollout.replicas
        return max(
            1, self.fleet.replicas(self.stable), *map(self.fleet.scaled_for, (self.stable, self.canary))
        )

    def pods_for(self, weight: int) -> int:
        least = min(self.rollout.canary.min_pods_per_replica_set, self.replicas) if weight else 0
        return max(pods_for(weight, self.replicas), least)

    def enough(self, name: str, target: int) -> bool:
        """Whether a ReplicaSet has `target` pods available, or as many as the spec counts as all."""
        if threshold := self.rollout.canary.replica_progress_threshold:
            count = pods_for(threshold.value, target) if threshold.type == "Percent" else threshold.value
            target = min(target, max(count, 1))
        return self.fleet.available(name) >= target

    @cached_property
    def targets(self) -> dict[str, int]:
        """The sizes that the stable ReplicaSet and the canary are heading for, in that order."""
        if self.retreating:
            return {self.stable: self.replicas}
        if self.stage is None:
            canary = min(self.fleet.replicas(self.canary), self.replicas)
            # With no router, the closest split may be one pod over, and a hold keeps that pod.
            rest = max(
                self.replicas - canary,
                min(self.fleet.replicas(self.stable), self.replicas - canary + bool(canary)),
            )
            return {self.stable: self.replicas if self.wiring.routed else rest, self.canary: canary}
        if not self.wiring.routed:
            surge = counts.bounds(self.rollout.canary, self.replicas)[0]
            canary, stable = counts.closest(self.replicas, self.stage.weight, surge)
            return {self.stable: stable, self.canary: canary}
        return {self.stable: self.replicas, self.canary: self._canary_size(self.stage)}

    def _canary_size(self, stage: Stage) -> int:
        if self.replicas == 0:
            return 0
        if stage.scale and stage.scale.replicas is not None:
            size = stage.scale.replicas
        else:
            size = self.pods_for(
                stage.scale.weight if stage.scale and stage.scale.weight is not None else stage.weight
            )
        # A header or mirror route needs something to lead to, even at weight 0.
        return max(size, 1) if stage.managed else size

    def drained_since(self, start: float) -> bool:
        return start + self.snapshot.policy.drain_delay <= self.snapshot.now
