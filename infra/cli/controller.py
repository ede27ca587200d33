"""Whether any turnout is serving a resource, going by Leases and settings."""

import time

import msgspec

from functions.watcher.election import lease_name
from functions.watcher.gather import API_OF
from functions.watcher.scheduler import Scheduler
from functions.watcher.views import Entry
from infra.cli.reader import Reader
from infra.cli.wording import duration
from shared import kinds
from shared.errors import ApiError
from shared.kinds import KINDS, Key
from shared.resources.argo import INSTANCE_LABEL
from shared.resources.meta import Fields, Object
from shared.settings import Policy
from shared.times import parse_time

# Every node has a Lease there.
_NOT_NODES = "metadata.namespace!=kube-node-lease"
# This machine's clock may not be the leader's.
_SKEW = 5


class _Holding(Fields):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: str = ""


class _Lease(Fields):
    spec: _Holding = msgspec.field(default_factory=_Holding)


def instance_of(key: Key, resource: Object, policy: Policy) -> str:
    return (
        resource.metadata.labels.get(INSTANCE_LABEL, "")
        if key.kind == kinds.ROLLOUT.id
        else policy.instance_id
    )


async def not_served(reader: Reader, key: Key, policy: Policy) -> str | None:
    """Why not, or "" if it is served. None if the user may not read the Leases that would tell."""
    if API_OF[key.kind] not in policy.kinds:
        return f"turnout runs with --kinds {','.join(policy.kinds)}, which leaves out this kind."
    name = lease_name(policy.instance_id)
    if (leases := await _leases(reader, "")) is None:
        # A turnout that is confined to this namespace keeps its Lease here.
        leases = await _leases(reader, reader.namespace) or {}
        if not any(lease.name == name for lease in leases):
            return None
    scheduler = Scheduler(policy, 1, "explain")
    scheduler.listed(kinds.LEASE, leases if kinds.LEASE in scheduler.kinds else {}, 0, time.time())
    if reason := scheduler.left_alone().get(KINDS[key.kind]):
        return reason
    own = [lease for lease in leases if lease.name == name]
    lapses = [await _lapse(reader, lease) for lease in own]
    if "" in lapses:
        return ""
    if policy.instance_id and key.kind == kinds.ROLLOUT.id:
        return (
            f'It has the label {INSTANCE_LABEL}="{policy.instance_id}", '
            "and no turnout with that --instance-id is running."
        )
    evidence = lapses[0] if lapses else f"there is no Lease named {name}"
    return f"No watcher leads: {evidence}."


async def _leases(reader: Reader, namespace: str) -> dict[Key, Entry] | None:
    try:
        return await reader.entries(kinds.LEASE, namespace, fieldSelector=_NOT_NODES)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def _lapse(reader: Reader, key: Key) -> str:
    spec = msgspec.json.decode(await reader.document(key) or b"{}", type=_Lease).spec
    if not spec.holder_identity:
        return f"nobody holds {key}"
    age = time.time() - (parse_time(spec.renew_time) or 0)
    return f"{key} was last renewed {duration(age)} ago" if age > spec.lease_duration_seconds + _SKEW else ""
