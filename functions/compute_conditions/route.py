"""A Route's status."""

from collections.abc import Sequence

from msgspec.structs import replace

from functions.compute_conditions.knative import INVALID, report
from shared.conditions import FALSE, TRUE, UNKNOWN
from shared.family import living_revision
from shared.message import ERROR_SLOT, Statuses
from shared.names import host_label
from shared.plans.route import Cause, Finding, RoutePlan
from shared.resources.knative import NOT_FOUND, Address, Route, StatusTarget
from shared.resources.meta import Condition
from shared.snapshot import Snapshot
from shared.stamps import Host, Share

_ASSIGNED, _INGRESS = "AllTrafficAssigned", "IngressReady"
_MEANING: dict[Cause, tuple[str, str, str]] = {
    "invalid": (_ASSIGNED, FALSE, INVALID),
    "invalid-host": (_ASSIGNED, FALSE, "ErrorConfig"),
    "configuration-missing": (_ASSIGNED, FALSE, "ConfigurationMissing"),
    "configuration-failed": (_ASSIGNED, FALSE, "RevisionMissing"),
    "configuration-waiting": (_ASSIGNED, UNKNOWN, "RevisionMissing"),
    "revision-missing": (_ASSIGNED, FALSE, "RevisionMissing"),
    "revision-not-owned": (_ASSIGNED, FALSE, "RevisionNotOwned"),
    "revision-failed": (_ASSIGNED, FALSE, "RevisionMissing"),
    "revision-waiting": (_ASSIGNED, UNKNOWN, "RevisionMissing"),
    "outdated": (_ASSIGNED, UNKNOWN, "OutOfDate"),
    "host-taken": (_INGRESS, FALSE, "NotOwned"),
    "gateway-missing": (_INGRESS, FALSE, "GatewayMissing"),
    "edited": (_INGRESS, FALSE, "EditedByHand"),
    "hands-off": (_INGRESS, UNKNOWN, "HandsOff"),
    "shifting": (_INGRESS, UNKNOWN, "RolloutInProgress"),
}
_NO_TLS = Condition("CertificateProvisioned", TRUE, "TLSNotEnabled", "external-domain-tls is not enabled")
_NOT_CONFIGURED = Condition(_INGRESS, UNKNOWN, "IngressNotConfigured", "No split has been written yet.")
_HANDS_OFF = Condition(
    "HandsOff", TRUE, "Annotated", "turnout leaves the VirtualService's routes as they are."
)
_WRITE_FAILED = Condition(
    _INGRESS, FALSE, "ReconcileIngressFailed", f"Ingress reconciliation failed: {ERROR_SLOT}"
)


def statuses(route: Route, plan: RoutePlan, snapshot: Snapshot) -> Statuses:
    stamp, hosts = plan.stamp, {host.tag: host for host in plan.stamp.hosts}
    ingress = _worst(_INGRESS, plan.findings) or (Condition(_INGRESS, TRUE) if hosts else _NOT_CONFIGURED)
    reported = [_worst(_ASSIGNED, plan.findings) or Condition(_ASSIGNED, TRUE), _NO_TLS]
    reported += [*_dropped(plan), *([_HANDS_OFF] if stamp.hands_off else [])]
    applied = replace(
        route.status,
        url=plan.url,
        address=Address(snapshot.policy.url(route.name, route.metadata.namespace, public=False))
        if "" in hosts
        else None,
        traffic=[_entry(share, hosts.get(share.tag), snapshot) for share in stamp.split],
    )
    return Statuses(
        report(route, applied, [*reported, ingress], snapshot),
        report(route, route.status, [*reported, _WRITE_FAILED], snapshot),
    )


def _worst(type: str, findings: Sequence[Finding]) -> Condition | None:
    """As upstream picks: the last that is False, or else the first that is Unknown."""
    found = [Condition(*_MEANING[f.cause], f.message) for f in findings if _MEANING[f.cause][0] == type]
    return next((c for c in reversed(found) if c.status == FALSE), found[0] if found else None)


def _dropped(plan: RoutePlan) -> list[Condition]:
    missing = {
        (f.cause, f.name): f
        for f in plan.findings
        if f.cause in ("revision-missing", "configuration-missing")
    }
    if not missing:
        return []
    parts = [
        f"{cause.partition('-')[0].title()} '{name}' referenced in traffic not found"
        for cause, name in missing
    ]
    if failing := sum(s.percent for s in plan.stamp.split if ("revision-missing", s.revision) in missing):
        parts.append(f"{failing}% of requests are failing")
    reason = (
        "RevisionMissing"
        if any(cause == "revision-missing" for cause, _ in missing)
        else "ConfigurationMissing"
    )
    return [Condition("TrafficDropped", TRUE, reason, "; ".join(parts))]


def _entry(share: Share, host: Host | None, snapshot: Snapshot) -> StatusTarget:
    entry = StatusTarget(share.tag, share.revision, latest_revision=share.latest, percent=share.percent)
    if living_revision(share.revision, snapshot) is None:
        entry.revision_name, entry.percent = NOT_FOUND, 0
    if share.tag and host:
        entry.url = snapshot.policy.url(
            host_label(snapshot.key.name, share.tag), snapshot.key.namespace, host.public
        )
    return entry
