"""Runs the benchmarks and prints their figures. TURNOUT_TEST_CRDS may name a folder of upstream CRDs."""

import argparse
import json
import os
import platform
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.benchmarks import figures
from tests.benchmarks.options import Options
from tests.benchmarks.scenarios import (
    cli,
    fairness,
    large,
    parts,
    rollouts,
    routes,
    scale,
    scale_out,
    services,
)

SCENARIOS = {
    "routes": routes,
    "rollouts": rollouts,
    "services": services,
    "scale": scale,
    "scale-out": scale_out,
    "fairness": fairness,
    "parts": parts,
    "large": large,
    "cli": cli,
}


def _count(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _controller(text):
    name, _, command = text.partition("=")
    if not name or not command.strip() or name in routes.CONTENDERS:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=COMMAND, with a name of its own")
    return name, command


def _parse():
    listing = "\n".join(f"  {n:10} {m.__doc__} [size {m.SIZE}, runs {m.RUNS}]" for n, m in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    add("--size", type=_count, help="how many resources; each scenario has its own default")
    add("--runs", type=_count, help="report the medians of this many runs")
    add("--samples", type=_count, default=Options.samples, help="single changes to time in each run")
    add("--keep-logs", action="store_true", help="they are kept anyway after a failure")
    add("--json", type=Path, metavar="FILE", help="save the figures, those of each run too")
    add(
        "--contender",
        action="append",
        default=[],
        help=f"in routes, only these: {', '.join(routes.CONTENDERS)}",
    )
    add(
        "--controller",
        action="append",
        default=[],
        type=_controller,
        metavar="NAME=COMMAND",
        help="in routes, one more contender: started with KUBECONFIG set, and stopped by SIGTERM",
    )
    add("--concurrency", type=_count, help="turnout's option, which the floor follows too")
    add("--max-in-flight", type=_count, help="likewise")
    add("--mesh-only", action="store_true", help="no --local-gateway, so each placeholder takes a cluster IP")
    add("--turnout", action="append", default=[], metavar="OPTION", help="as in --turnout=--deadline=20s")
    add(
        "--idle-seconds",
        type=_count,
        default=Options.idle_seconds,
        help="in scale, how long to watch idle CPU",
    )
    asked = parser.parse_intermixed_args()
    if unknown := set(asked.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is called {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    if unknown := set(asked.contender) - {*routes.CONTENDERS, *dict(asked.controller)}:
        parser.error(f"no contender is called {min(unknown)}")
    if asked.samples > 98:
        parser.error("--samples is at most 98, since each raises a Rollout's weight by 1")
    return asked


def _measure(name, asked, directory):
    scenario = SCENARIOS[name]
    options = Options(
        directory=directory,
        size=asked.size or scenario.SIZE,
        samples=asked.samples,
        contenders=tuple(asked.contender),
        controllers=dict(asked.controller),
        concurrency=asked.concurrency,
        max_in_flight=asked.max_in_flight,
        mesh_only=asked.mesh_only,
        turnout_options=tuple(asked.turnout),
        idle_seconds=asked.idle_seconds,
    )
    count, runs = asked.runs or scenario.RUNS, []
    for number in range(1, count + 1):
        print(f"{name}: size {options.size}, run {number} of {count}", file=sys.stderr)
        runs.append(uvloop.run(scenario.run(options)))
    medians = figures.medians(runs)
    if hasattr(scenario, "compare"):
        medians |= scenario.compare(medians)
    return {"size": options.size, "medians": medians, "runs": runs}


def main():
    asked = _parse()
    # Unwind as for Ctrl-C, so that no controller is left running.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # An installed turnout has its bytecode, so compiling is no part of a start that is timed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), "load": os.getloadavg()[0]}
    saved = {"machine": machine, "upstream CRDs": bool(os.environ.get("TURNOUT_TEST_CRDS")), "scenarios": {}}
    directory, failed = Path(tempfile.mkdtemp(prefix="turnout-benchmarks-")), []
    for name in asked.scenarios or SCENARIOS:
        try:
            saved["scenarios"][name] = result = _measure(name, asked, directory)
        except Exception as error:
            # The other scenarios are still worth their minutes.
            sys.excepthook(type(error), error, error.__traceback__)
            failed.append(name)
            continue
        figures.show(result["medians"])
        if asked.json:
            asked.json.write_text(json.dumps(saved, indent=2) + "\n")
    if failed or asked.keep_logs:
        print(f"The logs are in {directory}", file=sys.stderr)
    else:
        shutil.rmtree(directory)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
