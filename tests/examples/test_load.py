"""The load client, against a broker that is wrong on purpose: its checks must notice."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.servers.harness import HOST, PATIENCE

MESSAGES = 5
CONNECT_SIZE, SUBSCRIBE_SIZE, PUBLISH_SIZE = 14, 10, 27


def receive(connection, size):
    return connection.recv(size, socket.MSG_WAITALL)


def broker(listener, deliver):
    """Serves one subscriber. It delivers nothing until all is published."""
    with listener.accept()[0] as viewer:
        receive(viewer, CONNECT_SIZE)
        viewer.sendall(b"\x20\2\0\0")
        receive(viewer, SUBSCRIBE_SIZE)
        viewer.sendall(b"\x90\3\0\1\0")
        with listener.accept()[0] as publisher:
            receive(publisher, CONNECT_SIZE)
            publisher.sendall(b"\x20\2\0\0")
            deliver(viewer, [receive(publisher, PUBLISH_SIZE) for _ in range(MESSAGES)])
            with suppress(ConnectionResetError):
                publisher.recv(1)


@pytest.fixture
def load(run, build):
    def against(deliver, timeout=PATIENCE):
        with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor() as pool:
            listener.settimeout(PATIENCE)
            serving = pool.submit(broker, listener, deliver)
            done = run(build / "examples/fanout-load", "--port", listener.getsockname()[1],
                       "--protocol", "mqtt", "--viewers", 1, "--rate", 100, "--seconds", 0.045,
                       "--timeout", timeout, "--json")
            serving.result()
        return done

    return against


def in_order(*numbers):
    return lambda viewer, messages: viewer.sendall(b"".join(messages[each] for each in numbers))


def byte_by_byte(viewer, messages):
    viewer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in b"".join(messages):
        viewer.sendall(bytes([byte]))


def one_bit_wrong(viewer, messages):
    viewer.sendall(messages[0] + messages[1][:-1] + bytes([messages[1][-1] ^ 1]))


def hang_up(viewer, messages):
    viewer.sendall(messages[0])
    viewer.shutdown(socket.SHUT_WR)


def test_publishing_does_not_wait_for_delivery_and_the_wait_counts_as_latency(load):
    result = json.loads(load(in_order(0, 1, 2, 3, 4)).stdout)
    assert (result["published"], result["deliveries"]) == (MESSAGES, MESSAGES)
    assert (result["bytes"], result["packets"]) == (MESSAGES * PUBLISH_SIZE, 1)
    # The first message was held until the fifth was due; the third, for half as long.
    assert result["latency_us"]["max"] >= 40_000
    assert result["latency_us"]["max"] > result["latency_us"]["p50"] >= 20_000


def test_messages_may_arrive_in_pieces(load):
    assert json.loads(load(byte_by_byte).stdout)["deliveries"] == MESSAGES


@pytest.mark.parametrize("deliver, complaint", [
    (one_bit_wrong, "message 1 is corrupt"),
    (in_order(0, 2, 1, 3, 4), "message 2 came where 1 was due: lost or reordered"),
    (in_order(0, 1, 1), "message 1 came where 2 was due: repeated"),
    (in_order(0, 1, 2, 3, 4, 4), "received more than was published"),
    (hang_up, "the connection ended before message 1"),
], ids=["corrupt", "reordered", "repeated", "surplus", "cut"])
def test_a_damaged_stream_fails_the_run(load, deliver, complaint):
    done = load(deliver)
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in done.stderr


def test_a_lost_last_message_fails_the_run(load):
    done = load(in_order(0, 1, 2, 3), timeout=2)
    assert done.returncode == 1
    assert "message 4 is lost" in done.stderr


@pytest.mark.parametrize("arguments, cause", [
    ([], "--port is missing"),
    (["--viewers", "0"], "--viewers takes a whole number"),
    (["--rate", "fast"], "--rate takes a number"),
    (["--seconds", "nan"], "--seconds takes a number"),
    (["--protocol", "smtp"], "--protocol takes ws, relay, socket.io or mqtt"),
    (["--address", "nowhere"], "not an IPv4 address"),
])
def test_a_bad_option_is_named(run, build, arguments, cause):
    done = run(build / "examples/fanout-load", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
