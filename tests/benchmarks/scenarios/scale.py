"""Memory, idle CPU and a clean restart, with SIZE Routes and a fifth as many Rollouts, as six processes."""

import asyncio

import psutil

from shared.message import WATCHER
from tests.benchmarks.controllers import SIX_PROCESSES, start_turnout
from tests.benchmarks.stage import fresh_stage, timed
from tests.benchmarks.workloads.inherited import InheritedRollouts, create_strangers
from tests.benchmarks.workloads.routes import Routes

SIZE, RUNS = 10_000, 1

WRITES_PER_EDIT = 2


async def run(options):
    strangers = max(1, options.size // 2)
    async with fresh_stage(options) as stage:
        rollouts = await InheritedRollouts(stage, "rollouts", max(1, options.size // 5), 1).prepare()
        routes = await Routes(stage, "routes", options.size).prepare()
        turnout = await start_turnout(stage, SIX_PROCESSES, "--kinds=route,rollout")
        await routes.create()
        await rollouts.until_healthy()
        await routes.confirm()
        await turnout.settled_reconciles()
        memory = {"after creating everything": _memory(turnout)}

        crowd = await stage.measure(create_strangers(stage, strangers))
        memory[f"after {strangers:,} Pods of other people"] = _memory(turnout)
        idle = await stage.measure(asyncio.sleep(options.idle_seconds))
        restart = await _restart(stage, turnout, routes, len(routes.names) + len(rollouts.names))
        memory["after a restart"] = _memory(turnout)
    return {
        "Resident memory, MB": memory,
        "CPU, % of a core": {"idle": _load(idle), "while other people's Pods are created": _load(crowd)},
        "A clean restart of all six": {"turnout": restart},
    }


def _memory(turnout):
    return {p.name: psutil.Process(p.process.pid).memory_info().rss / 1e6 for p in turnout.pipeline.parts}


def _load(cost):
    return {name: 100 * cost.cpu[name] / cost.seconds for name in (*SIX_PROCESSES, "NATS")}


async def _restart(stage, turnout, routes, resources):
    writes = await stage.settled_writes()
    await turnout.stop(WATCHER)
    await asyncio.gather(*(turnout.stop(name) for name in SIX_PROCESSES if name != WATCHER))

    async def serve_an_edit():
        for name in SIX_PROCESSES:
            await turnout.start_again(name)
        await turnout.until_serving()
        # The last by name, which a resync in the listed order would reach last.
        await routes.edit(routes.names[-1:])

    routes.next_split()
    serving = await timed(serve_an_edit())
    resync = await timed(turnout.settled_reconciles(at_least=resources))
    written = (await stage.settled_writes() - writes).total()
    return {
        "seconds until a fresh edit is Ready": serving,
        "seconds until all is resynced, to within 2": serving + resync,
        "writes, but for that edit and the Lease": written - WRITES_PER_EDIT,
    }
