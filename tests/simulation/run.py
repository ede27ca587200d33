"""One seed of the simulation, from a healthy start through faults to a settled end.

`python -m tests.simulation.run 17` replays a seed with its whole trace; `... 0 10000` runs a range.
"""

import sys

from shared.settings import Policy
from tests.simulation.cluster import START, Simulation
from tests.simulation.promises import Promises
from tests.simulation.stories import STORIES

ACTS = 10
# Time for the last faults to run out, and then for every drain, scale-down and idle delay in a row.
SETTLING = 240


def simulate(seed, trace=None):
    story_type = STORIES[seed % len(STORIES)]
    simulation = Simulation(seed, Policy(kinds=story_type.served, idle_after=0))
    if trace:
        simulation.trace = lambda text: trace(f"{simulation.now - START:8.3f} {text}")
    rng, story = simulation.rng, story_type(simulation, Promises(simulation))
    story.begin()
    simulation.run(30)

    simulation.faulty = True
    for _ in range(ACTS):
        story.act()
        if rng.random() < 0.06:
            simulation.after(rng.uniform(0, 0.1), simulation.replace_watcher)
        if rng.random() < 0.1:
            simulation.expire_watch()
        simulation.run(rng.choice([0.03, 0.3, 2, 6, 12, 25, 25.3]) * rng.uniform(0.98, 1.02))
    story.conclude()
    simulation.run(5)

    simulation.faulty = False
    simulation.run(SETTLING)
    story.check()

    calls = simulation.calls
    simulation.replace_watcher()
    simulation.run(60)
    assert simulation.calls == calls, "promise 5: a restart with nothing changed wrote"


def main(first, end=None):
    if end is None:
        return simulate(first, print)
    failures = 0
    for seed in range(first, end):
        try:
            simulate(seed)
        except AssertionError as error:
            failures += 1
            print(f"seed {seed}: {str(error)[:300]}", flush=True)
    print(f"{end - first - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
