"""From one manifest to running pods, and from one release to the next."""

import json
import time

import pytest

from shared import kinds
from shared.kinds import (
    CONFIGURATION,
    DEPLOYMENT,
    KNATIVE_SERVICE,
    POD,
    REVISION,
    ROUTE,
    SERVICE,
    VIRTUAL_SERVICE,
)
from shared.resources.knative import ROLLOUT_DURATION
from shared.stamps import STAMPS
from tests.e2e.services import create_core, ever, release, routed, serve, wait_replicas, wait_serving
from tests.manifests import (
    ISTIO,
    KNATIVE,
    condition,
    edited,
    knative_service,
    manifest,
    pod_template,
    route,
    split,
    template,
    to_latest,
    to_revision,
)
from tests.services import CPU, V1, V2, app, scale
from tests.waiting import until

OPTIONS = ("--kinds=service",)
FAILED = ("False", "RevisionFailed")


async def test_one_manifest_gives_pods_and_a_url_and_deleting_it_takes_all_away(turnout, kube):
    service = await serve(kube, template(ports=[{"name": "h2c", "containerPort": 9000}]))
    assert service["status"]["url"] == f"http://app.{kube.namespace}.example.com"
    assert service["spec"]["traffic"] == [to_latest(100)]
    assert {c["status"] for c in service["status"]["conditions"]} == {"True"}
    assert await ever(kube) == {"Unknown", "True"}

    (pod,), backend = await kube.list(POD), (await kube.get(SERVICE, V1))["spec"]
    assert backend["selector"].items() <= pod["metadata"]["labels"].items()
    assert backend["ports"] == [{"name": "http2", "port": 81, "targetPort": "user-port", "protocol": "TCP"}]
    assert pod["spec"]["containers"][0]["lifecycle"] == {"preStop": {"sleep": {"seconds": 5}}}
    assert condition(await kube.get(REVISION, V1), "NotAutoscaled")["severity"] == "Warning"

    await kube.delete(KNATIVE_SERVICE, "app")
    for kind in (CONFIGURATION, ROUTE, REVISION, DEPLOYMENT, SERVICE, VIRTUAL_SERVICE, POD):
        await until(lambda: kube.list(kind), [])  # noqa: B023


@pytest.mark.parametrize("name", [None, "app-blue"])
async def test_one_edit_makes_and_names_a_candidate_and_is_never_false(turnout, kube, local, name):
    await serve(kube)
    candidate = name or V2
    local.kubelet.set(kube.namespace, "app:v2", "unready")
    await release(
        kube, template("app:v2", name), to_revision(V1, 80), to_revision(candidate, 20), {"tag": "next"}
    )
    await kube.wait_state(ROUTE, "app", "Unknown", "RevisionMissing")
    await wait_replicas(kube, candidate, 1)
    assert await routed(kube) == {V1: 100}
    local.kubelet.set(kube.namespace, "app:v2")
    service = await kube.wait_state(KNATIVE_SERVICE, "app")
    assert await routed(kube) == {V1: 80, candidate: 20}
    defaults = [(target["latestRevision"], target["percent"]) for target in service["spec"]["traffic"]]
    assert defaults == [(False, 80), (False, 20), (True, 0)]
    assert await ever(kube) == await ever(kube, ROUTE) == {"Unknown", "True"}


@pytest.mark.parametrize(
    ("behaviour", "reason"), [("unpullable", "ImagePullBackOff"), ("unschedulable", "Unschedulable")]
)
async def test_a_failure_reaches_the_service_at_once_and_clears(turnout, kube, local, behaviour, reason):
    await serve(kube)
    local.kubelet.set(kube.namespace, "app:v2", behaviour)
    await release(kube, template("app:v2"))
    revision = await kube.wait_state(REVISION, V2, "False", reason)
    service = await wait_serving(kube, {V1: 100}, FAILED)
    assert condition(revision)["message"] in condition(service)["message"]
    local.kubelet.set(kube.namespace, "app:v2")
    await wait_serving(kube, {V2: 100})


