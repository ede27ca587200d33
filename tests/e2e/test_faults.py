"""One fault at a time, against the running pipeline. tests/faults has them all at once."""

import json
from datetime import datetime
from itertools import pairwise

import msgspec
import nats
import pytest

from functions.watcher.scheduler import FIRST_BACKOFF
from shared import kinds, nesting, settings
from shared.bus import VERSION_HEADER, WORK_STREAM, Bus, subject
from shared.errors import ApiError
from shared.kinds import Key
from shared.masking import without_details
from shared.message import FUNCTIONS, RESOLVE_TRAFFIC, WATCHER
from tests import manifests
from tests.e2e.pipeline import Pipeline
from tests.faults.collector import Collector
from tests.faults.proxy import EMPTY, Proxy, is_watch
from tests.faults.support import create_route, healthy, reconciles, routed, shift
from tests.faults.tokens import Token
from tests.waiting import until

ROUTES = ["--kinds=route", "--log-level=debug"]
ADMISSION = "/apis/admissionregistration.k8s.io/v1"


@pytest.fixture
async def proxy(local, tmp_path):
    async with Proxy(local, tmp_path) as running:
        yield running


@pytest.fixture
async def turnout(local, proxy, tmp_path):
    async with Pipeline(local, tmp_path, ROUTES, env={"KUBECONFIG": str(proxy.kubeconfig)}) as pipeline:
        yield pipeline


@pytest.mark.parametrize("reason", ["malformed", "version"])
async def test_work_whose_message_was_dropped_is_issued_again(local, kube, tmp_path, reason):
    async with (
        Pipeline(local, tmp_path, [*ROUTES, "--deadline=4s"], [WATCHER]) as turnout,
        await nats.connect(turnout.nats.url) as client,
    ):
        await create_route(kube)
        await until(lambda: client.jsm().streams_info())
        queue = await client.jetstream().pull_subscribe_bind(RESOLVE_TRAFFIC, WORK_STREAM)
        [taken] = await queue.fetch(1, timeout=30)
        await taken.ack()
        await turnout.start("all")
        await until(lambda: any(line["part"] == FUNCTIONS[-1] for line in turnout.logs("started")))
        spoiled = {
            "malformed": (taken.data[:-9], taken.headers),
            "version": (taken.data, {VERSION_HEADER: "0"}),
        }[reason]
        await client.publish(subject(RESOLVE_TRAFFIC), spoiled[0], headers=spoiled[1])

        await routed(kube, 50)
        await until(lambda: [line["reason"] for line in turnout.logs("dropped a message")], [reason])
        assert reconciles(turnout, kube)[0]["outcome"] == "late"


async def test_a_resource_that_always_fails_backs_off_and_slows_no_other(turnout, kube, proxy):
    proxy.rule = lambda request: 403 if request.path.endswith("/virtualservices/sick") else None
    for name in ("sick", "web"):
        await create_route(kube, name)
        await routed(kube, 50, name)
    await shift(kube, 60, "sick")

    def failures():
        return [line for line in reconciles(turnout, kube, "sick") if line["outcome"] == "failed"]

    for blue in range(51, 61):
        await shift(kube, blue)
        await routed(kube, blue)
    assert {line["outcome"] for line in reconciles(turnout, kube)} <= {"written", "unchanged", "conflict"}
    await until(lambda: len(failures()) >= 6)
    times = [datetime.fromisoformat(line["timestamp"]).timestamp() for line in failures()]
    for number, (earlier, later) in enumerate(pairwise(times[:6])):
        assert later - earlier > 0.5 * FIRST_BACKOFF * 2**number or number == 0
    sick = await kube.get(kinds.ROUTE, "sick")
    assert "the proxy says 403" in manifests.condition(sick)["message"]
    assert manifests.traffic(sick) == [("blue", 50), ("green", 50)]

    proxy.mend()
    await routed(kube, 60, "sick")


@pytest.mark.parametrize("code", [410, 500])
async def test_a_change_during_a_broken_watch_is_found_by_listing(turnout, kube, proxy, code):
    await create_route(kube)
    await routed(kube, 50)
    proxy.rule = lambda request: code if is_watch(request) else None
    proxy.break_watches(code)
    await shift(kube, 60)
    await routed(kube, 60)
    await kube.delete(kinds.VIRTUAL_SERVICE, "web")
    await kube.wait(kinds.VIRTUAL_SERVICE, "web")


async def test_watches_that_end_at_once_are_no_hot_loop(turnout, proxy):
    times = []

    def rule(request):
        if is_watch(request) and request.path.endswith("/routes"):
            times.append(datetime.now().timestamp())
            return EMPTY
        return None

    proxy.rule = rule
    await until(proxy.break_watches)
    await until(lambda: len(times) >= 6)
    assert times[5] - times[0] > 1


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


