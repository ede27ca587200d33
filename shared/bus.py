"""NATS: one work queue per function, the `done` subject, and the history of recent reconciles."""

import asyncio
import itertools
import ssl
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import structlog
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from shared.errors import SetupError
from shared.kinds import Key
from shared.limits import MAX_MESSAGE_BYTES
from shared.message import FUNCTIONS, VERSION
from shared.settings import Nats

WORK_STREAM = "TURNOUT"
HISTORY_STREAM = "TURNOUT_HISTORY"
DONE = "turnout.done"
HISTORY = "turnout.history"
VERSION_HEADER = "Turnout-Version"

HISTORY_BYTES = 64 * 1024 * 1024
HISTORY_PER_RESOURCE = 20
# A frozen worker is handed messages until its request expires, so keep requests short.
PULL_SECONDS = 2.0
RETRY_SECONDS = 0.2
# The client checks a body against the server's limit, but the server counts the headers too, and hangs up.
HEADER_ROOM = 1024

# uvloop raises RuntimeError for a write to a socket that has closed before the client has noticed.
_FAILURES = (errors.Error, OSError, RuntimeError)

log = structlog.get_logger()


class BusError(Exception):
    """NATS is away, or refused."""


class Delivery(NamedTuple):
    body: bytes
    headers: dict[str, str]

    @property
    def same_version(self) -> bool:
        return self.headers.get(VERSION_HEADER) == str(VERSION)


def subject(function: str) -> str:
    return f"turnout.{function}"


def history_subject(key: Key) -> str:
    return f"{HISTORY}.{key.kind}.{key.namespace}.{key.name}"


