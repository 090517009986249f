"""Starts and stops real servers on free loopback ports, with or without the shim."""

import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

HOST = "127.0.0.1"
# Seconds. Only a failing run waits this long.
PATIENCE = 60.0

Result = TypeVar("Result")
Command = Sequence[object]

_port_claims: list[socket.socket] = []


def wait_until(condition: Callable[[], Result], what: str, timeout: float = PATIENCE) -> Result:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    """A port that stays free until a server binds it.

    It lies below the range that the kernel gives to clients, and an abstract Unix socket of its
    name, kept until this process ends, stops parallel test runs from choosing it too.
    """
    for port in random.SystemRandom().sample(range(20000, 32000), 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0writefold-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port
    raise RuntimeError("found no free port")


def socket_path(folder: Path, port: int) -> Path:
    """The Unix socket that stands for a port."""
    return folder / f"{port}.socket"


def is_listening(port: int, pid: int | str = "self") -> bool:
    """Asks the kernel, because a trial connection would show in the server's counts."""
    signs = {"tcp": rf":{port:04X} 0+:0000 0A", "udp": rf":{port:04X} 0+:0000 07",
             "unix": rf" 00010000 0001 .*/{port}\.socket\n"}
    with suppress(FileNotFoundError, ProcessLookupError):
        return any(re.search(sign, table.read_text(errors="replace"))
                   for name, sign in signs.items()
                   for table in Path(f"/proc/{pid}/net").glob(f"{name}*"))
    return False


def unprivileged_user() -> pwd.struct_passwd:
    """Who runs the servers that refuse to be root: `nobody` for root, else the caller."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def as_unprivileged(command: Command) -> Command:
    if os.geteuid() != 0:
        return command
    user = unprivileged_user()
    return ["setpriv", "--reuid", user.pw_uid, "--regid", user.pw_gid, "--clear-groups", *command]


@contextmanager
def server_folder() -> Iterator[Path]:
    """A temporary folder that a server can still use after it has dropped root."""
    with tempfile.TemporaryDirectory(prefix="writefold-") as name:
        os.chown(name, unprivileged_user().pw_uid, -1)
        os.chmod(name, 0o755)
        yield Path(name)


def find_program(name: str) -> str | None:
    """Looks in the sbin folders too, which only root has on its PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def plain_environment() -> dict[str, str]:
    """The caller's environment without any shim or setting."""
    return {
        name: value
        for name, value in os.environ.items()
        if name != "LD_PRELOAD" and not name.startswith("WRITEFOLD")
    }


def living_parents() -> dict[int, int]:
    """The parent of each process that has not ended."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (stat / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state not in b"ZX":
                parents[int(stat.name)] = int(parent)
    return parents


class Server:
    """Runs `command` in `folder`; entering waits until it listens, leaving ends all its processes.

    `environment` is added to plain_environment(). A server that daemonises needs `pid_file`.
    """

    def __init__(
        self,
        command: Command,
        port: int,
        folder: Path,
        environment: Mapping[str, object] | None = None,
        *,
        pid_file: Path | None = None,
        stop_signal: int = signal.SIGTERM,
    ) -> None:
        self.port = port
        self._pid_file = pid_file
        self._stop_signal = stop_signal
        self._log = folder / f"server-{port}.log"
        added = {name: str(value) for name, value in (environment or {}).items()}
        arguments = [str(part) for part in command]
        arguments[0] = find_program(arguments[0]) or arguments[0]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                # A shell's background job inherits SIGINT and SIGQUIT as ignored.
                ["env", "--default-signal", *arguments],
                cwd=folder,
                env=plain_environment() | added,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def __enter__(self) -> "Server":
        try:
            wait_until(self._is_ready, f"a server on port {self.port}")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            print(f"The server on port {self.port} said:\n{self.output()}")
            self.kill()
        else:
            self.stop()

    def _is_ready(self) -> bool:
        status = self._process.poll()
        if status is not None and (status or not self._pid_file):
            raise RuntimeError(f"{self._process.args!r} ended with {status}:\n{self.output()}")
        if self._pid_file:
            written = self._pid_file.read_text() if self._pid_file.exists() else ""
            if not written.endswith("\n"):
                return False
            self.pid = int(written)
        return is_listening(self.port, self.pid)

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def pids(self) -> list[int]:
        """The main process, then its descendants."""
        parents = living_parents()
        family = [self.pid] if self.pid in parents else []
        for member in family:
            family.extend(pid for pid, parent in parents.items() if parent == member)
        return family

    def stop(self) -> int:
        """Asks the server to end, waits for all its processes, and returns the exit status."""
        family = self.pids()
        try:
            if self.pid in family:
                os.kill(self.pid, self._stop_signal)
            wait_until(lambda: living_parents().keys().isdisjoint(family), "the server to end")
        except BaseException:
            _kill_all(family)
            self._process.wait()
            raise
        return self._process.wait()

    def kill(self) -> None:
        _kill_all(self.pids())
        self._process.wait()


def _kill_all(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
