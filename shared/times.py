"""Times as Kubernetes writes them, and durations as Go does."""

import re
from datetime import UTC, datetime

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})(ns|us|µs|ms|s|m|h)"


def timestamp(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def parse_time(text: str) -> float | None:
    """Seconds since the epoch, or None if this is not an RFC 3339 time."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def parse_duration(text: str) -> float | None:
    """Seconds, from `1h30m` or `500ms`, or None if this is not a Go duration of 0 or more."""
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,7}}", text, re.ASCII):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
