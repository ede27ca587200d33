"""The step machine, and the commands that steer it."""

import msgspec
import pytest

from functions.resolve_traffic.rollout.steps import pause_seconds, step_hash
from shared import kinds
from shared.names import argo_hash
from shared.resources.argo import REVISION, Pause, Step
from shared.times import timestamp
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import MOVE, Shop
from tests.rollouts import BETA, MANAGED, PAUSE, canary_patch, route_names, weight

TWO_PAUSES = [weight(25), PAUSE, weight(75), PAUSE]


@pytest.mark.parametrize(("steps", "argos"), [([], "5ffbfbbd64"), ([weight(10), PAUSE], "849b756fd4")])
def test_the_step_hash_is_argos(steps, argos):
    assert step_hash(msgspec.convert(steps, list[Step])) == argos


AS_GO_WRITES = {
    "a weight of 0 stays": ({"setWeight": 0}, '{"setWeight":0}'),
    "a duration keeps its spelling": ({"pause": {"duration": "30"}}, '{"pause":{"duration":"30"}}'),
    "struct order, and no false": (
        {"setCanaryScale": {"matchTrafficWeight": False, "replicas": 0, "weight": 5}},
        '{"setCanaryScale":{"weight":5,"replicas":0}}',
    ),
    "sorted headers, and escapes": (
        {"setMirrorRoute": {"match": [{"headers": {"b": {"exact": "<"}, "a": {"regex": "&"}}}], "name": "m"}},
        r'{"setMirrorRoute":{"name":"m","match":[{"headers":{"a":{"regex":"\u0026"},"b":{"exact":"\u003c"}}}]}}',
    ),
}


@pytest.mark.parametrize(("step", "text"), AS_GO_WRITES.values(), ids=AS_GO_WRITES)
def test_steps_are_hashed_as_go_encodes_them(step, text):
    assert step_hash([msgspec.convert(step, Step)]) == argo_hash(f"[{text}]".encode())


DURATIONS = {30: 30, "30": 30, "5m": 300, "1h30m": 5400, "1.5h": 5400, "500ms": 0, 0: 0, "1d": None, -1: None}


@pytest.mark.parametrize(("duration", "seconds"), DURATIONS.items())
def test_pause_durations(duration, seconds):
    assert pause_seconds(Pause(duration)) == seconds


def test_the_first_deploy_skips_the_steps():
    shop = Shop.healthy()
    assert (shop.sizes, shop.weights, shop.sides) == ({"v1": 4}, (100, 0), ("v1", "v1"))
    assert (shop.status["currentStepIndex"], shop.status["stableRS"]) == (2, shop.status["currentPodHash"])


@pytest.mark.parametrize("split", ["subset", "host"])
def test_weights_and_pods_follow_each_promotion(split):
    shop = Shop.updating(steps=TWO_PAUSES, split=split)
    assert (shop.phase, shop.status["message"]) == ("Paused", "CanaryPauseStep")
    assert (shop.weights, shop.sizes, shop.sides) == ((75, 25), {"v1": 4, "v2": 1}, ("v1", "v2"))
    shop.promote()
    assert (shop.phase, shop.weights, shop.sizes) == ("Paused", (25, 75), {"v1": 4, "v2": 3})
    shop.promote()
    assert (shop.phase, shop.weights, shop.sides) == ("Healthy", (100, 0), ("v2", "v2"))
    assert shop.sizes == {"v1": 4, "v2": 4}
    shop.settle(30)
    assert shop.sizes == {"v2": 4}
    assert {c["type"]: c["status"] for c in shop.status["conditions"]} == {
        **dict.fromkeys(["Progressing", "Available", "Completed", "Healthy"], "True"),
        "Paused": "False",
    }


def test_a_promotion_with_pods_ready_shifts_within_three_passes():
    shop = Shop.updating(steps=[{"setCanaryScale": {"replicas": 3}}, *TWO_PAUSES])
    shop.promote(None)
    for _ in range(3):
        shop.reconcile()
    assert shop.weights == (25, 75)


def test_a_timed_pause_ends_by_itself():
    shop = Shop.updating(steps=[weight(25), {"pause": {"duration": "1m"}}, weight(50), PAUSE])
    shop.settle(40)
    assert shop.weights == (75, 25)
    shop.settle(10)
    assert shop.weights == (50, 50)


def test_promote_skips_a_step_that_is_waiting_but_sends_no_traffic_to_unready_pods():
    shop = Shop.healthy()
    shop.limit("v2", 0)
    shop.deploy("v2")
    shop.promote()
    assert (shop.status["currentStepIndex"], shop.phase, shop.weights) == (1, "Paused", (100, 0))


