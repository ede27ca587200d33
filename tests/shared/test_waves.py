"""When a wave leaves."""

import asyncio

import pytest

from shared import waves


async def sizes(burst):
    """Of the waves that a burst of messages makes, if they finish one by one."""
    made, found = waves.Waves(), []

    async def take():
        async for wave in made:
            found.append(len(wave))

    taking = asyncio.create_task(take())
    for unfinished in reversed(range(burst)):
        made.add("result", unfinished)
        await asyncio.sleep(0)
    made.close()
    await taking
    return [size for size in found if size]


@pytest.mark.parametrize(
    ("burst", "expected"),
    [(1, [1]), (4, [1, 1, 1, 1]), (5, [5]), (20, [20]), (21, [16, 5]), (40, [20, 20]), (64, [32, 16, 16])],
)
async def test_a_burst_is_halved_down_to_the_smallest_wave(monkeypatch, burst, expected):
    monkeypatch.setattr(waves, "LONGEST_WAIT", 3600)
    assert await sizes(burst) == expected
