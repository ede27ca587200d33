"""The bus, on a real nats-server."""

import asyncio
from contextlib import asynccontextmanager

import nats
import pytest
import uvloop

from infra.local.servers import Nats
from shared import bus as bus_module
from shared import settings
from shared.bus import HISTORY_PER_RESOURCE, HISTORY_STREAM, WORK_STREAM, Bus, BusError, history_subject
from shared.errors import SetupError
from shared.kinds import Key
from shared.message import RESOLVE_TRAFFIC as FUNCTION
from tests.waiting import until

SUBJECT = bus_module.subject(FUNCTION)


@pytest.fixture
async def server(tmp_path):
    async with Nats(tmp_path) as running:
        yield running


@pytest.fixture
async def bus(server):
    async with Bus(settings.Nats(server.url), "test") as connected:
        await connected.declare(60)
        yield connected


@asynccontextmanager
async def pulling(bus, slots=4, hold=None):
    """Yields the queue and the bodies that it has started on. `hold` keeps them from finishing."""
    started = []

    async def handle(delivery):
        started.append(delivery.body)
        if hold:
            await hold.wait()

    queue = bus.queue(FUNCTION, slots, handle)
    running = asyncio.create_task(queue.run())
    try:
        yield queue, started
    finally:
        queue.stop()
        await running


async def stored(server, stream):
    async with await nats.connect(server.url) as client:
        return (await client.jsm().stream_info(stream)).state


async def count(server, stream):
    return (await stored(server, stream)).messages


async def standing_requests(server):
    async with await nats.connect(server.url) as client:
        return (await client.jsm().consumer_info(WORK_STREAM, FUNCTION)).num_waiting


async def send(bus, messages):
    for _ in range(messages):
        await bus.publish(SUBJECT, b"work", {})


async def test_each_message_goes_to_one_copy_and_is_then_gone(server, bus):
    bodies = [b"%03d" % number for number in range(300)]
    async with pulling(bus) as (one, first), pulling(bus) as (two, second):
        await until(lambda: one.attached and two.attached)
        for body in bodies:
            await bus.publish(SUBJECT, body, {})
        await until(lambda: len(first + second), 300)
    assert first and second and sorted(first + second) == bodies
    await until(lambda: count(server, WORK_STREAM), 0)


async def test_a_worker_takes_only_what_it_can_start_and_finishes_that_when_stopped(bus):
    hold = asyncio.Event()
    await send(bus, 10)
    async with pulling(bus, 3, hold) as (queue, started):
        await until(lambda: len(started), 3)
        queue.stop()
        asyncio.get_running_loop().call_later(0.2, hold.set)
    assert hold.is_set()
    assert (len(started), await bus.backlog(FUNCTION)) == (3, 7)


@pytest.mark.parametrize(("handled", "requests"), [(1, 1), (2, 2), (7, 2)])
async def test_a_worker_asks_again_once_a_quarter_is_used(server, bus, monkeypatch, handled, requests):
    monkeypatch.setattr(bus_module, "PULL_SECONDS", 60)
    async with pulling(bus, 8) as (queue, started):
        await until(lambda: queue.attached)
        await send(bus, handled)
        await until(lambda: len(started), handled)
        await queue.top_up()
        await until(lambda: count(server, WORK_STREAM), 0)
        await until(lambda: standing_requests(server), requests)


async def test_a_request_that_runs_out_beside_another_frees_only_its_own_places(server, bus, monkeypatch):
    hold = asyncio.Event()
    hold.set()
    async with pulling(bus, 8, hold) as (queue, started):
        await until(lambda: queue.attached)
        await send(bus, 6)
        await until(lambda: len(started), 6)
        monkeypatch.setattr(bus_module, "PULL_SECONDS", 60)
        await queue.top_up()
        await until(lambda: count(server, WORK_STREAM), 0)
        await until(lambda: standing_requests(server), 1)
        hold.clear()
        await send(bus, 20)
        await until(lambda: len(started) >= 6 + 8)
        queue.stop()
        asyncio.get_running_loop().call_later(0.2, hold.set)
    assert (len(started), await bus.backlog(FUNCTION)) == (6 + 8, 20 - 8)


async def test_a_worker_is_attached_even_if_each_answer_comes_after_it_has_asked_anew(bus, monkeypatch):
    receive = bus_module.Queue._receive

    async def late(queue, msg):
        await until(lambda: queue._reply != msg.subject or queue.attached)
        await receive(queue, msg)

    monkeypatch.setattr(bus_module.Queue, "_receive", late)
    async with pulling(bus) as (queue, _):
        await until(lambda: queue.attached)


