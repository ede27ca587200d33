from tests.benchmarks.options import Options
from tests.benchmarks.scenarios import routes


async def test_turnout_and_the_floor_make_three_writes_to_create_and_two_to_change(tmp_path):
    figures = await routes.run(Options(tmp_path, size=5, samples=1, contenders=("turnout", "floor")))

    writes = {"create": 3, "edit": 2, "move": 2}
    assert figures[routes.WRITES] == {"turnout": writes, "floor": writes}
