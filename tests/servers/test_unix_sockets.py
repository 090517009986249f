"""Servers on Unix sockets, with all that they send checked."""

import grp
import json
import subprocess

import pytest

from tests.servers.harness import (
    HOST, PATIENCE, Server, free_port, socket_path, unprivileged_user,
)
from tests.servers.load import Load
from tests.servers.test_memcached import read_back, store
from tests.servers.variant import BEYOND_TCP, RUN
from tests.servers.wire import Client, content, fetch

pytestmark = pytest.mark.parametrize("variant", BEYOND_TCP, indirect=True)

PROXY = """
daemon off;
user {user} {group};
pid nginx.pid;
events {{ }}
http {{
    access_log off;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    server {{
        listen {host}:{port};
        location / {{ proxy_pass http://unix:{upstream}; }}
    }}
}}
"""


def test_gunicorn_behind_nginx(variant, folder, port, programs):
    variant.coalesce_on("unix")
    bodies = {f"/{size}": content(size, size) for size in (0, 1000, 30_000)}
    for path, body in bodies.items():
        (folder / path[1:]).write_bytes(body)
    front, user = free_port(), unprivileged_user()
    (folder / "nginx.conf").write_text(PROXY.format(
        user=user.pw_name, group=grp.getgrgid(user.pw_gid).gr_name, host=HOST, port=front,
        upstream=socket_path(folder, port)))
    nginx = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    gunicorn = ["gunicorn", "--bind", f"unix:{socket_path(folder, port)}", "--workers", 2,
                "--pythonpath", programs, "pieces_app"]

    def fetch_all(_=0):
        with Client(front) as client:
            for path, body in bodies.items():
                fetch(client, path, body)

    with (variant.serve(gunicorn, port, {"PYTHONDONTWRITEBYTECODE": "1"}),
          Server(nginx, front, folder, variant.environment)):
        with Load(fetch_all, fetch_all) as load:
            variant.repeat_until_held(load.advance)
            load.advance(10)


def test_memcached(variant, folder, port):
    variant.coalesce_on("unix")
    path = socket_path(folder, port)
    command = ["memcached", "-s", path, "-t", 2, "-u", unprivileged_user().pw_name]

    def exchange(name, round_number):
        sizes = [20] * RUN + [0, 3000, 5000, 200_000, 7]
        items = {b"%s%d" % (name, index): content((name, round_number, index), size)
                 for index, size in enumerate(sizes)}
        with Client(path) as client:
            store(client, items)
            read_back(client, items)
            client.send(b"quit\r\n")
            client.expect_end()

    with variant.serve(command, port):
        with Load(lambda n: exchange(b"a", n), lambda n: exchange(b"b", n)) as load:
            variant.repeat_until_held(load.advance)
            load.advance(20)


def test_node(variant, root, build, folder, port):
    variant.coalesce_on("unix")
    path = socket_path(folder, port)

    def broadcast(*options):
        command = [build / "examples/fanout-load", "--address", path, "--viewers", 20,
                   "--seconds", 0.3, "--json", *options]
        result = json.loads(subprocess.check_output(list(map(str, command)), timeout=PATIENCE))
        assert result["deliveries"] == 20 * result["published"] > 0

    with variant.serve([root / "examples/serve", "--address", path, "node-ws"], port):
        variant.repeat_until_held(broadcast)
        broadcast("--size", 3000)
