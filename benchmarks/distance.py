"""A server as it would answer from further away. As a command, it is the proxy that delays the packets."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from sandbox.addresses import DatabaseAddress

ROUND_TRIP_SECONDS = 0.005
_BUFFER = 1 << 20


@contextmanager
def far_away(server: DatabaseAddress) -> Iterator[DatabaseAddress]:
    command = [sys.executable, "-m", __name__, server.host, str(server.port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            yield replace(server, port=int(next(proxy.stdout or iter(()))))
        finally:
            proxy.terminate()


async def _delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    clock = asyncio.get_running_loop().time
    underway: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)

    async def receive() -> None:
        with suppress(OSError):
            while data := await reader.read(_BUFFER):
                await underway.put((clock() + ROUND_TRIP_SECONDS / 2, data))
        await underway.put((0, b""))

    receiving = asyncio.create_task(receive())
    with closing(writer), suppress(OSError):
        while (packet := await underway.get())[1]:
            await asyncio.sleep(packet[0] - clock())
            writer.write(packet[1])
            await writer.drain()
    receiving.cancel()


async def _serve(host: str, port: int) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection(host, port, limit=_BUFFER)
        await asyncio.gather(_delay(reader, requests), _delay(answers, writer))

    proxy = await asyncio.start_server(connect, host, 0, limit=_BUFFER)
    print(proxy.sockets[0].getsockname()[1], flush=True)
    await proxy.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1], int(sys.argv[2])))
