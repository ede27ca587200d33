"""How long the commands take, on the inputs of `large` and on SIZE Routes."""

from statistics import median

import yaml

from tests.benchmarks.controllers import ONE_PROCESS, start_turnout
from tests.benchmarks.stage import fresh_stage, timed
from tests.benchmarks.tracker import WrongResult
from tests.benchmarks.workloads import inputs
from tests.benchmarks.workloads.rollouts import SHORT_DRAIN
from tests.benchmarks.workloads.routes import Routes

SIZE, RUNS = 1000, 1

MOST_SAMPLES = 3


async def run(options):
    rows = {}
    for kinds, makers in inputs.BY_KINDS.items():
        async with fresh_stage(options, pods=kinds != "route") as stage:
            turnout = await start_turnout(stage, ONE_PROCESS, f"--kinds={kinds}", SHORT_DRAIN)
            cases = {name: case for make in makers for name, case in (await make(stage)).items()}
            if kinds == "route":
                cases[f"{options.size:,} Routes"] = many = await Routes(stage, "many", options.size).prepare()
                await many.create()
                rows["no input"] = {"--help": await _time(stage, turnout, "plan", "--help")}
            await turnout.settled_reconciles()
            for name, case in cases.items():
                rows[name] = await _commands(stage, turnout, kinds, case)
    return {"Commands, seconds": rows}


async def _commands(stage, turnout, kinds, case):
    documents, name = case.documents(), case.names[-1]
    file = stage.local.directory / f"{case.namespace}.yaml"
    file.write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
    resource = f"{documents[-1]['kind'].lower()}/{name}"
    commands = {
        "plan": ["-f", str(file), f"--kinds={kinds}"],
        "status": [*([resource] if len(case.names) == 1 else []), "-n", case.namespace],
        "explain": [resource, "-n", case.namespace],
    }
    return {command: await _time(stage, turnout, name, command, *rest) for command, rest in commands.items()}


async def _time(stage, turnout, expected, *arguments):
    async def command():
        code, printed = await turnout.pipeline.cli(*arguments)
        if code or expected not in printed:
            raise WrongResult(f"turnout {' '.join(arguments)} exited with {code}:\n{printed[-2000:]}")

    return median([await timed(command()) for _ in range(min(stage.options.samples, MOST_SAMPLES))])
