"""`serving.knative.dev/rollout-duration`: moving to a new latest Revision in steps."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from functions.resolve_traffic.route.targets import cannot_gain
from shared import weights
from shared.snapshot import Snapshot
from shared.stamps import Share

# A rollout that is further behind than this, in seconds, goes on from where it stood and does not jump.
_MOST_CATCH_UP = 30


class Staggered(NamedTuple):
    split: list[Share]
    shifts: dict[str, float]
    next_step_at: float | None


def stagger(
    wanted: Sequence[Share],
    present: Sequence[Share],
    began: Mapping[str, float],
    duration: float,
    snapshot: Snapshot,
) -> Staggered:
    """The new Revision gets 1% at once and the rest over `duration`, in steps at least a second apart."""
    split, shifts, alarms = [], {}, []
    for share in wanted:
        steps = min(share.percent - 1, int(duration))
        outgoing = _outgoing(share, present, snapshot) if steps > 0 else {}
        if not outgoing:
            split.append(share)
            continue
        interval, reached = duration / steps, _reached(share, present)
        resumed = snapshot.now - interval * math.ceil((reached - 1) * steps / (share.percent - 1))
        since = began.get(share.revision, resumed)
        if resumed - since > interval + _MOST_CATCH_UP:
            since = resumed
        step = int(max(0, snapshot.now - since) / interval)
        # Never less than it has, in case a new leader's clock is behind.
        percent = max(1 + (share.percent - 1) * step // steps, reached)
        if percent >= share.percent:
            split.append(share)
            continue
        rest = weights.apportion(share.percent - percent, list(outgoing.values()))
        split += [
            replace(
                share, revision=name, percent=part, tag="", port=snapshot.revisions[name].port, outgoing=True
            )
            for name, part in zip(outgoing, rest, strict=True)
            if part
        ]
        split.append(replace(share, percent=percent))
        shifts[share.revision] = since
        alarms.append(since + (step + 1) * interval + 0.001)
    return Staggered(split, shifts, min(alarms, default=None))


def _reached(share: Share, present: Sequence[Share]) -> int:
    """The percent that this target's new Revision has so far, or the 1 that it starts with."""
    same = (s for s in present if s.latest and (s.revision, s.tag) == (share.revision, share.tag))
    return min((s.percent for s in same if s.percent), default=1)


def _outgoing(share: Share, present: Sequence[Share], snapshot: Snapshot) -> weights.Split:
    """Earlier latest Revisions that still serve. There is no reason to linger on one that is sick."""
    if not (share.latest and share.revision):
        return {}
    earlier = (s for s in present if s.latest and s.configuration == share.configuration)
    return weights.merge(
        (s.revision, s.percent)
        for s in earlier
        if s.revision != share.revision and not cannot_gain(s.revision, snapshot)
    )
