"""Servers whose sockets meet other processes: Python's children and Node's cluster workers."""

from contextlib import ExitStack

import pytest

from tests.servers.harness import wait_until
from tests.servers.lines import line_server, run_of_lines, spawn_under_load
from tests.servers.load import Load
from tests.servers.programs.line_server import WAYS
from tests.servers.wire import Client


@pytest.mark.parametrize("kind", ["threads", "forks"])
def test_python_server_keeps_coalescing_after_it_spawns(variant, port, kind):
    with line_server(variant, port, kind), Client(port) as client, Client(port) as bystander:
        variant.assert_coalesces(client, run_of_lines)
        for way in WAYS:
            spawn_under_load(client, bystander, [way] * 3)
            variant.assert_coalesces(client, run_of_lines)
            variant.assert_coalesces(bystander, run_of_lines)


def connect_to_both_workers(port, stack):
    clients = {}

    def found_both():
        with ExitStack() as attempt:
            client = attempt.enter_context(Client(port))
            client.send(b"who\n")
            if clients.setdefault(int(client.input.readline()), client) is client:
                stack.enter_context(attempt.pop_all())
        return len(clients) == 2

    wait_until(found_both, "a connection to each worker")
    return clients


# With "rr" the primary accepts and passes each socket on; with "none" it passes the listener.
@pytest.mark.parametrize("scheduling", ["rr", "none"])
def test_node_cluster_coalesces_in_first_and_later_workers(variant, programs, port, scheduling):
    command = ["node", programs / "cluster_server.js", port]
    with variant.serve(command, port, {"NODE_CLUSTER_SCHED_POLICY": scheduling}) as server:
        with ExitStack() as stack:
            (retiring_pid, retiring), (_, staying) = connect_to_both_workers(port, stack).items()
            variant.assert_coalesces(retiring, run_of_lines)
            variant.assert_coalesces(staying, run_of_lines)
            with Load(lambda number: run_of_lines(staying, number)) as load:
                retiring.send(b"retire\n")
                run_of_lines(retiring)
                retiring.close()
                wait_until(lambda: retiring_pid not in server.pids(), "the worker to end")
                load.advance()
            for client in connect_to_both_workers(port, stack).values():
                variant.assert_coalesces(client, run_of_lines)
