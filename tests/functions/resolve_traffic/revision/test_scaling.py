import pytest

from shared.kinds import AUTOSCALER, DEPLOYMENT, REVISION
from tests.manifests import condition, edited, template, to_revision
from tests.services import CPU, READY, V1, App, app, scale

PREFIX = "autoscaling.knative.dev/"


@pytest.mark.parametrize(
    ("annotations", "replicas", "bounds"),
    [
        ({}, 1, (1, 1000)),
        (scale(min=0, initial=0), 1, (1, 1000)),
        (scale(min=2, max=5), 2, (2, 5)),
        (scale(min=2, initial=4), 4, (2, 1000)),
        (scale(initial=4, max=3), 3, (1, 3)),
        ({PREFIX + "minScale": "2", PREFIX + "maxScale": "3"}, 2, (2, 3)),
    ],
)
def test_annotations_set_the_size(annotations, replicas, bounds):
    world = App(app(template(annotations=annotations, resources=CPU)))
    spec = world.get(AUTOSCALER, V1)["spec"]
    assert (world.replicas(V1), (spec["minReplicas"], spec["maxReplicas"])) == (replicas, bounds)


@pytest.mark.parametrize(
    ("resources", "autoscaled"),
    [
        ({}, False),
        ({"requests": {"memory": "1Gi"}}, False),
        ({"requests": {"cpu": "0m"}, "limits": {"cpu": 1}}, False),
        ({"requests": {"cpu": 0.5}}, True),
        ({"limits": {"cpu": "1"}}, True),
    ],
)
def test_it_autoscales_or_says_that_it_will_not(resources, autoscaled):
    world = App(app(template(resources=resources)))
    assert (world.get(AUTOSCALER, V1) is not None) == autoscaled
    warning = condition(world.get(REVISION, V1), "NotAutoscaled")
    assert warning.get("severity") == (None if autoscaled else "Warning")
    assert world.state() == READY


def test_the_autoscaler_comes_only_after_the_initial_pods():
    world = App(app(template("app:unready", annotations=scale(initial=3), resources=CPU)))
    assert world.get(AUTOSCALER, V1) is None
    world.steer(V1, "ready")
    assert world.get(AUTOSCALER, V1)


@pytest.mark.parametrize(("resources", "set_to", "want"), [(CPU, 7, 7), (CPU, 0, 1), ({}, 7, 1), ({}, 0, 1)])
def test_only_an_autoscaler_may_resize_it_and_never_to_zero(resources, set_to, want):
    world = App(app(template(resources=resources)))
    world.patch(DEPLOYMENT, f"{V1}-deployment", {"spec": {"replicas": set_to}})
    assert world.replicas(V1) == world.status(REVISION, V1)["actualReplicas"] == want


def test_an_autoscaled_revision_goes_idle_and_wakes_at_its_initial_scale():
    world = App(app(template(annotations=scale(min=2), resources=CPU)))
    world.patch(DEPLOYMENT, f"{V1}-deployment", {"spec": {"replicas": 7}})
    world.edit(template("app:v2"))
    world.settle(301)
    assert world.replicas(V1) == 0
    world.edit(None, to_revision(V1, 100))
    assert (world.replicas(V1), world.split()) == (2, {V1: 100})


@pytest.mark.parametrize(
    ("spec", "annotations", "named"),
    [
        ({"containerConcurrency": 0, "timeoutSeconds": 300, "responseStartTimeoutSeconds": 300}, {}, ""),
        ({}, {PREFIX + "metric": "cpu", PREFIX + "target": "50", **scale(min=0, max=2)}, ""),
        (
            {"containerConcurrency": 1, "timeoutSeconds": 5},
            {},
            "spec.containerConcurrency, spec.timeoutSeconds",
        ),
        ({}, {PREFIX + "metric": "rps", PREFIX + "target": "50"}, f"{PREFIX}metric, {PREFIX}target"),
        ({}, scale(initial=0), PREFIX + "initial-scale"),
        (
            template(readinessProbe={"tcpSocket": {"host": "localhost"}})["spec"],
            {},
            "spec.containers[0].readinessProbe.tcpSocket.host",
        ),
    ],
)
def test_what_is_not_enforced_is_named_in_a_warning(spec, annotations, named):
    world = App(app(edited(template(annotations=annotations), {"spec": spec})))
    warning = condition(world.get(REVISION, V1), "FieldsIgnored")
    assert warning.get("message", "").partition("enforce: ")[2] == named
    assert warning.get("severity") == ("Warning" if named else None)
    assert {c["status"] for c in world.status()["conditions"]} == {"True"}
