"""Istio's kinds. Specs stay plain JSON, so that an edit keeps every field that turnout does not know."""

from shared.resources.meta import Json, Object

PROTOCOLS = ("http", "tls", "tcp")


class VirtualService(Object):
    spec: Json = {}

    def rivals(self, route: Object, callers: set[str]) -> bool:
        """Whether its hosts compete with a Route's, which are called from these namespaces."""
        exported = {self.metadata.namespace if to == "." else to for to in self.spec.get("exportTo") or ["*"]}
        return not (self.controlled_by(route) or exported.isdisjoint({"*", *callers}))


class DestinationRule(Object):
    spec: Json = {}


class Gateway(Object):
    pass


def canonical_host(host: str, namespace: str) -> str:
    """`name.namespace` for each spelling of a Service's host, and any other host as it is."""
    if "." not in host:
        return f"{host}.{namespace}"
    labels = host.lower().split(".")
    return ".".join(labels[:2] if labels[2:3] == ["svc"] else labels)


def destinations(route: Json) -> list[tuple[Json, int]]:
    """A route's destinations with their weights. Istio sends a sole destination everything."""
    entries = route.get("route", [])
    return [(e.get("destination", {}), e.get("weight", 0) if len(entries) > 1 else 100) for e in entries]


def with_zero_weights(route: Json) -> Json:
    """For comparing routes: Go clients drop a weight of 0 when they write."""
    return {**route, "route": [{"weight": 0, **entry} for entry in route.get("route", [])]}
