"""A brief run of the settings fuzzer; `make fuzz` runs it for longer."""

import subprocess

RUNS = 8000


def test_no_environment_breaks_the_settings_parser(build, root, tmp_path):
    fuzzer = subprocess.run(
        [build / "tests/fuzz/settings", f"-dict={root}/tests/fuzz/settings.dict", f"-runs={RUNS}",
         "-seed=1", "-max_len=1500", "-len_control=0", "-print_coverage=1"],
        cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert fuzzer.returncode == 0, fuzzer.stderr.partition("COVERAGE:")[0][-5000:]
    assert f"Done {RUNS} runs" in fuzzer.stderr

    reached = {line.split()[-2] for line in fuzzer.stderr.splitlines()
               if line.startswith("COVERED_FUNC")}
    assert {"setting_complain", "ports_parse", "parse_scaled"} <= reached
