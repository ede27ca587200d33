"""Rollouts on Istio subsets. With one replica, the first canary pod serves every later weight too."""

from statistics import median

from msgspec import Struct, field

from shared import kinds
from tests import manifests
from tests.benchmarks.stage import for_each, timed
from tests.benchmarks.tracker import Object

# Only set-up waits for a drain, since a step that raises the canary's weight takes no pod away.
SHORT_DRAIN = "--drain-delay=500ms"


class Status(Struct, rename="camel", gc=False):
    observed_generation: str = ""
    phase: str = ""
    message: str = ""
    current_step_index: int | None = None


class Rollout(Object):
    status: Status = field(default_factory=Status)


class Destination(Struct, gc=False):
    weight: int = 0


class Rule(Struct, gc=False):
    route: list[Destination] = []


class Rules(Struct, gc=False):
    http: list[Rule] = []


class VirtualService(Object):
    spec: Rules = field(default_factory=Rules)


def healthy(rollout):
    status = rollout.status
    return status.phase == "Healthy" and status.observed_generation == str(rollout.metadata.generation)


def _paused_at(weight):
    return lambda seen: (seen.status.phase, seen.status.current_step_index) == ("Paused", 2 * weight - 1)


def _routing(weight):
    return lambda seen: [side.weight for side in seen.spec.http[-1].route] == [100 - weight, weight]


def _other_rule(name, number):
    return {
        "name": f"path-{number}",
        "match": [{"uri": {"prefix": f"/api/{number}/"}}],
        "route": [{"destination": {"host": f"{name}-api-{number}"}}],
    }


class Rollouts:
    """Each pauses at a weight of 1, 2, 3 and so on, for as many promotions as are asked for."""

    def __init__(self, stage, namespace, size, promotions, container=None, routes=1):
        self.stage, self.namespace = stage, namespace
        self.names = [f"shop-{number:05}" for number in range(size)]
        self._steps = [s for w in range(1, promotions + 2) for s in ({"setWeight": w}, {"pause": {}})]
        self._container, self._routes = container or {}, routes
        self._weight = 1

    def template(self, name, version):
        template = manifests.pod_template(name, f"shop:v{version}")
        template["spec"]["containers"][0] |= self._container
        return template

    def manifests(self, name):
        *others, virtual_service, rollout = manifests.rollout(name, self._steps, replicas=1)
        virtual_service["spec"]["http"][:0] = [_other_rule(name, n) for n in range(1, self._routes)]
        rollout["spec"]["template"] = self.template(name, 1)
        return [*others, virtual_service, rollout]

    def documents(self):
        return [obj for name in self.names for obj in self.manifests(name)]

    async def prepare(self):
        """Bring each to its first pause."""
        await self.stage.create_namespace(self.namespace)
        self._rollouts = self.stage.track(kinds.ROLLOUT, self.namespace, Rollout)
        self._routes_seen = self.stage.track(kinds.VIRTUAL_SERVICE, self.namespace, VirtualService)
        await for_each(self.names, self._create)
        await self._rollouts.until(self.names, healthy)
        await for_each(self.names, self._update)
        await self.until_paused()
        return self

    async def _create(self, name):
        for obj in self.manifests(name):
            await self.stage.create(self.namespace, obj)

    async def _update(self, name):
        await self.stage.patch(
            kinds.ROLLOUT, self.namespace, name, {"spec": {"template": self.template(name, 2)}}
        )

    async def _promote(self, name):
        await self.stage.patch(
            kinds.ROLLOUT, self.namespace, name, {"status": {"pauseConditions": None}}, "status"
        )

    async def promote(self, names=None):
        """Returns once the VirtualServices have the next weight."""
        self._weight += 1
        await for_each(names or self.names, self._promote)
        await self._routes_seen.until(names or self.names, _routing(self._weight))

    async def until_paused(self, names=None):
        await self._rollouts.until(names or self.names, _paused_at(self._weight))
        await self._routes_seen.until(names or self.names, _routing(self._weight))

    async def latency(self, samples):
        """The median time from one promotion to the new weight. It leaves the first Rollout ahead."""
        seconds = []
        for _ in range(samples):
            seconds.append(await timed(self.promote(self.names[:1])))
            await self.until_paused(self.names[:1])
        return median(seconds)
