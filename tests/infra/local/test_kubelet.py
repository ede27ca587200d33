import os
import subprocess
import sys
import time

import pytest

from infra.local.kubelet import AGENT
from infra.local.pod_status import ANNOTATION, is_ready
from infra.local.servers import LocalCluster
from shared.cluster import Cluster
from shared.kinds import DEPLOYMENT, POD
from tests.infra.local.support import Api, eventually


def container(pod):
    return pod["status"]["containerStatuses"][0]


def summary(pod):
    """The phase, and the most specific reason for not being ready."""
    status = pod["status"]
    waiting = [c["state"]["waiting"] for c in status.get("containerStatuses", ()) if "waiting" in c["state"]]
    reasons = [item["reason"] for item in waiting + status["conditions"] if "reason" in item]
    return status["phase"], next(iter(reasons), "")


CASES = {
    "ready by default": ("app:v1", None, ("Running", "")),
    "unready": ("app:unready", None, ("Running", "ContainersNotReady")),
    "crash": ("app:v2-crash", None, ("Running", "CrashLoopBackOff")),
    "unpullable": ("app:unpullable", None, ("Pending", "ImagePullBackOff")),
    "unschedulable": ("app:v1", "unschedulable", ("Pending", "Unschedulable")),
    "the annotation wins": ("app:crash", "ready", ("Running", "")),
    "a mistyped annotation is never ready": ("app:v1", "carsh", ("Running", "ContainersNotReady")),
}


@pytest.mark.parametrize(("image", "asks", "want"), CASES.values(), ids=CASES)
async def test_a_pod_behaves_as_asked_in_one_write(dev_cluster, api, image, asks, want):
    await api.create_pod("subject", image, asks)
    assert summary(await api.pod("subject", until=bool)) == want

    # By the time a later pod is served, the kubelet has seen the echo of its write.
    await api.create_pod("later")

    async def written():
        names = [
            w.object_ref.name for w in dev_cluster.writes(AGENT) if w.object_ref.namespace == api.namespace
        ]
        return "later" in names and names

    assert (await eventually(written)).count("subject") == 1


async def test_a_slow_pod_turns_ready_after_its_delay(api):
    started = time.monotonic()
    await api.create_pod("a", asks="slow=0.5")
    await api.pod("a")
    assert time.monotonic() - started >= 0.5


async def test_a_pod_that_recovers_remembers_its_crash(api):
    await api.create_pod("a", asks="crash=137")
    await api.pod("a", until=bool)
    await api.call("PATCH", POD, "a", {"metadata": {"annotations": {ANNOTATION: "ready"}}})
    report = container(await api.pod("a"))
    assert (report["lastState"]["terminated"]["exitCode"], report["restartCount"]) == (137, 1)
    assert list(report["state"]) == ["running"]


async def test_a_limit_keeps_ready_pods_and_passes_on_their_places(dev_cluster, api):
    dev_cluster.kubelet.set(api.namespace, "app:v1", "unready")
    await api.create_deployment(4)
    await api.ready_pods(0, 4)
    dev_cluster.kubelet.set(api.namespace, "app:v1", "ready", limit=1)
    first = await api.ready_pods(1, 4)
    dev_cluster.kubelet.set(api.namespace, "app:v1", "ready", limit=2)
    assert first < await api.ready_pods(2, 4)
    await api.call("DELETE", POD, first.pop())
    await api.ready_pods(2, 4)
    dev_cluster.kubelet.set(api.namespace, "app:v1", "ready")

    async def available():
        return (await api.call("GET", DEPLOYMENT, "web"))["status"].get("availableReplicas") == 4

    await eventually(available)


async def test_a_moved_tag_changes_only_new_pods_that_use_the_tag(dev_cluster, api):
    await api.create_pod("old", "moving:v1")
    before = container(await api.pod("old"))["imageID"]
    after = dev_cluster.kubelet.move_tag("moving:v1")
    await api.create_pod("new", "moving:v1")
    await api.create_pod("pinned", before)
    await api.ready_pods(3, 3)
    # The rule also reaches the pod that names the image by digest.
    dev_cluster.kubelet.set(api.namespace, "moving:v1", "unready")
    await api.ready_pods(0, 3)
    pods = [await api.pod(name, until=bool) for name in ("old", "new", "pinned")]
    assert [container(pod)["imageID"] for pod in pods] == [before, after, before]
    assert before != after


@pytest.mark.parametrize("spec", [{}, {"nodeName": "somewhere"}], ids=["unbound", "bound"])
async def test_an_evicted_pod_goes(api, spec):
    await api.create_pod("a", **spec)
    await api.pod("a")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}}
    await api.call("POST", POD, "a", eviction, "eviction")
    await api.ready_pods(0, 0)


async def test_it_outlives_the_api_server(dev_cluster, api):
    await api.create_pod("before")
    await api.pod("before")
    dev_cluster.kubelet.set(api.namespace, "app:v1", "crash")
    await dev_cluster.restart_api_server()
    await api.create_pod("after", "app:v2")
    await api.pod("after")
    await api.pod("before", until=lambda pod: not is_ready(pod))


async def test_it_runs_alone(tmp_path):
    async with (
        LocalCluster(tmp_path, controllers=False, kubelet=False, nats=False) as local,
        Cluster(local.kubeconfig) as cluster,
    ):
        api = Api(cluster)
        await api.create_namespace()
        await api.create_pod("a")
        with subprocess.Popen(
            [sys.executable, "-m", "infra.local.kubelet"], env=os.environ | local.env
        ) as alone:
            try:
                await api.pod("a")
            finally:
                alone.terminate()
        assert alone.returncode == 0