async def test_a_quota_is_named_and_the_release_goes_on_when_it_is_lifted(turnout, kube):
    await serve(kube)
    quota = await create_core(kube, "ResourceQuota", {"hard": {"pods": "1"}})

    async def counted():
        return (await kube.call("GET", quota))["status"].get("used")

    await until(counted, {"pods": "1"})
    await release(kube, template("app:v2"))
    assert "exceeded quota" in condition(await wait_serving(kube, {V1: 100}, FAILED))["message"]
    await kube.call("DELETE", quota)
    # Kubernetes retries after a back-off that may by now be long. Any change cuts that short.
    for each in await kube.list(kinds.REPLICA_SET):
        await kube.patch(
            kinds.REPLICA_SET, each["metadata"]["name"], {"metadata": {"labels": {"retry": "now"}}}
        )
    await wait_serving(kube, {V2: 100})


async def test_a_template_that_is_refused_changes_nothing(turnout, kube):
    await serve(kube)
    await release(kube, template(env=[{"name": "PORT", "value": "1"}]))
    await wait_serving(kube, {V1: 100}, ("False", "InvalidSpec"))
    assert len(await kube.list(REVISION)) == 1

    # What only the API server knows to be wrong arrives in its words.
    await release(kube, template(imagePullPolicy="Sometimes"))
    assert "Sometimes" in condition(await wait_serving(kube, {V1: 100}, FAILED))["message"]


LOCKED_DOWN = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.mark.parametrize(
    ("level", "context", "admitted"),
    [("baseline", {}, True), ("restricted", LOCKED_DOWN, True), ("restricted", {}, False)],
)
async def test_pod_security_admits_what_the_template_qualifies_for(turnout, kube, level, context, admitted):
    labels = {"pod-security.kubernetes.io/enforce": level}
    await kube.call("PATCH", kinds.NAMESPACE.path("", kube.namespace), {"metadata": {"labels": labels}})
    await kube.create(app(template(securityContext=context)))
    service = await kube.wait_state(KNATIVE_SERVICE, "app", *(("True", "") if admitted else FAILED))
    assert ("violates PodSecurity" in condition(service).get("message", "")) != admitted


async def test_the_autoscaler_is_not_fought_and_a_restart_writes_nothing(turnout, kube, local):
    def writes():
        return [w for w in local.writes() if w.object_ref.namespace == kube.namespace]

    await serve(kube, template(annotations=scale(min=2, max=6), resources=CPU))
    spec = (await kube.wait(kinds.AUTOSCALER, V1))["spec"]
    assert (spec["minReplicas"], spec["maxReplicas"]) == (2, 6)
    # The dev cluster has no metrics, so the test makes the call that the autoscaler would.
    await kube.patch(DEPLOYMENT, spec["scaleTargetRef"]["name"], {"spec": {"replicas": 5}}, "scale")
    await kube.wait(
        REVISION, V1, lambda r: (r["status"]["desiredReplicas"], r["status"]["actualReplicas"]), (5, 5)
    )
    assert [w.verb for w in writes() if w.object_ref.resource == "deployments"] == ["create"]

    def outcomes():
        lines = turnout.logs("reconciled")[earlier:]
        return {
            line["resource"]: line["outcome"] for line in lines if f"{kube.namespace}/" in line["resource"]
        }

    for part in turnout.parts:
        await part.stop()
    earlier, before = len(turnout.logs("reconciled")), writes()
    for part in turnout.parts:
        await part.start()
    await until(lambda: list(outcomes().values()), ["unchanged"] * 4)
    assert writes() == before


