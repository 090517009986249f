"""PostgreSQL, which forks for each connection, under pgbench."""

import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers.harness import (
    HOST, PATIENCE, as_unprivileged, plain_environment, server_folder, wait_until,
)
from tests.servers.variant import RUN
from tests.servers.wire import Client

CLIENTS = 4
TRANSACTIONS = 100
PROTOCOL_VERSION = 3 << 16

# Every transaction adds one amount to each of these.
BOOKS = """
    SELECT (SELECT sum(abalance) FROM pgbench_accounts),
           (SELECT sum(tbalance) FROM pgbench_tellers),
           (SELECT sum(bbalance) FROM pgbench_branches),
           sum(delta), count(*)
    FROM pgbench_history
"""


def program(name):
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")))


def run_unprivileged(*command):
    subprocess.run([str(part) for part in as_unprivileged(command)], cwd="/", check=True)


@pytest.fixture(scope="session")
def empty_cluster():
    with server_folder() as folder:
        run_unprivileged(program("initdb"), "--no-sync", "--no-locale", "--auth=trust",
                         "--username=postgres", "--wal-segsize=1", folder / "data")
        yield folder / "data"


def send_message(client, kind, body):
    client.send(kind + struct.pack("!I", len(body) + 4) + body)


def read_until_ready(client):
    messages = []
    while True:
        kind, length = struct.unpack("!cI", client.input.read(5))
        body = client.input.read(length - 4)
        assert kind != b"E", body
        if kind == b"Z":
            return messages
        messages.append((kind, body))


def query(client, text):
    send_message(client, b"Q", text.encode() + b"\0")
    return read_until_ready(client)


@contextmanager
def session(data, port):
    # The server listens before it is ready, and says so in this file.
    wait_until(lambda: "ready" in (data / "postmaster.pid").read_text().split(), "recovery to end")
    with Client(port) as client:
        send_message(client, b"", struct.pack("!I", PROTOCOL_VERSION) + b"user\0postgres\0\0")
        read_until_ready(client)
        yield client
        send_message(client, b"X", b"")
        client.expect_end()


def run_of_notices(client):
    """The server sends each notice at once, by a call of its own."""
    loop = f"DO $$ BEGIN FOR n IN 1..{RUN} LOOP RAISE NOTICE 'step %', n; END LOOP; END $$"
    notices = [body for kind, body in query(client, loop) if kind == b"N"]
    texts = [field for body in notices for field in body.split(b"\0") if field.startswith(b"M")]
    assert texts == [b"Mstep %d" % number for number in range(1, RUN + 1)]


def test_pgbench_keeps_the_books_and_notices_coalesce(variant, folder, port, empty_cluster):
    def run_client(name, *arguments):
        command = [program(name), "-h", HOST, "-p", port, "-U", "postgres", *arguments, "postgres"]
        return subprocess.check_output([str(part) for part in command], text=True, timeout=PATIENCE,
                                       env=plain_environment() | variant.environment)

    run_unprivileged("cp", "-a", empty_cluster, folder / "data")
    command = as_unprivileged([program("postgres"), "-D", folder / "data", "-h", HOST, "-p", port,
                               "-k", "", "-c", "fsync=off", "-c", "max_wal_size=64MB"])
    with variant.serve(command, port), session(folder / "data", port) as client:
        variant.assert_coalesces(client, run_of_notices)

        run_client("pgbench", "--initialize", "--quiet", "--no-vacuum")
        for protocol in ("simple", "prepared"):
            run_client("pgbench", "--no-vacuum", "--protocol", protocol, "--jobs", 2,
                       "--client", CLIENTS, "--transactions", TRANSACTIONS)
            query(client, "SELECT pg_reload_conf(); CHECKPOINT")
            variant.assert_coalesces(client, run_of_notices)
        run_client("pgbench", "--no-vacuum", "--connect", "--transactions", 10)

        *balances, transactions = run_client("psql", "-XAtc", BOOKS).strip().split("|")
        assert len(set(balances)) == 1
        assert int(transactions) == 2 * CLIENTS * TRANSACTIONS + 10
        accounts = run_client("psql", "-Xc", "COPY (TABLE pgbench_accounts ORDER BY aid) TO STDOUT")
        assert [int(row.split()[0]) for row in accounts.splitlines()] == list(range(1, 100_001))
