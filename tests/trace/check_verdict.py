"""Sets the verdict's predictions beside what the shim then does to real servers.

From the top of the repository, as root: python3 -m tests.trace.check_verdict
It needs Debian's redis-server. It fails if `auto` merges a share far from the predicted one.
"""

import argparse
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tests.servers.harness import HOST, Command
from tests.trace.rig import WRITEFOLD, ask_writefold, beside, fanout_load, serving

TOLERATED_SHARE = 0.15
WARM_UP = 1.0
LONGEST_LOAD = 300


class Workload(NamedTuple):
    title: str
    server: str
    load_options: Sequence[str]


WORKLOADS = [
    Workload("Node `ws`, saturated", "node-ws", []),
    Workload("Node `ws`, 100 messages/s", "node-ws", ["--rate=100"]),
    Workload("Node `ws`, 25 bursts of 4 a second", "node-ws", ["--rate=25", "--burst=4"]),
    Workload("mosquitto, saturated", "mosquitto", []),
    Workload("mosquitto, 100 messages/s", "mosquitto", ["--rate=100"]),
    Workload("Redis, 50 connections", "redis", []),
    Workload("Redis, 16 requests pipelined", "redis", ["-P", "16"]),
]


@contextmanager
def under_load(workload: Workload, with_shim: bool) -> Iterator[int]:
    with serving(workload.server, with_shim) as server:
        load: Command
        if workload.server == "redis":
            load = ["timeout", LONGEST_LOAD, "redis-benchmark", "-h", HOST, "-p", server.port]
            load += ["--csv", "-t", "get", "-n", 1_000_000_000]
        else:
            load = [*fanout_load(workload.server, server), "--seconds", LONGEST_LOAD]
        with beside(*load, *workload.load_options):
            time.sleep(WARM_UP)
            yield server.pid


def real_writes_per_send(pid: int, settings: str, seconds: float) -> float:
    subprocess.run([WRITEFOLD, "set", str(pid), *settings.split()], check=True)
    time.sleep(0.2)
    before = ask_writefold("stat", "--json", pid)
    time.sleep(seconds)
    after = ask_writefold("stat", "--json", pid)
    return float((after["writes"] - before["writes"]) / (after["sends"] - before["sends"]))


def check(workload: Workload, seconds: float) -> bool:
    with under_load(workload, with_shim=False) as pid:
        verdict = ask_writefold("trace", "--json", "--duration", seconds, "-p", pid)["verdict"]
    with under_load(workload, with_shim=True) as pid:
        pairs = [
            (each["writes_per_send"], real_writes_per_send(pid, each["settings"], seconds))
            for each in verdict["predictions"]
        ]
    answer = verdict["answer"].replace("_", " ")
    if "delay" in (verdict["settings"] or ""):
        answer += " with `delay`"
    cells = [workload.title, answer, *(f"{guess:.1f} / {real:.1f}" for guess, real in pairs)]
    print("|", " | ".join(cells), "|", flush=True)
    return bool(pairs and abs(1 / pairs[0][0] - 1 / pairs[0][1]) <= TOLERATED_SHARE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.5, help="of one measurement (1.5)")
    parser.add_argument("--only", choices=sorted({workload.server for workload in WORKLOADS}))
    arguments = parser.parse_args()
    if not 0.1 <= arguments.seconds <= 60:
        parser.error("--seconds takes 0.1 to 60")

    print("| Writes a send: predicted / real | Verdict | `auto` | `delay` 1 ms | 5 ms | 25 ms |")
    print("| --- | --- | --- | --- | --- | --- |")
    chosen = [workload for workload in WORKLOADS if arguments.only in (None, workload.server)]
    missed = [workload.title for workload in chosen if not check(workload, arguments.seconds)]
    if missed:
        raise SystemExit(f"Off by over {TOLERATED_SHARE:.0%} of the calls: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
