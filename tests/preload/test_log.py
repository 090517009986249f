"""The shim's warnings go to stderr, and to nothing else that has its number."""

import socket
import subprocess
import sys

import pytest

WARNING = b"all writes go direct from now on"
# Holds a write, does what the test says, and makes the shim retire with a warning.
PROGRAM = """if True:
    import ctypes, os, socket, sys
    listener = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(listener.getsockname())
    peer = listener.accept()[0]
    peer.setblocking(False)
    client.send(b"x")
    try:
        sys.exit(f"not held: {peer.recv(1)}")
    except BlockingIOError:
        pass
    exec(sys.argv[1])
    ctypes.CDLL(None).unshare(0x400)  # CLONE_FILES
    os.write(2, b"own")
"""


@pytest.fixture
def retire(library, tmp_path):
    def retire(first, **streams):
        variables = {"LD_PRELOAD": str(library), "WRITEFOLD_MODE": "delay",
                     "WRITEFOLD_DELAY": "600s", "WRITEFOLD_RAW_SYSCALLS": "ignore"}
        subprocess.run([sys.executable, "-IS", "-c", PROGRAM, first], env=variables, cwd=tmp_path,
                       check=True, timeout=30, **streams)

    return retire


def test_a_file_that_took_the_number_gets_no_warning(retire, tmp_path):
    retire("os.close(2); assert os.open('data', os.O_WRONLY | os.O_CREAT) == 2")
    assert (tmp_path / "data").read_bytes() == b"own"


def test_a_log_that_was_put_there_gets_it(retire, tmp_path):
    retire("os.dup2(os.open('log', os.O_WRONLY | os.O_CREAT), 2)")
    assert WARNING in (tmp_path / "log").read_bytes()


@pytest.mark.parametrize("streams, is_warned", [(["stdout", "stderr"], True),
                                                (["stdin", "stdout", "stderr"], False)],
                         ids=["journal", "inetd"])
def test_a_unix_socket_gets_it_unless_it_is_a_client(retire, streams, is_warned):
    near, far = socket.socketpair()
    with near, far:
        retire("", **dict.fromkeys(streams, far))
        said = near.recv(4096)
    assert said.endswith(b"own") and (WARNING in said) == is_warned == (said != b"own")
