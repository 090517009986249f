"""The way to the control block: who may use it, what it survives, and what each side refuses."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.cli.command import Command, as_user, needs_root
from tests.cli.puppet import HOLD, Puppet
from tests.servers.harness import wait_until

# Users that need not exist.
OWNER, STRANGER = 54321, 54322


def assert_every_command_fails(command, pid, cause):
    for name, *rest in (["stat"], ["on"], ["off"], ["set", "mode=auto"]):
        assert cause in command.refusal(name, pid, *rest)


def assert_can_read_and_switch(command, puppet):
    puppet.assert_holds()
    command("off", puppet.pid)
    puppet.assert_sends_directly()
    assert command.stat(puppet.pid)["writes"] == puppet.written
    command("on", puppet.pid)
    puppet.assert_holds()


def start_plain_puppet(stage):
    stage.launch(Command(*stage.puppet_words()))
    return Puppet(stage)


@needs_root
@pytest.mark.parametrize("owner", [0, OWNER], ids=["root", "user"])
def test_another_user_can_neither_read_nor_switch(cli, stage, owner):
    puppet = stage.start(cli.behind(*as_user(owner)), *HOLD)
    puppet.fork()
    stranger = cli.behind(*as_user(STRANGER))
    assert_every_command_fails(stranger, puppet.pid, f"no permission for process {puppet.pid}")
    assert stranger.stat()["processes"] == []
    assert cli.stat(puppet.pid)["state"] == "on"
    puppet.assert_holds()


@needs_root
def test_owner_can_read_and_switch(cli, stage):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        pytest.skip("Yama keeps users from debugging their own processes")
    owner = cli.behind(*as_user(OWNER))
    assert_can_read_and_switch(owner, stage.start(owner, *HOLD))


@needs_root
def test_channel_survives_a_chroot_and_a_dropped_root(cli, puppet, folder):
    puppet.order("confine", str(folder), OWNER)
    assert_can_read_and_switch(cli, puppet)
    # It may still have root's secrets, so its new user could not debug it either.
    assert "no permission" in cli.behind(*as_user(OWNER)).refusal("off", puppet.pid)


@needs_root
def test_channel_survives_a_private_tmp_and_pid_namespace(cli, stage, public):
    hide = 'for path in /tmp /var/tmp /run /dev/shm; do mount -t tmpfs none $path; done; exec "$@"'
    # The script and the library lie in the /tmp that is about to be hidden.
    for name in ("puppet.py", "libwritefold.so"):
        shutil.copy(public / name, stage.folder)
    stage.script = "/proc/self/cwd/puppet.py"
    unshare = stage.launch(
        Command("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", hide, "sh"),
        "env", "LD_PRELOAD=./libwritefold.so", "WRITEFOLD_MODE=delay", "WRITEFOLD_DELAY=600s",
        "WRITEFOLD_RAW_SYSCALLS=ignore", "WRITEFOLD_OUTPUT_FLUSH=0", *stage.puppet_words(),
    )
    puppet = Puppet(stage)
    assert puppet.pid == 1
    puppet.pid = cli.stat("--per-process", unshare.pid)["processes"][0]["pid"]
    assert_can_read_and_switch(cli, puppet)
    assert os.listdir(f"/proc/{puppet.pid}/root/tmp") == []


def test_channel_survives_the_removal_of_the_library(cli, stage, public, folder):
    copy = shutil.copytree(public, folder / "old")
    puppet = stage.start(Command(copy / "writefold"), *HOLD)
    shutil.rmtree(copy)
    assert_can_read_and_switch(cli, puppet)


def test_channel_takes_no_descriptor_and_no_signal(cli, stage):
    def footprint(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        caught = int(status.partition("SigCgt:")[2].split()[0], 16)
        glibc_thread_signals = 0b11 << 31
        return sorted(os.listdir(f"/proc/{pid}/fd")), caught & ~glibc_thread_signals

    puppet = stage.start(cli, *HOLD, "--crash-flush", 0)
    assert_can_read_and_switch(cli, puppet)
    assert footprint(puppet.pid) == footprint(start_plain_puppet(stage).pid)


def test_process_without_the_shim_gets_a_clear_error(cli, stage):
    pid = start_plain_puppet(stage).pid
    assert_every_command_fails(cli, pid, f"process {pid} (python3) does not have the shim loaded")


def test_go_process_is_told_why_it_has_no_shim(cli, stage):
    reading, writing = os.pipe()
    stage.cleanup.callback(os.close, writing)
    process = stage.launch(Command("promtool"), "check", "metrics", stdin=reading)
    os.close(reading)
    assert "it is a Go program" in cli.refusal("stat", process.pid)


def test_ended_process_is_not_taken_for_a_refusal(cli, puppet):
    puppet.end()
    wait_until(lambda: "zombie" in Path(f"/proc/{puppet.pid}/status").read_text(), "its end")
    assert_every_command_fails(cli, puppet.pid, "has ended")


@pytest.mark.parametrize("damage, cause", [
    ("version", r"a newer version of the shim (9.9\x1b[2J-no-end-., layout"),
    ("old-version", "layout 3) than this command can read; restart the process"),
    ("size", "is damaged"),
    ("added-count", "is damaged"),
    ("kernel-only", "is damaged"),
    ("address", "does not have the shim loaded"),
    ("retired", "is damaged"),
])
def test_command_leaves_a_foreign_block_alone(cli, tamper, puppet, damage, cause):
    puppet.assert_holds()
    tamper(puppet.pid, damage)
    assert_every_command_fails(cli, puppet.pid, cause)
    puppet.assert_holds()


def test_wild_counter_address_is_refused(cli, tamper, puppet):
    tamper(puppet.pid, "counters-address")
    assert "is damaged" in cli.refusal("stat", puppet.pid)


@pytest.mark.parametrize("damage", [
    "checksum", "added-checksum", "mode", "writers", "ports", "report", "noise",
])
def test_both_sides_refuse_a_garbage_request_and_off_repairs_it(cli, tamper, puppet, damage):
    puppet.assert_holds()
    tamper(puppet.pid, damage)
    puppet.assert_holds()
    for name in ("stat", "on"):
        assert "are damaged" in cli.refusal(name, puppet.pid)

    result = cli.attempt("off", puppet.pid)
    assert result.returncode == 0 and "now the defaults" in result.stderr
    puppet.assert_sends_directly()
    assert cli.stat(puppet.pid)["settings"]["WRITEFOLD_MODE"] == "auto"


def test_one_foreign_worker_does_not_stop_the_others(cli, tamper, puppet):
    foreign, worker = puppet.fork(), puppet.fork()
    tamper(foreign.pid, "version")
    assert f"process {foreign.pid} " in cli.refusal("off", puppet.pid)
    puppet.assert_sends_directly()
    worker.assert_sends_directly()
    report = json.loads(cli.attempt("stat", "--json", puppet.pid).stdout)
    assert (report["process_count"], report["unreadable_count"]) == (2, 1)


def test_lock_that_is_never_released_does_not_hang_the_command(cli, puppet):
    with open(f"/proc/{puppet.pid}/mem", "rb") as memory:
        fcntl.flock(memory, fcntl.LOCK_EX)
        assert cli.stat(puppet.pid)["enabled"]
        assert "keeps the settings" in cli.refusal("off", puppet.pid)
