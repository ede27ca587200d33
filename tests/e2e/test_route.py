"""Routes on a real API server, with Revisions that someone else keeps."""

import asyncio

import pytest

from shared.errors import ApiError
from shared.kinds import CONFIGURATION, EVENT, GATEWAY, REVISION, ROUTE, SERVICE, VIRTUAL_SERVICE
from tests.manifests import (
    ISTIO,
    condition,
    configuration,
    gateway,
    manifest,
    revision,
    route,
    split,
    state,
    to_configuration,
    to_revision,
    traffic,
)
from tests.waiting import until

OPTIONS = ["--kinds=route"]
pytestmark = pytest.mark.usefixtures("turnout")


async def serving(kube, *targets, **metadata):
    await kube.create(revision("rev-1"), revision("rev-2"), revision("rev-3"), configuration("app", "rev-2"))
    await kube.create(route("web", *(targets or [to_revision("rev-1", 100)]), **metadata))
    return await kube.wait_state(ROUTE, "web")


async def retarget(kube, *targets):
    await kube.patch(ROUTE, "web", {"spec": {"traffic": list(targets)}})


async def served(kube, rule=0):
    return split(await kube.get(VIRTUAL_SERVICE, "web"), rule)


@pytest.mark.parametrize(
    "target", [to_revision("qyzz", 100), to_configuration("stale", 100)], ids=["direct", "via"]
)
async def test_an_absent_revision_is_traffic_dropped(kube, target):
    await kube.create(configuration("stale", "qyzz"), route("web", target))
    found = await kube.wait_state(ROUTE, "web", "True", "RevisionMissing", "TrafficDropped")
    dropped = condition(found, "TrafficDropped")
    assert (dropped["severity"], dropped["message"]) == (
        "Warning",
        "Revision 'qyzz' referenced in traffic not found",
    )
    assert (state(found), await kube.get(VIRTUAL_SERVICE, "web")) == (("False", "RevisionMissing"), None)

    async def warned():
        return any("qyzz" in e["message"] and e["type"] == "Warning" for e in await kube.list(EVENT))

    await until(warned)


async def test_an_edit_to_an_absent_revision_keeps_the_traffic(kube):
    before = await serving(kube)
    await retarget(kube, to_revision("qyzz", 100))
    after = await kube.wait_state(ROUTE, "web", "False", "RevisionMissing")
    assert (after["status"]["traffic"], await served(kube)) == (before["status"]["traffic"], {"rev-1": 100})


async def test_deleting_a_live_revision_shows_it_and_its_share_moves_at_once(kube):
    await serving(kube, to_revision("rev-1", 60), to_revision("rev-3", 40))
    await kube.delete(REVISION, "rev-3")
    found = await kube.wait(ROUTE, "web", traffic, [("rev-1", 60), ("Not found", 0)])
    assert condition(found, "TrafficDropped")["message"].endswith("40% of requests are failing")
    await retarget(kube, to_revision("rev-1", 60), to_revision("rev-2", 40))
    found = await kube.wait_state(ROUTE, "web")
    assert (await served(kube), condition(found, "TrafficDropped")) == ({"rev-1": 60, "rev-2": 40}, {})


async def test_a_missing_share_is_redistributed_only_on_request(kube):
    await serving(kube)
    await retarget(kube, to_revision("rev-1", 50), to_revision("rev-2", 25), to_revision("qyzz", 25))
    await kube.wait_state(ROUTE, "web", "False", "RevisionMissing")
    assert await served(kube) == {"rev-1": 100}
    await kube.patch(ROUTE, "web", {"metadata": {"annotations": {"turnout.dev/on-missing": "redistribute"}}})
    found = await kube.wait(ROUTE, "web", traffic, [("rev-1", 67), ("rev-2", 33), ("Not found", 0)])
    assert (await served(kube), state(found)[0]) == ({"rev-1": 67, "rev-2": 33}, "False")


async def test_an_inactive_revision_is_routable_and_no_time_moves_without_a_change(kube):
    idle = {"type": "Active", "status": "False", "reason": "NoTraffic", "severity": "Info"}
    await kube.create(revision("idle", "True", idle))
    first = await serving(kube)
    long_ago = [{**c, "lastTransitionTime": "2020-01-01T00:00:00Z"} for c in first["status"]["conditions"]]
    await kube.patch(ROUTE, "web", {"status": {"conditions": long_ago}}, "status")
    await retarget(kube, to_revision("idle", 100))
    found = await kube.wait_state(ROUTE, "web")
    assert (await served(kube), found["status"]["conditions"]) == ({"idle": 100}, long_ago)
    await retarget(kube, to_revision("qyzz", 100))
    found = await kube.wait_state(ROUTE, "web", "False", "RevisionMissing")
    moved = {
        c["type"] for c in found["status"]["conditions"] if not c["lastTransitionTime"].startswith("2020")
    }
    assert moved == {"AllTrafficAssigned", "Ready", "TrafficDropped"}


