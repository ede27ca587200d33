"""infra/deploy on a real API server. Its pods are admitted and simulated; no container runs."""

import base64
import itertools
import os
import re

import msgspec
import pytest
import yaml

from functions.watcher.gather import watched
from infra.local import programs
from infra.local.process import LOOPBACK, Process, free_port
from infra.pipeline import PURE
from shared import kinds
from shared.bus import WORK_STREAM, Bus
from shared.message import FUNCTIONS, WATCHER
from shared.settings import Nats, Policy
from tests import manifests
from tests.e2e.kube import Kube
from tests.e2e.roles import ConfinedPipeline
from tests.e2e.shipped import (
    DEPLOY,
    PARTS,
    ROOT,
    install_roles,
    kubectl,
    kubectl_environment,
    overlay,
    render,
    run,
)
from tests.waiting import until

HOME = "turnout-system"


def of_kind(objects, kind):
    return {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] == kind}


async def prepare(local):
    path = f"{programs.find('kubectl')['kubectl'].parent}:{os.environ['PATH']}"
    await run(DEPLOY / "prepare.sh", env=kubectl_environment(local) | {"PATH": path})


async def secrets(cluster):
    listed = msgspec.json.decode(await cluster.request("GET", f"/api/v1/namespaces/{HOME}/secrets"))
    return {
        secret["metadata"]["name"]: {k: base64.b64decode(v).decode() for k, v in secret["data"].items()}
        for secret in listed["items"]
    }


@pytest.fixture(scope="module")
async def base(local):
    return await render(local, DEPLOY)


@pytest.fixture(scope="module")
async def installed(local, cluster, base):
    """The base, with its cluster-wide names changed, since the harness may be using them."""
    await prepare(local)
    own = yaml.safe_load(yaml.safe_dump(base))
    for obj in (obj for obj in own if obj["kind"].startswith("ClusterRole")):
        for named in (obj["metadata"], obj.get("roleRef", {"name": ""})):
            named["name"] += "-installed"
    text = yaml.safe_dump_all(own)
    _, warned = await kubectl(local, "apply", "--validate=strict", "--filename=-", stdin=text)
    assert "Warning" not in warned
    yield Kube(cluster, HOME)
    await kubectl(local, "delete", "--wait=false", "--filename=-", stdin=text)


async def test_every_pod_is_admitted_as_restricted(installed):
    namespace = await installed.get(kinds.NAMESPACE, HOME)
    assert namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    for name, copies in {"nats": 1, **dict.fromkeys(PARTS, 2)}.items():
        await installed.wait(
            kinds.DEPLOYMENT, f"turnout-{name}", lambda obj: obj["status"].get("readyReplicas", 0), copies
        )


