"""Single edits in one namespace, while another has SIZE changes queued."""

import asyncio
from statistics import median

from tests.benchmarks.controllers import SIX_PROCESSES, start_turnout
from tests.benchmarks.stage import fresh_stage
from tests.benchmarks.workloads.routes import Routes

SIZE, RUNS = 2000, 1


async def run(options):
    async with fresh_stage(options) as stage:
        await start_turnout(stage, SIX_PROCESSES, "--kinds=route")
        busy = await Routes(stage, "busy", options.size).prepare()
        lone = await Routes(stage, "lone", 1).prepare()
        await busy.create()
        await lone.create()
        alone = await lone.latency(options.samples)

        moving, beside = asyncio.create_task(busy.move()), []
        while not moving.done():
            beside.append(await lone.latency(1))
        await moving
        await busy.confirm()
    figures = {"alone": alone, "beside the queue, median": median(beside), "slowest": max(beside)}
    return {"Edit to Ready, ms": {"turnout": {name: 1000 * seconds for name, seconds in figures.items()}}}
