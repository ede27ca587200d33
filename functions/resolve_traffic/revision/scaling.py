"""What a Revision's annotations and spec ask of its size, and which of their requests go unmet."""

import itertools
import re
from collections.abc import Iterator, Mapping

from shared.plans.knative import PROBES, Autoscaling
from shared.resources.knative import PROGRESS_DEADLINE, Revision
from shared.resources.meta import Json
from shared.templates import part
from shared.times import parse_duration

PREFIX = "autoscaling.knative.dev/"
# Knative takes both spellings.
COUNTS = {"min-scale": "minScale", "max-scale": "maxScale", "initial-scale": "initialScale"}
# Knative has no upper bound by default, but a HorizontalPodAutoscaler needs one.
DEFAULT_MAX_SCALE = 1000
DEFAULT_CPU_PERCENT = 70
DEFAULT_PROGRESS_DEADLINE = 600

# With Knative's defaults.
_UNENFORCED = {
    "containerConcurrency": 0,
    "timeoutSeconds": 300,
    "responseStartTimeoutSeconds": 300,
    "idleTimeoutSeconds": 0,
}


def count(annotations: Mapping[str, str], name: str) -> int | None:
    """0 if it is not set, and None if it is not a count."""
    text = annotations.get(PREFIX + name, annotations.get(PREFIX + COUNTS.get(name, name), "0"))
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 9 else None


def progress_deadline(annotations: Mapping[str, str]) -> int | None:
    """How many seconds its pods get to become ready, or None if the annotation makes no sense."""
    seconds = parse_duration(annotations.get(PROGRESS_DEADLINE) or "0")
    if seconds is None or seconds % 1 or seconds >= 2**31:
        return None
    return int(seconds) or DEFAULT_PROGRESS_DEADLINE


def initial_scale(revision: Revision) -> int:
    annotations = revision.metadata.annotations
    wanted = max(1, count(annotations, "min-scale") or 0, count(annotations, "initial-scale") or 0)
    return min(wanted, count(annotations, "max-scale") or wanted)


def autoscaling(revision: Revision) -> Autoscaling | None:
    """Utilization is measured against requests, so every container needs one. A limit implies it."""
    if not all(_asks_for_cpu(container) for container in revision.spec["containers"]):
        return None
    annotations = revision.metadata.annotations
    least = max(1, count(annotations, "min-scale") or 0)
    most = count(annotations, "max-scale") or max(DEFAULT_MAX_SCALE, least)
    return Autoscaling(least, most, _cpu_target(annotations) or DEFAULT_CPU_PERCENT)


def _asks_for_cpu(container: Json) -> bool:
    amounts = {**part(container, "resources", "limits"), **part(container, "resources", "requests")}
    return bool(re.match(r"[+0.]*[1-9]", str(amounts.get("cpu"))))


def _cpu_target(annotations: Mapping[str, str]) -> int | None:
    return count(annotations, "target") if annotations.get(PREFIX + "metric") == "cpu" else None


def ignored(revision: Revision) -> Iterator[str]:
    """The settings that need Knative's queue-proxy, activator or autoscaler."""
    for field, default in _UNENFORCED.items():
        if revision.spec.get(field, default) not in (default, 0):
            yield f"spec.{field}"
    for index, container in enumerate(revision.spec["containers"]):
        for probe, handler in itertools.product(PROBES, ("httpGet", "tcpSocket")):
            if part(container, probe, handler).get("host"):
                yield f"spec.containers[{index}].{probe}.{handler}.host"
    annotations = revision.metadata.annotations
    honoured = {*COUNTS, *COUNTS.values(), *(["target"] if _cpu_target(annotations) else [])}
    harmless = {("metric", "cpu"), ("class", "hpa.autoscaling.knative.dev")}
    for key, value in sorted(annotations.items()):
        name = key.removeprefix(PREFIX)
        unmet = name not in honoured and (name, value) not in harmless
        starts_at_zero = name in ("initial-scale", "initialScale") and value == "0"
        if key.startswith((PREFIX, "queue.sidecar.serving.knative.dev/")) and (unmet or starts_at_zero):
            yield key
