"""Code that sends without libc, when it is there from the start or comes with liburing."""

import dataclasses
import sys

import pytest

from tests.preload.driver import BUILD, NATIVE, PROFILES, all_cases, run_to_success
from tests.preload.summary import run_reporting

RING = dataclasses.replace(NATIVE, program="preload/ring")
CHECKED = {"WRITEFOLD_RAW_SYSCALLS": "stop"}
CHECKED_DELAY = PROFILES["delay"] | CHECKED


@pytest.mark.parametrize("build_name", ["plain", "padded"])
def test_a_library_with_its_own_sends_is_named_once_and_counted(library, build_name):
    sender = BUILD / f"preload/libsender_{build_name}.so"
    outcome, summary = run_reporting("mixed_sends", preload=[library, sender],
                                     settings=CHECKED_DELAY)
    [warning] = [line for line in outcome.stderr.splitlines() if "=" not in line]
    assert "its own system calls" in warning and warning.endswith(str(sender))
    assert summary["held_writes"] == summary["held_in_kernel"] > 0
    assert summary["demotions.raw_syscalls"] == 1


@pytest.mark.parametrize("way, name", [("constructor", "deep_keeping"), ("dlsym", "deep")])
def test_a_deeply_bound_library_that_stops_the_queueing_is_named(way, name):
    outcome = NATIVE.run("a_deeply_bound_module_that_keeps_an_address_of_libc_does_not_overtake",
                         way, settings=PROFILES["delay"])
    assert outcome.stderr.endswith(f"/lib{name}.so\n")


def test_a_warning_with_no_reader_does_not_kill_the_program(library):
    sender = BUILD / "preload/libsender_plain.so"
    NATIVE.run("mixed_sends", "stderr_is_broken", preload=[library, sender])


@pytest.mark.parametrize("case", all_cases(RING.program), ids=str)
def test_liburing(case):
    RING.check(dataclasses.replace(case, settings=CHECKED | case.settings))


def test_liburing_that_comes_with_a_module_works_and_stops_the_queueing():
    outcome = NATIVE.run("ring_in_a_module", settings=CHECKED_DELAY)
    assert "liburing.so" in outcome.stderr


def test_a_name_that_python_loads_before_it_waits_for_a_thread_does_not_stop_the_holding(library):
    """No hook sees that wait, so the shim must see dlopen return."""
    program = """if True:
        import ctypes, socket, threading, time
        loaded = threading.Semaphore(0)
        def write():
            loaded.acquire()
            listener = socket.create_server(("127.0.0.1", 0))
            client = socket.create_connection(listener.getsockname())
            peer = listener.accept()[0]
            peer.settimeout(0.2)
            for _ in range(2000):
                client.send(b"x")
                try:
                    peer.recv(1)
                except TimeoutError:
                    return print("held")
                time.sleep(0.005)
        thread = threading.Thread(target=write)
        thread.start()
        ctypes.CDLL("libm.so.6")
        loaded.release()
        thread.join()
    """
    settings = [f"{name}={value}" for name, value in CHECKED_DELAY.items()]
    command = ["env", f"LD_PRELOAD={library}", *settings, sys.executable, "-c", program]
    assert run_to_success(command).stdout == "held\n"
