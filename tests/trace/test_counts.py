"""A known sender gets exact counts, and nothing else gets any."""

import json
import socket
import sys
import time

import pytest

from tests.trace.reports import buckets, remaining_reports, total, volume
from tests.trace.sink import Sink


@pytest.fixture(params=[[], ["--portable"]], ids=["newest", "portable"])
def trace(request, trace):
    """Both with the programs that this kernel takes, and with those for Linux 5.15."""
    return lambda *arguments: trace(*request.param, *arguments)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_every_kind_of_call_is_counted_exactly(trace, sender, host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, 0), family=family)
    except OSError as error:
        pytest.skip(f"cannot listen on {host}: {error}")
    with Sink(listener) as sink:
        report = trace("--", *sender("every_kind", sink))
        size, _ = sink.received()

    sizes = dict(
        write=1, writev=63, sendto=64, sendmsg=300, sendmmsg=1200, sendfile=5000, splice=20
    )
    calls = report["calls"]
    assert {kind: volume(counts) for kind, counts in calls["kinds"].items()} == {
        kind: (50, 50 * each) for kind, each in sizes.items()
    }
    assert volume(calls) == (350, size)
    assert buckets(calls) == dict.fromkeys([0, 16, 32, 64, 256, 1024, 4096], 50)
    assert calls["failed"] == 1
    assert report["small_call_share"] == pytest.approx(3 / 7, rel=1e-3)
    assert [(port["side"], port["port"], port["calls"]) for port in report["ports"]] == [
        ("remote", sink.port, 350)
    ]


def assert_packets_agree(report, sink):
    size, packets = sink.received()
    assert report["calls"]["bytes"] == size
    # A late acknowledgement can cause a retransmission, which may come after the sink has asked.
    assert report["packets"]["count"] == pytest.approx(packets, rel=0.01, abs=1)
    assert size <= report["packets"]["bytes"]


@pytest.mark.parametrize("scenario", ["burst", "nagled", "every_kind"])
def test_packets_agree_with_tcp_info(trace, sender, sink, scenario):
    assert_packets_agree(trace("--", *sender(scenario)), sink)


def test_a_gso_packet_counts_as_its_segments(trace, sender, sink):
    report = trace("--", *sender("bulk"))
    assert_packets_agree(report, sink)
    assert report["calls"]["count"] == 100
    assert max(buckets(report["packets"])) == 512
    assert buckets(report["packets"])[512] > 5800


def test_packets_count_when_another_task_makes_them_leave(bpf, writefold, start, sender, sink):
    sink.may_read.clear()
    tracer = start(writefold, "trace", "--json", "--", *sender("abandoned"))
    assert tracer.stdout.readline() == "full\n"
    sink.may_read.set()
    tracer.stdin.close()
    assert_packets_agree(*remaining_reports(tracer), sink)


def test_a_packet_counts_once_across_stacked_devices(as_root, bpf, writefold, start, run, sender):
    def namespace():
        holder = start("unshare", "--net", "sh", "-c", "echo; read -r line")
        holder.stdout.readline()
        return holder.pid, ["nsenter", "--net", "--target", holder.pid]

    (_, near), (far_pid, far) = namespace(), namespace()
    run(*near, "sh", "-ec", f"""
        ip link add near type veth peer name far netns {far_pid}
        ip link add stack type bridge
        ip link set dev near master stack up
        ip address add 192.0.2.1/24 dev stack
        ip link set dev stack up""")
    run(*far, "sh", "-ec", "ip address add 192.0.2.2/24 dev far; ip link set dev far up")

    ours, theirs = socket.socketpair()
    with ours, theirs:
        hand_over = f"""if True:
            from socket import *
            listener = create_server(("192.0.2.2", 0))
            send_fds(socket(fileno={theirs.fileno()}), [b"x"], [listener.fileno()])"""
        assert start(*far, sys.executable, "-c", hand_over, pass_fds=[theirs.fileno()]).wait() == 0
        (listener,) = socket.recv_fds(ours, 1, 1)[1]
    with Sink(socket.socket(fileno=listener)) as sink:
        traced = run(*near, writefold, "trace", "--json", "--", *sender("bulk", sink))
        assert_packets_agree(json.loads(traced.stdout), sink)


def test_files_pipes_and_other_sockets_never_show(trace, sender):
    report = trace("--", *sender("noise"))
    assert volume(report["calls"]) == (7, 70)
    assert report["calls"]["failed"] == 0
    assert set(buckets(report["packets"])) <= {8, 16, 32}
    assert len(report["ports"]) == 1


def test_other_processes_never_show(attach, start_ready, run, sender):
    start_ready(*sender("steady"))
    idle = start_ready(*sender("burst_on_cue"))
    tracer = attach(idle)
    run(*sender("bulk"))
    idle.kill()
    reports = remaining_reports(tracer)
    assert total(reports, "calls") == total(reports, "packets") == (0, 0)


def test_the_packets_of_the_peer_never_show(trace, sender):
    report = trace("--", *sender("lock_step"))
    assert volume(report["calls"]) == (30, 240)
    assert list(buckets(report["packets"])) == [8]


def test_threads_and_descendants_count_whenever_they_began(attach, start_ready, sender):
    family = start_ready(*sender("family"))
    tracer = attach(family)
    family.stdin.close()
    assert total(remaining_reports(tracer), "calls") == (500, 5000)


def test_a_daemon_is_followed_after_its_starter_has_ended(trace, sender):
    assert volume(trace("--", *sender("daemon"))["calls"]) == (2000, 20_000)


def test_it_works_inside_a_pid_namespace(as_root, bpf, writefold, run, sender):
    inside = ["unshare", "--pid", "--fork", "--mount-proc", writefold, "trace", "--json", "--"]
    report = json.loads(run(*inside, *sender("burst")).stdout)
    assert (report["pid"], report["calls"]["count"]) == (2, 2000)


def test_an_accepted_socket_is_listed_under_its_own_port(bpf, writefold, run, sender):
    port, report = run(writefold, "trace", "--json", "--", *sender("serve")).stdout.splitlines()
    (listed,) = json.loads(report)["ports"]
    assert (listed["side"], listed["port"], listed["calls"]) == ("local", int(port), 100)


def test_calls_beyond_the_socket_table_are_reported(trace, writefold, run, sender):
    arguments = ["--max-sockets", 4, "--", *sender("many_sockets")]
    report = trace(*arguments)
    assert (report["calls"]["count"], report["dropped"]["calls"]) == (20, 30)
    assert "Not counted: 30 send calls" in run(writefold, "trace", *arguments).stdout


def test_thousands_of_sockets_and_their_successors_count_exactly(trace, sender, sink):
    report = trace("--max-sockets", 1000, "--", *sender("crowds"))
    assert volume(report["calls"]) == (4800, 48_000)
    assert report["packets"]["count"] == pytest.approx(sink.received(2400)[1], rel=0.01)


def test_cpu_time_includes_a_child_that_has_ended(trace):
    spin = "import time\nwhile time.process_time() < 0.2: pass"
    began = time.monotonic()
    report = trace("--", "sh", "-c", '"$@"; true', "sh", sys.executable, "-c", spin)
    assert 0.19 <= report["cpu_seconds"] <= time.monotonic() - began
