"""A hardened systemd unit kills a process at its first system call outside the allowed sets."""

import functools
import re
import subprocess

import pytest

from tests.preload.driver import NATIVE, PROFILES

# Between them they start and stop the writers, and take the shim down each of its paths.
SCENARIOS = [
    ("an_idle_process_has_no_writer_and_no_queue_memory", "", "writers"),
    ("competing_writers_send_each_byte_once", "", "defaults"),
    ("a_child_for_each_connection_coalesces", "", "cork"),
    ("a_handler_may_write_to_the_socket_whose_flush_it_interrupted", "sigaction", "delay"),
    ("a_real_remainder_is_forced_into_the_kernel_at_the_end", "exec", "delay"),
    ("a_remainder_refused_throughout_a_close_resets_and_is_counted", "close", "delay"),
    ("sigterm_flushes", "once", "delay"),
    ("a_socket_received_twice_keeps_one_order", "", "delay"),
    ("a_thread_about_to_sleep_elsewhere_flushes", "accept", "patient"),
]


@functools.cache
def calls_in(group):
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", group], text=True)
    members = re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE)
    return {call for name in members for call in (calls_in(name) if name[0] == "@" else [name])}


@pytest.mark.parametrize("name, way, profile", SCENARIOS)
def test_it_makes_only_calls_that_a_hardened_unit_allows(name, way, profile, tmp_path):
    # Under strace, the first batches in the kernel are so slow that the policy would give up.
    trust = {"WRITEFOLD_RAW_SYSCALLS": "ignore"} if profile == "defaults" else {}
    NATIVE.run(
        name,
        way,
        settings={**PROFILES[profile], **trust, "WRITEFOLD_REPORT": tmp_path / "summary"},
        preload=[NATIVE.library(faults=True)],
        under=["strace", "--follow-forks", "--output", tmp_path / "calls"],
    )
    made = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "calls").read_text(), re.MULTILINE))
    allowed = calls_in("@system-service") - calls_in("@privileged") - calls_in("@resources")
    assert "futex" in made
    assert made - allowed == set()
