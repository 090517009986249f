"""A WSGI application that sends the file named by the path, in pieces of 20 bytes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PIECE = 20


def application(request: dict[str, Any], start: Callable[..., object]) -> Iterator[bytes]:
    body = Path(Path(request["PATH_INFO"]).name).read_bytes()
    start("200 OK", [("Content-Length", str(len(body)))])
    for offset in range(0, len(body), PIECE):
        yield body[offset:offset + PIECE]
