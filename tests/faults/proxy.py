"""A loopback proxy in front of the real API server, which spoils calls on request."""

import asyncio
import json
import ssl
from contextlib import suppress

import aiohttp
from aiohttp import web

from infra.local.process import LOOPBACK, free_port
from shared.cluster import LONGEST_EVENT

# What `rule` may answer besides a status: make the call and lose its reply, end a watch at once,
# or hold the call until `gate` is set.
LOST, EMPTY, HELD = "lost", "empty", "held"


def _status(code):
    return {"kind": "Status", "status": "Failure", "code": code, "message": f"the proxy says {code}"}


def is_watch(request):
    return "watch" in request.query


class Proxy:
    """`rule` gets each request, and returns None to let it through. `calls` lists the latest of them."""

    def __init__(self, local, directory):
        self._local, self._port = local, free_port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.kubeconfig = local.kubeconfig_for(local.admin_token, directory / "proxy-kubeconfig", self.url)
        self.rule = lambda request: None
        self.revoked = set()
        self.retry_after = 1
        self.calls = []
        self.spoiled = 0
        self.gate = asyncio.Event()
        self._watches = {}

    async def __aenter__(self):
        trust = ssl.create_default_context(cafile=self._local.ca_file)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0), timeout=aiohttp.ClientTimeout()
        )
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._session.close()

    def mend(self):
        self.rule = lambda request: None

    def break_watches(self, code=410):
        """End every open watch with an error event, as the API server does. Returns how many there were."""
        for broken in self._watches.values():
            if not broken.done():
                broken.set_result(code)
        return len(self._watches)

    async def _handle(self, request):
        self.calls.append((request.method, request.path, dict(request.query)))
        del self.calls[:-5000]
        verdict = 401 if request.headers["Authorization"] in self.revoked else self.rule(request)
        self.spoiled += verdict is not None
        if isinstance(verdict, int):
            headers = {"Retry-After": str(self.retry_after)} if verdict == 429 else {}
            return web.json_response(_status(verdict), status=verdict, headers=headers)
        if verdict == HELD:
            await self.gate.wait()
        if verdict == EMPTY:
            return web.Response()
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type", "User-Agent")}
        with suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.request(
                request.method,
                self._local.api_url + request.path,
                params=request.query,
                data=await request.content.read(),
                headers=headers | {"Accept-Encoding": "identity"},
            ) as reply:
                if verdict != LOST:
                    return await self._relay(request, reply)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _relay(self, request, reply):
        headers = {name: reply.headers[name] for name in ("Retry-After",) if name in reply.headers}
        if not is_watch(request) or reply.status != 200:
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)
        stream = web.StreamResponse()
        await stream.prepare(request)

        async def copy():
            while line := await reply.content.readuntil(max_size=LONGEST_EVENT):
                await stream.write(line)

        copying = asyncio.create_task(copy())
        broken = self._watches[copying] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([copying, broken], return_when=asyncio.FIRST_COMPLETED)
        finally:
            copying.cancel()
            del self._watches[copying]
        if copying.done():
            copying.result()
        else:
            event = {"type": "ERROR", "object": _status(broken.result())}
            await stream.write(json.dumps(event).encode() + b"\n")
        return stream
