"""The library as a file, and as one of several in a process."""

import re
import subprocess

import pytest

from tests.preload.driver import BUILD, NATIVE, PROFILES
from tests.preload.summary import BURST, run_reporting


def output_of(*command):
    return subprocess.check_output(command, text=True)


def system_library(name):
    return output_of("gcc", f"-print-file-name={name}").strip()


def exports_of(path):
    lines = output_of("nm", "--dynamic", "--defined-only", path).splitlines()
    return {line.split()[-1].split("@")[0] for line in lines}


def test_it_needs_only_libc_and_libdl(library):
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", output_of("readelf", "--dynamic", library)))
    assert "libc.so.6" in needed
    assert all(re.match(r"(libc|libdl)\.so|ld-linux", name) for name in needed), needed


def test_it_exports_only_names_that_libc_has(library):
    exports = exports_of(library)
    assert {"write", "writev", "send", "sendto", "sendmsg", "close"} <= exports
    assert exports - exports_of(system_library("libc.so.6")) == set()


def test_it_does_not_call_the_programs_allocator(library):
    imports = output_of("nm", "--dynamic", "--undefined-only", library)
    assert not re.findall(r"\b(?:malloc|calloc|realloc|free|strdup|\w*printf\w*)@", imports)


def test_it_asks_for_no_executable_stack(library):
    [stack] = re.findall(r"GNU_STACK.*", output_of("readelf", "--wide", "--segments", library))
    assert stack.split()[-2] == "RW"


ORDERS = pytest.mark.parametrize("step", [1, -1], ids=["shim_first", "shim_last"])


@ORDERS
@pytest.mark.parametrize("profile", ["defaults", "delay", "merge", "cork", "writers"])
def test_a_library_may_write_from_its_constructor_destructor_and_malloc(library, step, profile):
    """Whichever is loaded last starts first and ends last."""
    preload = [library, BUILD / "preload/libneighbour.so"][::step]
    outcome = NATIVE.run(
        "threads_that_follow_each_other_keep_their_order",
        settings=PROFILES[profile],
        preload=preload,
    )
    written, received = map(int, re.findall(r"\d+", outcome.stdout))
    assert received == written > 4


@ORDERS
def test_it_works_beside_jemalloc(library, step):
    preload = [library, system_library("libjemalloc.so.2")][::step]
    outcome, summary = run_reporting("family", preload=preload)
    assert "cannot be preloaded" not in outcome.stderr
    assert summary["held_writes"] == BURST


def test_two_copies_of_it_keep_the_stream_intact(library):
    """As when a wrapper script and a unit file each name their own."""
    outcome = NATIVE.run("family", preload=[library, NATIVE.library(faults=True)])
    assert outcome.stderr == ""
