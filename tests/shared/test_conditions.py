import pytest

from shared.conditions import ConditionSet
from shared.resources.meta import Condition

SET = ConditionSet(("First", "Second"), {"Active": "Info"})
FINE = [Condition("First", "True"), Condition("Second", "True")]


def ready(reported, before=()):
    found = next(c for c in SET.settle(reported, before, 0) if c.type == "Ready")
    return found.status, found.reason


CASES = {
    "all True": (FINE, [], ("True", "")),
    "unreported is Unknown": (FINE[:1], [], ("Unknown", "")),
    "False outranks Unknown": (
        [Condition("First", "Unknown", "A"), Condition("Second", "False", "B")],
        [],
        ("False", "B"),
    ),
    "the earlier wins a tie": (
        [Condition("Second", "False", "B"), Condition("First", "False", "A")],
        [],
        ("False", "A"),
    ),
    "a non-terminal one never counts": ([*FINE, Condition("Active", "False", "NoTraffic")], [], ("True", "")),
    "a foreign one with no severity does": (FINE, [Condition("Built", "False", "Broke")], ("False", "Broke")),
    "one with a severity does not": (
        FINE,
        [Condition("Built", "False", "Broke", severity="Info")],
        ("True", ""),
    ),
    "nor does the old Ready": (FINE, [Condition("Ready", "False", "Old")], ("True", "")),
}


@pytest.mark.parametrize(("reported", "before", "want"), CASES.values(), ids=CASES)
def test_ready_is_derived(reported, before, want):
    assert ready(reported, before) == want


def test_only_a_changed_condition_gets_a_new_time():
    first = SET.settle([*FINE, Condition("Active", "True")], [], 0)
    second = SET.settle([*FINE, Condition("Active", "False", "NoTraffic")], first, 60)
    assert [(c.type, c.severity, c.last_transition_time[-6:]) for c in second] == [
        ("Active", "Info", "01:00Z"),
        ("First", "", "00:00Z"),
        ("Ready", "", "00:00Z"),
        ("Second", "", "00:00Z"),
    ]


def test_a_non_terminal_condition_goes_when_it_is_not_reported():
    first = SET.settle([*FINE, Condition("Active", "True")], [], 0)
    assert [c.type for c in SET.settle(FINE, first, 0)] == ["First", "Ready", "Second"]
