"""Routes created, all edited, and all moved by one Configuration change, for each contender."""

from tests.benchmarks.controllers import ONE_PROCESS, SIX_PROCESSES, start_command, start_turnout
from tests.benchmarks.figures import merge, milliseconds_each
from tests.benchmarks.stage import fresh_stage
from tests.benchmarks.workloads.floor import Floor
from tests.benchmarks.workloads.routes import Routes, warm_up

SIZE, RUNS = 500, 3

FLOOR = "floor"
LAYOUTS = {"turnout": ONE_PROCESS, "turnout-six": SIX_PROCESSES}
CONTENDERS = (*LAYOUTS, FLOOR)

RATES, WRITES, LATENCY = "Routes per second", "Writes per Route", "One Route alone, ms"


async def run(options):
    figures = {}
    for contender in options.contenders or (*CONTENDERS, *options.controllers):
        async with fresh_stage(options) as stage:
            merge(figures, await _race(stage, contender))
    return figures


async def _race(stage, contender):
    options, workload, turnout = stage.options, Floor if contender == FLOOR else Routes, None
    if contender in LAYOUTS:
        turnout = await start_turnout(stage, LAYOUTS[contender], "--kinds=route")
    elif contender != FLOOR:
        await start_command(stage, options.controllers[contender])
    await warm_up(stage, workload)
    routes = await workload(stage, "routes", options.size).prepare()
    costs = await change_all(stage, routes)
    latency = await routes.latency(options.samples)
    if turnout:
        await turnout.confirm_traced()
    return {
        RATES: {contender: {name: options.size / cost.seconds for name, cost in costs.items()}},
        WRITES: {contender: {name: cost.writes.total() / options.size for name, cost in costs.items()}},
        LATENCY: {contender: {"edit to Ready": 1000 * latency}},
        "CPU per Route, ms": {
            f"{contender}: {name}": milliseconds_each(cost.cpu, options.size) for name, cost in costs.items()
        },
    }


async def change_all(stage, routes):
    costs = {}
    for name, change in {"create": routes.create, "edit": routes.edit, "move": routes.move}.items():
        if name == "edit":
            routes.next_split()
        costs[name] = await stage.measure(change())
        await routes.confirm()
    return costs


def compare(figures):
    if (floor := figures[RATES].get(FLOOR)) is None:
        return {}
    rows = {}
    for contender, rates in figures[RATES].items():
        rows[contender] = {f"{name}, % of its rate": 100 * rate / floor[name] for name, rate in rates.items()}
        for name, latency in figures[LATENCY][contender].items():
            rows[contender][f"{name}, times its time"] = latency / figures[LATENCY][FLOOR][name]
    return {"Against the floor": rows}