async def test_a_gradual_rollout_survives_a_restart(turnout, kube):
    await serve(kube, annotations={ROLLOUT_DURATION: "1h"})
    await release(kube, template("app:v2"))
    await wait_serving(kube, {V1: 99, V2: 1}, ("Unknown", "RolloutInProgress"))
    began = shifts(await kube.get(VIRTUAL_SERVICE, "app"))[V2]
    await turnout.restart()
    await release(kube, None, to_latest(100), to_latest(0, "next"))
    await kube.wait(ROUTE, "app", lambda found: found["status"]["traffic"][-1].get("tag"), "next")
    assert shifts(await kube.get(VIRTUAL_SERVICE, "app")) == {V2: began}

    # Shortened only now, so that it cannot end during the restart, however slow that is.
    duration = f"{int(time.time() - began) + 4}s"
    await kube.patch(KNATIVE_SERVICE, "app", {"metadata": {"annotations": {ROLLOUT_DURATION: duration}}})
    await kube.wait_state(KNATIVE_SERVICE, "app")
    assert await routed(kube) == {V2: 100}
    assert "False" not in await ever(kube)
    await kube.monitor.catch_up(VIRTUAL_SERVICE)
    shares = [split(version).get(V2, 0) for version in kube.monitor.history(VIRTUAL_SERVICE, "app")]
    assert shares == sorted(shares)


def shifts(virtual_service):
    (stamp,) = json.loads(virtual_service["metadata"]["annotations"][STAMPS])
    return stamp.get("shifts", {})


async def test_what_knatives_controller_made_is_reported_and_left_running(turnout, kube):
    """Its objects have the names and the owners that turnout's would."""

    async def child(owner, obj):
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": True}
        obj["metadata"]["ownerReferences"] = [reference]
        return await kube.create(obj)

    for part in turnout.parts:
        await part.stop()
    labels = {"serving.knative.dev/service": "app"}
    ready = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    latest = {"latestCreatedRevisionName": V1, "latestReadyRevisionName": V1}
    service = await kube.create(knative_service("app", "app:v1", to_latest(100)))
    configuration = manifest(KNATIVE, "Configuration", "app", {"template": template()}, labels=labels)
    configuration = await child(service, {**configuration, "status": ready | latest})
    following = route("app", {**to_latest(100), "configurationName": "app"}, labels=labels)
    serving = {"traffic": [{**to_latest(100), "revisionName": V1}]}
    following = await child(service, {**following, "status": ready | serving})
    labels = labels | {
        "serving.knative.dev/configuration": "app",
        "serving.knative.dev/configurationGeneration": "1",
    }
    revision = manifest(KNATIVE, "Revision", V1, template()["spec"], labels=labels)
    revision = await child(configuration, {**revision, "status": ready})
    selector = {"serving.knative.dev/revisionUID": revision["metadata"]["uid"]}
    pods = {
        "replicas": 2,
        "selector": {"matchLabels": selector},
        "template": edited(pod_template(), {"metadata": {"labels": selector}}),
    }
    await child(revision, manifest("apps/v1", "Deployment", f"{V1}-deployment", pods))
    await child(
        following,
        manifest(
            "v1",
            "Service",
            "app",
            {"type": "ExternalName", "externalName": "gateway.istio-system.svc.cluster.local"},
        ),
    )
    # These two belong to kinds of Knative's own, which the dev cluster lacks.
    await kube.create(manifest("v1", "Service", V1, {"ports": [{"name": "http", "port": 80}]}))
    host = f"app.{kube.namespace}.svc.cluster.local"
    rule = {"route": [{"destination": {"host": f"{V1}.{kube.namespace}.svc.cluster.local"}, "weight": 100}]}
    await kube.create(manifest(ISTIO, "VirtualService", "app-mesh", {"hosts": [host], "http": [rule]}))
    await wait_replicas(kube, V1, 2)

    async def workloads():
        found = [obj for kind in (DEPLOYMENT, SERVICE) for obj in await kube.list(kind)]
        hosts = [h for each in await kube.list(VIRTUAL_SERVICE) for h in each["spec"].get("hosts", [])]
        return [(obj["metadata"]["name"], obj["spec"]) for obj in found], hosts

    before = await workloads()
    for part in turnout.parts:
        await part.start()
    await kube.wait_state(KNATIVE_SERVICE, "app", "False", "NotOwned")
    await kube.wait_state(REVISION, V1, "False", "NotOwned")
    await kube.wait_state(ROUTE, "app", "False", "NotOwned", "IngressReady")
    assert await workloads() == before
    assert len(await kube.list(REVISION)) == 1
