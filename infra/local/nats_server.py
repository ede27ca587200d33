"""A real nats-server with JetStream, on loopback."""

import asyncio
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from infra.local import programs
from infra.local.process import LOOPBACK, Process, free_port, write_private


class Nats:
    """Use as `async with Nats(directory) as server`, and connect to `server.url`.

    With a `config` file, the users are that file's and `url` carries no credentials. Its ports are
    replaced by free ones, and `env` supplies the variables that it mentions. It may not set `store_dir`.
    """

    process: Process

    def __init__(
        self, directory: Path, config: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self._directory = directory.absolute()
        self._store = self._directory / "nats-store"
        self._config = config
        # One thread, as in `infra/deploy/nats.yaml`.
        self._env = {"GOMAXPROCS": "1", **(env or {})}
        # The server's config parser would read a leading digit as the start of a number.
        self._password = f"p{secrets.token_hex(16)}"
        self.port = free_port()
        self.url = f"nats://{LOOPBACK}:{self.port}" if config else self.url_for("turnout", self._password)

    def url_for(self, user: str, password: str) -> str:
        return f"nats://{user}:{password}@{LOOPBACK}:{self.port}"

    async def __aenter__(self) -> Self:
        found = await asyncio.to_thread(programs.find, "nats-server")
        self._directory.mkdir(parents=True, exist_ok=True)
        arguments = [f"--addr={LOOPBACK}", f"--port={self.port}", "--jetstream", f"--store_dir={self._store}"]
        if self._config:
            arguments += [f"--config={self._config}", f"--http_port={free_port()}"]
        else:
            # In a file, because any user can read a command line.
            users = f"authorization {{ user: turnout, password: {self._password} }}\n"
            arguments += [f"--config={write_private(self._directory / 'nats-user.conf', users)}"]
        self.process = Process(found["nats-server"], arguments, self._directory / "nats.log", self._env)
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()

    async def start(self) -> None:
        """Start on the same port as before, with an empty store."""
        shutil.rmtree(self._store, ignore_errors=True)
        self.process.start()
        try:
            await self.process.until(self._ready, every=0.005)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self.process.stop()

    async def restart(self) -> None:
        self.stop()
        await self.start()

    async def _ready(self) -> bool:
        return "Server is ready" in self.process.output()
