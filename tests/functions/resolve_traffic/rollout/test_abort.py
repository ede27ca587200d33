"""An abort works whatever the spec has become."""

import pytest

from shared import kinds
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import ROLLOUT, Shop
from tests.rollouts import PAUSE, canary_patch, weight

HUGE = "x" * 900_000
NO_RULE = {"name": "shop", "stableSubsetName": "stable", "canarySubsetName": "canary"}
EDITS = {
    "a huge template": {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": HUGE}]}}}},
    "huge steps": canary_patch(steps=[{"pause": {"duration": HUGE}}]),
    "a huge role": canary_patch(canaryMetadata={"annotations": {"note": HUGE}}),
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


@pytest.mark.parametrize("name", [name for name in EDITS if name not in ("unreadable", "a huge name")])
def test_with_no_router_an_abort_moves_the_pods_back(name):
    shop = Shop.updating(split=None, steps=[weight(75), PAUSE])
    shop.edit(EDITS[name])
    shop.command(120, abort=True)
    assert shop.sizes == {"v1": 4}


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


def test_an_unreadable_rollout_with_no_stamp_is_left_alone():
    """Nothing says whether a router still sends requests to the canary."""
    shop = Shop.updating(split=None, steps=[weight(75), PAUSE])
    shop.edit(EDITS["unreadable"])
    shop.command(120, abort=True)
    assert shop.sizes == {"v1": 1, "v2": 3}


def test_an_abort_needs_no_crd_that_only_the_bad_edit_uses():
    shop = Shop.updating(split="host")
    shop.scheduler.cache.absent.add(kinds.DESTINATION_RULE.id)
    shop.edit(canary_patch(trafficRouting={"istio": {"destinationRule": NO_RULE}}))
    shop.command(120, abort=True)
    assert (shop.weights, shop.sizes) == ((100, 0), {"v1": 4})
    assert "is not installed" in shop.status["message"]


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
