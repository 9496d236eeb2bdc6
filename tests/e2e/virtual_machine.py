"""
Debian 12 with its own kernel and systemd, in QEMU. An agent there may hear of every process. It can reach nothing
but one other such machine, and is reached through ports on loopback.
"""

import shlex
import socket
import subprocess

from debian_root import APT, finish
from harness import wait_until

SYSTEM = "linux-image-cloud-amd64 systemd-sysv libpam-systemd dbus udev openssh-server ca-certificates"
SERVER_PORT = 8087
# The first card has QEMU's own network, and the second leads to the other machine.
ADDRESSES = {"52:54:00:00:00:00": "10.0.2.15", "52:54:00:00:00:01": "10.9.0.1", "52:54:00:00:00:02": "10.9.0.2"}


def make_bootable(root, key):
    finish(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", key])
    root.run(f"{APT} {SYSTEM}; systemctl enable systemd-networkd")
    (root.directory / "etc/ssh/keys").write_text(key.with_suffix(".pub").read_text())
    (root.directory / "etc/ssh/sshd_config.d/keys.conf").write_text("AuthorizedKeysFile /etc/ssh/keys\n")
    for card, address in ADDRESSES.items():
        (root.directory / f"etc/systemd/network/{address}.network").write_text(
            f"[Match]\nMACAddress={card}\n[Network]\nAddress={address}/24\n")
    root.run("rm /etc/hostname; systemctl mask systemd-networkd-wait-online")


def make_image(root, image):
    (root.directory / "usr/sbin/policy-rc.d").unlink()
    finish(["mke2fs", "-q", "-t", "ext4", "-d", root.directory, image, "6G"])
    root.forbid_services()
    finish(["cp", next(root.directory.glob("boot/vmlinuz-*")), image.with_suffix(".kernel")])
    finish(["cp", next(root.directory.glob("boot/initrd.img-*")), image.with_suffix(".initrd")])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class VirtualMachine:
    def __init__(self, name, image, key, number=1):
        """Number 1 must be started before number 2. The image stays as it is."""
        self.name, self.key, self.work = name, key, image.parent
        self.ssh_port, self.server_port = free_port(), free_port()
        forwards = f"hostfwd=tcp:127.0.0.1:{self.ssh_port}-:22,hostfwd=tcp:127.0.0.1:{self.server_port}-:{SERVER_PORT}"
        self.qemu = subprocess.Popen([
            "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2G", "-nodefaults", "-display", "none",
            "-serial", f"file:{self.work}/{name}.console", "-device", "virtio-rng-pci",
            "-kernel", image.with_suffix(".kernel"), "-initrd", image.with_suffix(".initrd"),
            "-append", f"root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.hostname={name}",
            "-drive", f"file={image},format=raw,if=virtio,snapshot=on",
            "-netdev", f"user,id=own,restrict=on,{forwards}", "-device", "virtio-net,netdev=own,mac=52:54:00:00:00:00",
            "-netdev", f"stream,id=link,server={'on' if number == 1 else 'off'},addr.type=unix,"
                       f"addr.path={self.work}/link",
            "-device", f"virtio-net,netdev=link,mac=52:54:00:00:00:0{number}"], stdin=subprocess.DEVNULL)
        if number == 1:
            wait_until((self.work / "link").exists)

    def await_boot(self):
        def answers():
            assert self.qemu.poll() is None
            return "is up" in self.run("echo is up", status=None)
        wait_until(answers, 600)
        self.run("systemctl is-system-running --wait", status=None)
        return self

    def run(self, script, user="root", status=0, input=""):
        return finish(["ssh", "-F", "none", "-i", self.key, "-p", self.ssh_port, "-oBatchMode=yes", "-oLogLevel=error",
                       "-oConnectTimeout=20", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
                       "-oControlMaster=auto", f"-oControlPath={self.work}/%r-%p", "-oControlPersist=yes",
                       f"{user}@127.0.0.1", f"set -e; {script}"], status, input)

    def write(self, path, text, mode="644", owner="root:root"):
        self.run(f"install -m {mode} /dev/stdin {shlex.quote(path)}; chown {owner} {shlex.quote(path)}", input=text)

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        (self.work / "link").unlink(missing_ok=True)
