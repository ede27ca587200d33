"""Small steps that the tests of the running pipeline share."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from infra.local.process import LOOPBACK, free_port
from shared import kinds
from tests import manifests


def route(name, blue):
    shares = manifests.to_revision("blue", blue), manifests.to_revision("green", 100 - blue)
    return manifests.route(name, *shares)


async def create_route(kube, name="web", blue=50):
    """With Revisions that are ready whether turnout runs their pods or not."""
    if not await kube.get(kinds.REVISION, "blue"):
        await kube.create(manifests.revision("blue"), manifests.revision("green"))
    await kube.create(route(name, blue))


async def shift(kube, blue, name="web"):
    await kube.patch(kinds.ROUTE, name, {"spec": route(name, blue)["spec"]})


async def routed(kube, blue, name="web"):
    await kube.wait(kinds.ROUTE, name, manifests.traffic, [("blue", blue), ("green", 100 - blue)])
    found = manifests.split(await kube.get(kinds.VIRTUAL_SERVICE, name))
    assert found == {"blue": blue, "green": 100 - blue}


async def healthy(kube, name="shop"):
    await kube.wait(kinds.ROLLOUT, name, lambda rollout: rollout.get("status", {}).get("phase"), "Healthy")


def reconciles(turnout, kube, name="web", kind=kinds.ROUTE):
    """The watcher's log lines for one resource. Those that wrote nothing need the debug level."""
    resource = f"{kind.name} {kube.namespace}/{name}"
    return [line for line in turnout.logs("reconciled") if line["resource"] == resource]


class Port:
    """What a part serves when it is started with `option`."""

    def __init__(self):
        self.number = free_port()
        self.option = f"--listen={self.number}"

    async def get(self, path):
        """The status and the text, or None while nothing answers."""
        url, timeout = f"http://{LOOPBACK}:{self.number}{path}", aiohttp.ClientTimeout(2)
        try:
            async with aiohttp.request("GET", url, timeout=timeout) as reply:
                return reply.status, await reply.text()
        except (aiohttp.ClientError, TimeoutError):
            return None

    async def readiness(self):
        return await self.get("/readyz")

    async def metric(self, name, **labels):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        samples = (sample for family in families for sample in family.samples)
        return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)


READY = (200, "ready\n")
