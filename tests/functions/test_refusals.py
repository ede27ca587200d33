"""A write that the API server refuses holds up no more than it must, and its error leaks nothing."""

import pytest

from shared import kinds
from shared.kinds import KNATIVE_SERVICE, REVISION, ROUTE, SERVICE, VIRTUAL_SERVICE, Key
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import ROLLOUT, Shop, key
from tests.manifests import split, template, to_latest, to_revision, traffic
from tests.rollouts import PAUSE, weight
from tests.services import READY, V1, V2, App, app, edit
from tests.worlds import routed

PRIVATE = {"metadata": {"labels": {"networking.knative.dev/visibility": "cluster-local"}}}


def with_env(value):
    container = {
        "name": "app",
        "image": f"shop:{value}",
        "env": [{"name": "KEY", "value": f"secret-{value}"}],
    }
    return {"spec": {"template": {"spec": {"containers": [container]}}}}


@pytest.mark.parametrize(
    "denial",
    [
        'admission webhook "env" denied the request',
        "replicasets.apps is forbidden: ValidatingAdmissionPolicy 'env' with binding 'env' denied request",
    ],
)
@pytest.mark.parametrize(("version", "shown"), [("v1", "(the reason is left out"), ("v2", "plain ***")])
def test_a_refusal_shows_no_env_value_of_the_present_template_or_an_earlier_one(denial, version, shown):
    *named, rollout = manifests.rollout(steps=[weight(50), PAUSE])
    shop = Shop.healthy([*named, manifests.edited(rollout, with_env("v1"))])
    shop.edit(with_env("v2"))
    shop.forbidden = {key(kinds.REPLICA_SET, shop.replica_set(version)["metadata"]["name"])}
    shop.refusal = f"{denial}: plain secret-{version}"
    shop.edit({"spec": {"replicas": 8}})
    [*_, event] = (w.write.body["message"] for w in shop.writes if w.write.key.kind == kinds.EVENT.id)
    for said in (event, shop.status["message"], shop.last[ROLLOUT].journal.error):
        assert (denial in said, shown in said, "secret" in said) == (True, True, False)


def test_a_refused_placeholder_cannot_keep_a_host_public():
    world = routed()
    world.refused = {("create", SERVICE)}
    world.patch(ROUTE, "web", {"spec": {"traffic": [to_revision("a", 100), to_revision("b", 0, "next")]}})
    world.patch(ROUTE, "web", PRIVATE)
    world.settle(300)
    assert world.get(VIRTUAL_SERVICE, "web")["spec"]["gateways"] == ["mesh"]


def test_status_follows_the_split_when_an_old_placeholder_cannot_be_deleted():
    world = routed(to_revision("a", 100), to_revision("b", 0, "next"))
    world.refused = {("delete", SERVICE)}
    world.patch(ROUTE, "web", {"spec": {"traffic": [to_revision("b", 100)]}})
    world.settle(300)
    assert split(world.get(VIRTUAL_SERVICE, "web")) == {"b": 100}
    assert traffic(world.get(ROUTE, "web")) == [("b", 100)]


def test_revisions_are_collected_while_a_quota_refuses_the_next():
    world = App()
    for number in range(2, 24):
        world.edit(template(f"app:v{number}"))
    world.refused = {("create", REVISION)}
    world.edit(template("app:v24"))
    world.settle(600)
    world.now += 49 * 3600
    world.settle(130)
    assert len(world.revisions()) == 21


CANARIES = {
    "by name": (template("app:v2", "app-candidate"), to_revision(V1, 80), to_revision("app-candidate", 20)),
    "as the latest": (template("app:v2", "app-candidate"), to_revision(V1, 80), to_latest(20)),
}
NEXT_EDITS = {
    "none": {},
    "invalid": edit(template("", "app-candidate")),
    "unreadable": {"spec": {"trafic": []}},
}


@pytest.mark.parametrize("canary", CANARIES.values(), ids=CANARIES)
@pytest.mark.parametrize("next_edit", NEXT_EDITS.values(), ids=NEXT_EDITS)
def test_a_canary_gets_nothing_while_only_its_template_has_been_passed_on(canary, next_edit):
    world = App()
    world.store.patch(Key(KNATIVE_SERVICE.id, "default", "app"), edit(*canary))
    world.reconcile()
    world.refused = set() if next_edit else {("replace", ROUTE)}
    world.patch(KNATIVE_SERVICE, "app", next_edit)
    world.settle(300)
    assert (world.state(REVISION, "app-candidate"), world.split()) == (READY, {V1: 100})

    world.refused = set()
    world.patch(KNATIVE_SERVICE, "app", {"spec": {**edit(*canary)["spec"], "trafic": None}})
    world.settle(300)
    assert (world.state(), world.split()) == (READY, {V1: 80, "app-candidate": 20})


BAD_EDITS = {"sum": edit(None, to_latest(90)), "unreadable": {"spec": {"trafic": []}}}


@pytest.mark.parametrize("bad", BAD_EDITS.values(), ids=BAD_EDITS)
def test_traffic_leaves_a_sick_revision_despite_a_bad_edit(bad):
    world = App()
    world.steer(V2, "unready")
    world.edit(template("app:v2"))
    world.steer(V1, "unready")
    world.patch(KNATIVE_SERVICE, "app", bad)
    world.steer(V2, "ready")
    world.settle(3600)
    assert world.split() == {V2: 100}


def test_a_canary_that_had_only_a_tag_keeps_to_its_share():
    world = App(app(template("app:v1", "app-a")))
    world.edit(template("app:v2", "app-b"), to_latest(100), to_revision("app-a", 0, "old"))
    world.settle(60)
    assert world.split() == {"app-b": 100}
    world.refused = {("replace", ROUTE)}
    world.edit(template("app:v1", "app-a"), to_revision("app-b", 90), to_latest(10))
    world.settle(60)
    assert world.split() == {"app-b": 100}


def test_a_placeholder_that_a_finalizer_keeps_is_not_deleted_again():
    world = routed(to_revision("a", 100), to_revision("b", 0, "next"))
    world.patch(SERVICE, "next-web", {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})
    world.take_writes()
    world.patch(ROUTE, "web", {"spec": {"traffic": [to_revision("a", 100)]}})
    assert [verb for verb, *_ in world.take_writes()] == ["patch", "status"]
