"""Network namespaces of the caller's own, joined by veth pairs with an MTU of 1,500."""

import ctypes
import os
import shlex
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_interface

from tests.servers.harness import find_program


class NoNamespaces(Exception):
    """This machine or this user cannot set them up."""


def _configure(*words: object) -> None:
    command = [find_program("ip") or "ip", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise NoNamespaces("network namespaces need root: "
                           f"`{shlex.join(command)}` said: {done.stderr.strip()}")


@dataclass(frozen=True)
class Namespace:
    name: str

    def command(self, *words: object) -> list[str]:
        return [find_program("ip") or "ip", "netns", "exec", self.name, *map(str, words)]

    def run(self, *words: object) -> None:
        _configure(*self.command(*words)[1:])

    def ip(self, *words: object) -> None:
        _configure("-n", self.name, *words)

    def add_address(self, device: str, address: str) -> None:
        at_once = ["nodad"] * (ip_interface(address).version == 6)
        self.ip("address", "add", address, "dev", device, *at_once)

    def join(self, other: "Namespace", device: str) -> None:
        """The device has that name at both ends."""
        self.ip("link", "add", device, "type", "veth", "peer", device, "netns", other.name)
        for end in (self, other):
            end.ip("link", "set", device, "up")

    def open_socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        def in_own_thread() -> socket.socket:
            with open(f"/run/netns/{self.name}") as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), 0):
                    raise OSError(ctypes.get_errno(), "setns")
            return socket.socket(family, kind, protocol)

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(in_own_thread).result()


@contextmanager
def namespace(role: str) -> Iterator[Namespace]:
    name = f"writefold-{os.getpid()}-{role}"
    _configure("netns", "add", name)
    try:
        yield Namespace(name)
    finally:
        _configure("netns", "delete", name)
