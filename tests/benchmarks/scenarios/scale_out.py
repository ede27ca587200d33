"""One copy of the writing functions against four, when the API server is far away."""

from urllib.parse import urlsplit

from infra.local.process import LOOPBACK
from shared.message import PATCH_VIRTUALSERVICE, UPDATE_STATUS
from tests.benchmarks.controllers import SIX_PROCESSES, start_turnout
from tests.benchmarks.scenarios.routes import change_all
from tests.benchmarks.stage import fresh_stage
from tests.benchmarks.workloads.routes import Routes, warm_up

SIZE, RUNS = 100, 1

DELAY = 0.05
# One call at a time caps a copy at 20 calls a second, so that four copies leave two cores half idle.
CONCURRENCY = 1
COPIES = {"one copy": 1, "four copies": 4}
RATES = f"Routes per second, with {1000 * DELAY:.0f} ms added to each call"


async def run(options):
    figures = {RATES: {}, "Cores in use": {}}
    for row, copies in COPIES.items():
        async with fresh_stage(options) as stage:
            await _start(stage, copies)
            await warm_up(stage)
            costs = await change_all(stage, await Routes(stage, "routes", options.size).prepare())
        figures[RATES][row] = {name: options.size / cost.seconds for name, cost in costs.items()}
        figures["Cores in use"][row] = {name: sum(c.cpu.values()) / c.seconds for name, c in costs.items()}
    return figures


async def _start(stage, copies):
    local, concurrency = stage.local, stage.options.concurrency or CONCURRENCY
    port = await stage.serve("delay", urlsplit(local.api_url).port, DELAY)
    kubeconfig = local.kubeconfig_for(
        local.admin_token, local.directory / "far", f"https://{LOOPBACK}:{port}"
    )
    await start_turnout(
        stage,
        [*SIX_PROCESSES, *[PATCH_VIRTUALSERVICE, UPDATE_STATUS] * (copies - 1)],
        "--kinds=route",
        f"--concurrency={concurrency}",
        # Enough to keep four copies of both busy, and too few to wait out a deadline in front of one.
        f"--max-in-flight={32 * concurrency}",
        env={"KUBECONFIG": str(kubeconfig)},
    )


def compare(figures):
    one, four = figures[RATES].values()
    return {"Four copies against one": {"times": {name: four[name] / one[name] for name in one}}}
