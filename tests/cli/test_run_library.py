"""`writefold run` picks the library that suits a program, or none, and never lets it die of one."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.command import Command
from tests.cli.puppet import HOLD
from tests.cli.test_run import write_script
from tests.variants.old_systems import OLDEST, TOO_OLD, glibc_folder, loader, needs_old_systems

BURST = Path(__file__).parent / "programs/burst.c"


@pytest.fixture
def both(writefold):
    """The command as it is built, with both libraries beside it."""
    return Command(writefold)


@pytest.fixture
def compile_burst(folder):
    def compile_with(*compiler):
        subprocess.run([*compiler, BURST, "-o", folder / "burst"], check=True)
        return folder / "burst"

    return compile_with


def for_glibc(system, *options):
    """A compiler whose programs run on that system's glibc. They do not link libpthread."""
    libraries = glibc_folder(system)
    return [OLDEST / "bin/x86_64-conda-linux-gnu-gcc", f"--sysroot={libraries.parent}",
            f"-Wl,--dynamic-linker={loader(system)},-rpath,{libraries},--disable-new-dtags",
            *options]


def assert_holds(command, *words, **options):
    assert command("run", *HOLD, "--", *words, **options) == "held\n"


def warning_of(command, *words, **options):
    """The program must run to its end without the shim."""
    result = command.attempt("run", *HOLD, "--", *words, **options)
    assert (result.returncode, result.stdout) == (0, "sent\n"), result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith(f"writefold: warning: {words[0]} ")
    return line


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_program_gets_the_library_for_its_libc(both, compile_burst, folder, compiler):
    program = compile_burst(compiler)
    assert_holds(both, program)
    assert_holds(both, write_script(folder / "script", f"#!{program}\n"))
    assert_holds(both, write_script(folder / "outer", f"#!{folder}/script\n"))


def test_program_behind_the_loader_of_musl_gets_its_library(both, compile_burst):
    [musl_loader] = Path("/lib").glob("ld-musl-*.so.1")
    assert_holds(both, musl_loader, compile_burst("musl-gcc"))


def test_inherited_library_for_another_libc_is_replaced(both, compile_burst, library):
    assert_holds(both, compile_burst("musl-gcc"), environment={"LD_PRELOAD": str(library)})


def test_program_for_musl_starts_where_its_library_is_not_installed(cli, compile_burst, library):
    program = compile_burst("musl-gcc")
    assert "symbol not found" in warning_of(cli, program)
    assert "cannot load" in warning_of(cli, program, environment={"LD_PRELOAD": str(library)})


def test_program_for_glibc_starts_where_only_the_library_for_musl_is(writefold, build, folder):
    shutil.copy(build / "musl/libwritefold.so", folder)
    command = Command(shutil.copy(writefold, folder))
    assert "cannot load" in warning_of(command, build / "tests/cli/burst")


def test_script_starts_if_env_and_its_interpreter_differ_in_libc(both, compile_burst, folder):
    script = write_script(folder / "script", f"#!/usr/bin/env {compile_burst('musl-gcc')}\n")
    assert "cannot load" in warning_of(both, script)


def test_program_with_an_unknown_loader_starts_without_the_shim(both, compile_burst, folder):
    [musl_loader] = Path("/lib").glob("ld-musl-*.so.1")
    (folder / "ld-other.so").symlink_to(musl_loader)
    program = compile_burst("musl-gcc", f"-Wl,--dynamic-linker={folder}/ld-other.so")
    assert "is built for another C library" in warning_of(both, program)


def test_server_behind_a_static_launcher_gets_the_shim(both, build, folder):
    source = b"#include <unistd.h>\nint main(int n, char **v) { return execv(v[1], v + 1); }"
    subprocess.run(["musl-gcc", "-static", "-x", "c", "-o", folder / "init", "-"], input=source,
                   check=True)
    result = both.attempt("run", *HOLD, folder / "init", build / "tests/cli/burst")
    assert result.stdout == "held\n" and "is statically linked" in result.stderr


def test_complaint_that_the_loader_has_anyway_does_not_count(both, build):
    result = both.attempt("run", *HOLD, build / "tests/cli/burst",
                          environment={"LD_PRELOAD": "libmissing.so"})
    assert result.stdout == "held\n" and "writefold:" not in result.stderr


def test_trial_works_with_closed_streams_and_ignored_children(both, build):
    wrapper = ["env", "--ignore-signal=CHLD", "sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    assert_holds(both.behind(*wrapper), build / "tests/cli/burst")


@needs_old_systems
def test_program_on_the_oldest_glibc_gets_the_shim(both, compile_burst):
    program = compile_burst(*for_glibc(OLDEST))
    assert_holds(both, program)
    assert_holds(both, loader(OLDEST), "--library-path", glibc_folder(OLDEST), program)


@needs_old_systems
@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"])
def test_program_on_the_oldest_glibc_can_load_its_other_parts_later(both, compile_burst, tags):
    """With RUNPATH, a search by the shim would find this machine's parts."""
    late = BURST.with_name("late_librt.c")
    options = ["-D_GNU_SOURCE", late, f"-Wl,{tags},--no-as-needed", "-ldl"]
    assert_holds(both, compile_burst(*for_glibc(OLDEST, *options)))


@needs_old_systems
def test_program_on_too_old_a_glibc_starts_without_the_shim(both, compile_burst):
    program = compile_burst(*for_glibc(TOO_OLD))
    assert "needs glibc 2.28" in warning_of(both, program)
    assert "needs glibc 2.28" in warning_of(
        both, loader(TOO_OLD), "--library-path", glibc_folder(TOO_OLD), program)


@needs_old_systems
def test_program_that_brings_only_part_of_its_glibc_starts_without_the_shim(both, compile_burst):
    """RUNPATH does not serve the shim, which would get this machine's libdl."""
    program = compile_burst(*for_glibc(OLDEST, "-Wl,--enable-new-dtags"))
    assert "cannot load" in warning_of(both, program)


@pytest.mark.parametrize("compiler", ["gcc", "clang"], ids=["shared-runtime", "static-runtime"])
def test_program_with_address_sanitizer_gets_the_shim(both, compile_burst, compiler):
    program = compile_burst(compiler, "-fsanitize=address")
    assert_holds(both, program)
    assert_holds(both, "sh", "-c", program)


def test_options_for_address_sanitizer_stay(both):
    options = both("run", "printenv", "ASAN_OPTIONS", environment={"ASAN_OPTIONS": "verbosity=0"})
    assert options == "verbosity=0:verify_asan_link_order=0\n"
