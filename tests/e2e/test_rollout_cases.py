"""Faults that users of Argo Rollouts reported, each with the result that they should have had."""

import json

import pytest

from shared import kinds
from shared.resources.argo import SCALE_DOWN_DEADLINE
from shared.times import parse_time
from tests import manifests
from tests.e2e.conftest import DRAIN_DELAY
from tests.e2e.rollout_driver import Driver, seen_at
from tests.rollouts import (
    BETA,
    MANAGED,
    PAUSE,
    ROLES,
    SHADOW,
    deployment,
    hashes,
    image_patch,
    of_kind,
    reported_weights,
    route_names,
    weight,
    without_listed_routes,
)
from tests.waiting import until

pytestmark = pytest.mark.usefixtures("turnout")

ONE_POD_BEHIND_A_HEADER = [{"setCanaryScale": {"replicas": 1}}, BETA, PAUSE]


def first_with(history, weights):
    return next(found for found in history if manifests.weights(found) == weights)


def shifted(virtual_service):
    return json.loads(virtual_service["metadata"]["annotations"]["turnout.dev/stamps"])[0]["shifted"]


def pointed(holder, side):
    return json.loads(holder["metadata"]["annotations"]["turnout.dev/claim"])["pointed"][side]


@pytest.mark.parametrize("beside", [[], [BETA, SHADOW]], ids=["alone", "beside managed routes"])
async def test_one_named_route_that_is_not_listed_follows_each_promotion(kube, beside):
    steps = [*beside, PAUSE, weight(30), PAUSE, weight(70), PAUSE]
    objects = manifests.rollout(steps=steps, replicas=3, trafficRouting=MANAGED if beside else {}, **ROLES)
    of_kind(objects, "VirtualService")["spec"]["http"][0]["name"] = "default"
    objects[-1]["metadata"]["labels"] = None
    shop = await Driver.healthy(kube, without_listed_routes(objects))
    await shop.deploy("v2")
    for step, weights, pods in [(0, (100, 0), len(beside) // 2), (2, (70, 30), 1), (4, (30, 70), 3)]:
        rollout = await shop.wait("Paused", len(beside) + step)
        assert await shop.weights() == reported_weights(rollout) == weights
        assert {"v2": 0, **await shop.sizes()} == {"v1": 3, "v2": pods}
        assert len(route_names(await shop.virtual_service())) == len(beside) + 1
        await shop.promote()
    new = (await shop.wait("Healthy"))["status"]["stableRS"]
    assert (await shop.weights(), await shop.subsets()) == ((100, 0), (new, new))
    assert new == rollout["status"]["currentPodHash"]
    assert route_names(await shop.virtual_service()) == ["default"]


async def test_two_named_routes_and_no_list_is_an_invalid_spec(kube):
    objects = without_listed_routes(manifests.rollout())
    spec = of_kind(objects, "VirtualService")["spec"]
    spec["http"] = [{**spec["http"][0], "name": name} for name in ("api", "web")]
    await kube.create(*objects)
    status = (await Driver(kube).wait("Degraded"))["status"]
    assert "InvalidSpec" in status["message"]
    assert "(api, web), so list those to shift in routes" in status["message"]
    assert len(await Driver(kube).history(kinds.VIRTUAL_SERVICE)) == 1


async def test_status_never_claims_a_weight_that_the_route_lacks(kube):
    objects = manifests.rollout(steps=[weight(25), BETA, weight(50), PAUSE], trafficRouting=MANAGED)
    shop = await Driver.paused(kube, without_listed_routes(objects))
    assert (route_names(await shop.virtual_service()), await shop.weights()) == (["beta", "main"], (50, 50))
    for rollout in filter(reported_weights, await shop.history(kinds.ROLLOUT)):
        assert manifests.weights(await shop.as_of(rollout, kinds.VIRTUAL_SERVICE)) == reported_weights(
            rollout
        )


@pytest.mark.parametrize("additional", [[], ["old"]], ids=["unlisted", "listed"])
async def test_a_third_destination_and_subset_survive(kube, additional):
    objects = manifests.rollout(
        trafficRouting={"istio": {"destinationRule": {"additionalSubsetNames": additional}}}
    )
    entries = of_kind(objects, "VirtualService")["spec"]["http"][0]["route"]
    entries[0]["weight"] = 80
    entries.append({"destination": {"host": "legacy", "subset": "old"}, "weight": 20})
    debug = {"name": "debug", "labels": {"debug": "true"}}
    of_kind(objects, "DestinationRule")["spec"]["subsets"].append(debug)
    shop = await Driver.paused(kube, objects)
    assert await shop.weights() == (55, 25, 20)
    await shop.promote()
    await shop.wait("Healthy")
    assert await shop.weights() == (80, 0, 20)
    assert (await kube.get(kinds.DESTINATION_RULE, "shop"))["spec"]["subsets"][2] == debug


async def test_a_header_route_goes_once_and_for_all(kube, turnout, local):
    def writes():
        refs = (write.object_ref for write in local.writes())
        return sum((ref.namespace, ref.resource) == (kube.namespace, "virtualservices") for ref in refs)

    shop = await Driver.paused(kube, steps=ONE_POD_BEHIND_A_HEADER, trafficRouting=MANAGED)
    assert route_names(await shop.virtual_service()) == ["beta", "main"]
    await shop.promote()
    await shop.wait("Healthy")
    await shop.reconcile(turnout)
    before = writes()
    for _ in range(10):
        await shop.reconcile(turnout)
    assert (route_names(await shop.virtual_service()), writes()) == (["main"], before)


async def test_a_header_step_ends_only_with_its_route_in_place(kube, local):
    shop = await Driver.healthy(
        kube, steps=ONE_POD_BEHIND_A_HEADER, replicas=1, split="host", trafficRouting=MANAGED
    )
    local.kubelet.set(kube.namespace, "shop:v1", limit=1)
    await shop.edit(manifests.edited(image_patch("v2"), {"spec": {"replicas": 6}}))
    new = (await shop.wait("Paused"))["status"]["currentPodHash"]
    ours = [r for r in await shop.history(kinds.ROLLOUT) if r.get("status", {}).get("currentPodHash") == new]
    past = next(rollout for rollout in ours if rollout["status"]["currentStepIndex"] == 2)
    assert route_names(await shop.as_of(past, kinds.VIRTUAL_SERVICE)) == ["beta", "main"]


async def test_subsets_are_not_narrowed_until_the_first_pods_are_all_up(kube, local, turnout):
    await kube.create(deployment("old", 1))
    local.kubelet.set(kube.namespace, "shop:v1", limit=3)
    await kube.create(*manifests.rollout())
    shop = Driver(kube)
    await shop.wait_for(lambda status: status.get("availableReplicas") == 3)
    await shop.reconcile(turnout)
    assert await shop.subsets() == (None, None)
    local.kubelet.set(kube.namespace, "shop:v1")
    stable = (await shop.wait("Healthy"))["status"]["stableRS"]
    assert await shop.subsets() == (stable, stable)


async def test_a_superseded_canary_is_drained_before_it_is_let_go(kube, local):
    shop = await Driver.paused(kube)
    v1, v2 = await shop.subsets()
    local.kubelet.set(kube.namespace, "shop:v3", "unready")
    await shop.deploy("v3")
    gone = await seen_at(shop.sizes, {"v1": 4, "v3": 1})
    rule, service = await kube.get(kinds.DESTINATION_RULE, "shop"), await shop.virtual_service()
    assert (manifests.weights(service), hashes(rule)) == ((100, 0), (v1, v1))
    assert shifted(service) + DRAIN_DELAY <= pointed(rule, "canary") < gone
    local.kubelet.set(kube.namespace, "shop:v3")
    v3 = (await shop.wait("Paused"))["status"]["currentPodHash"]
    assert (await shop.weights(), await shop.subsets()) == ((75, 25), (v1, v3))
    assert v3 != v2


@pytest.mark.parametrize(
    ("command", "side", "weights"),
    [({"pauseConditions": None}, "stable", (0, 100)), ({"abort": True}, "canary", (100, 0))],
    ids=["promote", "abort"],
)
async def test_a_service_leaves_its_pods_only_after_the_drain_delay(kube, command, side, weights):
    shop = await Driver.paused(kube, split="host")
    before = hashes(await kube.get(kinds.SERVICE, f"shop-{side}"))
    await shop.command(**command)
    service = await kube.wait(kinds.SERVICE, f"shop-{side}", lambda found: hashes(found) != before)
    routes = await shop.as_of(service, kinds.VIRTUAL_SERVICE)
    assert manifests.weights(routes) == weights
    assert pointed(service, side) >= shifted(routes) + DRAIN_DELAY


@pytest.mark.parametrize(("abort", "reason"), [(True, "RolloutAborted"), (False, "ProgressDeadlineExceeded")])
async def test_the_deadline_falls_on_a_canary_that_never_starts(kube, abort, reason):
    shop = await Driver.healthy(kube)
    limits = {"spec": {"progressDeadlineSeconds": 2, "progressDeadlineAbort": abort}}
    await shop.edit(manifests.edited(image_patch("v2-crash"), limits))
    rollout = await shop.wait("Degraded")
    last = manifests.condition(rollout, "Progressing")
    assert (last["reason"], rollout["status"].get("abort", False), await shop.weights()) == (
        reason,
        abort,
        (100, 0),
    )
    conditions = [manifests.condition(found, "Progressing") for found in await shop.history(kinds.ROLLOUT)]
    since = [condition for condition in conditions if condition.get("status") == "True"][-1]["lastUpdateTime"]
    assert parse_time(last["lastUpdateTime"]) >= parse_time(since) + 2


async def test_an_abort_delay_of_zero_keeps_the_canary(kube, turnout):
    shop = await Driver.paused(kube, abortScaleDownDelaySeconds=0)
    stable, _ = await shop.subsets()
    await shop.command(abort=True)
    await shop.wait("Degraded")
    await until(shop.subsets, (stable, stable))
    await shop.outlast_the_drain_delay(turnout)
    assert (await shop.weights(), await shop.sizes()) == ((100, 0), {"v1": 4, "v2": 1})
    for found in await shop.history(kinds.REPLICA_SET):
        assert SCALE_DOWN_DEADLINE not in found["metadata"]["annotations"]
    await shop.deploy("v3")
    await until(shop.sizes, {"v1": 4, "v3": 1})


async def test_dynamic_scaling_keeps_the_last_stable_pod_for_the_drain_delay(kube, turnout):
    shop = await Driver.paused(kube, steps=[weight(75), PAUSE, weight(100), PAUSE], dynamicStableScale=True)
    await until(shop.sizes, {"v1": 1, "v2": 3})
    await shop.promote()
    await until(shop.weights, (0, 100))
    await turnout.restart()
    gone = await seen_at(shop.sizes, {"v2": 4})
    assert gone >= shifted(first_with(await shop.history(kinds.VIRTUAL_SERVICE), (0, 100))) + DRAIN_DELAY
