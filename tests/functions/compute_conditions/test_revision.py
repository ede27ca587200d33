import pytest

from shared.errors import ApiError
from shared.kinds import AUTOSCALER, CONFIGURATION, DEPLOYMENT, KNATIVE_SERVICE, REVISION, SERVICE
from tests.manifests import condition, service, template
from tests.services import CPU, READY, V1, V2, App, app, verdicts

FAILED = ("False", "RevisionFailed")
STUCK = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "slow"}
MOVING = {"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}
REFUSED = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "over quota"}


@pytest.mark.parametrize(
    ("behaviour", "conditions", "type", "reason", "message"),
    [
        ("unpullable", [], "ResourcesAvailable", "ImagePullBackOff", "Back-off pulling image"),
        ("unpullable", [STUCK], "ResourcesAvailable", "ImagePullBackOff", "Back-off pulling image"),
        ("crash=3", [], "ContainerHealthy", "ExitCode3", "exit code 3"),
        ("crash=0", [STUCK], "ContainerHealthy", "ExitCode0", "exited with no error"),
        ("unschedulable", [], "ResourcesAvailable", "Unschedulable", "Insufficient cpu"),
        ("unready", [STUCK], "ResourcesAvailable", "ProgressDeadlineExceeded", "slow"),
        ("unready", [MOVING, REFUSED], "ResourcesAvailable", "FailedCreate", "over quota"),
        ("unready", [REFUSED, MOVING], "ResourcesAvailable", "FailedCreate", "over quota"),
        ("unready", [REFUSED, STUCK], "ResourcesAvailable", "FailedCreate", "over quota"),
    ],
)
def test_a_failure_names_its_cause_and_clears(behaviour, conditions, type, reason, message):
    world = App()
    world.steer(V2, behaviour)
    world.edit(template("app:v2"))
    world.patch(DEPLOYMENT, f"{V2}-deployment", {"status": {"conditions": conditions}})
    assert world.state(REVISION, V2) == world.state(REVISION, V2, type) == ("False", reason)
    assert (world.state(), world.state(CONFIGURATION), world.split()) == (FAILED, FAILED, {V1: 100})
    assert message in condition(world.get(KNATIVE_SERVICE, "app"))["message"]
    world.steer(V2, "ready")
    assert (world.state(), world.split()) == (READY, {V2: 100})


def test_losing_pods_without_a_cause_leaves_it_ready():
    world = App()
    world.steer(V1, "unready")
    assert (world.state(), world.state(REVISION, V1, "Active")) == (READY, ("Unknown", "Activating"))


@pytest.mark.parametrize(
    ("status", "severity", "ready"),
    [("Unknown", "", "Unknown"), ("False", "", "False"), ("False", "Info", "True")],
)
def test_another_controllers_condition_is_kept_and_counts_if_it_has_no_severity(status, severity, ready):
    world = App()
    world.edit(template("app:unready"))
    build = {"type": "BuildSucceeded", "status": status, **({"severity": severity} if severity else {})}
    world.add_condition(V2, **build)
    world.steer(V2, "ready")
    assert condition(world.get(REVISION, V2), "BuildSucceeded") == build
    assert (world.state(REVISION, V2)[0], world.state()[0]) == (ready, ready)
    assert world.split() == {V2 if ready == "True" else V1: 100}
    world.settle(3600)
    world.add_condition(V2, type="BuildSucceeded", status="True")
    assert (world.state(), world.split()) == (READY, {V2: 100})


def refuse(world, kind):
    """Until the returned list is emptied."""
    refused, apply = [kind.id], world.store.apply

    def guarded(write):
        if write.verb == "create" and write.key.kind in refused:
            raise ApiError(403, "over quota")
        return apply(write)

    world.store.apply = guarded
    return refused


@pytest.mark.parametrize("kind", [REVISION, SERVICE, DEPLOYMENT], ids=lambda kind: kind.name)
def test_a_refused_child_reaches_the_service_and_is_retried(kind):
    world = App()
    refused = refuse(world, kind)
    world.edit(template("app:v2"))
    world.settle(1000)
    assert (world.state(), world.split()) == (FAILED, {V1: 100})
    assert "over quota" in condition(world.get(KNATIVE_SERVICE, "app"))["message"]
    refused.clear()
    world.settle(121)
    assert (world.state(), world.split()) == (READY, {V2: 100})


def test_a_refused_autoscaler_is_only_a_warning():
    world = App()
    refuse(world, AUTOSCALER)
    world.edit(template(resources=CPU))
    assert condition(world.get(REVISION, V2), "WriteFailed")["severity"] == "Warning"
    assert (world.state(), "False" in verdicts(world.history(REVISION, V2))) == (READY, False)


def test_a_service_of_its_name_that_is_someone_elses_gets_no_traffic():
    world = App(app())
    world.put(service(V2, "other"))
    world.edit(template("app:v2"))
    assert (world.state(), world.split(), world.deployment(V2)) == (("False", "NotOwned"), {V1: 100}, None)
