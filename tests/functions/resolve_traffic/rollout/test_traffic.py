"""What a Rollout does to VirtualServices, DestinationRules and Services, and what it leaves alone."""

import copy

import pytest

from shared import kinds
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import DRAIN, MOVE, ROLLOUT, VIRTUAL_SERVICE, Shop, key
from tests.rollouts import (
    BETA,
    HANDS_OFF,
    MANAGED,
    PAUSE,
    SHADOW,
    canary_patch,
    hashes,
    of_kind,
    phase,
    reported_weights,
    route_names,
    weight,
)

CANARY = {"host": "shop", "subset": "canary"}


def test_all_protocols_and_virtual_services_shift_and_nothing_else_changes():
    objects = manifests.rollout(split="host")
    first = of_kind(objects, "VirtualService")
    [main] = first["spec"]["http"]
    second = manifests.edited(first, {"metadata": {"name": "edge"}, "spec": {"http": None}})
    second["spec"] |= {
        p: [{"match": [{"port": 1}], "route": copy.deepcopy(main["route"])}] for p in ("tls", "tcp")
    }
    main["route"][0]["headers"] = {"request": {"set": {"a": "b"}}}
    first["spec"]["http"] = [
        {"redirect": {"uri": "/"}},
        {**main, "timeout": "3s", "future": [1]},
        {"route": main["route"][:1]},
    ]
    listed = [{"name": "shop", "routes": ["main"]}, {"name": "edge"}]
    objects[-1]["spec"]["strategy"]["canary"]["trafficRouting"]["istio"] = {"virtualServices": listed}
    shop = Shop.updating([second, *objects])
    edge = shop.get(kinds.VIRTUAL_SERVICE, "edge")
    assert {shop.weights, *(manifests.weights(edge, protocol=p) for p in ("tls", "tcp"))} == {(75, 25)}
    shop.promote()
    assert shop.virtual_service["spec"] == first["spec"]
    assert shop.get(kinds.VIRTUAL_SERVICE, "edge")["spec"] == second["spec"]


def test_a_foreign_share_is_never_diluted():
    objects = manifests.rollout(steps=[weight(90), PAUSE])
    entries = of_kind(objects, "VirtualService")["spec"]["http"][0]["route"]
    entries[0]["weight"] = 80
    entries.append({"destination": {"host": "legacy"}, "weight": 20})
    assert Shop.updating(objects).weights == (0, 80, 20)


def test_managed_routes_go_first_in_their_listed_order_and_follow_the_steps():
    steps = [weight(25), SHADOW, BETA, PAUSE, weight(50), {"setHeaderRoute": {"name": "beta"}}, PAUSE]
    shop = Shop.updating(steps=steps, trafficRouting=MANAGED)
    beta, shadow, main = shop.virtual_service["spec"]["http"]
    assert beta == {
        "name": "beta",
        "match": [{"headers": {"x-beta": {"exact": "1"}}}],
        "route": [{"destination": CANARY, "weight": 100}],
    }
    assert shadow == {
        "name": "shadow",
        "match": [{"uri": {"prefix": "/"}}],
        "route": main["route"],
        "mirror": CANARY,
        "mirrorPercentage": {"value": 40},
    }
    shop.promote()
    assert route_names(shop.virtual_service) == ["shadow", "main"]
    assert manifests.weights(shop.virtual_service, "shadow") == shop.weights == (50, 50)
    shop.promote()
    assert route_names(shop.virtual_service) == ["main"]


def test_edits_by_others_are_put_back():
    shop = Shop.updating(steps=[weight(25), BETA, PAUSE], trafficRouting=MANAGED)
    before = shop.virtual_service["spec"]
    shop.set_weights(100, 0, seconds=None)
    shop.edit({"spec": {"http": shop.virtual_service["spec"]["http"][1:]}}, VIRTUAL_SERVICE, 0)
    assert shop.virtual_service["spec"] == before


def test_a_sync_that_wipes_the_hashes_is_repaired():
    shop = Shop.updating()
    shop.store.put(of_kind(manifests.rollout(), "DestinationRule"))
    shop.settle(MOVE)
    assert (shop.weights, shop.sides) == ((75, 25), ("v1", "v2"))


def test_hands_off_leaves_routing_and_pods_alone_even_on_abort():
    shop = Shop.updating()
    shop.edit({"metadata": {"annotations": {HANDS_OFF: "true"}}})
    shop.set_weights(10, 90)
    shop.command(100, abort=True)
    assert (shop.weights, reported_weights(shop.rollout), shop.sizes) == (
        (10, 90),
        (10, 90),
        {"v1": 4, "v2": 1},
    )
    assert shop.condition("HandsOff")["status"] == "True"
    shop.edit({"metadata": {"annotations": {HANDS_OFF: None}}})
    assert (shop.weights, shop.sizes, shop.condition("HandsOff")) == ((100, 0), {"v1": 4}, {})


