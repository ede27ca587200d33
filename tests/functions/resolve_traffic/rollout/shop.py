"""The Rollout `shop` in an in-memory cluster that checks promises 1 and 3 at every write."""

from infra.local.pod_status import Behaviour
from infra.offline.world import World
from shared import kinds
from shared.errors import ApiError
from shared.kinds import Key
from shared.settings import Policy
from tests import manifests, rollouts
from tests.black_holes import BlackHoles

DRAIN = 5
# Long enough for every drain delay of one move, and shorter than the scale-down delay.
MOVE = 20
START = 1_800_000_000.0


def key(kind, name="shop", namespace="default"):
    return Key(kind.id, namespace, name)


ROLLOUT, VIRTUAL_SERVICE = key(kinds.ROLLOUT), key(kinds.VIRTUAL_SERVICE)


class Shop(World):
    def __init__(self, objects, now=START):
        super().__init__(Policy(kinds=("rollout",), drain_delay=DRAIN), now)
        self.holes, self._writing = BlackHoles(DRAIN), False
        # By version, how many of its pods can be ready. Absent means all.
        self.capacity = {}
        # The kinds and the objects whose writes the API server refuses, and what it says.
        self.forbidden, self.refusal = set(), "forbidden"
        self.behaviour = self._behaviour
        self.store.listeners.append(self._check)
        for obj in objects:
            self.store.put(obj)

    @classmethod
    def healthy(cls, objects=None, **options):
        shop = cls(objects or manifests.rollout(**options))
        shop.settle(MOVE)
        assert shop.phase == "Healthy", shop.status
        return shop

    @classmethod
    def updating(cls, objects=None, **options):
        """Healthy on v1, and then as far into v2 as it goes by itself."""
        shop = cls.healthy(objects, **options)
        shop.deploy("v2")
        return shop

    def _behaviour(self, pod):
        if (limit := self.capacity.get(rollouts.version(pod))) is None:
            return Behaviour()
        peers = self.store.children({"metadata": pod["metadata"]["ownerReferences"][0]})
        oldest = sorted((peer.name for peer in peers), key=lambda name: int(name.rpartition("-")[2]))
        return Behaviour("ready" if pod["metadata"]["name"] in oldest[:limit] else "unready")

    def _check(self, change):
        self.holes.see(change.key.kind, change.new, self.now, self._writing, change.deleted)

    async def write(self, write, deadline):
        if self.forbidden & {write.key.kind, write.key}:
            raise ApiError(403, self.refusal)
        self._writing = True
        try:
            result = await super().write(write, deadline)
        finally:
            self._writing = False
        assert not self.holes.faults, self.holes.faults
        if write.verb == "status" and write.key == ROLLOUT and "canary" in write.body["status"]:
            routed = self.store.get(VIRTUAL_SERVICE) and self.weights[:2]
            assert not routed or rollouts.reported_weights(self.rollout) in (None, routed)
        return result

    def all(self, kind):
        return [obj for at, obj in self.store.objects.items() if at.kind == kind.id]

    def get(self, kind, name="shop", namespace="default"):
        return self.store.get(key(kind, name, namespace))

    def edit(self, patch, at=ROLLOUT, seconds=MOVE):
        """With `seconds` None, nothing runs afterwards."""
        self.store.patch(at, patch)
        if seconds is not None:
            self.settle(seconds)

    def deploy(self, version, seconds=MOVE):
        self.edit(rollouts.image_patch(version), seconds=seconds)

    def command(self, seconds=MOVE, **status):
        self.edit({"status": status}, seconds=seconds)

    def promote(self, seconds=MOVE):
        self.command(seconds, **rollouts.promotion(self.rollout))

    def limit(self, version, pods, seconds=MOVE):
        self.capacity[version] = pods
        self.run_pods()
        if seconds is not None:
            self.settle(seconds)

    def set_weights(self, *weights, seconds=MOVE):
        *others, main = self.virtual_service["spec"]["http"]
        entries = [{**entry, "weight": w} for entry, w in zip(main["route"], weights, strict=True)]
        self.edit({"spec": {"http": [*others, {**main, "route": entries}]}}, VIRTUAL_SERVICE, seconds)

    def restarted(self):
        """The same cluster under a turnout that has just started."""
        shop = Shop([], self.now)
        shop.capacity, shop.store.version = self.capacity, self.store.version
        for obj in self.store.objects.values():
            shop.store.put(obj)
        return shop

    def replica_set(self, version):
        return next(found for found in self.all(kinds.REPLICA_SET) if rollouts.version(found) == version)

    def condition(self, type):
        return manifests.condition(self.rollout, type)

    @property
    def rollout(self):
        return self.store.get(ROLLOUT)

    @property
    def virtual_service(self):
        return self.store.get(VIRTUAL_SERVICE)

    @property
    def status(self):
        return self.rollout["status"]

    @property
    def phase(self):
        return rollouts.phase(self.rollout)

    @property
    def weights(self):
        return manifests.weights(self.virtual_service)

    @property
    def sizes(self):
        return rollouts.sizes(self.all(kinds.REPLICA_SET))

    @property
    def sides(self):
        """The versions that the stable and the canary side select."""
        rule = self.get(kinds.DESTINATION_RULE)
        holders = (
            [rule] if rule else [self.get(kinds.SERVICE, f"shop-{side}") for side in ("stable", "canary")]
        )
        versions = {
            rs["metadata"]["labels"][manifests.HASH]: rollouts.version(rs)
            for rs in self.all(kinds.REPLICA_SET)
        }
        return tuple(versions.get(found, found) for found in rollouts.hashes(*holders))
