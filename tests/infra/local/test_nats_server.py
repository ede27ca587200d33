import nats
import pytest

from infra.local.servers import Nats
from shared.errors import SetupError


async def streams(url, add=None):
    async with await nats.connect(url, allow_reconnect=False) as client:
        if add:
            await client.jetstream().add_stream(name=add)
        return [info.config.name for info in await client.jetstream().streams_info()]


async def test_a_restart_keeps_the_url_and_empties_the_store(tmp_path):
    async with Nats(tmp_path) as server:
        assert await streams(server.url, add="kept") == ["kept"]
        await server.restart()
        assert await streams(server.url) == []


async def test_the_password_is_needed(tmp_path):
    async with Nats(tmp_path) as server:
        with pytest.raises(nats.errors.Error, match="Authorization"):
            await streams(server.url_for("turnout", "wrong"))


@pytest.mark.parametrize("jetstream", ["", "jetstream { max_memory_store: 64MB }"])
async def test_a_config_supplies_the_users_but_not_the_port(tmp_path, jetstream):
    config = tmp_path / "nats.conf"
    config.write_text(f"port: 4222\n{jetstream}\nauthorization {{ user: worker, password: $SECRET }}\n")
    async with Nats(tmp_path, config, {"SECRET": "sesame"}) as server:
        assert await streams(server.url_for("worker", "sesame")) == []


async def test_a_failed_start_shows_the_log(tmp_path):
    config = tmp_path / "nats.conf"
    config.write_text("no_such_setting: 1\n")
    with pytest.raises(SetupError, match="no_such_setting"):
        await Nats(tmp_path, config).__aenter__()
