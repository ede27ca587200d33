"""Whatever a CRD lets through ends in a condition, and never in a crash or a hot loop."""

import copy

import msgspec
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from infra.offline.store import key_of
from infra.offline.world import World
from shared import kinds
from shared.errors import ApiError
from shared.settings import Policy
from tests import manifests
from tests.manifests import condition, edited, to_configuration, to_latest, to_revision
from tests.worlds import PUBLIC, START, Checked

STRINGS = [
    "",
    " ",
    "web",
    "app",
    "shop",
    "x" * 300,
    "../a",
    "a.b",
    "-1",
    "0",
    "1e9",
    "9" * 30,
    "50%",
    "1d",
    "٣",
    "{x}",
]
STRINGS += [
    "\0error\0",
    "app-00001",
    "0001-01-01T00:00:00+01:00",
    "9999-12-31T23:59:59Z",
    "[]",
    '[{"kind":"Route"}]',
]
LEAVES = st.sampled_from([None, True, False, -1, 0, 1, 101, 2**31 - 1, 2**63 - 1, -(2**63), 0.5, *STRINGS])
JUNK = st.one_of(
    LEAVES, LEAVES, st.lists(LEAVES, max_size=2), st.just({}), st.just([{}]), st.text(max_size=5)
)

ROUTE_NOTES = {"serving.knative.dev/rollout-duration": "5s", "turnout.dev/on-missing": "hold"}
SCALE = {
    f"autoscaling.knative.dev/{name}": "1" for name in ("min-scale", "max-scale", "initial-scale", "target")
}
TEMPLATE = manifests.template(
    name="app-one",
    annotations={**SCALE, "serving.knative.dev/progress-deadline": "60s"},
    env=[{"name": "A", "value": "b"}],
    ports=[{"name": "h2c", "containerPort": 9000}],
    readinessProbe={"httpGet": {"path": "/", "port": 9000}},
    resources={"requests": {"cpu": "50m"}},
)
TEMPLATE["spec"] |= {
    "timeoutSeconds": 30,
    "containerConcurrency": 0,
    "volumes": [{"name": "v", "emptyDir": {}}],
}
STEPS = [
    {"setCanaryScale": {"replicas": 1}},
    {"setHeaderRoute": {"name": "beta", "match": [{"headerName": "x", "headerValue": {"exact": "1"}}]}},
    {"setMirrorRoute": {"name": "copy", "percentage": 5, "match": [{"path": {"prefix": "/"}}]}},
    {"setWeight": 50},
    {"pause": {"duration": "5s"}},
    {"pause": {}},
]
CANARY = {
    "trafficRouting": {"managedRoutes": [{"name": "beta"}, {"name": "copy"}]},
    "canaryMetadata": {"labels": {"role": "canary"}},
    "scaleDownDelaySeconds": 5,
    "scaleDownDelayRevisionLimit": 1,
    "abortScaleDownDelaySeconds": 5,
    "minPodsPerReplicaSet": 1,
    "replicaProgressThreshold": {"type": "Percent", "value": 90},
}
LIMITS = {"progressDeadlineSeconds": 60, "revisionHistoryLimit": 1, "minReadySeconds": 0}
LIMITS |= {"restartAt": "2020-01-01T00:00:00Z", "rollbackWindow": {"revisions": 1}}


def _rollout(**options):
    *named, rollout = manifests.rollout(replicas=2, **options)
    return [*named, edited(rollout, {"spec": LIMITS})]


SCENES = {
    "route": [
        manifests.revision("a"),
        manifests.configuration("main", "a"),
        manifests.route(
            "web", to_revision("a", 60, "x"), to_configuration("main", 40), annotations=ROUTE_NOTES
        ),
    ],
    "service": [
        edited(
            manifests.knative_service("app", "app:v1", to_latest(100, "x"), annotations=ROUTE_NOTES),
            {"spec": {"template": TEMPLATE}},
        )
    ],
    "subsets": _rollout(steps=STEPS, **CANARY),
    "hosts": _rollout(steps=STEPS, split="host", **CANARY),
    "no router": _rollout(split=None, maxSurge=1, maxUnavailable="25%"),
}
# The API server checks its own kinds, and the metadata of all.
LOOSELY_CHECKED = {kind.id for kind in (*kinds.RECONCILED, kinds.VIRTUAL_SERVICE, kinds.DESTINATION_RULE)}


