"""Reading the few objects that a command needs, trimmed just as the watcher trims them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from functions.watcher.views import DECODERS, Entry, entry_for
from infra.cli.errors import Refused
from infra.cli.targets import Connection
from shared import kinds
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import KINDS, Key, Kind
from shared.names import is_object_name
from shared.resources.argo import HASH_LABEL, Rollout
from shared.resources.core import Workload

T = TypeVar("T")

_CALLS_AT_ONCE = 16


class Reader:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster, self.namespace = cluster, namespace
        self._calls = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def document(self, key: Key) -> bytes | None:
        # Names come from users' specs, and one such as "" or ".." would fetch something else.
        if not (is_object_name(key.name) and is_object_name(key.namespace)):
            return None
        try:
            async with self._calls:
                return await self.cluster.request("GET", KINDS[key.kind].path(*key[1:]), timeout=15)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def entries(
        self, kind: Kind, namespace: str, selector: str = "", **params: str
    ) -> dict[Key, Entry]:
        """Nothing, if the kind has no CRD."""
        found: dict[Key, Entry] = {}
        try:
            async for page in self.cluster.pages(
                kind, namespace, labelSelector=selector or kind.selector, **params
            ):
                found.update(entry_for(kind, item) for item in page.items or ())
        except ApiError as error:
            if error.status != 404:
                raise
        return found

    async def get(self, key: Key) -> Any:
        document = await self.document(key)
        return document and DECODERS[key.kind](entry_for(KINDS[key.kind], document)[1].whole)

    async def need(self, key: Key) -> Any:
        if (found := await self.get(key)) is None:
            raise Refused(f'There is no {KINDS[key.kind].name} "{key.name}" in namespace "{key.namespace}".')
        return found

    async def all(self, kind: Kind, namespace: str, selector: str = "") -> dict[Key, Any]:
        entries = await self.entries(kind, namespace, selector)
        return {key: DECODERS[kind.id](entry.whole) for key, entry in entries.items()}

    async def replica_sets(self, rollout: Rollout) -> list[Workload]:
        found = await self.all(kinds.REPLICA_SET, rollout.metadata.namespace, replica_set_selector(rollout))
        return [replica_set for replica_set in found.values() if replica_set.controlled_by(rollout)]


def replica_set_selector(rollout: Rollout) -> str:
    """From status, which has the selector of a `workloadRef` too. An invalid spec's may not parse."""
    sound = rollout.status.condition("InvalidSpec").status != "True"
    return ",".join(filter(None, (HASH_LABEL, rollout.status.selector if sound else "")))


def connected(connection: Connection, work: Callable[[Reader], Awaitable[T]]) -> T:
    async def session() -> T:
        async with Cluster(connection.kubeconfig, connection.context, agent="cli-turnout") as cluster:
            return await work(Reader(cluster, connection.namespace or cluster.namespace))

    return asyncio.run(session())
