"""The test's side of programs/puppet.py."""

import json
import os
import select
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

from tests.servers.harness import HOST, PATIENCE
from tests.servers.wire import data_segments_in

# Nothing leaves before a test makes it.
LONG_WINDOW = ("--mode", "delay", "--delay", "600s")
# The very first write is queued too, with no check of Python's code or of the kernel's counts.
UNCHECKED = ("--raw-syscalls", "ignore")
# The answer to an order is other output, which would hand the queued bytes to the kernel.
QUEUED = (*UNCHECKED, "--output-flush", "0")
HOLD = (*LONG_WINDOW, *QUEUED)


class Puppet:
    def __init__(self, stage):
        self.stage = stage
        self.data = stage.accept(stage.data_listener)
        self.orders = stage.accept(stage.order_listener)
        self.answers = stage.cleanup.enter_context(self.orders.makefile())
        self.pid = int(self.answers.readline())
        self.written = 0
        self.unread = b""

    def order(self, *words):
        self.orders.sendall(json.dumps(words).encode() + b"\n")
        return self.answers.readline()

    def fork(self):
        self.order("fork")
        child = Puppet(self.stage)
        # A socket that a fork has shared would be held in the kernel.
        self.receive()
        self.order("connect")
        self.data = self.stage.accept(self.stage.data_listener)
        return child

    def write(self, count):
        """Makes that many writes of 8 bytes, all different."""
        pieces = [f"{self.written + number:7}," for number in range(count)]
        self.written += count
        self.unread += "".join(pieces).encode()
        assert self.order("write", pieces) == "done\n"

    def receive(self):
        """Waits for all that was written, and checks it."""
        received = b""
        while len(received) < len(self.unread) and (more := self.data.recv(65536)):
            received += more
        assert received == self.unread
        self.unread = b""

    def assert_holds(self):
        before = data_segments_in(self.data)
        self.write(5)
        assert not select.select([self.data], [], [], 0.05)[0]
        assert data_segments_in(self.data) == before

    def assert_sends_directly(self):
        self.write(1)
        self.receive()
        before = data_segments_in(self.data)
        for _ in range(3):
            self.write(1)
            self.receive()
        assert data_segments_in(self.data) == before + 3

    def end(self):
        self.orders.shutdown(socket.SHUT_WR)
        self.receive()
        assert self.data.recv(1) == b""


class Stage:
    """Starts puppets in `folder`, and ends them with all their descendants."""

    def __init__(self, script, folder):
        self.script = script
        self.folder = folder
        self.cleanup = ExitStack()
        self.data_listener = self.cleanup.enter_context(socket.create_server((HOST, 0)))
        self.order_listener = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.order_listener.bind(str(folder / "orders"))
        self.order_listener.listen()
        (folder / "orders").chmod(0o666)

    def accept(self, listener):
        listener.settimeout(PATIENCE)
        connection = self.cleanup.enter_context(listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection

    def launch(self, command, *arguments, **options):
        process = command.start(*arguments, cwd=self.folder, start_new_session=True,
                                **{"stdout": subprocess.DEVNULL, "stderr": None} | options)
        self.cleanup.enter_context(process)
        self.cleanup.callback(kill_group, process.pid)
        return process

    def puppet_words(self):
        return ["/usr/bin/python3", "-IS", self.script, "orders",
                self.data_listener.getsockname()[1]]

    def start(self, command, *flags, **options):
        """A puppet under `writefold run`."""
        self.launch(command, "run", *flags, "--", *self.puppet_words(), **options)
        return Puppet(self)


def kill_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
