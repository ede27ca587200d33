"""Knative Services from apply to Ready, all at once and one alone. Simulated pods start at once."""

from collections import Counter
from statistics import median

from tests.benchmarks.controllers import ONE_PROCESS, start_turnout
from tests.benchmarks.figures import milliseconds_each
from tests.benchmarks.stage import fresh_stage, timed
from tests.benchmarks.workloads.services import Services

SIZE, RUNS = 200, 1


async def run(options):
    size = options.size
    # The controller manager writes the same kinds as turnout does, and only the audit log tells them apart.
    async with fresh_stage(options, pods=True, audit=True) as stage:
        turnout = await start_turnout(stage, ONE_PROCESS)
        alone = await Services(stage, "alone", options.samples).prepare()
        latency = median([await timed(alone.create([name])) for name in alone.names])

        services = await Services(stage, "services", size).prepare()
        cost = await stage.measure(services.create())
        await turnout.settled_reconciles()
        services.confirm()
        written = [write.object_ref for write in stage.local.writes()]
    writes = Counter(
        obj.resource if obj.api_group else f"core {obj.resource}"
        for obj in written
        if obj.namespace == services.namespace
    )
    return {
        "Services: apply to Ready": {
            "all at once": {"seconds": cost.seconds, "per second": size / cost.seconds},
            "one alone": {"ms": 1000 * latency},
        },
        "Writes per Service": {
            "turnout": {"total": writes.total() / size, **{k: n / size for k, n in writes.items()}}
        },
        "CPU per Service, ms": {"create": milliseconds_each(cost.cpu, size)},
    }
