"""Runs each cmocka test as a test of its own, so that all are counted in one place."""

import re
import subprocess
from pathlib import Path

import pytest

CASES = [
    (source.stem, name)
    for source in sorted(Path(__file__).parent.glob("*.c"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("program, name", CASES)
def test_unit(build, program, name):
    result = subprocess.run([build / "unit" / program, name], capture_output=True, text=True)
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert f"[       OK ] {name}\n" in output
