"""The JVM chains signal handlers through libjsig, wherever that stands in the order of loading."""

import subprocess

import pytest

from tests.servers.harness import PATIENCE, plain_environment


@pytest.fixture(scope="module")
def classes(build, programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run([build / "tests/servers/jdk/bin/javac", "-d", folder, programs / "Faults.java"],
                   check=True)
    return folder


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("order", ["jsig", "jsig shim", "shim jsig", "shim"])
def test_the_jvm_and_its_host_each_get_their_own_faults(build, library, classes, order, moment):
    folder = build / "tests/servers"
    paths = {"jsig": folder / "jdk/lib/libjsig.so", "shim": library}
    host = folder / ("jvm-host" if "jsig" in order else "jvm-host-with-jsig")
    preload = {"LD_PRELOAD": ":".join(str(paths[name]) for name in order.split())}
    ended = subprocess.run([host, moment], cwd=classes, env=plain_environment() | preload,
                           capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stderr) == (0, "")
