from collections.abc import Iterable

from functions.sync_workloads import configuration, revision, rollout, service
from shared.message import UPDATE_STATUS, Clock, Done, Message, Next, earlier
from shared.plans import Plan
from shared.plans.knative import ConfigurationPlan, RevisionPlan, ServicePlan
from shared.plans.rollout import RolloutPlan
from shared.snapshot import Snapshot
from shared.writer import ENDINGS, carry_out
from shared.writes import Api, Write


def writes(snapshot: Snapshot, plan: Plan, routed: bool, clock: Clock) -> Iterable[Write]:
    """`routed` says that the writes of patch-virtualservice all landed."""
    name = snapshot.key.name
    match plan:
        case ServicePlan():
            return service.writes(snapshot.knative_services[name], plan, snapshot)
        case ConfigurationPlan():
            return configuration.writes(snapshot.configurations[name], plan, snapshot)
        case RevisionPlan():
            return revision.writes(snapshot.revisions[name], plan, snapshot, clock)
        case RolloutPlan() if name in snapshot.rollouts:
            return rollout.writes(snapshot.rollouts[name], plan.workloads, snapshot, routed)
    return ()


async def handle(message: Message, api: Api, clock: Clock) -> Next | Done:
    snapshot, journal = message.open(), message.journal
    await carry_out(
        writes(snapshot, earlier(message.plan), not journal.setback, clock), message, snapshot, api, clock
    )
    return message.done(journal.setback) if journal.setback in ENDINGS else Next(UPDATE_STATUS, message)
