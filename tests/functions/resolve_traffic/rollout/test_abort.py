"""An abort works whatever the spec has become."""

import pytest

from shared import kinds
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import Shop
from tests.rollouts import PAUSE, canary_patch, weight

HUGE = "x" * 900_000
NO_RULE = {"name": "shop", "stableSubsetName": "stable", "canarySubsetName": "canary"}
SERVICES = {"stableService": "shop-stable", "canaryService": "shop-canary"}
EDITS = {
    "a huge template": {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": HUGE}]}}}},
    "huge steps": canary_patch(steps=[{"pause": {"duration": HUGE}}]),
    "a huge role": canary_patch(canaryMetadata={"annotations": {"note": HUGE}}),
    "steps that fit, but not when quoted": canary_patch(steps=[{"pause": {"duration": HUGE[:400_000]}}]),
    "a role that fits, but not beside its plan": canary_patch(
        canaryMetadata={"annotations": {"note": HUGE[:600_000]}}
    ),
    "a huge name": canary_patch(stableService=HUGE),
    "unreadable": {"spec": {"paused": "maybe"}},
    "absurd replicas": {"spec": {"replicas": 2**62}},
    "absurd delays": {"spec": {"progressDeadlineSeconds": 2**62, "minReadySeconds": 2**62}},
    "absurd sizes": canary_patch(minPodsPerReplicaSet=2**62, abortScaleDownDelaySeconds=-(2**62)),
    "an absurd threshold": canary_patch(replicaProgressThreshold={"type": "Percent", "value": -(2**62)}),
    "odd bounds": canary_patch(maxSurge="²%", maxUnavailable="9" * 5000 + "%"),
    "odd times": {
        "spec": {"restartAt": "0000-00-00", **canary_patch(steps=[{"pause": {"duration": "²"}}])["spec"]}
    },
    "no selector": {"spec": {"selector": None}},
    "blue-green": {"spec": {"strategy": {"canary": None, "blueGreen": {"activeService": "shop"}}}},
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["stable whole", "stable scaled down"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_abort_moves_the_traffic_back(edit, dynamic):
    shop = Shop.updating(steps=[weight(75), PAUSE], dynamicStableScale=dynamic)
    shop.edit(edit)
    assert (shop.weights, shop.condition("InvalidSpec")["status"]) == ((25, 75), "True")
    shop.command(120, abort=True)
    assert (shop.weights, shop.sizes, shop.sides) == ((100, 0), {"v1": 4}, ("v1", "v1"))
    assert (shop.phase, shop.condition("InvalidSpec")["status"]) == ("Degraded", "True")
    again = shop.restarted()
    again.settle(60)
    assert again.writes == []


@pytest.mark.parametrize("names", [{}, SERVICES], ids=["no Services", "Services"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_with_no_router_an_abort_moves_the_pods_back(edit, names):
    services = [manifests.service(name, "shop") for name in names.values()]
    shop = Shop.updating([*services, *manifests.rollout(split=None, steps=[weight(75), PAUSE], **names)])
    shop.edit(edit)
    shop.command(120, abort=True)
    assert shop.sizes == {"v1": 4}
    assert not names or shop.sides == ("v1", "v1")


@pytest.mark.parametrize("name", ["a huge template", "unreadable"])
def test_a_retry_after_such_an_abort_starts_at_the_first_step(name):
    shop = Shop.updating(steps=[weight(25), PAUSE, weight(75), PAUSE])
    shop.promote()
    good, selector = {**shop.rollout["spec"], "paused": None}, shop.status["selector"]
    shop.edit(EDITS[name])
    shop.command(120, abort=True)
    assert shop.status["selector"] == selector
    shop.edit({"spec": good}, seconds=None)
    shop.command(abort=False)
    assert (shop.weights, shop.phase) == ((75, 25), "Paused")


def test_an_unreadable_rollout_with_weights_and_no_stamp_is_left_alone():
    """Nothing says whether some other router still sends requests to the canary."""
    shop = Shop.updating(split=None, steps=[weight(75), PAUSE])
    shop.edit(EDITS["unreadable"])
    shop.command(120, abort=True, canary={"weights": {"canary": {"weight": 75}, "stable": {"weight": 25}}})
    assert shop.sizes == {"v1": 1, "v2": 3}


def test_an_abort_needs_no_crd_that_only_the_bad_edit_uses():
    shop = Shop.updating(split="host")
    shop.scheduler.cache.absent.add(kinds.DESTINATION_RULE.id)
    shop.edit(canary_patch(trafficRouting={"istio": {"destinationRule": NO_RULE}}))
    shop.command(120, abort=True)
    assert (shop.weights, shop.sizes) == ((100, 0), {"v1": 4})
    assert "is not installed" in shop.status["message"]
