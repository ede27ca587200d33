"""What the watcher tells of each reconcile: its root span, a log line, metrics and a record."""

import msgspec
import structlog
from msgspec import Raw
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind

from functions.watcher.scheduler import RECHECK, RESYNC, Flight
from shared import metrics, tracing
from shared.masking import masked
from shared.message import VERSION, WATCHER, Done, Record

log = structlog.get_logger()


def _trigger(flight: Flight) -> str:
    trigger = flight.ticket.trigger
    return trigger if isinstance(trigger, str) else f"{trigger} changed"


def begin(flight: Flight) -> Span:
    message = flight.message
    attributes = tracing.about(message.key, message.generation)
    attributes["turnout.trigger"] = _trigger(flight)
    return tracing.tracer.start_span(WATCHER, Context(), SpanKind.PRODUCER, attributes)


def end(flight: Flight, done: Done, span: Span, now: float) -> bytes | None:
    """Returns the record to keep, unless the reconcile was routine and found nothing to do."""
    key, trace_id, error = flight.message.key, tracing.trace_id(span), done.journal.error
    if done.outcome == "late" and not done.journal.hops:
        error = done.journal.error = "no function reported back in time; are they all running?"
    span.set_attributes({"turnout.outcome": done.outcome, **tracing.decided(done.decision)})
    if error:
        tracing.mark_failed(span, done.outcome, error)
    span.end()

    metrics.RECONCILES.labels(key.kind, done.outcome).inc()
    if done.outcome == "written":
        metrics.APPLIED.labels(key.kind).observe(now - flight.ticket.since)
    trigger = _trigger(flight)
    details = {name: value for name, value in (("held", done.decision.held), ("error", error)) if value}
    emit = log.warning if error else log.info if done.outcome == "written" else log.debug
    emit("reconciled", resource=str(key), outcome=done.outcome, trigger=trigger, trace_id=trace_id, **details)

    if done.outcome == "unchanged" and trigger in (RESYNC, RECHECK):
        return None
    snapshot = Raw(masked(bytes(flight.message.snapshot)))
    record = Record(VERSION, trigger, trace_id, flight.ticket.since, flight.issued, now, done, snapshot)
    return msgspec.json.encode(record)
