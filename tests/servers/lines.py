"""The client's side of the line servers in programs/."""

import sys

from tests.servers.load import Load
from tests.servers.programs import line_server as program
from tests.servers.variant import RUN


def line_server(variant, port, kind="threads", environment=None):
    return variant.serve([sys.executable, program.__file__, port, kind], port, environment)


def run_of_lines(client, name="line"):
    client.send(f"run {name} {RUN}\n".encode())
    client.expect("".join(f"{name} {number}\n" for number in range(RUN)).encode())


def spawn_under_load(client, bystander, ways):
    with Load(lambda number: run_of_lines(bystander, number)):
        for way in ways:
            client.send(f"spawn {way}\n".encode())
            client.expect(b"before\nchild\nafter\n")
