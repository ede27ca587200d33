"""A Route's plan."""

from typing import Literal

from msgspec import Struct

from shared.plans.base import BasePlan
from shared.stamps import RouteStamp

Cause = Literal[
    "invalid",
    "invalid-host",
    "configuration-missing",
    "configuration-failed",
    "configuration-waiting",
    "revision-missing",
    "revision-not-owned",
    "revision-failed",
    "revision-waiting",
    "outdated",
    "host-taken",
    "gateway-missing",
    "shifting",
    "hands-off",
    "edited",
]


class Finding(Struct):
    """Something that keeps a Route from being Ready. `name` is the object at fault."""

    cause: Cause
    message: str
    name: str = ""


class RoutePlan(BasePlan):
    # The split and the hosts to serve, whether new or held.
    stamp: RouteStamp
    findings: list[Finding] = []
    # Whether the routes in the VirtualService stay as they are, whoever wrote them.
    leave_routes: bool = False
    url: str = ""
    # Placeholders of tags that are gone.
    spare: list[str] = []
