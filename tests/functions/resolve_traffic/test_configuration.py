import pytest

from functions.resolve_traffic import configuration
from shared.kinds import CONFIGURATION, REVISION, Key
from shared.limits import MAX_SNAPSHOT_BYTES
from shared.resources import knative
from shared.resources.core import TEMPLATE_DIGEST
from shared.resources.meta import Condition, Metadata
from shared.settings import Policy
from shared.snapshot import Snapshot
from shared.times import timestamp
from tests.manifests import edited, revision, route, template, to_latest, to_revision
from tests.services import READY, V1, V2, V3, App, app
from tests.worlds import START

HOUR = 3600


def latest(world):
    return world.status()["latestCreatedRevisionName"], world.status()["latestReadyRevisionName"]


def test_a_good_revision_is_not_skipped_for_a_bad_one_that_follows():
    world = App(idle_after=0)
    world.edit(template("app:unready"))
    world.edit(template("app:crash"))
    world.settle(120)
    world.steer(V2, "ready")
    assert (latest(world), world.split()) == ((V3, V2), {V2: 100})


def test_an_older_revision_that_is_ready_late_takes_nothing_back():
    world = App()
    world.edit(template("app:unready"))
    world.edit(template("app:v3"))
    world.steer(V2, "ready")
    assert (latest(world), world.split()) == ((V3, V3), {V3: 100})


def test_a_chosen_name_brings_its_revision_back_for_good():
    world = App(app(template(name="app-blue")))
    world.edit(template("app:v2", "app-green"))
    world.settle(301)
    world.edit(template(name="app-blue"))
    assert (world.split(), world.state()) == ({"app-blue": 100}, READY)
    world.edit(template("app:unready"))
    assert (latest(world), world.split()) == (("app-00004", "app-blue"), {"app-blue": 100})


@pytest.mark.parametrize("name", ["app-blue", "app-theirs"])
def test_a_name_that_is_taken_moves_no_traffic(name):
    world = App(app(template(name="app-blue")))
    world.put(revision("app-theirs"))
    world.edit(template("app:v2", name), to_latest(100), to_revision(name, 0, "next"))
    assert world.state() == world.state(type="RoutesReady") == ("False", "RevisionNameTaken")
    assert (latest(world), len(world.status()["traffic"])) == (("app-blue", "app-blue"), 1)
    world.edit(template("app:v2", "app-green"), to_latest(100))
    assert (world.state(), world.split()) == (READY, {"app-green": 100})


def test_a_template_cannot_forge_the_labels_that_say_whose_it_is():
    names = ("service", "configuration", "configurationGeneration", "routingState", "revision", "revisionUID")
    forged = {f"serving.knative.dev/{name}": "forged" for name in names}
    world = App(app(edited(template(), {"metadata": {"labels": forged}})))
    assert "forged" not in world.deployment(V1)["spec"]["template"]["metadata"]["labels"].values()
    assert world.state() == READY


def test_old_revisions_are_collected_unless_a_route_names_them():
    world = App()
    for number in range(2, 25):
        world.edit(template(f"app:v{number}"))
    world.put(route("other", to_revision("app-00024", 100), to_revision(V1, 0)))
    world.settle(48 * HOUR - 1)
    before = set(world.revisions())
    world.settle(2)
    assert (len(before), before - set(world.revisions())) == (24, {V2, V3})
    assert world.deployment(V2) is None


OWNER = knative.Configuration(
    Metadata("app", uid="app", generation=5000), spec=knative.ConfigurationSpec(template())
)


def idle(number, created=100, unrouted=100, pods=0, state="reserve", annotations=None):
    """Ages are in hours."""
    since = {knative.ROUTING_STATE_MODIFIED: timestamp(START - unrouted * HOUR)}
    metadata = Metadata(
        f"r{number}",
        creation_timestamp=timestamp(START - created * HOUR),
        labels={knative.ROUTING_STATE_LABEL: state, knative.GENERATION_LABEL: str(number)},
        annotations=edited({TEMPLATE_DIGEST: "x", **since}, annotations or {}),
        owner_references=[OWNER.as_owner(CONFIGURATION)],
    )
    status = knative.RevisionStatus([Condition("Active", "False", "NoTraffic")], actual_replicas=pods)
    return knative.Revision(metadata, status=status)


def collected(revisions):
    key = Key(CONFIGURATION.id, "default", "app")
    plan = configuration.plan(OWNER, Snapshot(key, START, Policy(), revisions={r.name: r for r in revisions}))
    return plan.collect


@pytest.mark.parametrize(
    ("oddity", "want"),
    [
        ({}, ["r0"]),
        ({"created": 47}, []),
        ({"unrouted": 14}, []),
        ({"pods": 1}, []),
        ({"state": "active"}, []),
        ({"annotations": {knative.NO_GC: "True"}}, []),
        ({"annotations": {TEMPLATE_DIGEST: None}}, []),
    ],
    ids=["stale", "young", "lately routed", "has a pod", "woken", "no-gc", "made by Knative"],
)
def test_which_revision_beyond_twenty_is_collected(oddity, want):
    assert collected([idle(0, **oddity), *(idle(number, 1, 1) for number in range(1, 21))]) == want


def test_twenty_stay_however_old_and_the_longest_unrouted_go_first():
    assert collected([idle(number, unrouted=20 + number) for number in range(22)]) == ["r21", "r20"]


def test_past_the_most_that_are_kept_age_does_not_count():
    assert collected([idle(number, 1, 1) for number in range(configuration.KEEP_AT_MOST + 2)]) == ["r0", "r1"]


def test_the_most_that_are_kept_fit_in_a_snapshot():
    """Otherwise a busy Configuration would be refused before it could collect, and stay so."""
    name = "a" * 57
    world = App({**app(), "metadata": {"name": name}})
    world.patch(CONFIGURATION, name, {"spec": {"template": template("app:crash")}})
    world.settle(301)
    key = Key(REVISION.id, "default", f"{name}-00002")
    size = len(world.scheduler.cache.entries[key].brief) + len(key.name) + 3 * 36
    assert size * (configuration.KEEP_AT_MOST + 50) < MAX_SNAPSHOT_BYTES
