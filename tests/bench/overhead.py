"""Counts what the shim adds to a request with nothing to merge. Noise cannot hide a count."""

import re
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from tests.bench import no_harm, short_connection
from tests.bench.contender import wrapper
from tests.bench.errors import BenchError
from tests.bench.rig import BUILD, Rig, describe_machine
from tests.bench.samples import Record
from tests.bench.targets import MISSED
from tests.bench.variants import Variant
from tests.bench.workloads import OVERHEAD
from tests.servers.harness import HOST, PATIENCE, Server, free_port, server_folder, wait_until

PACKAGES = ("strace", "valgrind")
SERVERS = {"epoll loop": "epoll", "blocking thread": "blocking",
           "pool worker on a condition": "workers condition pool"}
# The difference of two runs leaves out the start, the exit and what the shim learns at first.
FEW, MANY = 500, 2500
# Every thread is asleep again before the next request, so that each takes the same path.
PAUSE_SECONDS = 0.0005
# Half of the last digit that the table shows.
NO_CALL = 0.005


@dataclass(frozen=True)
class Counter:
    """A tool that leaves its total in the file `counts`."""

    command: Callable[[list[str]], list[str]]  # from the variant's `env` command
    total: str


INSTRUCTIONS = Counter(
    lambda env: [*env, "valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=counts"],
    r"^totals: (\d+)")
SYSTEM_CALLS = Counter(lambda env: ["strace", "-fc", "-U", "calls,name", "-o", "counts", *env],
                       r"^ *(\d+) total")


def _ask(port: int, requests: int) -> None:
    with socket.create_connection((HOST, port), PATIENCE) as client:
        for _ in range(requests):
            client.sendall(no_harm.MESSAGE)
            if client.recv(len(no_harm.MESSAGE)) != no_harm.MESSAGE:
                raise BenchError("a reply is corrupt")
            time.sleep(PAUSE_SECONDS)


def _total(counter: Counter, kind: str, variant: Variant, rig: Rig, requests: int) -> int:
    with server_folder() as folder:
        port = free_port()
        command = rig.server.command(*counter.command(wrapper(variant, folder)),
                                     BUILD / "bench/no-harm-server", port, *kind.split())
        with Server(command, port, folder) as server:
            _ask(port, requests)
            wait_until(lambda: not server.pids(), "the server to end")
        found = re.search(counter.total, Path(folder, "counts").read_text(), re.MULTILINE)
        # The shim speaks only when it does not work as usual.
        if not found or server.output():
            raise BenchError(f"{variant.name}: there is no valid count: {server.output()}")
        return int(found[1])


def per_request(counter: Counter, kind: str, variant: Variant, rig: Rig,
                requests: tuple[int, int] = (FEW, MANY)) -> float:
    few, many = (_total(counter, kind, variant, rig, count) for count in requests)
    return (many - few) / (requests[1] - requests[0])


def row(label: str, plain: list[float], own: list[float]) -> list[str]:
    """Each list has the instructions and the system calls of a request."""
    instructions, calls = (mine - base for mine, base in zip(own, plain))
    return [label, f"{plain[0]:.0f}", f"{instructions:+.0f}", f"{plain[1]:.2f}", f"{calls:+.2f}",
            "met" if calls < NO_CALL else MISSED]


def measure(variants: list[Variant], rig: Rig) -> Record:
    """The first variant is the base."""
    record = Record(OVERHEAD, describe_machine())
    rows = []
    try:
        for title, kind in SERVERS.items():
            plain, *others = ([per_request(counter, kind, variant, rig)
                               for counter in (INSTRUCTIONS, SYSTEM_CALLS)] for variant in variants)
            rows += [row(f"{title} ({variant.name})", plain, own)
                     for variant, own in zip(variants[1:], others)]
        short = short_connection.measure(variants, rig)
    except (BenchError, RuntimeError, OSError) as failure:
        record.failure = str(failure)
        return record
    headers = ("Server", "Plain instructions", "Added", "Plain system calls", "Added",
               "No added system call")
    record.output = ("Per request with nothing to merge, by callgrind (user space) and strace:\n\n"
                     + tabulate(rows, headers, tablefmt="github", disable_numparse=True)
                     + f"\n\n{short}")
    return record
