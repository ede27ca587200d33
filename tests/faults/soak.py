"""The chaos run at length, with each process's memory: `python -m tests.faults.soak --minutes 20`."""

import asyncio
import statistics
import tempfile
from pathlib import Path

import typer

from shared.settings import Policy
from tests.faults.chaos import SETTLE_SECONDS, Chaos

COLUMNS = 10
# Between the third quarter of the run and the last. The first half is for warming up.
MOST_GROWTH = 0.05


def _medians(samples, parts):
    """In MiB, for each equal part of the run."""
    parts = min(parts, len(samples))
    slices = (samples[len(samples) * n // parts : len(samples) * (n + 1) // parts] for n in range(parts))
    return [statistics.median(size for _, size in each) / 2**20 for each in slices]


def _growth(samples):
    *_, third, last = _medians(samples, 4)
    return last / third - 1


def soak(minutes: float = 20, resources: int = 200, deadline: float = Policy().deadline, seed: int = 1):
    """Exits with 1 if a promise was broken, settling was slow, or memory grew."""
    directory = Path(tempfile.mkdtemp(prefix="turnout-soak-"))
    print(f"Logs are in {directory}")
    chaos = Chaos(directory, resources, deadline, seed, lambda text: print(text, flush=True))
    report = asyncio.run(chaos.run(minutes * 60))

    print(f"\n{len(report.faults_done)} faults, {report.edits} edits and {report.aborts} aborts", end="")
    print(f" in {report.fault_seconds:.0f} s; settled {report.settle_seconds:.1f} s after the last fault")
    print("\nResident MiB of the copies that were never killed, from start to end, and the late growth:")
    problems = list(report.broken_promises)
    for name, samples in report.memory.items():
        sizes = "".join(f"{size:7.1f}" for size in _medians(samples, COLUMNS))
        print(f"{name:21}{sizes}{_growth(samples):+8.1%}")
        if _growth(samples) > MOST_GROWTH:
            problems.append(f"the memory of {name} is still growing")
    if report.settle_seconds > SETTLE_SECONDS:
        problems.append(f"settling took over {SETTLE_SECONDS} s")
    print("", *problems or ["No promise was broken."], sep="\n")
    raise typer.Exit(bool(problems))


if __name__ == "__main__":
    typer.run(soak)
