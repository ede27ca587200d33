"""Header and mirror routes go first, so they must admit no request that the user's route would not."""

import pytest

from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import Shop
from tests.rollouts import BETA, MANAGED, PAUSE, SHADOW, of_kind

HEADER = {"x-beta": {"exact": "1"}}
INSIDE = {"gateways": ["mesh"], "sourceNamespace": "team", "port": 80}
API = {"uri": {"prefix": "/api"}}


def managed(step, *others, **fields):
    objects = manifests.rollout(steps=[step, PAUSE], trafficRouting=MANAGED)
    [main] = of_kind(objects, "VirtualService")["spec"]["http"]
    listed = objects[-1]["spec"]["strategy"]["canary"]["trafficRouting"]["istio"]["virtualService"]["routes"]
    listed += [other["name"] for other in others]
    of_kind(objects, "VirtualService")["spec"]["http"] = [main | fields, *(main | other for other in others)]
    return Shop.updating(objects).virtual_service["spec"]["http"][0]


def mirror(**match):
    return {"setMirrorRoute": {"name": "shadow", "match": [match]}}


MATCHES = {
    "a route that takes everything": (BETA, [], [{"headers": HEADER}]),
    "only from inside": (BETA, [{"name": "in", **INSIDE}], [{**INSIDE, "headers": HEADER}]),
    "each alternative": (BETA, [INSIDE, API], [{**INSIDE, "headers": HEADER}, {**API, "headers": HEADER}]),
    "headers add up": (
        BETA,
        [{"headers": {"a": {"exact": "b"}}}],
        [{"headers": {"a": {"exact": "b"}, **HEADER}}],
    ),
    "the route's path is narrower": (SHADOW, [API | INSIDE], [API | INSIDE]),
    "the step's path is narrower": (mirror(path={"exact": "/api/x"}), [API], [{"uri": {"exact": "/api/x"}}]),
    "an alternative that cannot match": (
        mirror(method={"exact": "GET"}),
        [{"method": {"exact": "PUT"}}, API],
        [{**API, "method": {"exact": "GET"}}],
    ),
    "none can, so the step decides": (
        mirror(path={"prefix": "/b"}),
        [API | INSIDE],
        [{"uri": {"prefix": "/b"}, **INSIDE}],
    ),
    "a regex, so the step decides": (mirror(path={"regex": "/.*"}), [API], [{"uri": {"regex": "/.*"}}]),
}


@pytest.mark.parametrize(("step", "theirs", "expected"), MATCHES.values(), ids=MATCHES)
def test_a_managed_route_matches_within_the_users(step, theirs, expected):
    assert managed(step, **({"match": theirs} if theirs else {}))["match"] == expected


SETTINGS = {"rewrite": {"uri": "/v2"}, "timeout": "3s", "retries": {"attempts": 0}}


@pytest.mark.parametrize("step", [BETA, SHADOW], ids=["header", "mirror"])
def test_requests_are_handled_as_on_the_users_route(step):
    found = managed(step, **SETTINGS, mirrors=[{"destination": {"host": "audit"}}])
    assert found.items() >= SETTINGS.items()
    # istiod refuses a route that has both.
    assert ("mirror" in found, "mirrors" in found) == (step is SHADOW, False)


def test_with_several_routes_it_covers_them_all_and_takes_what_they_agree_on():
    found = managed(BETA, {"name": "second", "match": [INSIDE], "timeout": "3s"}, match=[API], **SETTINGS)
    assert found["match"] == [{**API, "headers": HEADER}, {**INSIDE, "headers": HEADER}]
    assert found.keys() == {"name", "match", "route", "timeout"}
