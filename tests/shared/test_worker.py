"""The worker loop on a real nats-server, around a function of the test's own."""

import asyncio
import time

import msgspec
import nats
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from infra.local.servers import Nats
from shared import settings, tracing, waves
from shared.bus import DONE, VERSION_HEADER, Bus, subject
from shared.kinds import Key
from shared.limits import MAX_MESSAGE_BYTES
from shared.message import COMPUTE_CONDITIONS, VERSION, Done, Message, Next
from shared.message import RESOLVE_TRAFFIC as FUNCTION
from shared.worker import Worker
from tests.waiting import until

SLOTS = waves.FEW + 2
SNAPSHOT = msgspec.Raw(b'{"env":[{"name":"KEY","value":"hunter22"}]}')


def message(id, left=60, kind="routes"):
    fields = {"key": Key(kind, "shop", "web"), "deadline": time.time() + left, "snapshot": SNAPSHOT}
    return msgspec.json.encode({"id": id, "generation": 1, **fields})


async def handle(message: Message, api, clock):
    if message.id == "raise":
        raise ValueError("cannot read hunter22")
    if message.id == "swell":
        message.snapshot = msgspec.Raw(b'"%s"' % (b"x" * MAX_MESSAGE_BYTES))
        return Next(COMPUTE_CONDITIONS, message)
    if message.id.startswith("hang"):
        await api.wait()
    return message.done("unchanged")


class Rig:
    def __init__(self, bus, client, logs):
        self._client, self._logs, self.done = client, logs, {}
        self._answered = asyncio.Event()
        self._worker = Worker(FUNCTION, handle, bus, self._answered, SLOTS)
        self._running = asyncio.create_task(self._worker.run())

    async def stop(self):
        self._worker.stop()
        self._answered.set()
        await self._running

    async def note(self, msg):
        done = msgspec.json.decode(msg.data, type=Done)
        self.done[done.id] = done

    async def send(self, body, version=VERSION, headers=None):
        headers = {**(headers or {}), VERSION_HEADER: str(version)}
        await self._client.publish(subject(FUNCTION), body, headers=headers)

    async def outcome(self, id, **options):
        await self.send(message(id, **options))
        return (await until(lambda: self.done.get(id))).outcome

    def logs(self, event):
        return [line for line in self._logs if line["event"] == event]


@pytest.fixture
async def rig(tmp_path):
    async with (
        Nats(tmp_path) as server,
        Bus(settings.Nats(server.url), "test") as bus,
        await nats.connect(server.url) as client,
    ):
        await bus.declare(60)
        with capture_logs() as logs:
            rig = Rig(bus, client, logs)
            await client.subscribe(DONE, cb=rig.note)
            yield rig
            await rig.stop()


def dropped(reason):
    labels = {"function": FUNCTION, "reason": reason}
    return REGISTRY.get_sample_value("turnout_dropped_messages_total", labels)


BAD = {
    "not JSON": (b"\xff\x00{", VERSION, "malformed"),
    "empty": (b"", VERSION, "malformed"),
    "a field is missing": (b'{"id":"bad"}', VERSION, "malformed"),
    "a kind that is not reconciled": (message("bad", kind="pods"), VERSION, "malformed"),
    "nested too deeply": (b'{"snapshot":' + b"[" * 100_000, VERSION, "malformed"),
    "oversized": (message("bad") + b" " * MAX_MESSAGE_BYTES, VERSION, "oversized"),
    "of another version": (message("bad"), VERSION + 1, "version"),
}


@pytest.mark.parametrize(("body", "version", "reason"), BAD.values(), ids=BAD)
async def test_a_bad_message_is_logged_counted_and_dropped(rig, body, version, reason):
    before = dropped(reason)
    await rig.send(body, version)
    assert await rig.outcome("next") == "unchanged"
    assert list(rig.done) == ["next"]
    assert [line["reason"] for line in rig.logs("dropped a message")] == [reason]
    assert dropped(reason) == before + 1


async def test_a_message_past_its_deadline_is_not_handled(rig):
    assert await rig.outcome("raise", left=-1) == "late"
    assert rig.logs("bug") == []


async def test_a_bug_fails_one_reconcile_and_its_log_hides_env_values(rig):
    assert await rig.outcome("raise") == "failed"
    [line] = rig.logs("bug")
    assert line["exception"].endswith("ValueError: cannot read ***\n")
    assert "hunter22" not in str(line) + str(rig.done)
    assert await rig.outcome("next") == "unchanged"


async def hang_most_slots(rig):
    hanging = [f"hang-{number}" for number in range(SLOTS - 1)]
    for id in hanging:
        await rig.send(message(id))
    return hanging


async def test_a_result_does_not_wait_for_calls_that_hang_and_a_stopped_worker_sends_theirs(rig):
    hanging = await hang_most_slots(rig)
    assert await rig.outcome("quick") == "unchanged"
    assert list(rig.done) == ["quick"]
    await rig.stop()
    await until(lambda: list(rig.done), ["quick", *hanging])


async def test_a_busy_worker_holds_results_until_half_of_its_work_is_finished(rig, monkeypatch):
    monkeypatch.setattr(waves, "LONGEST_WAIT", 3600)
    monkeypatch.setattr(waves, "SMALLEST", 1)
    quick = [f"quick-{number}" for number in range(len(await hang_most_slots(rig)))]
    for id in quick[:-1]:
        await rig.send(message(id))
    # The bad message is taken after those, and so shows that they have been handled.
    await rig.send(b"")
    await until(lambda: rig.logs("dropped a message"))
    assert rig.done == {}
    await rig.send(message(quick[-1]))
    await until(lambda: list(rig.done), quick)


async def test_a_worker_with_little_in_hand_holds_nothing(rig, monkeypatch):
    monkeypatch.setattr(waves, "LONGEST_WAIT", 3600)
    for number in range(waves.FEW - 1):
        await rig.send(message(f"hang-{number}"))
    assert await rig.outcome("quick") == "unchanged"


async def test_a_span_has_its_senders_trace_the_times_of_the_work_and_any_error(rig, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "tracer", provider.get_tracer("test"))
    sender = tracing.tracer.start_span("sender")
    for id in ("fine", "raise"):
        await rig.send(message(id), headers=tracing.headers_for(sender))
    await until(lambda: list(rig.done), ["fine", "raise"])

    spans = exporter.get_finished_spans()
    for span, done in zip(spans, rig.done.values(), strict=True):
        [hop] = done.journal.hops
        assert (span.start_time, span.end_time) == (int(hop.started * 1e9), int(hop.ended * 1e9))
        assert span.parent.span_id == sender.context.span_id
    assert [span.attributes.get("error.type") for span in spans] == [None, "failed"]
    assert [line["trace_id"] for line in rig.logs("bug")] == [tracing.trace_id(sender)]


async def test_a_bug_in_passing_a_wave_on_does_not_end_the_worker(rig, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(tracing, "about", None)
        await rig.send(message("lost"))
        await until(lambda: rig.logs("bug"))
    assert await rig.outcome("next") == "unchanged"


async def test_a_result_too_big_to_send_fails_at_once(rig):
    assert await rig.outcome("swell") == "failed"
    assert "over the limit" in rig.done["swell"].journal.error
