"""The watched objects, an index over them, and a record of which resource read what."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from functions.watcher.views import Entry
from shared.kinds import RECONCILED, Key

# What a snapshot was built from: an object, a term's objects, or (`presence`) only whether a term has any.
Source = Key | str

_RECONCILED = {kind.id for kind in RECONCILED}
_K = TypeVar("_K")


def presence(term: str) -> str:
    return "?" + term


class Change(NamedTuple):
    key: Key
    version: int
    concerns: set[Key]


def _discard(index: dict[_K, set[Key]], name: _K, key: Key) -> bool:
    """Whether that emptied the set."""
    members = index[name]
    members.discard(key)
    if not members:
        del index[name]
    return not members


class Cache:
    """It never goes back: an older version of an object does not replace a newer one."""

    def __init__(self) -> None:
        self.entries: dict[Key, Entry] = {}
        # How far each kind's watch has got. A kind is here once it has been listed.
        self.positions: dict[str, int] = {}
        # Kinds whose CRD does not exist.
        self.absent: set[str] = set()
        self._index: dict[str, set[Key]] = {}
        self._readers: dict[Source, set[Key]] = {}
        self._sources: dict[Key, tuple[Source, ...]] = {}
        # Objects found gone by a direct read, which a lagging watch must not bring back.
        self._buried: dict[Key, str] = {}

    def find(self, term: str) -> Collection[Key]:
        return self._index.get(term, ())

    def put(self, key: Key, entry: Entry) -> Change | None:
        old = self.entries.get(key)
        if (old and old.version >= entry.version) or self._buried.get(key) == entry.uid:
            return None
        return self._swap(key, old, entry, entry.version)

    def put_ahead(self, key: Key, entry: Entry) -> Change | None:
        """Take an object that was read directly, unless its watch has since passed it, and maybe its end."""
        return self.put(key, entry) if entry.version > self.positions.get(key.kind, 0) else None

    def remove(self, key: Key, version: int) -> Change | None:
        self._buried.pop(key, None)
        old = self.entries.get(key)
        return self._swap(key, old, None, version) if old and old.version <= version else None

    def bury(self, key: Key, uid: str) -> Change | None:
        """Drop an object ahead of its watch, unless it has been made anew since it was found gone."""
        old = self.entries.get(key)
        if old is None or old.uid != uid:
            return None
        self._buried[key] = uid
        return self._swap(key, old, None, 0)

    def replace(self, kind: str, listed: dict[Key, Entry], version: int) -> list[Change]:
        """Take a fresh list of one kind. What it lacks was deleted."""
        # Versions start again lower when etcd is restored from a backup, and then the list is all the truth.
        rewound = version < self.positions.get(kind, 0)
        self._buried = {
            key: uid
            for key, uid in self._buried.items()
            if key.kind != kind or (key in listed and not rewound)
        }
        changes = []
        for key in [*listed, *(key for key in self.entries if key.kind == kind and key not in listed)]:
            old, new = self.entries.get(key), listed.get(key)
            if rewound:
                changes.append(self._swap(key, old, new, 0))
            elif change := (self.put(key, new) if new else self.remove(key, version)):
                changes.append(change)
        self.positions[kind] = version
        self.absent.discard(kind)
        return changes

    def _swap(self, key: Key, old: Entry | None, new: Entry | None, version: int) -> Change:
        before, after = old.terms if old else (), new.terms if new else ()
        touched: list[Source] = [key, *before]
        if before != after:
            for term in set(before).difference(after):
                if _discard(self._index, term, key):
                    touched.append(presence(term))
            for term in set(after).difference(before):
                touched += [term] if term in self._index else [term, presence(term)]
                self._index.setdefault(term, set()).add(key)
        if new:
            self.entries[key] = new
        else:
            del self.entries[key]
        concerns = {key} if key.kind in _RECONCILED else set()
        concerns.update(new.marked_by if new else (), *(self._readers.get(source, ()) for source in touched))
        return Change(key, version, concerns)

    def note_sources(self, reader: Key, sources: Iterable[Source]) -> None:
        """From now on, a change in any of these concerns `reader`."""
        old, new = set(self._sources.pop(reader, ())), set(sources)
        for source in old - new:
            _discard(self._readers, source, reader)
        for source in new - old:
            self._readers.setdefault(source, set()).add(reader)
        if new:
            self._sources[reader] = tuple(new)

    def resources(self) -> list[Key]:
        """Everything to reconcile, including deleted Rollouts that left their marks behind."""
        owners = dict.fromkeys(owner for entry in self.entries.values() for owner in entry.marked_by)
        return [
            *(key for key in self.entries if key.kind in _RECONCILED),
            *owners.keys() - self.entries.keys(),
        ]
