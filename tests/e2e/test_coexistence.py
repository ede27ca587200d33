"""Two controllers must never fight: upstream's Leases, `--instance-id` and `--namespace`."""

from contextlib import suppress

import pytest

from shared import kinds
from shared.errors import ApiError
from shared.resources.argo import INSTANCE_LABEL
from tests import manifests
from tests.e2e.pipeline import Pipeline
from tests.faults.proxy import Proxy
from tests.faults.support import create_route, healthy, routed, shift
from tests.waiting import until

ARGO = "argo-rollouts-controller-lock"
KNATIVE = "controller.knative.dev.serving.pkg.reconciler.route.reconciler.00-of-01"


@pytest.fixture
async def rival(namespaces):
    """Makes a Lease of upstream's, which lapsed years ago, and returns what deletes it."""
    elsewhere, made = await namespaces(), []

    async def make(name):
        spec = {
            "holderIdentity": "them",
            "leaseDurationSeconds": 15,
            "renewTime": "2020-01-01T00:00:00.000000Z",
        }
        await elsewhere.create(manifests.manifest(kinds.LEASE.api_version, "Lease", name, spec))
        made.append(name)
        return lambda: elsewhere.delete(kinds.LEASE, name)

    yield make
    for name in made:
        with suppress(ApiError):
            await elsewhere.delete(kinds.LEASE, name)


def written(local, kube):
    """What turnout has tried to write in a namespace."""
    refs = (write.object_ref for write in local.writes())
    return {(ref.resource, ref.name) for ref in refs if ref.namespace == kube.namespace}


def reason(turnout, kind):
    return next((line["reason"] for line in turnout.logs("not serving") if line["kind"] == kind), "")


async def test_argos_lease_keeps_turnout_off_rollouts_until_it_is_deleted(local, kube, rival, tmp_path):
    hand_over = await rival(ARGO)
    await kube.create(*manifests.rollout())
    async with Pipeline(local, tmp_path, ["--kinds=route,rollout"]) as turnout:
        await create_route(kube)
        await routed(kube, 50)
        assert ARGO in reason(turnout, "Rollout") and "delete its Leases" in reason(turnout, "Rollout")
        assert {name for _, name in written(local, kube)} == {"web"}
        await hand_over()
        await healthy(kube)


async def test_knatives_lease_stops_a_running_turnout_until_it_is_deleted(local, kube, rival, tmp_path):
    async with Pipeline(local, tmp_path, ["--kinds=route,rollout"]) as turnout:
        await create_route(kube)
        await routed(kube, 50)
        hand_over = await rival(KNATIVE)
        assert KNATIVE in await until(lambda: reason(turnout, "Route"))
        await shift(kube, 60)
        await kube.create(*manifests.rollout())
        await healthy(kube)
        await routed(kube, 50)
        await hand_over()
        await routed(kube, 60)


async def test_an_instance_serves_only_its_rollouts_while_argo_runs(local, kube, rival, tmp_path):
    await rival(ARGO)
    for name, instance in (("argos", None), ("others", "green"), ("ours", "blue")):
        [rollout] = manifests.rollout(name, split=None)
        await kube.create(manifests.edited(rollout, {"metadata": {"labels": {INSTANCE_LABEL: instance}}}))
    async with Pipeline(local, tmp_path, ["--kinds=rollout", "--instance-id=blue"]) as turnout:
        await healthy(kube, "ours")
        assert {name.split("-")[0].split(".")[0] for _, name in written(local, kube)} == {"ours"}
        assert await kube.get(kinds.LEASE, "turnout-blue", "default")

        await kube.patch(kinds.ROLLOUT, "argos", {"metadata": {"labels": {INSTANCE_LABEL: "blue"}}})
        await healthy(kube, "argos")
        await rival(f"{ARGO}-blue")
        assert f"{ARGO}-blue" in await until(lambda: reason(turnout, "Rollout"))


async def test_a_namespace_confines_every_call(local, kube, namespaces, tmp_path):
    other = await namespaces()
    await other.create(manifests.knative_service(), *manifests.rollout())
    async with Proxy(local, tmp_path) as proxy:
        env = {"KUBECONFIG": str(proxy.kubeconfig)}
        async with Pipeline(local, tmp_path, [f"--namespace={kube.namespace}"], env=env):
            await kube.create(manifests.knative_service(), *manifests.rollout())
            await kube.wait_state(kinds.KNATIVE_SERVICE, "app")
            await healthy(kube)
    assert [path for _, path, _ in proxy.calls if f"/namespaces/{kube.namespace}/" not in path] == []
    assert written(local, other) == set()
    assert ("leases", "turnout") in written(local, kube)
