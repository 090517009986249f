"""The verdict on senders of known habits. check_verdict.py tries it on real servers."""

import pytest


def ratios(verdict):
    """Under auto, then under delay at 1, 5 and 25 ms."""
    return [prediction["writes_per_send"] for prediction in verdict["predictions"]]


def test_runs_of_small_writes_gain_with_the_defaults(trace, start_ready, sender):
    report = trace("--duration", "0.5", "-p", start_ready(*sender("steady")).pid)
    verdict = report["verdict"]
    assert (verdict["answer"], verdict["settings"]) == ("helps", "WRITEFOLD_MODE=auto")
    # The sender sleeps after every sixteen; a busy machine can only part them further.
    assert 1.5 < ratios(verdict)[0] < 18
    assert report["calls"]["runs"] == pytest.approx(report["calls"]["count"] * 15 / 16, rel=0.1)


def test_lone_pushed_writes_gain_only_with_a_delay(trace, sender):
    verdict = trace("--", *sender("ticker"))["verdict"]
    auto, short, medium, long = ratios(verdict)
    assert auto == pytest.approx(1, abs=0.1) == short
    assert medium < 2.6 and medium < long < 13
    assert verdict["answer"] == "helps"
    assert verdict["settings"].startswith("WRITEFOLD_MODE=delay WRITEFOLD_DELAY=")
    assert verdict["settings"] in verdict["sentence"]


@pytest.mark.parametrize("scenario", ["lock_step", "bulk"])
def test_whole_replies_and_large_writes_batch_already(trace, sender, scenario):
    verdict = trace("--", *sender(scenario))["verdict"]
    assert verdict["answer"] == "batches_already"
    assert ratios(verdict) == [1, 1, 1, 1]


def test_split_replies_under_nagle_are_named(trace, sender):
    verdict = trace("--", *sender("split_under_nagle"))["verdict"]
    assert verdict["answer"] == "helps"
    assert "Nagle" in verdict["sentence"]


def test_a_static_program_bypasses_libc(trace, build, sink):
    report = trace("--", build / "tests/trace/static-sender", sink.port)
    assert report["calls"]["count"] == 100
    assert report["verdict"]["answer"] == "bypasses_libc"


def test_too_few_calls_get_no_prediction(trace, sender):
    verdict = trace("--", *sender("noise"))["verdict"]
    assert (verdict["answer"], verdict["predictions"]) == ("too_few_calls", [])
