"""A Knative Service's plan: when to hand its template to the Configuration, and its traffic to the Route."""

from typing import Literal

from msgspec.structs import replace

from functions.resolve_traffic.revision.validation import template_problem
from functions.resolve_traffic.route.validation import first_problem
from shared.limits import MAX_TARGETS
from shared.plans.base import Decision
from shared.plans.knative import ServicePlan
from shared.resources.knative import Configuration, KnativeService, Target
from shared.snapshot import Snapshot


def plan(service: KnativeService, snapshot: Snapshot) -> ServicePlan:
    traffic = [_defaulted(target) for target in service.spec.traffic or [Target(percent=100)]]
    route_traffic = [t if t.revision_name else replace(t, configuration_name=service.name) for t in traffic]
    if problem := _problem(service, route_traffic):
        return ServicePlan(problem, decision=Decision(held=problem))
    configuration, route = snapshot.configurations.get(service.name), snapshot.routes.get(service.name)
    outdated = configuration is None or configuration.digest != service.digest
    if configuration is None or outdated or not configuration.controlled_by(service):
        step: Literal["current", "update", "wait", "name-taken"] = "wait"
    else:
        step = _route_step(configuration, snapshot)
    if route and route.spec.traffic == route_traffic and step != "name-taken":
        step = "current"
    return ServicePlan("", traffic, route_traffic, outdated, step, recheck=traffic != service.spec.traffic)


def _defaulted(target: Target) -> Target:
    latest = not target.revision_name if target.latest_revision is None else target.latest_revision
    return replace(target, percent=target.percent or 0, latest_revision=latest)


def _problem(service: KnativeService, route_traffic: list[Target]) -> str:
    for index, target in enumerate(service.spec.traffic[:MAX_TARGETS]):
        if target.configuration_name:
            return f"spec.traffic[{index}].configurationName: may not be set on a Service"
    finding = first_problem(service, route_traffic)
    return finding.message if finding else template_problem(service, service.spec.template)


def _route_step(configuration: Configuration, snapshot: Snapshot) -> Literal["update", "wait", "name-taken"]:
    """The traffic may name the Revision being made, which a Route that came first would report missing."""
    if not configuration.observed:
        return "wait"
    if configuration.ready.reason == "RevisionNameTaken":
        return "name-taken"
    made = configuration.status.latest_created_revision_name in snapshot.revisions
    return "update" if made or configuration.ready.status == "False" else "wait"
