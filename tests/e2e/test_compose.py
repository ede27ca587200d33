"""docker-compose.yml without Docker: each service's own command and environment, as a local process.

Volumes become folders and addresses become loopback ports. A small receiver stands in for Jaeger.
"""

import asyncio
import json
import os
import re
import sys
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from infra.compose.passwords import EXPLAIN
from infra.local import programs
from infra.local.process import LOOPBACK, free_port
from shared import kinds
from shared.bus import Bus
from shared.cluster import Cluster
from shared.kinds import Key
from shared.settings import Nats
from tests import manifests
from tests.e2e.kube import Kube
from tests.e2e.pipeline import clean_environment
from tests.e2e.shipped import PARTS, ROOT, run
from tests.waiting import until

FILE = ROOT / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_bytes())["services"]


async def test_compose_accepts_the_file():
    program = (await asyncio.to_thread(programs.find, "docker-compose"))["docker-compose"]
    printed, warned = await run(program, "--file", FILE, "config", "--format=json")
    assert warned == ""
    services = json.loads(printed)["services"]
    assert set(services) == {"cluster", "nats", "jaeger", *PARTS}
    stages = re.findall(r"^FROM .* AS (\w+)", (ROOT / "infra/Dockerfile").read_text(), re.MULTILINE)
    for name, service in services.items():
        assert service["healthcheck"]["test"], name
        assert all(port["host_ip"] == LOOPBACK for port in service.get("ports", ())), name
        # Either would stop a second copy from starting.
        assert name not in PARTS or not {"ports", "container_name"} & service.keys(), name
        if "build" in service:
            assert service["build"]["target"] in stages
        else:
            assert re.search(r":\d+\.\d+\.\d+", service["image"]), name


class Container:
    def __init__(self, name, folder, ports, copy=0):
        self._service, self._log = SERVICES[name], folder / f"{name}-{copy}.log"
        self._ports = {**ports, "9090": free_port()}
        self._mounts = {"/var/lib/nats": folder / "nats-store"}
        for source, target, *_ in (volume.split(":") for volume in self._service["volumes"]):
            self._mounts[target] = ROOT / source if (ROOT / source).is_file() else folder / source
            if not self._mounts[target].exists():
                self._mounts[target].mkdir()

    def _here(self, text):
        text = re.sub(r"0\.0\.0\.0|(?<=//)(cluster|nats|jaeger)(?=:)", LOOPBACK, text.replace("$$", "$"))
        text = re.sub(r"(?<=[:=])\d{4,5}\b", lambda port: str(self._ports[port[0]]), text)
        return re.sub("|".join(self._mounts), lambda path: str(self._mounts[path[0]]), text)

    async def _spawn(self, command, log):
        path = [Path(sys.executable).parent, programs.find("nats-server")["nats-server"].parent]
        env = {name: self._here(value) for name, value in self._service.get("environment", {}).items()}
        env["PATH"] = os.pathsep.join([*map(str, path), os.environ["PATH"]])
        return await asyncio.create_subprocess_exec(
            *map(self._here, command), env=clean_environment() | env, stdout=log, stderr=log, cwd=ROOT
        )

    async def __aenter__(self):
        with self._log.open("wb") as log:
            command = [*self._service.get("entrypoint", ()), *self._service["command"]]
            self._process = await self._spawn(command, log)
        return self

    async def healthy(self):
        assert self._process.returncode is None, self._log.read_text()
        _, *command = self._service["healthcheck"]["test"]
        if command[0] == "wget":  # It is in the image, and may not be on this machine.
            command = ["python", "-c", f"import urllib.request as r; r.urlopen('{command[-1]}')"]
        if await (await self._spawn(command, asyncio.subprocess.DEVNULL)).wait() == 0:
            return True
        await asyncio.sleep(0.5)  # Checks in a tight loop would slow the start that they wait for.
        return False

    async def __aexit__(self, *_):
        if self._process.returncode is None:
            self._process.terminate()
        await self._process.wait()
        assert not re.search("Traceback|Violation", output := self._log.read_text()), output[-4000:]


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


