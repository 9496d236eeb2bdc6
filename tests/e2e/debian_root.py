"""A bare Debian 12 in a directory, in which commands run."""

import shutil
import subprocess

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root", "LANG": "C.UTF-8", "LOGNAME": "root",
               "DEBIAN_FRONTEND": "noninteractive", "NODE_EXTRA_CA_CERTS": "/etc/host-authorities.pem"}
APT = "apt-get -qq update; apt-get -qq -y --no-install-recommends install"
# Not chroot, under which the kernel refuses a user namespace.
MOVE_IN = """
    mount --bind "$1" "$1"; cd "$1"
    mount -t proc proc proc; mount --rbind /sys sys
    mount -t devpts -o newinstance,ptmxmode=666 pts dev/pts; mount -t tmpfs shm dev/shm
    pivot_root . mnt; umount --lazy /mnt
    exec sh -ec "$2"
"""


def finish(command, status=0, input=""):
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, input=input, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert status in (None, done.returncode), done.stdout[-5000:]
    return done.stdout


class DebianRoot:
    def __init__(self, directory):
        self.directory = directory

    def bootstrap(self):
        subprocess.run(["debootstrap", "--variant=minbase", "bookworm", self.directory], check=True,
                       capture_output=True)
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", self.directory / "etc/host-authorities.pem")
        # An installer writes this, and debootstrap does not.
        (self.directory / "etc/hosts").write_text("127.0.0.1 localhost\n")
        self.forbid_services()
        self.run("useradd -m -s /bin/bash ann; echo force-unsafe-io > /etc/dpkg/dpkg.cfg.d/quick")
        return self

    def forbid_services(self):
        """A package would start its daemon, on this machine's network."""
        guard = self.directory / "usr/sbin/policy-rc.d"
        guard.write_text("#!/bin/sh\nexit 101\n")
        guard.chmod(0o755)

    def copy_to(self, directory):
        finish(["cp", "-a", self.directory, directory])
        return DebianRoot(directory)

    def run(self, script, user="root", status=0):
        """It sees only its own processes."""
        shell = ["sh", "-ec", script] if user == "root" else ["su", "-", user, "-c", f"set -e; {script}"]
        return finish(["unshare", "--pid", "--fork", "--mount-proc", f"--root={self.directory}", *shell], status)

    def run_with_cgroups(self, script):
        """
        It also has this machine's pids, as process events require. So install nothing this way: a package's scripts
        may signal processes by their names.
        """
        return finish(["unshare", "--mount", "--propagation=private", "sh", "-ec", MOVE_IN, "sh", self.directory,
                       script])
