"""The variables, as the preloaded library reads them."""

import socket

import pytest

from tests.preload.driver import NATIVE
from tests.preload.summary import BURST, LINE, run_reporting


def run_burst(settings, way="accepted"):
    """Gives the number of held writes, and what the shim said besides its summary."""
    outcome, summary = run_reporting("burst", way, settings=settings)
    messages = [line for line in outcome.stderr.splitlines() if not LINE.fullmatch(line)]
    return summary["held_writes"], messages


@pytest.mark.parametrize(
    "name, value",
    [
        ("WRITEFOLD", "maybe"),
        ("WRITEFOLD_MODE", "fast"),
        ("WRITEFOLD_DELAY", "5"),
        ("WRITEFOLD_MAX_DELAY", "-1ms"),
        ("WRITEFOLD_SMALL", "4x"),
        ("WRITEFOLD_BATCH_BYTES", "0"),
        ("WRITEFOLD_BATCH_WRITES", "1.5"),
        ("WRITEFOLD_MEMORY", "99999999999999999999999"),
        ("WRITEFOLD_WRITERS", "0"),
        ("WRITEFOLD_PORTS", "80-70"),
        ("WRITEFOLD_LOG", "loud"),
        ("WRITEFOLD_OUTPUT_FLUSH", "2"),
    ],
)
def test_a_bad_value_gets_one_line_and_switches_the_shim_off(name, value):
    held, [message] = run_burst({name: value})
    assert held == 0
    assert f'{name}="{value}"' in message and "expected" in message


def test_a_bad_value_cannot_forge_lines_or_steer_the_terminal():
    held, [message] = run_burst({"WRITEFOLD_MODE": "a\nb\x1b[2J" + "c" * 5000})
    assert held == 0
    assert message.isprintable() and "WRITEFOLD_MODE" in message and "expected" in message


def test_an_unknown_name_gets_one_warning_and_the_shim_stays_on():
    held, [message] = run_burst({"WRITEFOLD_DELAYY": "1ms"})
    assert held == BURST
    assert "WRITEFOLD_DELAYY" in message


def test_log_off_silences_warnings():
    assert run_burst({"WRITEFOLD_DELAYY": "1ms", "WRITEFOLD_LOG": "off"}) == (BURST, [])


@pytest.mark.parametrize(
    "name, typed, in_force",
    [
        ("WRITEFOLD", " Yes ", "1"),
        ("WRITEFOLD_MODE", '"Delay"\r', "delay"),
        ("WRITEFOLD_DELAY", "'90 S'", "90s"),
        ("WRITEFOLD_BATCH_BYTES", "32KiB", "32k"),
        ("WRITEFOLD_SMALL", "", "4k"),
        ("WRITEFOLD_MAX_DELAY", "1ms", "600s"),
    ],
)
def test_values_are_read_as_people_type_them_and_logged(name, typed, in_force):
    held, [message] = run_burst({name: typed, "WRITEFOLD_LOG": "info"})
    assert held == BURST
    assert f"{name}={in_force}" in message.split()


def test_debug_says_why_a_socket_is_no_longer_queued():
    outcome = NATIVE.run("two_names_keep_one_order", "SCM_RIGHTS",
                         settings={"WRITEFOLD_LOG": "debug"})
    assert "not queued from now on: The socket was sent to another process" in outcome.stderr


@pytest.fixture
def port():
    """Bound but not listening, so that it is the scenario's alone to listen on."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@pytest.mark.parametrize("way", ["accepted", "connected"])
@pytest.mark.parametrize(
    "ports, held",
    [
        ("{port}", BURST),
        ("1,2-9,{port}", BURST),
        ("1024-65535", BURST),
        ("!1", BURST),
        ("1", 0),
        ("1-1023", 0),
        ("!{port}", 0),
        ("1024-65535,!{port}", 0),
    ],
)
def test_the_ports_filter_looks_at_the_local_and_the_remote_port(port, way, ports, held):
    settings = {"WRITEFOLD_PORTS": ports.format(port=port), "SCENARIO_PORT": port}
    assert run_burst(settings, way) == (held, [])
