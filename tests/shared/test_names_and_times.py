import pytest

from shared.names import child_name, is_dns_label
from shared.times import parse_duration, parse_time


def test_child_names_match_knatives():
    assert child_name("app", "-00001") == "app-00001"
    assert child_name("a" * 60, "-00001") == "a" * 25 + "cc7ed669cf88f201c3297c6a91e1d18d-00001"


@pytest.mark.parametrize("text", ["", "1a", "a-", "A", "a.b", "a\n", "a" * 64])
def test_what_is_not_a_dns_label(text):
    assert not is_dns_label(text)


DURATIONS = {
    "0": 0,
    "30s": 30,
    "1h30m": 5400,
    "1.5h": 5400,
    "500ms": 0.5,
    "1d": None,
    "-5s": None,
    "5": None,
    "": None,
}


@pytest.mark.parametrize(("text", "seconds"), DURATIONS.items())
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


TIMES = {
    "1970-01-01T00:01:00Z": 60,
    "1970-01-01T01:00:00+01:00": 0,
    "1970-01-01T00:01:00": None,
    "soon": None,
}


@pytest.mark.parametrize(("text", "seconds"), TIMES.items())
def test_times(text, seconds):
    assert parse_time(text) == seconds
