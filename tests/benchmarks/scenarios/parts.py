"""What one reconcile costs each part, and how soon a new worker helps."""

import asyncio
import signal

from shared.message import FUNCTIONS, RESOLVE_TRAFFIC, SYNC_WORKLOADS, WATCHER
from tests.benchmarks.controllers import SIX_PROCESSES, start_turnout
from tests.benchmarks.figures import milliseconds_each
from tests.benchmarks.stage import fresh_stage, timed
from tests.benchmarks.tracker import WrongResult
from tests.benchmarks.workloads.routes import Routes
from tests.benchmarks.workloads.services import Services

SIZE, RUNS = 1000, 1


async def run(options):
    async with fresh_stage(options) as stage:
        turnout = await start_turnout(stage, SIX_PROCESSES, "--kinds=route")
        routes = await Routes(stage, "routes", options.size).prepare()
        await routes.create()
        routes.next_split()
        cpu = {"an edit": await _per_reconcile(stage, turnout, routes.edit)}
        cpu["a resync"] = await _resync(stage, turnout)
        await routes.confirm()
        starts = {name: await _start(turnout, routes, name) for name in FUNCTIONS if name != SYNC_WORKLOADS}
    # No Route passes through sync-workloads.
    async with fresh_stage(options, pods=True) as stage:
        turnout = await start_turnout(stage, SIX_PROCESSES)
        services = await Services(stage, "services", max(1, options.size // 5)).prepare()
        cpu["a new Service"] = await _per_reconcile(stage, turnout, services.create)
        services.confirm()
        starts[SYNC_WORKLOADS] = await _start_sync_workloads(turnout, services)
    return {
        "CPU per reconcile, ms": cpu,
        "The watcher's ceiling": {
            row: {"reconciles per second per core": 1000 / spent[WATCHER]}
            for row, spent in cpu.items()
            if spent[WATCHER]
        },
        "From a worker's start until a change that waited for it is Ready": {"seconds": starts},
    }


async def _per_reconcile(stage, turnout, work):
    before, cpu = await turnout.settled_reconciles(), stage.cpu()
    await work()
    reconciles = await turnout.settled_reconciles() - before
    return milliseconds_each(stage.cpu_since(cpu), reconciles.total())


async def _resync(stage, turnout):
    """The first function is frozen while a new watcher starts and lists, so that those are not counted."""
    await turnout.stop(WATCHER)
    first = turnout.part(RESOLVE_TRAFFIC).process
    first.send_signal(signal.SIGSTOP)
    await turnout.start_again(WATCHER)
    await turnout.until_serving()
    cpu = stage.cpu()
    first.send_signal(signal.SIGCONT)
    reconciles = await turnout.settled_reconciles(at_least=stage.options.size)
    if reconciles["written"]:
        raise WrongResult(f"A resync wrote: {dict(reconciles)}")
    return milliseconds_each(stage.cpu_since(cpu), reconciles.total())


async def _start(turnout, routes, function):
    await turnout.stop(function)
    routes.next_split()
    await routes.submit_edit(routes.names[:1])

    async def serve():
        await turnout.start_again(function)
        await routes.until_ready(routes.names[:1])

    return await timed(serve())


async def _start_sync_workloads(turnout, services):
    await turnout.stop(SYNC_WORKLOADS)
    return await timed(asyncio.gather(services.create(["late"]), turnout.start_again(SYNC_WORKLOADS)))
