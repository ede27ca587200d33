"""The one port that a part opens, and only when told to: metrics, liveness and readiness."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from shared.errors import SetupError


@asynccontextmanager
async def serving(address: str, unready: Callable[[], dict[str, str]]) -> AsyncIterator[None]:
    async def live(request: web.Request) -> web.Response:
        # Answered on the loop that does the work, so silence means that the work is stuck too.
        return web.Response(text="alive\n")

    async def ready(request: web.Request) -> web.Response:
        reasons = "".join(f"{part}: {reason}\n" for part, reason in unready().items())
        return web.Response(text=reasons or "ready\n", status=503 if reasons else 200)

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", make_aiohttp_handler())]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    host, _, port = address.rpartition(":")
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()
        except OSError as error:
            raise SetupError(f"Cannot listen on {address}: {error.strerror}") from error
        yield
    finally:
        await runner.cleanup()