def test_uninstalling_deletes_only_what_is_turnouts(base):
    assert {obj["kind"] for obj in base} == {
        *("Deployment", "Service", "ConfigMap", "NetworkPolicy", "PodDisruptionBudget"),
        *("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
    }
    assert all(obj["metadata"]["name"].startswith("turnout") for obj in base)


async def test_preparing_again_keeps_the_secrets(local, cluster, installed):
    before = await secrets(cluster)
    await prepare(local)
    assert await secrets(cluster) == before
    assert len(set(before["turnout-nats-passwords"].values())) == 7


async def test_each_part_logs_in_to_nats_as_its_deployment_says(cluster, base, installed, tmp_path):
    """The server gets its Deployment's own flags, and the passwords and the certificate of prepare.sh."""
    made, deployments, port = await secrets(cluster), of_kind(base, "Deployment"), free_port()
    for name, text in {**made["turnout-nats-tls"], "nats.conf": (DEPLOY / "nats.conf").read_text()}.items():
        (tmp_path / name).write_text(text)
    [nats] = deployments["turnout-nats"]["spec"]["template"]["spec"]["containers"]
    flags = " ".join(nats["args"]).replace("0.0.0.0", LOOPBACK)
    flags = re.sub("=(4222|8222)", lambda found: f"={port if found[1] == '4222' else free_port()}", flags)
    flags = re.sub("/etc/nats(-tls)?|/var/lib/nats", str(tmp_path), flags)
    passwords = made[nats["envFrom"][0]["secretRef"]["name"]]
    server = Process(programs.find("nats-server")["nats-server"], flags.split(), tmp_path / "log", passwords)
    server.start()
    try:
        await until(lambda: server.check() or "Server is ready" in server.output())
        for part in PARTS:
            pod = deployments[f"turnout-{part}"]["spec"]["template"]
            [container] = pod["spec"]["containers"]
            env = {entry["name"]: entry["valueFrom"] for entry in container["env"]}
            user = pod["metadata"]["labels"][env["TURNOUT_NATS_USER"]["fieldRef"]["fieldPath"].split("'")[1]]
            secret = env["TURNOUT_NATS_PASSWORD"]["secretKeyRef"]
            assert container["args"] == ["run", user]
            password, authority = made[secret["name"]][secret["key"]], str(tmp_path / "ca.crt")
            async with Bus(Nats(f"tls://{LOOPBACK}:{port}", user, password, authority), part, False) as bus:
                assert bus.connected
    finally:
        server.stop()


async def may(cluster, part, verb, group, resource, namespace="shop", home=HOME):
    resource, _, subresource = resource.partition("/")
    what = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {
        "user": f"system:serviceaccount:{home}:turnout-{part}",
        "resourceAttributes": {**what, "namespace": namespace},
    }
    reply = await cluster.request(
        "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec}
    )
    return msgspec.json.decode(reply)["status"]["allowed"]


def granted(base, part):
    """Each (verb, group, resource) that a part has in all namespaces."""
    roles = of_kind(base, "ClusterRole")
    return {
        grant
        for binding in of_kind(base, "ClusterRoleBinding").values()
        if f"turnout-{part}" in [subject["name"] for subject in binding["subjects"]]
        for rule in roles[binding["roleRef"]["name"]]["rules"]
        for grant in itertools.product(rule["verbs"], rule["apiGroups"], rule["resources"])
    }


def test_the_watcher_reads_just_what_it_watches_and_the_writers_read_nothing(base):
    needed = {(kind.group, kind.plural) for kind in watched(Policy(gateway="istio-system/public"))}
    grants = granted(base, WATCHER)
    for verb in ("list", "watch"):
        assert {grant[1:] for grant in grants if grant[0] == verb} == needed
    assert {grant[0] for grant in grants} == {"get", "list", "watch"}
    for function in FUNCTIONS:
        assert {grant[0] for grant in granted(base, function)} <= {"create", "patch", "update", "delete"}


def test_the_pure_functions_have_no_token_and_no_role(base):
    accounts = of_kind(base, "ServiceAccount")
    bound = {subject["name"] for obj in base for subject in obj.get("subjects", ())}
    for part in PARTS:
        pod = of_kind(base, "Deployment")[f"turnout-{part}"]["spec"]["template"]["spec"]
        name = pod["serviceAccountName"]
        has_token = pod.get("automountServiceAccountToken", accounts[name]["automountServiceAccountToken"])
        assert has_token == (name in bound) == (part not in PURE), part


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "who"),
    [
        ("get", "", "secrets", HOME, []),
        ("list", "", "secrets", "", []),
        ("delete", "apps", "deployments", "shop", []),
        ("delete", "", "pods", "shop", []),
        ("patch", "coordination.k8s.io", "leases", "knative-serving", []),
        ("patch", "coordination.k8s.io", "leases", HOME, ["watcher"]),
        ("patch", "networking.istio.io", "virtualservices", "shop", ["patch-virtualservice"]),
        ("update", "serving.knative.dev", "routes/finalizers", "shop", ["patch-virtualservice"]),
        ("update", "argoproj.io", "rollouts/finalizers", "shop", ["sync-workloads"]),
        ("create", "", "pods/eviction", "shop", ["sync-workloads"]),
        ("patch", "argoproj.io", "rollouts/status", "shop", ["update-status"]),
        ("create", "", "events", "shop", ["update-status"]),
    ],
)
async def test_who_may(cluster, installed, verb, group, resource, namespace, who):
    assert [part for part in PARTS if await may(cluster, part, verb, group, resource, namespace)] == who