@pytest.fixture
async def jaeger():
    """Its port, and the spans that it has received by trace, each with its service's name."""
    traces = defaultdict(list)

    async def receive(request):
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                traces[span.trace_id].append((attributes(batch.resource)["service.name"], span))
        return web.Response()

    app, port = web.Application(), free_port()
    app.router.add_post("/v1/traces", receive)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port).start()
    yield port, traces
    await runner.cleanup()


@pytest.fixture
async def up(tmp_path, jaeger):
    """As `docker compose up --wait --scale resolve-traffic=2`. Yields the folder left for the host."""
    ports = {"4318": jaeger[0], **{port: free_port() for port in ("6443", "4222", "8222")}}
    async with AsyncExitStack() as stack:
        for wave in (["cluster"], ["nats"], [*PARTS, "resolve-traffic"]):
            started = [
                await stack.enter_async_context(Container(name, tmp_path, ports, copy))
                for copy, name in enumerate(wave)
            ]
            for container in started:
                await until(container.healthy, timeout=180)
        yield tmp_path / ".compose"


def chain(traces, **wanted):
    """The spans of a finished trace whose root has these attributes, each the child of the one before."""
    for spans in traces.values():
        child_of, found = {span.parent_span_id: (service, span) for service, span in spans}, []
        while link := child_of.get(found[-1][1].span_id if found else b""):
            found.append(link)
        if found and found[-1][1].name == "update-status":
            root = attributes(found[0][1])
            if all(root.get(f"turnout.{name}") == value for name, value in wanted.items()):
                assert len(found) == len(spans)
                return found
    return None


async def test_the_example_gets_ready_and_a_change_is_one_whole_trace(up, jaeger):
    traces = jaeger[1]
    async with Cluster(up / "kubeconfig", agent="tests") as cluster:
        kube = Kube(cluster, "default")
        ready = await kube.wait_state(kinds.KNATIVE_SERVICE, "hello")
        assert ready["status"]["url"] == "http://hello.default.example.com"

        await kube.create(manifests.route("traced", manifests.to_revision("absent", 100)))
        held = await until(lambda: chain(traces, resource="Route default/traced", generation=1))
        assert "absent" in attributes(held[0][1])["turnout.held"]

        traffic = [manifests.to_revision("hello-v1", 100)]
        await kube.patch(kinds.ROUTE, "traced", {"spec": {"traffic": traffic}})
        spans = await until(
            lambda: chain(traces, resource="Route default/traced", generation=2, outcome="written")
        )
        service = await until(lambda: chain(traces, resource="Service default/hello", outcome="written"))

    assert [span.name for _, span in service] == list(PARTS)
    assert [span.name for _, span in spans] == [part for part in PARTS if part != "sync-workloads"]
    for name, span in spans:
        said = attributes(span)
        assert name == f"turnout-{span.name}"
        assert span.kind == (span.SPAN_KIND_PRODUCER if span.name == "watcher" else span.SPAN_KIND_CONSUMER)
        assert (said["turnout.resource"], said["turnout.generation"]) == ("Route default/traced", 2)
    for said in (attributes(span) for _, span in spans[:2]):
        assert "hello-v1" in said["turnout.split.after"]
        assert "hello-v1" not in said["turnout.split.before"]

    assert {path.name: path.stat().st_mode & 0o777 for path in up.iterdir()} == {
        "kubeconfig": 0o600,
        "env": 0o600,
    }
    left = dict(re.findall(r"export (\w+)=(.*)", (up / "env").read_text()))
    login = Nats(left["NATS_URL"], left["TURNOUT_NATS_USER"], left["TURNOUT_NATS_PASSWORD"])
    async with Bus(login, EXPLAIN, patient=False) as bus:
        assert await bus.history(Key(kinds.ROUTE.id, "default", "traced"))
