"""No program hangs or dies. Each program's own comment says what it does."""

import shutil

import pytest

each = pytest.mark.parametrize


@each("handler", ["forks", "exits", "allocates", "allocates during_fork", "writes"])
def test_a_handler_of_a_single_threaded_program_meets_no_lock(glibc, handler):
    glibc.run("single_threaded", *handler.split())


def test_glibc_counts_a_process_with_a_writer_as_single_threaded(glibc):
    glibc.run("single_threaded", "no_signal")


def test_the_writer_starts_while_boehms_collector_stops_the_world(glibc):
    glibc.run("boehm")


def test_a_jvm_survives_a_write_from_a_truncated_mapping(glibc):
    summary = glibc.run(shutil.which("java"), "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash",
                        "-cp", glibc.programs, "TruncatedMapping")
    assert summary["held_writes"] > summary["held_in_kernel"]


@each("signals", ["no_handler", "", "ignored", "blocked_thread", "no_handler blocked_thread",
                  "blocked_in_a_batch"], ids=lambda words: words or "handler")
@each("buffer", ["null", "unmapped", "prot_none", "partly_readable", "truncated"])
def test_a_bad_buffer_gives_efault(glibc, buffer, signals):
    glibc.run("bad_buffer", buffer, *signals.split())


def test_a_bad_array_of_buffers_gives_efault(glibc):
    glibc.run("bad_buffer", "bad_vector")


@each("way", ["prot_none no_handler", "truncated", "unmapped blocked_thread"])
def test_a_bad_buffer_gives_efault_with_musl(musl, way):
    musl.run("bad_buffer", *way.split())


@each("renewal", ["by_main", "by_itself", "by_itself sysv_signal"])
def test_a_one_shot_handler_gets_every_signal(glibc, renewal):
    glibc.run("one_shot_handler", *renewal.split())


@each("next_call", ["", "write", "shutdown"], ids=lambda word: word or "close")
def test_a_cancelled_thread_leaves_its_socket_usable(glibc, next_call):
    glibc.run("cancelled_sender", *next_call.split())


@each("lock", ["lockf", "query"])
@each("handover", ["forked", "passed"])
def test_a_socket_that_was_handed_over_has_no_lock_on_it(glibc, handover, lock):
    glibc.run("locked_socket", handover, lock)


@each("way", ["", "parent_writes"])
def test_writers_leave_a_tight_task_limit_to_the_program(glibc, way):
    glibc.run("task_limit", *way.split())


@each("way", ["", "handler_sends"])
def test_held_datagrams_do_not_overflow_a_small_signal_stack(glibc, way):
    glibc.run("datagrams", "small_stack", *way.split(), protocols="udp")


@each("call", ["raw_setresuid", "raw_seteuid", "raw_capset", "setresuid"])
def test_no_writer_outlasts_a_drop_of_privileges(glibc, call):
    glibc.run("dropped_privileges", call)
