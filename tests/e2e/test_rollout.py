"""What only a real API server shows about Rollouts: subresources, evictions, races and Events."""

import asyncio
import time

import pytest

from shared import kinds
from shared.times import timestamp
from tests import manifests
from tests.e2e.rollout_driver import Driver
from tests.rollouts import (
    BETA,
    HANDS_OFF,
    MANAGED,
    PAUSE,
    ROLES,
    canary_patch,
    deployment,
    hashes,
    image_patch,
    of_kind,
    phase,
    route_names,
    version,
    weight,
    with_workload_ref,
)
from tests.waiting import until

pytestmark = pytest.mark.usefixtures("turnout")


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


async def test_a_promotion_with_pods_ready_takes_at_most_three_passes(kube, turnout):
    steps = [{"setCanaryScale": {"replicas": 2}}, weight(25), PAUSE, weight(50), PAUSE]
    shop = await Driver.paused(kube, steps=steps)
    await shop.outlast_the_drain_delay(turnout)
    before = len(shop.passes(turnout))
    await shop.promote()
    await shop.wait("Paused", 4)
    await shop.outlast_the_drain_delay(turnout)
    # The test's own nudges make passes too, but those change nothing.
    busy = [line for line in shop.passes(turnout)[before:] if line["outcome"] == "written"]
    assert await shop.weights() == (50, 50)
    assert 1 <= len(busy) <= 3


async def test_an_autoscaler_can_read_and_set_the_scale(kube):
    objects = manifests.rollout()
    del objects[-1]["spec"]["replicas"]
    shop = await Driver.paused(kube, objects)
    await kube.patch(kinds.ROLLOUT, "shop", {"spec": {"replicas": 5}}, "scale")
    status = await shop.wait_for(lambda status: status.get("HPAReplicas") == 7)
    scale = await kube.call("GET", kinds.ROLLOUT.path(kube.namespace, "shop", "scale"))
    assert scale["status"] == {"replicas": 7, "selector": "app=shop"}
    assert (await shop.sizes(), status["currentStepIndex"]) == ({"v1": 5, "v2": 2}, 1)


async def test_a_restart_evicts_every_older_pod(kube):
    shop = await Driver.healthy(kube, replicas=2)
    old, at = uids(await shop.pods()), timestamp(time.time() + 1)
    await shop.edit({"spec": {"restartAt": at}})
    await shop.wait_for(lambda status: (status.get("restartedAt"), status["phase"]) == (at, "Healthy"))
    assert not old & uids(await shop.pods())
    assert len(await kube.list(kinds.REPLICA_SET)) == 1


async def test_roles_change_on_live_pods_and_each_step_is_an_event(kube):
    async def roles():
        return {(version(pod), pod["metadata"]["labels"].get("role")) for pod in await shop.pods()}

    async def reasons():
        events = await kube.list(kinds.EVENT, fieldSelector="involvedObject.kind=Rollout")
        return [event["reason"].removeprefix("Rollout") for event in events]

    shop = await Driver.paused(kube, replicas=2, **ROLES)
    assert await roles() == {("v1", "stable"), ("v2", "canary")}
    old = uids(await shop.pods())
    await shop.promote()
    await until(roles, {("v1", None), ("v2", "stable")})
    assert old < uids(await shop.pods())
    await until(reasons, ["Updated", "Updated", "StepCompleted", "Paused", "StepCompleted", "Completed"])


async def test_a_workload_ref_takes_over_from_its_deployment_and_follows_it(kube):
    objects = with_workload_ref(manifests.rollout(replicas=2), "old", scaleDown="onsuccess")
    shop = await Driver.healthy(kube, [deployment("old", 2), *objects])
    await kube.wait(kinds.DEPLOYMENT, "old", lambda found: found["spec"]["replicas"], 0)
    source = await kube.patch(kinds.DEPLOYMENT, "old", image_patch("v2"))
    rollout = await shop.wait("Paused")
    generation = rollout["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"]
    assert rollout["status"]["workloadObservedGeneration"] == generation
    assert int(generation) >= source["metadata"]["generation"]
    assert (await shop.weights(), "template" in rollout["spec"]) == ((75, 25), False)


async def test_weights_are_put_back_unless_it_is_hands_off(kube):
    async def reset():
        routes = of_kind(manifests.rollout(), "VirtualService")["spec"]
        await kube.patch(kinds.VIRTUAL_SERVICE, "shop", {"spec": routes})

    shop = await Driver.paused(kube)
    await reset()
    await until(shop.weights, (75, 25))
    await shop.edit({"metadata": {"annotations": {HANDS_OFF: "true"}}})
    await kube.wait_state(kinds.ROLLOUT, "shop", "True", "Annotated", "HandsOff")
    await reset()
    await shop.wait_for(lambda status: status["canary"]["weights"]["canary"]["weight"] == 0)
    assert await shop.weights() == (100, 0)
    await shop.edit({"metadata": {"annotations": {HANDS_OFF: None}}})
    await until(shop.weights, (75, 25))


