"""examples/deploy, as far as it runs without a Docker engine or a running systemd."""

import json
import os
import re
import shutil
import signal

import pytest

from tests.cli.command import Command
from tests.packaging.site import PATIENT, nginx, segments_of_a_pipeline
from tests.packaging.tools import run
from tests.servers.harness import HOST, Server, as_unprivileged, free_port, wait_until
from tests.servers.wire import Client


@pytest.fixture
def deploy(root):
    return root / "examples/deploy"


def test_systemd_accepts_the_drop_in(deploy, folder):
    unit = folder / "example.service"
    unit.write_text("[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/true\n")
    (folder / "example.service.d").mkdir()
    drop_in = folder / "example.service.d/writefold.conf"
    shutil.copy(deploy / "writefold.conf", drop_in)
    assert "writefold.conf" not in run("systemd-analyze", "verify", unit)

    drop_in.write_text(drop_in.read_text() + "Misspelt=1\n")
    assert "writefold.conf" in run("systemd-analyze", "verify", unit), "the drop-in was not read"


def test_drop_in_preloads_the_library_of_the_package(deploy, installed, folder):
    run("dpkg-deb", "--extract", *installed.packages.glob("writefold_*.deb"), folder)
    name, path = re.search(r"^Environment=(\w+)=/(.*)", (deploy / "writefold.conf").read_text(),
                           re.MULTILINE).groups()
    with nginx(folder, environment=PATIENT | {name: folder / path}) as server:
        assert segments_of_a_pipeline(server) <= 2


def test_dockerfile_entry_point_runs_its_server(deploy, installed, folder):
    lines = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", (deploy / "Dockerfile").read_text(),
                       re.MULTILINE)
    words = [word for line in lines for word in json.loads(line)]
    programs, port = installed.image / "usr/local/bin", free_port()
    command = as_unprivileged(["env", f"PATH={programs}:/usr/bin", *words, "-l", HOST, "-p", port])

    def pipelined_misses(client):
        client.send(b"get nothing\r\n" * 16)
        client.expect(b"END\r\n" * 16)

    with Server(command, port, folder, PATIENT) as server, Client(port) as client:
        client.typical_segments(pipelined_misses)
        assert Command(programs / "writefold").stat(server.pid)["held_writes"] > 0


@pytest.mark.parametrize("kept", [True, False], ids=["with-env-lines", "without"])
def test_nginx_binary_upgrade_needs_the_env_lines(deploy, installed, folder, kept):
    command = Command(installed.prefix / "bin/writefold")
    top = f"include {deploy / 'nginx-writefold.conf'};" if kept else ""
    with nginx(folder, [*command.words, "run", "--"], top=top) as server:
        old_master = server.pid
        os.kill(old_master, signal.SIGUSR2)
        wait_until(lambda: len(server.pids()) == 6, "the new master and its workers")
        server.pid = int((folder / "nginx.pid").read_text())
        os.kill(old_master, signal.SIGQUIT)
        wait_until(lambda: not (folder / "nginx.pid.oldbin").exists(), "the old master to end")

        assert (segments_of_a_pipeline(server) <= 2) == kept
        if kept:
            assert PATIENT.items() <= command.stat(server.pid)["settings"].items()
        else:
            assert "does not have the shim loaded" in command.refusal("stat", server.pid)