class _Container(msgspec.Struct):
    name: str
    image: str


class _Pod(msgspec.Struct):
    containers: list[_Container]


class _Metadata(msgspec.Struct):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(msgspec.Struct):
    metadata: _Metadata
    spec: _Pod


class Strict(Checked):
    """Refuses a malformed pod template, as the API server would, and runs at most two pods of each."""

    def __init__(self, scene):
        super().__init__(kinds=("route",) if scene == "route" else ("route", "service", "rollout"), **PUBLIC)
        self._most_pods = 2
        self.put(*SCENES[scene])
        self.settle(30)
        if SCENES[scene][-1]["kind"] == "Rollout":
            self.patch(
                kinds.ROLLOUT, "shop", {"spec": {"template": manifests.pod_template("shop", "shop:v2")}}
            )
            self.settle(30)
        # The check of promise 1 follows well-formed objects only.
        self.store.listeners.remove(self._see)

    async def write(self, write, deadline):
        if write.verb == "create" and write.key.kind in (kinds.DEPLOYMENT.id, kinds.REPLICA_SET.id):
            try:
                msgspec.convert(msgspec.to_builtins(write.body["spec"]["template"]), _Template)
            except msgspec.ValidationError as error:
                raise ApiError(422, str(error)) from None
        return await super().write(write, deadline)


