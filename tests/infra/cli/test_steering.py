import msgspec
import pytest

from infra.cli import steering
from infra.cli.errors import Refused
from shared.resources.argo import Rollout
from shared.resources.knative import KnativeService
from tests import manifests as m

PAUSED = {"currentStepIndex": 1, "controllerPause": True, "pauseConditions": [{"reason": "CanaryPauseStep"}]}


def rollout(status, **spec):
    updating = {"observedGeneration": "2", "stableRS": "a", "currentPodHash": "b", "currentStepIndex": 0}
    patch = {"metadata": {"generation": 2, "resourceVersion": "7"}, "spec": spec, "status": updating | status}
    return msgspec.convert(m.edited(m.rollout()[-1], patch), Rollout)


PROMOTIONS = {
    "a pause ends": (rollout(PAUSED), {"pauseConditions": None}),
    "a running step is skipped": (rollout({}), {"pauseConditions": None, "currentStepIndex": 1}),
    "a repeat skips nothing": (rollout(PAUSED | {"pauseConditions": []}), None),
    "resuming skips nothing": (rollout({}, paused=True), None),
    "past the last step": (rollout({"currentStepIndex": 2}), None),
    "no update": (rollout({"stableRS": "b"}), None),
}


@pytest.mark.parametrize(("given", "patch"), PROMOTIONS.values(), ids=PROMOTIONS)
def test_promote(given, patch):
    write = steering.promote(given, full=False).write
    assert (write and (write.version, write.body)) == (patch and ("7", {"status": patch}))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("status", "said"), [({"observedGeneration": "1"}, "not seen"), ({"abort": True}, "retry")]
)
def test_promote_refuses(status, said, full):
    with pytest.raises(Refused, match=said):
        steering.promote(rollout(PAUSED | status), full)


def test_abort_works_before_turnout_has_seen_the_update():
    unseen = rollout({"stableRS": "b", "observedGeneration": "1"})
    patch = {"status": {"abort": True, "abortedAt": None, "promoteFull": None}}
    assert steering.abort(unseen).write.body == patch


@pytest.mark.parametrize(
    ("traffic", "wanted"),
    [
        ([], [("old", "", 100)]),
        ([m.to_revision("x", 50), m.to_latest(50, "new")], [("old", "", 100), ("", "new", 0)]),
        ([m.to_revision("old", 0, "safe"), m.to_latest(100)], [("old", "safe", 100)]),
    ],
)
def test_undo_keeps_tags(traffic, wanted):
    service = msgspec.convert(m.knative_service("app", "app:v2", *traffic), KnativeService)
    targets = steering.all_traffic_to(service, "old").body["spec"]["traffic"]
    assert [(target.revision_name, target.tag, target.percent) for target in targets] == wanted
