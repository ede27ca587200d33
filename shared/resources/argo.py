"""Argo Rollouts v1alpha1: the canary Rollout.

Steps keep the field order of Argo's Go structs, because `currentStepHash` is a hash of their JSON.
"""

from typing import Annotated

from msgspec import field

from shared.limits import MAX_STEPS
from shared.resources.core import Selector
from shared.resources.meta import Conditioned, Fields, Json, Object, SpecFields, schema

HASH_LABEL = "rollouts-pod-template-hash"
INSTANCE_LABEL = "argo-rollouts.argoproj.io/controller-instance-id"

REVISION = "rollout.argoproj.io/revision"
REVISION_HISTORY = "rollout.argoproj.io/revision-history"
DESIRED_REPLICAS = "rollout.argoproj.io/desired-replicas"
WORKLOAD_GENERATION = "rollout.argoproj.io/workload-generation"
ROLE_METADATA = "rollout.argoproj.io/ephemeral-metadata"
SCALE_DOWN_DEADLINE = "scale-down-deadline"
MANAGED_BY = "argo-rollouts.argoproj.io/managed-by-rollouts"

_Percent = Annotated[int, schema(minimum=0, maximum=100)]


class StringMatch(SpecFields):
    exact: str = ""
    prefix: str = ""
    regex: str = ""


class HeaderMatch(SpecFields):
    header_name: str = ""
    header_value: StringMatch | None = None


class HeaderRoute(SpecFields):
    name: str = ""
    match: list[HeaderMatch] = []


class MirrorMatch(SpecFields):
    method: StringMatch | None = None
    path: StringMatch | None = None
    headers: dict[str, StringMatch] = {}


class MirrorRoute(SpecFields):
    name: str = ""
    match: list[MirrorMatch] = []
    percentage: _Percent | None = None


class CanaryScale(SpecFields):
    weight: _Percent | None = None
    replicas: int | None = None
    match_traffic_weight: bool = False


class Pause(SpecFields):
    duration: int | str | None = None


class Step(SpecFields):
    set_weight: _Percent | None = None
    pause: Pause | None = None
    experiment: Json | None = None
    analysis: Json | None = None
    set_canary_scale: CanaryScale | None = None
    set_header_route: HeaderRoute | None = None
    set_mirror_route: MirrorRoute | None = None
    plugin: Json | None = None


class PortRoute(SpecFields):
    port: int = 0
    sni_hosts: list[str] = []


class VirtualServiceRef(SpecFields):
    name: str = ""
    routes: list[str] = []
    tls_routes: list[PortRoute] = []
    tcp_routes: list[PortRoute] = []

    def locate(self, own_namespace: str) -> tuple[str, str]:
        """Its namespace and name. As in Argo, whatever follows the last dot is a namespace."""
        name, dot, namespace = self.name.removesuffix(".cluster.local").removesuffix(".svc").rpartition(".")
        return (namespace, name) if dot else (own_namespace, namespace)


class DestinationRuleRef(SpecFields):
    name: str = ""
    stable_subset_name: str = ""
    canary_subset_name: str = ""
    additional_subset_names: list[str] = []


class Istio(SpecFields):
    virtual_service: VirtualServiceRef | None = None
    virtual_services: list[VirtualServiceRef] = []
    destination_rule: DestinationRuleRef | None = None


class ManagedRoute(SpecFields):
    name: str = ""


class TrafficRouting(SpecFields):
    istio: Istio | None = None
    managed_routes: list[ManagedRoute] = []
    max_traffic_weight: int | None = None
    # Routers that turnout refuses.
    alb: Json | None = None
    ambassador: Json | None = None
    apisix: Json | None = None
    app_mesh: Json | None = None
    nginx: Json | None = None
    plugins: Json | None = None
    smi: Json | None = None
    traefik: Json | None = None


class RoleMetadata(SpecFields):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class ProgressThreshold(SpecFields):
    type: str = ""
    value: int = 0


