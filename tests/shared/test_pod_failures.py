import msgspec
import pytest

from shared.pod_failures import Failure, failure_of
from shared.resources.core import Pod

CRASHED = {"lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
OUT_OF_MEMORY = Failure("ExitCode137", "Container failed with: exit code 137 (out of memory)", True)


def waiting(reason):
    return {"containerStatuses": [{"state": {"waiting": {"reason": reason, "message": "why"}}}]}


def unscheduled(reason):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": "why"}]}


CASES = {
    "new": ({}, None),
    "starting": (waiting("ContainerCreating"), None),
    "gated": (unscheduled("SchedulingGated"), None),
    "unschedulable": (unscheduled("Unschedulable"), Failure("Unschedulable", "why")),
    "no image": (waiting("ErrImagePull"), Failure("ErrImagePull", "why")),
    "no secret": (waiting("CreateContainerConfigError"), Failure("CreateContainerConfigError", "why")),
    "crashed": ({"containerStatuses": [CRASHED]}, OUT_OF_MEMORY),
    "an injected init container crashed": ({"initContainerStatuses": [CRASHED]}, OUT_OF_MEMORY),
    "recovered, and another is starting": ({"containerStatuses": [{**CRASHED, "ready": True}, {}]}, None),
    "evicted": ({"phase": "Failed", "containerStatuses": [CRASHED]}, None),
    "last words": (
        {"containerStatuses": [{"state": {"terminated": {"exitCode": 2, "message": "no database"}}}]},
        Failure("ExitCode2", "Container failed with: no database", True),
    ),
}


@pytest.mark.parametrize(("status", "want"), CASES.values(), ids=CASES)
def test_failure_of(status, want):
    assert failure_of(msgspec.convert({"status": status}, Pod)) == want
