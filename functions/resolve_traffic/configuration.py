"""A Configuration's plan: the Revision for this generation, the latest ready one, and those to collect."""

from functions.resolve_traffic.revision.validation import template_problem
from shared.family import current_revision_name
from shared.plans.base import Decision
from shared.plans.knative import ConfigurationPlan
from shared.resources.core import TEMPLATE_DIGEST
from shared.resources.knative import BROUGHT_BACK, NO_GC, ROUTING_STATE_MODIFIED, Configuration, Revision
from shared.snapshot import Snapshot
from shared.times import parse_time

# Knative's defaults for collecting Revisions.
KEEP_SINCE_CREATED = 48 * 3600
KEEP_SINCE_ROUTED = 15 * 3600
KEEP_AT_LEAST = 20
# Knative keeps 1000, which is more than fit in a snapshot.
KEEP_AT_MOST = 500
_COLLECT_PER_PASS = 50


def plan(configuration: Configuration, snapshot: Snapshot) -> ConfigurationPlan:
    own = {name: r for name, r in snapshot.revisions.items() if r.controlled_by(configuration)}
    result = ConfigurationPlan(template_problem(configuration, configuration.spec.template))
    result.latest_created = configuration.status.latest_created_revision_name
    if not result.invalid:
        name = current_revision_name(configuration)
        if name not in snapshot.revisions:
            result.create = result.latest_created = name
        elif name in own and _made_from(own[name], configuration):
            result.latest_created = name
        else:
            result.name_taken = name
    result.latest_ready = _latest_ready(configuration, own, result.latest_created)
    keep = {result.latest_created, result.latest_ready, *snapshot.in_use}
    result.collect, result.again_at = _collect(
        [r for name, r in own.items() if name not in keep], snapshot.now
    )
    result.decision = Decision(held=result.invalid)
    return result


def _made_from(revision: Revision, configuration: Configuration) -> bool:
    same_template = revision.metadata.annotations.get(TEMPLATE_DIGEST) == configuration.digest
    return same_template or revision.number == configuration.metadata.generation


def _latest_ready(configuration: Configuration, own: dict[str, Revision], latest_created: str) -> str:
    """It moves only forward, so a Revision that fails causes no rollback that nobody asked for."""
    present = configuration.status.latest_ready_revision_name
    ready = {n: r for n, r in own.items() if r.ready.status == "True" and not r.metadata.deletion_timestamp}
    # A chosen name may bring back an old Revision, which then outranks those made since.
    if latest_created in ready:
        return latest_created
    recorded = configuration.status.annotations.get(BROUGHT_BACK, "")
    floor = max(own[present].number, int(recorded) if recorded.isdecimal() else 0) if present in own else -1
    newer = [revision for revision in ready.values() if revision.number > floor]
    return max(newer, key=lambda revision: revision.number).name if newer else present


def _collect(unused: list[Revision], now: float) -> tuple[list[str], float | None]:
    """Those to delete now, longest unrouted first, and when the next is due."""
    idle = [
        r
        for r in unused
        # One that Knative's controller made is not turnout's to delete.
        if TEMPLATE_DIGEST in r.metadata.annotations
        and r.marked_idle
        and r.status.condition("Active").reason == "NoTraffic"
        and not (r.status.actual_replicas or r.status.desired_replicas or r.metadata.deletion_timestamp)
        and r.metadata.annotations.get(NO_GC, "").lower() != "true"
    ]
    idle.sort(key=lambda r: (_unrouted_since(r, now), r.number))
    due = [(_collectable_at(r, now), r.name) for r in idle]
    stale = [name for when, name in due if when <= now][: max(0, len(idle) - KEEP_AT_LEAST)]
    young = [(when, name) for when, name in due if when > now]
    excess = [name for _, name in young][: max(0, len(idle) - len(stale) - KEEP_AT_MOST)]
    more = len(idle) - len(stale) > KEEP_AT_LEAST and young
    return [*stale, *excess][:_COLLECT_PER_PASS], min(young)[0] if more else None


def _unrouted_since(revision: Revision, now: float) -> float:
    return parse_time(revision.metadata.annotations.get(ROUTING_STATE_MODIFIED, "")) or now


def _collectable_at(revision: Revision, now: float) -> float:
    created = parse_time(revision.metadata.creation_timestamp) or now
    return max(created + KEEP_SINCE_CREATED, _unrouted_since(revision, now) + KEEP_SINCE_ROUTED)
