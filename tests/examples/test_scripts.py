"""examples/fanout and examples/serve, with each real server."""

import json
import re

import pytest

VIEWERS = 10
# 40 messages, in ticks of 4.
LOAD = ["--viewers", VIEWERS, "--rate", 50, "--burst", 4, "--seconds", 0.2, "--json"]
DELIVERIES = 40 * VIEWERS


@pytest.fixture
def fanout(run, root):
    def measure(*arguments):
        done = run(root / "examples/fanout", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    return measure


@pytest.mark.parametrize("server", [
    "relay", "--batch relay", "--nagle relay", "node-ws", "--batch node-ws", "--nagle node-ws",
    "websockets", "--nagle websockets", "mosquitto", "--nagle mosquitto",
])
def test_every_server_delivers_all_that_is_published(fanout, server):
    result, _ = fanout(*server.split(), *LOAD)
    assert result["deliveries"] == DELIVERIES
    assert result["packets"] >= VIEWERS
    assert result["server_cpu_seconds"] > 0
    latency = result["latency_us"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]


@pytest.mark.parametrize("server", ["relay", "node-ws", "mosquitto"])
@pytest.mark.parametrize("size", [8, 126, 70_000])
def test_sizes_in_each_length_encoding_arrive_when_saturating(fanout, server, size):
    result, _ = fanout(server, "--viewers", 3, "--size", size, "--seconds", 0.05, "--json")
    assert result["deliveries"] == 3 * result["published"] > 0
    assert result["bytes"] > size * result["deliveries"]


def test_relay_makes_three_calls_a_frame_and_the_shim_holds_them(fanout, writefold):
    _, said = fanout("relay", *LOAD, "--", writefold, "run", "--report", "stderr", "--")
    counts = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", said)}
    handshakes = VIEWERS + 1
    assert counts["writes"] == 3 * DELIVERIES + handshakes
    assert counts["sends"] < counts["writes"]
    assert counts["held_writes"] > 0


@pytest.mark.parametrize("server", ["relay", "node-ws"])
def test_batching_by_hand_sends_a_tick_in_one_packet(fanout, server):
    result, _ = fanout("--batch", server, *LOAD)
    assert result["packets"] <= DELIVERIES / 2


@pytest.mark.parametrize("arguments, cause", [
    (["apache"], 'unknown server "apache"'),
    (["--batch", "mosquitto"], "cannot batch by hand"),
    (["--port", "70000", "relay"], "--port takes a number"),
    (["--fast", "relay"], "unknown option --fast"),
    ([], "name a server"),
])
def test_serve_names_what_is_wrong(run, root, arguments, cause):
    done = run(root / "examples/serve", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
