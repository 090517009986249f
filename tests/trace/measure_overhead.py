"""Measures how much tracing slows the example relay, in interleaved pairs of runs.

From the top of the repository, as root: python3 -m tests.trace.measure_overhead
"""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tests.trace.rig import WRITEFOLD, beside, fanout_load, next_json, serving

# Every run follows a pause of about this length and a short warm-up, traced or not.
TRACER_START_SECONDS = 0.15


@dataclass(frozen=True)
class Case:
    name: str
    load: Sequence[str]
    rate: int = 0  # ticks a second; 0 saturates
    with_shim: bool = False
    options: Sequence[str] | None = ()  # of the trace; None for no trace
    share_of_pairs: float = 1


# The first is the load of the relay in docs/benchmarks.md.
STEADY = ("--viewers=2400", "--burst=2")
SATURATED = ("--backlog=16",)
CASES = [
    Case("2,400 clients at a set rate", STEADY, rate=5),
    Case("the same under the shim", STEADY, rate=5, with_shim=True, share_of_pairs=0.5),
    Case("200 clients, saturated", SATURATED),
    Case("the same with no trace at all, to show the noise", SATURATED, options=None,
         share_of_pairs=0.5),
    Case("the same under the shim, with `--writes`", SATURATED, with_shim=True,
         options=["--writes"], share_of_pairs=0.25),
]


@contextmanager
def tracing(pid: int, options: Sequence[str] | None) -> Iterator[None]:
    if options is None:
        time.sleep(TRACER_START_SECONDS)
        yield
        return
    with beside(WRITEFOLD, "trace", "--json", "--interval=0.1", *options, "-p", pid) as tracer:
        next_json(tracer)
        yield


def measure(case: Case, pairs: int, seconds: float) -> Iterator[tuple[float, float]]:
    """For each pair, traced over untraced: the CPU of a delivery, and deliveries a second."""
    settings = [*case.load, "--size=1200", "--warmup=0.5", "--runs", "--json"]
    with serving(case.with_shim) as relay:
        with beside(*fanout_load(relay), "--pid", relay.pid, *settings) as load:

            def run(trace_options: Sequence[str] | None) -> Any:
                with tracing(relay.pid, trace_options):
                    print(f"0.01 {case.rate}\n{seconds} {case.rate}", file=load.stdin, flush=True)
                    next_json(load)
                    return next_json(load)

            for pair in range(pairs):
                if sys.stderr.isatty():
                    print(f"pair {pair + 1} of {pairs}", end="\r", file=sys.stderr)
                if pair % 2:
                    traced, plain = run(case.options), run(None)
                else:
                    plain, traced = run(None), run(case.options)
                yield cost(traced) / cost(plain), traced["per_second"] / plain["per_second"]


def cost(result: Any) -> float:
    return float(result["server_cpu_seconds"] / result["deliveries"])


def summary(ratios: Sequence[float]) -> str:
    low, median, high = statistics.quantiles(ratios, n=4)
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=80, help="fewer for the lesser rows (80)")
    parser.add_argument("--seconds", type=float, default=0.2, help="of one run (0.2)")
    arguments = parser.parse_args()
    if arguments.pairs < 8 or not 0 < arguments.seconds <= 2:
        parser.error("it takes at least 8 pairs, and runs of up to 2 seconds")

    print("| Traced, as a multiple of untraced | CPU per message | Messages per second |")
    print("| --- | --- | --- |")
    for case in CASES:
        pairs = int(arguments.pairs * case.share_of_pairs)
        costs, rates = zip(*measure(case, pairs, arguments.seconds))
        print(f"| {case.name} | {summary(costs)} | {summary(rates)} |", flush=True)


if __name__ == "__main__":
    main()
