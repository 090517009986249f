"""memcached with worker threads. Started as root, it changes to another user."""

from pathlib import Path

import pytest

from tests.servers.harness import HOST, unprivileged_user
from tests.servers.load import Load
from tests.servers.variant import RUN
from tests.servers.wire import Client, content


def store(client, items):
    client.send(b"".join(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value)
                         for key, value in items.items()))
    client.expect(b"STORED\r\n" * len(items))


def read_back(client, items):
    client.send(b"".join(b"get %s\r\n" % key for key in items))
    client.expect(b"".join(b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
                           for key, value in items.items()))


@pytest.mark.parametrize("daemon", [False, True], ids=["foreground", "daemon"])
def test_pipelines_coalesce_after_dropping_root(variant, folder, port, daemon):
    user = unprivileged_user()
    pid_file = folder / "memcached.pid"
    command = ["memcached", "-l", HOST, "-p", port, "-t", 2, "-u", user.pw_name, "-P", pid_file]
    small_items = {b"small%d" % number: content(number, 20) for number in range(RUN)}

    def mixed_sizes(name, round_number):
        items = {b"%s%d" % (name, size): content((name, round_number, size), size)
                 for size in (0, 10, 3000, 40, 5000, 200_000, 7)}
        with Client(port) as client:
            store(client, items)
            read_back(client, items)
            client.send(b"get missing\r\nquit\r\n")
            client.expect(b"END\r\n")
            client.expect_end()

    with variant.serve(command + ["-d"] * daemon, port, pid_file=pid_file) as server:
        assert f"Uid:\t{user.pw_uid}\t" in Path(f"/proc/{server.pid}/status").read_text()
        with Client(port) as client:
            store(client, small_items)
            with Load(lambda n: mixed_sizes(b"a", n), lambda n: mixed_sizes(b"b", n)) as load:
                load.advance(30)
            variant.assert_coalesces(client, lambda client: read_back(client, small_items))
