"""The worker loop on a real nats-server, around a function of the test's own."""

import asyncio
import time

import msgspec
import nats
import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from infra.local.servers import Nats
from shared import settings
from shared.bus import DONE, VERSION_HEADER, Bus, subject
from shared.kinds import Key
from shared.limits import MAX_MESSAGE_BYTES
from shared.message import COMPUTE_CONDITIONS, VERSION, Done, Message, Next
from shared.message import RESOLVE_TRAFFIC as FUNCTION
from shared.worker import Worker
from tests.waiting import until

SLOTS = 5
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

    async def send(self, body, version=VERSION):
        await self._client.publish(subject(FUNCTION), body, headers={VERSION_HEADER: str(version)})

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


async def test_calls_that_hang_hold_up_no_other_result_and_a_stopped_worker_sends_theirs(rig):
    hanging = [f"hang-{number}" for number in range(SLOTS - 1)]
    for id in hanging:
        await rig.send(message(id))
    assert await rig.outcome("quick") == "unchanged"
    assert list(rig.done) == ["quick"]
    await rig.stop()
    await until(lambda: list(rig.done), ["quick", *hanging])


async def test_a_result_too_big_to_send_fails_at_once(rig):
    assert await rig.outcome("swell") == "failed"
    assert "over the limit" in rig.done["swell"].journal.error
