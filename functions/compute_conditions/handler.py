from collections.abc import Callable
from typing import Any

from functions.compute_conditions import configuration, knative, revision, rollout, route, service
from shared import kinds
from shared.message import PATCH_VIRTUALSERVICE, Clock, Message, Next, Statuses, earlier
from shared.plans import Plan
from shared.plans.base import Refusal
from shared.resources.argo import Rollout
from shared.resources.knative import Reconciled
from shared.snapshot import Snapshot
from shared.writes import Api

_REPORTERS: dict[str, Callable[[Any, Any, Snapshot], Statuses]] = {
    kinds.ROUTE.id: route.statuses,
    kinds.KNATIVE_SERVICE.id: service.statuses,
    kinds.CONFIGURATION.id: configuration.statuses,
    kinds.REVISION.id: revision.statuses,
    kinds.ROLLOUT.id: rollout.statuses,
}


def statuses(snapshot: Snapshot, plan: Plan) -> Statuses | None:
    resource = snapshot.get(snapshot.key)
    if resource is None or resource.metadata.deletion_timestamp:
        return None
    if isinstance(plan, Refusal) and isinstance(resource, Reconciled):
        return knative.refused(resource, plan.message, snapshot)
    if isinstance(plan, Refusal) and isinstance(resource, Rollout):
        return rollout.refused(resource, plan.message, snapshot)
    return _REPORTERS[snapshot.key.kind](resource, plan, snapshot)


async def handle(message: Message, api: Api, clock: Clock) -> Next:
    message.statuses = statuses(message.open(), earlier(message.plan))
    return Next(PATCH_VIRTUALSERVICE, message)
