"""What the shim asks of the kernel where it can gain nothing."""

import pytest

from tests.preload.driver import NATIVE, OVER_UNIX
from tests.preload.summary import run_reporting

REQUESTS = 2000


def count_calls(way, preload, folder, name="requests", settings=None):
    log = folder / "calls"
    NATIVE.run(name, way, settings=settings, preload=preload,
               under=["strace", "--follow-forks", "-o", log])
    return sum("resumed>" not in line for line in log.read_text().splitlines())


@pytest.mark.parametrize("way", ["event_loop", "pool_worker", "split_replies", "large_replies"])
def test_a_request_that_goes_direct_costs_no_further_call(way, library, tmp_path):
    added = count_calls(way, [library], tmp_path) - count_calls(way, [], tmp_path)
    # Starting up and learning take some, which shows that the shim was at work.
    assert 0 < added < REQUESTS / 4


@pytest.mark.parametrize("name, way, settings", [
    ("requests", "event_loop", OVER_UNIX),
    ("requests", "pool_worker", OVER_UNIX),
    ("lone_datagrams", "replies", {"WRITEFOLD_PROTOCOLS": "udp"}),
    ("lone_datagrams", "paced", {"WRITEFOLD_PROTOCOLS": "udp"}),
], ids=["unix-event_loop", "unix-pool_worker", "udp-replies", "udp-paced"])
def test_nor_does_it_on_another_protocol(name, way, settings, library, tmp_path):
    with_shim, without = (count_calls(way, preload, tmp_path, name, settings)
                          for preload in ([library], []))
    assert 0 < with_shim - without < REQUESTS / 4


@pytest.mark.parametrize("way, questions", [("unix", 2), ("udp", 3)])
def test_a_received_socket_that_is_switched_off_costs_only_the_question_of_its_kind(
        way, questions, library, tmp_path):
    with_shim, without = (count_calls(way, preload, tmp_path, "received_sockets")
                          for preload in ([library], []))
    assert (with_shim - without) // REQUESTS == questions


def test_where_the_kernel_does_not_tell_the_room_it_holds_the_writes_itself():
    outcome, summary = run_reporting("kernel_that_does_not_tell_the_room")
    assert outcome.stderr.count("does not tell how much room") == 1
    assert summary["demotions.kernel"] == 1
    assert summary["held_in_kernel"] == summary["held_writes"] > REQUESTS / 2
