import msgspec
import pytest

from infra.cli.verdicts import behind, verdict
from shared.resources.argo import Rollout
from shared.resources.core import Workload
from shared.resources.knative import Configuration, Route

HEALTHY = {"observedGeneration": "2", "phase": "Healthy", "stableRS": "a", "currentPodHash": "a"}
ABORTED = HEALTHY | {
    "phase": "Degraded",
    "message": "RolloutAborted: x",
    "currentPodHash": "b",
    "abort": True,
}
READY = {"observedGeneration": 2, "conditions": [{"type": "Ready", "status": "True"}]}
FAILED = READY | {"conditions": [{"type": "Ready", "status": "False"}]}


def made(type, status, generation=2):
    return msgspec.convert({"metadata": {"generation": generation}, "status": status}, type)


@pytest.mark.parametrize(
    ("resource", "state"),
    [
        (made(Route, READY), "ready"),
        (made(Route, READY, 3), "waiting"),
        (made(Route, FAILED), "failed"),
        (made(Route, FAILED, 3), "waiting"),
        (made(Route, {}), "waiting"),
        (made(Rollout, HEALTHY), "ready"),
        (made(Rollout, HEALTHY, 3), "waiting"),
        (made(Rollout, ABORTED), "failed"),
        (made(Rollout, ABORTED | {"abort": False}), "waiting"),
    ],
)
def test_only_a_present_status_counts(resource, state):
    assert verdict(resource).state == state


ROUTE = made(Route, READY | {"traffic": [{"revisionName": "a", "percent": 100}]})
FOLLOWING = made(Rollout, HEALTHY | {"workloadObservedGeneration": "2"})


@pytest.mark.parametrize(
    ("resource", "source", "stale"),
    [
        (ROUTE, made(Configuration, READY | {"latestReadyRevisionName": "a"}), False),
        (ROUTE, made(Configuration, READY | {"latestReadyRevisionName": "a"}, 3), True),
        (ROUTE, made(Configuration, READY | {"latestReadyRevisionName": "b"}), True),
        (FOLLOWING, made(Workload, {}), False),
        (FOLLOWING, made(Workload, {}, 3), True),
    ],
)
def test_a_change_to_what_it_follows_makes_status_stale(resource, source, stale):
    assert bool(behind(resource, source)) == stale
