"""Nothing harmless stops the merging. Each program's own comment says what it does."""

import re
import shutil
from collections import defaultdict

import pytest

each = pytest.mark.parametrize
IDLE_SOCKETS = 4000


@each("way", ["", "as_3_0_17", "as_3_0_17 tls_1_2"])
def test_openssl_merges_while_the_kernel_has_no_keys(glibc, way):
    assert glibc.run("tls", *way.split())["demotions.option"] == 0


@each("option", ["SO_SNDTIMEO", "SO_RCVTIMEO", "SO_KEEPALIVE", "SO_RCVBUF", "SO_RCVLOWAT",
                 "TCP_KEEPIDLE", "TCP_QUICKACK", "TCP_USER_TIMEOUT"])
def test_a_batch_outlasts_an_option_that_does_not_affect_it(glibc, option):
    glibc.run("harmless_option", option)


@each("way", ["raise before_any_write", "raise before_any_write setcontext", "in_signal",
              "in_sigaction", "in_read before_any_write"])
def test_holding_goes_on_after_a_jump_from_a_handler(glibc, way):
    glibc.run("jump_from_handler", *way.split())


@each("way", ["null_reference", "null_reference no_mask", "null_reference setcontext",
              "truncated_mapping"])
def test_holding_goes_on_at_once_after_a_fault_handler_that_does_not_return(glibc, way):
    glibc.run("jump_from_handler", *way.split())


@each("way", ["", "after_a_burst", "probes"])
def test_parent_and_child_hold_after_a_fork_in_a_deeply_bound_constructor(glibc, way):
    shutil.copy(glibc.programs / "libforking.so", glibc.directory)
    glibc.run("forking_plugin_host", *way.split())


def test_a_newer_liburing_keeps_the_queue_if_only_known_functions_are_imported(glibc):
    glibc.run("ring")


def test_an_unknown_function_of_liburing_does_not_overtake(glibc):
    glibc.run("ring_of_new_function", kernel_only=True)


def test_idle_sockets_add_nothing_to_the_calls_that_end_batches(glibc):
    glibc.run(shutil.which("prlimit"), f"--nofile={IDLE_SOCKETS + 96}:", "valgrind", "--quiet",
              "--tool=callgrind", "--separate-threads=yes", "--callgrind-out-file=dump",
              "--fair-sched=yes", "--px-default=allregs-at-mem-access",
              "--px-file-backed=allregs-at-mem-access", glibc.programs / "idle_sockets")
    counts = defaultdict(list)
    for text in (dump.read_text() for dump in glibc.directory.glob("dump.*-01")):
        [name] = re.findall(r"Client Request: (.+)", text)
        counts[name] += map(int, re.findall(r"^totals: (\d+)", text, re.MULTILINE))
    assert all(min(each) > 0 for each in counts.values())
    # The counts differ a little by what is held, but a walk takes instructions for every socket.
    added = {event: min(counts[f"{event} many"]) - min(counts[f"{event} few"])
             for event in ["signal", "dlopen", "fault", "output"]}
    assert max(added.values()) < IDLE_SOCKETS, added
