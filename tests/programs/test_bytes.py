"""No byte is lost or misordered. Each program's own comment says what it does."""

import sys
from pathlib import Path

import pytest

each = pytest.mark.parametrize


@each("output", ["pipe", "closed_pipe", "unix_socket", "udp_socket", "terminal", "signal",
                 "semaphore", "futex", "file_lock", "pipe other_thread"])
def test_a_worker_that_says_done_and_is_killed_loses_nothing(libc, output):
    libc.run("killed_after_output", *output.split(), killed=True)


@each("output", ["write", "pwrite", "writev", "ftruncate", "fsync", "create", "rename", "unlink",
                 "mkdir", "pwrite repeatedly", "rename other_thread"])
def test_a_shipper_that_saves_its_offset_and_is_killed_loses_nothing(libc, output):
    libc.run("killed_after_output", *output.split(), killed=True)


@each("output", ["fflush", "fclose", "line_buffered", "fprintf_overflow", "putc_overflow",
                 "dprintf", "perror", "warnx", "psignal", "fwprintf"])
def test_a_shipper_that_prints_its_offset_and_is_killed_loses_nothing(libc, output):
    if output == "warnx" and libc.shim.parent.name == "musl":
        pytest.skip("with musl, a hook would take the place of a library's own warnx")
    libc.run("killed_after_output", *output.split(), killed=True)


@each("output", ["pipe", "pwrite repeatedly"])
@each("cause", ["leaves_input", "acknowledges", "acknowledges then_sleeps", "linger_0"])
def test_a_kill_that_resets_the_connection_loses_nothing(glibc, output, cause):
    glibc.run("killed_after_output", *output.split(), *cause.split(), killed=True)


@each("way", ["mutex", "atomic", "mutex parent_writes", "atomic parent_writes"])
def test_workers_that_share_a_connection_keep_their_turns(glibc, way):
    glibc.run("shared_connection", *way.split())


@each("moment", ["from_the_start", "late"])
@each("function", ["write", "send", "sendfile"])
def test_a_call_through_ctypes_does_not_overtake(glibc, function, moment):
    script = Path(__file__).parent / "programs/ctypes_frames.py"
    glibc.run(sys.executable, script, glibc.programs / "liblink.so", function, moment,
              kernel_only=True)


@each("way", ["raw_write", "raw_write seldom", "raw_sendto", "raw_writev", "own_handle",
              "own_handle late"])
def test_a_write_that_no_hook_sees_does_not_overtake(glibc, way):
    glibc.run("unseen_writes", *way.split(), kernel_only=True)


def test_go_and_its_c_code_share_a_socket_whose_packets_merge(glibc):
    summary = glibc.run("cgo_writer", kernel_only=True)
    # A batch counts towards held_writes only at its flush, and Go closes the socket on the last.
    assert summary["held_in_kernel"] >= summary["held_writes"]


@each("function", ["backtrace_symbols_fd", "__backtrace_symbols_fd", "dprintf", "vdprintf",
                   "eventfd_write"])
def test_a_write_inside_libc_does_not_overtake(glibc, function):
    glibc.run("writes_inside_libc", function)


@each("reuse", ["dup2", "close_and_dup"])
@each("stream", ["fopen", "freopen", "tmpfile", "fdopen_file", "fdopen_socket"])
def test_a_stream_whose_number_is_reused_does_not_overtake(glibc, stream, reuse):
    glibc.run("stream_on_a_number", stream, reuse)


@each("call", ["dup3_flags", "dup3_source", "dup3_itself", "dup3_by_syscall", "dup2_source",
               "close_range_flags", "close_range_by_syscall"])
def test_a_descriptor_outlives_a_call_that_fails_to_close_it(glibc, call):
    glibc.run("failed_close", call)


@each("name", ["sendfile64", "aio_write64", "lio_listio64", "freopen64", "pwrite64", "lockf64"])
def test_a_large_file_name_does_not_overtake(libc, name):
    libc.run("other_names", name)


def test_posix_close_ends_the_stream_after_the_held_bytes(musl):
    musl.run("other_names", "posix_close")


@each("way", ["", "four", "in_a_burst"])
def test_a_late_refusal_costs_no_datagram(glibc, way):
    glibc.run("datagrams", "refusal", *way.split(), protocols="udp")
