"""Starting what is measured: turnout, with its traces exported, or any other controller."""

import asyncio
import os
import shlex
from collections import Counter

import aiohttp

from infra.local.process import LOOPBACK, free_port
from shared.message import FUNCTIONS, WATCHER
from tests.benchmarks.stage import DOMAIN, GATEWAY, local_gateway, samples
from tests.benchmarks.tracker import STALL_SECONDS, WrongResult
from tests.e2e.pipeline import Pipeline

ONE_PROCESS = ("all",)
SIX_PROCESSES = (WATCHER, *FUNCTIONS)


async def _get(url):
    async with aiohttp.request("GET", url, raise_for_status=True) as reply:
        return await reply.text()


class Turnout:
    """Use through `start_turnout`."""

    def __init__(self, stage, pipeline, sink):
        self._stage, self.pipeline, self._sink = stage, pipeline, sink
        self._address = f"{LOOPBACK}:{free_port()}"

    def part(self, name):
        return next(part for part in self.pipeline.parts if part.name == name)

    async def add(self, name):
        listen = [f"--listen={self._address}"] if name in (WATCHER, *ONE_PROCESS) else []
        await self.pipeline.start(name, *listen)
        self._meter(name)

    async def start_again(self, name):
        await self.part(name).start()
        self._meter(name)

    def _meter(self, name):
        pids = [part.process.pid for part in self.pipeline.parts if part.name == name]
        self._stage.meter("turnout" if name in ONE_PROCESS else name, *pids)

    async def stop(self, name):
        if code := await self.part(name).stop():
            raise WrongResult(f"{name} exited with {code}:\n{self.part(name).output()[-2000:]}")

    async def until_serving(self):
        """Until the watcher has listed everything, and every part has logged its start."""
        async with asyncio.timeout(STALL_SECONDS):
            while not (all(part.output() for part in self.pipeline.parts) and await self._serving()):
                if any(part.process.returncode is not None for part in self.pipeline.parts):
                    raise WrongResult(f"turnout exited:\n{self.pipeline.output()[-2000:]}")
                await asyncio.sleep(0.1)

    async def _serving(self):
        try:
            return any(sample.value for sample in await self._metric("turnout_serving"))
        except aiohttp.ClientConnectionError:
            return False

    async def _metric(self, name):
        return samples(await _get(f"http://{self._address}/metrics"), name)

    async def reconciles(self):
        """Since the watcher started, by outcome."""
        counts = Counter()
        for sample in await self._metric("turnout_reconciles_total"):
            counts[sample.labels["outcome"]] += int(sample.value)
        return counts

    async def settled_reconciles(self, at_least=0):
        """Wait until there have been that many and they have ceased. Asking costs CPU, so it asks seldom."""
        earlier, counts = None, await self.reconciles()
        async with asyncio.timeout(10 * STALL_SECONDS):
            while counts != earlier or counts.total() < at_least:
                await asyncio.sleep(1)
                earlier, counts = counts, await self.reconciles()
        return counts

    async def confirm_traced(self):
        """Spans leave in batches, so the first may take a moment."""
        for _ in range(10 * STALL_SECONDS):
            if int(await _get(f"{self._sink}/received")):
                return
            await asyncio.sleep(0.1)
        raise WrongResult("turnout exported no traces")


async def start_turnout(stage, parts, *arguments, env=None):
    options = stage.options
    chosen = {
        "local-gateway": local_gateway(options),
        "concurrency": options.concurrency,
        "max-in-flight": options.max_in_flight,
    }
    arguments = [
        f"--domain={DOMAIN}",
        f"--gateway={GATEWAY}",
        *arguments,
        *(f"--{name}={value}" for name, value in chosen.items() if value),
        *options.turnout_options,
    ]
    sink = f"http://{LOOPBACK}:{await stage.serve('sink')}"
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": sink, **(env or {})}
    pipeline = await stage.stack.enter_async_context(
        Pipeline(stage.local, stage.local.directory, arguments, parts=(), env=env)
    )
    stage.meter("NATS", pipeline.nats.process.pid)
    turnout = Turnout(stage, pipeline, sink)
    for name in parts:
        await turnout.add(name)
    await turnout.until_serving()
    return turnout


async def start_command(stage, command):
    """Start another controller. Only a first Route that turns Ready can tell that it is serving."""
    log_file = stage.local.directory / "controller.log"
    with log_file.open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *shlex.split(command), env=os.environ | stage.local.env, stdout=log, stderr=log
        )

    async def stop():
        if process.returncode is None:
            process.terminate()
            await process.wait()

    async def fail_if_it_exits():
        code = await process.wait()
        raise WrongResult(f"{command} exited with {code}:\n{log_file.read_text()[-2000:]}")

    stage.stack.push_async_callback(stop)
    stage.background(fail_if_it_exits())
    stage.meter("controller", process.pid)
