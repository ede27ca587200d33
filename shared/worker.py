"""The loop that every function runs in: take a message, handle it, pass it on."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from typing import TypeVar, get_args

import msgspec
import structlog
from msgspec import Struct
from opentelemetry.trace import Span, SpanKind, get_current_span

from shared import metrics, tracing
from shared.bus import DONE, Bus, BusError, Delivery, subject
from shared.limits import MAX_MESSAGE_BYTES
from shared.masking import scrubbed
from shared.message import Done, Handler, Hop, Message, Next, Outcome, earlier
from shared.waves import Waves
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


class Handled(Struct):
    """A message that its function is through with, and what is to be sent for it."""

    message: Message
    headers: dict[str, str]
    hop: Hop
    to: str
    body: bytes
    outcome: str
    # Whether it was this function that made the plan, or met the error.
    decided: bool
    failed: bool


class Worker:
    def __init__(self, function: str, handle: Handler, bus: Bus, api: Api, concurrency: int) -> None:
        self._function, self._handle, self._bus, self._api = function, handle, bus, api
        self._queue = bus.queue(function, concurrency, self._take)
        self._waves, self._unfinished = Waves[Handled](), 0
        outcomes = ("forwarded", *get_args(Outcome))
        self._handled = {outcome: metrics.HANDLED.labels(function, outcome) for outcome in outcomes}
        self._seconds = metrics.HANDLING.labels(function)
        start_counting_drops(function)

    async def run(self) -> None:
        log.info("started", part=self._function)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run()).add_done_callback(lambda _: self._waves.close())
            async for wave in self._waves:
                try:
                    await self._pass_on(wave)
                except Exception:
                    log.exception("bug", part=self._function)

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
        undecided, earlier_error = message.plan is None, message.journal.error
        result = await self._run(message, delivery) if started < message.deadline else message.done("late")
        message.journal.hops.append(hop := Hop(self._function, started, time.time()))
        to, body, outcome = self._packed(result)
        decided, failed = undecided and message.plan is not None, message.journal.error != earlier_error
        handled = Handled(message, delivery.headers, hop, to, body, outcome, decided, failed)
        self._waves.add(handled, self._unfinished)

    async def _run(self, message: Message, delivery: Delivery) -> Next | Done:
        self._unfinished += 1
        try:
            return await self._handle(message, self._api, time.time)
        except Exception as error:
            # An exception may quote the value that it choked on.
            details = scrubbed(traceback.format_exc(), msgspec.json.decode(message.snapshot))
            log.error("bug", exception=details, **self._about(message, delivery.headers))
            message.journal.error = f"{self._function} raised {type(error).__name__}; see its log"
            return message.done("failed")
        finally:
            self._unfinished -= 1

    def _packed(self, result: Next | Done) -> tuple[str, bytes, str]:
        """The subject, the body and the outcome."""
        if isinstance(result, Done):
            return DONE, msgspec.json.encode(result), result.outcome
        body = msgspec.json.encode(result.message)
        if len(body) > self._bus.largest:
            drop(self._function, "oversized", f"{len(body)} bytes for {result.message.key}")
            return self._packed(result.message.outgrown(self._function, len(body)))
        return subject(result.function), body, "forwarded"

    async def _pass_on(self, wave: list[Handled]) -> None:
        """Each step is taken for the whole wave before the next, so that the processor's caches stay warm."""
        spans = [self._span(handled) for handled in wave]
        contexts = [tracing.headers_for(span) for span in spans]
        for handled, headers in zip(wave, contexts, strict=True):
            try:
                await self._bus.publish(handled.to, handled.body, headers)
            except BusError as error:
                drop(self._function, "unsent", str(error))
        await self._queue.top_up()
        for handled, span in zip(wave, spans, strict=True):
            span.end(int(handled.hop.ended * 1e9))
            self._handled[handled.outcome].inc()
            self._seconds.observe(handled.hop.ended - handled.hop.started)
            if log.is_enabled_for(logging.DEBUG):
                log.debug(handled.outcome, **self._about(handled.message, handled.headers))

    def _span(self, handled: Handled) -> Span:
        message, journal = handled.message, handled.message.journal
        attributes = tracing.about(message.key, message.generation)
        if handled.decided:
            attributes |= tracing.decided(earlier(message.plan).decision)
        span = tracing.tracer.start_span(
            self._function,
            tracing.parent_in(handled.headers),
            SpanKind.CONSUMER,
            attributes,
            start_time=int(handled.hop.started * 1e9),
        )
        if handled.failed:
            kind = journal.setback if journal.setback and not journal.outgrown else "failed"
            tracing.mark_failed(span, kind, journal.error)
        return span

    def _about(self, message: Message, headers: dict[str, str]) -> dict[str, str]:
        trace_id = tracing.trace_id(get_current_span(tracing.parent_in(headers)))
        return {"part": self._function, "resource": str(message.key), "trace_id": trace_id}