def test_a_full_promotion_skips_the_rest_once_all_pods_are_up():
    shop = Shop.updating(steps=TWO_PAUSES)
    shop.limit("v2", 3)
    shop.command(promoteFull=True)
    assert (shop.phase, shop.weights) == ("Progressing", (75, 25))
    shop.limit("v2", None)
    assert (shop.phase, shop.sides, shop.status.get("promoteFull")) == ("Healthy", ("v2", "v2"), None)


def test_of_abort_and_full_promotion_the_later_wins():
    shop = Shop.updating()
    shop.command(None, promoteFull=True)
    shop.command(abort=True)
    assert (shop.phase, shop.sides) == ("Degraded", ("v1", "v1"))
    shop.command(promoteFull=True)
    assert (shop.phase, shop.sides) == ("Healthy", ("v2", "v2"))


def test_an_abort_whose_write_fails_is_not_undone_by_an_earlier_full_promotion():
    shop = Shop.updating()
    shop.forbidden = {kinds.VIRTUAL_SERVICE.id}
    shop.command(promoteFull=True, abort=True)
    shop.forbidden = set()
    shop.settle(120)
    assert (shop.phase, shop.weights, shop.sides) == ("Degraded", (100, 0), ("v1", "v1"))


def test_abort_and_retry():
    shop = Shop.updating(steps=TWO_PAUSES)
    shop.promote()
    shop.command(abort=True)
    assert shop.status["message"] == "RolloutAborted: Rollout aborted update to revision 2"
    assert (shop.weights, shop.sizes, shop.status["currentStepIndex"]) == ((100, 0), {"v1": 4, "v2": 3}, 0)
    shop.settle(15)
    assert shop.sizes == {"v1": 4}
    shop.command(abort=False)
    assert (shop.phase, shop.weights, shop.status.get("abortedAt")) == ("Paused", (75, 25), None)


def test_an_abort_with_no_update_is_dropped():
    shop = Shop.healthy()
    shop.command(abort=True)
    assert (shop.phase, shop.status.get("abort")) == ("Healthy", None)


def test_an_abort_moves_what_stable_can_take():
    shop = Shop.updating(steps=[weight(75), PAUSE], dynamicStableScale=True)
    shop.limit("v1", 2)
    shop.command(abort=True)
    assert (shop.weights, shop.sizes) == ((50, 50), {"v1": 4, "v2": 2})
    shop.limit("v1", None)
    assert (shop.weights, shop.sizes) == ((100, 0), {"v1": 4})


BREAKAGES = {
    "a bad step": canary_patch(steps=[weight(200)]),
    "a route that is not there": canary_patch(
        trafficRouting={"istio": {"virtualService": {"routes": ["x"]}}}
    ),
    "another router": canary_patch(trafficRouting={"istio": None, "nginx": {}}),
    "another strategy": {"spec": {"strategy": {"canary": None, "blueGreen": {}}}},
    "no template": {"spec": {"template": None}},
    "negative replicas": {"spec": {"replicas": -1}},
}


@pytest.mark.parametrize("patch", BREAKAGES.values(), ids=BREAKAGES)
def test_a_broken_spec_stops_everything_but_an_abort(patch):
    shop = Shop.updating(steps=[weight(25), BETA, PAUSE], trafficRouting=MANAGED)
    shop.edit(patch)
    shop.command(pauseConditions=None)
    assert (shop.condition("InvalidSpec")["status"], shop.phase) == ("True", "Degraded")
    assert (shop.weights, shop.sizes) == ((75, 25), {"v1": 4, "v2": 1})
    shop.command(60, abort=True)
    assert (shop.weights, shop.sizes, route_names(shop.virtual_service)) == ((100, 0), {"v1": 4}, ["main"])


def test_a_new_template_starts_over_and_drops_the_superseded_canary():
    shop = Shop.updating(steps=TWO_PAUSES)
    shop.promote()
    shop.deploy("v3")
    assert (shop.weights, shop.sizes, shop.sides) == ((75, 25), {"v1": 4, "v3": 1}, ("v1", "v3"))


def test_new_steps_restart_an_update_but_start_none():
    shop = Shop.healthy()
    shop.edit(canary_patch(steps=TWO_PAUSES))
    assert shop.phase == "Healthy"
    shop.deploy("v2")
    shop.promote()
    shop.edit(canary_patch(steps=[weight(10), PAUSE, weight(75), PAUSE]))
    assert (shop.weights, shop.status["currentStepIndex"]) == ((90, 10), 1)


