import asyncio

import pytest

from shared import waves
from shared.waves import Waves


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(waves, "LONGEST_WAIT", 3600)
    return Waves()


async def test_what_is_handled_alone_does_not_wait(patient):
    patient.add("only", unfinished=0)
    assert await anext(aiter(patient)) == ["only"]


async def test_a_wave_leaves_when_half_is_finished_and_the_rest_when_closed(patient):
    left = []

    async def collect():
        async for wave in patient:
            left.append(wave)

    collecting = asyncio.create_task(collect())
    for number in range(7):
        patient.add(number, unfinished=9 - number)
        await asyncio.sleep(0)
    assert left == [[0, 1, 2, 3, 4]]
    patient.close()
    await collecting
    assert left == [[0, 1, 2, 3, 4], [5, 6]]
