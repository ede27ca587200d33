"""A TCP relay. The dev cluster listens only on loopback, which other containers cannot reach."""

import asyncio
from contextlib import closing, suppress


async def relay(address: str, to: str) -> asyncio.Server:
    """Start passing connections on. Both are of the form HOST:PORT."""

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(*_split(to))
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    return await asyncio.start_server(connected, *_split(address))


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
