"""Faults that Knative's users have reported, each with its right result."""

from contextlib import suppress

from shared.errors import ApiError
from shared.kinds import CONFIGURATION, DEPLOYMENT, KNATIVE_SERVICE, POD, REVISION, ROUTE, VIRTUAL_SERVICE
from tests.e2e.services import create_core, ever, release, routed, serve, wait_serving
from tests.manifests import condition, knative_service, route, split, state, template, to_latest, to_revision
from tests.services import READY, V1, V2, V3, scale

OPTIONS = ("--kinds=service",)
FAILED = ("False", "RevisionFailed")
ONE_SECOND = {"serving.knative.dev/progress-deadline": "1s"}


async def test_untagged_targets_are_not_duplicate_tags(turnout, kube, upstream):
    await serve(kube)
    await release(kube, template("app:v2"), to_revision(V1, 70), to_revision(V2, 30))
    service = await wait_serving(kube, {V1: 70, V2: 30})
    assert not any({"tag", "url"} & entry.keys() for entry in service["status"]["traffic"])

    with suppress(ApiError):
        await release(kube, None, to_revision(V1, 50, "x"), to_revision(V2, 50, "x"))
    # Upstream's CRDs admit it, so there the refusal is in status.
    await wait_serving(kube, {V1: 70, V2: 30}, ("False", "InvalidSpec") if upstream else READY)


async def test_a_service_may_not_route_to_another_services_revision(turnout, kube):
    await kube.create(knative_service("other"))
    await serve(kube)
    await kube.wait_state(KNATIVE_SERVICE, "other")
    await release(kube, None, to_latest(60), to_revision("other-00001", 40))
    await wait_serving(kube, {V1: 100}, ("False", "RevisionNotOwned"))

    await kube.create(route("both", to_revision(V1, 60), to_revision("other-00001", 40)))
    await kube.wait_state(ROUTE, "both")
    assert split(await kube.get(VIRTUAL_SERVICE, "both")) == {V1: 60, "other-00001": 40}


async def test_a_good_revision_is_not_skipped_when_a_bad_one_follows(turnout, kube, local):
    await serve(kube)
    local.kubelet.set(kube.namespace, "app:v2", "unready")
    await release(kube, template("app:v2"))
    await kube.wait_state(REVISION, V2, "Unknown", "Deploying")
    await release(kube, template("app:crash"))
    await wait_serving(kube, {V1: 100}, FAILED)
    local.kubelet.set(kube.namespace, "app:v2")
    status = (await wait_serving(kube, {V2: 100}, FAILED))["status"]
    assert (status["latestCreatedRevisionName"], status["latestReadyRevisionName"]) == (V3, V2)
    await kube.wait_state(ROUTE, "app")


async def test_a_latest_revision_in_trouble_is_not_rolled_back(turnout, kube, local):
    await serve(kube)
    await release(kube, template("app:v2"))
    await wait_serving(kube, {V2: 100})
    local.kubelet.set(kube.namespace, "app:v2", "crash")
    failing = await kube.wait_state(ROUTE, "app", "False", "RevisionMissing")
    assert condition(failing)["message"] == f'Revision "{V2}" failed to become ready.'
    assert (await wait_serving(kube, {V2: 100}, FAILED))["status"]["latestReadyRevisionName"] == V2
    local.kubelet.set(kube.namespace, "app:v2")
    await wait_serving(kube, {V2: 100})


async def test_no_promotion_below_the_initial_scale(turnout, kube, local):
    await serve(kube)
    local.kubelet.set(kube.namespace, "app:v2", limit=1)
    # The quota fails the reconcile partway: after the Revision's Service, and at its Deployment.
    quota = await create_core(kube, "ResourceQuota", {"hard": {"count/deployments.apps": "1"}})
    await release(kube, template("app:v2", annotations=scale(initial=4)))
    await kube.wait_state(REVISION, V2, "False", "WriteFailed")
    await kube.call("DELETE", quota)

    await kube.wait(
        REVISION, V2, lambda r: (r["status"]["actualReplicas"], state(r)), (1, ("Unknown", "Deploying"))
    )
    assert condition(await kube.get(DEPLOYMENT, f"{V2}-deployment"), "Progressing")["status"] == "True"
    local.kubelet.set(kube.namespace, "app:v2", limit=3)
    await kube.wait(REVISION, V2, lambda r: r["status"]["actualReplicas"], 3)
    assert "True" not in await ever(kube, REVISION, V2)
    assert await routed(kube) == {V1: 100}
    local.kubelet.set(kube.namespace, "app:v2")
    await wait_serving(kube, {V2: 100})


async def test_a_recovered_container_is_healthy_again(turnout, kube, local):
    await serve(kube)
    local.kubelet.set(kube.namespace, "app:v1", "crash=137")
    await kube.wait_state(REVISION, V1, "False", "ExitCode137", "ContainerHealthy")
    await wait_serving(kube, {V1: 100}, FAILED)
    local.kubelet.set(kube.namespace, "app:v1")
    for kind, name in ((REVISION, V1), (CONFIGURATION, "app"), (ROUTE, "app"), (KNATIVE_SERVICE, "app")):
        await kube.wait_state(kind, name)
    (pod,) = await kube.list(POD)
    assert pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 137


async def test_a_probe_that_never_passes_ends_in_a_missed_deadline(turnout, kube):
    await serve(kube)
    probe = {"httpGet": {"path": "/broken"}}
    await release(kube, template("app:unready", annotations=ONE_SECOND, readinessProbe=probe))
    revision = await kube.wait_state(REVISION, V2, "False", "ProgressDeadlineExceeded")
    assert state(revision, "ResourcesAvailable") == state(revision)
    await kube.wait_state(CONFIGURATION, "app", *FAILED)
    await wait_serving(kube, {V1: 100}, FAILED)


async def test_refused_pods_are_reported_and_a_missed_deadline_does_not_hide_that(turnout, kube):
    await serve(kube)
    await create_core(kube, "LimitRange", {"limits": [{"type": "Container", "min": {"cpu": "50m"}}]})
    await release(kube, template(annotations=ONE_SECOND, resources={"requests": {"cpu": "5m"}}))
    await kube.wait_state(REVISION, V2, "False", "FailedCreate")

    deployment = await kube.wait(
        DEPLOYMENT, f"{V2}-deployment", lambda d: condition(d, "Progressing")["status"], "False"
    )
    # A change that shows in status proves that turnout has looked since.
    await kube.patch(REVISION, V2, {"metadata": {"annotations": {"autoscaling.knative.dev/window": "6s"}}})
    revision = await kube.wait(REVISION, V2, lambda r: condition(r, "FieldsIgnored"))
    message = condition(deployment, "ReplicaFailure")["message"]
    assert (state(revision), condition(revision)["message"]) == (("False", "FailedCreate"), message)
    assert "minimum cpu usage per Container is 50m" in message
    await kube.wait(
        KNATIVE_SERVICE, "app", lambda s: message in condition(s, "ConfigurationsReady")["message"]
    )
    await wait_serving(kube, {V1: 100}, FAILED)