class Bus:
    """One connection. `name` picks its inbox, the only subject that a function's user may subscribe to."""

    def __init__(self, settings: Nats, name: str, patient: bool = True) -> None:
        self._settings, self._name, self._patient = settings, name, patient
        self._client = Client()
        self._last_error = ""
        self.closed = asyncio.Event()
        self.on_reconnect: list[Callable[[], None]] = []

    async def __aenter__(self) -> Self:
        """Connect. A patient bus waits for as long as it takes, since parts start in any order."""
        settings = self._settings
        options: dict[str, Any] = {"user": settings.user or None, "password": settings.password or None}
        options["reconnect_time_wait"] = RETRY_SECONDS if self._patient else 0
        try:
            await self._client.connect(
                settings.url.split(","),
                name=self._name,
                inbox_prefix=f"_INBOX_{self._name}",
                tls=self._tls(),
                allow_reconnect=self._patient,
                max_reconnect_attempts=-1 if self._patient else 1,
                ping_interval=5,
                pending_size=16 * MAX_MESSAGE_BYTES,
                # Subjects are made here, from constants and from names that the API server has checked.
                skip_subject_validation=True,
                error_cb=self._on_error,
                reconnected_cb=self._on_reconnect,
                closed_cb=self._on_close,
                **options,
            )
        except (errors.Error, OSError, ValueError) as error:
            raise SetupError(
                f"Cannot connect to NATS (check NATS_URL): {self._last_error or error}"
            ) from error
        return self

    def _tls(self) -> ssl.SSLContext | None:
        settings = self._settings
        if not (settings.ca or settings.cert or settings.url.startswith("tls://")):
            return None
        context = ssl.create_default_context(cafile=settings.ca or None)
        if settings.cert:
            context.load_cert_chain(settings.cert, settings.key or None)
        return context

    async def __aexit__(self, *_: object) -> None:
        if self.connected:
            with suppress(*_FAILURES):
                await self._client.flush(2)
        with suppress(*_FAILURES):
            await self._client.close()

    async def _on_error(self, error: Exception) -> None:
        # A denied publish shows up only here. Reconnecting repeats one error many times a second.
        text = str(error) or type(error).__name__
        if "Authorization Violation" in text:
            text += "; check the login in NATS_URL, or --nats-user and --nats-password"
        if text != self._last_error and self._patient:
            log.warning("nats error", error=text, part=self._name)
        self._last_error = text

    async def _on_reconnect(self) -> None:
        self._last_error = ""
        log.info("reconnected to nats", part=self._name)
        for callback in self.on_reconnect:
            callback()

    async def _on_close(self) -> None:
        self.closed.set()

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    @property
    def largest(self) -> int:
        """The most bytes that a message may have, which is less on a server with a lowered `max_payload`."""
        return min(MAX_MESSAGE_BYTES, self._client.max_payload - HEADER_ROOM)

    async def publish(self, to: str, body: bytes, headers: dict[str, str]) -> None:
        """Send without waiting for the stream's receipt: the watcher re-issues whatever is lost."""
        if len(body) > self.largest:
            raise BusError(f"the message is {len(body)} bytes, over the limit of {self.largest}")
        try:
            await self._client.publish(to, body, headers={**headers, VERSION_HEADER: str(VERSION)})
        except _FAILURES as error:
            raise BusError(str(error)) from error

    async def subscribe(self, to: str, receive: Callable[[Delivery], Awaitable[None]]) -> None:
        async def deliver(msg: Msg) -> None:
            await receive(Delivery(msg.data, msg.headers or {}))

        await self._client.subscribe(to, cb=deliver)

    async def declare(self, deadline: float) -> None:
        """Make the streams and consumers, which live in memory and so vanish when NATS restarts."""
        work = api.StreamConfig(
            name=WORK_STREAM,
            subjects=[subject(function) for function in FUNCTIONS],
            retention=api.RetentionPolicy.WORK_QUEUE,
            storage=api.StorageType.MEMORY,
            max_age=deadline,
            duplicate_window=deadline,
        )
        history = api.StreamConfig(
            name=HISTORY_STREAM,
            subjects=[f"{HISTORY}.>"],
            storage=api.StorageType.MEMORY,
            max_bytes=HISTORY_BYTES,
            max_msgs_per_subject=HISTORY_PER_RESOURCE,
        )
        manager = self._client.jsm(timeout=2)
        try:
            for stream in (work, history):
                try:
                    await manager.update_stream(stream)
                except NotFoundError:
                    await manager.add_stream(stream)
            for function in FUNCTIONS:
                consumer = api.ConsumerConfig(
                    durable_name=function,
                    filter_subject=subject(function),
                    ack_policy=api.AckPolicy.EXPLICIT,
                    ack_wait=deadline,
                    max_deliver=1,
                    max_ack_pending=-1,
                    max_waiting=4096,
                )
                await manager.add_consumer(WORK_STREAM, consumer)
        except _FAILURES as error:
            raise BusError(f"cannot make the streams; is JetStream on? {error}") from error

    async def backlog(self, function: str) -> int:
        """How many messages wait for a function."""
        try:
            info = await self._client.jsm(timeout=2).consumer_info(WORK_STREAM, function)
        except _FAILURES as error:
            raise BusError(str(error)) from error
        return info.num_pending or 0

    async def history(self, key: Key) -> list[Delivery]:
        """The recent reconciles of one resource, oldest first."""
        manager, found, sequence = self._client.jsm(timeout=2), [], 1
        try:
            for _ in range(HISTORY_PER_RESOURCE):
                stored = await manager.get_msg(HISTORY_STREAM, sequence, history_subject(key), next=True)
                found.append(Delivery(stored.data or b"", stored.headers or {}))
                sequence = (stored.seq or sequence) + 1
        except NotFoundError:
            pass
        except _FAILURES as error:
            raise BusError(self._last_error or str(error)) from error
        return found

    def queue(self, function: str, slots: int, handle: Callable[[Delivery], Awaitable[None]]) -> "Queue":
        queue = Queue(self._client, function, slots, handle)
        self.on_reconnect.append(queue.reconnected)
        return queue


