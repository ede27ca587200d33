"""The in-memory cluster, with the black-hole check on every write."""

from infra.offline.world import World
from shared import kinds
from shared.errors import ApiError
from shared.kinds import Key
from shared.settings import Policy
from tests.black_holes import BlackHoles
from tests.manifests import gateway, revision, route, to_revision

START = 1_800_000_000.0
PUBLIC = {"domain": "example.com", "gateway": "istio-system/public"}


class Checked(World):
    """Every call that changes an object lets the world settle, then checks promise 1."""

    def __init__(self, *objects, **policy):
        super().__init__(Policy(**policy), START)
        self._holes, self._turnout_is_writing = BlackHoles(self.scheduler.policy.drain_delay), False
        # Writes that the API server refuses, as (verb, kind).
        self.refused = set()
        self.store.listeners.append(self._see)
        self.put(gateway("public", "istio-system"), *objects)

    def _see(self, change):
        self._holes.see(change.key.kind, change.new, self.now, self._turnout_is_writing, change.deleted)

    async def write(self, write, deadline):
        if (write.verb, kinds.KINDS[write.key.kind]) in self.refused:
            raise ApiError(403, "refused")
        self._turnout_is_writing = True
        try:
            return await super().write(write, deadline)
        finally:
            self._turnout_is_writing = False

    def settle(self, seconds=0):
        super().settle(seconds)
        assert self._holes.faults == []

    def put(self, *objects):
        for obj in objects:
            self.store.put(obj)
        self.settle()

    def get(self, kind, name, namespace="default"):
        return self.store.get(Key(kind.id, namespace, name))

    def patch(self, kind, name, patch):
        self.store.patch(Key(kind.id, "default", name), patch)
        self.settle()

    def delete(self, kind, name):
        self.store.delete(Key(kind.id, "default", name))
        self.settle()

    def take_writes(self):
        """What turnout wrote since the last call, as (verb, kind, name)."""
        taken, self.writes = self.writes, []
        return [(w.write.verb, kinds.KINDS[w.write.key.kind].name, w.write.key.name) for w in taken]


def routed(*targets):
    """The public Route `web`, and the ready Revisions `a` and `b`."""
    web = route("web", *targets or [to_revision("a", 100)])
    return Checked(revision("a"), revision("b"), web, kinds=("route",), **PUBLIC)
