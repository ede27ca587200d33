"""Kubernetes' own kinds: Services, Pods and the workloads that make them."""

from msgspec import field

from shared.resources.meta import Conditioned, Fields, Json, Object

# On a ReplicaSet or a Revision: the digest of the template that turnout made it from.
TEMPLATE_DIGEST = "turnout.dev/template-digest"


class Requirement(Fields):
    key: str = ""
    operator: str = ""
    values: list[str] = []

    def matches(self, labels: dict[str, str]) -> bool:
        found = (
            self.key in labels if self.operator.endswith("Exists") else labels.get(self.key) in self.values
        )
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.operator.endswith("Exists"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"


class Selector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def __bool__(self) -> bool:
        return bool(self.match_labels or self.match_expressions)

    def matches(self, labels: dict[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        pairs = [f"{key}={value}" for key, value in self.match_labels.items()]
        return ",".join(sorted([*pairs, *map(str, self.match_expressions)]))


class ServicePort(Fields):
    name: str = ""
    port: int = 0
    target_port: int | str = 0


class ServiceSpec(Fields):
    type: str = "ClusterIP"
    external_name: str = ""
    selector: dict[str, str] = {}
    ports: list[ServicePort] = []


class Service(Object):
    spec: ServiceSpec = field(default_factory=ServiceSpec)


class WorkloadSpec(Fields):
    replicas: int = 1
    min_ready_seconds: int = 0
    selector: Selector | None = None
    template: Json = {}


class WorkloadStatus(Conditioned):
    observed_generation: int = 0
    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0


class Workload(Object):
    """A Deployment or a ReplicaSet. In brief, its template is only metadata, and `digest` stands for it."""

    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)
    digest: str = ""

    # Status trails a scale-down, and the pods that it still counts are about to go.
    @property
    def ready(self) -> int:
        return min(self.status.ready_replicas, self.spec.replicas)

    @property
    def available(self) -> int:
        return min(self.status.available_replicas, self.spec.replicas)


class PodTemplate(Object):
    template: Json = {}
    digest: str = ""


class Autoscaler(Object):
    spec: Json = {}


class StateDetail(Fields):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class ContainerState(Fields):
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Fields):
    name: str = ""
    ready: bool = False
    image_id: str = field(default="", name="imageID")
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)


class PodStatus(Conditioned):
    phase: str = ""
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class Pod(Object):
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def live(self) -> bool:
        return not self.metadata.deletion_timestamp and self.status.phase not in ("Failed", "Succeeded")

    @property
    def ready(self) -> bool:
        return self.live and self.status.condition("Ready").status == "True"
