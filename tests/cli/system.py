"""A temporary root with writefold installed in it, for `writefold service --root`."""

import os
import re
import shutil
import subprocess

from tests.cli.command import Command

SHIM = "/usr/lib/writefold/libwritefold.so"
ETC, RUN, LIB = "/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system"


class System:
    def __init__(self, top, public, prefix="/usr"):
        self.top = top
        self.copy(public / "libwritefold.so", f"{prefix}/lib/writefold/libwritefold.so")
        self.copy(public / "writefold", f"{prefix}/bin/writefold")
        self.copy("/bin/true", "/usr/bin/server")
        self.service = Command(self.path(f"{prefix}/bin/writefold"), "service", "--root", top)

    def path(self, name):
        return self.top / name.lstrip("/")

    def place(self, name):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        return self.path(name)

    def copy(self, source, name):
        shutil.copy(source, self.place(name))

    def write(self, name, text):
        self.place(name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def link(self, name, target):
        self.place(name).symlink_to(target)

    def unit(self, lines="", name="app.service"):
        self.write(f"{LIB}/{name}", "[Unit]\nDefaultDependencies=no\n"
                                    f"[Service]\nExecStart=/usr/bin/server\n{lines}\n")

    def drop_in(self, name, lines):
        self.write(name, f"[Service]\n{lines}\n")

    def files(self):
        return {path.relative_to(self.top): path.read_bytes()
                for path in self.top.rglob("*") if path.is_file()}

    def refusal(self, *arguments, **options):
        """The complaint of a run that must fail and change nothing."""
        before = self.files()
        complaint = self.service.refusal(*arguments, **options)
        assert self.files() == before
        return complaint

    def warning(self, *arguments):
        result = self.service.attempt(*arguments)
        assert result.returncode == 0, result.stderr
        assert re.fullmatch(r"(writefold: warning: .*\n)+", result.stderr)
        return result.stderr

    def written_preload(self, unit="app.service"):
        """As a shell reads it, whose double quotes are those of an environment file."""
        return subprocess.check_output(
            ["sh", "-c", '. "$0"; printf %s "$LD_PRELOAD"',
             self.path(f"{ETC}/{unit}.d/zz-writefold.env")], text=True)

    def as_systemd_loads(self, unit="app.service"):
        """The unit's Environment= and EnvironmentFile= in force, from systemd's own parser."""
        result = subprocess.run(
            ["systemd-analyze", "verify", "--man=no", f"--root={self.top}", "--", unit],
            env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True)
        dump = result.stdout.partition("-> Unit ")[2]
        assert "Unit Load State: loaded" in dump, result.stderr
        assert not re.search(r"zz-writefold\.conf:\d", result.stderr)
        return (dict(re.findall(r"^\s+Environment: (\w+)=(.*)", dump, re.MULTILINE)),
                re.findall(r"^\s+EnvironmentFile: (.*)", dump, re.MULTILINE))
