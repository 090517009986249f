"""A function that has a hook has one under each name by which its C library exports it."""

import re
import subprocess
from collections import defaultdict

import pytest


def functions_of(path):
    """The address and the name, less its version, of each function that a program may call."""
    lines = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    return [(address, name.split("@")[0])
            for address, kind, name in map(str.split, lines.splitlines())
            if kind in "TWi" and not name.endswith("@GLIBC_PRIVATE")]


@pytest.fixture
def exported(libc):
    program = libc.programs / "other_names"
    headers = subprocess.check_output(["readelf", "--program-headers", program], text=True)
    [loader] = re.findall(r"interpreter: (.+)\]", headers)
    loaded = subprocess.check_output([loader, "--list", program], text=True)
    [path] = re.findall(r"libc\.so\S* => (\S+)", loaded)
    return functions_of(path)


@pytest.fixture
def hooked(libc):
    # The linker gives each library its own _init and _fini.
    return {name for _, name in functions_of(libc.shim)} - {"_init", "_fini"}


def missed_names(keyed_names, hooked):
    """The names with no hook that have the same key as one with a hook."""
    groups = defaultdict(set)
    for key, name in keyed_names:
        groups[key].add(name)
    assert any("write" in names & hooked for names in groups.values())
    return " ".join(sorted({name for names in groups.values() if names & hooked
                            for name in names - hooked}))


def test_each_name_at_the_address_of_a_hooked_function_has_a_hook(exported, hooked):
    assert missed_names(exported, hooked) == ""


def test_each_large_file_or_fortified_twin_of_a_hooked_function_has_a_hook(exported, hooked):
    def plain(name):
        return re.sub(r"^__(\w+)_(?:chk|2)$", r"\1", name).replace("64", "")

    assert missed_names([(plain(name), name) for _, name in exported], hooked) == ""
