"""Ways to read what the tracer printed."""

import json
from xml.etree import ElementTree


def buckets(sizes):
    return {bucket["min"]: bucket["count"] for bucket in sizes["histogram"]}


def volume(sizes):
    return sizes["count"], sizes["bytes"]


def remaining_reports(tracer):
    reports = [json.loads(line) for line in tracer.stdout]
    assert tracer.wait() == 0, tracer.stderr.read()
    return reports


def total(reports, key):
    return tuple(map(sum, zip(*(volume(report[key]) for report in reports))))


def chart_texts(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def chart_bars(path):
    """The height of each bar, and the rate in its tooltip."""
    return [
        (float(bar.get("height")), float(bar[0].text.removesuffix("/s")))
        for bar in ElementTree.parse(path).iterfind(".//{*}rect")
        if len(bar)
    ]
