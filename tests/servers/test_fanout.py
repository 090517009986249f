"""Node's ws and mosquitto, broadcasting to the example load client, which checks every byte."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.servers.harness import PATIENCE, wait_until
from tests.servers.variant import RUN


def has_writer(pid):
    for name in Path(f"/proc/{pid}/task").glob("*/comm"):
        with suppress(OSError):
            if name.read_text() == "writefold\n":
                return True
    return False


@pytest.mark.parametrize("name, protocol", [("node-ws", "ws"), ("mosquitto", "mqtt")])
def test_broadcasts_coalesce_also_after_a_rest(variant, root, build, port, name, protocol):
    def broadcast(*options):
        command = [build / "examples/fanout-load", "--port", port, "--protocol", protocol,
                   "--viewers", 20, "--seconds", 0.3, "--json", *options]
        result = json.loads(subprocess.check_output(list(map(str, command)), timeout=PATIENCE))
        assert result["deliveries"] == 20 * result["published"] > 0
        return result

    def segments_of_a_run():
        result = broadcast("--size", 20)
        return RUN * result["packets"] / result["deliveries"]

    with variant.serve([root / "examples/serve", "--port", port, name], port) as server:
        variant.assert_reduces(segments_of_a_run, RUN / 4)
        broadcast("--size", 5000, "--rate", 50, "--burst", 3)
        wait_until(lambda: not has_writer(server.pid), "the idle writer to end")
        variant.assert_reduces(segments_of_a_run, RUN / 4)
