import pytest

from shared.kinds import KNATIVE_SERVICE, REVISION, ROUTE, VIRTUAL_SERVICE
from shared.resources.knative import ROLLOUT_DURATION
from tests.manifests import split, template, to_latest, to_revision, traffic
from tests.services import READY, V1, V2, V3, App, app, verdicts


def releasing(duration="99s"):
    world = App(app(annotations={ROLLOUT_DURATION: duration}))
    assert (world.split(), world.state()) == ({V1: 100}, READY)
    world.edit(template("app:v2"))
    return world


@pytest.mark.parametrize(
    ("seconds", "shares"), [(1, [1, 100]), (3, [1, 34, 67, 100]), (1000, list(range(1, 101)))]
)
def test_it_starts_with_one_percent_and_ends_on_time(seconds, shares):
    world = releasing(f"{seconds}s")
    world.settle(seconds - 0.1)
    assert world.state() == ("Unknown", "RolloutInProgress")
    world.settle(0.2)
    assert [split(version).get(V2) for version in world.history(VIRTUAL_SERVICE, "app")] == [None, *shares]
    assert (world.state(), traffic(world.get(ROUTE, "app"))) == (READY, [(V2, 100)])
    assert world.get(REVISION, V1)["metadata"]["labels"]["serving.knative.dev/routingState"] == "reserve"
    assert "False" not in verdicts(world.history(KNATIVE_SERVICE, "app"))


def test_a_third_revision_takes_from_both():
    world = releasing()
    world.settle(49.5)
    assert traffic(world.get(KNATIVE_SERVICE, "app")) == [(V1, 50), (V2, 50)]
    world.edit(template("app:v3"))
    world.settle(19.5)
    assert world.split() == {V1: 40, V2: 40, V3: 20}
    world.settle(80)
    assert world.split() == {V3: 100}


def test_only_the_latest_share_moves():
    world = releasing()
    world.edit(None, to_revision(V1, 50), to_latest(50))
    world.settle(100)
    world.edit(template("app:v3"))
    assert world.split() == {V1: 50, V2: 49, V3: 1}


def test_a_pin_ends_it_at_once():
    world = releasing()
    world.settle(30)
    world.edit(None, to_revision(V1, 100))
    assert (world.split(), world.state()) == ({V1: 100}, READY)


def test_it_does_not_linger_on_a_sick_revision():
    world = releasing()
    world.steer(V1, "crash")
    assert world.split() == {V2: 100}


def test_it_stops_while_the_new_revision_is_sick_and_goes_on_from_there():
    world = releasing()
    world.settle(9.5)
    world.steer(V2, "crash")
    world.settle(1000)
    assert world.split() == {V1: 90, V2: 10}
    world.steer(V2, "ready")
    assert world.split()[V2] <= 11
    world.settle(40)
    assert 49 <= world.split()[V2] <= 51


def test_a_lost_virtual_service_resumes_where_it_was():
    world = releasing()
    world.settle(49.5)
    world.delete(VIRTUAL_SERVICE, "app")
    assert world.split() == {V1: 50, V2: 50}
    world.settle(51)
    assert world.split() == {V2: 100}
