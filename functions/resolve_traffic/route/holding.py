"""Whether a Route may move from the split that it has to the one that it wants."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from functions.resolve_traffic.route.targets import Resolved, cannot_gain
from shared import weights
from shared.names import host_label
from shared.plans.route import Finding
from shared.resources.istio import VirtualService, destinations
from shared.snapshot import Snapshot
from shared.stamps import Share

# By tag ("" is the main host): the share of that host's requests that each Revision gets.
Exposure = dict[str, weights.Split]


def exposure(split: Sequence[Share]) -> Exposure:
    found = {"": weights.merge([(share.revision, share.percent) for share in split if share.revision])}
    for share in split:
        if share.tag and share.revision:
            found[share.tag] = {share.revision: 100}
    return found


def exposure_in(service: VirtualService, route: str, tags: Iterable[str]) -> Exposure:
    """What the VirtualService really does, whoever wrote it."""
    rules = {rule.get("name"): destinations(rule) for rule in service.spec.get("http", [])}
    return {
        tag: weights.merge(
            (to.get("host", "").partition(".")[0], w) for to, w in rules.get(host_label(route, tag), [])
        )
        for tag in tags
    }


def unfit_gainer(before: Exposure, after: Exposure, snapshot: Snapshot) -> Finding | None:
    gainers = {name for tag, split in after.items() for name in weights.gaining(before.get(tag, {}), split)}
    return next(filter(None, (cannot_gain(name, snapshot) for name in sorted(gainers))), None)


def _early(wanted: Sequence[Share], present: Sequence[Share], snapshot: Snapshot) -> Finding | None:
    """A Service's template and traffic come in two writes. In between, a canary would get the old share."""
    if not snapshot.awaits_traffic:
        return None
    serving = [share for share in present if share.percent]
    if any(share.latest and cannot_gain(share.revision, snapshot) for share in serving):
        return None
    for share in wanted:
        if share.latest and share.percent and all(share.revision != old.revision for old in serving):
            message = f'Revision "{share.revision}" waits for the traffic that its Service now asks for.'
            return Finding("outdated", message, share.revision)
    return None


def redistributed(targets: Sequence[Resolved]) -> list[Resolved]:
    """Absent targets' shares go to the rest in proportion, if the rest have any."""
    shares = weights.apportion(100, [0 if target.absent else target.share.percent for target in targets])
    if not any(shares):
        return list(targets)
    return [
        Resolved(replace(t.share, percent=percent, revision="" if t.absent else t.share.revision), t.finding)
        for t, percent in zip(targets, shares, strict=True)
    ]


def reason_to_hold(
    targets: Sequence[Resolved], wanted: Sequence[Share], present: Sequence[Share], snapshot: Snapshot
) -> Finding | None:
    for target in targets:
        share, finding = target
        routes_nowhere = not share.revision and (share.percent or (share.tag and not target.absent))
        if finding and (routes_nowhere or finding.cause == "revision-not-owned"):
            return finding
    before, after = exposure(present), exposure(wanted)
    if finding := unfit_gainer(before, after, snapshot) or _early(wanted, present, snapshot):
        return finding
    # An absent Revision that keeps its share holds the rest, unless the edit moves traffic off one.
    absent = {target.share.revision: target.finding for target in targets if target.absent}
    losers = weights.gaining(after[""], before[""])
    if any(cannot_gain(name, snapshot) for name in losers):
        return None
    return next((finding for name, finding in absent.items() if name in after[""]), None)
