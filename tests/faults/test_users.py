"""The chaos run's own checks can fail."""

from types import SimpleNamespace

import pytest

from tests.faults.users import RolloutUser, ServiceUser


def faults(user_type, steps):
    """Each step is a Rollout's or a Service's status, or a VirtualService's destinations."""
    versions = [
        {"metadata": {"resourceVersion": number, "generation": 2}}
        | (
            {"kind": user_type.kind.name, "status": step}
            if isinstance(step, dict)
            else {"kind": "VirtualService", "spec": {"http": [{"route": step}]}}
        )
        for number, step in enumerate(steps)
    ]
    user = user_type(SimpleNamespace(namespace="shop"), "app", None, None)
    user.aborts = [obj for obj in versions if obj.get("status") is ABORT]
    monitor = SimpleNamespace(history=lambda kind, name: [v for v in versions if v["kind"] == kind.name])
    return " ".join(user.faults(monitor))


def to(*weights, host="app-0"):
    return [{"destination": {"host": host}, "weight": weight} for weight in weights]


def serving(name):
    return {"traffic": [{"revisionName": name, "percent": 100}]}


UPDATING = {"stableRS": "old", "currentPodHash": "new"}
ABORT = UPDATING | {"abort": True}
CASES = {
    "an old split returns": (ServiceUser, [{}, to(100, host="app-1"), to(100)], "its split went"),
    "status is ahead": (ServiceUser, [to(100), serving("app-1")], "was not written"),
    "a canary falls": (RolloutUser, [UPDATING, to(50, 50), to(75, 25)], "went back from 50 to 25"),
    "an abort is cleared": (RolloutUser, [to(75, 25), ABORT, UPDATING], "abort was lost"),
    "an abort is promoted": (RolloutUser, [to(75, 25), ABORT, ABORT | {"stableRS": "new"}], "abort was lost"),
    "an abort is ignored": (
        RolloutUser,
        [to(100, 0), ABORT | {"abortedAt": "now"}, to(75, 25)],
        "rose to 25",
    ),
}


@pytest.mark.parametrize(("user_type", "steps", "wanted"), CASES.values(), ids=CASES)
def test_a_broken_promise_is_found_at_the_step_that_breaks_it(user_type, steps, wanted):
    assert faults(user_type, steps[:-1]) == ""
    assert wanted in faults(user_type, steps)
