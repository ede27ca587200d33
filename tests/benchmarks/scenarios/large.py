"""One change to a large input, beside the small case: a Route's weights, a Service's image, a promotion."""

from tests.benchmarks.controllers import ONE_PROCESS, start_turnout
from tests.benchmarks.figures import milliseconds_each
from tests.benchmarks.stage import fresh_stage
from tests.benchmarks.workloads import inputs
from tests.benchmarks.workloads.rollouts import SHORT_DRAIN

SIZE, RUNS = 1, 1


async def run(options):
    times, cpu = {}, {}
    for kinds, makers in inputs.BY_KINDS.items():
        async with fresh_stage(options, pods=kinds != "route") as stage:
            await start_turnout(stage, ONE_PROCESS, f"--kinds={kinds}", SHORT_DRAIN)
            for make in makers:
                for name, case in (await make(stage)).items():
                    await stage.settled_writes()
                    before = stage.cpu()
                    times[name] = {"ms": 1000 * await case.latency(options.samples)}
                    cpu[name] = milliseconds_each(stage.cpu_since(before), options.samples)
    return {"One change, until Ready or a Rollout's new weight": times, "CPU per change, ms": cpu}
