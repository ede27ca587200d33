from collections.abc import Iterable

from functions.patch_virtualservice import rollout, route
from shared import kinds
from shared.message import SYNC_WORKLOADS, UPDATE_STATUS, Clock, Done, Message, Next, earlier
from shared.plans import Plan
from shared.plans.rollout import RolloutPlan
from shared.plans.route import RoutePlan
from shared.snapshot import Snapshot
from shared.writer import ENDINGS, carry_out
from shared.writes import Api, Write


def writes(snapshot: Snapshot, plan: Plan, clock: Clock) -> Iterable[Write]:
    if isinstance(plan, RoutePlan):
        return route.writes(snapshot.routes[snapshot.key.name], plan, snapshot)
    if isinstance(plan, RolloutPlan):
        return rollout.writes(plan.traffic, snapshot, clock)
    return ()


async def handle(message: Message, api: Api, clock: Clock) -> Next | Done:
    snapshot = message.open()
    await carry_out(writes(snapshot, earlier(message.plan), clock), message, snapshot, api, clock)
    if message.journal.setback in ENDINGS:
        return message.done(message.journal.setback)
    return Next(UPDATE_STATUS if message.key.kind == kinds.ROUTE.id else SYNC_WORKLOADS, message)
