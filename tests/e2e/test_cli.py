"""`status`, `explain` and the steering commands, run as a user runs them."""

import asyncio
import contextlib
import json

import pytest

from infra.cli import orders
from infra.cli.errors import Refused
from infra.cli.reader import Reader
from infra.local.process import free_port
from shared import kinds
from shared.resources.argo import INSTANCE_LABEL
from tests import manifests as m
from tests.waiting import until

KSVC, ROLLOUT = kinds.KNATIVE_SERVICE, kinds.ROLLOUT
STEPS = ({"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {}})
ROLES = {"canaryMetadata": {"labels": {"role": "canary"}}, "stableMetadata": {"labels": {"role": "stable"}}}
PAUSED = {"stableRS": "a", "currentPodHash": "b", "currentStepIndex": 1, "controllerPause": True}
PAUSED |= {"pauseConditions": [{"reason": "CanaryPauseStep", "startTime": "2024-01-01T00:00:00Z"}]}


@pytest.fixture
def cli(turnout, kube):
    async def run(line, *more, code=0):
        ended, printed = await turnout.cli(*line.split(), *map(str, more), "-n", kube.namespace)
        assert (ended, "Traceback" in printed, "\x1b" in printed) == (code, False, False), printed
        return printed

    return run


def phase(rollout):
    status = rollout.get("status", {})
    current = status.get("observedGeneration") == str(rollout["metadata"]["generation"])
    return current and (status.get("phase"), status.get("currentStepIndex"))


async def set_image(kube, image, kind=ROLLOUT):
    await kube.patch(kind, "shop", {"spec": {"template": m.pod_template("shop", image)}})


async def reader_of(kube, local, path):
    """The kubeconfig of a user who may read this namespace and nothing else, and whose context names it."""
    base = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{kube.namespace}"
    accounts, named = f"/api/v1/namespaces/{kube.namespace}/serviceaccounts", {"metadata": {"name": "reader"}}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    subject = {"kind": "ServiceAccount", "name": "reader", "namespace": kube.namespace}
    await kube.call("POST", accounts, named)
    await kube.call("POST", f"{base}/roles", named | {"rules": rules})
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [subject]}
    await kube.call("POST", f"{base}/rolebindings", named | binding)
    token = (await kube.call("POST", f"{accounts}/reader/token", {"spec": {}}))["status"]["token"]
    local.kubeconfig_for(token, path)
    path.write_text(
        path.read_text().replace("- context:\n", f"- context:\n    namespace: {kube.namespace}\n")
    )
    return path


async def test_a_service_is_followed_down_to_its_pods_error(turnout, kube, local, cli, tmp_path):
    await kube.create(m.knative_service())
    assert "app-00001  ████████████████████  100%  1/1 pods, latest" in await cli("status ksvc/app -w")
    secret = [{"name": "TOKEN", "value": "hidden-unpullable"}]
    await kube.patch(KSVC, "app", {"spec": {"template": m.template("app:hidden-unpullable", env=secret)}})
    assert "ImagePullBackOff" in await cli("status ksvc app -w", code=1)

    printed = await cli("explain ksvc/app --save", saved := tmp_path / "saved.json")
    for said in ('is to go to "app-00002"', 'Pod "app-00002-deployment-', "trigger: ", "resolve-traffic"):
        assert said in printed
    assert "not serving" not in printed
    assert "hidden-unpullable" not in printed + saved.read_text()
    assert json.loads(saved.read_text())["trace_id"].strip("0")
    assert "The decision is the same" in await cli("plan -f", saved)

    kubeconfig = await reader_of(kube, local, tmp_path / "kubeconfig")
    code, printed = await turnout.cli("explain", "ksvc", "app", "--kubeconfig", str(kubeconfig))
    assert code == 0, printed
    assert ("ImagePullBackOff: Back-off pulling" in printed, "You may not read" in printed) == (True, False)

    printed = await cli(f"explain route/app --nats-url nats://127.0.0.1:{free_port()} --save", saved)
    assert ("History is missing" in printed, 'Pod "app-00002-deployment-' in printed) == (True, True)
    assert "The decision is the same" in await cli("plan -f", saved)


async def test_undo_sends_a_services_traffic_back_and_keeps_tags(kube, cli):
    await kube.create(m.knative_service("app", "app:v1", m.to_latest(100, "new")))
    await kube.wait_state(KSVC, "app")
    assert "No other Revision has served it" in await cli("undo ksvc/app", code=1)
    await kube.patch(KSVC, "app", {"spec": {"template": m.template("app:v2")}})
    await kube.wait(KSVC, "app", m.traffic, [("app-00002", 100)])
    assert "latestRevision: true" in await cli("undo ksvc/app")
    service = await kube.wait(KSVC, "app", m.traffic, [("app-00001", 100), ("app-00002", 0)])
    assert service["status"]["traffic"][1]["tag"] == "new"
    listed = await cli("status -w")
    assert [line.split()[:4] for line in listed.splitlines()[-1:]] == [
        ["ksvc/app", "Ready", "app-00001", "100%"]
    ]


async def test_a_rollout_is_steered(kube, local, cli):
    await kube.create(*m.rollout(steps=STEPS, scaleDownDelaySeconds=1, **ROLES))
    await kube.wait(ROLLOUT, "shop", phase, ("Healthy", 4))
    local.kubelet.set(kube.namespace, "shop:v2", "crash=3")
    await set_image(kube, "shop:v2")

    async def explained():
        return "ExitCode3" in await cli("explain ro/shop --last 1")

    await until(explained)
    local.kubelet.set(kube.namespace, "shop:v2", "ready")
    await kube.wait(ROLLOUT, "shop", phase, ("Paused", 1))
    printed = await cli("status ro/shop -w --timeout 500ms", code=3)
    assert ("25%  1/1 pods, revision 2" in printed, "2. pause until promoted  paused" in printed) == (
        True,
        True,
    )

    await cli("promote shop")
    await kube.wait(ROLLOUT, "shop", phase, ("Paused", 3))
    await cli("abort rollout shop")
    assert "RolloutAborted" in await cli("status ro/shop -w", code=1)
    await cli("retry rollout shop")
    await kube.wait(ROLLOUT, "shop", phase, ("Paused", 1))
    await cli("promote ro/shop --full")
    assert "Healthy" in await cli("status ro/shop -w")

    assert "Its revisions are: 2, 1" in await cli("undo shop --to-revision 7", code=1)
    assert "revision 1" in await cli("undo shop")
    template = (await kube.wait(ROLLOUT, "shop", phase, ("Paused", 1)))["spec"]["template"]
    assert (template["metadata"], template["spec"]["containers"][0]["image"]) == (
        {"labels": {"app": "shop"}},
        "shop:v1",
    )
    assert len(await kube.list(kinds.REPLICA_SET)) == 2


async def test_undo_changes_the_workload_that_a_rollout_refers_to(kube, cli):
    rollout = m.rollout(steps=(), replicas=1, split=None)[-1]
    spec = {"replicas": 0, "selector": rollout["spec"]["selector"], "template": m.pod_template()}
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    await kube.create(
        m.manifest("apps/v1", "Deployment", "shop", spec),
        m.edited(rollout, {"spec": {"template": None, "workloadRef": reference}}),
    )
    await kube.wait(ROLLOUT, "shop", phase, ("Healthy", None))
    await set_image(kube, "shop:v2", kinds.DEPLOYMENT)
    assert "revision 2" in await cli("status ro/shop -w")
    await cli("undo ro/shop")
    deployment = await kube.get(kinds.DEPLOYMENT, "shop")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "shop:v1"


async def test_a_rollout_that_nobody_serves(kube, cli):
    """Nothing but the commands writes its status, so this also shows that repeats skip no step."""
    status = {"observedGeneration": "1", "phase": "Healthy", "stableRS": "a", "currentPodHash": "a"}
    patch = {"metadata": {"labels": {INSTANCE_LABEL: "blue"}}, "status": status}
    await kube.create(m.edited(m.rollout(steps=STEPS, split=None)[-1], patch))
    assert "no turnout with that --instance-id is running" in await cli("explain ro/shop")
    await set_image(kube, "shop:v2")
    assert "has not seen its latest spec" in await cli("status ro/shop -w --timeout 500ms", code=3)

    paused = PAUSED | {"observedGeneration": "2", "phase": "Paused", "message": "\x1b[2J[/bold]"}
    await kube.patch(ROLLOUT, "shop", {"status": paused}, "status")
    assert r"\x1b[2J[/bold]" in await cli("status ro")
    await cli("promote shop")
    assert "promoted already" in await cli("promote shop")
    status = (await kube.get(ROLLOUT, "shop"))["status"]
    assert (status["currentStepIndex"], status.get("pauseConditions")) == (1, None)


@pytest.mark.parametrize(
    ("meanwhile", "index"), [({"readyReplicas": 1}, 1), ({"currentStepIndex": 3}, 3)], ids=["pods", "step"]
)
async def test_a_promotion_is_only_for_the_pause_that_it_saw(kube, meanwhile, index):
    patch = {"metadata": {"labels": {INSTANCE_LABEL: "blue"}}, "status": PAUSED | {"observedGeneration": "1"}}
    await kube.create(m.edited(m.rollout(steps=STEPS, split=None)[-1], patch))

    class Overtaken(Reader):
        async def need(self, key):
            found = await super().need(key)
            await kube.patch(ROLLOUT, "shop", {"status": meanwhile}, "status")
            return found

    with pytest.raises(Refused, match="moved on") if index == 3 else contextlib.nullcontext():
        await orders.promote(
            Overtaken(kube.cluster, kube.namespace), kinds.Key(ROLLOUT.id, kube.namespace, "shop"), False
        )
    status = (await kube.get(ROLLOUT, "shop"))["status"]
    assert (status["currentStepIndex"], "pauseConditions" in status) == (index, index == 3)


async def test_explain_says_when_upstream_has_it_or_nobody_leads(turnout, kube, cli):
    await kube.create(*m.rollout(steps=(), replicas=1, split=None))
    await kube.create(
        m.manifest("coordination.k8s.io/v1", "Lease", lock := "argo-rollouts-controller-lock", {})
    )
    try:
        assert "belongs to its upstream controller" in await cli("explain ro/shop")
    finally:
        await kube.delete(kinds.LEASE, lock)
    await asyncio.gather(*(part.stop() for part in turnout.parts))
    try:
        assert "No watcher leads" in await cli("explain ro/shop")
    finally:
        await asyncio.gather(*(part.start() for part in turnout.parts))


@pytest.mark.parametrize(
    ("line", "said"),
    [("explain ksvc/absent", 'There is no Service "absent"'), ("status --context absent", "kubeconfig")],
)
async def test_mistakes_get_a_sentence(cli, line, said):
    assert said in await cli(line, code=1)
