"""For measure_overhead.py: the relay on one core, and its load on another."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.servers.harness import Command, Server, free_port, plain_environment, server_folder

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
WRITEFOLD = BUILD / "writefold"

_cores = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = _cores[0], _cores[-1]


@contextmanager
def serving(with_shim: bool) -> Iterator[Server]:
    port = free_port()
    wrapper: Command = ["taskset", "-c", SERVER_CORE]
    if with_shim:
        wrapper = [*wrapper, WRITEFOLD, "run", "--"]
    command = [ROOT / "examples/serve", "--port", port, "relay", *wrapper]
    with server_folder() as folder, Server(command, port, folder) as server:
        yield server


@contextmanager
def beside(*command: object) -> Iterator["subprocess.Popen[str]"]:
    """Runs a command on the load's core, and ends it afterwards."""
    words = [str(word) for word in ["taskset", "-c", LOAD_CORE, *command]]
    with subprocess.Popen(
        words, text=True, env=plain_environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def fanout_load(server: Server) -> Command:
    return [BUILD / "examples/fanout-load", "--protocol", "relay", "--port", server.port]


def next_json(process: "subprocess.Popen[str]") -> Any:
    line = process.stdout.readline() if process.stdout else ""
    if not line:
        raise SystemExit(f"{process.args!r} gave no result")
    return json.loads(line)
