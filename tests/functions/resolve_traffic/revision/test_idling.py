import pytest

from infra.local import pod_status
from shared.kinds import CONFIGURATION, DEPLOYMENT, KNATIVE_SERVICE, REVISION, ROUTE
from tests.manifests import KNATIVE, condition, manifest, route, template, to_latest, to_revision
from tests.services import READY, V1, V2, V3, App, app, verdicts

DAY = 86400


@pytest.fixture
def world():
    """V2 has just taken over from V1."""
    made = App()
    made.edit(template("app:v2"))
    return made


def test_an_unused_revision_stops_after_the_wait_and_stays_ready(world):
    world.settle(299)
    assert world.replicas(V1) == 1
    world.settle(2)
    assert (world.replicas(V1), world.replicas(V2)) == (0, 1)
    active = condition(world.get(REVISION, V1), "Active")
    assert (active["status"], active["reason"], active["severity"]) == ("False", "NoTraffic", "Info")
    for type in ("Ready", "ContainerHealthy", "ResourcesAvailable"):
        assert world.state(REVISION, V1, type) == READY
    assert world.state() == world.state(CONFIGURATION) == READY


def test_no_setting_stops_it_while_an_older_message_could_still_act():
    world = App(idle_after=0, deadline=10, drain_delay=5)
    world.edit(template("app:v2"))
    world.settle(24.9)
    assert world.replicas(V1) == 1
    world.settle(0.2)
    assert world.replicas(V1) == 0


@pytest.mark.parametrize(
    ("traffic", "replicas"),
    [
        ([to_latest(99), to_revision(V1, 1)], [1, 1]),
        ([to_latest(100), to_revision(V1, 0, "old")], [1, 1]),
        ([to_latest(100), to_revision(V1, 0)], [0, 1]),
        ([to_revision(V1, 100)], [1, 1]),
    ],
    ids=["a share", "a tag", "a mere mention", "the latest created"],
)
def test_what_keeps_a_revision_in_use(world, traffic, replicas):
    world.edit(None, *traffic)
    world.settle(DAY)
    assert [world.replicas(V1), world.replicas(V2)] == replicas
    assert world.state() == READY


def test_another_route_keeps_it_in_use(world):
    world.put(route("legacy", to_revision(V1, 100)))
    world.settle(DAY)
    assert world.replicas(V1) == 1
    world.delete(ROUTE, "legacy")
    world.settle(301)
    assert world.replicas(V1) == 0


def test_a_held_split_keeps_its_pods_however_long(world):
    world.edit(template("app:unready"), to_revision(V3, 100))
    world.settle(DAY)
    assert (world.split(), world.replicas(V2), world.replicas(V3)) == ({V2: 100}, 1, 1)


def test_an_unrouted_configuration_gets_time_to_start_and_then_idles_ready():
    world = App(idle_after=30)
    world.put(manifest(KNATIVE, "Configuration", "job", {"template": template("job:unready")}))
    world.settle(400)
    world.steer("job-00001", "ready")
    world.settle(31)
    assert (world.replicas("job-00001"), world.state(CONFIGURATION, "job")) == (0, READY)


def test_a_superseded_revision_that_never_starts_is_stopped_in_the_end(world):
    world.edit(template("app:unready"))
    world.edit(template("app:v4"))
    world.settle(600 + 301)
    assert world.replicas(V3) == 0


def test_traffic_waits_for_a_woken_revision(world):
    world.settle(301)
    world.steer(V1, "unready")
    world.edit(None, to_revision(V1, 100))
    world.settle(DAY)
    assert (world.replicas(V1), world.split()) == (1, {V2: 100})
    world.steer(V1, "ready")
    assert (world.split(), world.state(), world.state(REVISION, V1, "Active")) == ({V1: 100}, READY, READY)
    assert "False" not in verdicts(world.history(KNATIVE_SERVICE, "app"))


def test_it_wakes_on_its_digest_and_no_running_pod_is_restarted_for_it(world):
    def image():
        return world.deployment(V1)["spec"]["template"]["spec"]["containers"][0]["image"]

    assert image() == "app:v1"
    world.settle(301)
    world.edit(None, to_revision(V1, 100))
    assert image() == pod_status.image_id("app:v1")


def test_a_lost_deployment_comes_back_as_it_was(world):
    world.settle(301)
    for name in (V1, V2):
        world.delete(DEPLOYMENT, f"{name}-deployment")
    assert (world.replicas(V1), world.replicas(V2), world.state()) == (0, 1, READY)


def test_a_revision_that_failed_is_stopped_keeps_its_cause_and_retries_when_tagged(world):
    world.edit(template("app:crash"))
    world.settle(301)
    assert (world.replicas(V3), world.state(REVISION, V3)) == (0, ("False", "ExitCode1"))
    world.steer(V3, "ready")
    world.edit(None, to_latest(100), to_revision(V3, 0, "retry"))
    assert (world.split(), world.state()) == ({V3: 100}, READY)


def test_an_unrouted_latest_revision_that_crashes_does_not_flap(world):
    world.edit(None, to_revision(V1, 100))
    world.steer(V2, "crash")
    world.take_writes()
    world.settle(DAY)
    assert (world.state(), world.take_writes()) == (("False", "RevisionFailed"), [])


def test_an_image_that_is_still_being_built_is_waited_for():
    world = App(app(template("app:unpullable")))
    world.add_condition(V1, type="BuildSucceeded", status="Unknown")
    world.settle(DAY)
    world.add_condition(V1, type="BuildSucceeded", status="True")
    world.steer(V1, "ready")
    assert world.state() == READY
