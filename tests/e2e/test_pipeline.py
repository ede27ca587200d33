"""The parts as processes: how they start, stop and hand over, and what they show of themselves."""

import asyncio
import signal
import time
from datetime import datetime

import psutil
import pytest

from shared import kinds, settings
from shared.bus import Bus
from shared.message import FUNCTIONS, RESOLVE_TRAFFIC, UPDATE_STATUS, WATCHER
from tests import manifests
from tests.e2e.pipeline import Pipeline
from tests.faults.proxy import HELD, Proxy, is_watch
from tests.faults.support import READY, Port, create_route, healthy, reconciles, routed, shift
from tests.waiting import until

ROUTES = ["--kinds=route", "--log-level=debug"]


@pytest.fixture
async def proxy(local, tmp_path):
    async with Proxy(local, tmp_path) as running:
        yield running


def listening(part):
    connections = psutil.Process(part.process.pid).net_connections()
    return [tuple(each.laddr) for each in connections if each.status == psutil.CONN_LISTEN]


async def holder(kube):
    return (await kube.get(kinds.LEASE, "turnout", "default"))["spec"].get("holderIdentity")


async def test_copies_of_each_part_start_in_any_order_and_nats_last(local, kube, tmp_path):
    async with Pipeline(local, tmp_path, ROUTES, parts=()) as turnout:
        turnout.nats.stop()
        await create_route(kube)
        for name in (*reversed(FUNCTIONS), WATCHER, UPDATE_STATUS, WATCHER, RESOLVE_TRAFFIC):
            await turnout.start(name)
        await until(lambda: all(part.logs("nats error") for part in turnout.parts))
        await turnout.nats.start()
        await routed(kube, 50)
        await until(lambda: turnout.logs("standing by"))
        assert len(turnout.logs("leading")) == 1
        assert [listening(part) for part in turnout.parts] == [[]] * 9

        await shift(kube, 60)
        await routed(kube, 60)
        await until(lambda: reconciles(turnout, kube)[-1]["outcome"], "written")
        trace = reconciles(turnout, kube)[-1]["trace_id"]
        on_the_way = set(FUNCTIONS) - {"sync-workloads"}
        await until(
            lambda: {x.get("part") for x in turnout.logs() if x.get("trace_id") == trace} >= on_the_way
        )
        assert int(trace, 16)
        assert await asyncio.gather(*(part.stop() for part in turnout.parts)) == [0] * 9


async def test_sigterm_while_waiting_for_nats_is_a_clean_exit(local, tmp_path):
    async with Pipeline(local, tmp_path, parts=()) as turnout:
        turnout.nats.stop()
        part = await turnout.start("all")
        await until(lambda: part.logs("nats error"))
        assert await part.stop() == 0


async def test_sigterm_finishes_the_work_in_hand_and_hands_over(local, kube, proxy, tmp_path):
    # This Lease lasts longer than the test waits, so only a release lets the standby in.
    options, env = [*ROUTES, "--deadline=100s"], {"KUBECONFIG": str(proxy.kubeconfig)}
    async with Pipeline(local, tmp_path, options, env=env) as turnout:
        [first] = turnout.parts
        await create_route(kube)
        await routed(kube, 50)
        standby = await turnout.start(WATCHER)
        await until(lambda: standby.logs("standing by"))

        proxy.rule = lambda request: HELD if request.method == "PATCH" and "/web" in request.path else None
        await shift(kube, 60)
        await until(lambda: proxy.spoiled)
        first.process.send_signal(signal.SIGTERM)
        await until(lambda: first.logs("stopping"))
        assert await holder(kube) == first.logs("started")[0]["identity"]
        proxy.gate.set()

        assert await first.process.wait() == 0
        assert manifests.traffic(await kube.get(kinds.ROUTE, "web")) == [("blue", 60), ("green", 40)]
        await until(lambda: standby.logs("serving"))
        await turnout.start("all")
        await shift(kube, 70)
        await routed(kube, 70)


