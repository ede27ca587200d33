"""Two light servers, each run as a process so that its CPU is counted apart from the driver's.

`sink PORT` accepts OTLP over HTTP and discards it. `delay PORT TARGET_PORT SECONDS` is a TCP proxy.
"""

import asyncio
import sys
from contextlib import suppress

import uvloop
from aiohttp import web

from infra.local.process import LOOPBACK


async def sink(port):
    received = 0

    async def accept(request):
        nonlocal received
        body = await request.read()
        received += len(body)
        return web.Response(content_type="application/x-protobuf")

    async def report(request):
        return web.Response(text=str(received))

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/traces", accept), web.get("/received", report)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, int(port)).start()


async def delay(port, target_port, seconds):
    """Holds back what the client sends, so that each call takes that much longer. TLS passes through."""
    loop = asyncio.get_running_loop()

    def deliver(writer, data):
        if not writer.is_closing():
            writer.write(data) if data else writer.close()

    async def pump(reader, send):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                send(data)
        send(b"")

    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(LOOPBACK, int(target_port))
        await asyncio.gather(
            pump(from_client, lambda data: loop.call_later(float(seconds), deliver, to_server, data)),
            pump(from_server, lambda data: deliver(to_client, data)),
        )

    await asyncio.start_server(connect, LOOPBACK, int(port))


async def main(server, *arguments):
    await {"sink": sink, "delay": delay}[server](*arguments)
    print("listening", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
