"""Every test here runs once for each variant, in a folder of its own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers.harness import free_port, server_folder
from tests.servers.network import Namespace, NoNamespaces, namespace
from tests.servers.variant import SETTINGS, Variant


@pytest.fixture
def folder() -> Iterator[Path]:
    with server_folder() as path:
        yield path


@pytest.fixture(params=SETTINGS)
def variant(request: pytest.FixtureRequest, library: Path, folder: Path) -> Variant:
    return Variant(request.param, library, folder)


@pytest.fixture
def port() -> int:
    return free_port()


@pytest.fixture
def new_namespace() -> Iterator[Callable[[str], Namespace]]:
    def make(role: str) -> Namespace:
        try:
            return made.enter_context(namespace(role))
        except NoNamespaces as reason:
            pytest.skip(str(reason))

    with ExitStack() as made:
        yield make


@pytest.fixture(scope="session")
def programs() -> Path:
    return Path(__file__).parent / "programs"
