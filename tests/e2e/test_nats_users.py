"""What each user of the shipped NATS configuration may do, on a real server."""

import asyncio
from contextlib import AsyncExitStack

import nats
import pytest
import trustme

from infra.compose.passwords import EXPLAIN, USERS
from shared.bus import DONE, HISTORY_STREAM, WORK_STREAM, Bus, history_subject, subject
from shared.errors import SetupError
from shared.kinds import Key
from shared.message import FUNCTIONS, WATCHER
from shared.settings import Nats
from tests.e2e.shipped import DEPLOY, ShippedNats
from tests.waiting import until

KEY = Key("routes", "shop", "app")
PULL = f"$JS.API.CONSUMER.MSG.NEXT.{WORK_STREAM}"
READ_HISTORY = f"$JS.API.STREAM.MSG.GET.{HISTORY_STREAM}"
UPDATE_STREAM = f"$JS.API.STREAM.UPDATE.{WORK_STREAM}"
PURGE = f"$JS.API.STREAM.PURGE.{WORK_STREAM}"
NEXT = {
    "resolve-traffic": ["compute-conditions"],
    "compute-conditions": ["patch-virtualservice"],
    "patch-virtualservice": ["sync-workloads", "update-status"],
    "sync-workloads": ["update-status"],
    "update-status": [],
}
MAY_PUBLISH = {
    WATCHER: {subject("resolve-traffic"), history_subject(KEY), UPDATE_STREAM},
    EXPLAIN: {READ_HISTORY},
    **{
        name: {*map(subject, following), DONE, f"{PULL}.{name}", f"$JS.ACK.{WORK_STREAM}.{name}.1.1.1.1.0"}
        for name, following in NEXT.items()
    },
}
SUBJECTS = {
    *(to for allowed in MAY_PUBLISH.values() for to in allowed),
    PURGE,
    f"$JS.API.STREAM.DELETE.{HISTORY_STREAM}",
    f"$JS.API.STREAM.MSG.GET.{WORK_STREAM}",
    "_INBOX_watcher.reply",
}


@pytest.fixture
async def server(tmp_path):
    async with ShippedNats(tmp_path) as running:
        yield running


@pytest.fixture
async def bus(server):
    """Connects turnout's own client as a user."""
    async with AsyncExitStack() as stack:
        yield lambda user: stack.enter_async_context(
            Bus(Nats(server.url, user, server.passwords[user]), user)
        )


@pytest.fixture
async def client(server):
    """Connects a plain client as a user. It keeps the server's complaints in `refusals`."""
    async with AsyncExitStack() as stack:

        async def connect(user):
            refusals = []

            async def refused(error):
                refusals.append(str(error))

            url = server.url_for(user, server.passwords[user])
            made = await nats.connect(url, error_cb=refused, inbox_prefix=f"_INBOX_{user}")
            stack.push_async_callback(made.close)
            made.refusals = refusals
            return made

        yield connect


async def allowed_of(subjects, connection, attempt):
    # The server answers in order, so once the last is refused, every refusal has arrived.
    for to in [*subjects, "last"]:
        await attempt(to)
    await until(lambda: any('"last"' in refusal for refusal in connection.refusals))
    return {to for to in subjects if not any(f'"{to.lower()}"' in r.lower() for r in connection.refusals)}


async def test_each_user_publishes_and_subscribes_only_where_it_must(client):
    inboxes = {f"_INBOX_{user}.reply" for user in USERS}
    for user in USERS:
        connection = await client(user)
        assert await allowed_of(SUBJECTS, connection, connection.publish) == MAY_PUBLISH[user], user
        connection = await client(user)
        heard = await allowed_of(SUBJECTS | inboxes | {">", "turnout.>"}, connection, connection.subscribe)
        assert heard == {f"_INBOX_{user}.reply", *([DONE] if user == WATCHER else [])}, user


