import msgspec
import pytest

from functions.resolve_traffic.rollout.routes import Sides, Unroutable, pick
from shared.resources.argo import Routing, VirtualServiceRef
from shared.resources.istio import VirtualService


def route(name=None, hosts=("stable", "canary"), weights=(100, 0, 0), **match):
    entries = [{"destination": {"host": host}, "weight": w} for host, w in zip(hosts, weights, strict=False)]
    return {"route": entries, **({"name": name} if name else {}), **({"match": [match]} if match else {})}


def picked(spec, listed, namespace="home"):
    service = msgspec.convert(
        {"metadata": {"name": "shop", "namespace": namespace}, "spec": spec}, VirtualService
    )
    sides = Sides(Routing("stable", "canary"), "home", "")
    found = pick(service, msgspec.convert(listed, VirtualServiceRef), sides, managed={"beta"})
    return [(each.route.protocol, each.route.index) for each in found]


PICKED = {
    "the only route, named": ({"http": [route("default")]}, {}, [("http", 0)]),
    "the only route, unnamed": ({"http": [route()]}, {}, [("http", 0)]),
    "managed routes do not count": ({"http": [route("beta"), route("default")]}, {}, [("http", 1)]),
    "listed names": (
        {"http": [route("a"), route("b"), route("c")]},
        {"routes": ["c", "a"]},
        [("http", 2), ("http", 0)],
    ),
    "the first of a name": ({"http": [route("a"), route("a")]}, {"routes": ["a", "a"]}, [("http", 0)]),
    "every protocol": (
        {"http": [route()], "tls": [route()], "tcp": [route()]},
        {},
        [("http", 0), ("tls", 0), ("tcp", 0)],
    ),
    "an unrelated tcp route is left": ({"http": [route()], "tcp": [route(hosts=["db"])]}, {}, [("http", 0)]),
    "tcp by port": ({"tcp": [route(port=1), route(port=2)]}, {"tcpRoutes": [{"port": 2}]}, [("tcp", 1)]),
    "tls by port and hosts": (
        {"tls": [route(port=1, sniHosts=["a"]), route(port=1, sniHosts=["a", "b"])]},
        {"tlsRoutes": [{"port": 1, "sniHosts": ["b", "a"]}]},
        [("tls", 1)],
    ),
    "any spelling of a host": (
        {"http": [route(hosts=["stable.home.svc.cluster.local", "canary.home"])]},
        {},
        [("http", 0)],
    ),
}


@pytest.mark.parametrize(("spec", "listed", "want"), PICKED.values(), ids=PICKED)
def test_picking(spec, listed, want):
    assert picked(spec, listed) == want


REFUSED = {
    r"\(api, web\), so list those to shift in routes": ({"http": [route("api"), route("web")]}, {}),
    "list those to shift in tcpRoutes": ({"tcp": [route(port=1), route(port=2)]}, {}),
    "no route leads to Stable Service 'stable'": ({}, {"routes": ["main"]}),
    "add one, and list it in routes": ({"http": [route("beta")]}, {}),
    "no route leads": ({"http": [route(hosts=["stable.next-door", "canary.next-door"])]}, {}),
    "HTTP Route 'beta' is not found": ({"http": [route("beta"), route("a")]}, {"routes": ["beta"]}),
    "no tls route matches port 2": ({"tls": [route(port=1)]}, {"tlsRoutes": [{"port": 2}]}),
    "Canary Service 'canary' not found in route": ({"http": [route(hosts=["stable"])]}, {}),
    "listed twice": ({"http": [route(hosts=["stable", "canary", "canary"])]}, {}),
    "leaves nothing": ({"http": [route(hosts=["stable", "canary", "x"], weights=[0, 0, 100])]}, {}),
}


@pytest.mark.parametrize(("words", "case"), REFUSED.items(), ids=REFUSED)
def test_picking_nothing_is_an_error_that_says_what_to_do(words, case):
    with pytest.raises(Unroutable, match=words):
        picked(*case)


def test_a_short_host_in_another_namespace_is_that_namespaces_service():
    assert picked({"http": [route(hosts=["stable.home", "canary.home"])]}, {}, "edge") == [("http", 0)]
    with pytest.raises(Unroutable, match='in namespace "home"'):
        picked({"http": [route()]}, {}, "edge")
