"""The http routes for `setHeaderRoute` and `setMirrorRoute`.

They go above the user's routes. So each keeps to the requests that the weighted routes admit, and treats
them alike: otherwise a step could open a mesh-only route to a gateway, or drop a rewrite.
"""

from collections.abc import Sequence

import msgspec

from shared.resources.argo import HeaderRoute, MirrorRoute, Step
from shared.resources.meta import Json

_HANDLING = ("rewrite", "headers", "timeout", "retries", "corsPolicy", "fault")


def route_for(step: Step, weighted: Sequence[Json], canary: int) -> Json:
    """`canary` is the index of the canary's destination in the first of the `weighted` routes."""
    destinations = weighted[0]["route"]
    if step.set_header_route:
        route = _header_route(step.set_header_route, destinations[canary])
    else:
        route = _mirror_route(step.set_mirror_route or MirrorRoute(), destinations, canary)
    scopes = [match for theirs in weighted for match in theirs.get("match") or [{}]]
    matches = [narrowed for match in route["match"] for narrowed in _within(scopes, match)]
    return {**_common_handling(weighted), **route, "match": matches}


def _header_route(header: HeaderRoute, canary: Json) -> Json:
    matches = [{"headers": {m.header_name: msgspec.to_builtins(m.header_value)}} for m in header.match]
    return {"name": header.name, "match": matches, "route": [{**canary, "weight": 100}]}


def _mirror_route(mirror: MirrorRoute, destinations: list[Json], canary: int) -> Json:
    return {
        "name": mirror.name,
        "match": [
            {"uri" if field == "path" else field: value for field, value in match.items()}
            for match in msgspec.to_builtins(mirror.match)
        ],
        "route": destinations,
        "mirror": destinations[canary]["destination"],
        "mirrorPercentage": {"value": 100 if mirror.percentage is None else mirror.percentage},
    }


def _common_handling(routes: Sequence[Json]) -> Json:
    present = {field: routes[0][field] for field in _HANDLING if field in routes[0]}
    return {field: value for field, value in present.items() if all(r.get(field) == value for r in routes)}


def _within(scopes: Sequence[Json], match: Json) -> list[Json]:
    """A step's match, once within each of the user's that it can meet.

    Istio takes one condition per field. If the two agree in no scope, the step's conditions are used.
    """
    if {} in scopes:
        return [match]
    agreeing = [scope for scope in scopes if _agrees(scope, match)]
    combined = [_combined(scope, match) for scope in agreeing or scopes]
    return list({msgspec.json.encode(each, order="sorted"): each for each in combined}.values())


def _agrees(scope: Json, match: Json) -> bool:
    pairs = [(scope.get(field), match.get(field)) for field in ("uri", "method")]
    pairs += [(scope.get("headers", {}).get(name), ours) for name, ours in match.get("headers", {}).items()]
    return all(_covers(a, b) or _covers(b, a) for a, b in pairs if a and b)


def _combined(scope: Json, match: Json) -> Json:
    result = _narrowest(scope, {field: value for field, value in match.items() if field != "headers"})
    if "headers" in match:
        result["headers"] = _narrowest(scope.get("headers", {}), match["headers"])
    return {field: value for field, value in result.items() if field not in ("name", "statPrefix")}


def _narrowest(theirs: Json, ours: Json) -> Json:
    return theirs | {key: value for key, value in ours.items() if not _covers(value, theirs.get(key) or {})}


def _covers(wide: Json, narrow: Json) -> bool:
    """Whether every string that one string match admits is known to be admitted by another."""
    text = narrow.get("exact") or narrow.get("prefix")
    return wide == narrow or bool(text and "prefix" in wide and text.startswith(wide["prefix"]))
