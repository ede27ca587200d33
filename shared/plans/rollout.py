"""A Rollout's plan."""

from typing import Literal

from msgspec import Struct, field

from shared.plans.base import BasePlan
from shared.resources.argo import RoleMetadata, RolloutStatus, Routing, Step, Weights
from shared.resources.meta import Json
from shared.stamps import RolloutStamp

Side = Literal["stable", "canary"]


class PickedRoute(Struct):
    """A route of a VirtualService, and where each side is among its destinations."""

    protocol: str
    index: int
    stable: int
    canary: int
    # The weight of all other destinations, which is never touched.
    foreign: int = 0

    def weights(self, canary: int) -> tuple[int, int]:
        """The stable and canary weights to write here when the canary is to have that share."""
        room = 100 - self.foreign
        return room - min(canary, room), min(canary, room)


class Steered(Struct):
    """A VirtualService that a Rollout steers."""

    namespace: str
    name: str
    routes: list[PickedRoute]
    claims: list[str]


class Traffic(Struct, omit_defaults=True):
    """The part of a Rollout's plan that patch-virtualservice carries out."""

    routing: Routing = field(default_factory=Routing)
    steered: list[Steered] = []
    stamp: RolloutStamp | None = None
    # None leaves the weights, or the managed routes, as they are.
    weight: int | None = None
    managed: list[Step] | None = None
    # The hash to point each side at, where it is to move.
    point: dict[Side, str] = {}
    # Whether to claim what the routing names, and give up what it no longer does.
    claim: bool = False
    # Whether this pass counts on a drain delay having passed.
    relies_on_drain: bool = False


class ReplicaSetChange(Struct, omit_defaults=True):
    name: str
    replicas: int | None = None
    adopt: bool = False
    min_ready_seconds: int | None = None
    annotations: Json = {}


class Workloads(Struct, omit_defaults=True):
    """The part of a Rollout's plan that sync-workloads carries out."""

    # Whether the spec is sound enough to write anything to the Rollout itself.
    annotate: bool = False
    create_hash: str = ""
    create_role: RoleMetadata | None = None
    revision: int = 0
    changes: list[ReplicaSetChange] = []
    # The role metadata for each ReplicaSet and its pods. None leaves them as they are.
    roles: dict[str, RoleMetadata] | None = None
    delete: list[str] = []
    evict: list[str] = []
    # The size for the Deployment that `workloadRef` names.
    workload_replicas: int | None = None


class Progress(Struct):
    """The reason of the Progressing condition, and whether its deadline starts afresh."""

    reason: str
    refreshed: bool = False
    timed_out: bool = False


class RolloutPlan(BasePlan):
    # The status once this pass's writes have landed, short of its conditions and phase.
    status: RolloutStatus = field(default_factory=RolloutStatus)
    weights: Weights | None = None
    progress: Progress | None = None
    # A write that is refused again and again is no progress, so the deadline runs on.
    progress_if_failed: Progress | None = None
    invalid: str = ""
    warnings: list[str] = []
    # What a Rollout that is neither paused nor degraded still waits for.
    pending: str = ""
    traffic: Traffic = field(default_factory=Traffic)
    workloads: Workloads = field(default_factory=Workloads)
