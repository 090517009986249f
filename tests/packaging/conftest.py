"""One fresh clone is installed in every way, and then deleted."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.cli.command", "tests.packaging.site")

from tests.packaging.tools import files_under, run  # noqa: E402
from tests.servers.harness import server_folder  # noqa: E402


def pytest_collection_modifyitems(items):
    """Whichever test comes first also waits for several whole builds."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(600))


@dataclass
class Installed:
    prefix: Path  # by PREFIX alone
    staged: Path  # by DESTDIR, with the prefix /opt/writefold
    uninstalled: Path  # a prefix that had a neighbour's file, after install and uninstall
    image: Path  # by the Dockerfile's own line
    packages: Path  # what `make deb` and `make dist` made
    archive: Path  # the archive, unpacked
    built: set = field(default_factory=set)  # the files in the clone after a plain `make`
    systemd_files: set = field(default_factory=set)  # by `make install-systemd` alone


def dockerfile_install_line(clone, image):
    line = re.search(r"^RUN (make .*)", (clone / "examples/deploy/Dockerfile").read_text(),
                     re.MULTILINE)[1]
    return line.replace("/tmp/build", "build").replace("/staged", str(image)).split()


@pytest.fixture(scope="session")
def installed(root):
    if not (root / ".git").exists():
        pytest.skip("there is no repository to clone")
    with server_folder() as top:
        clone = top / "checkout"
        places = Installed(top / "some/prefix", top / "staging area", top / "shared", top / "image",
                           top / "packages", top / "unpacked/writefold")
        run("git", "clone", "--quiet", root, clone)
        run("make", "-j2", cwd=clone)
        places.built = files_under(clone)
        run("make", "install", f"PREFIX={places.prefix}", cwd=clone)
        run("make", "install", f"DESTDIR={places.staged}", "PREFIX=/opt/writefold", cwd=clone)
        run(*dockerfile_install_line(clone, places.image), cwd=clone)
        if (clone / "packaging/systemd/build.mk").exists():
            run("make", "install-systemd", f"DESTDIR={top}", "PREFIX=/units", cwd=clone)
            places.systemd_files = files_under(top / "units")

        (places.uninstalled / "bin").mkdir(parents=True)
        (places.uninstalled / "bin/neighbour").touch()
        for target in ("install", "uninstall", "uninstall"):
            run("make", target, f"DESTDIR={top}", "PREFIX=/shared", cwd=clone)

        # The library for musl has been built in earnest above.
        run("make", "deb", "MUSL_CFLAGS=-O0 -g", cwd=clone)
        shutil.move(clone / "build/deb", places.packages)

        run("make", "dist", cwd=clone)
        [archive] = clone.glob("build/dist/*")
        places.archive.parent.mkdir()
        run("tar", "-xf", shutil.move(archive, places.packages), "-C", places.archive.parent)
        assert run("git", "status", "--porcelain", cwd=clone) == ""
        shutil.rmtree(clone)
        yield places


@pytest.fixture
def folder():
    with server_folder() as path:
        yield path