async def test_one_status_entry_per_target(kube):
    targets = (
        to_configuration("app", 1, "alsotwo"),
        to_revision("rev-1", 50, "one"),
        to_revision("rev-2", 49, "two"),
    )
    found = await serving(kube, *targets)
    assert found["status"]["traffic"] == [
        {
            "tag": tag,
            "revisionName": name,
            "percent": percent,
            "latestRevision": tag == "alsotwo",
            "url": f"http://{tag}-web.{kube.namespace}.example.com",
        }
        for tag, name, percent in (("alsotwo", "rev-2", 1), ("one", "rev-1", 50), ("two", "rev-2", 49))
    ]
    assert [await served(kube, rule) for rule in range(4)] == [
        {"rev-1": 50, "rev-2": 50},
        {"rev-2": 100},
        {"rev-1": 100},
        {"rev-2": 100},
    ]

    await retarget(kube, to_configuration("app", 50, "foo"), to_configuration("app", 50, "bar"))
    found = await kube.wait_state(ROUTE, "web")
    assert (traffic(found), await served(kube)) == ([("rev-2", 50), ("rev-2", 50)], {"rev-2": 100})

    async def placeholders():
        return {s["metadata"]["name"] for s in await kube.list(SERVICE)}

    await until(placeholders, {"web", "foo-web", "bar-web"})


async def test_a_changed_virtual_service_has_no_managed_fields_but_the_route_keeps_its_own(kube):
    await serving(kube)
    await retarget(kube, to_revision("rev-2", 100))
    found = await kube.wait_state(ROUTE, "web")
    service = await kube.get(VIRTUAL_SERVICE, "web")
    assert ["managedFields" in each["metadata"] for each in (service, found)] == [False, True]


async def test_a_split_is_held_until_its_revision_is_ready(kube):
    await serving(kube)
    await kube.create(revision("next", "Unknown"))
    await retarget(kube, to_revision("rev-1", 80), to_revision("next", 20))
    held = await kube.wait_state(ROUTE, "web", "Unknown", "RevisionMissing")
    assert (traffic(held), await served(kube)) == ([("rev-1", 100)], {"rev-1": 100})
    await kube.patch(REVISION, "next", {"status": revision("next")["status"]}, "status")
    await kube.wait_state(ROUTE, "web")
    assert await served(kube) == {"rev-1": 80, "next": 20}


BAD = {
    "sum": ([to_revision("rev-1", 40), to_revision("rev-2", 50)], "sum to"),
    "tags": ([to_revision("rev-1", 50, "x"), to_revision("rev-2", 50, "x")], "tag"),
    "both": ([{**to_revision("rev-2", 100), "configurationName": "app"}], "exactly one of revisionName"),
    "neither": ([{"percent": 100}], "exactly one of revisionName"),
    "host": ([to_revision("rev-2", 100, "t" * 60)], "63 characters"),
}


@pytest.mark.parametrize(("targets", "message"), BAD.values(), ids=BAD)
async def test_bad_input_moves_no_traffic(kube, upstream, targets, message):
    await serving(kube)
    if upstream:
        await retarget(kube, *targets)
        found = await kube.wait(ROUTE, "web", lambda r: (state(r) or [None])[0], "False")
        said = condition(found)["message"]
    else:
        with pytest.raises(ApiError) as refusal:
            await retarget(kube, *targets)
        said, found = str(refusal.value), await kube.get(ROUTE, "web")
    assert "spec.traffic" in said and message in said
    assert (traffic(found), await served(kube)) == ([("rev-1", 100)], {"rev-1": 100})