class Queue:
    """Pulls a function's messages, never more than it can start at once.

    It makes its own requests, because `fetch` may sit on a message while it waits to fill a batch.
    """

    def __init__(
        self, client: Client, function: str, slots: int, handle: Callable[[Delivery], Awaitable[None]]
    ) -> None:
        self._client, self._slots, self._handle = client, slots, handle
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{WORK_STREAM}.{function}"
        self._inbox = f"{client.new_inbox()}.{uuid.uuid4().hex[:8]}"
        self._replies = (f"{self._inbox}.{number}" for number in itertools.count())
        self._reply = ""
        # How many messages the standing requests may still bring, and when all of those must have run out.
        self._owed, self._overdue = 0, 0.0
        self._working: set[asyncio.Task[None]] = set()
        self._in_hand = 0
        self._unacknowledged: list[str] = []
        self._may_ask = asyncio.Event()
        self._stopping = False
        # False while the server has no such consumer, which otherwise looks like an idle queue.
        self.attached = False

    async def run(self) -> None:
        """Work until `stop`, then finish what is in hand."""
        subscription = await self._client.subscribe(f"{self._inbox}.*", cb=self._receive)
        while not self._stopping:
            self._may_ask.clear()
            if self._owed == 0:
                await self._ask()
            await self._acknowledge()
            try:
                async with asyncio.timeout(self._overdue - time.monotonic()):
                    await self._may_ask.wait()
            except TimeoutError:
                # Unless `top_up` has asked since.
                if time.monotonic() >= self._overdue:
                    self.attached, self._owed = self._owed == 0 and self._client.is_connected, 0
        if self._client.is_connected:
            with suppress(*_FAILURES):
                await asyncio.wait_for(subscription.drain(), 2)  # type: ignore[no-untyped-call]
        await asyncio.gather(*self._working)
        await self._acknowledge()

    def stop(self) -> None:
        self._stopping = True
        self._may_ask.set()

    def reconnected(self) -> None:
        self.attached, self._owed = False, 0
        self._may_ask.set()

    async def top_up(self) -> None:
        """Acknowledge what has been handled, and ask for as much again.

        Called as results are sent, this costs no write of its own. A request that is left to run out
        does so in the middle of a wave, and cuts it in two.
        """
        if self.attached and not self._stopping and 4 * self._unasked() >= self._slots:
            await self._ask()
        await self._acknowledge()

    def _unasked(self) -> int:
        return self._slots - self._in_hand - self._owed

    async def _ask(self) -> None:
        # A request for a consumer that is not made yet may get no answer, so those are kept brief.
        seconds = PULL_SECONDS if self.attached else RETRY_SECONDS
        self._overdue = time.monotonic() + 2 * seconds
        if (count := self._unasked()) > 0 and self._client.is_connected:
            if self._owed == 0:
                # So that word of a request that was given up on is not taken for word of this one.
                self._reply = next(self._replies)
            self._owed += count
            request = b'{"batch":%d,"expires":%d}' % (count, seconds * 1e9)
            with suppress(*_FAILURES):
                await self._client.publish(self._pull_subject, request, reply=self._reply)

    async def _receive(self, msg: Msg) -> None:
        headers = msg.headers or {}
        if msg.reply:
            self._in_hand += 1
            task = asyncio.create_task(self._work(msg))
            self._working.add(task)
            task.add_done_callback(self._working.discard)
            self._answered(1)
        elif headers.get("Status") in ("404", "408"):
            # A request ran out. Newer servers may say so with 404.
            unused = int(headers.get("Nats-Pending-Messages", self._owed))
            self._answered(unused if msg.subject == self._reply else 0)
        else:
            # The consumer is absent (503) or was deleted (409). `run` asks again when its wait is over.
            self.attached = False

    def _answered(self, count: int) -> None:
        self.attached, self._owed = True, max(0, self._owed - count)
        self._ask_if_due()

    async def _work(self, msg: Msg) -> None:
        try:
            await self._handle(Delivery(msg.data, msg.headers or {}))
        except Exception:
            log.exception("bug", subject=msg.subject)
        self._unacknowledged.append(msg.reply)
        self._in_hand -= 1
        self._ask_if_due()

    async def _acknowledge(self) -> None:
        """Nothing is delivered twice, so this only frees memory and may come before a result is sent."""
        replies, self._unacknowledged = self._unacknowledged, []
        with suppress(*_FAILURES):
            for reply in replies:
                await self._client.publish(reply)

    def _ask_if_due(self) -> None:
        if self._owed == 0 and self._in_hand < self._slots:
            self._may_ask.set()
