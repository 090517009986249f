"""Older systems, which scripts/test fetches from conda-forge."""

import re
import subprocess

import pytest

from tests.preload.driver import BUILD

# glibc 2.28, gcc 8 and the headers of Linux 4.18, as RHEL 8 has them; and Redis.
OLDEST = BUILD / "conda/oldest"
# glibc 2.17, as RHEL 7 has it.
TOO_OLD = BUILD / "conda/too-old"

needs_old_systems = pytest.mark.skipif(
    not all((system / "installed").exists() for system in (OLDEST, TOO_OLD)),
    reason="the older glibc is fetched by micromamba, and only on x86-64",
)


def glibc_folder(system):
    return system / "x86_64-conda-linux-gnu/sysroot/lib64"


def loader(system):
    return glibc_folder(system) / "ld-linux-x86-64.so.2"


def assert_needs_no_later_glibc(library):
    """By its file alone, so it also serves for another architecture."""
    listing = subprocess.check_output(["readelf", "--version-info", library], text=True)
    needs = listing[listing.index("Version needs section"):]
    versions = re.findall(r"Name: (\S+)", needs)
    assert versions
    for version in versions:
        minor = re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", version)
        assert minor and int(minor[1]) <= 28, version
