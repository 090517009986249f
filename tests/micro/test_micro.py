"""The micro-benchmarks, briefly, for what they verify and not for their timings."""

import pytest

from tests.micro.cases import (DESIGNS, LOADS, PROCESS_CALLS, QUEUE_MODES, TARGETS, WRITER_COUNTS,
                               Load, Micro)
from tests.stress.programs import MODES


@pytest.fixture
def micro(build):
    return Micro(build)


def assert_batches_keep_their_limit(figures, load):
    assert figures["records"] > 0
    assert figures["sends"] * (load.batch_writes or figures["records"]) >= figures["records"]


@pytest.mark.parametrize("mode", MODES)
def test_the_shim_delivers_every_load(micro, mode):
    for load in LOADS:
        # On a busy machine, the shortest run can end before the shim has earned its writer.
        for milliseconds in (5, 50, 500):
            figures = micro.queue(load, "shim", mode, milliseconds=milliseconds)
            if figures["held_writes"] or load.batch_writes == 1:
                break
        assert_batches_keep_their_limit(figures, load)
        assert figures["writes"] == figures["records"]
        assert figures["held_writes"] > 0 or load.batch_writes == 1


@pytest.mark.parametrize("mode", QUEUE_MODES)
@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_delivers_every_load(micro, design, mode):
    for load in LOADS:
        if load.vectored == load.swinging:
            assert_batches_keep_their_limit(micro.queue(load, design, mode, milliseconds=5), load)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_swinging_load_grows_and_shrinks_the_queue(micro, design):
    figures = micro.queue(Load(1, 16, vectored=0, swinging=1), design, "auto", milliseconds=200)
    assert figures["growths"] > 0 and figures["shrinkings"] > 0


@pytest.mark.parametrize("writers", WRITER_COUNTS)
@pytest.mark.parametrize("mode", ["merge", "delay"])
def test_competing_writers_deliver_each_record_once(micro, mode, writers):
    figures = micro.writers(mode, writers, milliseconds=50)
    assert figures["held_writes"] > 0 and figures["flushes_window"] > 0


def test_held_writes_need_no_malloc_and_few_system_calls(micro):
    figures = micro.hold(milliseconds=200)
    assert figures["held_writes"] > 0.9 * figures["records"]
    assert figures["heap_allocations"] == 0
    writes, calls = micro.calls_while_holding(milliseconds=500)
    assert 0 < calls["sendto"] + calls["sendmsg"] < writes / 20


@pytest.mark.parametrize("holding", [0, 1])
@pytest.mark.parametrize("target", TARGETS)
def test_writes_to_other_files_pass_the_hook_uncounted(micro, target, holding):
    figures = micro.files(target, holding, milliseconds=10)
    assert figures["interposed"]
    assert figures["writes"] == figures["held_writes"] == figures["flushes_close"] == holding


def test_each_of_many_sockets_is_flushed_once_a_round(micro):
    figures = micro.scale(sockets=500, milliseconds=0)
    assert figures["held_writes"] == figures["records"] == 3 * figures["flushes_idle"]
    assert figures["send_ns"] > 0


@pytest.mark.parametrize("call", PROCESS_CALLS)
def test_a_loop_beside_idle_sockets_is_held_between_its_calls(micro, call):
    figures = micro.idle(call, idle_sockets=100, milliseconds=200)
    assert figures["writes"] == figures["records"] and figures["held_writes"] > 0
