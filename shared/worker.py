"""The loop that every function runs in: take a message, handle it, pass it on."""

import logging
import time
import traceback
from collections.abc import Callable
from typing import TypeVar, get_args

import msgspec
import structlog
from opentelemetry.trace import Span, SpanKind

from shared import metrics, tracing
from shared.bus import DONE, Bus, BusError, Delivery, subject
from shared.limits import MAX_MESSAGE_BYTES
from shared.masking import scrubbed
from shared.message import Done, Handler, Hop, Message, Next, Outcome
from shared.writes import Api

log = structlog.get_logger()

_decode = msgspec.json.Decoder(Message).decode

T = TypeVar("T")


def read(delivery: Delivery, decode: Callable[[bytes], T], part: str) -> T | None:
    """Decode a message or drop it. That needs no answer: the watcher re-issues it after its deadline."""
    if len(delivery.body) > MAX_MESSAGE_BYTES:
        drop(part, "oversized", f"{len(delivery.body)} bytes")
    elif not delivery.same_version:
        drop(part, "version", "another release of turnout sent it")
    else:
        try:
            return decode(delivery.body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            drop(part, "malformed", str(error))
    return None


def start_counting_drops(part: str) -> None:
    """A counter that first appears at 1 shows no increase."""
    for reason in ("malformed", "oversized", "version", "unsent"):
        metrics.DROPPED.labels(part, reason)


def drop(part: str, reason: str, detail: str) -> None:
    metrics.DROPPED.labels(part, reason).inc()
    log.warning("dropped a message", part=part, reason=reason, detail=detail)


class Worker:
    def __init__(self, function: str, handle: Handler, bus: Bus, api: Api, concurrency: int) -> None:
        self._function, self._handle, self._bus, self._api = function, handle, bus, api
        self._queue = bus.queue(function, concurrency, self._take)
        outcomes = ("forwarded", *get_args(Outcome))
        self._handled = {outcome: metrics.HANDLED.labels(function, outcome) for outcome in outcomes}
        self._seconds = metrics.HANDLING.labels(function)
        start_counting_drops(function)

    async def run(self) -> None:
        log.info("started", part=self._function)
        await self._queue.run()

    def stop(self) -> None:
        self._queue.stop()

    def unready(self) -> str:
        if not self._bus.connected:
            return "not connected to NATS"
        return "" if self._queue.attached else "its queue does not answer; the watcher makes it"

    async def _take(self, delivery: Delivery) -> None:
        started = time.time()
        if (message := read(delivery, _decode, self._function)) is None:
            return
        span = tracing.tracer.start_span(
            self._function,
            tracing.parent_in(delivery.headers),
            SpanKind.CONSUMER,
            tracing.about(message.key, message.generation),
        )
        undecided = message.plan is None
        result = await self._run(message, span) if started < message.deadline else message.done("late")
        ended = time.time()
        message.journal.hops.append(Hop(self._function, started, ended))
        outcome = await self._send(result, message, span)
        self._handled[outcome].inc()
        self._seconds.observe(ended - started)
        if undecided and message.plan:
            span.set_attributes(tracing.decided(message.plan.decision))
        span.end()

    async def _run(self, message: Message, span: Span) -> Next | Done:
        earlier_error = message.journal.error
        try:
            result = await self._handle(message, self._api, time.time)
        except Exception as error:
            # An exception may quote the value that it choked on.
            details = scrubbed(traceback.format_exc(), msgspec.json.decode(message.snapshot))
            log.error("bug", exception=details, **self._about(message, span))
            message.journal.error = f"{self._function} raised {type(error).__name__}; see its log"
            result = message.done("failed")
        if message.journal.error != earlier_error:
            tracing.mark_failed(span, message.journal.setback or "failed", message.journal.error)
        return result

    async def _send(self, result: Next | Done, message: Message, span: Span) -> str:
        if isinstance(result, Next):
            body = msgspec.json.encode(result.message)
            if len(body) > self._bus.largest:
                drop(self._function, "oversized", f"{len(body)} bytes for {message.key}")
                done = message.outgrown(self._function, len(body))
                tracing.mark_failed(span, done.outcome, done.journal.error)
                return await self._send(done, message, span)
            to, outcome = subject(result.function), "forwarded"
        else:
            to, outcome, body = DONE, result.outcome, msgspec.json.encode(result)
        try:
            await self._bus.publish(to, body, tracing.headers_for(span))
        except BusError as error:
            drop(self._function, "unsent", str(error))
        if log.is_enabled_for(logging.DEBUG):
            log.debug(outcome, **self._about(message, span))
        return outcome

    def _about(self, message: Message, span: Span) -> dict[str, str]:
        return {"part": self._function, "resource": str(message.key), "trace_id": tracing.trace_id(span)}
