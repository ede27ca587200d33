"""What the statuses of Knative's four kinds have in common."""

from collections.abc import Iterable

from msgspec.structs import replace

from shared import conditions, kinds
from shared.conditions import FALSE
from shared.message import Event, Report, Statuses
from shared.resources.knative import Reconciled, Status
from shared.resources.meta import Condition
from shared.snapshot import Snapshot

INVALID = "InvalidSpec"

_SETS = {
    kinds.ROUTE.id: conditions.ROUTE_CONDITIONS,
    kinds.KNATIVE_SERVICE.id: conditions.SERVICE_CONDITIONS,
    kinds.CONFIGURATION.id: conditions.CONFIGURATION_CONDITIONS,
    kinds.REVISION.id: conditions.REVISION_CONDITIONS,
}


def report(resource: Reconciled, status: Status, reported: Iterable[Condition], snapshot: Snapshot) -> Report:
    """Complete a status with its conditions. It gets an Event only when it newly goes wrong."""
    old = resource.status
    settled = _SETS[snapshot.key.kind].settle(reported, old.conditions, snapshot.now)
    new = replace(status, conditions=settled, observed_generation=resource.metadata.generation)
    ready = new.condition("Ready")
    news = ready.status == FALSE and not conditions.same(ready, old.condition("Ready"))
    return Report.of(new, [Event("Warning", ready.reason, ready.message)] if news else [])


def refused(resource: Reconciled, message: str, snapshot: Snapshot, reason: str = INVALID) -> Statuses:
    """Nothing was touched, so all that status said before still holds, but for readiness."""
    declared = _SETS[snapshot.key.kind]
    kept = [c for c in resource.status.conditions if c.type in (*declared.terminal, *declared.severities)]
    both = report(
        resource, resource.status, [*kept, Condition(declared.terminal[0], FALSE, reason, message)], snapshot
    )
    return Statuses(both, both)
