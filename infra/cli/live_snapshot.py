"""The snapshot that the watcher would take now, from fetching only what its gathering asks for."""

import asyncio
import time
from typing import Any

import msgspec

from functions.watcher.cache import Cache, Source
from functions.watcher.gather import Gathering
from functions.watcher.views import DECODERS, Entry, entry_for
from infra.cli import verdicts
from infra.cli.reader import Reader, replica_set_selector
from shared import kinds
from shared.errors import ApiError
from shared.kinds import KINDS, Key, Kind
from shared.resources import knative
from shared.resources.argo import HASH_LABEL
from shared.settings import Policy

# A kind, a namespace or "" for all, and a label selector.
Listing = tuple[Kind, str, str]

# Routes settle a host among themselves by its placeholder Service, which is fetched by name.
_NOT_A_ROUTES = f"!{knative.ROUTE_LABEL}"


class LiveSnapshots:
    def __init__(self, reader: Reader, policy: Policy) -> None:
        self._reader, self._policy = reader, policy
        self._cache = Cache()
        self._asked: set[Key | Listing] = set()
        # What the user may not read. With any, a decision may be wrong.
        self.hidden: list[str] = []

    async def take(self, key: Key) -> bytes | None:
        """Each round shows further references, until one asks for nothing new."""
        while True:
            gathering = Gathering(self._cache, key, self._policy)
            snapshot = gathering.snapshot(time.time())
            wanted = {each for source in gathering.sources for each in self._fetches(source, key)}
            if not (new := wanted - self._asked):
                return snapshot
            self._asked |= new
            await asyncio.gather(*(self._get(e) if isinstance(e, Key) else self._list(*e) for e in new))

    def _fetches(self, source: Source, key: Key) -> list[Key | Listing]:
        """The watcher finds a term in its index. Here it takes a list, as narrow as labels allow."""
        if isinstance(source, Key):
            return [source]
        if (entry := self._cache.entries.get(key)) is None:
            return []
        resource: Any = DECODERS[key.kind](entry.whole)
        here = key.namespace
        match source.removeprefix("?").split("/"):
            case ["children", kinds.SERVICE.id, *_]:
                return [(kinds.SERVICE, here, f"{knative.ROUTE_LABEL}={key.name[:63].rstrip('.-')}")]
            case ["children", kinds.REVISION.id, *_]:
                return [(kinds.REVISION, here, f"{knative.CONFIGURATION_LABEL}={key.name[:63].rstrip('.-')}")]
            case ["children", kinds.REVISION_POD.id, _, uid]:
                return [(kinds.REVISION_POD, here, f"{knative.REVISION_UID_LABEL}={uid}")]
            case ["children", kinds.ROLLOUT_POD.id, *_] if resource.status.selector:
                return [(kinds.ROLLOUT_POD, here, replica_set_selector(resource))]
            case ["children", kinds.REPLICA_SET.id, *_] | ["orphans", _]:
                # The selector in status may be an earlier spec's.
                sound = verdicts.observed(resource)
                return [(kinds.REPLICA_SET, here, replica_set_selector(resource) if sound else HASH_LABEL)]
            case ["asks", *_] if "service" in self._policy.kinds:
                return [key._replace(kind=kinds.KNATIVE_SERVICE.id)]
            case ["claims", *_]:
                return [(kinds.VIRTUAL_SERVICE, self._policy.namespace, _NOT_A_ROUTES)]
            case ["marked", *_] if verdicts.verdict(resource).word in ("Pending", "Degraded"):
                # Only a spec that is new or invalid may not name all that carries its stamp.
                return [(kinds.VIRTUAL_SERVICE, here, _NOT_A_ROUTES)]
            case ["uses" | "mentions" | "follows" | "serves", *_]:
                return [(kinds.ROUTE, here, ""), (kinds.VIRTUAL_SERVICE, here, knative.ROUTE_LABEL)]
        return []

    async def _get(self, key: Key) -> None:
        try:
            document = await self._reader.document(key)
        except ApiError as error:
            if error.status != 403:
                raise
            if key.kind != kinds.GATEWAY.id:
                self.hidden.append(str(key))
                return
            # It is in Istio's namespace. If it is absent, the Route's status says so.
            metadata = {"namespace": key.namespace, "name": key.name, "resourceVersion": "1"}
            document = msgspec.json.encode({"metadata": metadata})
        if document:
            self._cache.put(*entry_for(KINDS[key.kind], document))

    async def _list(self, kind: Kind, namespace: str, selector: str) -> None:
        found: dict[Key, Entry] = {}
        try:
            found = await self._reader.entries(kind, namespace, selector)
        except ApiError as error:
            if error.status != 403:
                raise
            if not namespace:
                return await self._list(kind, self._reader.namespace, selector)
            self.hidden.append(kind.plural)
        for key, entry in found.items():
            self._cache.put(key, entry)
        return None
