"""CPython's own TCP tests, each group in a network namespace that has only loopback."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers.harness import as_unprivileged, plain_environment, server_folder
from tests.servers.variant import Variant

# The rest of test_socket is about other transports, and some of it hangs without them.
SOCKET_CLASSES = """
    BasicTCPTest BasicTCPTest2 BufferIOTest ContextManagersTest CreateServerFunctionalTest
    InterruptedSendTimeoutTest NetworkConnectionAttributesTest NetworkConnectionBehaviourTest
    NetworkConnectionNoServer NonBlockingTCPTests RecvmsgIntoTCPTest RecvmsgTCPTest SendmsgTCPTest
    TCPCloserTest TCPTimeoutTest

    FileObjectClassTestCase LineBufferedFileObjectClassTestCase
    SmallBufferedFileObjectClassTestCase UnbufferedFileObjectClassTestCase
    UnicodeReadFileObjectClassTestCase UnicodeReadWriteFileObjectClassTestCase
    UnicodeWriteFileObjectClassTestCase

    SendfileUsingSendTest SendfileUsingSendfileTest
""".split()

# What to run, and the fewest tests that must pass, so that a selection cannot shrink unnoticed.
GROUPS = {
    "socket": ([f"test.test_socket.{name}" for name in SOCKET_CLASSES], 190),
    "httpservers": (["test.test_httpservers"], 65),
    "ftplib": (["test.test_ftplib"], 90),
    "asyncio-streams": (["test.test_asyncio.test_streams"], 60),
    "asyncio-sendfile": (["test.test_asyncio.test_sendfile"], 55),
    "asyncio-sock_lowlevel": (["test.test_asyncio.test_sock_lowlevel"], 35),
    "asyncio-events": (["test.test_asyncio.test_events"], 240),
}

VERDICT = r"Ran (\d+) tests.*\n\nOK(?: .*skipped=(\d+))?"

# These tests are slow, so other variants run only on request: CPYTHON_VARIANTS="plain delay".
VARIANTS = os.environ.get("CPYTHON_VARIANTS", "default").split()


@pytest.fixture(scope="session")
def in_empty_network():
    """The start of a command line."""
    unshare = ["unshare", "--net"]
    if os.geteuid() != 0:
        unshare += ["--map-current-user", "--keep-caps"]
    script = 'ip link set lo up && exec setpriv --ambient-caps -all "$@"'
    prefix = unshare + ["sh", "-c", script, "sh"]
    trial = subprocess.run(prefix + ["true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"cannot make a network namespace: {trial.stderr.strip()}")
    return prefix


def run_group(group, variant_name, library, in_empty_network):
    names, fewest = GROUPS[group]
    with server_folder() as folder:
        variant = Variant(variant_name, library, folder)
        variant.hold_even_rare_writes()
        settings = [f"{name}={value}" for name, value in variant.environment.items()]
        # The CGI tests, which fork while they have sockets, skip themselves for root.
        command = as_unprivileged(["env", *settings, sys.executable, "-m", "unittest", *names])
        result = subprocess.run(
            [*in_empty_network, *map(str, command)],
            cwd=folder, env=plain_environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, timeout=150,
        )
        if result.returncode:
            pytest.fail(f"{group} ended with {result.returncode}:\n{result.stdout}")
        ran, skipped = re.search(VERDICT, result.stdout).groups()
        assert int(ran) - int(skipped or 0) >= fewest
        variant.assert_held_and_delivered(peers_reset=True)


@pytest.fixture(scope="module", params=VARIANTS)
def runs(request, library, in_empty_network):
    """The groups run side by side, since they sleep for most of their time."""
    with ThreadPoolExecutor(3) as pool:
        return {group: pool.submit(run_group, group, request.param, library, in_empty_network)
                for group in GROUPS}


@pytest.mark.timeout(400)
@pytest.mark.parametrize("group", GROUPS)
def test_cpython_passes(runs, group):
    runs[group].result()
