"""Two network namespaces with a cable between them, which stand for two nodes."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from harness import wait_until


def talker(role, address, port, count, connections=1, pause=0.15):
    """A command that sends so many bytes on each connection, in ten parts. A server first hears the client out."""
    code = Path(__file__).with_name("talker.py").read_text()
    return "python3", "-c", code, role, address, port, connections, count, pause


class Network:
    def __init__(self, account, name, number):
        self.name, self.address, self.address6 = name, f"10.77.0.{number}", f"fd77::{number}"
        self.holder = account.start("unshare", "--net", "--uts", "sh", "-c",
                                    f"echo {name} > /proc/sys/kernel/hostname; echo ready; exec sleep 1000")
        if self.holder.stdout.readline() != "ready\n":
            pytest.skip("needs the privilege to make network namespaces")

    def enter(self):
        """For the calling process."""
        for kind in ("net", "uts"):
            with Path(f"/proc/{self.holder.pid}/ns/{kind}").open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0

    @property
    def wrapper(self):
        return "nsenter", "--target", self.holder.pid, "--net", "--uts"

    def ip(self, *words):
        return subprocess.run(["ip", *map(str, words)], preexec_fn=self.enter, capture_output=True, text=True,
                              env={"PATH": os.defpath + ":/usr/sbin:/sbin"})


def two_nodes(account, idle_pairs=0):
    """The left one has so many pairs of other interfaces before its cable."""
    left, right = Network(account, "left", 1), Network(account, "right", 2)
    for _ in range(idle_pairs):
        left.ip("link", "add", "type", "veth")
    if left.ip("link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", right.holder.pid).returncode:
        pytest.skip("needs virtual Ethernet devices")
    for network in (left, right):
        network.ip("address", "add", f"{network.address}/24", "dev", "cable")
        network.has_version_6 = not network.ip("address", "add", f"{network.address6}/64", "dev", "cable",
                                               "nodad").returncode
        network.ip("link", "set", "cable", "up")
        network.ip("link", "set", "lo", "up")
    wait_until(lambda: "LOWER_UP" in left.ip("link", "show", "cable").stdout)
    return left, right
