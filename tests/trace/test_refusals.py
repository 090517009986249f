"""What cannot work gives one line with the cause and the remedy, and a status."""

import json
from pathlib import Path

import pytest

from tests.servers.harness import as_unprivileged

NO_SUCH_PID = int(Path("/proc/sys/kernel/pid_max").read_text())


def assert_one_line(result, *phrases):
    (line,) = result.stderr.splitlines()
    assert result.stdout == ""
    assert line.startswith("writefold: ")
    for phrase in phrases:
        assert phrase in line


def test_no_privilege(as_root, bpf, run, copy):
    command = [copy / "writefold", "trace", "--", "touch", copy / "ran"]
    assert_one_line(run(*as_unprivileged(command), status=1), "not permitted", "CAP_BPF")
    assert not (copy / "ran").exists()


def test_the_capabilities_that_it_names_are_enough(as_root, bpf, run, copy, sender):
    command = [copy / "writefold", "trace", "--json", "--"]
    command += sender("burst", script=copy / "sender.py")
    granted = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    assert json.loads(run(*as_unprivileged(granted + command)).stdout)["calls"]["count"] == 2000


def test_no_btf(as_root, bpf, writefold, run):
    hidden = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /sys/kernel/btf; "$@"', "sh"]
    result = run(*hidden, writefold, "trace", "--", "true", status=1)
    assert_one_line(result, "no BTF", "CONFIG_DEBUG_INFO_BTF")


def test_no_such_pid(bpf, writefold, run):
    result = run(writefold, "trace", "-p", NO_SUCH_PID, status=1)
    assert_one_line(result, f"no such process: {NO_SUCH_PID}", "give the PID")


def test_no_tracer(run, copy):
    (copy / "writefold-trace").unlink(missing_ok=True)
    assert_one_line(run(copy / "writefold", "trace", "--check", status=1), "not built", "libbpf")
    assert "--svg" in run(copy / "writefold", "trace", "--help").stdout


@pytest.mark.parametrize("name, status", [("missing", 127), (".", 126)])
def test_a_command_that_cannot_run(bpf, writefold, run, tmp_path, name, status):
    assert_one_line(run(writefold, "trace", "--", tmp_path / name, status=status), "cannot run")


@pytest.mark.parametrize("option", ["-o", "--svg"])
def test_a_bad_output_path_is_refused_before_the_command_runs(
    bpf, writefold, run, tmp_path, option
):
    arguments = [option, tmp_path / "no/file", "--", "touch", tmp_path / "ran"]
    assert_one_line(run(writefold, "trace", *arguments, status=1), "no/file", "No such file")
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_is_an_error(bpf, writefold, run):
    result = run(writefold, "trace", "-o", "/dev/full", "--", "true", status=1)
    assert_one_line(result, "cannot write to /dev/full", "No space")


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("trace", "needs -p PID"),
        (f"trace {NO_SUCH_PID}", "a PID goes after -p"),
        (f"trace -p {NO_SUCH_PID} -- true", "not both"),
        ("trace -p abc", "not a PID"),
        ("trace --duration 0 -- true", '--duration "0"'),
        ("trace --interval soon -- true", '--interval "soon"'),
        ("trace --max-sockets 0 -- true", '--max-sockets "0"'),
        ("trace --colour -- true", "--colour is not an option"),
        ("compare", "needs one PID"),
        (f"compare --rounds 0 {NO_SUCH_PID}", '--rounds "0"'),
        (f"compare --duration -1 {NO_SUCH_PID}", '--duration "-1"'),
    ],
)
def test_bad_usage(writefold, run, arguments, complaint):
    assert complaint in run(writefold, *arguments.split(), status=2).stderr


@pytest.mark.parametrize("tool, lack", [("BPF_CLANG", "clang"), ("BPFTOOL", "bpftool")])
def test_make_says_why_it_leaves_the_tracer_out(root, run, tmp_path, tool, lack):
    plan = run("make", "-C", root, "--dry-run", f"BUILD={tmp_path}", f"{tool}=false").stdout
    (notice,) = [line for line in plan.splitlines() if "writefold-trace" in line]
    assert "Not building" in notice and lack in notice
    assert f"-o {tmp_path}/writefold" in plan
