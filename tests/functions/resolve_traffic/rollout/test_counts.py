import pytest

from functions.resolve_traffic.rollout.counts import bounds, closest
from shared.resources.argo import Canary

CLOSEST = {
    (10, 10, 1): (1, 9),
    (10, 5, 1): (1, 10),
    (3, 30, 1): (1, 2),
    (3, 50, 1): (2, 2),
    (1, 50, 1): (1, 1),
    (10, 5, 0): (1, 9),
    (10, 99, 0): (9, 1),
    (1, 10, 0): (0, 1),
    (4, 0, 1): (0, 4),
    (4, 100, 1): (4, 0),
    (0, 50, 1): (0, 0),
}


@pytest.mark.parametrize(("replicas_weight_surge", "canary_stable"), CLOSEST.items(), ids=str)
def test_the_closest_split_of_pods(replicas_weight_surge, canary_stable):
    assert closest(*replicas_weight_surge) == canary_stable


BOUNDS = {("25%", "25%"): (3, 2), (2, 0): (2, 0), ("3", "3"): (1, 0), (0, "5%"): (0, 1)}


@pytest.mark.parametrize(("spec", "pods"), BOUNDS.items(), ids=str)
def test_surge_rounds_up_and_unavailable_down(spec, pods):
    assert bounds(Canary(max_surge=spec[0], max_unavailable=spec[1]), 10) == pods
