"""A server as a child process that cannot outlive us."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from shared.errors import SetupError

LOOPBACK = "127.0.0.1"
START_SECONDS = 120

# The server gets a companion that waits on a pipe from us, then kills its own process group.
# The pipe closes however we end, even by SIGKILL.
_TIED_TO_PARENT = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-'

_ports_given: set[int] = set()


def free_port() -> int:
    """A port below the ephemeral range, so that no outgoing connection takes it during a restart."""
    while True:
        port = 12000 + secrets.randbelow(18000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def write_private(path: Path, content: str | bytes) -> Path:
    """Write a file that only its owner can read, and that is never seen half written."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.touch(mode=0o600)
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return draft.replace(path)


class Process:
    """One program and its log. It can be started again after `stop`."""

    def __init__(
        self, program: Path, arguments: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        self._name = program.name
        self._command = ["/bin/sh", "-c", _TIED_TO_PARENT, "sh", str(program), *arguments]
        # etcd refuses to start if a variable repeats one of its flags.
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("ETCD_")} | dict(env or {})
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def pid(self) -> int:
        assert self._child, f"{self._name} is not running"
        return self._child.pid

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            # In its own session, it misses the terminal's Ctrl-C and serves while its clients wind down.
            self._child = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=self._env,
                start_new_session=True,
            )

    def stop(self) -> None:
        """Kill it: there is no state to save, and an API server would wait a minute for its watches."""
        if child := self._child:
            self._child = None
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.communicate()

    def output(self) -> str:
        """What it has logged since it last started."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def check(self) -> None:
        """Raise `SetupError` if it has exited by itself."""
        if self._child and (code := self._child.poll()) is not None:
            raise self._failure(f"exited with status {code}")

    async def until(self, ready: Callable[[], Awaitable[bool]], every: float = 0.05) -> None:
        """Wait for `ready`, or raise `SetupError` if the process exits or takes too long."""
        deadline = time.monotonic() + START_SECONDS
        while not await ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS} s")
            await asyncio.sleep(every)

    def _failure(self, what: str) -> SetupError:
        tail = "\n".join(line[:400] for line in self.output().splitlines()[-15:])
        return SetupError(f"{self._name} {what}. The end of {self.log}:\n{tail}")
