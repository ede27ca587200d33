"""`canaryMetadata` and `stableMetadata`, put on ReplicaSets and on their live pods without a restart."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from shared.kinds import REPLICA_SET, ROLLOUT_POD
from shared.resources.argo import ROLE_METADATA, RoleMetadata, Rollout
from shared.resources.meta import Json, Metadata
from shared.snapshot import Snapshot
from shared.stamps import encode, role_on
from shared.writes import Write, change

# So that a pass ends well before its deadline. The next one carries on.
PODS_PER_PASS = 50


def writes(
    rollout: Rollout, roles: Mapping[str, RoleMetadata], snapshot: Snapshot, leaving: Collection[str]
) -> Iterator[Write]:
    for name, role in roles.items():
        replica_set = snapshot.replica_sets[name]
        old = role_on(replica_set)
        known = [old, *filter(None, (rollout.canary.canary_metadata, rollout.canary.stable_metadata))]
        pods = (p for p in snapshot.rollout_pods.values() if p.live and p.controlled_by(replica_set))
        patches = ((pod, _patch(pod.metadata, role, known)) for pod in pods if pod.name not in leaving)
        due = list(islice(((pod, patch) for pod, patch in patches if patch), PODS_PER_PASS + 1))
        for pod, patch in due[:PODS_PER_PASS]:
            yield change("patch", ROLLOUT_POD, pod, {"metadata": patch})
        # Last, because its annotation is the only record of what to take off the pods.
        if old != role and len(due) <= PODS_PER_PASS:
            template = _patch(Metadata(labels=old.labels, annotations=old.annotations), role, [old])
            record = {ROLE_METADATA: encode(role) if role != RoleMetadata() else None}
            patch = {"metadata": {"annotations": record}, "spec": {"template": {"metadata": template}}}
            yield change("patch", REPLICA_SET, replica_set, patch)


def _patch(present: Metadata, role: RoleMetadata, known: list[RoleMetadata]) -> Json:
    patch = {}
    for section in ("labels", "annotations"):
        has, wants = getattr(present, section), getattr(role, section)
        stale = {
            key for other in known for key, value in getattr(other, section).items() if has.get(key) == value
        }
        changes = dict.fromkeys(sorted(stale - wants.keys())) | {
            k: v for k, v in wants.items() if has.get(k) != v
        }
        if changes:
            patch[section] = changes
    return patch
