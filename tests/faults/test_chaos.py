import pytest

from tests.faults.chaos import SETTLE_SECONDS, Chaos


@pytest.mark.timeout(600)
async def test_the_promises_hold_through_every_kind_of_fault(tmp_path):
    # A shorter deadline than the default makes a shorter Lease, so that a round fits in about a minute.
    report = await Chaos(tmp_path, resources=200, deadline=4, seed=1, say=print).run()
    assert report.broken_promises == []
    assert report.settle_seconds <= SETTLE_SECONDS
    assert report.edits and report.aborts
