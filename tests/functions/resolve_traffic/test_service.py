import pytest

from functions.watcher.scheduler import RESYNC_SECONDS
from shared.kinds import CONFIGURATION, KNATIVE_SERVICE, REVISION, ROUTE
from shared.resources.knative import ROLLOUT_DURATION, VISIBILITY_LABEL
from tests.manifests import condition, configuration, knative_service, route, template, to_latest, to_revision
from tests.services import CPU, READY, V1, V2, App, app, verdicts
from tests.worlds import Checked


def test_one_manifest_becomes_a_url_and_then_nothing_is_written():
    world = App(app(template(resources=CPU)))
    assert world.status()["url"] == "http://app.default.example.com"
    assert [(c["type"], c["status"]) for c in world.status()["conditions"]] == [
        (type, "True") for type in ("ConfigurationsReady", "Ready", "RoutesReady")
    ]
    world.edit(template("app:v2", resources=CPU))
    world.settle(301)
    assert verdicts(world.history(KNATIVE_SERVICE, "app")) == {"Unknown", "True"}
    world.take_writes()
    world.last.clear()
    world.now += RESYNC_SECONDS
    world.settle()
    assert len(world.last) == 5
    assert world.take_writes() == []


def test_defaults_reach_the_spec():
    world = App()
    assert world.get(KNATIVE_SERVICE, "app")["spec"]["traffic"] == [to_latest(100)]
    world.edit(None, to_revision(V1, 100), {"tag": "next"})
    assert world.get(KNATIVE_SERVICE, "app")["spec"]["traffic"] == [
        {**to_revision(V1, 100), "latestRevision": False},
        to_latest(0, "next"),
    ]
    assert (world.state(), world.revisions()) == (READY, [V1])


@pytest.mark.parametrize("name", [None, "app-blue"])
def test_a_release_waits_for_its_candidate_and_is_never_false(name):
    world, candidate = App(), name or V2
    world.edit(template("app:unready", name), to_revision(V1, 80), to_revision(candidate, 20))
    world.settle(86400)
    assert (world.split(), world.state()[0]) == ({V1: 100}, "Unknown")
    world.steer(candidate, "ready")
    assert (world.split(), world.state()) == ({V1: 80, candidate: 20}, READY)
    assert "False" not in verdicts([*world.history(KNATIVE_SERVICE, "app"), *world.history(ROUTE, "app")])


def test_the_fix_of_a_first_failure_does_not_inherit_it():
    world = App(app(template("app:crash")))
    assert world.state() == ("False", "RevisionFailed")
    world.edit(template("app:v2"))
    after = [
        s for s in world.history(KNATIVE_SERVICE, "app") if s.get("status", {}).get("observedGeneration") == 3
    ]
    assert verdicts(after) == {"Unknown", "True"}


@pytest.mark.parametrize(
    "change",
    [
        {"readinessProbe": {"httpGet": {"path": "/"}}},
        {"readinessProbe": {"periodSeconds": 10}},
        {"args": ["a"]},
    ],
)
def test_every_edit_of_the_template_makes_a_revision(change):
    world = App()
    world.edit(template(**change))
    assert world.split() == {V2: 100}


@pytest.mark.parametrize(
    ("edit", "blamed"),
    [
        ((template(securityContext={"privileged": True}),), "ConfigurationsReady"),
        ((template("app:v2"), to_latest(90)), "RoutesReady"),
        ((None, {"configurationName": "other", "percent": 100}), "RoutesReady"),
    ],
)
def test_a_bad_edit_writes_only_the_reason(edit, blamed):
    world = App()
    world.take_writes()
    world.edit(*edit)
    assert world.state() == world.state(type=blamed) == ("False", "InvalidSpec")
    assert {(verb, kind) for verb, kind, _ in world.take_writes()} == {
        ("status", "Service"),
        ("create", "Event"),
    }
    world.edit(template(), to_latest(100))
    assert (world.state(), world.revisions()) == (READY, [V1])


def test_a_bad_template_cannot_keep_a_host_public():
    world = App()
    world.edit(template(""))
    world.patch(KNATIVE_SERVICE, "app", {"metadata": {"labels": {VISIBILITY_LABEL: "cluster-local"}}})
    assert world.status()["url"] == "http://app.default.svc.cluster.local"


def test_metadata_reaches_the_children_and_makes_no_revision():
    world = App(app(labels={"team": "a"}))
    metadata = {"labels": {"team": None, "tier": "b"}, "annotations": {ROLLOUT_DURATION: "5s", "note": "c"}}
    world.patch(KNATIVE_SERVICE, "app", {"metadata": metadata})
    routed, configured = (world.get(kind, "app")["metadata"] for kind in (ROUTE, CONFIGURATION))
    assert routed["labels"] == {"tier": "b", "serving.knative.dev/service": "app"}
    assert (routed["annotations"], configured["annotations"]) == (metadata["annotations"], {"note": "c"})
    assert world.revisions() == [V1]


def test_children_that_are_edited_or_deleted_are_put_back():
    world = App()
    world.patch(ROUTE, "app", {"spec": {"traffic": [to_revision("nothing", 100)]}})
    assert world.state() == READY
    for kind, name in ((ROUTE, "app"), (REVISION, V1), (CONFIGURATION, "app")):
        world.delete(kind, name)
        assert (world.state(), world.split()) == (READY, {V1: 100})


@pytest.mark.parametrize(
    ("kind", "other"), [(ROUTE, route("web", to_revision(V1, 100))), (CONFIGURATION, configuration("web"))]
)
def test_a_child_that_is_someone_elses_is_left_alone(kind, other):
    world = App()
    world.put(other)
    before = world.get(kind, "web")
    world.put({**app(), "metadata": {"name": "web"}})
    found = condition(world.get(KNATIVE_SERVICE, "web"))
    assert (found["reason"], world.get(kind, "web")) == ("NotOwned", before)
    world.delete(kind, "web")
    assert world.state(name="web") == READY


def test_a_release_wakes_no_old_revision():
    cluster = Checked(knative_service())
    for version in range(2, 7):
        cluster.last.clear()
        cluster.patch(KNATIVE_SERVICE, "app", {"spec": {"template": template(f"app:v{version}")}})
    assert {key.name for key in cluster.last if key.kind == REVISION.id} == {"app-00005", "app-00006"}
