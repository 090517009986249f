"""Reads the summary that WRITEFOLD_REPORT asks for."""

import re

from tests.preload.driver import NATIVE, PROFILES

BURST = 8
LINE = re.compile(r"writefold\[(\d+)\]: (?:(\w+) )?(\w+=\S+(?: \w+=\S+)*)")


def parse_summaries(text):
    """The figures of each process by its pid, under names such as "sends" and "flushes.idle"."""
    summaries = {}
    for match in filter(None, map(LINE.fullmatch, text.splitlines())):
        pid, group, pairs = match.groups()
        for name, value in (pair.split("=") for pair in pairs.split()):
            key = f"{group}.{name}" if group else name
            summaries.setdefault(int(pid), {})[key] = float(value)
    return summaries


def run_reporting(*arguments, settings=None, preload=None):
    """Runs a scenario under the long window. Gives its outcome and its own summary."""
    settings = {**PROFILES["delay"], "WRITEFOLD_REPORT": "stderr", **(settings or {})}
    outcome = NATIVE.run(*arguments, settings=settings, preload=preload)
    return outcome, parse_summaries(outcome.stderr)[outcome.pid]
