"""A capture shows the same packets with the shim as without it, across links with an MTU of 1,500.

A veth pair passes a message on whole while its offloads are on. So the packets cross a router whose
way out has none, and which cuts them as a network card would.
"""

import os
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress

import pytest

from tests.servers.harness import PATIENCE, find_program, plain_environment, wait_until
from tests.servers.variant import Variant

OWN_PORT, PORTS = 4000, (4001, 4002)
OFFLOADS = {
    "on": ["tx", "on", "tx-udp-segmentation", "on"],
    "no-segmentation": ["tx", "on", "tx-udp-segmentation", "off"],
    "off": ["tx", "off", "sg", "off", "gso", "off", "tx-udp-segmentation", "off"],
}
# A link's addresses, and the kernel's number for the family on it.
FAMILIES = {
    socket.AF_INET: (["192.0.2.{}/24", "198.51.100.{}/24"], 0x0800),
    socket.AF_INET6: (["2001:db8:1::{}/64", "2001:db8:2::{}/64"], 0x86DD),
}
SO_RCVBUFFORCE = 33
FRAGMENT_HEADER = 44
DONT_FRAGMENT = 0x40


def connect_through_router(sender, router, receiver, family):
    """Returns the receiver's address."""
    for end, device, network in zip((sender, receiver), ("near", "far"), FAMILIES[family][0]):
        router.join(end, device)
        router.add_address(device, network.format(1))
        end.add_address(device, network.format(2))
        end.ip("route", "add", "default", "via", network.format(1).partition("/")[0])
    forwarding = "ipv4/ip_forward" if family == socket.AF_INET else "ipv6/conf/all/forwarding"
    router.run("sh", "-c", f"echo 1 >/proc/sys/net/{forwarding}")
    router.run(find_program("ethtool"), "-K", "far", *OFFLOADS["off"])
    return network.format(2).partition("/")[0]


def comparable(packet, family, discovery):
    """Its port, or None for a later fragment; and its bytes, less those that differ in any case."""
    if family == socket.AF_INET:
        is_later = int.from_bytes(packet[6:8], "big") & 0x1FFF
        # Unless the program asks for it, the kernel does not set it on a long message's segments.
        flags = packet[6] if discovery else packet[6] & ~DONT_FRAGMENT
        header, rest = packet[:4] + bytes([flags]) + packet[7:10] + packet[12:20], packet[20:]
    elif packet[6] == FRAGMENT_HEADER:
        is_later = int.from_bytes(packet[42:44], "big") >> 3
        header, rest = bytes([packet[0], packet[1] >> 4]) + packet[4:44], packet[48:]
    else:
        is_later = False
        header, rest = bytes([packet[0], packet[1] >> 4]) + packet[4:40], packet[40:]
    return None if is_later else int.from_bytes(rest[2:4], "big"), header + rest


def drain(receiver):
    found = []
    with suppress(BlockingIOError):
        while True:
            found.append(receiver.recv(1 << 16, socket.MSG_DONTWAIT))
    return found


def packets_by_port(capture, family, discovery):
    found, port = defaultdict(list), None
    for packet in drain(capture):
        if packet[9 if family == socket.AF_INET else 6] in (socket.IPPROTO_UDP, FRAGMENT_HEADER):
            own_port, data = comparable(packet, family, discovery)
            port = own_port or port
            found[port].append(data)
    return {port: found[port] for port in PORTS}


@pytest.mark.parametrize("offloads", OFFLOADS)
@pytest.mark.parametrize(
    "family, discovery",
    [(socket.AF_INET, False), (socket.AF_INET, True), (socket.AF_INET6, False)],
    ids=["IPv4", "IPv4-MTU-discovery", "IPv6"])
def test_the_wire_carries_the_same_datagrams(new_namespace, library, folder, programs, family,
                                             discovery, offloads):
    sender, router, receiver = map(new_namespace, ("sender", "router", "receiver"))
    address = connect_through_router(sender, router, receiver, family)
    sender.run(find_program("ethtool"), "-K", "near", *OFFLOADS[offloads])
    variant = Variant("default", library, folder)
    variant.coalesce_on("udp")
    variant.hold_even_rare_writes()

    with ExitStack() as sockets:
        def listen(*kind):
            opened = sockets.enter_context(receiver.open_socket(*kind))
            opened.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
            return opened

        capture = listen(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(FAMILIES[family][1]))
        ends = {port: listen(family, socket.SOCK_DGRAM) for port in (OWN_PORT, *PORTS)}
        for port, end in ends.items():
            end.bind((address, port))
        probe = sockets.enter_context(sender.open_socket(family, socket.SOCK_DGRAM))

        def is_through():
            probe.sendto(b"?", (address, OWN_PORT))
            return drain(ends[OWN_PORT])

        def observe(environment):
            wait_until(is_through, "the neighbours to be known")
            subprocess.run(sender.command("taskset", "-c", min(os.sched_getaffinity(0)), "env",
                                          *map("=".join, environment.items()), sys.executable,
                                          programs / "datagram_sender.py", int(discovery), address,
                                          OWN_PORT, *PORTS),
                           env=plain_environment(), check=True, timeout=PATIENCE)
            wait_until(is_through, "the last datagram")
            packets = packets_by_port(capture, family, discovery)
            return packets, {port: drain(ends[port]) for port in PORTS}

        plain_packets, plain_datagrams = observe({})
        packets, datagrams = observe(variant.environment | {"WRITEFOLD_RAW_SYSCALLS": "ignore"})

    assert datagrams == plain_datagrams
    assert packets == plain_packets
    counters = variant.counters()
    assert sum(map(len, datagrams.values())) == counters["writes"]
    variant.assert_held_and_delivered()
