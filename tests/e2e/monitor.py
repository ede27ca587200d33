"""Records every change in a test's namespace, and afterwards checks turnout's writes against promise 1."""

import asyncio
import json
import time

import msgspec

from shared import kinds
from tests.black_holes import BlackHoles
from tests.waiting import until

WATCHED = (
    *(kinds.VIRTUAL_SERVICE, kinds.DESTINATION_RULE, kinds.SERVICE, kinds.POD),
    *(kinds.REPLICA_SET, kinds.DEPLOYMENT, *kinds.RECONCILED),
)
# A pod may fail between turnout's snapshot and its write, and on a busy machine that gap grows.
LAG = 2.0


class Monitor:
    def __init__(self, kube, drain_delay):
        self._kube, self._drain_delay = kube, drain_delay
        self._changes = []

    async def __aenter__(self):
        self._watches = [asyncio.create_task(self._watch(kind)) for kind in WATCHED]
        return self

    async def _watch(self, kind):
        async for event in self._kube.cluster.watch(kind, self._kube.namespace, "0"):
            if event.type != "BOOKMARK":
                obj = msgspec.json.decode(event.object)
                self._changes.append(
                    (int(obj["metadata"]["resourceVersion"]), kind.id, event.type, obj, time.time())
                )

    def history(self, kind, name=None):
        """Every version seen so far, oldest first."""
        found = (obj for _, id, _, obj, _ in self._changes if id == kind.id)
        return [obj for obj in found if name in (None, obj["metadata"]["name"])]

    async def catch_up(self, kind=None):
        """Wait until it has seen the present version of every object."""
        for each in [kind] if kind else WATCHED:
            for obj in await self._kube.list(each):
                version = int(obj["metadata"]["resourceVersion"])
                await until(lambda: any(c[0] >= version and c[1] == each.id for c in self._changes))  # noqa: B023

    async def __aexit__(self, *_):
        try:
            await self.catch_up()
        finally:
            for watch in self._watches:
                watch.cancel()

    def faults(self):
        # One etcd numbers all kinds' versions, so they give the true order across watches.
        check, changes = (
            BlackHoles(self._drain_delay, LAG, slack=0.05),
            sorted(self._changes, key=lambda c: c[0]),
        )
        times, recorded = [], {}
        for _, kind, _, obj, seen in changes:
            # A watch may be late. When a write records its own time, that is the closer bound.
            key, own = (kind, obj["metadata"]["name"]), _recorded_time(obj)
            times.append(own if own and own != recorded.get(key) else seen)
            recorded[key] = own
        for (version, kind, event, obj, _), when in zip(changes, times, strict=True):
            owners = {owner["kind"] for owner in obj["metadata"].get("ownerReferences", [])}
            by_turnout = str(version) not in self._kube.own_versions and "Deployment" not in owners
            check.see(kind, obj, when, by_turnout, deleted=event == "DELETED")
        return check.faults


def _recorded_time(obj):
    annotations = obj["metadata"].get("annotations", {})
    try:
        shifts = [
            stamp.get("shifted", 0) for stamp in json.loads(annotations.get("turnout.dev/stamps", "[]"))
        ]
        moves = json.loads(annotations.get("turnout.dev/claim", "{}")).get("pointed", {}).values()
    except ValueError:
        return 0
    return max([*shifts, *moves], default=0)
