"""What users do during a simulation, and where things must end up once they stop."""

from shared import kinds
from shared.kinds import Key
from tests import manifests
from tests.manifests import condition, split, state, to_configuration, to_latest, to_revision, weights


class Story:
    """Each `act_` method is one thing that a user, or bad luck, may do."""

    def __init__(self, simulation, promises):
        self.simulation, self.store, self.rng = simulation, simulation.store, simulation.rng
        self._promises = promises

    def act(self):
        name = self.rng.choice([name for name in dir(self) if name.startswith("act_")] + self.usual)
        self.simulation.trace(f"the user: {name}")
        getattr(self, name)()

    def get(self, kind, name=None):
        return self.store.get(Key(kind.id, "default", name or self.name))

    def patch(self, patch, bad=None):
        """`bad` says whether the spec is now invalid. None leaves it as it was."""
        key = Key(self.kind.id, "default", self.name)
        was_bad = self.get(self.kind)["metadata"]["generation"] in self._promises.bad_edits[key]
        self.simulation.trace(f"    {patch}")
        generation = self.store.patch(key, patch)["metadata"]["generation"]
        if was_bad if bad is None else bad:
            self._promises.bad_edits[key].add(generation)

    def percents(self):
        first = self.rng.choice([0, 10, 50, 90, 100])
        return first, 100 - first

    def act_kill_a_pod(self):
        if pods := self.simulation.pods():
            self.store.delete(self.rng.choice(pods))

    def heal(self):
        for repository in list(self.simulation.behaviours):
            self.simulation.set_behaviour(repository, "ready")


class RouteStory(Story):
    kind, name, served = kinds.ROUTE, "web", ("route",)
    usual = ["act_shift"] * 5

    def begin(self):
        for name in "abc":
            self.store.put(manifests.revision(name))
        self.store.put(manifests.revision("never", "Unknown"))
        self.store.put(manifests.configuration("main", "a"))
        self.store.put(manifests.route("web", to_revision("a", 100)))

    def act_shift(self):
        first, second = self.percents()
        name, tag = (
            self.rng.choice(["a", "b", "c", "b", "c", "never", "qyzz"]),
            self.rng.choice([None, "next"]),
        )
        self.patch(
            {"spec": {"traffic": [to_configuration("main", first), to_revision(name, second, tag)]}}, False
        )

    def act_revert_at_once(self):
        before = self.get(self.kind)["spec"]
        bad = sum(target["percent"] for target in before["traffic"]) != 100
        self.act_shift()
        self.simulation.run(self.rng.uniform(0, 0.1))
        self.patch({"spec": before}, bad)

    def act_bad_edit(self):
        self.patch({"spec": {"traffic": [to_revision("b", 60), to_revision("c", 60)]}}, bad=True)

    def act_move_the_configuration(self):
        self.store.put(manifests.configuration("main", self.rng.choice("abc")))

    def act_change_a_revision(self):
        self.store.put(manifests.revision(self.rng.choice("abc"), self.rng.choice(["True", "False"])))

    def act_delete_a_revision(self):
        if self.get(kinds.REVISION, name := self.rng.choice("bc")):
            self.store.delete(Key(kinds.REVISION.id, "default", name))

    def act_delete_the_virtual_service(self):
        if self.get(kinds.VIRTUAL_SERVICE):
            self.store.delete(Key(kinds.VIRTUAL_SERVICE.id, "default", "web"))

    def conclude(self):
        for name in "abc":
            self.store.put(manifests.revision(name))
        self.patch({"spec": {"traffic": [to_configuration("main", 70), to_revision("c", 30)]}}, False)
        self.store.put(manifests.configuration("main", "b"))

    def check(self):
        assert split(self.get(kinds.VIRTUAL_SERVICE)) == {"b": 70, "c": 30}
        assert state(self.get(self.kind)) == ("True", "")


