"""A worker freezes with a message in hand, the world moves on, and the worker wakes."""

from typing import get_args

import pytest

from shared.kinds import REPLICA_SET, ROLLOUT, VIRTUAL_SERVICE, Key
from shared.writes import Verb
from tests.manifests import pod_template, rollout, state, weights
from tests.worlds import Checked

SHOP = Key(ROLLOUT.id, "default", "shop")
STEPS = [{"setCanaryScale": {"replicas": 1}}, {"pause": {}}, {"setWeight": 25}, {"pause": {}}]


def paused_at_weight_zero(**canary):
    cluster = Checked(*rollout(steps=STEPS, **canary))
    cluster.settle(60)
    cluster.patch(ROLLOUT, "shop", {"spec": {"template": pod_template("shop", "shop:v2")}})
    cluster.settle(60)
    return cluster


def freeze(cluster):
    """The next message, which the watcher then gives up on."""
    [flight] = cluster.scheduler.issue(cluster.now)
    cluster.scheduler.finish(flight.message.done("unchanged"), cluster.now)
    return flight.message


def about_to_raise_the_weight():
    cluster = paused_at_weight_zero()
    cluster.store.patch(SHOP, {"status": {"pauseConditions": None}})
    cluster.reconcile()
    return cluster, freeze(cluster)


def test_a_message_in_time_raises_the_weight():
    cluster, message = about_to_raise_the_weight()
    assert (cluster.run(message).outcome, weights(cluster.get(VIRTUAL_SERVICE, "shop"))) == (
        "written",
        (75, 25),
    )


def test_no_write_starts_past_the_deadline():
    cluster, message = about_to_raise_the_weight()
    cluster.now = message.deadline
    assert (cluster.run(message).outcome, weights(cluster.get(VIRTUAL_SERVICE, "shop"))) == ("late", (100, 0))


def test_an_abort_that_moves_no_weight_still_stops_the_older_write():
    cluster, message = about_to_raise_the_weight()
    cluster.patch(ROLLOUT, "shop", {"status": {"abort": True}})
    assert (cluster.run(message).outcome, weights(cluster.get(VIRTUAL_SERVICE, "shop"))) == (
        "conflict",
        (100, 0),
    )


def test_pods_go_only_if_the_routes_are_still_those_that_drained():
    cluster = paused_at_weight_zero(abortScaleDownDelaySeconds=20)
    cluster.patch(ROLLOUT, "shop", {"status": {"abort": True}})
    cluster.settle(19)
    cluster.now = cluster.scheduler.backlog.next_timer()
    message = freeze(cluster)
    [route] = cluster.get(VIRTUAL_SERVICE, "shop")["spec"]["http"]
    by_hand = {**route, "route": [{**entry, "weight": 50} for entry in route["route"]]}
    cluster.store.patch(Key(VIRTUAL_SERVICE.id, "default", "shop"), {"spec": {"http": [by_hand]}})

    assert cluster.run(message).outcome == "conflict"
    canary = "shop-" + cluster.get(ROLLOUT, "shop")["status"]["currentPodHash"]
    assert cluster.get(REPLICA_SET, canary)["spec"]["replicas"] == 1


@pytest.mark.parametrize("refused", [REPLICA_SET, VIRTUAL_SERVICE], ids=lambda kind: kind.id)
@pytest.mark.parametrize("aborted_before", [True, False])
@pytest.mark.parametrize("abort", [True, False])
def test_a_failed_write_loses_no_abort_and_invents_none(refused, aborted_before, abort):
    """The user deploys, waits for status to observe that, and then may abort."""
    cluster = Checked(*rollout())
    cluster.settle(60)
    cluster.patch(ROLLOUT, "shop", {"spec": {"template": pod_template("shop", "shop:v2")}})
    cluster.settle(60)
    cluster.patch(ROLLOUT, "shop", {"status": {"abort": aborted_before}})
    cluster.settle(60)

    cluster.refused = {(verb, refused) for verb in get_args(Verb) if verb != "confirm"}
    cluster.patch(ROLLOUT, "shop", {"spec": {"template": pod_template("shop", "shop:v3")}})
    for _ in range(2):
        if abort and state(cluster.get(ROLLOUT, "shop"), "Available"):
            cluster.patch(ROLLOUT, "shop", {"status": {"abort": True}})
            cluster.refused = set()
            cluster.settle(300)
            break
        cluster.refused = set()
        cluster.settle(300)
    found = cluster.get(ROLLOUT, "shop")["status"]["phase"], weights(cluster.get(VIRTUAL_SERVICE, "shop"))
    assert found == (("Degraded", (100, 0)) if abort else ("Paused", (75, 25)))
