"""A Rollout's ReplicaSets: their sizes, their roles and their history."""

import pytest

from shared import kinds
from shared.times import timestamp
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import DRAIN, MOVE, ROLLOUT, Shop, key
from tests.rollouts import (
    PAUSE,
    ROLES,
    canary_patch,
    deployment,
    image_patch,
    of_kind,
    version,
    weight,
    with_workload_ref,
)


def scale(**fields):
    return {"setCanaryScale": fields}


AT_THE_PAUSE = {
    "rounded up": ({"steps": [weight(30), PAUSE]}, {"v1": 4, "v2": 2}),
    "no weight, no pods": ({"steps": [PAUSE]}, {"v1": 4}),
    "by replicas": ({"steps": [scale(replicas=3, weight=1), weight(10), PAUSE]}, {"v1": 4, "v2": 3}),
    "by a weight of its own": ({"steps": [scale(weight=50), PAUSE]}, {"v1": 4, "v2": 2}),
    "back to the weight": (
        {"steps": [scale(replicas=3), weight(25), scale(matchTrafficWeight=True), PAUSE]},
        {"v1": 4, "v2": 1},
    ),
    "a least size": ({"minPodsPerReplicaSet": 2}, {"v1": 4, "v2": 2}),
    "dynamic": ({"dynamicStableScale": True}, {"v1": 3, "v2": 1}),
    "no router": ({"split": None}, {"v1": 3, "v2": 1}),
    "no router, one over": ({"split": None, "steps": [weight(50), PAUSE], "replicas": 3}, {"v1": 2, "v2": 2}),
}


@pytest.mark.parametrize(("options", "sizes"), AT_THE_PAUSE.values(), ids=AT_THE_PAUSE)
def test_sizes_at_a_pause(options, sizes):
    shop = Shop.updating(**options)
    assert (shop.phase, shop.sizes) == ("Paused", sizes)


def test_scaling_resizes_both_sides_and_keeps_the_step():
    shop = Shop.updating()
    shop.edit({"spec": {"replicas": 8}})
    assert (shop.sizes, shop.status["currentStepIndex"], shop.weights) == ({"v1": 8, "v2": 2}, 1, (75, 25))
    assert (shop.status["HPAReplicas"], shop.status["selector"]) == (10, "app=shop")


def test_a_threshold_lets_a_step_end_short_of_pods():
    shop = Shop.healthy(steps=[weight(100), PAUSE], replicaProgressThreshold={"type": "Percent", "value": 75})
    shop.limit("v2", 2)
    shop.deploy("v2")
    assert shop.weights == (100, 0)
    shop.limit("v2", 3)
    assert (shop.phase, shop.weights) == ("Paused", (0, 100))


@pytest.mark.parametrize(("surge", "unavailable"), [(2, 0), (0, 2), (1, 1)])
def test_a_rolling_update_stays_within_its_bounds(surge, unavailable):
    shop = Shop.healthy(steps=[], split=None, replicas=6, maxSurge=surge, maxUnavailable=unavailable)
    seen = []
    shop.store.listeners.append(
        lambda _: seen.append((sum(shop.sizes.values()), sum("status" in pod for pod in shop.all(kinds.POD))))
    )
    shop.deploy("v2")
    assert (shop.phase, shop.sizes) == ("Healthy", {"v2": 6})
    assert (max(total for total, _ in seen), min(ready for _, ready in seen)) == (6 + surge, 6 - unavailable)


@pytest.mark.parametrize(
    "routing", [None, {"istio": {"virtualService": {"name": "absent"}}}], ids=["valid", "invalid"]
)
def test_an_abort_with_no_router_rolls_back(routing):
    shop = Shop.updating(split=None)
    shop.edit(canary_patch(trafficRouting=routing))
    shop.command(abort=True)
    assert (shop.phase, shop.sizes) == ("Degraded", {"v1": 4})


LINGERING = {
    "for the delay": ({"scaleDownDelaySeconds": 300}, {"v1", "v2", "v3"}),
    "up to the limit": ({"scaleDownDelaySeconds": 300, "scaleDownDelayRevisionLimit": 1}, {"v2", "v3"}),
    "not with a delay of 0": ({"scaleDownDelaySeconds": 0}, {"v3"}),
    "not if dynamic": ({"dynamicStableScale": True}, {"v3"}),
}


@pytest.mark.parametrize(("options", "running"), LINGERING.values(), ids=LINGERING)
def test_former_stable_versions_linger(options, running):
    shop = Shop.updating(steps=[], **options)
    shop.deploy("v3", 25)
    assert (shop.phase, set(shop.sizes)) == ("Healthy", running)
    shop.settle(300)
    assert shop.sizes == {"v3": 4}


def test_the_history_limit_deletes_the_oldest_empty_replica_sets():
    shop = Shop.healthy(steps=[])
    shop.edit({"spec": {"revisionHistoryLimit": 1}})
    for image in ("v2", "v3", "v4"):
        shop.deploy(image, 60)
    assert sorted(map(version, shop.all(kinds.REPLICA_SET))) == ["v3", "v4"]


