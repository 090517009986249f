"""The relay, against the `websockets` package as an independent client."""

import asyncio
import socket
import struct

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.legacy.client import connect

from tests.servers.harness import HOST, PATIENCE, Server, free_port

STAMP = b"12345678"


@pytest.fixture(params=[[], ["--batch"]], ids=["call-by-call", "batched"])
def port(request, build, tmp_path):
    number = free_port()
    command = [build / "examples/relay", "--port", number, *request.param]
    with Server(command, number, tmp_path) as server:
        yield number
        assert server.stop() == 0


def converse(port, talk):
    """Calls `talk` with a publisher and two viewers."""
    async def connected():
        url = f"ws://{HOST}:{port}"
        async with connect(url) as first, connect(url) as second:
            async with connect(url + "/publish") as publisher:
                await talk(publisher, first, second)

    asyncio.run(asyncio.wait_for(connected(), PATIENCE))


async def expect_frame(viewer, frame):
    assert await viewer.recv() == b"T" + STAMP
    assert await viewer.recv() == b"S" + struct.pack(">Q", len(frame))
    assert await viewer.recv() == frame


def test_each_viewer_gets_a_frame_as_three_messages(port):
    async def talk(publisher, *viewers):
        for size in (8, 125, 126, 65_535, 65_536, 1 << 20):
            frame = STAMP.ljust(size, b"x")
            await publisher.send(frame)
            for viewer in viewers:
                await expect_frame(viewer, frame)

    converse(port, talk)


def test_a_viewer_can_ping_and_leave_but_not_publish(port):
    async def talk(publisher, leaving, staying):
        await leaving.send(STAMP + b"from a viewer")
        await (await leaving.ping())
        await leaving.close()
        assert leaving.close_code == 1000
        await publisher.send(STAMP)
        await expect_frame(staying, STAMP)

    converse(port, talk)


@pytest.mark.parametrize("message", [b"short", [STAMP, STAMP]], ids=["no-stamp", "fragmented"])
def test_a_frame_that_it_cannot_relay_ends_the_publisher(port, message):
    async def talk(publisher, *_):
        with pytest.raises(ConnectionClosed):
            await publisher.send(message)
            await publisher.recv()
        assert publisher.close_code in (1003, 1006)

    converse(port, talk)


def test_plain_http_is_refused(port):
    with socket.create_connection((HOST, port), PATIENCE) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 400 ")
