"""`writefold stat` says why writes went direct, and why a process has stopped holding."""

import json
import re
import shutil
import socket
import subprocess

import pytest

from tests.cli.command import Command
from tests.cli.puppet import AT_ONCE, HOLD
from tests.servers.harness import wait_until

COUNT = 40


def write_small(puppet):
    puppet.write(COUNT)


def write_large(puppet):
    puppet.order("write", ["x" * 600] * COUNT)


def answer(puppet):
    puppet.data.sendall(bytes(COUNT))
    puppet.order("answer", COUNT)


def trickle(puppet):
    puppet.order("trickle", COUNT)


def send_with_address(puppet):
    for _ in range(COUNT):
        puppet.order("send_with_address")


def set_mark(puppet):
    puppet.order("set_option", socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 20)
    puppet.write(COUNT)


def become_idle(puppet):
    puppet.order("become_idle")
    puppet.write(COUNT)


@pytest.mark.parametrize("flags, act, reason, words", [
    (["--off"], write_small, "off", "the shim was switched off"),
    ([*HOLD, "--ports", "9"], write_small, "excluded", "the settings exclude them"),
    ([*HOLD, "--small", "512"], write_large, "large", "larger than WRITEFOLD_SMALL"),
    ([*HOLD, "--memory", "0"], write_small, "no_room", "WRITEFOLD_MEMORY is used up"),
    (HOLD, send_with_address, "unsupported", "calls that the shim cannot hold"),
    (HOLD, set_mark, "demoted", "is set: TCP_NOTSENT_LOWAT."),
    (HOLD, become_idle, "scheduling", "lower priority"),
    ([], answer, "whole_reply", "each is a whole reply"),
    ([], trickle, "far_apart", "too far apart to merge"),
    ([], write_small, "no_writer", "to need the writer thread"),
], ids=lambda value: value if isinstance(value, str) and " " not in value else "")
def test_direct_writes_are_counted_and_explained(cli, stage, flags, act, reason, words):
    puppet = stage.start(cli, *flags)
    act(puppet)
    report = cli.stat(puppet.pid)
    assert report["writes"] == sum(report["direct_writes"].values()) == COUNT
    # A socket takes a few writes to learn that it merges nothing.
    assert report["direct_writes"][reason] >= COUNT * 3 / 4, report["direct_writes"]
    assert words in report["explanation"]
    table = cli("stat", puppet.pid)
    assert re.search(rf"^  {reason} +\d+  \w", table, re.MULTILINE)
    assert table.endswith(f"\n\n{report['explanation']}\n")
    assert f'reason="{reason}"}} {report["direct_writes"][reason]}\n' in cli(
        "stat", "--prometheus", puppet.pid)


def test_held_and_direct_writes_add_up(cli, stage):
    puppet = stage.start(cli, *HOLD, "--small", "512")
    puppet.write(30)
    write_large(puppet)
    report = cli.stat(puppet.pid)
    assert (report["held_writes"], report["direct_writes"]["large"]) == (30, COUNT)
    assert report["writes"] == 30 + COUNT == 30 + sum(report["direct_writes"].values())


def test_a_good_ratio_needs_no_explanation(cli, stage):
    puppet = stage.start(cli, *HOLD, "--batch-writes", 10)
    puppet.write(100)
    report = cli.stat(puppet.pid)
    assert (report["ratio"], report["explanation"], report["demotion_causes"]) == (10, None, {})


def test_writes_that_wait_alone_are_explained(cli, stage):
    puppet = stage.start(cli, "--mode", "delay", "--delay", "2ms", *AT_ONCE)
    for _ in range(10):
        puppet.write(1)
        puppet.receive()
    wait_until(lambda: cli.stat(puppet.pid)["held_writes"] == 10, "the last flush to be counted")
    assert re.match(r'100% .* were held.* "window"', cli.stat(puppet.pid)["explanation"])


def test_no_traffic_points_to_the_protocols(cli, puppet):
    assert "WRITEFOLD_PROTOCOLS" in cli.stat(puppet.pid)["explanation"]


def test_the_option_behind_a_demotion_is_named(cli, puppet):
    puppet.assert_holds()
    set_mark(puppet)
    assert cli.stat(puppet.pid)["demotion_causes"] == {"option": "TCP_NOTSENT_LOWAT"}
    assert '"option": TCP_NOTSENT_LOWAT\n' in cli("stat", puppet.pid)


def test_the_library_behind_a_retirement_is_named_as_text(cli, stage, folder, build):
    library = shutil.copy(build / "preload/libplugin.so", folder / "lib\x1b[2J.so")
    puppet = stage.start(cli, *HOLD, stderr=subprocess.DEVNULL)
    puppet.assert_holds()
    puppet.order("load_apart", str(library))
    result = cli.attempt("stat", "--json", puppet.pid)
    report, shown = json.loads(result.stdout), rf"{folder}/lib\x1b[2J.so"
    assert report["demotion_causes"] == {"deepbind": shown}
    assert shown in report["explanation"] and shown in result.stderr


def test_a_process_that_stops_holding_says_so_once(cli, stage, folder):
    with (folder / "stderr").open("w") as stderr:
        puppet = stage.start(cli, *HOLD, stderr=stderr)
    puppet.assert_holds()
    for _ in range(2):
        puppet.order("install_seccomp_filter")
    assert (folder / "stderr").read_text() == (
        f"writefold[{puppet.pid}]: all writes go direct from now on: "
        "The program installed a seccomp filter\n")
    report = json.loads(cli.attempt("stat", "--json", puppet.pid).stdout)
    assert report["state"] == "retired" and "seccomp filter" in report["explanation"]


def test_a_go_program_is_not_shown_as_on(cli, stage, folder):
    """Go's linker leaves this section, by which such a program is known."""
    (folder / "note").write_bytes(b"\xff Go buildinf:")
    subprocess.run(["objcopy", "--add-section", f".go.buildinfo={folder}/note", "/bin/sleep",
                    folder / "gopher"], check=True)
    process = stage.launch(cli, "run", "--", folder / "gopher", 600, stderr=subprocess.DEVNULL)
    wait_until(lambda: '"gopher"' in cli.attempt("stat", "--json", process.pid).stdout, "its shim")

    result = cli.attempt("stat", process.pid)
    assert result.stdout.startswith(f"{process.pid} (gopher): retired\n")
    assert "Go program" in result.stderr and "Go program" in result.stdout
    result = Command(*cli.words, "compare").attempt("--check", "--duration", 0.1, process.pid)
    assert result.returncode == 3 and "spread" not in result.stdout
    assert re.search(r"\nThe shim cannot hold its writes: .*Go program", result.stdout)
