"""Runs the writefold command as a user would."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

import pytest

from tests.servers.harness import PATIENCE, plain_environment

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def as_user(user):
    return ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"]


@dataclass
class Setting:
    flag: str
    variable: str
    default: str
    accepted: str


class Command:
    """`words` start the command: its path, perhaps behind a wrapper."""

    def __init__(self, *words):
        self.words = words

    def behind(self, *wrapper):
        return Command(*wrapper, *self.words)

    def start(self, *arguments, environment=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [str(word) for word in (*self.words, *arguments)], encoding="utf-8",
            env=plain_environment() | (environment or {}), **pipes | options,
        )

    def attempt(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            try:
                output = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def __call__(self, *arguments, **options):
        """The output of a run that must succeed without a word on stderr."""
        result = self.attempt(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def refusal(self, *arguments, status=1, **options):
        """The complaint of a run that must fail with one line, besides a pointer to the help."""
        result = self.attempt(*arguments, **options)
        assert (result.returncode, result.stdout or "") == (status, ""), result.stderr
        assert re.fullmatch(r"writefold: .+\n(Try 'writefold .*--help'\.\n)?", result.stderr)
        return result.stderr

    def stat(self, *arguments):
        return json.loads(self("stat", "--json", *arguments))

    def names(self):
        return re.findall(r"^  ([a-z]+) ", self("--help"), re.MULTILINE)

    def options(self, name):
        lines = re.findall(r"^ +(-.*?)(?:  |$)", self(name, "--help"), re.MULTILINE)
        return set(re.findall(r"--[a-z-]+", " ".join(lines)))

    def settings(self):
        """The settings table, from which `run` makes its help."""
        rows = re.findall(r"--(\S+) \S+ +(WRITEFOLD\w*), default (\S+)\n.*\n +accepts (.*)",
                          self("run", "--help"))
        assert rows
        return [Setting(*row) for row in rows]
