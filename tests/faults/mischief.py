"""Two copies of every part, and all that is done to them."""

import asyncio
import os
import signal
from contextlib import contextmanager

from shared.message import FUNCTIONS, WATCHER
from tests.faults.proxy import LOST, is_watch
from tests.waiting import until


@contextmanager
def frozen(*processes):
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.kill(process.pid, signal.SIGCONT)


class Mischief:
    """Each part's veteran is frozen but never killed, so that its memory shows a whole run."""

    def __init__(self, local, pipeline, proxy, collector, token, recorder, leader, deadline, random):
        self._local, self._pipeline, self._proxy, self._collector = local, pipeline, proxy, collector
        self._recorder, self._leader, self._deadline, self._random = recorder, leader, deadline, random
        self._token = token
        self.veterans, self._spares = {}, {}
        for part in pipeline.parts:
            (self._spares if part.name in self.veterans else self.veterans)[part.name] = part
        # Held while the API server is away, so that users know the fate of each edit.
        self.api_server = asyncio.Lock()

    def round(self):
        """Every kind of fault once, in a random order."""
        faults = [
            *(self.kill_workers, self.freeze_workers, self.freeze_and_kill_the_leader),
            *(self.restart_nats, self.restart_api_server, self.expire_watches, self.rotate_the_token),
            *(self.throttle, self.fail_calls, self.lose_replies, self.stop_the_collector),
            self.freeze_the_controller_manager,
        ]
        return self._random.sample(faults, len(faults))

    async def _kill(self, part):
        assert await part.stop(signal.SIGKILL) == -signal.SIGKILL, part.output()[-4000:]
        await part.start()

    async def kill_workers(self):
        for function in self._random.sample(FUNCTIONS, len(FUNCTIONS)):
            await self._kill(self._spares[function])
            await asyncio.sleep(self._random.uniform(0.2, 0.8))

    async def freeze_workers(self):
        """One of each. Some wake with messages that may still write, and some with ones that may not."""

        async def freeze(function, deadlines):
            await asyncio.sleep(self._random.random())
            with frozen(self._random.choice([self.veterans, self._spares])[function].process):
                await asyncio.sleep(deadlines * self._deadline)

        lengths = self._random.sample([0.3, 0.7, 1.0, 1.3, 1.5], len(FUNCTIONS))
        await asyncio.gather(*map(freeze, FUNCTIONS, lengths))

    async def freeze_and_kill_the_leader(self):
        """The veteran sleeps until the spare has taken over, and wakes up deposed. Then the spare dies."""
        if await self._leader() is self.veterans[WATCHER]:
            with frozen(self.veterans[WATCHER].process):
                await until(self._leader, self._spares[WATCHER])
            await asyncio.sleep(3)
        await self._kill(self._spares[WATCHER])
        # The Lease names no living process until it has lapsed.
        await until(self._leader)

    async def freeze_the_controller_manager(self):
        """Meanwhile no pod comes or goes, and the status of each Deployment and ReplicaSet is stale."""
        with frozen(self._local.controller_manager):
            await asyncio.sleep(1.5 * self._deadline)

    async def restart_nats(self):
        self._pipeline.nats.stop()
        await asyncio.sleep(self._random.uniform(0, 1))
        await self._pipeline.nats.start()

    async def restart_api_server(self):
        async with self.api_server:
            # turnout is kept out until the recorder is back, or its writes might go unchecked.
            self._proxy.rule = lambda request: 503
            await self._local.restart_api_server()
            await until(self._recorder.watching)
            self._proxy.mend()

    async def expire_watches(self):
        await until(self._proxy.break_watches)

    async def rotate_the_token(self):
        before = self._proxy.spoiled
        await self._token.rotate()
        await until(lambda: self._proxy.spoiled > before)

    async def _spoil(self, verdict, chosen):
        before = self._proxy.spoiled
        self._proxy.rule = lambda request: (
            verdict if chosen(request) and self._random.random() < 0.5 else None
        )
        await asyncio.sleep(2)
        await until(lambda: self._proxy.spoiled > before)
        self._proxy.mend()

    async def throttle(self):
        self._proxy.break_watches(429)
        await self._spoil(429, lambda request: True)

    async def fail_calls(self):
        self._proxy.break_watches(500)
        await self._spoil(500, lambda request: True)

    async def lose_replies(self):
        await self._spoil(LOST, lambda request: not is_watch(request))

    async def stop_the_collector(self):
        """It stays down through the faults that follow, until the next round's turn."""
        self._collector.down = not self._collector.down
        if self._collector.down:
            before = self._collector.turned_away
            await until(lambda: self._collector.turned_away > before)
