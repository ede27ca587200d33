"""Which routes of a VirtualService are a Rollout's to weight, and which destination is which side."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from shared.plans.rollout import PickedRoute, Side
from shared.resources.argo import PortRoute, Routing, VirtualServiceRef
from shared.resources.istio import PROTOCOLS, VirtualService, canonical_host, destinations
from shared.resources.meta import Json

SIDES: tuple[Side, Side] = ("stable", "canary")
_FIELDS = {"http": "routes", "tls": "tlsRoutes", "tcp": "tcpRoutes"}


class Unroutable(Exception):
    """The message says what to fix."""


class Sides(NamedTuple):
    """Tells a Rollout's two sides from other destinations."""

    routing: Routing
    namespace: str
    rule_host: str

    def of(self, destination: Json, written_in: str) -> Side | None:
        host, rule = canonical_host(destination.get("host", ""), written_in), self.routing.destination_rule
        # Or a Rollout could steer a neighbour's traffic by naming their VirtualService.
        if written_in != self.namespace and not self.is_home(destination, written_in):
            return None
        if rule and fnmatchcase(host, self.rule_host):
            subsets: dict[str, Side] = {rule.stable_subset_name: "stable", rule.canary_subset_name: "canary"}
            if side := subsets.get(destination.get("subset", "")):
                return side
        services = (self.routing.stable_service, self.routing.canary_service)
        return next(
            (s for s, name in zip(SIDES, services, strict=True) if host == f"{name}.{self.namespace}"), None
        )

    def is_home(self, destination: Json, written_in: str) -> bool:
        return canonical_host(destination.get("host", ""), written_in).partition(".")[2] == self.namespace

    def expected(self, side: Side) -> str:
        if rule := self.routing.destination_rule:
            subset = rule.stable_subset_name if side == "stable" else rule.canary_subset_name
            return f"{side.title()} DestinationRule subset '{subset}'"
        service = self.routing.stable_service if side == "stable" else self.routing.canary_service
        return f"{side.title()} Service '{service}'"


class Pick(NamedTuple):
    route: PickedRoute
    # Names the route in a stamp.
    claim: str
    # The share of the route's requests that each side has now.
    stable: int
    canary: int
    total: int


def pick(
    service: VirtualService, reference: VirtualServiceRef, sides: Sides, managed: set[str]
) -> list[Pick]:
    """Raises `Unroutable` rather than pick nothing."""
    if service.unreadable:
        raise Unroutable(service.unreadable)
    picks = []
    for protocol in PROTOCOLS:
        routes = {
            index: route
            for index, route in enumerate(service.spec.get(protocol, []))
            if protocol != "http" or route.get("name") not in managed
        }
        positions = {index: position for position, index in enumerate(routes)}
        for index in dict.fromkeys(_chosen(protocol, routes, reference, sides, service.metadata.namespace)):
            claim = f"{protocol}:{routes[index].get('name') or positions[index]}"
            picks.append(_weigh(protocol, index, routes[index], claim, sides, service.metadata.namespace))
    if not picks:
        raise Unroutable(
            f"no route leads to {sides.expected('stable')}{_from_afar(sides, service.metadata.namespace)}; "
            "add one, and list it in routes, tlsRoutes or tcpRoutes"
        )
    return picks


def _chosen(
    protocol: str, routes: dict[int, Json], reference: VirtualServiceRef, sides: Sides, namespace: str
) -> Iterator[int]:
    if not routes:
        return
    if protocol == "http" and reference.routes:
        for name in reference.routes:
            if (index := next((i for i, route in routes.items() if route.get("name") == name), None)) is None:
                raise Unroutable(f"HTTP Route '{name}' is not found in the defined Virtual Service.")
            yield index
    elif listed := {"tls": reference.tls_routes, "tcp": reference.tcp_routes}.get(protocol):
        for wanted in listed:
            if not (found := [i for i, route in routes.items() if _matches(route, wanted)]):
                raise Unroutable(
                    f"no {protocol} route matches port {wanted.port} and hosts {wanted.sni_hosts}"
                )
            yield from found
    elif any(sides.of(to, namespace) for route in routes.values() for to, _ in destinations(route)):
        if len(routes) > 1:
            names = ", ".join(route.get("name") or "(unnamed)" for route in list(routes.values())[:10])
            raise Unroutable(
                f"it has {len(routes)} {protocol} routes ({names}), "
                f"so list those to shift in {_FIELDS[protocol]}"
            )
        yield from routes


def _matches(route: Json, wanted: PortRoute) -> bool:
    matches = route.get("match", [])
    ports = {match["port"] for match in matches if match.get("port")} or {0}
    hosts = {host for match in matches for host in match.get("sniHosts", [])}
    return ports == {wanted.port} and hosts == set(wanted.sni_hosts)


def _weigh(protocol: str, index: int, route: Json, claim: str, sides: Sides, namespace: str) -> Pick:
    entries = [(sides.of(to, namespace), max(weight, 0)) for to, weight in destinations(route)]
    found = [side for side, _ in entries]
    for side in SIDES:
        if found.count(side) != 1:
            fault = "is listed twice in" if side in found else "not found in"
            raise Unroutable(f"{sides.expected(side)} {fault} route {claim}{_from_afar(sides, namespace)}")
    foreign, total = sum(weight for side, weight in entries if not side), sum(weight for _, weight in entries)
    if foreign >= 100:
        raise Unroutable(f"other destinations of route {claim} take {foreign} of 100, which leaves nothing")
    picked = PickedRoute(protocol, index, found.index("stable"), found.index("canary"), foreign)
    # Istio's weights are relative, and need not total 100.
    stable, canary = (-(-100 * entries[at][1] // (total or 1)) for at in (picked.stable, picked.canary))
    return Pick(picked, claim, stable, canary, total)


def _from_afar(sides: Sides, namespace: str) -> str:
    return "" if namespace == sides.namespace else f' (in namespace "{sides.namespace}")'


def unpicked(service: VirtualService, picks: list[Pick], managed: set[str]) -> Iterator[Json]:
    """The destinations that get requests from the user's other routes."""
    taken = {(pick.route.protocol, pick.route.index) for pick in picks}
    for protocol in PROTOCOLS:
        for index, route in enumerate(service.spec.get(protocol, [])):
            if (protocol, index) not in taken and route.get("name") not in managed:
                yield from (to for to, weight in destinations(route) if weight > 0)
