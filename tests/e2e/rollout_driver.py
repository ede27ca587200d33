"""Drives one Rollout on the real API server, as its user would."""

import time

from shared import kinds
from tests import manifests, rollouts
from tests.e2e.conftest import DRAIN_DELAY
from tests.waiting import until


class Driver:
    def __init__(self, kube, name="shop"):
        self.kube, self.name = kube, name

    @classmethod
    async def healthy(cls, kube, objects=None, **options):
        shop = cls(kube)
        await kube.create(*objects or manifests.rollout(**options))
        await shop.wait("Healthy")
        return shop

    @classmethod
    async def paused(cls, kube, objects=None, **options):
        """Healthy on v1, and then at the first pause of v2."""
        shop = await cls.healthy(kube, objects, **options)
        await shop.deploy("v2")
        await shop.wait("Paused")
        return shop

    async def get(self):
        return await self.kube.get(kinds.ROLLOUT, self.name)

    async def edit(self, patch):
        return await self.kube.patch(kinds.ROLLOUT, self.name, patch)

    async def deploy(self, version):
        await self.edit(rollouts.image_patch(version))

    async def command(self, **status):
        await self.kube.patch(kinds.ROLLOUT, self.name, {"status": status}, "status")

    async def promote(self):
        await self.command(**rollouts.promotion(await self.get()))

    async def wait(self, phase, step=None):
        """Returns the Rollout in that phase and, if given, at that step."""

        def there(rollout):
            return rollouts.phase(rollout) == phase and step in (
                None,
                rollout["status"].get("currentStepIndex"),
            )

        return await self.kube.wait(kinds.ROLLOUT, self.name, there)

    async def wait_for(self, read):
        """Returns its status once `read` of that is truthy."""
        return (await self.kube.wait(kinds.ROLLOUT, self.name, lambda r: read(r.get("status", {}))))["status"]

    async def virtual_service(self):
        return await self.kube.get(kinds.VIRTUAL_SERVICE, self.name)

    async def weights(self):
        return manifests.weights(await self.virtual_service())

    async def sizes(self):
        return rollouts.sizes(await self.kube.list(kinds.REPLICA_SET))

    async def subsets(self):
        return rollouts.hashes(await self.kube.get(kinds.DESTINATION_RULE, self.name))

    async def pods(self):
        return [pod for pod in await self.kube.list(kinds.POD) if "deletionTimestamp" not in pod["metadata"]]

    async def history(self, kind, name=None):
        await self.kube.monitor.catch_up(kind)
        return self.kube.monitor.history(kind, name)

    async def as_of(self, moment, kind):
        """The object of that kind and the Rollout's name, as it was when `moment` was written."""
        written = int(moment["metadata"]["resourceVersion"])
        return [
            o for o in await self.history(kind, self.name) if int(o["metadata"]["resourceVersion"]) < written
        ][-1]

    def passes(self, turnout):
        resource = f"Rollout {self.kube.namespace}/{self.name}"
        return [line for line in turnout.logs("reconciled") if line["resource"] == resource]

    async def reconcile(self, turnout):
        """Make turnout look at it again, and wait until it has."""
        count = len(self.passes(turnout))
        await self.edit({"metadata": {"annotations": {"nudge": str(count)}}})
        await until(lambda: len(self.passes(turnout)) > count)

    async def outlast_the_drain_delay(self, turnout):
        """Whatever was waiting only for that delay has happened when this returns."""
        end = time.time() + DRAIN_DELAY
        while time.time() < end:
            await self.reconcile(turnout)
        await self.reconcile(turnout)


async def seen_at(read, wanted):
    """When `read` first gave `wanted`, by the clock that turnout stamps with. Never too early."""
    await until(read, wanted)
    return time.time()
