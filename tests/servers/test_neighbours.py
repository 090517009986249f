"""A server with a second preloaded library, ahead of the shim or behind it."""

import sysconfig
from pathlib import Path

import pytest

from tests.servers.lines import line_server, run_of_lines, spawn_under_load
from tests.servers.programs.line_server import WAYS
from tests.servers.wire import Client

LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))

pytestmark = pytest.mark.parametrize("variant", ["default"], indirect=True)


@pytest.fixture(params=[1, -1], ids=["ahead", "behind"])
def preloading(request, variant):
    def environment(name):
        neighbour = LIBRARIES / name
        assert neighbour.exists(), "the loader would only warn"
        both = [str(neighbour), variant.environment["LD_PRELOAD"]]
        return {"LD_PRELOAD": " ".join(both[::request.param])}

    return environment


def test_spawning_beside_jemalloc_and_its_threads(variant, port, preloading):
    environment = preloading("libjemalloc.so.2") | {"MALLOC_CONF": "background_thread:true"}
    with line_server(variant, port, environment=environment):
        with Client(port) as client, Client(port) as bystander:
            spawn_under_load(client, bystander, WAYS)
            variant.assert_coalesces(client, run_of_lines)


def test_window_ends_although_libfaketime_stops_the_clock(variant, port, preloading):
    environment = preloading("faketime/libfaketimeMT.so.1") | {"FAKETIME": "2020-01-01 00:00:00"}

    def park():
        with Client(port) as client:
            client.send(b"park\n")
            client.expect(b"parked\n")

    variant.hold_even_rare_writes()
    with line_server(variant, port, environment=environment):
        variant.repeat_until_held(park, "window")
    assert variant.counters()["flushes.window"] >= 1
