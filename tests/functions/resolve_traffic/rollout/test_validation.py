import pytest

from shared import kinds
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import ROLLOUT, Shop
from tests.rollouts import BETA, MANAGED, PAUSE, ROLES, canary_patch, of_kind, weight


def spec(**fields):
    return {"spec": fields}


def step(**fields):
    return canary_patch(steps=[PAUSE, fields], trafficRouting=MANAGED)


def istio(**fields):
    return canary_patch(trafficRouting={"istio": fields})


TWO_MATCHES = {"exact": "a", "prefix": "b"}
INVALID = [
    (spec(replicas=-1), "spec.replicas: must be between"),
    (spec(revisionHistoryLimit=-1), "spec.revisionHistoryLimit"),
    (spec(minReadySeconds=600), "spec.progressDeadlineSeconds: must be greater"),
    (spec(restartAt="soon"), "spec.restartAt"),
    (spec(selector=None), "spec.selector: is required"),
    (spec(selector={"matchLabels": {"app": "other"}}), "spec.selector: does not match"),
    (spec(template={"spec": None}), "spec.template.spec.containers"),
    (spec(workloadRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}), "must be empty"),
    (
        spec(template=None, workloadRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}),
        '"x" not found',
    ),
    (
        spec(template=None, workloadRef={"apiVersion": "batch/v1", "kind": "Job", "name": "x"}),
        "workloadRef.kind",
    ),
    (spec(strategy={"canary": None}), "spec.strategy.canary: is required"),
    (spec(strategy={"blueGreen": {}}), "spec.strategy.blueGreen"),
    (canary_patch(pingPong={}), "pingPong"),
    (canary_patch(trafficRouting={"appMesh": {}}), "trafficRouting.appMesh"),
    (canary_patch(trafficRouting={"plugins": {"x": {}}}), "trafficRouting.plugins"),
    (canary_patch(trafficRouting={"istio": None}), "trafficRouting.istio: is required"),
    (canary_patch(trafficRouting={"maxTrafficWeight": 1000}), "maxTrafficWeight"),
    (canary_patch(maxSurge=0, maxUnavailable="0%"), "maxSurge: may not be 0"),
    (canary_patch(maxSurge="lots"), "maxSurge: must be a count"),
    (
        canary_patch(dynamicStableScale=True, scaleDownDelaySeconds=5),
        "may not be used with dynamicStableScale",
    ),
    (canary_patch(trafficRouting=None, dynamicStableScale=True), "dynamicStableScale: needs trafficRouting"),
    (canary_patch(trafficRouting=None, steps=[BETA]), "steps[0].setHeaderRoute: needs trafficRouting"),
    (canary_patch(stableService="shop", canaryService="shop"), "may not be the same"),
    (canary_patch(stableService="absent"), 'Service "absent" not found'),
    (canary_patch(canaryMetadata={"labels": {"app": "x"}}), "canaryMetadata.labels[app]"),
    (canary_patch(steps=[BETA]), '"beta" is not in trafficRouting.managedRoutes'),
    (step(), "steps[1]: is empty"),
    (step(**weight(101)), "steps[1].setWeight: must be between 0 and 100"),
    (step(**weight(5), **PAUSE), "steps[1]: may have only one of"),
    (step(pause={"duration": "1d"}), "steps[1].pause.duration"),
    (step(setCanaryScale={"replicas": -1}), "steps[1].setCanaryScale.replicas"),
    (step(setHeaderRoute={"name": "beta", "match": [{"headerName": "a"}]}), "setHeaderRoute.match"),
    (step(setMirrorRoute={"name": "shadow", "match": [{"path": TWO_MATCHES}]}), "setMirrorRoute.match"),
    (istio(virtualServices=[{"name": "other"}]), "set exactly one of"),
    (istio(virtualService=None, virtualServices=[{"name": "shop"}, {"name": "shop.default"}]), "twice"),
    (istio(virtualService={"name": "absent"}), 'virtualService "absent": not found'),
    (istio(virtualService={"routes": ["x"]}), "HTTP Route 'x' is not found"),
    (istio(destinationRule=None), "stableService: is required"),
    (istio(destinationRule={"name": "absent"}), 'DestinationRule "absent" not found'),
    (istio(destinationRule={"canarySubsetName": "x"}), 'subset "x" not found'),
    (istio(destinationRule={"canarySubsetName": "stable"}), "two different subset names"),
]


def refusal(objects):
    """The message of a Rollout for which turnout must write nothing but its status."""
    shop = Shop(objects)
    shop.settle(60)
    written = {(w.write.verb, w.write.key) for w in shop.writes if w.write.key.kind != kinds.EVENT.id}
    assert (shop.phase, written) == ("Degraded", {("status", ROLLOUT)})
    assert shop.status["message"].startswith('InvalidSpec: The Rollout "shop" is invalid: spec.')
    return shop.status["message"]


@pytest.mark.parametrize(("patch", "words"), INVALID, ids=[words for _, words in INVALID])
def test_an_invalid_spec_is_named_and_nothing_is_touched(patch, words):
    *named, rollout = manifests.rollout()
    assert words in refusal([*named, manifests.edited(rollout, patch)])


@pytest.mark.parametrize(
    ("label", "words"),
    [("tier", "tier=canary, which the pod template lacks"), ("role", "role=canary, a role label")],
)
def test_a_subset_may_select_only_by_labels_that_its_pods_keep(label, words):
    objects = manifests.rollout(**ROLES)
    of_kind(objects, "DestinationRule")["spec"]["subsets"][1]["labels"][label] = "canary"
    assert words in refusal(objects)


def test_a_service_may_not_select_by_a_template_label_that_a_role_replaces():
    objects = manifests.rollout(split="host", **ROLES)
    objects[0]["spec"]["selector"]["role"] = objects[-1]["spec"]["template"]["metadata"]["labels"]["role"] = (
        "web"
    )
    assert "role=web, a role label" in refusal(objects)


NOTIFY = "notifications.argoproj.io/subscribe.on-rollout-completed.slack"
WARNED = {
    "canary.analysis": canary_patch(analysis={}),
    "steps[1].experiment": step(experiment={}),
    "steps[1].plugin": step(plugin={"name": "x"}),
    "antiAffinity": canary_patch(antiAffinity={}),
    "tcp routes": istio(virtualService={"tcpRoutes": [{"port": 1}]}),
    NOTIFY: {"metadata": {"annotations": {NOTIFY: "team"}}},
}


@pytest.mark.parametrize(("words", "patch"), WARNED.items(), ids=WARNED)
def test_what_is_not_honoured_gets_a_warning(words, patch):
    shop = Shop.healthy()
    shop.edit(patch)
    assert (shop.phase, words in shop.condition("FieldsIgnored")["message"]) == ("Healthy", True)


def test_the_condition_goes_once_the_spec_is_valid():
    shop = Shop.healthy()
    shop.edit(spec(replicas=-1))
    shop.edit(spec(replicas=2))
    assert (shop.phase, shop.condition("InvalidSpec"), shop.sizes) == ("Healthy", {}, {"v1": 2})
