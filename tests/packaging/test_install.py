"""`make install` and `make uninstall`."""

import os

from tests.cli.command import Command
from tests.packaging.site import assert_runs_nginx
from tests.packaging.tools import files_under

LIBRARY = "lib/writefold/libwritefold.so"


def test_install_puts_every_part_under_the_prefix(installed, root):
    scripts = {f"share/writefold/{script.name}" for script in root.glob("ebpf/**/*.bt")}
    assert scripts
    assert files_under(installed.prefix) == scripts | installed.systemd_files | {
        "bin/writefold", LIBRARY, "lib/writefold/musl/libwritefold.so",
        "lib/writefold/writefold-trace",
        "share/man/man1/writefold.1", "share/man/man7/writefold.7",
        "share/bash-completion/completions/writefold",
    }


def test_installed_command_runs_a_server_with_the_checkout_gone(installed, folder):
    command = Command(installed.prefix / "bin/writefold")
    assert_runs_nginx(command, folder, installed.prefix / LIBRARY)


def test_staged_install_works_where_it_lies(installed, folder):
    prefix = installed.staged / "opt/writefold"
    assert os.listdir(installed.staged) == ["opt"]
    assert files_under(prefix) == files_under(installed.prefix)
    assert_runs_nginx(Command(prefix / "bin/writefold"), folder, prefix / LIBRARY)


def test_installed_command_finds_its_tracer(installed):
    result = Command(installed.prefix / "bin/writefold").attempt("trace", "--json", "--", "true")
    # Only the tracer itself can find out that it may not load BPF.
    assert '"packets"' in result.stdout or "BPF" in result.stderr, result.stderr


def test_uninstall_removes_its_own_files_only(installed):
    assert files_under(installed.uninstalled) == {"bin/neighbour"}
    assert list(installed.uninstalled.rglob("writefold*")) == []