async def test_a_message_passes_every_function_and_explain_reads_its_record(server, bus):
    watcher, finished, queues = await bus(WATCHER), asyncio.Queue(), []
    await watcher.declare(60)
    await watcher.subscribe(DONE, finished.put)
    for name, to in zip(FUNCTIONS, [*map(subject, FUNCTIONS[1:]), DONE], strict=True):
        own = await bus(name)
        queues.append(own.queue(name, 2, lambda got, own=own, to=to: own.publish(to, got.body + b".", {})))
    async with asyncio.TaskGroup() as tasks:
        for queue in queues:
            tasks.create_task(queue.run())
        # An idle function knows that its queue exists only from the server's answer to an empty pull.
        await until(lambda: all(queue.attached for queue in queues))
        for _ in range(5):
            await watcher.publish(subject(FUNCTIONS[0]), b"hop", {})
        assert [(await finished.get()).body for _ in range(5)] == [b"hop....."] * 5
        for queue in queues:
            queue.stop()

    await watcher.publish(history_subject(KEY), b"record", {})
    explain = await bus(EXPLAIN)
    assert [record.body for record in await until(lambda: explain.history(KEY))] == [b"record"]
    assert server.violations() == []


@pytest.mark.parametrize(
    ("user", "request_to", "body"),
    [
        ("resolve-traffic", f"{PULL}.resolve-traffic", b'{"batch":1,"no_wait":true}'),
        (EXPLAIN, READ_HISTORY, b'{"seq":1}'),
    ],
    ids=["pull", "history"],
)
async def test_a_reply_subject_reaches_nothing_that_the_user_may_not_publish_to(
    bus, client, user, request_to, body
):
    """Were the users in one account, even an answer of "no messages" would be delivered there."""
    watcher, finished, connection = await bus(WATCHER), asyncio.Queue(), await client(user)
    await watcher.declare(60)
    await watcher.subscribe(DONE, finished.put)
    # It stays where it is, to show that the stream was not purged.
    writer = await bus("patch-virtualservice")
    await writer.publish(subject("sync-workloads"), b"kept", {})
    await until(lambda: watcher.backlog("sync-workloads"), 1)

    for reply in {subject("update-status"), PURGE, DONE} - MAY_PUBLISH[user]:
        await connection.publish(request_to, body, reply=reply)
    # Answers leave in order, so this one comes after those.
    inbox = await connection.subscribe(f"_INBOX_{user}.last")
    await connection.publish(request_to, body, reply=inbox.subject)
    await inbox.next_msg(60)

    assert [await watcher.backlog(name) for name in ("update-status", "sync-workloads")] == [0, 1]
    assert finished.empty()


@pytest.mark.parametrize(("user", "password"), [("", ""), (WATCHER, "wrong")])
async def test_nobody_connects_without_a_password(server, user, password):
    with pytest.raises(SetupError, match="Authorization Violation"):
        await Bus(Nats(server.url, user, password), WATCHER, patient=False).__aenter__()


async def test_tls_needs_the_right_authority(tmp_path):
    right, wrong = trustme.CA(), trustme.CA()
    right.cert_pem.write_to_path(tmp_path / "right.pem")
    wrong.cert_pem.write_to_path(tmp_path / "wrong.pem")
    right.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    config = tmp_path / "nats.conf"
    config.write_text(f'{(DEPLOY / "nats.conf").read_text()}tls {{ cert_file: "{pem}", key_file: "{pem}" }}')

    def bus(server, authority):
        settings = Nats(server.url, WATCHER, server.passwords[WATCHER], ca=str(tmp_path / authority))
        return Bus(settings, WATCHER, patient=False)

    async with ShippedNats(tmp_path / "tls", config) as server:
        async with bus(server, "right.pem") as connected:
            await connected.declare(10)
            assert await connected.backlog("resolve-traffic") == 0
        with pytest.raises(SetupError, match="certificate verify failed"):
            await bus(server, "wrong.pem").__aenter__()

    # Or the password would go, in the clear, to whoever answers at that address.
    async with ShippedNats(tmp_path / "plain") as server:
        with pytest.raises(SetupError, match="secure connection not available"):
            await bus(server, "right.pem").__aenter__()