def test_a_canary_that_loses_its_last_pod_loses_its_traffic_until_it_is_back():
    shop = Shop.updating(steps=[weight(25), BETA, PAUSE], trafficRouting=MANAGED)
    shop.limit("v2", 0, 0)
    assert (shop.weights, route_names(shop.virtual_service)) == ((100, 0), ["main"])
    shop.limit("v2", None)
    assert (shop.weights, route_names(shop.virtual_service)) == ((75, 25), ["beta", "main"])


def test_the_finish_waits_out_the_drain_delay_at_each_move():
    shop = Shop.updating()
    shop.promote(0)
    seen = []
    for _ in range(2):
        seen.append((shop.weights, shop.sides, shop.phase))
        shop.settle(DRAIN - 0.1)
        assert (shop.weights, shop.sides, shop.phase) == seen[-1]
        shop.settle(0.11)
    assert seen == [((0, 100), ("v1", "v2"), "Progressing"), ((0, 100), ("v2", "v2"), "Progressing")]
    assert (shop.weights, shop.phase) == ((100, 0), "Healthy")


@pytest.mark.parametrize("split", ["subset", "host"])
def test_deleting_a_rollout_takes_off_all_that_it_put_on(split):
    objects = manifests.rollout(steps=[BETA, PAUSE], split=split, trafficRouting=MANAGED)
    shop = Shop.updating(objects)
    shop.store.delete(ROLLOUT)
    shop.settle()
    for obj in objects[:-1]:
        found = shop.get(kinds.kind_of(obj["apiVersion"], obj["kind"]), obj["metadata"]["name"])
        assert (found["spec"], found["metadata"].get("annotations") or None) == (obj["spec"], None)


def test_a_service_that_is_no_longer_named_is_released():
    shop = Shop.healthy([manifests.service("peek", "shop"), *manifests.rollout(canaryService="peek")])
    assert hashes(shop.get(kinds.SERVICE, "peek")) == (shop.status["stableRS"],)
    shop.edit(canary_patch(canaryService=None))
    assert hashes(shop.get(kinds.SERVICE, "peek")) == (None,)


def test_a_second_rollout_on_a_route_is_refused_until_the_first_is_gone():
    shop = Shop.healthy()
    rule, rival = (
        manifests.edited(of_kind(manifests.rollout(), kind), {"metadata": {"name": "rival"}})
        for kind in ("DestinationRule", "Rollout")
    )
    rival = manifests.edited(
        rival, canary_patch(trafficRouting={"istio": {"destinationRule": {"name": "rival"}}})
    )
    shop.store.put(rule)
    shop.store.put(rival)
    shop.settle(MOVE)
    assert (
        "route http:main is managed by Rollout default/shop"
        in shop.get(kinds.ROLLOUT, "rival")["status"]["message"]
    )
    shop.store.delete(ROLLOUT)
    shop.settle(MOVE)
    assert phase(shop.get(kinds.ROLLOUT, "rival")) == "Healthy"


def test_two_rollouts_may_share_a_virtual_service_by_route():
    *ours, service, rollout = manifests.rollout()
    *theirs, other, neighbour = manifests.rollout("cart")
    service["spec"]["http"].insert(0, {**other["spec"]["http"][0], "name": "cart"})
    listed = {"virtualService": {"name": "shop", "routes": ["cart"]}}
    neighbour = manifests.edited(neighbour, canary_patch(trafficRouting={"istio": listed}))
    shop = Shop.updating([*ours, *theirs, service, neighbour, rollout])
    assert (shop.weights, manifests.weights(shop.virtual_service, "cart")) == ((75, 25), (100, 0))
    assert phase(shop.get(kinds.ROLLOUT, "cart")) == "Healthy"


def test_no_managed_route_goes_above_a_neighbours_route_in_another_namespace():
    objects = manifests.rollout(trafficRouting={"istio": {"virtualService": {"name": "shop.edge"}}})
    service = of_kind(objects, "VirtualService")
    service["metadata"]["namespace"] = "edge"
    for entry in service["spec"]["http"][0]["route"]:
        entry["destination"]["host"] = "shop.default.svc.cluster.local"
    service["spec"]["http"].append({"name": "theirs", "route": [{"destination": {"host": "bank"}}]})
    shop = Shop.updating(objects)
    shop.edit(canary_patch(steps=[BETA, PAUSE], trafficRouting=MANAGED))
    edge = shop.store.get(key(kinds.VIRTUAL_SERVICE, namespace="edge"))
    assert (route_names(edge), manifests.weights(edge)) == (["main", "theirs"], (75, 25))
    assert "managedRoutes in another namespace" in shop.status["message"]