def test_a_return_to_stable_skips_the_steps():
    shop = Shop.updating()
    shop.deploy("v1", 40)
    assert (shop.phase, shop.weights, shop.sizes) == ("Healthy", (100, 0), {"v1": 4})
    assert shop.replica_set("v1")["metadata"]["annotations"][REVISION] == "3"


@pytest.mark.parametrize(("back_to", "phase"), [("v2", "Healthy"), ("v1", "Paused")])
def test_the_rollback_window_skips_the_steps_for_recent_versions(back_to, phase):
    shop = Shop.healthy()
    shop.edit({"spec": {"rollbackWindow": {"revisions": 1}}})
    for version in ("v2", "v3"):
        shop.deploy(version)
        shop.promote(60)
    shop.deploy(back_to)
    assert (shop.phase, shop.sides[1]) == (phase, back_to)


def test_spec_paused_completes_no_step_and_scales_nothing():
    shop = Shop.updating(steps=[weight(25), {"pause": {"duration": 30}}, weight(50), PAUSE])
    shop.edit({"spec": {"paused": True, "replicas": 8}}, seconds=1000)
    assert (shop.status["message"], shop.weights, shop.sizes) == (
        "manually paused",
        (75, 25),
        {"v1": 4, "v2": 1},
    )
    shop.edit({"spec": {"paused": False}})
    assert (shop.weights, shop.sizes) == ((50, 50), {"v1": 8, "v2": 4})


@pytest.mark.parametrize(("abort", "reason"), [(True, "RolloutAborted"), (False, "ProgressDeadlineExceeded")])
class TestTheProgressDeadline:
    @pytest.fixture
    def shop(self, abort):
        shop = Shop.healthy()
        shop.edit({"spec": {"progressDeadlineSeconds": 30, "progressDeadlineAbort": abort}})
        return shop

    def test_falls_on_pods_that_never_start(self, shop, reason):
        shop.limit("v2", 0)
        shop.deploy("v2", 29)
        assert shop.phase == "Progressing"
        shop.settle(3)
        assert (shop.phase, shop.condition("Progressing")["reason"]) == ("Degraded", reason)

    def test_falls_on_a_write_that_is_always_refused(self, shop, reason):
        shop.deploy("v2", 1)
        shop.forbidden = {kinds.VIRTUAL_SERVICE.id}
        shop.settle(MOVE)
        assert (shop.phase, shop.status["currentStepIndex"]) == ("Progressing", 0)
        assert "could not update VirtualService" in shop.status["message"]
        shop.settle(200)
        assert (shop.phase, shop.condition("Progressing")["reason"]) == ("Degraded", reason)


def test_the_deadline_does_not_run_in_a_pause():
    shop = Shop.updating()
    shop.settle(10_000)
    shop.promote()
    assert shop.phase == "Healthy"


@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize("split", ["subset", None])
def test_a_restart_replaces_every_pod_and_always_leaves_some_ready(replicas, split):
    shop = Shop.healthy(replicas=replicas, split=split)
    old, at, ready = {pod["metadata"]["uid"] for pod in shop.all(kinds.POD)}, timestamp(shop.now + 30), []
    shop.store.listeners.append(lambda _: ready.append(sum("status" in pod for pod in shop.all(kinds.POD))))
    shop.edit({"spec": {"restartAt": at}})
    assert {pod["metadata"]["uid"] for pod in shop.all(kinds.POD)} == old
    shop.settle(MOVE)
    assert not old & {pod["metadata"]["uid"] for pod in shop.all(kinds.POD)}
    assert (shop.status["restartedAt"], shop.phase, shop.sizes) == (at, "Healthy", {"v1": replicas})
    assert min(ready) == max(1, replicas - 1)


def test_a_rollout_with_analysis_serves_and_scales_but_takes_no_update():
    objects = manifests.rollout(steps=[weight(25), {"analysis": {"templates": []}}])
    shop = Shop.healthy(objects)
    assert "steps[1].analysis" in shop.condition("FieldsIgnored")["message"]
    shop.deploy("v2")
    shop.edit({"spec": {"replicas": 6}})
    assert "steps[1].analysis" in shop.condition("InvalidSpec")["message"]
    assert (shop.sizes, len(shop.all(kinds.REPLICA_SET))) == ({"v1": 6}, 1)
    shop.deploy("v1")
    assert shop.phase == "Healthy"