def roles(shop):
    return {(version(pod), pod["metadata"]["labels"].get("role")) for pod in shop.all(kinds.POD)}


def test_roles_follow_the_update_on_live_pods():
    shop = Shop.updating(**ROLES)
    pods = {pod["metadata"]["uid"] for pod in shop.all(kinds.POD)}
    assert roles(shop) == {("v1", "stable"), ("v2", "canary")}
    shop.promote()
    assert roles(shop) == {("v1", None), ("v2", "stable")}
    shop.edit(canary_patch(canaryMetadata=None, stableMetadata=None), seconds=0)
    assert roles(shop) == {("v1", None), ("v2", None)}
    assert pods <= {pod["metadata"]["uid"] for pod in shop.all(kinds.POD)}
    assert len(shop.all(kinds.REPLICA_SET)) == 2


def test_a_replica_set_has_its_role_before_it_has_pods():
    """What reads metadata as a pod starts, such as a sidecar injector, would miss a later patch."""
    shop, started = Shop(manifests.rollout(**ROLES)), []

    def note(change):
        before = change.old["spec"].get("replicas") if change.old else 0
        if change.key.kind == kinds.REPLICA_SET.id and change.new["spec"]["replicas"] and not before:
            started.append(change.new["spec"]["template"]["metadata"]["labels"].get("role"))

    shop.store.listeners.append(note)
    shop.settle(MOVE)
    shop.deploy("v2")
    shop.promote(60)
    shop.deploy("v1")
    assert started == ["stable", "canary", "canary"]


def test_orphans_are_adopted_by_their_template():
    shop = Shop.healthy()
    name = shop.replica_set("v1")["metadata"]["name"]
    shop.edit({"metadata": {"ownerReferences": []}}, key(kinds.REPLICA_SET, name), None)
    shop.store.delete(ROLLOUT)
    shop.settle(MOVE)
    shop.store.put(manifests.rollout()[-1])
    shop.settle(MOVE)
    [adopted] = shop.all(kinds.REPLICA_SET)
    assert adopted["metadata"]["ownerReferences"][0]["uid"] == shop.rollout["metadata"]["uid"]
    assert (adopted["metadata"]["name"], shop.phase) == (name, "Healthy")


@pytest.mark.parametrize(
    ("scale_down", "halfway", "end"), [("never", 4, 4), ("onsuccess", 4, 0), ("progressively", 2, 0)]
)
def test_a_workload_ref_retires_its_deployment_as_asked(scale_down, halfway, end):
    shop = Shop([deployment("old", 4), *with_workload_ref(manifests.rollout(), "old", scaleDown=scale_down)])
    at = key(kinds.DEPLOYMENT, "old")
    shop.limit("v0", 2)
    assert (shop.store.get(at)["spec"]["replicas"], shop.sides) == (halfway, (None, None))
    shop.limit("v0", None)
    assert (shop.store.get(at)["spec"]["replicas"], shop.phase) == (end, "Healthy")
    shop.edit(image_patch("v2"), at)
    assert (shop.weights, shop.sides) == ((75, 25), ("v0", "v2"))
    assert shop.status["workloadObservedGeneration"] == str(shop.store.get(at)["metadata"]["generation"])


def test_the_drain_delay_runs_on_across_a_restart():
    shop = Shop.updating(steps=[weight(75), PAUSE, weight(100), PAUSE], dynamicStableScale=True)
    shop.promote(DRAIN - 2)
    shop = shop.restarted()
    shop.settle(1.9)
    assert (shop.weights, shop.sizes) == ((0, 100), {"v1": 1, "v2": 4})
    shop.settle(DRAIN + 0.2)
    assert shop.sizes == {"v2": 4}


def test_a_canary_scaled_to_nothing_keeps_the_pods_for_what_stable_cannot_take():
    shop = Shop.updating(steps=[weight(75), PAUSE, scale(replicas=0), PAUSE])
    shop.limit("v1", 1)
    shop.promote()
    assert (shop.weights, shop.sizes) == ((25, 75), {"v1": 4, "v2": 3})


def test_a_shared_side_with_no_weight_keeps_one_pod():
    objects = manifests.rollout(steps=[weight(100), PAUSE], dynamicStableScale=True)
    admin = {"name": "admin", "route": [{"destination": {"host": "shop", "subset": "stable"}}]}
    of_kind(objects, "VirtualService")["spec"]["http"].insert(0, admin)
    shop = Shop.updating(objects)
    assert (shop.weights, shop.sizes) == ((0, 100), {"v1": 1, "v2": 4})


def test_a_restart_of_a_sick_stable_version_does_not_block_its_replacement():
    shop = Shop.updating(split=None, replicas=3, maxSurge=0)
    shop.limit("v1", 1)
    shop.edit({"spec": {"restartAt": timestamp(shop.now)}})
    shop.command(60, promoteFull=True)
    assert (shop.phase, shop.sizes) == ("Healthy", {"v2": 3})
