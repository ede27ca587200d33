"""Carrying on from Argo Rollouts: its objects in mid-rollout, and its own manifests."""

import asyncio
import json

import pytest
import yaml

from shared import kinds, templates
from shared.resources import argo
from tests import manifests
from tests.e2e.conftest import DRAIN_DELAY
from tests.e2e.monitor import Monitor
from tests.e2e.rollout_driver import Driver
from tests.manifests import HASH
from tests.rollouts import PAUSE, ROLES, of_kind, phase, reported_weights, weight

pytestmark = pytest.mark.usefixtures("turnout")

CONTAINER = {
    "name": "app",
    "image": "shop:v1",
    "ports": [{"containerPort": 8080}],
    "env": [
        {"name": "EMPTY", "value": ""},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        {
            "name": "RAM",
            "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1024Ki"}},
        },
    ],
    "resources": {"requests": {"cpu": "0.1", "memory": "1024Mi"}, "limits": {"cpu": 2, "memory": "2e9"}},
    "readinessProbe": {"httpGet": {"port": 8080}, "initialDelaySeconds": 0},
    "livenessProbe": {"grpc": {"port": 8081}},
    "startupProbe": {"tcpSocket": {"port": 8080}},
    "lifecycle": {"preStop": {"httpGet": {"port": 8080}}},
    "volumeMounts": [{"name": "v0", "mountPath": "/a", "readOnly": False}],
    "securityContext": {"runAsUser": 0, "capabilities": {}},
}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "0.5Gi"}}}
VOLUMES = [
    {},
    {"emptyDir": {"sizeLimit": "2048Mi"}},
    {"secret": {"secretName": "a"}},
    {"configMap": {"name": "a"}},
    {"hostPath": {"path": "/a"}},
    {"downwardAPI": {"items": [{"path": "a", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
    {"projected": {"sources": [{"serviceAccountToken": {"path": "a"}}]}},
    {"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    {"iscsi": {"targetPortal": "a", "iqn": "iqn.2001-04.com.example:a", "lun": 0}},
    {"rbd": {"monitors": ["a"], "image": "a"}},
    {"azureDisk": {"diskName": "a", "diskURI": "https://a.example/a.vhd"}},
]
RICH = {
    "metadata": {"labels": {"app": "shop"}, "annotations": {}},
    "spec": {
        "serviceAccountName": "default",
        "hostNetwork": False,
        "initContainers": [{"name": "a", "image": "tool"}, {"name": "b", "image": f"tool@sha256:{'0' * 64}"}],
        "containers": [CONTAINER, {"name": "proxy", "image": "proxy:latest", "args": []}],
        "volumes": [{"name": f"v{number}", **volume} for number, volume in enumerate(VOLUMES)],
        "tolerations": [{"operator": "Exists"}],
    },
}


def replica_set(name, template, replicas, **metadata):
    labels = template["metadata"]["labels"]
    selector = {"matchLabels": {key: labels[key] for key in ("app", HASH) if key in labels}}
    spec = {"replicas": replicas, "selector": selector, "template": template}
    return manifests.manifest("apps/v1", "ReplicaSet", name, spec, **metadata)


async def test_a_digest_is_the_same_once_the_server_has_filled_in_its_defaults(kube):
    stored = (await kube.create(replica_set("rich", RICH, 0)))["spec"]["template"]
    assert stored != RICH
    assert templates.digest(stored) == templates.digest(RICH)


STABLE, CANARY = "5d8c7b9f64", "7b6f4d9c85"
THEN = "2024-01-02T03:04:05Z"
ARGOS_STATUS = {
    "stableRS": STABLE,
    "currentPodHash": CANARY,
    "currentStepHash": "849b756fd4",
    "currentStepIndex": 1,
    "controllerPause": True,
    "pauseConditions": [{"reason": "CanaryPauseStep", "startTime": THEN}],
    "phase": "Paused",
    "canary": {"weights": {"stable": {"weight": 90}, "canary": {"weight": 10}}},
    "conditions": [
        {
            "type": "Progressing",
            "status": "Unknown",
            "reason": "RolloutPaused",
            "message": "Rollout is paused",
        }
        | {"lastUpdateTime": THEN, "lastTransitionTime": THEN}
    ],
}


async def lay_out_as_argo_does(kube, split):
    """Paused at 90/10, under an instance label that keeps turnout away."""
    *named, rollout = manifests.rollout(steps=[weight(10), PAUSE], replicas=3, split=split, **ROLES)
    selectors = [obj["spec"]["selector"] for obj in named if obj["kind"] == "Service"]
    if split == "subset":
        selectors = [subset["labels"] for subset in of_kind(named, "DestinationRule")["spec"]["subsets"]]
    selectors[0][HASH], selectors[1][HASH] = STABLE, CANARY
    for obj in named:
        if HASH in json.dumps(obj):
            obj["metadata"]["annotations"] = {argo.MANAGED_BY: "shop"}
    entries = of_kind(named, "VirtualService")["spec"]["http"][0]["route"]
    entries[0]["weight"], entries[1]["weight"] = 90, 10
    rollout["metadata"] |= {"labels": {argo.INSTANCE_LABEL: "argo"}, "annotations": {argo.REVISION: "2"}}
    rollout["spec"]["template"] = manifests.pod_template(image="shop:v2")
    uid = (await kube.create(*named, {**rollout, "status": ARGOS_STATUS}))["metadata"]["uid"]

    owner = {
        "apiVersion": rollout["apiVersion"],
        "kind": "Rollout",
        "name": "shop",
        "uid": uid,
        "controller": True,
    }
    for number, name, role, pods in [("1", STABLE, "stable", 3), ("2", CANARY, "canary", 1)]:
        template = manifests.pod_template(image=f"shop:v{number}")
        template["metadata"]["labels"] |= {HASH: name, "role": role}
        annotations = {argo.REVISION: number, argo.ROLE_METADATA: json.dumps({"labels": {"role": role}})}
        metadata = {
            "labels": {"app": "shop", HASH: name},
            "annotations": annotations,
            "ownerReferences": [owner],
        }
        await kube.create(replica_set(f"shop-{name}", template, pods, **metadata))
        await kube.wait(
            kinds.REPLICA_SET, f"shop-{name}", lambda rs: rs["status"].get("availableReplicas"), pods
        )


@pytest.mark.parametrize("split", ["subset", "host"])
async def test_a_takeover_in_mid_rollout_restarts_no_pod_and_changes_no_weight(kube, turnout, split):
    async def layout():
        laid_out = (
            kinds.POD,
            kinds.REPLICA_SET,
            kinds.VIRTUAL_SERVICE,
            kinds.DESTINATION_RULE,
            kinds.SERVICE,
        )
        return {obj["metadata"]["uid"]: obj["spec"] for kind in laid_out for obj in await kube.list(kind)}

    await lay_out_as_argo_does(kube, split)
    shop, before = Driver(kube), await layout()
    await shop.edit({"metadata": {"labels": None}})
    await shop.wait("Paused", 1)
    await shop.outlast_the_drain_delay(turnout)
    assert await layout() == before
    assert {manifests.weights(found) for found in await shop.history(kinds.VIRTUAL_SERVICE)} == {(90, 10)}
    assert (await shop.get())["status"]["pauseConditions"] == ARGOS_STATUS["pauseConditions"]
    await shop.promote()
    assert (await shop.wait("Healthy"))["status"]["stableRS"] == CANARY


REFUSED = {
    "istio-host-split-experiment-step.yaml": "steps[1].experiment",
    "rollout-bluegreen.yaml": "blueGreen",
}


async def run_manifest(kube, path):
    """Deploy it, update its image, and promote through every pause."""
    objects = list(filter(None, yaml.safe_load_all(path.read_text())))
    await kube.create(*objects)
    rollout = of_kind(objects, "Rollout")
    driver = Driver(kube, rollout["metadata"]["name"])
    first = await kube.wait(kinds.ROLLOUT, driver.name, lambda r: phase(r) in ("Healthy", "Degraded"))
    source = of_kind(objects, "Deployment") if "workloadRef" in rollout["spec"] else rollout
    source["spec"]["template"]["spec"]["containers"][0]["image"] = "app:next"
    kind = kinds.kind_of(source["apiVersion"], source["kind"])
    await kube.patch(kind, source["metadata"]["name"], {"spec": {"template": source["spec"]["template"]}})
    if words := REFUSED.get(path.name):
        assert words in (await driver.wait("Degraded"))["status"]["message"]
        assert len(await kube.list(kinds.REPLICA_SET)) == (phase(first) == "Healthy")
        return

    def at_rest(found):
        status = found["status"]
        updated = status["currentPodHash"] != first["status"]["stableRS"]
        return updated and (status.get("pauseConditions") or phase(found) in ("Healthy", "Degraded"))

    while phase(found := await kube.wait(kinds.ROLLOUT, driver.name, at_rest)) == "Paused":
        steps = rollout["spec"]["strategy"]["canary"]["steps"][: found["status"]["currentStepIndex"]]
        wanted = [step["setWeight"] for step in steps if "setWeight" in step][-1]
        for service in await kube.list(kinds.VIRTUAL_SERVICE):
            for protocol in service["spec"].keys() & {"http", "tls"}:
                written = manifests.weights(service, "primary", protocol)
                assert written == reported_weights(found) == (100 - wanted, wanted)
        await driver.promote()
    assert phase(found) == "Healthy"


async def test_upstreams_manifests_run_to_healthy_or_get_their_refusal(upstream, namespaces):
    if upstream is None:
        pytest.skip("TURNOUT_TEST_CRDS names no folder of upstream files")
    paths, few = sorted((upstream / "argo-rollouts").glob("*.yaml")), asyncio.Semaphore(4)
    assert REFUSED.keys() < {path.name for path in paths}

    async def run(path, kube):
        async with few:
            async with Monitor(kube, DRAIN_DELAY) as monitor:
                await run_manifest(kube, path)
            assert monitor.faults() == []

    results = await asyncio.gather(*[run(path, await namespaces()) for path in paths], return_exceptions=True)
    failures = {path.name: error for path, error in zip(paths, results, strict=True) if error}
    assert not failures, failures
