"""The floor: no controller runs, and the driver makes the writes that turnout would.

The writes are not written out here. turnout's own functions decide them offline for one stand-in Route,
once for each change, and the driver repeats those calls for every Route with its name, uid and versions.
"""

import asyncio
import time

import msgspec
from msgspec.structs import replace

from infra.offline.world import World
from shared import kinds
from shared.kinds import Key
from shared.settings import Policy, Settings
from shared.writes import as_call
from tests import manifests
from tests.benchmarks.stage import DOMAIN, GATEWAY, gateways, local_gateway, metadata_of
from tests.benchmarks.workloads.routes import CONFIGURATION, Routes

NAME, UID, VERSION = "stand-in-name", "stand-in-uid", "stand-in-version"


class Floor(Routes):
    async def prepare(self):
        options, defaults = self.stage.options, Settings()
        self._in_flight = asyncio.Semaphore(options.max_in_flight or defaults.max_in_flight)
        self._routing, self._reporting = (
            asyncio.Semaphore(options.concurrency or defaults.concurrency) for _ in range(2)
        )
        policy = Policy(
            kinds=("route",), domain=DOMAIN, gateway=GATEWAY, local_gateway=local_gateway(options)
        )
        self._world = World(policy, time.time(), [*gateways(), *map(self._placed, self.backends())])
        self._uids, self._versions, self._tasks = {}, {}, []
        self._calls = []
        return await super().prepare()

    def _placed(self, obj, **metadata):
        return manifests.edited(obj, {"metadata": {"namespace": self.namespace, **metadata}})

    def _rehearse(self):
        self._world.writes.clear()
        self._world.settle()
        self._calls = []
        for written in self._world.writes:
            call = as_call(replace(written.write, version=VERSION))
            self._calls.append((written.write.key.kind, call, msgspec.json.encode(call.body).decode()))

    async def submit(self):
        self._world.store.put(self._placed(self.manifest(NAME), uid=UID))
        self._rehearse()
        await super().submit()

    def next_split(self):
        super().next_split()
        self._world.store.patch(
            Key(kinds.ROUTE.id, self.namespace, NAME), {"spec": self.manifest(NAME)["spec"]}
        )
        self._rehearse()

    async def _create(self, name):
        self._changed(await super()._create(name))

    async def _edit(self, name):
        self._changed(await super()._edit(name))

    async def _move(self, patch):
        self._world.store.patch(Key(kinds.CONFIGURATION.id, self.namespace, CONFIGURATION), patch)
        self._rehearse()
        await super()._move(patch)
        self._tasks += [asyncio.create_task(self._reconcile(name)) for name in self.names]

    def _changed(self, route):
        self._uids[route.name] = route.uid
        self._versions[kinds.ROUTE.id, route.name] = route.resource_version
        self._tasks.append(asyncio.create_task(self._reconcile(route.name)))

    async def _reconcile(self, name):
        async with self._in_flight:
            for kind, call, body in self._calls:
                async with self._reporting if kind == kinds.ROUTE.id else self._routing:
                    await self._repeat(name, kind, call, body)

    async def _repeat(self, name, kind, call, body):
        version = self._versions.get((kind, name), "")
        body = body.replace(NAME, name).replace(UID, self._uids[name]).replace(VERSION, version)
        reply = await self.stage.cluster.request(
            call.method,
            call.path.replace(NAME, name),
            msgspec.Raw(body),
            params=call.params,
            content_type=call.content_type,
        )
        self._versions[kind, name] = metadata_of(reply).metadata.resource_version

    async def until_ready(self, names=None):
        tasks, self._tasks = self._tasks, []
        await asyncio.gather(*tasks)
        await super().until_ready(names)