class Canary(SpecFields):
    steps: Annotated[list[Step], schema(maxItems=MAX_STEPS)] = []
    stable_service: str = ""
    canary_service: str = ""
    traffic_routing: TrafficRouting | None = None
    max_surge: int | str = "25%"
    max_unavailable: int | str = "25%"
    scale_down_delay_seconds: int | None = None
    scale_down_delay_revision_limit: int | None = None
    abort_scale_down_delay_seconds: int | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: int = 0
    canary_metadata: RoleMetadata | None = None
    stable_metadata: RoleMetadata | None = None
    replica_progress_threshold: ProgressThreshold | None = None
    analysis: Json | None = None
    anti_affinity: Json | None = None
    ping_pong: Json | None = None


class Strategy(SpecFields):
    canary: Canary | None = None
    blue_green: Json | None = None


class WorkloadRef(SpecFields):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    scale_down: str = ""


class RollbackWindow(SpecFields):
    revisions: int = 0


class RolloutSpec(SpecFields):
    replicas: Annotated[int, schema(minimum=0, maximum=2**31 - 1, default=1)] | None = None
    selector: Selector | None = None
    template: Json = {}
    workload_ref: WorkloadRef | None = None
    strategy: Strategy = field(default_factory=Strategy)
    min_ready_seconds: int = 0
    revision_history_limit: int = 10
    progress_deadline_seconds: int = 600
    progress_deadline_abort: bool = False
    paused: bool = False
    restart_at: str = ""
    rollback_window: RollbackWindow | None = None
    # How many old analysis runs to keep. turnout makes none.
    analysis: Json | None = None


class PauseCondition(Fields):
    reason: str = ""
    start_time: str = ""


class SideWeight(Fields):
    weight: int
    pod_template_hash: str = ""
    service_name: str = ""


class Weights(Fields):
    canary: SideWeight
    stable: SideWeight


class CanaryStatus(Fields):
    weights: Weights | None = None


class RolloutStatus(Conditioned):
    observed_generation: str = ""
    workload_observed_generation: str = ""
    phase: str = ""
    message: str = ""
    current_pod_hash: str = ""
    stable_rs: str = field(default="", name="stableRS")
    current_step_hash: str = ""
    current_step_index: int | None = None
    pause_conditions: list[PauseCondition] = []
    controller_pause: bool = False
    abort: bool = False
    aborted_at: str = ""
    promote_full: bool = False
    restarted_at: str = ""
    collision_count: int = 0
    replicas: int = 0
    hpa_replicas: int = field(default=0, name="HPAReplicas")
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    selector: str = ""
    canary: CanaryStatus | None = None

    @property
    def promoted(self) -> bool:
        return bool(self.stable_rs) and self.stable_rs == self.current_pod_hash

    @property
    def aborted(self) -> bool:
        """An abort means nothing while there is no update."""
        return self.abort and self.stable_rs != self.current_pod_hash


class Rollout(Object):
    spec: RolloutSpec = field(default_factory=RolloutSpec)
    status: RolloutStatus = field(default_factory=RolloutStatus)
    digest: str = ""

    @property
    def canary(self) -> Canary:
        return self.spec.strategy.canary or Canary()

    @property
    def replicas(self) -> int:
        return 1 if self.spec.replicas is None else self.spec.replicas


class Routing(Fields):
    """Everything by which a Rollout steers traffic, gathered from its spec."""

    stable_service: str = ""
    canary_service: str = ""
    destination_rule: DestinationRuleRef | None = None
    virtual_services: list[VirtualServiceRef] = []
    managed_routes: list[str] = []

    @classmethod
    def of(cls, canary: Canary) -> "Routing":
        router = canary.traffic_routing or TrafficRouting()
        istio = router.istio or Istio()
        return cls(
            canary.stable_service,
            canary.canary_service,
            istio.destination_rule,
            [istio.virtual_service] if istio.virtual_service else istio.virtual_services,
            [route.name for route in router.managed_routes],
        )
