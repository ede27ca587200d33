from collections.abc import Callable
from typing import Any

from functions.resolve_traffic import configuration, service
from functions.resolve_traffic.revision import planning as revision
from functions.resolve_traffic.rollout import planning as rollout
from functions.resolve_traffic.route import planning as route
from shared import kinds
from shared.message import COMPUTE_CONDITIONS, Clock, Message, Next
from shared.plans import Plan
from shared.plans.base import Decision, Refusal
from shared.plans.rollout import RolloutPlan, Traffic
from shared.resources.argo import Rollout
from shared.resources.knative import KnativeService, Route
from shared.snapshot import Snapshot
from shared.writes import Api

_PLANNERS: dict[str, Callable[[Any, Snapshot], Plan]] = {
    kinds.ROUTE.id: route.plan,
    kinds.KNATIVE_SERVICE.id: service.plan,
    kinds.CONFIGURATION.id: configuration.plan,
    kinds.REVISION.id: revision.plan,
    kinds.ROLLOUT.id: rollout.plan,
}


def plan(snapshot: Snapshot) -> Plan:
    resource = snapshot.get(snapshot.key)
    if resource is None or resource.metadata.deletion_timestamp:
        # Only a Rollout leaves marks on objects that outlive it. Claiming nothing takes them off.
        return RolloutPlan(traffic=Traffic(claim=True))
    # Aborting an update and closing a host need no spec, and cannot wait for a readable one.
    aborted = isinstance(resource, Rollout) and resource.status.aborted
    urgent = aborted or isinstance(resource, Route | KnativeService)
    if reason := snapshot.refusal or ("" if urgent else resource.unreadable):
        return Refusal(reason, decision=Decision(held=reason))
    return _PLANNERS[snapshot.key.kind](resource, snapshot)


async def handle(message: Message, api: Api, clock: Clock) -> Next:
    message.plan = plan(message.open())
    return Next(COMPUTE_CONDITIONS, message)
