"""A Knative Service's status, which mirrors its Configuration's and its Route's.

Argo CD ignores severity, so a healthy Service carries no condition that is False or Unknown.
"""

from msgspec.structs import replace

from functions.compute_conditions.knative import INVALID, report
from shared.conditions import FALSE, SERVICE_CONDITIONS, TRUE, UNKNOWN
from shared.message import ERROR_SLOT, Statuses
from shared.plans.knative import ServicePlan
from shared.resources.knative import Configuration, KnativeService, Reconciled, Route
from shared.resources.meta import Condition
from shared.snapshot import Snapshot

_CONFIGURATIONS, _ROUTES = "ConfigurationsReady", "RoutesReady"


def statuses(service: KnativeService, plan: ServicePlan, snapshot: Snapshot) -> Statuses:
    configuration, route = snapshot.configurations.get(service.name), snapshot.routes.get(service.name)
    status, warnings = replace(service.status), []
    if configuration and configuration.controlled_by(service):
        status.latest_created_revision_name = configuration.status.latest_created_revision_name
        status.latest_ready_revision_name = configuration.status.latest_ready_revision_name
    if route and route.controlled_by(service):
        status.url, status.address, status.traffic = (
            route.status.url,
            route.status.address,
            route.status.traffic,
        )
        warnings = [c for c in route.status.conditions if c.type in SERVICE_CONDITIONS.severities]

    configurations = _mirror(
        _CONFIGURATIONS, "Configuration", configuration, service, plan.update_configuration
    )
    routes = _routes_ready(route, configuration, service, plan)
    first_is_coming = configurations.status == UNKNOWN and not status.latest_ready_revision_name
    if first_is_coming and (routes.status, routes.reason) == (FALSE, "RevisionMissing"):
        # The Route still reports the failure that this edit is to fix, and `kn` would give up on that.
        routes = _out_of_date(_ROUTES, "Route")
    if plan.invalid:
        blamed = _CONFIGURATIONS if plan.invalid.startswith("spec.template") else _ROUTES
        reported = [configurations, routes, Condition(blamed, FALSE, INVALID, plan.invalid)]
    else:
        reported = [configurations, routes]
    refusal = Condition(
        _CONFIGURATIONS if plan.update_configuration else _ROUTES, FALSE, "WriteFailed", ERROR_SLOT
    )
    return Statuses(
        report(service, status, [*reported, *warnings], snapshot),
        report(service, status, [*reported, refusal, *warnings], snapshot),
    )


def _mirror(
    type: str, kind: str, child: Reconciled | None, service: KnativeService, changing: bool
) -> Condition:
    if child and not child.controlled_by(service):
        return Condition(
            type, FALSE, "NotOwned", f'There is an existing {kind} "{child.name}" that we do not own.'
        )
    if child is None or changing or not child.observed:
        return _out_of_date(type, kind)
    return Condition(type, child.ready.status, child.ready.reason, child.ready.message)


def _out_of_date(type: str, kind: str) -> Condition:
    message = f"The {kind} is still working to reflect the latest desired specification."
    return Condition(type, UNKNOWN, "OutOfDate", message)


def _routes_ready(
    route: Route | None, configuration: Configuration | None, service: KnativeService, plan: ServicePlan
) -> Condition:
    if configuration and plan.route == "name-taken":
        message = f"{configuration.ready.message}, so traffic will not be migrated"
        return Condition(_ROUTES, FALSE, "RevisionNameTaken", message)
    ready = _mirror(_ROUTES, "Route", route, service, plan.route != "current" and not plan.invalid)
    if route and configuration and ready.status == TRUE:
        latest = configuration.status.latest_ready_revision_name
        if any(entry.latest_revision and entry.revision_name != latest for entry in route.status.traffic):
            message = "Traffic is not yet migrated to the latest revision."
            return Condition(_ROUTES, UNKNOWN, "TrafficNotMigrated", message)
    return ready
