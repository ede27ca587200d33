"""Going idle against gaining traffic, with the steps of both in every order."""

from msgspec import Raw

from functions.watcher.gather import Gathering
from infra.offline import workloads
from shared import kinds
from shared.kinds import Key
from shared.message import Message
from tests.manifests import KNATIVE, manifest, route, split, template, to_revision
from tests.worlds import Checked

ROUTE, OLD = Key(kinds.ROUTE.id, "default", "app"), Key(kinds.REVISION.id, "default", "old")
DEPLOYMENT = Key(kinds.DEPLOYMENT.id, "default", "old-deployment")


def interleavings(*scripts):
    if not any(scripts):
        yield ()
    for index, script in enumerate(scripts):
        if script:
            rest = (*scripts[:index], script[1:], *scripts[index + 1 :])
            yield from ((script[0], *order) for order in interleavings(*rest))


class Race(Checked):
    """A reconcile in two halves: it looks, and some time later it acts on what it saw."""

    def __init__(self, serving):
        revisions = [manifest(KNATIVE, "Revision", name, template()["spec"]) for name in ("old", "new")]
        super().__init__(*revisions, route("app", *serving), kinds=("route", "service"), idle_after=0)
        self._seen, self.writes = {}, []

    def look(self, key):
        policy = self.scheduler.policy
        snapshot = Gathering(self.scheduler.cache, key, policy).snapshot(self.now)
        self._seen[key] = Message("race", key, 1, self.now + policy.deadline, Raw(snapshot))

    def act(self, key):
        self.run(self._seen.pop(key))

    def reconcile_now(self, key):
        self.look(key)
        self.act(key)

    def route_to(self, name):
        self.store.patch(ROUTE, {"spec": {"traffic": [to_revision(name, 100)]}})

    def wait(self, seconds):
        self.now += seconds

    def sync_pods(self, key):
        workloads.sync_pods(self.store, key)

    def play(self, order):
        for step, argument in order:
            getattr(self, step)(argument)
        self.settle(60)
        return split(self.get(kinds.VIRTUAL_SERVICE, "app")), self.store.get(DEPLOYMENT)["spec"]["replicas"]


def test_a_rollback_at_the_moment_that_the_pods_are_due_to_stop():
    rollback = [("route_to", "old"), ("look", ROUTE), ("act", ROUTE)]
    idling = [("look", OLD), ("act", OLD), ("reconcile_now", OLD)]
    stopped = set()
    for order in interleavings(rollback, idling, [("sync_pods", DEPLOYMENT)]):
        race = Race([to_revision("new", 100)])
        race.wait(26)
        assert race.play(order) == ({"old": 100}, 1), order
        stopped.add(any(w.write.key == DEPLOYMENT for w in race.writes))
    assert stopped == {True, False}


def test_it_is_not_woken_onto_pods_that_are_about_to_be_deleted():
    race = Race([to_revision("new", 100)])
    race.wait(26)
    race.reconcile_now(OLD)
    race.route_to("old")
    # The Deployment's controller has seen the scale-down, but the pod is still there, and ready.
    race.store.patch(DEPLOYMENT, {"status": {"observedGeneration": 2}})
    race.reconcile_now(OLD)
    assert race.store.get(DEPLOYMENT)["spec"]["replicas"] == 0
    assert race.play([]) == ({"old": 100}, 1)


def test_a_late_write_of_an_edit_that_was_taken_back():
    taken_back = [("look", ROUTE), ("route_to", "new"), ("act", ROUTE)]
    idling = [("look", OLD), ("act", OLD), ("wait", 9), ("wait", 17), ("reconcile_now", OLD)]
    routed = set()
    for order in interleavings(taken_back, idling):
        race = Race([to_revision("new", 100), to_revision("old", 0, "old")])
        race.route_to("new")
        race.reconcile_now(ROUTE)
        race.route_to("old")
        race.writes = []
        assert race.play(order) == ({"new": 100}, 0), order
        writes = (w.after for w in race.writes if w.write.key.kind == kinds.VIRTUAL_SERVICE.id)
        routed.add(any("old" in split(after) for after in writes))
    assert routed == {True, False}
