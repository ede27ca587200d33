"""turnout as its users run it: real processes, started by the command line."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress

from infra.local.servers import Nats
from tests.waiting import until

COMMAND = (sys.executable, "-m", "infra.cli")


def clean_environment():
    return {
        k: v for k, v in os.environ.items() if not k.startswith(("TURNOUT_", "OTEL_", "NATS_", "KUBECONFIG"))
    }


class Part:
    """One `turnout run` process."""

    def __init__(self, name, options, env, log_file):
        self.name, self._options, self._env, self._log_file = name, options, env, log_file
        self.process = None

    async def start(self):
        with self._log_file.open("ab") as log:
            env = clean_environment() | self._env
            self.process = await asyncio.create_subprocess_exec(
                *COMMAND, "run", self.name, *self._options, env=env, stdout=log, stderr=log
            )
        return self

    async def stop(self, number=signal.SIGTERM):
        """Returns its exit code."""
        if self.process.returncode is None:
            # Not `send_signal`, which may reap the process itself and leave asyncio without its exit code.
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, number)
                os.kill(self.process.pid, signal.SIGCONT)
        return await self.process.wait()

    def output(self):
        return self._log_file.read_text()

    def logs(self, event=None):
        lines = (json.loads(line) for line in self.output().splitlines(True) if line[0] + line[-2:] == "{}\n")
        return [line for line in lines if event in (None, line["event"])]


class Pipeline:
    """Parts of turnout on the dev cluster, with a NATS of their own."""

    def __init__(self, local, directory, options=(), parts=("all",), env=None):
        self._local, self._directory, self.options, self._names = local, directory, list(options), parts
        self._extra_env = env or {}
        self.parts = []

    async def __aenter__(self):
        self.nats = await self._nats().__aenter__()
        self.env = {"KUBECONFIG": str(self._local.kubeconfig), "NATS_URL": self.nats.url, **self._extra_env}
        try:
            for name in self._names:
                await self.start(name)
            if {"all", "watcher"} & set(self._names):
                await until(self._serving)
        except BaseException:
            await self._stop()
            raise
        return self

    def _nats(self):
        return Nats(self._directory / "nats")

    def _serving(self):
        assert all(part.process.returncode is None for part in self.parts), self.output()
        return self.logs("serving")

    async def start(self, name, *options, env=None):
        log_file = self._directory / f"{name}-{len(self.parts)}.log"
        part = await Part(name, [*self.options, *options], self.env | (env or {}), log_file).start()
        self.parts.append(part)
        return part

    async def restart(self):
        """Stop every part cleanly, start it again, and wait until it serves."""
        served = len(self.logs("serving"))
        for part in self.parts:
            assert await part.stop() == 0, part.output()
        for part in self.parts:
            await part.start()
        await until(lambda: len(self.logs("serving")) > served)

    def output(self):
        return "".join(part.output() for part in self.parts)

    def logs(self, event=None):
        return [line for part in self.parts for line in part.logs(event)]

    async def cli(self, *arguments, stdin=b""):
        """Run a command against this cluster. Returns its exit code and all that it printed."""
        pipes = {
            "stdin": asyncio.subprocess.PIPE,
            "stdout": asyncio.subprocess.PIPE,
            "stderr": asyncio.subprocess.STDOUT,
        }
        process = await asyncio.create_subprocess_exec(
            *COMMAND, *arguments, env=clean_environment() | self.env, **pipes
        )
        printed, _ = await process.communicate(stdin)
        return process.returncode, printed.decode()

    async def _stop(self):
        for part in self.parts:
            await part.stop()
        await self.nats.__aexit__(None, None, None)

    async def __aexit__(self, *_):
        await self._stop()
        assert not self.logs("bug"), self.logs("bug")[0]["exception"]
        assert "Traceback" not in self.output(), self.output()[-4000:]
