"""Rollouts promoted all at once, and one alone, with their pods already ready."""

from tests.benchmarks.controllers import ONE_PROCESS, start_turnout
from tests.benchmarks.figures import milliseconds_each
from tests.benchmarks.stage import fresh_stage
from tests.benchmarks.workloads.rollouts import SHORT_DRAIN, Rollouts

SIZE, RUNS = 200, 1


async def run(options):
    size = options.size
    async with fresh_stage(options, pods=True) as stage:
        turnout = await start_turnout(stage, ONE_PROCESS, SHORT_DRAIN)
        rollouts = await Rollouts(stage, "rollouts", size, promotions=1).prepare()
        before = await turnout.settled_reconciles()
        cost = await stage.measure(rollouts.promote())
        await rollouts.until_paused()
        passes = await turnout.settled_reconciles() - before

        alone = await Rollouts(stage, "alone", 1, promotions=options.samples).prepare()
        latency = await alone.latency(options.samples)
    return {
        "Rollouts: promote to the new weight": {
            "all at once": {"seconds": cost.seconds, "per second": size / cost.seconds},
            "one alone": {"ms": 1000 * latency},
        },
        "Per Rollout, up to its next pause": {
            "reconciles": {"total": passes.total() / size, **{k: n / size for k, n in passes.items()}},
            "writes": {"total": cost.writes.total() / size, **{k: n / size for k, n in cost.writes.items()}},
        },
        "CPU per Rollout, ms": {"promote": milliseconds_each(cost.cpu, size)},
    }
