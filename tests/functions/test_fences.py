"""A worker freezes with a message in hand, the world moves on, and the worker wakes."""

from shared.kinds import REPLICA_SET, ROLLOUT, VIRTUAL_SERVICE, Key
from tests.manifests import pod_template, rollout, weights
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
