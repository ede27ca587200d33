"""A Configuration's status."""

from msgspec.structs import replace

from functions.compute_conditions.knative import INVALID, report
from shared.conditions import FALSE, TRUE, UNKNOWN
from shared.message import ERROR_SLOT, Statuses
from shared.plans.knative import ConfigurationPlan
from shared.resources.knative import BROUGHT_BACK, Configuration
from shared.resources.meta import Condition
from shared.snapshot import Snapshot


def statuses(configuration: Configuration, plan: ConfigurationPlan, snapshot: Snapshot) -> Statuses:
    old = configuration.status
    applied = replace(
        old, latest_created_revision_name=plan.latest_created, latest_ready_revision_name=plan.latest_ready
    )
    latest, generation = snapshot.revisions.get(plan.latest_created), configuration.metadata.generation
    reused = latest and latest.number < generation and not (plan.invalid or plan.name_taken)
    if reused and plan.latest_ready == plan.latest_created:
        applied.annotations = {**old.annotations, BROUGHT_BACK: str(generation)}
    ready = _ready(plan, snapshot)
    if not plan.create:
        # Only collecting old Revisions can fail, and that is no reason to be unready.
        both = report(configuration, applied, [ready], snapshot)
        return Statuses(both, both)
    refusal = Condition(
        "Ready", FALSE, "RevisionFailed", f"Revision creation failed with message: {ERROR_SLOT}."
    )
    failed = replace(applied, latest_created_revision_name=old.latest_created_revision_name)
    return Statuses(
        report(configuration, applied, [ready], snapshot), report(configuration, failed, [refusal], snapshot)
    )


def _ready(plan: ConfigurationPlan, snapshot: Snapshot) -> Condition:
    if plan.invalid:
        return Condition("Ready", FALSE, INVALID, plan.invalid)
    if plan.name_taken:
        message = f'The revision name "{plan.name_taken}" is taken by a conflicting Revision'
        return Condition("Ready", FALSE, "RevisionNameTaken", message)
    revision = snapshot.revisions.get(plan.latest_created)
    if revision is None or revision.ready.status != FALSE:
        return Condition("Ready", TRUE if revision and revision.ready.status == TRUE else UNKNOWN)
    reason = "NotOwned" if revision.ready.reason == "NotOwned" else "RevisionFailed"
    message = f'Revision "{revision.name}" failed with message: {revision.ready.message.rstrip(".")}.'
    return Condition("Ready", FALSE, reason, message)
