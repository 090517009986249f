"""The summary at exit."""

from tests.preload.driver import NATIVE, PROFILES
from tests.preload.summary import BURST, parse_summaries, run_reporting


def report_to(path, *arguments, under=()):
    settings = {**PROFILES["delay"], "WRITEFOLD_REPORT": path}
    return NATIVE.run(*arguments, settings=settings, under=under)


def test_it_gives_writes_sends_and_their_ratio():
    _, summary = run_reporting("burst", "accepted", settings={"WRITEFOLD_RAW_SYSCALLS": "ignore"})
    assert {name: value for name, value in summary.items() if value and "wakeups" not in name} == {
        "writes": BURST,
        "sends": 1,
        "ratio": BURST,
        "held_writes": BURST,
        "sent_bytes": 10 * BURST,
        "flushes.close": 1,
    }


def test_its_first_line_ends_with_the_writes_that_the_kernel_held():
    outcome, summary = run_reporting("burst", "accepted", settings={"WRITEFOLD_MODE": "cork"})
    assert summary["held_writes"] == summary["sends"] == BURST
    assert outcome.stderr.splitlines()[0].endswith(f" held_in_kernel={BURST}")


def test_it_gives_demotions_by_reason():
    _, summary = run_reporting("two_names_keep_one_order", "SCM_RIGHTS")
    assert summary["demotions.passed"] == summary["demotions.alias"] == 1
    assert summary["flushes.barrier"] == 1


def test_it_gives_dropped_bytes_by_reason():
    _, summary = run_reporting("bytes_that_a_reset_cost_are_counted")
    assert summary["dropped_bytes.error"] == 10 * BURST


def test_it_includes_the_flush_at_exit():
    _, summary = run_reporting("no_writer_starts_before_it_is_needed")
    assert (summary["flushes.exit"], summary["held_writes"]) == (1, BURST)


def test_each_process_that_wrote_counts_only_its_own_writes(tmp_path):
    parent = report_to(tmp_path / "summary", "family").pid
    summaries = parse_summaries((tmp_path / "summary").read_text())
    assert summaries.pop(parent)["writes"] == BURST
    assert [child["writes"] for child in summaries.values()] == [2 * BURST]


def test_the_pid_can_be_part_of_the_path(tmp_path):
    outcome = report_to(tmp_path / "summary.%p", "burst", "accepted")
    assert outcome.stderr == ""
    assert outcome.pid in parse_summaries((tmp_path / f"summary.{outcome.pid}").read_text())


def test_a_relative_path_does_not_follow_the_program_to_another_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    in_folder = ["env", "--chdir", tmp_path]
    report_to("summary", "burst_in_another_folder", under=in_folder)
    assert parse_summaries((tmp_path / "summary").read_text())


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    path = tmp_path / "missing" / "summary"
    assert str(path) in report_to(path, "burst", "accepted").stderr


def test_it_never_goes_to_a_client_that_has_descriptor_two():
    outcome, _ = run_reporting("client_on_stderr", settings={"WRITEFOLD_LOG": "debug"})
    assert list(parse_summaries(outcome.stderr)) == [outcome.pid]