async def test_one_namespace_serves_with_roles_alone(local, cluster, kube, tmp_path):
    home = kube.namespace
    objects = await render(local, overlay(tmp_path / "overlay", home, "one-namespace"))
    assert {obj["metadata"].get("namespace") for obj in objects} == {home}
    watcher = of_kind(objects, "Deployment")["turnout-watcher"]["spec"]["template"]["spec"]["containers"][0]
    confinement = {
        "name": "TURNOUT_NAMESPACE",
        "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}},
    }
    assert confinement in watcher["env"]

    kubeconfigs = await install_roles(local, cluster, tmp_path / "overlay", home, "one-namespace")
    assert not await may(cluster, WATCHER, "list", "", "services", "default", home)
    options = [f"--namespace={home}", "--domain=example.com", "--gateway=istio-system/public"]
    async with ConfinedPipeline(local, tmp_path, options, kubeconfigs) as pipeline:
        await kube.create(manifests.knative_service(), *manifests.rollout())
        await kube.wait_state(kinds.KNATIVE_SERVICE, "app")
        await kube.wait(kinds.ROLLOUT, "shop", lambda obj: obj.get("status", {}).get("phase"), "Healthy")
        assert pipeline.refusals() == []


async def test_a_refused_write_fails_a_confined_run(local, cluster, namespaces, tmp_path):
    kube = await namespaces()
    kubeconfigs = await install_roles(local, cluster, tmp_path / "overlay", kube.namespace, "one-namespace")
    kubeconfigs["update-status"] = kubeconfigs[WATCHER]
    with pytest.raises(AssertionError, match="routes/status"):
        async with ConfinedPipeline(local, tmp_path, [f"--namespace={kube.namespace}"], kubeconfigs) as run:
            await kube.create(manifests.route("app", manifests.to_revision("absent", 100)))
            await until(run.refusals)


async def test_keda_and_alerts_join_the_base(local, tmp_path):
    objects = await render(local, overlay(tmp_path, HOME, "keda", "alerts"))
    deployments, scalers = of_kind(objects, "Deployment"), of_kind(objects, "ScaledObject")
    assert {name for name, obj in deployments.items() if "replicas" not in obj["spec"]} == set(scalers)
    for function in FUNCTIONS:
        spec = scalers[f"turnout-{function}"]["spec"]
        lag = spec["triggers"][0]["metadata"]
        assert (spec["scaleTargetRef"]["name"], lag["stream"], lag["consumer"]) == (
            f"turnout-{function}",
            WORK_STREAM,
            function,
        )
        [container] = deployments[f"turnout-{function}"]["spec"]["template"]["spec"]["containers"]
        assert container["image"] == "example.com/turnout:1"
        settings = of_kind(objects, "ConfigMap")[container["envFrom"][0]["configMapRef"]["name"]]["data"]
        assert int(settings["TURNOUT_MAX_IN_FLIGHT"]) >= spec["maxReplicaCount"] * int(lag["lagThreshold"])
    assert {"PodMonitor", "PrometheusRule"} <= {obj["kind"] for obj in objects}


async def test_the_gateways_are_accepted(local, cluster):
    printed, _ = await kubectl(local, "apply", "--dry-run=server", "--kustomize", DEPLOY / "gateways")
    assert printed.count("created") == 3


@pytest.mark.parametrize("confined", [False, True])
async def test_the_overlays_in_the_docs_render(local, tmp_path, confined):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)
    text = "".join(blocks[: 1 + confined]).replace("../infra/deploy", os.path.relpath(DEPLOY, tmp_path))
    (tmp_path / "kustomization.yaml").write_text(text)
    objects = await render(local, tmp_path)
    watcher = of_kind(objects, "Deployment")["turnout-watcher"]
    [container] = watcher["spec"]["template"]["spec"]["containers"]
    settings = of_kind(objects, "ConfigMap")[container["envFrom"][0]["configMapRef"]["name"]]["data"]
    assert {"TURNOUT_DOMAIN", "NATS_URL"} <= settings.keys()
    assert container["image"] == "registry.example.com/turnout:0.1.0"
    assert watcher["metadata"]["namespace"] == ("shop" if confined else HOME)
    assert bool(of_kind(objects, "ClusterRole")) != confined
