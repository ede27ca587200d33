"""Knative Serving v1: Route, Service, Configuration and Revision."""

from typing import Annotated

from msgspec import field

from shared.limits import MAX_TARGETS
from shared.resources.meta import Condition, Conditioned, Fields, Json, Object, SpecFields, cel, schema

ROUTE_LABEL = "serving.knative.dev/route"
SERVICE_LABEL = "serving.knative.dev/service"
SERVICE_UID_LABEL = "serving.knative.dev/serviceUID"
CONFIGURATION_LABEL = "serving.knative.dev/configuration"
CONFIGURATION_UID_LABEL = "serving.knative.dev/configurationUID"
GENERATION_LABEL = "serving.knative.dev/configurationGeneration"
REVISION_LABEL = "serving.knative.dev/revision"
REVISION_UID_LABEL = "serving.knative.dev/revisionUID"
VISIBILITY_LABEL = "networking.knative.dev/visibility"
ROUTING_STATE_LABEL = "serving.knative.dev/routingState"
# Knative's controller gives its Deployments the same names and owners, so turnout labels its own.
MANAGED_LABEL = "turnout.dev/managed"

ROUTING_STATE_MODIFIED = "serving.knative.dev/routingStateModified"
ROLLOUT_DURATION = "serving.knative.dev/rollout-duration"
PROGRESS_DEADLINE = "serving.knative.dev/progress-deadline"
NO_GC = "serving.knative.dev/no-gc"
ON_MISSING = "turnout.dev/on-missing"

# In `status.annotations`. On a Revision: its initial pods have been ready.
READY_ONCE = "turnout.dev/ready-once"
# On a Configuration: the generation at which a chosen name made an older Revision the latest ready one.
BROUGHT_BACK = "turnout.dev/brought-back"

NOT_FOUND = "Not found"
HTTP1_PORT, H2C_PORT = 80, 81

_Name = Annotated[str, schema(maxLength=253, pattern="^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")]


class Target(SpecFields):
    tag: Annotated[str, schema(maxLength=63, pattern="^([a-z]([-a-z0-9]*[a-z0-9])?)?$")] = ""
    revision_name: _Name = ""
    configuration_name: _Name = ""
    latest_revision: bool | None = None
    percent: Annotated[int, schema(minimum=0, maximum=100, default=0)] | None = None
    url: Annotated[str, schema(maxLength=2048)] = ""


_BY_REVISION = "(has(self.revisionName) && self.revisionName != '')"
_BY_CONFIGURATION = "(has(self.configurationName) && self.configurationName != '')"
_TARGET_RULES = (
    ("!has(self.url)", "url may not be set in spec"),
    (
        f"!has(self.latestRevision) || self.latestRevision != {_BY_REVISION}",
        "latestRevision must be true exactly when revisionName is empty",
    ),
)
_SUM_RULE = ("self.map(t, t.percent).sum() == 100", "percent must sum to 100 over all targets")
_TAG_RULE = (
    "self.all(t, !has(t.tag) || t.tag == '' || self.exists_one(u, has(u.tag) && u.tag == t.tag))",
    "each tag may be used by only one target",
)
_RouteTarget = Annotated[
    Target,
    cel(
        *_TARGET_RULES,
        (f"{_BY_REVISION} != {_BY_CONFIGURATION}", "set exactly one of revisionName and configurationName"),
    ),
]
_ServiceTarget = Annotated[
    Target, cel(*_TARGET_RULES, (f"!{_BY_CONFIGURATION}", "configurationName may not be set on a Service"))
]


class StatusTarget(Fields):
    tag: str = ""
    revision_name: str = ""
    configuration_name: str = ""
    latest_revision: bool | None = None
    percent: int | None = None
    url: str = ""


class Address(Fields):
    url: str = ""


class Status(Conditioned):
    observed_generation: int = 0
    annotations: dict[str, str] = {}


class Reconciled(Object):
    status: Status = field(default_factory=Status)

    @property
    def observed(self) -> bool:
        return self.status.observed_generation == self.metadata.generation

    @property
    def ready(self) -> Condition:
        """Ready, which counts only for the generation that it was reported on."""
        return self.status.condition("Ready") if self.observed else Condition("Ready", "Unknown")


class RouteSpec(SpecFields):
    traffic: Annotated[list[_RouteTarget], cel(_SUM_RULE, _TAG_RULE, maxItems=MAX_TARGETS)] = []


class RouteStatus(Status):
    url: str = ""
    address: Address | None = None
    traffic: list[StatusTarget] = []


class Route(Reconciled):
    spec: Annotated[RouteSpec, schema(required=["traffic"])] = field(default_factory=RouteSpec)
    status: RouteStatus = field(default_factory=RouteStatus)


class ConfigurationSpec(SpecFields):
    template: Json = {}


class ConfigurationStatus(Status):
    latest_created_revision_name: str = ""
    latest_ready_revision_name: str = ""


class Configuration(Reconciled):
    spec: ConfigurationSpec = field(default_factory=ConfigurationSpec)
    status: ConfigurationStatus = field(default_factory=ConfigurationStatus)
    digest: str = ""


class ServiceSpec(SpecFields):
    template: Json = {}
    traffic: Annotated[
        list[_ServiceTarget],
        cel(
            (f"size(self) == 0 || {_SUM_RULE[0]}", _SUM_RULE[1]),
            _TAG_RULE,
            maxItems=MAX_TARGETS,
            default=[{"latestRevision": True, "percent": 100}],
        ),
    ] = []


class ServiceStatus(RouteStatus):
    latest_created_revision_name: str = ""
    latest_ready_revision_name: str = ""


class KnativeService(Reconciled):
    spec: ServiceSpec = field(default_factory=ServiceSpec)
    status: ServiceStatus = field(default_factory=ServiceStatus)
    digest: str = ""


class ContainerImage(Fields):
    name: str = ""
    image_digest: str = ""


class RevisionStatus(Status):
    actual_replicas: int | None = None
    desired_replicas: int | None = None
    container_statuses: list[ContainerImage] = []


class Revision(Reconciled):
    spec: Annotated[Json, cel(("self == oldSelf", "a Revision's spec is immutable"))] = {}
    status: RevisionStatus = field(default_factory=RevisionStatus)
    # The port of its Service, which the watcher takes from the spec.
    port: int = HTTP1_PORT

    @property
    def marked_idle(self) -> bool:
        return self.metadata.labels.get(ROUTING_STATE_LABEL) == "reserve"

    @property
    def number(self) -> int:
        """The generation of the Configuration that made it, or 0."""
        label = self.metadata.labels.get(GENERATION_LABEL, "")
        return int(label) if label.isdecimal() else 0