class ServiceStory(Story):
    kind, name, served = kinds.KNATIVE_SERVICE, "app", ("route", "service")
    usual = ["act_deploy", "act_shift", "act_shift", "act_shift"]

    def begin(self):
        gradual = {"serving.knative.dev/rollout-duration": "3s"} if self.rng.random() < 0.2 else {}
        self.store.put(manifests.knative_service("app", "v1:x", to_latest(100), annotations=gradual))
        self.versions = 1

    def revisions(self):
        return sorted(key.name for key in self.store.objects if key.kind == kinds.REVISION.id)

    def act_deploy(self):
        self.versions += 1
        self.simulation.behaviours[f"v{self.versions}"] = self.rng.choice(
            ["ready", "ready", "crash", "unready"]
        )
        env = [{"name": "TOKEN", "value": "a secret"}]
        self.patch({"spec": {"template": manifests.template(f"v{self.versions}:x", env=env)}})

    def act_shift(self):
        first, second = self.percents()
        targets = [to_latest(first), to_revision(self.rng.choice(self.revisions()), second)]
        self.patch({"spec": {"traffic": targets}}, False)

    def act_bad_edit(self):
        self.patch({"spec": {"traffic": [to_latest(99)]}}, True)

    def act_change_a_version(self):
        self.simulation.set_behaviour(
            f"v{self.rng.randint(1, self.versions)}", self.rng.choice(["ready", "crash"])
        )

    def conclude(self):
        self.heal()
        final = {
            "template": manifests.template("last:x", "app-last"),
            "traffic": [to_latest(60), to_revision("app-00001", 40)],
        }
        self.patch({"spec": final}, False)

    def check(self):
        assert split(self.get(kinds.VIRTUAL_SERVICE)) == {"app-last": 60, "app-00001": 40}
        assert state(self.get(self.kind)) == ("True", "")
        running = {self.store.objects[pod]["metadata"]["labels"]["app"] for pod in self.simulation.pods()}
        assert running == {"app-last", "app-00001"}


class RolloutStory(Story):
    kind, name, served = kinds.ROLLOUT, "shop", ("rollout",)
    usual = ["act_deploy", "act_deploy", "act_promote", "act_promote", "act_promote", "act_abort"]

    def begin(self):
        header = {"name": "beta", "match": [{"headerName": "x-beta", "headerValue": {"exact": "1"}}]}
        steps = [{"setWeight": 25}, {"pause": {}}, {"setWeight": 75}, {"pause": {"duration": 3}}]
        options = {"trafficRouting": {"managedRoutes": [{"name": "beta"}]}}
        if self.rng.random() < 0.3:
            steps.insert(1, {"setHeaderRoute": header})
        if self.rng.random() < 0.4:
            options["dynamicStableScale"] = True
        else:
            options |= {"scaleDownDelaySeconds": self.rng.choice([0, 30]), "abortScaleDownDelaySeconds": 1}
        *named, rollout = manifests.rollout("shop", steps, 2, self.rng.choice(["subset", "host"]), **options)
        for obj in (
            *named,
            manifests.edited(rollout, {"spec": {"template": manifests.pod_template("shop", "v1:x")}}),
        ):
            self.store.put(obj)

    def act_deploy(self):
        self.patch({"spec": {"template": manifests.pod_template("shop", f"v{self.rng.randint(1, 3)}:x")}})

    def act_promote(self):
        self.patch({"status": {"pauseConditions": None}})

    def act_promote_in_full(self):
        self.patch({"status": {"promoteFull": True}})

    def act_abort(self):
        rollout = self.get(self.kind)
        generation = rollout["metadata"]["generation"]
        if rollout["status"]["observedGeneration"] == str(generation):
            self._promises.aborted_generation = generation
        self.patch({"status": {"abort": True}})

    def act_deploy_and_abort(self):
        self.act_deploy()
        self.simulation.run(self.rng.uniform(0, 0.15))
        self.act_abort()

    def act_retry(self):
        self.patch({"status": {"abort": False}})

    def act_scale(self):
        self.patch({"spec": {"replicas": self.rng.randint(1, 4)}})

    def act_break_or_mend_the_spec(self):
        bad = not self.get(self.kind)["spec"].get("minReadySeconds")
        self.patch({"spec": {"minReadySeconds": -1 if bad else None}}, bad)

    def act_change_a_version(self):
        self.simulation.set_behaviour(
            f"v{self.rng.randint(1, 3)}", self.rng.choice(["ready", "ready", "crash"])
        )

    def conclude(self):
        self.heal()
        self.patch({"spec": {"minReadySeconds": None}}, False)

    def check(self):
        rollout = self.get(self.kind)
        status, shares = rollout["status"], weights(self.get(kinds.VIRTUAL_SERVICE))
        wanted = {"Healthy": (100, 0), "Degraded": (100, 0), "Paused": (75, 25)}
        assert (state(rollout, "Available") is not None, shares) == (True, wanted.get(status["phase"])), (
            status
        )
        assert (status["phase"] == "Degraded") == (
            condition(rollout, "Progressing")["reason"] == "RolloutAborted"
        )
        if status["phase"] != "Paused":
            hashes = [
                self.store.objects[pod]["metadata"]["labels"][manifests.HASH]
                for pod in self.simulation.pods()
            ]
            assert hashes == [status["stableRS"]] * rollout["spec"]["replicas"]


STORIES = (RouteStory, ServiceStory, RolloutStory)
