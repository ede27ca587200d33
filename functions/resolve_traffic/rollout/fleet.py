"""A Rollout's ReplicaSets, by hash."""

from collections.abc import Iterable

from shared.family import selector_of
from shared.names import argo_hash
from shared.resources.argo import DESIRED_REPLICAS, HASH_LABEL, REVISION, REVISION_HISTORY, Rollout
from shared.resources.core import TEMPLATE_DIGEST, Workload
from shared.snapshot import Snapshot


def revision(replica_set: Workload) -> int:
    return _number(replica_set.metadata.annotations.get(REVISION, ""))


def age_rank(replica_set: Workload) -> tuple[str, int]:
    """Sorts by creation. Creation times are in whole seconds, so the first revision number breaks ties."""
    first = replica_set.metadata.annotations.get(REVISION_HISTORY, "").partition(",")[0]
    return replica_set.metadata.creation_timestamp, _number(first) or revision(replica_set)


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else 0


class Fleet:
    def __init__(self, rollout: Rollout, snapshot: Snapshot) -> None:
        selector = selector_of(rollout, snapshot)
        self.sets: dict[str, Workload] = {}
        # Oldest first, and those that it owns before orphans that it could adopt.
        for found in sorted(snapshot.replica_sets.values(), key=lambda rs: (not rs.controller, age_rank(rs))):
            labels = found.metadata.labels
            adoptable = found.controller is None and selector and selector.matches(labels)
            wanted = (found.controlled_by(rollout) or adoptable) and not found.metadata.deletion_timestamp
            if wanted and labels.get(HASH_LABEL):
                self.sets.setdefault(labels[HASH_LABEL], found)

    def made_from(self, digest: str, preferred: Iterable[str]) -> str | None:
        """The hash of the ReplicaSet with that template. Argo's hashes cannot be computed, only reused."""
        for name in (*preferred, *self.sets):
            found = self.sets.get(name)
            if found and digest in (found.digest, found.metadata.annotations.get(TEMPLATE_DIGEST)):
                return name
        return None

    def fresh_hash(self, digest: str, taken: Iterable[str]) -> str:
        """A hash for a new ReplicaSet, whose name is not among those `taken`."""
        endings = {name.rpartition("-")[2] for name in taken} | self.sets.keys()
        attempts = (argo_hash(f"{digest}/{number}".encode()) for number in range(len(endings) + 1))
        return next(attempt for attempt in attempts if attempt not in endings)

    def available(self, name: str) -> int:
        """A selector with no hash matches the pods of them all."""
        if not name:
            return sum(replica_set.available for replica_set in self.sets.values())
        return self.sets[name].available if name in self.sets else 0

    def replicas(self, name: str) -> int:
        return self.sets[name].spec.replicas if name in self.sets else 0

    def scaled_for(self, name: str) -> int:
        """The Rollout's replica count when this ReplicaSet was last scaled."""
        annotations = self.sets[name].metadata.annotations if name in self.sets else {}
        return _number(annotations.get(DESIRED_REPLICAS, ""))

    def highest_revision(self, besides: str = "") -> int:
        return max((revision(rs) for name, rs in self.sets.items() if name != besides), default=0)
