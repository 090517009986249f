"""Servers that write a reply in parts. With two parts they stall under Nagle's algorithm."""

import signal
import subprocess
import sys

import pytest

from tests.servers.harness import HOST
from tests.servers.load import Load
from tests.servers.wire import Client, content, fetch

FILES = {f"/{size}": content(size, size) for size in (1, 200, 3000, 9000, 400_000)}


@pytest.fixture(scope="session")
def java_classes(programs, tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", classes, programs / "SplitReplies.java"], check=True)
    return classes


@pytest.fixture(params=["python", "jdk", "jdk-pool"])
def server(request, variant, folder, port):
    for path, body in FILES.items():
        (folder / path.lstrip("/")).write_bytes(body)
    if request.param == "python":
        command = [sys.executable, "-m", "http.server", "-b", HOST, "-p", "HTTP/1.1", port]
    else:
        classes = request.getfixturevalue("java_classes")
        threads = 4 if request.param == "jdk-pool" else 0
        command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "SplitReplies", port, threads]
    variant.hold_even_rare_writes()
    # Python would die of SIGTERM without a summary.
    with variant.serve(command, port, stop_signal=signal.SIGINT) as running:
        yield running


def small_reply(client):
    fetch(client, "/200", FILES["/200"])


def test_reply_arrives_as_one_segment(server, variant):
    def download_and_close(_):
        # Java closes a socket by dup2, and the next connection gets the same number.
        for path, body in FILES.items():
            with Client(server.port) as client:
                fetch(client, path, body, close=True)

    with Client(server.port) as client:
        variant.assert_coalesces(client, small_reply, most=1)
        with Load(download_and_close, download_and_close, download_and_close):
            for path, body in FILES.items():
                fetch(client, path, body)
        variant.assert_coalesces(client, small_reply, most=1)
