import pytest

from tests.simulation.run import simulate


@pytest.mark.parametrize("seed", range(300))
def test_the_promises_hold(seed):
    """Replay a failure with `python -m tests.simulation.run SEED`."""
    simulate(seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_replays_exactly(seed):
    first, second = [], []
    simulate(seed, first.append)
    simulate(seed, second.append)
    assert first == second and len(first) > 20
