"""A Rollout's edits to its user's VirtualServices. Only weights, managed routes and the stamp change."""

from collections.abc import Iterator

from msgspec.structs import replace

from functions.patch_virtualservice import pointers
from functions.patch_virtualservice.editor import differs, edit
from functions.patch_virtualservice.managed import route_for
from shared.kinds import VIRTUAL_SERVICE
from shared.message import Clock
from shared.plans.rollout import PickedRoute, Steered, Traffic
from shared.resources.istio import VirtualService, destinations
from shared.resources.meta import Json
from shared.snapshot import Snapshot, slot
from shared.stamps import RolloutStamp, stamp_of
from shared.writes import Write, change


def writes(traffic: Traffic, snapshot: Snapshot, clock: Clock) -> Iterator[Write]:
    """Stamps come first: when two Rollouts want one route, the loser stops before it claims anything else."""
    steered = {slot(snapshot.key.namespace, each.namespace, each.name): each for each in traffic.steered}
    aborting = traffic.stamp is not None and traffic.stamp.abort
    for name, each in steered.items():
        service = snapshot.virtual_services[name]
        if write := _steer(service, each, traffic, snapshot, clock):
            # One VirtualService that refuses an abort must not keep it from the rest.
            yield replace(write, independent=aborting)
        elif traffic.relies_on_drain:
            yield replace(change("confirm", VIRTUAL_SERVICE, service), independent=aborting)
    yield from pointers.writes(traffic, snapshot, clock)
    for name, service in snapshot.virtual_services.items():
        if traffic.claim and name not in steered and (stamp := stamp_of(service, snapshot.key, RolloutStamp)):
            yield from filter(
                None, [edit(service, _without(service.spec, set(stamp.managed)), snapshot.key, None)]
            )


def _steer(
    service: VirtualService, each: Steered, traffic: Traffic, snapshot: Snapshot, clock: Clock
) -> Write | None:
    old, intent = stamp_of(service, snapshot.key, RolloutStamp), traffic.stamp
    if intent is None or not (old or traffic.claim or traffic.weight is not None):
        return None
    spec = _weighted(service.spec, each.routes, traffic.weight)
    weight = max(destinations(spec[route.protocol][route.index])[route.canary][1] for route in each.routes)
    http = [route for route in each.routes if route.protocol == "http"]
    names = {*traffic.routing.managed_routes, *(old.managed if old else ())} if http else set()
    if http and traffic.managed is not None:
        weighted = [spec["http"][route.index] for route in http]
        spec = _without(spec, names)
        spec["http"] = [
            *(route_for(step, weighted, http[0].canary) for step in traffic.managed),
            *spec["http"],
        ]
    managed = sorted(names.intersection(route.get("name") for route in spec.get("http", [])))

    stamp = replace(intent, claims=each.claims, weight=weight, managed=managed, shifted=clock())
    if old and intent.hands_off:
        stamp = replace(stamp, weight=old.weight, managed=old.managed, shifted=old.shifted)
    elif old and not old.hands_off and (old.weight, old.managed) == (weight, managed):
        stamp.shifted = stamp.shifted if differs(service.spec, spec) else old.shifted
    return edit(service, spec, snapshot.key, stamp)


def _weighted(spec: Json, routes: list[PickedRoute], weight: int | None) -> Json:
    spec = {**spec, **{route.protocol: list(spec[route.protocol]) for route in routes}}
    for route in routes if weight is not None else ():
        rule = spec[route.protocol][route.index]
        shares = dict(zip((route.stable, route.canary), route.weights(weight or 0), strict=True))
        entries = [{**e, "weight": shares[i]} if i in shares else e for i, e in enumerate(rule["route"])]
        spec[route.protocol][route.index] = {**rule, "route": entries}
    return spec


def _without(spec: Json, names: set[str]) -> Json:
    if not names or "http" not in spec:
        return dict(spec)
    return {**spec, "http": [route for route in spec["http"] if route.get("name") not in names]}
