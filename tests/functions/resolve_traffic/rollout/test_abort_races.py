"""An abort goes to the update that it was meant for, whatever happens around it."""

import msgspec
import pytest

from infra.cli import steering
from shared import kinds
from shared.resources.argo import Rollout
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import ROLLOUT, VIRTUAL_SERVICE, Shop, key
from tests.rollouts import PAUSE, canary_patch, weight


def order(shop, command, *arguments):
    shop.store.apply(command(msgspec.convert(shop.rollout, Rollout), *arguments).write)


@pytest.mark.parametrize("aborted_before", [False, True])
def test_an_abort_sent_just_after_a_deploy_holds(aborted_before):
    shop = Shop.updating()
    if aborted_before:
        shop.command(120, abort=True)
    shop.deploy("v3", seconds=None)
    order(shop, steering.abort)
    shop.settle(300)
    assert (shop.phase, shop.weights) == ("Degraded", (100, 0))


def test_an_abort_survives_an_autoscaler_while_a_write_fails():
    shop = Shop.updating()
    shop.forbidden = {kinds.REPLICA_SET.id}
    shop.deploy("v3")
    order(shop, steering.abort)
    shop.settle(20)
    shop.edit({"spec": {"replicas": 5}})
    shop.forbidden = set()
    shop.settle(300)
    assert (shop.phase, shop.weights) == ("Degraded", (100, 0))


@pytest.mark.parametrize("running", [True, False], ids=["a write is refused", "turnout is down"])
def test_an_abort_after_a_full_promotion_wins(running):
    shop = Shop.updating()
    shop.command(120, abort=True)
    shop.forbidden = {kinds.REPLICA_SET.id}
    for command in ((steering.retry,), (steering.promote, True), (steering.abort,)):
        order(shop, *command)
        if running:
            shop.settle(1)
    shop.forbidden = set()
    shop.settle(300)
    assert (shop.phase, shop.sides) == ("Degraded", ("v1", "v1"))


@pytest.mark.parametrize("aborted", ["v2", "v3"])
def test_an_abort_keeps_to_its_version_while_a_named_object_is_absent(aborted):
    shop = Shop.updating(split="host")
    shop.command(120, abort=aborted == "v2")
    shop.edit(canary_patch(canaryService="shop-next"), seconds=None)
    shop.deploy("v3")
    shop.command(120, abort=True)
    shop.store.put(manifests.service("shop-next", "shop"))
    [main] = shop.virtual_service["spec"]["http"]
    main = {**main, "route": [main["route"][0], {"destination": {"host": "shop-next"}, "weight": 0}]}
    shop.edit({"spec": {"http": [main]}}, VIRTUAL_SERVICE, 300)
    assert (shop.phase, shop.weights) == (("Paused", (75, 25)) if aborted == "v2" else ("Degraded", (100, 0)))


def test_after_an_abort_of_a_template_that_never_started_the_next_needs_a_retry():
    shop = Shop.updating()
    shop.forbidden = {kinds.REPLICA_SET.id}
    shop.deploy("v3")
    shop.command(300, abort=True)
    shop.forbidden = set()
    shop.deploy("v4", 300)
    assert shop.weights == (100, 0)
    order(shop, steering.retry)
    shop.settle(300)
    assert (shop.weights, shop.sides) == ((75, 25), ("v1", "v4"))


@pytest.mark.parametrize("again", ["retry", "deploy"])
def test_an_abort_is_recorded_even_if_one_of_its_writes_fails(again):
    shop = Shop.updating(steps=[weight(25), PAUSE, weight(75), PAUSE])
    shop.promote()
    shop.forbidden = {kinds.DESTINATION_RULE.id, kinds.REPLICA_SET.id}
    shop.command(60, abort=True)
    assert shop.weights == (100, 0)
    shop.forbidden = set()
    shop.command(300, abort=False) if again == "retry" else shop.deploy("v3", 300)
    assert shop.weights == (75, 25)


def test_a_virtual_service_that_refuses_an_abort_keeps_it_from_no_other():
    *named, service, rollout = manifests.rollout()
    both = [{"name": name, "routes": ["main"]} for name in ("a-mesh", "shop")]
    patch = canary_patch(trafficRouting={"istio": {"virtualService": None, "virtualServices": both}})
    first = manifests.edited(service, {"metadata": {"name": "a-mesh"}})
    shop = Shop.updating([*named, service, first, manifests.edited(rollout, patch)])
    shop.forbidden = {key(kinds.VIRTUAL_SERVICE, "a-mesh")}
    shop.command(300, abort=True)
    assert (shop.weights, shop.sides, shop.sizes) == ((100, 0), ("v1", "v2"), {"v1": 4, "v2": 1})
    assert 'could not update VirtualService "a-mesh"' in shop.status["message"]


def test_a_generation_is_not_observed_while_status_describes_the_update_before():
    """Or an abort sent on seeing it would be taken for the old one, and cleared."""
    shop = Shop.updating(manifests.rollout())
    shop.command(abort=True)
    shop.writes.clear()
    shop.deploy("v3")
    generation = str(shop.rollout["metadata"]["generation"])
    statuses = [w.after["status"] for w in shop.writes if w.write.key == ROLLOUT]
    observed = {
        (s["currentPodHash"], s.get("abort")) for s in statuses if s["observedGeneration"] == generation
    }
    assert observed == {(shop.status["currentPodHash"], None)}
