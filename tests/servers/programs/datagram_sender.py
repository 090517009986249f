"""Sends the same bursts of datagrams at each run. Usage: DISCOVERS_MTU ADDRESS OWN_PORT PORT..."""

import random
import socket
import sys
import time

BURSTS = 40
# Around what an MTU of 1,500 takes in one packet, over IPv6 and over IPv4.
SIZES = (1, 20, 500, 1200, 1200, 1452, 1453, 1472, 1473, 3000)
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2


def main(discovers_mtu: bool, address: str, own_port: int, ports: list[int]) -> None:
    dice = random.Random(1)
    family, service_type = ((socket.AF_INET6, (socket.IPPROTO_IPV6, socket.IPV6_TCLASS))
                            if ":" in address else
                            (socket.AF_INET, (socket.IPPROTO_IP, socket.IP_TOS)))
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.bind(("", own_port))
        if discovers_mtu:
            sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        for _ in range(BURSTS):
            size = dice.choice(SIZES[:-2] if discovers_mtu else SIZES)
            control = [(*service_type, (0x28).to_bytes(4, sys.byteorder))] * dice.randrange(2)
            for length in [size] * dice.randint(4, 16) + [dice.randint(0, size)]:
                sender.sendmsg([dice.randbytes(length)], control, 0, (address, dice.choice(ports)))
            time.sleep(0.001)


if __name__ == "__main__":
    main(sys.argv[1] == "1", sys.argv[2], int(sys.argv[3]), [int(port) for port in sys.argv[4:]])
