"""A broadcast server on `websockets`: what a client at /publish sends goes to all other clients.

Usage: python3 python_websockets.py ADDRESS PORT [--nagle]
"""

import asyncio
import contextlib
import signal
import socket
import sys

from websockets.exceptions import ConnectionClosed
from websockets.legacy.protocol import broadcast
from websockets.legacy.server import WebSocketServerProtocol, serve

viewers: set[WebSocketServerProtocol] = set()


async def handle(client: WebSocketServerProtocol) -> None:
    if "--nagle" in sys.argv:
        connection = client.transport.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
    if client.path == "/publish":
        with contextlib.suppress(ConnectionClosed):
            async for message in client:
                broadcast(viewers, message)
    else:
        viewers.add(client)
        await client.wait_closed()
        viewers.remove(client)


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The load client expects nothing but what it published, so no pings.
    async with serve(handle, sys.argv[1], int(sys.argv[2]), ping_interval=None, close_timeout=0.1):
        await stop.wait()


if __name__ == "__main__":
    asyncio.run(main())