async def test_a_restart_with_nothing_changed_writes_nothing(local, kube, tmp_path):
    options = ["--domain=example.com", "--gateway=istio-system/public", "--log-level=debug"]
    async with Pipeline(local, tmp_path, [*options, "--drain-delay=0.5s"]) as turnout:
        await kube.create(manifests.knative_service("app"), *manifests.rollout("shop"))
        await kube.create(manifests.route("web", manifests.to_configuration("app", 100, "tagged")))
        await kube.create(manifests.route("typo", manifests.to_revision("qyzz", 100)))
        await kube.create(*manifests.rollout("paused", split="host"))
        await healthy(kube, "paused")
        template = manifests.pod_template("paused", "paused:v2")
        await kube.patch(kinds.ROLLOUT, "paused", {"spec": {"template": template}})
        await kube.wait(kinds.ROLLOUT, "paused", lambda rollout: rollout["status"]["phase"], "Paused")
        await kube.wait_state(kinds.KNATIVE_SERVICE, "app")
        await kube.wait_state(kinds.ROUTE, "web")
        await kube.wait_state(kinds.ROUTE, "typo", "False", "RevisionMissing")
        await healthy(kube)
        resources = [(k, obj["metadata"]["name"]) for k in kinds.RECONCILED for obj in await kube.list(k)]

        def looks():
            return [reconciles(turnout, kube, name, kind) for kind, name in resources]

        def writes():
            return [write for write in local.writes() if write.object_ref.namespace == kube.namespace]

        def quiet_for():
            return time.time() - datetime.fromisoformat(writes()[-1].request_received_timestamp).timestamp()

        # A write that waits out the drain delay must not be blamed on the restart.
        await until(lambda: quiet_for() > 3)
        [part] = turnout.parts
        assert await part.stop() == 0
        looked, written = [len(lines) for lines in looks()], writes()
        await part.start()
        await until(lambda: all(len(lines) > count for lines, count in zip(looks(), looked, strict=True)))
        assert await part.stop() == 0
        assert len(resources) == 8 and written
        assert writes()[len(written) :] == []


async def test_nothing_is_published_before_the_caches_are_synced(local, kube, proxy, tmp_path):
    await create_route(kube)
    proxy.rule = lambda request: 429 if request.path.endswith("/revisions") else None
    port, env = Port(), {"KUBECONFIG": str(proxy.kubeconfig)}
    async with Pipeline(local, tmp_path, ROUTES, parts=(), env=env) as turnout:
        await turnout.start("all", port.option)
        await until(port.readiness, (503, "watcher: the proxy says 429\n"))
        spoiled = proxy.spoiled
        await until(lambda: proxy.spoiled > spoiled + 1)
        assert await port.metric("turnout_queue_depth", queue=RESOLVE_TRAFFIC) == 0
        assert turnout.logs("reconciled") == []
        proxy.mend()
        await routed(kube, 50)
    assert not any(
        manifests.condition(route, "TrafficDropped") for route in kube.monitor.history(kinds.ROUTE)
    )


async def test_readiness_says_what_is_missing_and_liveness_holds_meanwhile(local, proxy, tmp_path):
    worker, watcher, env = Port(), Port(), {"KUBECONFIG": str(proxy.kubeconfig)}
    async with Pipeline(local, tmp_path, ROUTES, parts=(), env=env) as turnout:
        part = await turnout.start(RESOLVE_TRAFFIC, worker.option)
        await until(
            worker.readiness, (503, "resolve-traffic: its queue does not answer; the watcher makes it\n")
        )
        assert listening(part) == [("127.0.0.1", worker.number)]
        await turnout.start(WATCHER, watcher.option)
        await until(worker.readiness, READY)
        await until(watcher.readiness, READY)

        turnout.nats.stop()
        await until(worker.readiness, (503, "resolve-traffic: not connected to NATS\n"))
        await until(watcher.readiness, (503, "watcher: not connected to NATS\n"))
        await until(lambda: worker.get("/healthz"), (200, "alive\n"))
        await turnout.nats.start()
        await until(worker.readiness, READY)
        await until(watcher.readiness, READY)

        proxy.rule = lambda request: 403 if is_watch(request) else None
        proxy.break_watches()
        await until(watcher.readiness, (503, "watcher: the proxy says 403\n"))
        proxy.mend()
        await until(watcher.readiness, READY)

        code, printed = await turnout.cli("run", RESOLVE_TRAFFIC, worker.option)
        assert (code, printed.startswith(f"error: Cannot listen on {worker.number}")) == (1, True)


async def test_metrics_move(local, kube, tmp_path):
    port = Port()
    async with Pipeline(local, tmp_path, [*ROUTES, port.option]) as turnout:
        counters = [
            ("turnout_reconciles_total", {"kind": "routes", "outcome": "written"}),
            ("turnout_function_messages_total", {"function": UPDATE_STATUS, "outcome": "written"}),
            ("turnout_function_seconds_count", {"function": RESOLVE_TRAFFIC}),
        ]
        assert [await port.metric(name, **labels) for name, labels in counters] == [0, 0, 0]
        await create_route(kube)
        await kube.create(manifests.revision("late", "Unknown"))
        await kube.create(manifests.route("held", manifests.to_revision("late", 100)))
        await routed(kube, 50)
        await until(lambda: port.metric("turnout_held_resources", kind="routes"), 1)
        assert all([await port.metric(name, **labels) for name, labels in counters])
        assert await port.metric("turnout_change_to_applied_seconds_count", kind="routes")
        assert await port.metric("turnout_leader") == 1
        assert await port.metric("turnout_serving", kind="routes") == 1
        assert await port.metric("turnout_serving", kind="rollouts") == 0

        async with Bus(settings.Nats(turnout.nats.url), "test") as bus:
            await bus.publish("turnout.done", b"{", {})
        await until(
            lambda: port.metric("turnout_dropped_messages_total", function=WATCHER, reason="malformed"), 1
        )
