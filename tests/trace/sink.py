"""The sender's peer. It runs in the test's own process, which is never traced."""

import socket
import struct
import threading
from contextlib import suppress

from tests.servers.harness import wait_until

DATA_SEGS_IN_OFFSET = 152


class Sink:
    def __init__(self, listener):
        self.host, self.port = listener.getsockname()[:2]
        self.may_read = threading.Event()
        self.may_read.set()
        self._listener = listener
        self._ended = []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.may_read.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                link = self._listener.accept()[0]
                threading.Thread(target=self._read, args=[link], daemon=True).start()

    def _read(self, link):
        self.may_read.wait()
        size = 0
        with link, suppress(ConnectionError):
            while data := link.recv(1 << 20):
                size += len(data)
                if 1 in data:
                    link.send(bytes(data.count(1)))
            info = link.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
            self._ended.append((size, *struct.unpack_from("I", info, DATA_SEGS_IN_OFFSET)))

    def received(self, connections=1):
        """Bytes, and data packets by TCP_INFO, once that many connections have ended."""
        wait_until(lambda: len(self._ended) >= connections, "the sender's connections to end")
        return tuple(map(sum, zip(*self._ended)))
