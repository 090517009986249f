import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers.harness import PATIENCE, plain_environment, server_folder
from tests.trace.sink import Sink

SENDER = Path(__file__).with_name("sender.py")


def words(command):
    return [str(word) for word in command]


@pytest.fixture
def sink():
    with Sink(socket.create_server(("127.0.0.1", 0), backlog=1024)) as sink:
        yield sink


@pytest.fixture
def sender(sink):
    """Gives the command for a scenario of sender.py."""
    return lambda scenario, to=sink, script=SENDER: [
        sys.executable, "-IS", script, to.host, to.port, scenario
    ]


@pytest.fixture
def start():
    """Starts a process with pipes, which does not outlive the test."""
    processes = []

    def start(*command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(
            subprocess.Popen(words(command), text=True, env=plain_environment(), **pipes, **options)
        )
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    def run(*command, status=0):
        process = start(*command)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    return run


@pytest.fixture
def start_ready(start):
    """Starts a sender, and waits until it says that it is ready."""

    def start_ready(*command):
        process = start(*command)
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        return process

    return start_ready


@pytest.fixture(scope="session")
def bpf(writefold):
    """Skips for what the machine lacks; fails if the kernel refuses the programs themselves."""
    check = subprocess.run([writefold, "trace", "--check"], capture_output=True, text=True)
    if any(cause in check.stderr for cause in ["not permitted", "no BTF", "was not built"]):
        pytest.skip(check.stderr.strip())
    assert (check.returncode, check.stderr) == (0, "")


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to change user or to make namespaces")


@pytest.fixture
def trace(bpf, writefold, run, tmp_path):
    """Runs `writefold trace --json` to its end, and gives the report."""

    def trace(*arguments):
        run(writefold, "trace", "--json", "-o", tmp_path / "report", *arguments)
        return json.loads((tmp_path / "report").read_text())

    return trace


@pytest.fixture
def attach(bpf, writefold, start):
    """Starts to trace a process at intervals, and returns once that is under way."""

    def attach(process, *options):
        tracer = start(writefold, "trace", "--json", "-i", "0.1", *options, "-p", process.pid)
        assert tracer.stdout.readline(), tracer.stderr.read()
        return tracer

    return attach


@pytest.fixture
def copy(build):
    """A folder with the product and the sender, which any user can reach."""
    with server_folder() as folder:
        for part in [SENDER, *build.glob("*writefold*")]:
            if part.is_file():
                shutil.copy(part, folder)
        yield folder
