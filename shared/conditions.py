"""The condition algebra: each kind declares its conditions once, and Ready is derived from them."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from shared.limits import MAX_TEXT
from shared.resources.meta import Condition
from shared.times import timestamp

TRUE, FALSE, UNKNOWN = "True", "False", "Unknown"


class ConditionSet(Struct, frozen=True):
    """`terminal` decide Ready, the earlier on a tie. `severities` names those that never move it."""

    terminal: tuple[str, ...]
    severities: Mapping[str, str] = {}

    def settle(
        self, reported: Iterable[Condition], before: Sequence[Condition], now: float
    ) -> list[Condition]:
        """The whole list for a status: what was reported, other controllers' conditions, and Ready."""
        found = {name: Condition(name, UNKNOWN) for name in self.terminal}
        for c in reported:
            found[c.type] = replace(c, severity=self.severities.get(c.type, ""))
        declared = {*found, *self.severities, "Ready"}
        foreign = [c for c in before if c.type not in declared]
        # Whoever adds a condition with no severity, such as a build's, gets a say in Ready.
        found["Ready"] = _ready([c for c in [*found.values(), *foreign] if not c.severity])
        earlier = {c.type: c for c in before}
        own = [_timed(c, earlier.get(c.type), now) for c in found.values()]
        return sorted([*own, *foreign], key=attrgetter("type"))


def _ready(terminal: Sequence[Condition]) -> Condition:
    for c in terminal:
        if c.status == FALSE:
            return Condition("Ready", FALSE, c.reason or c.type, c.message)
    for c in terminal:
        if c.status != TRUE:
            return Condition("Ready", UNKNOWN, c.reason, c.message)
    return Condition("Ready", TRUE)


def _timed(new: Condition, old: Condition | None, now: float) -> Condition:
    new = replace(new, message=clip(new.message))
    return old if old and same(old, new) else replace(new, last_transition_time=timestamp(now))


def timed_for_argo(new: Condition, old: Condition | None, now: float, refresh: bool = False) -> Condition:
    """Argo keeps two times: of the last change of status, and of the last change of reason or `refresh`."""
    stamp, same_status = timestamp(now), old is not None and old.status == new.status
    transition = old.last_transition_time if old and same_status else ""
    update = old.last_update_time if old and same_status and old.reason == new.reason and not refresh else ""
    return replace(
        new,
        message=clip(new.message),
        last_transition_time=transition or stamp,
        last_update_time=update or stamp,
    )


def same(a: Condition, b: Condition) -> bool:
    """Whether two conditions say the same thing, whenever they said it."""
    return (a.type, a.status, a.reason, a.message, a.severity) == (
        b.type,
        b.status,
        b.reason,
        b.message,
        b.severity,
    )


def clip(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 3] + "..."


ROUTE_CONDITIONS = ConditionSet(
    ("AllTrafficAssigned", "IngressReady", "CertificateProvisioned"),
    {"TrafficDropped": "Warning", "HandsOff": "Warning"},
)
REVISION_CONDITIONS = ConditionSet(
    ("ResourcesAvailable", "ContainerHealthy"),
    {"Active": "Info", "NotAutoscaled": "Warning", "FieldsIgnored": "Warning", "WriteFailed": "Warning"},
)
CONFIGURATION_CONDITIONS = ConditionSet(("Ready",))
SERVICE_CONDITIONS = ConditionSet(("ConfigurationsReady", "RoutesReady"), ROUTE_CONDITIONS.severities)
