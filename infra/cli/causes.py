"""Following a wait down to its cause: from a Revision or a ReplicaSet to its pods' own errors."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from infra.cli.reader import Reader
from shared import kinds
from shared.conditions import clip
from shared.errors import ApiError
from shared.kinds import Key
from shared.masking import scrubbed
from shared.pod_failures import failure_of
from shared.resources.argo import HASH_LABEL, Rollout
from shared.resources.core import Pod, Workload
from shared.resources.knative import REVISION_UID_LABEL, Revision
from shared.resources.meta import Json

_MOST_POD_ERRORS = 3


async def of_revision(reader: Reader, name: str) -> list[str]:
    """Nothing, if it is well or does not exist."""
    revision: Revision | None = await reader.get(Key(kinds.REVISION.id, reader.namespace, name))
    if revision is None:
        return []
    ready, status = revision.ready, revision.status
    if ready.status == "True" and (status.actual_replicas or 0) >= (status.desired_replicas or 0):
        return []
    pods = await _pod_errors(reader, f"{REVISION_UID_LABEL}={revision.metadata.uid}", revision)
    if ready.status == "True":
        state = f"has {status.actual_replicas or 0} of {status.desired_replicas} pods ready"
    else:
        state = "has failed" if ready.status == "False" else "is not ready yet"
    # Its message is usually the pod's, which is about to be said.
    message = "" if any(ready.message in line for line in pods) else scrubbed(ready.message, revision.spec)
    said = ": ".join(filter(None, (f'Revision "{name}" {state}', ready.reason, message)))
    return [said, *(f"  {line}" for line in pods)]


async def of_rollout(reader: Reader, rollout: Rollout, replica_sets: Iterable[Workload]) -> list[str]:
    sides = {rollout.status.current_pod_hash: "canary", rollout.status.stable_rs: "stable"}
    lines = []
    for replica_set in replica_sets:
        labels, wanted = replica_set.metadata.labels, replica_set.spec.replicas
        if labels[HASH_LABEL] not in sides or replica_set.available >= wanted:
            continue
        side = sides[labels[HASH_LABEL]]
        lines.append(
            f'The {side} ReplicaSet "{replica_set.name}" has '
            f"{replica_set.available} of {wanted} pods available"
        )
        if (refusal := replica_set.status.condition("ReplicaFailure")).status == "True":
            whole = await reader.document(Key(kinds.REPLICA_SET.id, reader.namespace, replica_set.name))
            lines.append(
                f"  {refusal.reason}: {scrubbed(refusal.message, msgspec.json.decode(whole or b'{}'))}"
            )
        errors = await _pod_errors(reader, f"{HASH_LABEL}={labels[HASH_LABEL]}", replica_set)
        lines += [f"  {line}" for line in errors]
    return lines


async def _pod_errors(reader: Reader, selector: str, owner: Workload | Revision) -> list[str]:
    """One line for each distinct error, with no `env` value of the user's in it."""
    first: dict[str, str] = {}
    counts = Counter[str]()
    try:
        async for page in reader.cluster.pages(kinds.POD, reader.namespace, labelSelector=selector):
            for item in page.items or ():
                pod = msgspec.json.decode(item, type=Pod)
                if pod.live and not pod.ready and (isinstance(owner, Revision) or pod.controlled_by(owner)):
                    # A Revision's pods also have turnout's variables, whose values are mere names.
                    error = _pod_error(
                        pod, owner.spec if isinstance(owner, Revision) else msgspec.json.decode(item)
                    )
                    first.setdefault(error, pod.name)
                    counts[error] += 1
    except ApiError as error:
        if error.status != 403:
            raise
        return ["You may not list pods, so their own errors are missing."]
    return [
        f'Pod "{first[text]}"{f" and {count - 1} more" if count > 1 else ""}: {text}'
        for text, count in counts.most_common(_MOST_POD_ERRORS)
    ]


def _pod_error(pod: Pod, source: Json) -> str:
    if failure := failure_of(pod):
        return clip(f"{failure.reason}: {scrubbed(failure.message, source)}".strip())
    if pod.status.phase == "Running":
        return "running, but its readiness probe has not passed"
    return "still starting"
