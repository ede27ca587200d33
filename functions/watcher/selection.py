"""Objects taken from the cache for one snapshot. Whatever is asked for becomes a dependency."""

import heapq
from collections.abc import Collection
from typing import Any

from msgspec import Raw

from functions.watcher import terms
from functions.watcher.cache import Cache, Source, presence
from functions.watcher.views import DECODERS
from shared.kinds import Key, Kind
from shared.resources.meta import Object
from shared.settings import Policy
from shared.snapshot import slot

_SAMPLE = 10


class NoCrd(Exception):
    pass


class Selection:
    def __init__(self, cache: Cache, key: Key, policy: Policy) -> None:
        self._cache, self.key, self.policy = cache, key, policy
        self.sources: set[Source] = set()
        # Objects that came by way of a term, and so are not among the sources.
        self.found: list[Key] = []
        self.fields: dict[str, Any] = {}
        self._needs_crds = True

    def take(self, kind: Kind, name: str, namespace: str = "", whole: bool = False) -> Raw | None:
        self.need(kind)
        key = Key(kind.id, namespace or self.key.namespace, name)
        self.sources.add(key)
        return self._add(key, whole)

    def load(self, kind: Kind, name: str, namespace: str = "", whole: bool = False) -> Any:
        """`take`, and decode it to follow its references."""
        document = self.take(kind, name, namespace, whole)
        return DECODERS[kind.id](document) if document else None

    def find(self, term: str) -> Collection[Key]:
        self.sources.add(term)
        return self._cache.find(term)

    def peek(self, key: Key) -> Any:
        """Decode what `find` found, without taking it."""
        return DECODERS[key.kind](self._cache.entries[key].brief)

    def put(self, key: Key, stand_in: Object) -> None:
        self.fields.setdefault(key.kind, {})[slot(self.key.namespace, key.namespace, key.name)] = stand_in

    def take_all(self, term: str, whole: bool = False) -> list[Key]:
        keys = sorted(self.find(term))
        self.found += keys
        for key in keys:
            self._add(key, whole)
        return keys

    def take_sample(self, term: str, *sorts: str) -> None:
        """Of a term's objects, which may be thousands, a few that have each of these other terms."""
        self.sources.add(term)
        for sort in sorts:
            for key in heapq.nsmallest(_SAMPLE, self._cache.find(sort)):
                self._add(key, whole=False)

    def decoded(self, key: Key) -> Any:
        return DECODERS[key.kind](self.fields[key.kind][slot(self.key.namespace, key.namespace, key.name)])

    def has_passed(self, kind: Kind, name: str, generation: int) -> bool:
        """It makes no dependency, since an object's generation never falls."""
        entry = self._cache.entries.get(Key(kind.id, self.key.namespace, name))
        return entry is not None and entry.generation > generation

    def children(self, kind: Kind, owner_uid: str) -> str:
        return terms.children(kind.id, self.key.namespace, owner_uid)

    def uid(self, key: Key) -> str:
        return self._cache.entries[key].uid

    def any(self, *terms: str) -> bool:
        self.sources.update(map(presence, terms))
        return any(self._cache.find(term) for term in terms)

    def need(self, kind: Kind) -> None:
        if self._needs_crds and kind.id in self._cache.absent:
            raise NoCrd(f"The CRD {kind.plural}.{kind.group} is not installed.")

    def _add(self, key: Key, whole: bool) -> Raw | None:
        if (entry := self._cache.entries.get(key)) is None:
            return None
        objects: dict[str, Raw] = self.fields.setdefault(key.kind, {})
        name = slot(self.key.namespace, key.namespace, key.name)
        if whole or name not in objects:
            objects[name] = entry.whole if whole else entry.brief
        return objects[name]
