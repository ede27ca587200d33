"""What every plan has."""

from msgspec import Struct, field

from shared.weights import Split


class Decision(Struct, omit_defaults=True):
    """A plan as people read it, in spans, logs and `turnout explain`."""

    before: Split = {}
    after: Split = {}
    wanted: Split = {}
    held: str = ""
    next: str = ""


class BasePlan(Struct, tag=True, omit_defaults=True, kw_only=True):
    decision: Decision = field(default_factory=Decision)
    # When to look again even if nothing changes.
    again_at: float | None = None
    # Whether this pass's own writes, whose echo wakes nobody, call for another.
    recheck: bool = False


class Refusal(BasePlan):
    """Touch nothing, and say why in status."""

    message: str