def paths(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from paths(item, (*path, key))


def spoil(obj, data):
    spoiled = copy.deepcopy(obj)
    for _ in range(data.draw(st.integers(1, 2))):
        places = [p for p in paths(spoiled) if p[0] in ("spec", "status") and len(p) > 1]
        places += [
            p for p in paths(spoiled) if p[0] == "metadata" and p[1:-1] in (("labels",), ("annotations",))
        ]
        # Every CRD requires a condition to have a type.
        places = [p for p in places if "conditions" not in p or (len(p) == 4 and p[3] != "type")]
        *outer, last = path = data.draw(st.sampled_from(places))
        holder = spoiled
        for key in outer:
            holder = holder[key]
        text_only = path[0] == "metadata" or "conditions" in path
        holder[last] = copy.deepcopy(data.draw(st.sampled_from(STRINGS) if text_only else JUNK))
    return spoiled


@pytest.mark.parametrize("scene", SCENES)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_any_field_may_hold_anything(scene, data):
    cluster = Strict(scene)
    key = data.draw(st.sampled_from([key for key in cluster.store.objects if key.kind in LOOSELY_CHECKED]))
    cluster.put(spoil(cluster.store.objects[key], data))
    cluster.settle(700)

    resource = cluster.store.get(key_of(SCENES[scene][-1]))
    assert str(resource["status"]["observedGeneration"]) == str(resource["metadata"]["generation"])
    if condition(resource).get("status") == "False" or resource["status"].get("phase") == "Degraded":
        assert condition(resource).get("message") or resource["status"].get("message")
    cluster.take_writes()
    cluster.settle(200)
    assert cluster.take_writes() == []


WRONG_TYPES = {
    "route": ({"spec": {"traffic": [{"revisionName": 5, "percent": 100}]}}, "spec.traffic[0].revisionName"),
    "service": ({"spec": {"template": {"spec": {"containers": "app"}}}}, "spec.template.spec.containers"),
    "subsets": ({"spec": {"strategy": {"canary": {"steps": [{"setWeight": "half"}]}}}}, "steps[0].setWeight"),
    "hosts": ({"spec": {"replicas": 2**63 - 1}}, "spec.replicas"),
    "no router": (
        {"spec": {"workloadRef": {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "shop"}}},
        "workloadRef",
    ),
}


@pytest.mark.parametrize("scene", WRONG_TYPES)
def test_the_condition_names_the_field_and_no_route_moves(scene):
    cluster, key, (patch, field) = Strict(scene), key_of(SCENES[scene][-1]), WRONG_TYPES[scene]

    def routes():
        return [
            obj["spec"] for key, obj in cluster.store.objects.items() if key.kind == kinds.VIRTUAL_SERVICE.id
        ]

    before = routes()
    cluster.patch(kinds.KINDS[key.kind], key.name, patch)
    cluster.settle(700)
    found = cluster.store.get(key)
    assert field in (condition(found) or condition(found, "InvalidSpec"))["message"]
    assert routes() == before


def with_a_template_of(kilobytes, version):
    env = [{"name": f"V{number}", "value": "x" * 1000} for number in range(kilobytes)]
    containers = [{"name": "app", "image": f"shop:v{version}", "env": env}]
    return {"spec": {"template": {"spec": {"containers": containers}}}}


def test_a_large_template_with_history_is_within_the_limit_and_a_huge_one_is_refused():
    cluster = Checked(*manifests.rollout(steps=[], replicas=1))
    for version in range(2, 14):
        cluster.patch(kinds.ROLLOUT, "shop", with_a_template_of(100, version))
        cluster.settle(60)
    assert cluster.get(kinds.ROLLOUT, "shop")["status"]["phase"] == "Healthy"
    assert sum(key.kind == kinds.REPLICA_SET.id for key in cluster.store.objects) == 11

    cluster.take_writes()
    cluster.patch(kinds.ROLLOUT, "shop", with_a_template_of(800, 14))
    assert "the limit is 768 KiB" in cluster.get(kinds.ROLLOUT, "shop")["status"]["message"]
    assert {kind for _, kind, _ in cluster.take_writes()} == {"Rollout", "Event"}


def test_thousands_of_pods_fit_in_a_snapshot():
    sidecar = {"metadata": {"annotations": {"sidecar.istio.io/status": "x" * 1000}}}
    *named, rollout = manifests.rollout(replicas=2000, stableMetadata={"labels": {"role": "stable"}})
    many = manifests.template(annotations={"autoscaling.knative.dev/min-scale": "2000"})
    cluster = World(Policy(), START, most_pods=2000)
    for obj in (
        *named,
        edited(rollout, {"spec": {"template": sidecar}}),
        edited(manifests.knative_service(), {"spec": {"template": many}}),
    ):
        cluster.store.put(obj)
    cluster.settle(30)
    assert cluster.store.get(key_of(rollout))["status"]["phase"] == "Healthy"
    assert condition(cluster.store.get(key_of(manifests.knative_service())))["status"] == "True"


UNUSABLE = {
    "an unreadable Route": ("route", {"traffic": "all"}),
    "a huge Route": ("route", {"traffic": [to_revision("a" * 200, 0)] * 4000}),
    "an unreadable Service": ("service", {"traffic": "all"}),
    "a huge Service": ("service", with_a_template_of(800, 2)["spec"]),
}


@pytest.mark.parametrize(("scene", "spec"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_host_closes_however_bad_the_spec_is(scene, spec):
    cluster, key = Strict(scene), key_of(SCENES[scene][-1])
    before = manifests.split(cluster.get(kinds.VIRTUAL_SERVICE, key.name))
    private = {"labels": {"networking.knative.dev/visibility": "cluster-local"}}
    cluster.patch(kinds.KINDS[key.kind], key.name, {"metadata": private, "spec": spec})
    after = cluster.get(kinds.VIRTUAL_SERVICE, key.name)
    assert (after["spec"]["gateways"], manifests.split(after)) == (["mesh"], before)
    assert manifests.state(cluster.store.get(key)) == ("False", "InvalidSpec")
