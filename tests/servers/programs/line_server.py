"""A blocking line server. Usage: line_server.py PORT threads|forks

run NAME COUNT   is answered by COUNT writes
spawn WAY        by a line from the server, one from a new process and another from the server
park             by a line in two writes, after which its thread sleeps on a lock for good
"""

import ctypes
import os
import signal
import socket
import socketserver
import subprocess
import sys
from collections.abc import Callable

CHILD_LINE = b"child\n"


def relay_output(connection: socket.socket) -> None:
    connection.sendall(subprocess.check_output(["echo", "child"]))


def lend_as_output(connection: socket.socket) -> None:
    subprocess.run(["echo", "child"], stdout=connection.fileno(), check=True)


def posix_spawn(connection: socket.socket) -> None:
    actions = [(os.POSIX_SPAWN_DUP2, connection.fileno(), 1)]
    os.waitpid(os.posix_spawnp("echo", ["echo", "child"], os.environ, file_actions=actions), 0)


def system(connection: socket.socket) -> None:
    connection.set_inheritable(True)
    os.system(f"bash -c 'echo child >&{connection.fileno()}'")
    connection.set_inheritable(False)


def fork(connection: socket.socket) -> None:
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        for byte in CHILD_LINE:
            connection.sendall(bytes([byte]))
        os._exit(0)


WAYS: dict[str, Callable[[socket.socket], None]] = {
    way.__name__: way for way in (relay_output, lend_as_output, posix_spawn, system, fork)
}


def park() -> None:
    """No hook sees a wait for a mutex."""
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.CDLL(None).pthread_mutex_lock(mutex)


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        for line in self.rfile:
            match line.decode().split():
                case ["run", name, count]:
                    for number in range(int(count)):
                        self.connection.sendall(f"{name} {number}\n".encode())
                case ["spawn", way]:
                    self.connection.sendall(b"before\n")
                    WAYS[way](self.connection)
                    self.connection.sendall(b"after\n")
                case ["park"]:
                    self.connection.sendall(b"par")
                    self.connection.sendall(b"ked\n")
                    park()


def main() -> None:
    kinds = {"threads": socketserver.ThreadingTCPServer, "forks": socketserver.ForkingTCPServer}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with kinds[sys.argv[2]](("127.0.0.1", int(sys.argv[1])), Handler) as server:
        server.daemon_threads = True
        server.serve_forever()


if __name__ == "__main__":
    main()
