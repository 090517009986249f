"""Runs whole programs under the shim's default settings.

SHIM_BUILD names another build folder to take the libraries from, as that of an earlier release.
"""

import os
import re
from pathlib import Path

import pytest

from tests.preload.driver import BUILD, run_to_success
from tests.preload.summary import parse_summaries

KERNEL_ONLY = "writes are held only in the kernel from now on: "


class Libc:
    """The shim and the programs for one C library."""

    def __init__(self, folder, directory):
        self.shim = Path(os.environ.get("SHIM_BUILD", BUILD)).resolve() / folder / "libwritefold.so"
        self.programs = BUILD / folder / "tests/programs"
        self.directory = directory

    def run(self, program, *arguments, protocols=None, kernel_only=False, killed=False):
        """Runs a program, which must succeed and have held writes. Gives its own summary.

        A C program also checks that bytes are held at the moment that matters. That has to do
        where the processes that write are `killed`, and so leave no summary.
        """
        outcome = run_to_success([
            "env", f"--chdir={self.directory}", f"LD_PRELOAD={self.shim}",
            "WRITEFOLD_REPORT=stderr", *([f"WRITEFOLD_PROTOCOLS={protocols}"] if protocols else []),
            str(self.programs / program), *map(str, arguments),
        ])
        summaries = parse_summaries(outcome.stderr)
        assert killed or any(each["held_writes"] for each in summaries.values()), outcome.stderr
        warnings = [line for line in re.findall(r"^writefold\[.*", outcome.stderr, re.MULTILINE)
                    if not parse_summaries(line)]
        assert [KERNEL_ONLY in line for line in warnings] == [True] * kernel_only, warnings
        return summaries[outcome.pid]


@pytest.fixture
def glibc(tmp_path):
    return Libc("", tmp_path)


@pytest.fixture
def musl(tmp_path):
    libc = Libc("musl", tmp_path)
    if not libc.shim.exists():
        pytest.skip("it needs musl-gcc")
    return libc


@pytest.fixture(params=["glibc", "musl"])
def libc(request):
    return request.getfixturevalue(request.param)