async def test_a_healthy_change_is_two_writes_and_no_event(kube, local):
    await serving(kube, to_revision("rev-1", 50), to_configuration("app", 50))
    await retarget(kube, to_revision("rev-1", 10), to_configuration("app", 90))
    await kube.wait_state(ROUTE, "web")
    await kube.patch(CONFIGURATION, "app", {"status": {"latestReadyRevisionName": "rev-3"}}, "status")
    await kube.wait(ROUTE, "web", traffic, [("rev-1", 10), ("rev-3", 90)])

    def written():
        return [w.object_ref.resource for w in local.writes() if w.object_ref.namespace == kube.namespace]

    await until(lambda: written()[-6:], ["virtualservices", "routes"] * 3)
    assert (
        written().count("virtualservices") == 3 and "events" not in written()[written().index("services") :]
    )


async def test_an_edited_or_deleted_virtual_service_is_put_back(kube):
    await serving(kube, to_revision("rev-1", 70), to_revision("rev-2", 30, "next"))
    original = await kube.get(VIRTUAL_SERVICE, "web")
    elsewhere = [{"route": [{"destination": {"host": "rev-3"}}]}]
    stripped = {"metadata": {"annotations": None}, "spec": {"http": elsewhere, "exportTo": ["."]}}
    await kube.patch(VIRTUAL_SERVICE, "web", stripped)
    await kube.wait(VIRTUAL_SERVICE, "web", lambda vs: vs["spec"], original["spec"])
    await kube.delete(VIRTUAL_SERVICE, "web")
    await kube.delete(SERVICE, "next-web")
    rebuilt = await kube.wait(VIRTUAL_SERVICE, "web", lambda vs: vs["spec"], original["spec"])
    assert rebuilt["metadata"]["uid"] != original["metadata"]["uid"]
    await kube.wait(SERVICE, "next-web")


async def test_someone_elses_virtual_service_is_never_touched(kube):
    spec = {"hosts": ["web"], "http": [{"route": [{"destination": {"host": "legacy"}}]}]}
    theirs = await kube.create(revision("rev-1"), manifest(ISTIO, "VirtualService", "theirs", spec))
    await kube.create(route("web", to_revision("rev-1", 100)))
    await kube.wait_state(ROUTE, "web", "False", "NotOwned", "IngressReady")
    assert await kube.list(VIRTUAL_SERVICE) == [theirs]
    await kube.delete(VIRTUAL_SERVICE, "theirs")
    await kube.wait_state(ROUTE, "web")


async def test_of_two_routes_made_at_once_one_gets_the_host(kube):
    await kube.create(revision("rev-1"), revision("rev-2"))
    pairs = [
        (route(f"w{n}", to_revision("rev-1", 100, "x")), route(f"x-w{n}", to_revision("rev-2", 100)))
        for n in range(8)
    ]
    await asyncio.gather(*(kube.create(each) for pair in pairs for each in pair))

    async def outcomes():
        return sorted(state(found) or () for found in await kube.list(ROUTE))

    await until(outcomes, [("False", "NotOwned")] * 8 + [("True", "")] * 8)
    hosts = [host for found in await kube.list(VIRTUAL_SERVICE) for host in found["spec"]["hosts"]]
    assert len(hosts) == len(set(hosts))


async def test_visibility_and_the_gateway(kube):
    found = await serving(kube)
    assert found["status"]["url"] == f"http://web.{kube.namespace}.example.com"
    await kube.call("DELETE", GATEWAY.path("istio-system", "public"))
    try:
        await kube.wait_state(ROUTE, "web", "False", "GatewayMissing")
        await kube.patch(
            ROUTE, "web", {"metadata": {"labels": {"networking.knative.dev/visibility": "cluster-local"}}}
        )
        found = await kube.wait_state(ROUTE, "web")
    finally:
        await kube.create(gateway("public", "istio-system"))
    local = f"http://web.{kube.namespace}.svc.cluster.local"
    assert (found["status"]["url"], found["status"]["address"]["url"]) == (local, local)
    assert (await kube.get(VIRTUAL_SERVICE, "web"))["spec"]["gateways"] == ["mesh"]


async def test_the_longest_name_serves_and_its_children_go_with_it(kube):
    name = "n" * 63
    await kube.create(revision("rev-1"), route(name, to_revision("rev-1", 100), labels={"team": "blue"}))
    await kube.wait_state(ROUTE, name)
    placeholder = await kube.get(SERVICE, name)
    assert placeholder["metadata"]["labels"] == {"team": "blue", "serving.knative.dev/route": name}
    assert "selector" not in placeholder["spec"]
    await kube.delete(ROUTE, name)
    await kube.wait_gone(VIRTUAL_SERVICE, name)
    await kube.wait_gone(SERVICE, name)
