import subprocess

import pytest

from tests.servers.harness import PATIENCE, plain_environment


@pytest.fixture(scope="session")
def run():
    def run_to_end(*command, **options):
        return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                              timeout=PATIENCE, env=plain_environment(), **options)

    return run_to_end
