"""A loopback relay that makes a server seem distant: 30 ms of round trip, and 50 Mbit/s each way."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from kubeshim.lab.processes import tethered

ROUND_TRIP_SECONDS = 0.03
BYTES_A_SECOND = 50e6 / 8
PACKET_BYTES = 16 << 10
# More than the link can hold in flight, so that the rate alone limits a transfer.
MOST_PACKETS = 64


@contextmanager
def distant(api):
    command = [sys.executable, "-m", __name__, str(urlsplit(api.url).port)]
    with tethered(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as relay:
        yield replace(api, url=f"https://127.0.0.1:{int(relay.stdout.readline())}")


class Direction:
    """One way of the link, which all connections share."""

    def __init__(self):
        self._free_at = 0

    async def carry(self, reader, writer):
        packets = asyncio.Queue(MOST_PACKETS)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._deliver(packets, writer))
            while data := await reader.read(PACKET_BYTES):
                self._free_at = max(self._free_at, time.monotonic()) + len(data) / BYTES_A_SECOND
                await packets.put((self._free_at + ROUND_TRIP_SECONDS / 2, data))
            await packets.put(None)

    async def _deliver(self, packets, writer):
        while packet := await packets.get():
            due, data = packet
            await asyncio.sleep(due - time.monotonic())
            writer.write(data)
            await writer.drain()
        writer.write_eof()


async def main(port):
    up, down = Direction(), Direction()

    async def relay(client_reader, client_writer):
        # Loopback completes TCP's handshake at once. Over the link it would take a round trip.
        await asyncio.sleep(ROUND_TRIP_SECONDS)
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        with suppress(ExceptionGroup):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(up.carry(client_reader, server_writer))
                tasks.create_task(down.carry(server_reader, client_writer))
        client_writer.close()
        server_writer.close()

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
