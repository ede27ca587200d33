"""The rules for a Rollout's own spec. Those about the objects that it names are in `wiring`."""

from collections.abc import Iterator

from functions.resolve_traffic.rollout.counts import pods_in
from functions.resolve_traffic.rollout.steps import pause_seconds
from shared.family import selector_of, template_of, workload_of
from shared.limits import MAX_STEPS, MAX_VIRTUAL_SERVICES
from shared.names import is_object_name
from shared.resources.argo import HASH_LABEL, Canary, Rollout, Routing, Step, StringMatch
from shared.snapshot import Snapshot
from shared.templates import part
from shared.times import parse_time

CANARY = "spec.strategy.canary"
ISTIO = f"{CANARY}.trafficRouting.istio"
_ROUTERS = ("alb", "ambassador", "apisix", "app_mesh", "nginx", "plugins", "smi", "traefik")


def foreign(rollout: Rollout) -> str:
    """A strategy or a router that turnout does not have, and whose objects it must leave alone."""
    routing = rollout.canary.traffic_routing
    if rollout.spec.strategy.blue_green is not None:
        return "spec.strategy.blueGreen: turnout supports only the canary strategy"
    if rollout.canary.ping_pong is not None:
        return f"{CANARY}.pingPong: is not supported"
    for router in _ROUTERS:
        if routing and getattr(routing, router) is not None:
            return f"{CANARY}.trafficRouting.{router.replace('_m', 'M')}: turnout routes only through Istio"
    if routing and routing.istio is None:
        return f"{ISTIO}: is required, since turnout routes only through Istio"
    return ""


def unsupported(canary: Canary) -> list[str]:
    """Checks that an update must not go without."""
    found = [f"{CANARY}.analysis"] if canary.analysis is not None else []
    for index, step in enumerate(canary.steps):
        fields = (field for field in ("analysis", "experiment", "plugin") if getattr(step, field) is not None)
        found += [f"{CANARY}.steps[{index}].{field}" for field in fields]
    return found


def ignored(rollout: Rollout) -> list[str]:
    found = [f"{CANARY}.antiAffinity"] if rollout.canary.anti_affinity is not None else []
    return found + sorted(
        key for key in rollout.metadata.annotations if key.startswith("notifications.argoproj.io/")
    )


def problems(rollout: Rollout, snapshot: Snapshot) -> Iterator[str]:
    spec = rollout.spec
    numbers = {"replicas": rollout.replicas, "minReadySeconds": spec.min_ready_seconds}
    yield from _negative("spec", {**numbers, "revisionHistoryLimit": spec.revision_history_limit})
    if spec.progress_deadline_seconds <= spec.min_ready_seconds:
        yield "spec.progressDeadlineSeconds: must be greater than minReadySeconds"
    if spec.restart_at and parse_time(spec.restart_at) is None:
        yield "spec.restartAt: is not an RFC 3339 time"
    yield from _template_problems(rollout, snapshot)
    if spec.strategy.canary is None:
        yield "spec.strategy.canary: is required"
    yield from _canary_problems(rollout.canary)
    yield from _routing_problems(rollout.canary, snapshot.key.namespace)
    for index, step in enumerate(rollout.canary.steps):
        yield from (f"{CANARY}.steps[{index}]{problem}" for problem in _step_problems(step, rollout.canary))


def _negative(path: str, numbers: dict[str, int | None]) -> Iterator[str]:
    for field, number in numbers.items():
        if not 0 <= (number or 0) < 2**31:
            yield f"{path}.{field}: must be between 0 and {2**31 - 1}"


def _template_problems(rollout: Rollout, snapshot: Snapshot) -> Iterator[str]:
    if reference := rollout.spec.workload_ref:
        if part(rollout.spec.template, "spec").get("containers"):
            yield "spec.template: must be empty when workloadRef is set"
        if reference.kind not in ("Deployment", "ReplicaSet", "PodTemplate"):
            yield "spec.workloadRef.kind: must be Deployment, ReplicaSet or PodTemplate"
        if workload_of(rollout, snapshot) is None:
            yield f'spec.workloadRef: {reference.api_version} {reference.kind} "{reference.name}" not found'
        if reference.scale_down not in ("", "never", "onsuccess", "progressively"):
            yield "spec.workloadRef.scaleDown: must be never, onsuccess or progressively"
    template, selector = template_of(rollout, snapshot)[0], selector_of(rollout, snapshot)
    labels = part(template, "metadata", "labels")
    if not selector:
        yield "spec.selector: is required, and may not be empty"
    if not part(template, "spec").get("containers"):
        yield "spec.template.spec.containers: at least one is required"
    if not all(isinstance(value, str) for value in labels.values()):
        yield "spec.template.metadata.labels: values must be strings"
    if not selector.matches(labels):
        yield "spec.selector: does not match the template's labels"
    selected = {HASH_LABEL, *selector.match_labels, *(rule.key for rule in selector.match_expressions)}
    roles = {
        "canaryMetadata": rollout.canary.canary_metadata,
        "stableMetadata": rollout.canary.stable_metadata,
    }
    for field, role in roles.items():
        for key in sorted(selected.intersection(role.labels if role else ())):
            yield f"{CANARY}.{field}.labels[{key}]: may not change a label that pods are selected by"


