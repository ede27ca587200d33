"""A Route's plan: the new split if every Revision that gains can answer, and otherwise the one it has."""

from collections.abc import Sequence
from typing import NamedTuple

from functions.resolve_traffic.route import gradual, holding, hosts, recovery, targets, validation
from functions.resolve_traffic.route.holding import Exposure
from shared import weights
from shared.family import living_revision, virtual_service_of
from shared.names import is_dns_label
from shared.plans.base import Decision
from shared.plans.route import Finding, RoutePlan
from shared.resources.istio import VirtualService
from shared.resources.knative import ON_MISSING, Route
from shared.snapshot import Snapshot
from shared.stamps import Host, RouteStamp, Share, stamp_of
from shared.weights import Split

_HANDS_OFF = Finding("hands-off", "The annotation turnout.dev/hands-off is set, so routing is left as it is.")
_SHIFTING = Finding("shifting", "A gradual rollout of the latest revision(s) is in progress.")


class _Wish(NamedTuple):
    """What the spec asks for in the end, the step towards it that is due, and what stands in the way."""

    final: list[Share]
    due: gradual.Staggered
    findings: list[Finding]
    hold: Finding | None


def plan(route: Route, snapshot: Snapshot) -> RoutePlan:
    service = virtual_service_of(route, snapshot)
    old = stamp_of(service, snapshot.key, RouteStamp) or recovery.stamp_from_status(route, snapshot)
    wish = _wish(route, old, snapshot)
    tags = {"", *(share.tag for share in (*old.split, *wish.final))} if is_dns_label(route.name) else set()
    private = hosts.labelled_private(tags, old.private, route, snapshot)
    admitted, refusals = hosts.admit(tags, old.hosts, private, route, snapshot)

    hold = wish.hold or (refusals[0] if "" not in admitted else None)
    split = old.split if hold else wish.due.split
    before, after = holding.exposure(old.split), holding.exposure(split)
    served = _serving(admitted, after, old.hosts, snapshot)
    frozen = _HANDS_OFF if route.hands_off else _unsafe_to_restore(service, after, served, snapshot)
    if frozen:
        # Hands-off is a reason to be unready only while it keeps something from being written.
        if frozen is not _HANDS_OFF or service is None or (split, served) != (old.split, old.hosts):
            hold, refusals = hold or frozen, [*refusals, frozen]
        split, after = old.split, before
        served = old.hosts if frozen is _HANDS_OFF else _closed(old.hosts, admitted)

    stamp = RouteStamp(route.metadata.namespace, route.name, route.metadata.generation, route.hands_off)
    stamp.split, stamp.hosts, stamp.private = split, served, private
    stamp.previous = _previous(old.previous, before[""], after[""])
    stamp.shifts = old.shifts if hold else wish.due.shifts
    stamp.waiting_for = sorted({share.revision for share in wish.final}) if hold else []
    findings = [*_routed_to_nothing(after, snapshot), *wish.findings, *refusals]
    findings += hosts.missing_gateways(served, snapshot)
    spare = hosts.spare_placeholders(route, split, snapshot) if served and not frozen else []
    return RoutePlan(
        stamp,
        [*findings, _SHIFTING] if stamp.shifts else findings,
        leave_routes=frozen is not None,
        url=_url(route, [*served, *admitted.values()], snapshot),
        spare=spare,
        recheck=bool(spare),
        decision=_decision(before[""], after[""], wish, hold),
        again_at=None if hold else wish.due.next_step_at,
    )


def _wish(route: Route, old: RouteStamp, snapshot: Snapshot) -> _Wish:
    if problem := validation.first_problem(route, route.spec.traffic):
        return _Wish([], gradual.Staggered([], {}, None), [problem], problem)
    resolved = [targets.resolve(target, route, snapshot) for target in route.spec.traffic]
    if route.metadata.annotations.get(ON_MISSING) == "redistribute":
        resolved = holding.redistributed(resolved)
    final = [target.share for target in resolved]
    # A deleted Revision that is still routed to keeps its port, so that its rule stays as it is.
    ports = {share.revision: share.port for share in old.split if share.revision not in snapshot.revisions}
    for share in final:
        share.port = ports.get(share.revision, share.port)
    due = gradual.stagger(final, old.split, old.shifts, validation.rollout_duration(route) or 0, snapshot)
    hold = holding.reason_to_hold(resolved, due.split, old.split, snapshot)
    findings = [target.finding for target in resolved if target.finding]
    if hold and hold not in findings:
        findings.append(hold)
    return _Wish(final, due, findings, hold)


def _serving(
    admitted: dict[str, Host], routed: Exposure, entered: Sequence[Host], snapshot: Snapshot
) -> list[Host]:
    """The hosts that have somewhere to go. A tag's joins those that have `entered` once it can answer."""
    known = {"", *(host.tag for host in entered)}

    def may_join(tag: str) -> bool:
        return not entered or tag in known or not any(targets.cannot_gain(n, snapshot) for n in routed[tag])

    return [host for tag, host in admitted.items() if routed.get(tag) and may_join(tag)]


def _closed(entered: Sequence[Host], admitted: dict[str, Host]) -> list[Host]:
    """The same hosts, public only where they still may be."""
    return [Host(host.tag, host.public and admitted.get(host.tag) == host) for host in entered]


def _unsafe_to_restore(
    service: VirtualService | None, wanted: Exposure, served: Sequence[Host], snapshot: Snapshot
) -> Finding | None:
    """Someone edited the routes, and putting them back would send traffic where it cannot be answered."""
    if service is None:
        return None
    actual = holding.exposure_in(service, snapshot.key.name, wanted)
    unfit = holding.unfit_gainer(actual, {host.tag: wanted[host.tag] for host in served}, snapshot)
    return unfit and Finding("edited", f"The VirtualService was edited, and is not put back: {unfit.message}")


def _routed_to_nothing(routed: Exposure, snapshot: Snapshot) -> list[Finding]:
    names = {name for shares in routed.values() for name in shares}
    gone = sorted(name for name in names if living_revision(name, snapshot) is None)
    return [finding for name in gone if (finding := targets.unreadiness(name, snapshot))]


def _previous(previous: str, before: Split, after: Split) -> str:
    """The last Revision that led before the one that leads now. A canary in between changes nothing."""
    if before.keys() == after.keys():
        return previous
    if len(before) == 1 or not previous or list(after) == [previous]:
        others = [name for name in before if list(after) != [name]]
        return max(others, key=before.__getitem__, default="")
    return previous


def _url(route: Route, candidates: Sequence[Host], snapshot: Snapshot) -> str:
    policy, main = snapshot.policy, next((host for host in candidates if not host.tag), None)
    if main is None:
        return ""
    return policy.url(route.name, route.metadata.namespace, main.public)


def _decision(before: Split, after: Split, wish: _Wish, hold: Finding | None) -> Decision:
    wanted = weights.merge((s.revision or f"the latest of {s.configuration}", s.percent) for s in wish.final)
    decision = Decision(before, after, wanted)
    if hold:
        decision.held = hold.message
        waiting = hold.cause.endswith("-waiting")
        decision.next = (
            "Traffic moves the moment that it is ready." if waiting else "Nothing moves until that is fixed."
        )
    elif wish.due.shifts:
        decision.next = "The gradual rollout takes its next step."
    return decision
