"""Carries out a function's writes in order, and as a rule stops at the first that does not land."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from shared.authority import permitted
from shared.conditions import clip
from shared.errors import ApiError, PastDeadline
from shared.family import template_of
from shared.kinds import KINDS, REPLICA_SET, REVISION, ROLLOUT_POD, Key
from shared.masking import scrubbed, without_details
from shared.message import Clock, Journal, Message, Outcome, Version
from shared.resources.argo import Rollout
from shared.resources.core import Workload
from shared.snapshot import Snapshot
from shared.writes import Api, Write

# After these a reconcile knows too little to write even a status.
ENDINGS: tuple[Outcome, ...] = ("conflict", "late")


async def carry_out(
    writes: Iterable[Write], message: Message, snapshot: Snapshot, api: Api, clock: Clock
) -> bool:
    """Whether every write landed. The message's journal takes the details.

    `writes` is consumed one at a time, so a time recorded in a write is read just before it is sent.
    """
    journal, refused = message.journal, False
    for write in writes:
        if refused and not write.independent:
            break
        if not permitted(write, snapshot):
            raise PermissionError(f"{snapshot.key} neither owns nor names {write.key}")
        if newer := [w.version for w in journal.written if w.key == write.key]:
            write = replace(write, version=newer[-1])
        try:
            if clock() >= message.deadline:
                raise PastDeadline
            version = await api.write(write, message.deadline)
        except PastDeadline:
            journal.setback = "late"
            return False
        except ApiError as error:
            if write.verb == "evict" and error.status == 429:
                continue  # A disruption budget says "not yet", and the plan looks again.
            _note_refusal(journal, write, error, snapshot)
            if journal.setback in ENDINGS or not write.independent:
                return False
            refused = True
            continue
        if not version:
            journal.outdated.append(Version(write.key, write.version))
        elif version != write.version:
            journal.written.append(Version(write.key, version))
    return not refused


def _note_refusal(journal: Journal, write: Write, error: ApiError, snapshot: Snapshot) -> None:
    if error.status == 409 or (error.status == 404 and write.verb != "create"):
        journal.setback = "conflict"
        journal.outdated.append(Version(write.key, write.version))
    elif not journal.setback:
        journal.setback = "unavailable" if error.passing else "failed"
        action = {"status": "write the status of", "replace": "update", "patch": "update"}.get(write.verb)
        # A policy that refuses a patch may quote the stored object too.
        said = scrubbed(str(error), msgspec.to_builtins([write.body, snapshot]))
        if _template_is_unknown(write.key, snapshot):
            said = without_details(said)
        what = f'{KINDS[write.key.kind].name} "{write.key.name}"'
        journal.error = clip(f"could not {action or write.verb} {what}: {said}")


def _template_is_unknown(key: Key, snapshot: Snapshot) -> bool:
    """Whether an object has `env` values that the snapshot lacks, and that therefore cannot be masked."""
    target, resource = snapshot.get(key), snapshot.get(snapshot.key)
    if key.kind == REPLICA_SET.id and isinstance(target, Workload):
        return not isinstance(resource, Rollout) or target.digest != template_of(resource, snapshot)[1]
    return target is not None and target is not resource and key.kind in (ROLLOUT_POD.id, REVISION.id)
