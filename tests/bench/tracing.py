"""Runs `writefold trace` on a server while it is under load."""

import json
import subprocess
from typing import Any

from tests.bench.contender import Contender
from tests.bench.rig import BUILD, Unavailable

SMALL_BYTES = 64
LOAD_SLICE_SECONDS = 0.4


def trace(contender: Contender, seconds: float, *options: str) -> str:
    """What the tracer prints. The runs that feed it are not samples, since tracing takes time."""
    command = [BUILD / "writefold", "trace", *options, "--duration", str(seconds),
               "-p", str(contender.server.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as tracer:
        while tracer.poll() is None:
            contender.run(LOAD_SLICE_SECONDS)
        output, complaint = tracer.communicate()
    if tracer.returncode:
        raise Unavailable(" ".join(complaint.split()))
    return output


def small_packet_share(contender: Contender, seconds: float) -> float:
    return share_under(json.loads(trace(contender, seconds, "--json"))["packets"], SMALL_BYTES)


def share_under(sizes: dict[str, Any], size: int) -> float:
    if not sizes["count"]:
        raise Unavailable("the tracer saw no packet")
    small = sum(bucket["count"] for bucket in sizes["histogram"] if bucket["max"] < size)
    return float(small / sizes["count"])