async def test_late_word_of_an_old_request_does_not_double_a_workers_places(server, bus, monkeypatch):
    receive, unread, thawed, hold = bus_module.Queue._receive, [], asyncio.Event(), asyncio.Event()

    async def frozen(queue, msg):
        unread.append(msg)
        await thawed.wait()
        await receive(queue, msg)

    monkeypatch.setattr(bus_module.Queue, "_receive", frozen)
    async with pulling(bus, 8, hold) as (queue, started):
        await until(lambda: unread)
        monkeypatch.setattr(bus_module, "RETRY_SECONDS", 60)
        await until(lambda: standing_requests(server), 1)
        thawed.set()
        await until(lambda: queue.attached)
        await send(bus, 20)
        await until(lambda: len(started) >= 8)
        queue.stop()
        asyncio.get_running_loop().call_later(0.2, hold.set)
    assert (len(started), await bus.backlog(FUNCTION)) == (8, 20 - 8)


async def test_a_worker_does_not_top_up_a_request_that_went_with_its_queue(server, bus, monkeypatch):
    """Or it would count on that request's places for as long as work kept coming."""
    monkeypatch.setattr(bus_module, "PULL_SECONDS", 60)
    async with pulling(bus, 8) as (queue, started):
        await until(lambda: queue.attached)
        await send(bus, 6)
        await until(lambda: len(started), 6)
        async with await nats.connect(server.url) as client:
            await client.jsm().delete_consumer(WORK_STREAM, FUNCTION)
        await until(lambda: not queue.attached)
        await bus.declare(60)
        await until(lambda: queue._in_hand, 0)
        await queue.top_up()
        assert queue._unasked() == 6


async def test_a_message_expires_at_its_deadline(server, bus):
    await bus.publish(SUBJECT, b"work", {})
    await until(lambda: count(server, WORK_STREAM), 1)
    await bus.declare(1)
    await bus.publish(SUBJECT, b"work", {})
    await until(lambda: count(server, WORK_STREAM), 0, timeout=30)


async def test_a_worker_notices_that_its_queue_is_lost_and_that_it_is_back(server, bus):
    async with pulling(bus) as (queue, started):
        await until(lambda: queue.attached)
        await server.restart()
        await until(lambda: bus.connected and not queue.attached)
        with pytest.raises(BusError):
            await bus.backlog(FUNCTION)
        await bus.declare(60)
        await bus.publish(SUBJECT, b"work", {})
        await until(lambda: started, [b"work"])
        assert queue.attached


@pytest.mark.parametrize(
    "use", [lambda bus: bus.publish(SUBJECT, b"work", {}), lambda bus: bus.backlog(FUNCTION)]
)
async def test_a_socket_that_closed_unnoticed_is_a_bus_error(server, use):
    async def on_uvloop():
        async with Bus(settings.Nats(server.url), "test") as bus:
            # As after a reset: the client's own writer has given up, and its reader has yet to run.
            bus._client._flusher_task.cancel()
            bus._client._transport._io_writer.transport.abort()
            await asyncio.sleep(0)
            with pytest.raises(BusError, match="closed"):
                await use(bus)

    await asyncio.to_thread(uvloop.run, on_uvloop())


async def test_a_message_too_big_for_the_server_is_refused_and_costs_no_connection(tmp_path):
    config = tmp_path / "small.conf"
    config.write_text("max_payload: 8192\n")
    async with Nats(tmp_path, config) as server, Bus(settings.Nats(server.url), "test") as bus:
        await bus.declare(60)
        with pytest.raises(BusError, match="8190 bytes, over the limit"):
            await bus.publish(SUBJECT, b"x" * 8190, {})
        await bus.publish(SUBJECT, b"x" * bus.largest, {"traceparent": "0" * 55})
        await until(lambda: bus.backlog(FUNCTION), 1)


async def test_history_keeps_the_latest_of_each_resource(bus):
    busy, quiet = Key("routes", "shop", "a.b"), Key("routes", "shop", "a")
    await bus.publish(history_subject(quiet), b"once", {})
    bodies = [b"%d" % number for number in range(3 * HISTORY_PER_RESOURCE)]
    for body in bodies:
        await bus.publish(history_subject(busy), body, {})

    async def kept(key):
        return [delivery.body for delivery in await bus.history(key)]

    await until(lambda: kept(busy), bodies[-HISTORY_PER_RESOURCE:])
    assert await kept(quiet) == [b"once"]


async def test_history_is_bounded_in_bytes(server, bus, monkeypatch):
    monkeypatch.setattr(bus_module, "HISTORY_BYTES", 1_000_000)
    await bus.declare(60)
    keys = [Key("routes", "shop", f"route-{number}") for number in range(50)]
    for key in keys:
        await bus.publish(history_subject(key), b"x" * 100_000, {})
    await until(lambda: bus.history(keys[-1]))
    assert 800_000 < (await stored(server, HISTORY_STREAM)).bytes <= 1_000_000


async def test_a_wrong_password_is_named_and_not_shown(server):
    with pytest.raises(SetupError, match="Authorization Violation") as raised:
        async with Bus(settings.Nats(server.url_for("turnout", "hunter22")), "test", patient=False):
            pass
    assert "hunter22" not in str(raised.value)