async def test_no_object_stops_a_watch_or_a_list(local, namespaces, tmp_path):
    """Each of these is stored by the API server, and is more than a decoder takes."""
    kube = await namespaces()
    async with Pipeline(local, tmp_path, ["--log-level=debug"]) as turnout:
        # Stored as 1 MB, and sent as 6.
        template = manifests.pod_template()
        template["spec"]["containers"][0]["args"] = ["<" * 1_000_000]
        body = {"metadata": {"name": "long"}, "template": template}
        await kube.cluster.request("POST", kinds.POD_TEMPLATE.path(kube.namespace), body)
        for name, depth in (("deep", 1500), ("nearly", 950)):
            step = {"plugin": {"name": "any", "config": msgspec.Raw(nested(depth))}}
            [rollout] = manifests.rollout(name, [step], split=None)
            await kube.cluster.request("POST", kinds.ROLLOUT.path(kube.namespace), rollout)

        for name in ("watched", "listed"):
            await kube.cluster.request(
                "POST",
                kinds.POD_TEMPLATE.path(kube.namespace),
                {"metadata": {"name": name}, "template": manifests.pod_template(name)},
            )
            [rollout] = manifests.rollout(name, split=None)
            reference = {"apiVersion": "v1", "kind": "PodTemplate", "name": name}
            await kube.create(
                manifests.edited(rollout, {"spec": {"template": None, "workloadRef": reference}})
            )
            await healthy(kube, name)
            if name == "watched":
                await turnout.restart()

        document = await kube.cluster.request("GET", kinds.ROLLOUT.path(kube.namespace, "deep"))
        assert manifests.state(json.loads(nesting.cut(document)), "InvalidSpec")[0] == "True"
    await kube.cluster.request("DELETE", kinds.POD_TEMPLATE.path(kube.namespace))


@pytest.fixture
async def quoting_policy(kube):
    """Makes the API server refuse this namespace's workloads, quoting an env value as it does so."""
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE"]}
    validation = {
        "expression": "false",
        "messageExpression": "'no: ' + object.spec.template.spec.containers[0].env[0].value",
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}}}
    specs = {
        "validatingadmissionpolicies": {
            "matchConstraints": {
                "resourceRules": [{**rule, "resources": ["deployments", "replicasets"]}],
                **here,
            },
            "validations": [validation],
        },
        "validatingadmissionpolicybindings": {"policyName": kube.namespace, "validationActions": ["Deny"]},
    }
    for plural, spec in specs.items():
        await kube.call("POST", f"{ADMISSION}/{plural}", {"metadata": {"name": kube.namespace}, "spec": spec})

    async def refusal():
        spec = {
            "selector": {"matchLabels": {"app": "shop"}},
            "template": with_secret(manifests.pod_template()),
        }
        probe = manifests.manifest("apps/v1", "ReplicaSet", "probe", spec)
        try:
            await kube.call("POST", kinds.REPLICA_SET.path(kube.namespace), probe, params={"dryRun": "All"})
        except ApiError as error:
            assert SECRET not in without_details(str(error))
            return f"no: {SECRET}" in str(error)

    await until(refusal)
    yield
    for plural in specs:
        await kube.call("DELETE", f"{ADMISSION}/{plural}/{kube.namespace}")


SECRET = "correct-horse-battery"


def with_secret(template):
    template["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
    return template


async def test_env_values_show_nowhere_even_when_a_refusal_quotes_them(local, kube, quoting_policy, tmp_path):
    async with (
        Collector() as collector,
        Pipeline(local, tmp_path, ["--log-level=debug"], env=collector.env) as turnout,
    ):
        service, [rollout] = manifests.knative_service(), manifests.rollout(split=None)
        for resource in (service, rollout):
            with_secret(resource["spec"]["template"])
            applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(resource)}
            await kube.create(manifests.edited(resource, {"metadata": {"annotations": applied}}))
        for kind, name in ((kinds.KNATIVE_SERVICE, "app"), (kinds.ROLLOUT, "shop")):
            await kube.wait(kind, name, lambda obj: "no: ***" in str(obj.get("status")))

        resources = [(kind, obj) for kind in kinds.RECONCILED for obj in await kube.list(kind)]
        keys = [Key(kind.id, kube.namespace, obj["metadata"]["name"]) for kind, obj in resources]

        async def shown():
            async with Bus(settings.Nats(turnout.nats.url), "test") as bus:
                recordings = [delivery.body for key in keys for delivery in await bus.history(key)]
            return {
                "logs": turnout.output(),
                "spans": str(collector.exports),
                "events": str(await kube.list(kinds.EVENT)),
                "recordings": str(recordings),
                "statuses": str([obj.get("status") for _, obj in resources]),
            }

        async def lacking_the_refusal():
            return [where for where, text in (await shown()).items() if "no: ***" not in text]

        await until(lacking_the_refusal, [])
        assert await turnout.parts[0].stop() == 0
        assert [where for where, text in (await shown()).items() if SECRET in text] == []


async def test_a_collector_that_is_down_stops_neither_the_work_nor_the_exit(local, kube, tmp_path):
    async with Collector() as collector, Pipeline(local, tmp_path, ROUTES, env=collector.env) as turnout:
        collector.down = True
        await create_route(kube)
        await until(lambda: any(line.get("library") for line in turnout.logs()))
        await shift(kube, 60)
        await routed(kube, 60)
        assert await turnout.parts[0].stop() == 0
        assert len(turnout.logs()) == len(turnout.output().splitlines())


async def test_a_rotated_token_is_picked_up(local, kube, tmp_path):
    async with Proxy(local, tmp_path) as proxy:
        token = Token(kube, proxy, tmp_path)
        async with Pipeline(local, tmp_path, ROUTES, env={"KUBECONFIG": str(await token.create(local))}):
            await create_route(kube)
            await routed(kube, 50)
            await token.rotate()
            await shift(kube, 60)
            await routed(kube, 60)
            assert proxy.spoiled
