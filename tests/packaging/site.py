"""A small nginx site, with a master and two workers that drop root."""

import grp
from contextlib import contextmanager
from pathlib import Path

from tests.servers.harness import (
    HOST, Server, find_program, free_port, unprivileged_user, wait_until,
)
from tests.servers.wire import Client, expect_http_reply, http_request

PIPELINE = 16
# Long enough that a busy machine cannot split a pipeline's replies. The first pipeline is held
# too, instead of going direct while the server's code is checked.
PATIENT = {"WRITEFOLD_DELAY": "1s", "WRITEFOLD_RAW_SYSCALLS": "ignore"}

CONFIGURATION = """
{top}
user {user} {group};
worker_processes 2;
pid nginx.pid;
events {{ }}
http {{
    access_log off;
    {temporary_paths}
    server {{
        listen {host}:{port};
        return 200 "$uri";
    }}
}}
"""


@contextmanager
def nginx(folder, wrapper=(), environment=PATIENT, top=""):
    port, user = free_port(), unprivileged_user()
    kinds = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    (folder / "nginx.conf").write_text(CONFIGURATION.format(
        top=top, user=user.pw_name, group=grp.getgrgid(user.pw_gid).gr_name, host=HOST, port=port,
        temporary_paths=" ".join(f"{kind}_temp_path temporary;" for kind in kinds),
    ))
    command = [*wrapper, find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with Server(command, port, folder, environment, pid_file=folder / "nginx.pid") as server:
        wait_until(lambda: len(server.pids()) == 3, "both workers")
        yield server


def pipeline(client):
    paths = [f"/{number}" for number in range(PIPELINE)]
    client.send(b"".join(map(http_request, paths)))
    for path in paths:
        expect_http_reply(client, path.encode())


def segments_of_a_pipeline(server):
    with Client(server.port) as client:
        return client.typical_segments(pipeline)


def assert_runs_nginx(command, folder, library):
    """The installed `command` starts, reads and switches a real server."""
    with nginx(folder, [*command.words, "run", "--"]) as server:
        assert str(library) in Path(f"/proc/{server.pid}/maps").read_text()
        assert segments_of_a_pipeline(server) <= 2

        report = command.stat("--per-process", server.pid)
        master, *workers = report["processes"]
        assert (master["writes"], len(workers)) == (0, 2)
        assert report["writes"] == sum(worker["writes"] for worker in workers) >= 6 * PIPELINE
        assert report["ratio"] > 4

        command("off", server.pid)
        assert segments_of_a_pipeline(server) > 2
