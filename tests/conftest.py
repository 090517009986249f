"""Fixtures that every suite shares."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The folder that `make all test-programs` filled."""
    return ROOT / os.environ.get("BUILD", "build")


@pytest.fixture(scope="session")
def library(build):
    return build / "libwritefold.so"


@pytest.fixture(scope="session")
def writefold(build):
    return build / "writefold"