async def test_another_namespaces_route_is_edited_only_if_it_leads_here(kube, namespaces):
    edge = await namespaces()
    *named, service, rollout = manifests.rollout(
        trafficRouting={"istio": {"virtualService": {"name": f"shop.{edge.namespace}"}}}
    )
    theirs = await edge.create(service)
    await kube.create(*named, rollout)
    shop = Driver(kube)
    assert f'(in namespace "{kube.namespace}")' in (await shop.wait("Degraded"))["status"]["message"]
    assert await edge.get(kinds.VIRTUAL_SERVICE, "shop") == theirs

    for entry in service["spec"]["http"][0]["route"]:
        entry["destination"]["host"] = f"shop.{kube.namespace}.svc.cluster.local"
    await edge.patch(kinds.VIRTUAL_SERVICE, "shop", {"spec": service["spec"]})
    await shop.wait("Healthy")
    await shop.deploy("v2")
    await shop.wait("Paused")
    assert await Driver(edge).weights() == (75, 25)


@pytest.mark.parametrize("over", ["a route", "two Services"])
async def test_of_two_rollouts_made_at_once_one_is_refused(kube, over):
    if over == "a route":
        *named, first = manifests.rollout(replicas=1)
        named.append(manifests.edited(of_kind(named, "DestinationRule"), {"metadata": {"name": "twin"}}))
        change = canary_patch(trafficRouting={"istio": {"destinationRule": {"name": "twin"}}})
    else:
        [first] = manifests.rollout(replicas=1, split=None, stableService="a", canaryService="b")
        named = [manifests.service(name, "shop") for name in "ab"]
        change = canary_patch(stableService="b", canaryService="a")
    await kube.create(*named)
    second = manifests.edited(first, {"metadata": {"name": "twin"}, **change})
    await asyncio.gather(kube.create(first), kube.create(second))

    async def phases():
        return {phase(rollout) for rollout in await kube.list(kinds.ROLLOUT)}

    await until(phases, {"Healthy", "Degraded"})
    loser, winner = sorted(await kube.list(kinds.ROLLOUT), key=phase)
    assert "is managed by Rollout" in loser["status"]["message"]
    [replica_set] = await kube.list(kinds.REPLICA_SET)
    assert replica_set["metadata"]["ownerReferences"][0]["uid"] == winner["metadata"]["uid"]


@pytest.mark.parametrize(
    ("split", "kind"), [("subset", kinds.DESTINATION_RULE), ("host", kinds.SERVICE)], ids=["subset", "host"]
)
async def test_deletion_takes_off_the_hashes_and_the_managed_routes(kube, split, kind):
    shop = await Driver.paused(kube, steps=[BETA, PAUSE], replicas=1, split=split, trafficRouting=MANAGED)
    await kube.delete(kinds.ROLLOUT, "shop")

    async def left():
        return hashes(*await kube.list(kind)), route_names(await shop.virtual_service())

    await until(left, ((None, None), ["main"]))
    for found in [*await kube.list(kind), await shop.virtual_service()]:
        assert not found["metadata"].get("annotations")


async def test_an_abort_works_under_an_invalid_spec(kube):
    shop = await Driver.paused(kube, abortScaleDownDelaySeconds=1)
    await shop.edit(canary_patch(trafficRouting={"istio": {"virtualService": {"name": "typo"}}}))
    await shop.wait("Degraded")
    assert await shop.weights() == (75, 25)
    await shop.command(abort=True)
    await until(shop.sizes, {"v1": 4})
    assert await shop.weights() == (100, 0)


async def test_a_template_that_the_server_refuses_leaves_stable_serving(kube):
    shop = await Driver.healthy(kube, replicas=1)
    await shop.edit(
        {"spec": {"template": {"spec": {"containers": [{"name": "Not_A_Name", "image": "shop:v2"}]}}}}
    )
    message = (await shop.wait("Degraded"))["status"]["message"]
    assert message.startswith("ReplicaSetCreateError")
    assert "containers[0].name" in message
    await shop.edit({"spec": {"replicas": 2}})
    await until(shop.sizes, {"v1": 2})
    await shop.deploy("v1")
    await shop.wait("Healthy")
