import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.weights import apportion, merge, pods_for, share_for

seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("total", "shares", "parts"),
    [
        (100, [50, 25, 0], [67, 33, 0]),
        (100, [1, 1, 1], [34, 33, 33]),
        (1, [10, 90], [0, 1]),
        (100, [0, 0], [0, 0]),
    ],
)
def test_apportion(total, shares, parts):
    assert apportion(total, shares) == parts


@seeded
@given(st.integers(0, 100), st.lists(st.integers(0, 100), min_size=1).filter(any))
def test_parts_make_the_total_and_stay_within_one_of_exact(total, shares):
    parts = apportion(total, shares)
    assert sum(parts) == total
    assert all(abs(part - total * share / sum(shares)) < 1 for part, share in zip(parts, shares, strict=True))


@seeded
@given(st.integers(0, 100), st.integers(1, 5000))
def test_the_pods_for_a_share_are_the_fewest_that_can_take_it(percent, replicas):
    pods = pods_for(percent, replicas)
    assert share_for(pods - 1, replicas) < percent <= share_for(pods, replicas)


def test_merge_keeps_first_seen_order_and_drops_zeros():
    assert list(merge([("b", 1), ("c", 0), ("a", 50), ("b", 49)]).items()) == [("b", 50), ("a", 50)]
