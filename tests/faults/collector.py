"""A trace collector on loopback that can be down. It keeps its port, so nothing is sent elsewhere."""

from aiohttp import web

from infra.local.process import LOOPBACK, free_port


class Collector:
    """`exports` has the latest OTLP requests, undecoded."""

    def __init__(self):
        self._port = free_port()
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{LOOPBACK}:{self._port}"}
        self.down = False
        self.turned_away = 0
        self.exports = []

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, request):
        if self.down:
            self.turned_away += 1
            request.transport.abort()
        else:
            self.exports.append(await request.content.read())
            del self.exports[:-1000]
        return web.Response()
