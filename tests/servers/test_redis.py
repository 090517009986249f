"""Redis as a daemon. It batches by itself, so here the shim must above all do no harm."""

import subprocess

from tests.servers.harness import HOST, PATIENCE, free_port, wait_until
from tests.servers.load import Load
from tests.servers.variant import RUN
from tests.servers.wire import Client, content

VALUE_SIZES = (1, 30, 900, 5000, 70_000)


def bulk(value):
    return b"$%d\r\n%s\r\n" % (len(value), value)


def request(*words):
    return b"*%d\r\n" % len(words) + b"".join(map(bulk, words))


def ask(port, *words):
    command = ["redis-cli", "-h", HOST, "-p", str(port), *map(str, words)]
    return subprocess.check_output(command, text=True, timeout=PATIENCE).strip()


def redis(variant, port, *options):
    variant.hold_even_rare_writes()
    pid_file = variant.folder / f"{port}.pid"
    return variant.serve(
        ["redis-server", "--bind", HOST, "--port", port, "--daemonize", "yes",
         "--pidfile", pid_file, "--logfile", f"server-{port}.log", "--dbfilename", f"{port}.rdb",
         "--save", "", "--enable-debug-command", "local", "--repl-diskless-sync-delay", 0,
         *options],
        port, pid_file=pid_file,
    )


def store_and_read_back(client, round_number):
    requests = replies = b""
    for size in VALUE_SIZES:
        key, value = b"%d:%d" % (round_number % 50, size), content((round_number, size), size)
        requests += request(b"SET", key, value) + request(b"GET", key)
        replies += b"+OK\r\n" + bulk(value)
    client.send(requests)
    client.expect(replies)


def count(client, round_number):
    client.send(request(b"INCR", b"counter"))
    client.expect(b":%d\r\n" % (round_number + 1))


def pipelined_echoes(client):
    words = [b"word %d" % number for number in range(RUN)]
    client.send(b"".join(request(b"ECHO", word) for word in words))
    client.expect(b"".join(map(bulk, words)))


def save_in_background(port):
    assert ask(port, "BGSAVE") == "Background saving started"
    wait_until(lambda: "rdb_bgsave_in_progress:0" in ask(port, "INFO"), "the save")
    assert "rdb_last_bgsave_status:ok" in ask(port, "INFO")


def checked_load(writer, counter):
    return Load(lambda number: store_and_read_back(writer, number),
                lambda number: count(counter, number))


def test_background_saves_under_load(variant, port):
    with redis(variant, port), Client(port) as writer, Client(port) as counter:
        with checked_load(writer, counter) as load:
            for _ in range(3):
                save_in_background(port)
                load.advance()
        variant.assert_at_most(lambda: writer.typical_segments(pipelined_echoes), 1)
        digest = ask(port, "DEBUG", "DIGEST")
        save_in_background(port)
    with redis(variant, port):
        wait_until(lambda: ask(port, "PING") == "PONG", "the saved data to load")
        assert ask(port, "DEBUG", "DIGEST") == digest


def test_replica_joins_under_load(variant, port):
    replica = free_port()
    with redis(variant, port), Client(port) as writer, Client(port) as counter:
        with redis(variant, replica):
            with checked_load(writer, counter) as load:
                assert ask(replica, "REPLICAOF", HOST, port) == "OK"
                wait_until(lambda: "state=online" in ask(port, "INFO"), "the first transfer")
                load.advance(50)
            wait_until(lambda: ask(replica, "GET", "counter") == str(load.rounds[1])
                       and ask(replica, "DEBUG", "DIGEST") == ask(port, "DEBUG", "DIGEST"),
                       "the replica to hold the same data")
            # A damaged stream would be mended by a second transfer.
            assert {"sync_full:1", "sync_partial_ok:0"} <= set(ask(port, "INFO").split())
            variant.assert_at_most(lambda: writer.typical_segments(pipelined_echoes), 1)


def test_subscriber_receives_every_message_in_order(variant, port):
    messages = [content(number, number % 90) for number in range(300)]

    def publish_all():
        for message in messages[:100]:
            publisher.send(request(b"PUBLISH", b"news", message))
            publisher.expect(b":1\r\n")
        # Redis reads 16 KiB a turn, so it writes these one by one with no sleep between: a run.
        unheard = request(b"PUBLISH", b"void", bytes(16 * 1024))
        publisher.send(b"".join(request(b"PUBLISH", b"news", message) + unheard
                                for message in messages[100:]))
        publisher.expect(b":1\r\n:0\r\n" * len(messages[100:]))
        subscriber.expect(b"".join(request(b"message", b"news", text) for text in messages))

    with redis(variant, port), Client(port) as publisher, Client(port) as subscriber:
        subscriber.send(request(b"SUBSCRIBE", b"news"))
        subscriber.expect(b"*3\r\n" + bulk(b"subscribe") + bulk(b"news") + b":1\r\n")
        variant.repeat_until_held(publish_all)
