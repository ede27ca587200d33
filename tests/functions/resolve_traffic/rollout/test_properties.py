"""Random Rollouts under random commands and pod failures. `Shop` checks promises 1 and 3 at every write.

`TURNOUT_TEST_SEEDS=5000` runs more seeds, and `-k` replays one.
"""

import os
import random

import pytest

from shared import kinds
from shared.times import timestamp
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import Shop
from tests.rollouts import BETA, MANAGED, PAUSE, ROLES, SHADOW, route_names, version, weight

SEEDS = int(os.environ.get("TURNOUT_TEST_SEEDS", "40"))
VERSIONS = ("v1", "v2", "v3")
# Past every delay and timed pause here, and short of the progress deadline.
REST = 200


def random_rollout(rng):
    split = rng.choice(["subset", "host", None])
    choices = [weight(rng.choice([0, 1, 10, 25, 50, 75, 99, 100])) for _ in range(4)]
    choices += [PAUSE, PAUSE, {"pause": {"duration": 7}}]
    options = {"minPodsPerReplicaSet": 2, "abortScaleDownDelaySeconds": 3, **ROLES}
    if split:
        scales = [{"replicas": rng.randint(0, 3)}, {"weight": 50}, {"matchTrafficWeight": True}]
        choices += [BETA, SHADOW, {"setCanaryScale": rng.choice(scales)}]
        options |= rng.choice([{"dynamicStableScale": True}, {"scaleDownDelaySeconds": 0}])
    else:
        options |= rng.choice([{"maxSurge": 0}, {"maxUnavailable": 0}])
    options = {name: value for name, value in options.items() if rng.random() < 0.6}
    if split:
        options["trafficRouting"] = MANAGED
    objects = manifests.rollout(
        "shop", rng.choices(choices, k=rng.randint(0, 6)), rng.randint(1, 6), split, **options
    )
    extras = {"rollbackWindow": {"revisions": 1}, "revisionHistoryLimit": 0}
    objects[-1]["spec"] |= {name: value for name, value in extras.items() if rng.random() < 0.3}
    return objects


def act(shop, rng):
    """One thing that a user or a node does. Returns its name, for a failing test's output."""
    image, pods, replicas = rng.choice(VERSIONS), rng.choice([0, 1, 2, None, None]), rng.randint(0, 7)
    actions = {
        f"deploy {image}": (5, lambda: shop.deploy(image, None)),
        "promote": (5, lambda: shop.promote(None)),
        "promote --full": (1, lambda: shop.command(None, promoteFull=True)),
        "abort": (2, lambda: shop.command(None, abort=True)),
        "retry": (2, lambda: shop.command(None, abort=False)),
        f"scale to {replicas}": (2, lambda: shop.edit({"spec": {"replicas": replicas}}, seconds=None)),
        f"limit {image} to {pods}": (4, lambda: shop.limit(image, pods, None)),
        "pause": (0.5, lambda: shop.edit({"spec": {"paused": True}}, seconds=None)),
        "resume": (1, lambda: shop.edit({"spec": {"paused": False}}, seconds=None)),
        "restart": (0.5, lambda: shop.edit({"spec": {"restartAt": timestamp(shop.now)}}, seconds=None)),
    }
    [name] = rng.choices(list(actions), [odds for odds, _ in actions.values()])
    actions[name][1]()
    return name


def assert_quiet(shop):
    again = shop.restarted()
    again.settle()
    assert [written.write for written in again.writes] == []


def assert_all_on(shop, image):
    replicas = shop.rollout["spec"]["replicas"]
    assert shop.sizes == {image: replicas}
    if shop.virtual_service:
        assert (shop.weights, shop.sides) == ((100, 0), (image, image))
        assert route_names(shop.virtual_service) == ["main"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_rollout_keeps_the_promises_and_settles(seed):
    rng = random.Random(seed)
    objects = random_rollout(rng)
    print(objects[-1]["spec"])
    shop = Shop.healthy(objects)
    for _ in range(rng.randint(3, 16)):
        print(shop.now, act(shop, rng))
        if rng.random() < 0.3:
            for _ in range(rng.randint(0, 3)):
                shop.reconcile()
        else:
            shop.settle(rng.choice([0, 2, 6, 12, 40]))
        print(shop.now, shop.sizes, shop.virtual_service and (shop.weights, shop.sides))
    shop.settle(REST)
    if shop.status.get("restartedAt") == shop.rollout["spec"].get("restartAt"):
        assert_quiet(shop)

    # Only the version that is to serve gets well: no other may be needed for a way out.
    shop.edit({"spec": {"paused": False, "replicas": shop.rollout["spec"]["replicas"] or 2}}, seconds=REST)
    if shop.status.get("abort"):
        stable = shop.get(kinds.REPLICA_SET, f"shop-{shop.status['stableRS']}")
        shop.limit(version(stable), None, REST)
        assert shop.phase == "Degraded"
        assert_all_on(shop, version(stable))
        shop.command(None, abort=False)
    shop.limit(version(shop.rollout), None, REST)
    for _ in shop.rollout["spec"]["strategy"]["canary"]["steps"]:
        if shop.phase == "Paused":
            shop.promote(REST)
    if shop.phase != "Healthy" and set(shop.capacity.values()) != {None}:
        # A step that lowers the weight waits for a stable version that may never get well.
        shop.command(REST, promoteFull=True)
    assert shop.phase == "Healthy", shop.status["message"]
    assert_all_on(shop, version(shop.rollout))
    assert_quiet(shop)
