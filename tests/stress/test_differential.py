"""Seeded operations give the same streams and results with the shim as without it."""

import os
import subprocess

import pytest

from tests.stress.programs import Failure, run
from tests.stress.scenarios import SANITIZER_OPTIONS, SCENARIOS, SEND_FAULTS, SUBJECT

OPERATIONS = 12000


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_shim_agrees_with_the_kernel(build, name):
    scenario = SCENARIOS[name]
    figures = scenario.run(build, seed=1 + list(SCENARIOS).index(name), operations=OPERATIONS)
    assert figures["operations"] == OPERATIONS
    assert figures["held_writes"] > OPERATIONS / 10
    # In cork mode the kernel has the bytes, so it cannot refuse a flush.
    if SEND_FAULTS in scenario.faults and scenario.settings.get("mode") != "cork":
        assert figures["tails"] > 0


@pytest.fixture(scope="module", params=SANITIZER_OPTIONS)
def sanitizer(request, root, build):
    """Under the lock that tests/variants takes to build the same folder."""
    name = request.param
    subprocess.run(["flock", build / f"{name}.lock", "make", "-s", "-j2", f"variant-{name}",
                    f"BUILD={os.path.relpath(build, root)}", f"VARIANT_GOALS={SUBJECT}"],
                   cwd=root, check=True)
    return name


@pytest.mark.parametrize("name", ["auto", "merge-4-writers", "delay", "cork", "send-faults",
                                  "all-protocols", "udp-send-faults"])
def test_sanitizers_find_nothing(build, sanitizer, name):
    figures = SCENARIOS[name].run(build, seed=100, operations=4000, sanitizer=sanitizer)
    assert figures["held_writes"] > 0


@pytest.mark.parametrize("sabotage, finding", [
    ("lose a write", "of the stream is wrong|did not get all|hangs"),
    ("invent EAGAIN", "hangs"),
    ("change an error", "the kernel alone gave"),
])
def test_a_faulty_library_is_caught_and_the_seed_is_printed(build, sabotage, finding):
    with pytest.raises(Failure, match=f"seed 77, .*({finding})"):
        run(build / "tests/stress/differential", {"SABOTAGE": sabotage}, seed=77, operations=1500,
            threads=1, patience=2, preload=build / "tests/stress/saboteur.so")
