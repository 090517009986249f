"""The cases of the micro-benchmarks. Each run verifies order, counts and checksums."""

import itertools
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.stress.programs import MODES, run, variables

DESIGNS = ("plain-lock", "rwlock", "lock-free")
QUEUE_MODES = tuple(mode for mode in MODES if mode != "cork")
WRITER_COUNTS = (1, 2, 4, 8)
TARGETS = {"file": "a file", "pipe": "a pipe", "null": "/dev/null"}
PROCESS_CALLS = {"signal": "ignores SIGPIPE and restores it", "dlopen": "calls `dlopen`"}


@dataclass(frozen=True)
class Load:
    producers: int
    batch_writes: int
    vectored: int
    swinging: int

    def cells(self):
        return (self.producers, self.batch_writes or "none", "writev" if self.vectored else "write",
                "swing" if self.swinging else "48")


LOADS = [Load(*choice) for choice in itertools.product((1, 8), (1, 16, 0), (0, 1), (0, 1))]


@dataclass
class Micro:
    build: Path

    def run(self, settings, library="libwritefold.so", **flags):
        # The subject has the shim's own sends in it, for the designs that run without the shim.
        return run(self.build / "tests/micro/micro", variables(raw_syscalls="ignore", **settings),
                   preload=library and self.build / library, **flags)

    def queue(self, load, variant, mode, milliseconds):
        """`variant` is "plain", "shim" or one of DESIGNS."""
        return self.run({"mode": mode, "batch_writes": load.batch_writes},
                        library="libwritefold.so" if variant == "shim" else None,
                        design=variant if variant in DESIGNS else "libc",
                        producers=load.producers, vectored=load.vectored, swinging=load.swinging,
                        milliseconds=milliseconds)

    def writers(self, mode, writers, milliseconds):
        return self.run({"mode": mode, "writers": writers}, sockets=256, producers=2,
                        milliseconds=milliseconds)

    def hold(self, milliseconds, **flags):
        return self.run({}, part="hold", pinned=1, milliseconds=milliseconds, **flags)

    def calls_while_holding(self, milliseconds):
        """Returns the number of writes, and how often the subject made each system call."""
        with tempfile.TemporaryDirectory() as folder:
            figures = self.hold(milliseconds, launcher=[
                "strace", "-ff", "--seccomp-bpf", "-e", "trace=!getppid", "-e", "signal=none",
                "-e", "raw=all", "-qq", "-o", f"{folder}/calls"])
            threads = [Counter(line.partition("(")[0] for line in path.read_text().splitlines())
                       for path in Path(folder).iterdir()]
        calls = sum((thread for thread in threads if "epoll_create1" not in thread), Counter())
        # The program's own poll, which ends each run of writes.
        calls["poll"] = max(0, calls["poll"] - figures["turns"])
        return figures["records"], calls

    def files(self, target, holding, milliseconds):
        return self.run({"mode": "delay", "delay": "60s"} if holding else {}, part="pass", pinned=1,
                        target=target, holding=holding, milliseconds=milliseconds)

    def scale(self, sockets, milliseconds):
        return self.run({"delay": "60s"}, library="tests/micro/libwritefold.so", part="scale",
                        pinned=1, sockets=sockets, milliseconds=milliseconds)

    def idle(self, call, idle_sockets, milliseconds):
        return run(self.build / "tests/micro/micro", preload=self.build / "libwritefold.so",
                   part="idle", pinned=1, target=call, sockets=1 + idle_sockets,
                   milliseconds=milliseconds)
