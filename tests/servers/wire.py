"""The client's side of a connection: checked content, and the segments that carried it."""

import random
import socket
import ssl
import statistics
import struct
from collections.abc import Callable
from http.client import parse_headers
from pathlib import Path

from tests.servers.harness import HOST, PATIENCE

# Of tcpi_data_segs_in in the kernel's struct tcp_info.
DATA_SEGMENTS_IN_OFFSET = 152


def data_segments_in(connection: socket.socket) -> int:
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, DATA_SEGMENTS_IN_OFFSET + 4)
    return int(struct.unpack_from("I", info, DATA_SEGMENTS_IN_OFFSET)[0])


def content(name: object, size: int) -> bytes:
    """Bytes that depend on `name` and never repeat, so that any slip shows."""
    return random.Random(str(name)).randbytes(size)


def connect(place: int | Path) -> socket.socket:
    """To a port on loopback, or to a Unix socket."""
    if isinstance(place, int):
        connection = socket.create_connection((HOST, place), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    connection.connect(str(place))
    return connection


class Client:
    def __init__(self, place: int | Path, tls: ssl.SSLContext | None = None) -> None:
        self.socket = connect(place)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.input = self.socket.makefile("rb")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def expect(self, wanted: bytes) -> None:
        received = self.input.read(len(wanted))
        if received != wanted:
            pairs = enumerate(zip(received, wanted))
            at = next((index for index, (got, due) in pairs if got != due), len(received))
            raise AssertionError(
                f"at byte {at} of {len(wanted)} came {received[at:at + 60]!r}, "
                f"not {wanted[at:at + 60]!r}"
            )

    def expect_end(self) -> None:
        assert self.input.read() == b""

    def typical_segments(self, exchange: Callable[["Client"], object]) -> float:
        """The median count of data segments that arrive during `exchange`."""
        counts = []
        for _ in range(7):
            before = data_segments_in(self.socket)
            exchange(self)
            counts.append(data_segments_in(self.socket) - before)
        return statistics.median(counts)


def http_request(path: str, *, close: bool = False) -> bytes:
    ending = "Connection: close\r\n" if close else ""
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{ending}\r\n".encode()


def expect_http_head(client: Client, length: int) -> None:
    client.expect(b"HTTP/1.1 200 OK\r\n")
    assert parse_headers(client.input)["Content-Length"] == str(length)


def expect_http_reply(client: Client, body: bytes) -> None:
    expect_http_head(client, len(body))
    client.expect(body)


def fetch(client: Client, path: str, body: bytes, *, close: bool = False) -> None:
    client.send(http_request(path, close=close))
    expect_http_reply(client, body)
    if close:
        client.expect_end()
