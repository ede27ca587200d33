"""Routes over Revisions that the driver makes and marks Ready, so that no pod is involved."""

from statistics import median

import msgspec

from shared import kinds
from tests import manifests
from tests.benchmarks.stage import for_each, timed
from tests.benchmarks.tracker import WrongResult
from tests.benchmarks.workloads.knative import Routed, serving

CONFIGURATION = "green"


class Routes:
    """Each Route sends a share to fixed Revisions, and the rest to the latest of one Configuration."""

    def __init__(self, stage, namespace, size, targets=2, tagged=False):
        self.stage, self.namespace = stage, namespace
        self.names = [f"route-{number:05}" for number in range(size)]
        self._fixed = [f"blue-{number}" for number in range(1, targets)]
        self._tagged = tagged
        self._first_share, self._latest = 50, "green-1"

    def _shares(self):
        fixed = dict.fromkeys(self._fixed, 1) | {self._fixed[0]: self._first_share}
        return fixed, 100 - sum(fixed.values())

    def _split(self):
        fixed, rest = self._shares()
        return {**fixed, self._latest: rest}

    def manifest(self, name):
        fixed, rest = self._shares()
        traffic = [manifests.to_revision(to, share, self._tagged and to) for to, share in fixed.items()]
        traffic.append(manifests.to_configuration(CONFIGURATION, rest, self._tagged and CONFIGURATION))
        return manifests.route(name, *traffic)

    def backends(self):
        revisions = [manifests.revision(name) for name in (*self._fixed, "green-1", "green-2")]
        return [*revisions, manifests.configuration(CONFIGURATION, self._latest)]

    def documents(self):
        return [*self.backends(), *map(self.manifest, self.names)]

    async def prepare(self):
        await self.stage.create_namespace(self.namespace)
        for obj in self.backends():
            await self.stage.create(self.namespace, obj)
        self._tracker = self.stage.track(kinds.ROUTE, self.namespace, Routed)
        return self

    async def _create(self, name):
        return await self.stage.create(self.namespace, self.manifest(name))

    async def _edit(self, name):
        return await self.stage.patch(
            kinds.ROUTE, self.namespace, name, {"spec": self.manifest(name)["spec"]}
        )

    async def _move(self, patch):
        await self.stage.patch(kinds.CONFIGURATION, self.namespace, CONFIGURATION, patch, "status")

    async def until_ready(self, names=None):
        await self._tracker.until(names or self.names, serving(self._split()))

    async def submit(self):
        await for_each(self.names, self._create)

    async def create(self):
        await self.submit()
        await self.until_ready()

    def next_split(self):
        """Choose the weights for the next `edit`. It is a step of its own, so that it is not timed."""
        self._first_share = self._first_share % 70 + 1

    async def submit_edit(self, names):
        await for_each(names, self._edit)

    async def edit(self, names=None):
        await self.submit_edit(names or self.names)
        await self.until_ready(names)

    async def move(self):
        self._latest = "green-2"
        await self._move({"status": {"latestReadyRevisionName": self._latest}})
        await self.until_ready()

    async def latency(self, samples):
        """The median time from one edit to Ready. It leaves the first Route unlike the others."""
        seconds = []
        for _ in range(samples):
            self.next_split()
            seconds.append(await timed(self.edit(self.names[:1])))
        return median(seconds)

    async def confirm(self):
        """Status could be wrong, so look at the VirtualServices too. A controller may keep several."""
        self._tracker.confirm(self.names, serving(self._split()))
        routed = set()
        async for page in self.stage.cluster.pages(kinds.VIRTUAL_SERVICE, self.namespace):
            for service in map(msgspec.json.decode, page.items or ()):
                if (split := manifests.split(service)) != self._split():
                    raise WrongResult(f"{service['metadata']['name']} routes {split}, not {self._split()}")
                routed.update(host.split(".")[0] for host in service["spec"]["hosts"])
        if missing := set(self.names) - routed:
            raise WrongResult(f"{len(missing)} Routes have no VirtualService, such as {min(missing)}")


async def warm_up(stage, workload=Routes):
    """Take one Route through every kind of change, which also shows that the controller is serving."""
    routes = await workload(stage, "warm-up", 1).prepare()
    await routes.create()
    routes.next_split()
    await routes.edit()
    await routes.move()
