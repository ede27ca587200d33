"""The fences, the deadline and the retries of a write, on the real API server."""

import time

import pytest

from shared import kinds
from shared.cluster import Cluster
from shared.cluster_writer import ClusterWriter
from shared.errors import ApiError, PastDeadline
from shared.kinds import Key
from shared.writes import Write
from tests import manifests
from tests.faults.proxy import LOST, Proxy

ROUTE = manifests.route("web", manifests.to_revision("one", 100))
POD = manifests.manifest("v1", "Pod", "web", manifests.pod_template()["spec"])
SERVICE = manifests.service("web")
VIRTUAL_SERVICE = manifests.manifest(manifests.ISTIO, "VirtualService", "web", {"hosts": ["web"]})
LABEL = {"metadata": {"labels": {"new": "yes"}}}

WRITES = {
    "patch": ("patch", ROUTE, LABEL),
    "patch of a built-in kind": ("patch", SERVICE, LABEL),
    "status": ("status", ROUTE, {"status": {"url": "http://web"}}),
    "replace": ("replace", VIRTUAL_SERVICE, {"/spec/hosts": ["other"]}),
    "confirm": ("confirm", VIRTUAL_SERVICE, {}),
    "delete": ("delete", VIRTUAL_SERVICE, {}),
    "delete of a built-in kind": ("delete", SERVICE, {}),
    "evict": ("evict", POD, {}),
}


def version(obj):
    return obj and obj["metadata"]["resourceVersion"]


def soon():
    return time.time() + 60


@pytest.fixture
async def kube(namespaces):
    return await namespaces()


@pytest.fixture
async def proxy(local, tmp_path):
    async with Proxy(local, tmp_path) as running:
        yield running


@pytest.fixture
async def writer(proxy):
    async with Cluster(proxy.kubeconfig, agent="tests") as cluster:
        yield ClusterWriter(cluster)


@pytest.fixture
async def write(kube):
    made = await kube.create(SERVICE)
    return Write("patch", Key(kinds.SERVICE.id, kube.namespace, "web"), version(made), LABEL)


async def landed(kube):
    return "labels" in (await kube.get(kinds.SERVICE, "web"))["metadata"]


@pytest.mark.parametrize(("verb", "manifest", "body"), WRITES.values(), ids=WRITES)
async def test_a_write_lands_only_on_the_version_that_it_was_decided_on(kube, writer, verb, manifest, body):
    kind = kinds.kind_of(manifest["apiVersion"], manifest["kind"])
    key, stale = Key(kind.id, kube.namespace, "web"), version(await kube.create(manifest))
    if kind == kinds.POD:
        await kube.wait(kind, "web", lambda pod: manifests.condition(pod).get("status"), "True")
    fresh = version(await kube.patch(kind, "web", {"metadata": {"labels": {"moved": "on"}}}))

    with pytest.raises(ApiError) as refusal:
        await writer.write(Write(verb, key, stale, body), soon())
    assert (refusal.value.status, version(await kube.get(kind, "web"))) == (409, fresh)

    written = await writer.write(Write(verb, key, fresh, body), soon())
    assert written == (version(await kube.get(kind, "web")) or "")
    assert (written == fresh) == (verb == "confirm")


async def test_a_create_never_replaces(kube, writer, write):
    with pytest.raises(ApiError) as refusal:
        await writer.write(Write("create", write.key, "", manifests.edited(SERVICE, LABEL)), soon())
    assert (refusal.value.status, await landed(kube)) == (409, False)


async def test_no_write_starts_past_the_deadline(proxy, writer, write):
    with pytest.raises(PastDeadline):
        await writer.write(write, time.time() - 0.001)
    assert proxy.calls == []


async def test_no_retry_starts_past_the_deadline(kube, proxy, writer, write):
    proxy.rule = lambda request: 429 if len(proxy.calls) == 1 else None
    with pytest.raises(PastDeadline):
        await writer.write(write, time.time() + 0.9)
    assert len(proxy.calls) <= 1 and not await landed(kube)


async def test_the_server_is_told_the_deadline(proxy, writer, write):
    await writer.write(write, time.time() + 30)
    [(_, _, query)] = proxy.calls
    assert 20_000 < int(query["timeout"].removesuffix("ms")) <= 30_000


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_a_passing_fault_is_retried(kube, proxy, writer, write, status):
    proxy.rule = lambda request: status if len(proxy.calls) == 1 else None
    await writer.write(write, soon())
    assert (len(proxy.calls), await landed(kube)) == (2, True)


@pytest.mark.parametrize(("status", "retry_after", "calls"), [(500, 0, 3), (403, 0, 1), (429, 8, 1)])
async def test_a_lasting_fault_is_left_to_the_watcher(proxy, writer, write, status, retry_after, calls):
    proxy.rule, proxy.retry_after = lambda request: status, retry_after
    with pytest.raises(ApiError, match=f"says {status}"):
        await writer.write(write, soon())
    assert len(proxy.calls) == calls


async def test_a_write_whose_reply_was_lost_is_not_applied_twice(kube, proxy, writer, write):
    proxy.rule = lambda request: LOST if len(proxy.calls) == 1 else None
    with pytest.raises(ApiError) as refusal:
        await writer.write(write, soon())
    assert (refusal.value.status, await landed(kube)) == (409, True)
