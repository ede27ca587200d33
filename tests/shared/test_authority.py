import msgspec
import pytest

from shared.authority import permitted
from shared.kinds import Key
from shared.snapshot import Snapshot
from shared.writes import Write
from tests import manifests
from tests.manifests import HASH


def obj(name, owner=None, **metadata):
    owners = [{"kind": "Any", "name": owner, "uid": owner, "controller": True}] if owner else []
    return {
        "metadata": {"name": name, "namespace": "home", "uid": name, "ownerReferences": owners, **metadata}
    }


def stamped(name, namespace):
    stamps = f'[{{"kind": "Rollout", "namespace": "{namespace}", "name": "shop"}}]'
    return obj(name, annotations={"turnout.dev/stamps": stamps})


def snapshot(kind, name):
    rollout = {**manifests.rollout(stableService="named")[-1], **obj("shop")}
    rollout["spec"]["workloadRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"}
    claim = {"turnout.dev/claim": '{"rollout": "shop"}'}
    objects = {
        "rollouts": [rollout, obj("rival")],
        "routes": [obj("web")],
        "virtual_services": [
            obj("shop"),
            obj("web", "web"),
            stamped("ours", "home"),
            stamped("theirs", "away"),
        ],
        "destination_rules": [obj("shop"), obj("other")],
        "services": [obj("named"), obj("other"), obj("claimed", annotations=claim)],
        "deployments": [obj("source"), obj("other")],
        "replica_sets": [
            obj("own", "shop"),
            obj("rivals", "rival", labels={HASH: "1", "app": "shop"}),
            obj("orphan", labels={HASH: "2", "app": "shop"}),
            obj("stray", labels={HASH: "3", "app": "cart"}),
        ],
        "rollout_pods": [obj("own-1", "own"), obj("rivals-1", "rivals")],
    }
    fields = {field: {o["metadata"]["name"]: o for o in found} for field, found in objects.items()}
    fields["services"]["away/named"] = obj("named", namespace="away", annotations=claim)
    fields["virtual_services"]["away/shop"] = obj("shop", namespace="away")
    return msgspec.convert({"key": [kind, "home", name], "now": 0, "policy": {}, **fields}, Snapshot)


ROLLOUT_MAY = [
    "status rollouts shop",
    "patch virtual_services shop",
    "patch virtual_services ours",
    "patch destination_rules shop",
    "patch services named",
    "patch services claimed",
    "patch deployments source",
    "create replica_sets new",
    "delete replica_sets own",
    "patch replica_sets orphan",
    "evict rollout_pods own-1",
]
ROLLOUT_MAY_NOT = [
    "delete rollouts shop",
    "status rollouts rival",
    "patch routes web",
    "patch virtual_services web",
    "patch virtual_services theirs",
    "patch virtual_services away/shop",
    "delete virtual_services shop",
    "patch destination_rules other",
    "patch services other",
    "patch services away/named",
    "patch services unseen",
    "create services new",
    "delete services named",
    "patch deployments other",
    "delete deployments source",
    "create replica_sets away/new",
    "patch replica_sets rivals",
    "patch replica_sets stray",
    "delete replica_sets orphan",
    "evict rollout_pods rivals-1",
]
ROUTE_MAY = ["status routes web", "patch virtual_services web", "create services new"]
ROUTE_MAY_NOT = ["patch virtual_services shop", "delete services other", "create deployments new"]


def may(resource, action):
    verb, kind, place = action.split()
    namespace, _, name = place.rpartition("/")
    return permitted(Write(verb, Key(kind, namespace or "home", name)), snapshot(*resource))


@pytest.mark.parametrize("action", ROLLOUT_MAY + ROLLOUT_MAY_NOT)
def test_a_rollout_writes_only_what_it_owns_or_names(action):
    assert may(("rollouts", "shop"), action) == (action in ROLLOUT_MAY)


@pytest.mark.parametrize("action", ROUTE_MAY + ROUTE_MAY_NOT)
def test_a_route_writes_only_what_it_owns(action):
    assert may(("routes", "web"), action) == (action in ROUTE_MAY)


def test_a_deleted_resource_creates_nothing():
    assert not may(("rollouts", "gone"), "create replica_sets new")
