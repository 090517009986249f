"""A process that flushes before it dies leaves the same core dump."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.preload.driver import NATIVE, PROFILES

QUESTIONS = ["backtrace 3", "info symbol $pc", "print $_siginfo.si_signo",
             "print $_siginfo.si_code", "print $_siginfo._sifields._sigfault.si_addr == 0x1230"]


def dump_core(way, preload, folder):
    """What a debugger says of the crash, without the addresses and ids that differ in each run."""
    folder.mkdir()
    NATIVE.run("core_dump", way, preload=preload,
               settings={**PROFILES["delay"], "SCENARIO_FOLDER": folder})
    [core] = folder.iterdir()
    said = subprocess.run(
        ["gdb", "--batch", "--nx", *(f"--eval-command={each}" for each in QUESTIONS),
         NATIVE.folder / NATIVE.program, core], capture_output=True, text=True, check=True).stdout
    return [re.sub(r"0x\w+|\(.*\)", "", line) for line in said.splitlines()
            if re.match(r"#\d|\$\d|Program terminated|.* in section ", line)]


@pytest.mark.parametrize("way", ["null_pointer", "trap", "abort_in_libc", "other_thread"])
def test_the_core_dump_shows_the_crash_and_not_the_shim(way, library, tmp_path):
    if re.search(r"^[|@]|/", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("this machine does not put core dumps in the working directory")
    plain = dump_core(way, [], tmp_path / "plain")
    assert len(plain) >= 8, plain
    assert dump_core(way, [library], tmp_path / "shim") == plain