def _canary_problems(canary: Canary) -> Iterator[str]:
    if len(canary.steps) > MAX_STEPS:
        yield f"{CANARY}.steps: has {len(canary.steps)} steps, and the limit is {MAX_STEPS}"
    bounds = {
        "maxSurge": pods_in(canary.max_surge, 100),
        "maxUnavailable": pods_in(canary.max_unavailable, 100),
    }
    for field in (field for field, pods in bounds.items() if pods is None):
        yield f"{CANARY}.{field}: must be a count or a percentage, 0 or more"
    if list(bounds.values()) == [0, 0]:
        yield f"{CANARY}.maxSurge: may not be 0 when maxUnavailable is 0"
    threshold = canary.replica_progress_threshold
    if threshold and threshold.type not in ("Percent", "Pods"):
        yield f"{CANARY}.replicaProgressThreshold.type: must be Percent or Pods"
    numbers = {
        "scaleDownDelaySeconds": canary.scale_down_delay_seconds,
        "scaleDownDelayRevisionLimit": canary.scale_down_delay_revision_limit,
        "abortScaleDownDelaySeconds": canary.abort_scale_down_delay_seconds,
        "minPodsPerReplicaSet": canary.min_pods_per_replica_set,
        "replicaProgressThreshold.value": threshold.value if threshold else 0,
    }
    yield from _negative(CANARY, numbers)
    if canary.stable_service and canary.stable_service == canary.canary_service:
        yield f"{CANARY}.stableService: may not be the same as canaryService"


def _routing_problems(canary: Canary, namespace: str) -> Iterator[str]:
    router, routing = canary.traffic_routing, Routing.of(canary)
    if router is None or router.istio is None:
        if canary.dynamic_stable_scale:
            yield f"{CANARY}.dynamicStableScale: needs trafficRouting"
        if canary.scale_down_delay_seconds is not None:
            yield f"{CANARY}.scaleDownDelaySeconds: needs trafficRouting"
        return
    if router.max_traffic_weight not in (None, 100):
        yield f"{CANARY}.trafficRouting.maxTrafficWeight: is not supported with Istio"
    if canary.dynamic_stable_scale and canary.scale_down_delay_seconds is not None:
        yield f"{CANARY}.scaleDownDelaySeconds: may not be used with dynamicStableScale"
    if bool(router.istio.virtual_service) == bool(router.istio.virtual_services):
        yield f"{ISTIO}: set exactly one of virtualService and virtualServices"
    if len(routing.virtual_services) > MAX_VIRTUAL_SERVICES:
        yield f"{ISTIO}.virtualServices: the limit is {MAX_VIRTUAL_SERVICES}"
    if len({ref.locate(namespace) for ref in routing.virtual_services}) < len(routing.virtual_services):
        yield f"{ISTIO}.virtualServices: names one VirtualService twice"
    if not all(routing.managed_routes) or len(set(routing.managed_routes)) < len(routing.managed_routes):
        yield f"{CANARY}.trafficRouting.managedRoutes: each needs a name of its own"
    if rule := routing.destination_rule:
        if not is_object_name(rule.name) or len({"", rule.stable_subset_name, rule.canary_subset_name}) < 3:
            yield f"{ISTIO}.destinationRule: needs a name, and two different subset names"
    elif not (canary.stable_service and canary.canary_service):
        field = "canaryService" if canary.stable_service else "stableService"
        yield f"{CANARY}.{field}: is required when there is no destinationRule"


def _step_problems(step: Step, canary: Canary) -> Iterator[str]:
    if step == Step():
        yield ": is empty, or has no field that turnout knows"
    if sum(field is not None for field in (step.set_weight, step.pause, step.analysis, step.experiment)) > 1:
        yield ": may have only one of setWeight, pause, analysis and experiment"
    scale, header, mirror = step.set_canary_scale, step.set_header_route, step.set_mirror_route
    percents = {"setWeight": step.set_weight, "setCanaryScale.weight": scale.weight if scale else 0}
    for field, percent in {
        **percents,
        "setMirrorRoute.percentage": mirror.percentage if mirror else 0,
    }.items():
        if not 0 <= (percent or 0) <= 100:
            yield f".{field}: must be between 0 and 100"
    yield from _negative("", {"setCanaryScale.replicas": scale.replicas if scale else 0})
    if step.pause and step.pause.duration is not None and pause_seconds(step.pause) is None:
        yield f'.pause.duration: "{step.pause.duration}" is not seconds, or a duration such as 1h30m'
    for field, value in {"setCanaryScale": scale, "setHeaderRoute": header, "setMirrorRoute": mirror}.items():
        if value and canary.traffic_routing is None:
            yield f".{field}: needs trafficRouting"
    for field, route in {"setHeaderRoute": header, "setMirrorRoute": mirror}.items():
        if route and route.name not in Routing.of(canary).managed_routes:
            yield f'.{field}.name: "{route.name}" is not in trafficRouting.managedRoutes'
    if header and not all(match.header_name and _is_single(match.header_value) for match in header.match):
        yield ".setHeaderRoute.match: each needs a headerName, and exactly one of exact, prefix and regex"
    for match in mirror.match if mirror else ():
        if not all(map(_is_single, filter(None, (match.method, match.path, *match.headers.values())))):
            yield ".setMirrorRoute.match: each string match needs exactly one of exact, prefix and regex"


def _is_single(match: StringMatch | None) -> bool:
    return match is not None and sum(map(bool, (match.exact, match.prefix, match.regex))) == 1
