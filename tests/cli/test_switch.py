"""`writefold on`, `off` and `set`."""

import json
import signal
import subprocess

import pytest

from tests.cli.command import Command
from tests.cli.puppet import HOLD
from tests.servers.harness import PATIENCE, Server, free_port, wait_until


def test_off_releases_what_is_held_and_on_holds_again(cli, puppet):
    for _ in range(2):
        puppet.assert_holds()
        assert cli("off", puppet.pid) == ""
        assert cli.stat(puppet.pid)["enabled"] is False
        puppet.assert_sends_directly()
        assert cli("on", puppet.pid) == ""
        assert cli.stat(puppet.pid)["enabled"] is True


def test_process_started_off_counts_and_can_be_switched_on(cli, stage):
    puppet = stage.start(cli, *HOLD, "--off")
    puppet.assert_sends_directly()
    report = cli.stat(puppet.pid)
    assert (report["state"], report["writes"], report["sends"]) == ("off", 4, 4)
    cli("on", puppet.pid)
    puppet.assert_holds()


def test_switch_reaches_descendants_and_later_children_only(cli, stage, puppet):
    worker = puppet.fork()
    grandchild = worker.fork()
    bystander = stage.start(cli, *HOLD)
    cli("off", worker.pid)
    for switched in (worker, grandchild, worker.fork()):
        switched.assert_sends_directly()
    puppet.assert_holds()
    bystander.assert_holds()
    report = cli.stat(puppet.pid)
    assert (report["state"], report["enabled_count"], report["process_count"]) == ("mixed", 1, 4)
    assert report["settings"]["WRITEFOLD"] is None

    cli("off", puppet.pid, bystander.pid)
    puppet.assert_sends_directly()
    bystander.assert_sends_directly()


def test_set_takes_effect_and_leaves_other_settings(cli, puppet):
    before = cli.stat(puppet.pid)["settings"]
    cli("set", puppet.pid, "Batch_Writes = 7", "writefold_memory='1 MiB'\r")
    changed = {"WRITEFOLD_BATCH_WRITES": "7", "WRITEFOLD_MEMORY": "1m"}
    assert cli.stat(puppet.pid)["settings"] == before | changed
    puppet.write(21)
    puppet.receive()
    assert cli.stat(puppet.pid)["sends"] == 3

    cli("set", puppet.pid, "batch-writes=", "WRITEFOLD_MEMORY=")
    assert cli.stat(puppet.pid)["settings"] == before


def test_ports_apply_to_open_connections(cli, puppet):
    port = puppet.data.getsockname()[1]
    puppet.assert_holds()
    cli("set", puppet.pid, f"ports=!{port}")
    puppet.assert_sends_directly()
    cli("set", puppet.pid, f"ports={port}")
    puppet.assert_holds()


def test_one_bad_assignment_stops_them_all(cli, puppet):
    before = cli.stat(puppet.pid)["settings"]
    cli.refusal("set", puppet.pid, "mode=auto", "writers=17", status=2)
    assert cli.stat(puppet.pid)["settings"] == before


def test_commands_at_the_same_time_lose_no_change(cli, puppet):
    names = ["WRITEFOLD_SMALL", "WRITEFOLD_BATCH_BYTES", "WRITEFOLD_BATCH_WRITES"]
    for value in map(str, range(100, 120)):
        for process in [cli.start("set", puppet.pid, f"{name}={value}") for name in names]:
            assert process.communicate() == ("", "")
        settings = cli.stat(puppet.pid)["settings"]
        assert [settings[name] for name in names] == [value] * len(names)


def test_retired_process_says_that_a_switch_cannot_help(cli, puppet):
    puppet.order("install_seccomp_filter")
    result = cli.attempt("on", puppet.pid)
    assert "is retired" in result.stderr and "seccomp" in result.stderr
    assert json.loads(cli.attempt("stat", "--json", puppet.pid).stdout)["state"] == "retired"
    puppet.assert_sends_directly()


def on_and_off(number):
    return ["on" if number % 2 else "off"]


def through_the_settings(number):
    mode = ["auto", "merge", "delay", "cork"][number % 4]
    return ["set", f"mode={mode}", f"writers={1 + number % 3}", f"enabled={int(number % 5 > 0)}",
            f"delay={number % 7}ms", f"small={16 << number % 9}", f"memory={number % 11}m"]


@pytest.mark.parametrize("count, switch", [(1000, on_and_off), (300, through_the_settings)])
def test_switches_under_load_leave_every_stream_intact(cli, stage, build, folder, count, switch):
    port = free_port()
    command = [*cli.words, "run", build / "examples/relay", "--port", port]
    with Server(command, port, folder) as relay:
        load = stage.launch(
            Command(build / "examples/fanout-load"), "--port", port, "--protocol", "relay",
            "--viewers", 10, "--size", 100, "--rate", 500, "--burst", 2,
            "--seconds", 170, "--timeout", PATIENCE, "--json", stdout=subprocess.PIPE,
        )
        wait_until(lambda: cli.stat(relay.pid)["held_writes"] > 1000, "the load to begin")
        before = cli.stat(relay.pid)
        for number in range(count):
            name, *assignments = switch(number)
            cli(name, relay.pid, *assignments)
        after = cli.stat(relay.pid)

        assert load.poll() is None
        load.send_signal(signal.SIGINT)
        result = json.loads(load.communicate()[0])
        assert load.returncode == 0
        assert result["deliveries"] == 10 * result["published"]
        assert not any(cli.stat(relay.pid)["dropped_bytes"].values())

    held = after["held_writes"] - before["held_writes"]
    direct = after["writes"] - before["writes"] - held
    assert held > count and direct > count, "both states must have carried traffic"
