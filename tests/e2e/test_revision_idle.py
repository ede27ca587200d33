"""Revisions that go idle, and wake."""

from contextlib import suppress

from shared.errors import ApiError
from shared.kinds import CONFIGURATION, DEPLOYMENT, KNATIVE_SERVICE, POD, REVISION
from tests.e2e.services import ever, release, routed, serve, wait_replicas, wait_serving
from tests.manifests import KNATIVE, condition, manifest, state, template, to_revision
from tests.services import READY, V1, V2
from tests.waiting import until

# Going idle then takes two deadlines and the drain delay.
OPTIONS = ("--kinds=service", "--idle-after=1s", "--deadline=3s")


async def test_an_idle_revision_stays_ready_and_wakes_on_its_digest_before_traffic_moves(
    turnout, kube, local
):
    image = f"example.com/{kube.namespace}:v1"
    digest = local.kubelet.image_id(image)
    await kube.create(manifest(KNATIVE, "Configuration", "unrouted", {"template": template()}))
    await serve(kube, template(image))
    await release(kube, template("app:v2"))
    await wait_serving(kube, {V2: 100})

    for name in (V1, "unrouted-00001"):
        await wait_replicas(kube, name, 0)
        idle = await kube.wait_state(REVISION, name, "False", "NoTraffic", "Active")
        assert condition(idle, "Active")["severity"] == "Info"
        assert {state(idle, type) for type in ("Ready", "ContainerHealthy", "ResourcesAvailable")} == {READY}
    assert state(await kube.get(CONFIGURATION, "unrouted")) == READY

    assert local.kubelet.move_tag(image) != digest
    local.kubelet.set(kube.namespace, image, "unready")
    await release(kube, None, to_revision(V1, 100))
    await wait_replicas(kube, V1, 1)
    await kube.wait_state(KNATIVE_SERVICE, "app", "Unknown", "RevisionMissing")
    assert await routed(kube) == {V2: 100}
    local.kubelet.set(kube.namespace, image)
    await wait_serving(kube, {V1: 100})
    (pod,) = await kube.list(POD, labelSelector=f"serving.knative.dev/revision={V1}")
    assert pod["status"]["containerStatuses"][0]["imageID"] == digest
    assert "False" not in await ever(kube)


async def test_a_rollback_just_as_the_pods_are_taken_away(turnout, kube):
    await serve(kube)
    await release(kube, template("app:v2"))
    await wait_serving(kube, {V2: 100})
    await kube.wait(DEPLOYMENT, f"{V1}-deployment", lambda d: d["spec"]["replicas"], 0)
    await release(kube, None, to_revision(V1, 100))
    await wait_serving(kube, {V1: 100})
    assert "False" not in await ever(kube)


async def test_a_build_that_is_running_or_has_failed_keeps_a_revision_unready(turnout, kube, local):
    async def build(status):
        async def written():
            revision = await kube.get(REVISION, V2)
            others = [c for c in revision["status"]["conditions"] if c["type"] != "BuildSucceeded"]
            conditions = [*others, {"type": "BuildSucceeded", "status": status, "reason": "Build"}]
            fence = {"resourceVersion": revision["metadata"]["resourceVersion"]}
            with suppress(ApiError):
                return await kube.patch(
                    REVISION, V2, {"metadata": fence, "status": {"conditions": conditions}}, "status"
                )

        await until(written)

    await serve(kube)
    local.kubelet.set(kube.namespace, "app:v2", "unready")
    await release(kube, template("app:v2"))
    await kube.wait_state(REVISION, V2, "Unknown", "Deploying")
    await build("Unknown")
    local.kubelet.set(kube.namespace, "app:v2")
    assert state(await kube.wait_state(REVISION, V2, type="ContainerHealthy")) == ("Unknown", "Build")
    await build("False")
    await wait_serving(kube, {V1: 100}, ("False", "RevisionFailed"))
    await build("True")
    await wait_serving(kube, {V2: 100})
