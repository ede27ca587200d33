"""Users who keep editing one resource each, and who know what must have become of it.

Each edits in a way that makes going back visible, with no need to read turnout's stamps.
"""

from contextlib import suppress

from shared import kinds
from shared.errors import ApiError
from tests import manifests
from tests.faults.recorder import version

READY = ("True", "")


class User:
    def __init__(self, kube, name, recorder, random):
        self.kube, self.name, self._recorder, self._random = kube, name, recorder, random
        self.edits = 0

    def __str__(self):
        return f"{self.kind.name} {self.kube.namespace}/{self.name}"

    def _now(self, kind=None):
        return self._recorder.get(kind or self.kind, self.kube.namespace, self.name)

    def _history(self, monitor):
        """Each version of the resource or of its VirtualService, with the other as it was then."""
        both = [
            *monitor.history(self.kind, self.name),
            *monitor.history(kinds.VIRTUAL_SERVICE, self.name),
        ]
        latest = {}
        for obj in sorted(both, key=version):
            latest[obj["kind"]] = obj
            if len(latest) == 2:
                yield version(obj), latest[self.kind.name], latest["VirtualService"]

    def _next_image(self):
        """Some take a while to start, so that there is a black hole to fall into."""
        self.edits += 1
        image = f"{self.name}:v{self.edits + 1}"
        return image + self._random.choice(["", "-slow"])

    def describe(self):
        found, service = self._now() or {}, self._now(kinds.VIRTUAL_SERVICE) or {}
        return f"{self} wants {self._wanted}, and has {found.get('status')} and {service.get('spec')}"


class _KnativeUser(User):
    """`_place` says how far along the user's edits a split is."""

    def settled(self):
        resource, service = self._now(), self._now(kinds.VIRTUAL_SERVICE)
        if not (resource and service and manifests.state(resource) == READY):
            return False
        return manifests.split(service) == dict(manifests.traffic(resource)) == self._wanted

    def faults(self, monitor):
        routed = reported = -1
        for number, resource, service in self._history(monitor):
            before = routed, reported
            routed = self._place(manifests.split(service), number)
            reported = self._place(dict(manifests.traffic(resource)), number)
            if routed < before[0] or reported < before[1]:
                yield f"{self}: at version {number}, its split went from edits {before} to {routed, reported}"
            if reported > routed:
                yield f"{self}: at version {number}, status reports a split that was not written"


class RouteUser(_KnativeUser):
    """Moves the split between the namespace's two Revisions on by one each time."""

    kind = kinds.ROUTE

    def _split(self):
        blue = self.edits % 99 + 1
        return {"blue": blue, "green": 100 - blue}

    def _route(self):
        self._wanted = self._split()
        return manifests.route(self.name, *(manifests.to_revision(*share) for share in self._wanted.items()))

    async def create(self):
        self._asked = [(version(await self.kube.create(self._route())), self._wanted)]

    async def edit(self):
        self.edits += 1
        made = await self.kube.patch(self.kind, self.name, {"spec": self._route()["spec"]})
        self._asked.append((version(made), self._wanted))

    def _place(self, split, number):
        asked = (index for index, (at, wanted) in enumerate(self._asked) if wanted == split and at <= number)
        return max(asked, default=-1)


class ServiceUser(_KnativeUser):
    """Deploys one image after another, and deletes Revisions that are long out of use."""

    kind = kinds.KNATIVE_SERVICE

    async def create(self):
        self._wanted, self._oldest = {self._revision(0): 100}, 0
        spec = {"template": manifests.template(f"{self.name}:v1", self._revision(0))}
        await self.kube.create(manifests.manifest(manifests.KNATIVE, "Service", self.name, spec))

    def _revision(self, edit):
        return f"{self.name}-{edit}"

    async def edit(self):
        template = manifests.template(self._next_image(), self._revision(self.edits))
        self._wanted = {self._revision(self.edits): 100}
        await self.kube.patch(self.kind, self.name, {"spec": {"template": template}})
        while self._oldest < self._place(dict(manifests.traffic(self._now())), 0) - 3:
            # An edit that a later one overtook has no Revision.
            with suppress(ApiError):
                await self.kube.delete(kinds.REVISION, self._revision(self._oldest))
            self._oldest += 1

    def _place(self, split, number):
        return max((int(name.rpartition("-")[2]) for name in split), default=-1)


class RolloutUser(User):
    """Starts an update, then aborts it at any point or promotes it at its last pause."""

    kind = kinds.ROLLOUT
    STEPS = ({"setWeight": 25}, {"pause": {"duration": 1}}, {"setWeight": 50}, {"pause": {}})
    # Phases, each with the canary's weight in it.
    HEALTHY, PAUSED, ABORTED = ("Healthy", 0), ("Paused", 50), ("Degraded", 0)

    async def create(self):
        split = self._random.choice(["subset", "host"])
        *others, rollout = manifests.rollout(self.name, self.STEPS, 2, split)
        made = await self.kube.create(
            *others, manifests.edited(rollout, {"spec": {"revisionHistoryLimit": 2}})
        )
        self._wanted, self._written, self.aborts = self.HEALTHY, version(made), []

    def _observed(self):
        """The Rollout, once the recording has the user's last write and turnout has seen the spec."""
        rollout = self._now()
        fresh = rollout and version(rollout) >= self._written and manifests.state(rollout)
        return rollout if fresh else None

    def settled(self):
        if not (rollout := self._observed()):
            return False
        found = rollout["status"].get("phase"), manifests.weights(self._now(kinds.VIRTUAL_SERVICE))[1]
        at_last_step = rollout["status"].get("currentStepIndex") == len(self.STEPS) - 1
        return found == self._wanted and (found != self.PAUSED or at_last_step)

    async def edit(self):
        if self._wanted != self.PAUSED:
            if self.settled():
                template = manifests.pod_template(self.name, self._next_image())
                await self._write(self.PAUSED, {"spec": {"template": template}})
        elif self.settled() and self._random.random() < 0.5:
            await self._write(self.HEALTHY, {"status": {"pauseConditions": None}}, "status")
        elif self._observed():
            self.aborts.append(await self._write(self.ABORTED, {"status": {"abort": True}}, "status"))

    async def _write(self, wanted, patch, subresource=""):
        made = await self.kube.patch(self.kind, self.name, patch, subresource)
        self._wanted, self._written = wanted, version(made)
        return made

    def faults(self, monitor):
        aborted = {made["metadata"]["generation"]: made for made in self.aborts}
        weight = 0
        for number, rollout, service in self._history(monitor):
            status, before, weight = rollout.get("status", {}), weight, manifests.weights(service)[1]
            abort = aborted.get(rollout["metadata"]["generation"])
            is_aborted = abort and number >= version(abort)
            promoted = status.get("stableRS") == status.get("currentPodHash")
            if is_aborted and not (status.get("abort") and status["stableRS"] == abort["status"]["stableRS"]):
                yield f"{self}: at version {number}, an abort was lost"
            if weight > before and status.get("abortedAt"):
                yield f"{self}: at version {number}, the canary rose to {weight} after an abort was recorded"
            if weight < before and not (is_aborted or promoted):
                yield f"{self}: at version {number}, the canary went back from {before} to {weight}"
