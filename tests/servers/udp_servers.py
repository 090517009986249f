"""Commands for Debian's UDP servers. None reads a configuration of the system's."""

import socket
import struct
from pathlib import Path

from tests.servers.harness import HOST, Command, find_program, unprivileged_user

DNS_ADDRESS = "192.0.2.7"
_QUESTION = b"\7example\4test\0" + struct.pack("!HH", 1, 1)


def coturn(folder: Path, port: int) -> Command:
    return ["turnserver", "-n", f"--listening-ip={HOST}", f"--relay-ip={HOST}",
            f"--listening-port={port}", "--relay-threads=1", "--no-auth", "--allow-loopback-peers",
            "--no-cli", "--no-tcp", "--no-tcp-relay", "--no-tls", "--no-dtls", "--no-rfc5780",
            "--log-file=stdout", f"--pidfile={folder}/turn.pid", f"--userdb={folder}/turn.db"]


def iperf3(port: int) -> Command:
    return ["iperf3", "--server", "--bind", HOST, "--port", port]


def dnsmasq(port: int) -> Command:
    return [find_program("dnsmasq") or "dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null",
            "--no-resolv", "--no-hosts", "--pid-file=", "--log-facility=-", "--bind-interfaces",
            f"--listen-address={HOST}", f"--port={port}", f"--user={unprivileged_user().pw_name}",
            f"--host-record=example.test,{DNS_ADDRESS}"]


def dns_query(number: int) -> bytes:
    return struct.pack("!6H", number, 0x0100, 1, 0, 0, 0) + _QUESTION


def dns_answer(number: int) -> bytes:
    record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(DNS_ADDRESS)
    return struct.pack("!6H", number, 0x8580, 1, 1, 0, 0) + _QUESTION + record
