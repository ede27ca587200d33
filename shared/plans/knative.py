"""The plans of a Knative Service, a Configuration and a Revision."""

from typing import Literal

from msgspec import Struct

from shared.plans.base import BasePlan
from shared.resources.knative import ContainerImage, Target

PROBES = ("readinessProbe", "livenessProbe", "startupProbe")


class ServicePlan(BasePlan):
    invalid: str = ""
    # `spec.traffic` with its defaults, and the same as the Route takes it.
    traffic: list[Target] = []
    route_traffic: list[Target] = []
    update_configuration: bool = False
    route: Literal["current", "update", "wait", "name-taken"] = "wait"


class ConfigurationPlan(BasePlan):
    # Why there is no Revision for this generation.
    invalid: str = ""
    name_taken: str = ""
    create: str = ""
    latest_created: str = ""
    latest_ready: str = ""
    collect: list[str] = []


class Autoscaling(Struct):
    least: int
    most: int
    cpu_percent: int


class RevisionPlan(BasePlan):
    invalid: str = ""
    not_owned: str = ""
    replicas: int = 0
    autoscaling: Autoscaling | None = None
    mark: Literal["idle", "active"] | None = None
    ready_once: bool = False
    progress_deadline: int = 0
    images: list[ContainerImage] = []
    ignored: list[str] = []
