"""A cgroup of the test's own. An agent with privilege hears of nothing outside it."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness import Agent, wait_until


def own_cgroup(controller=""):
    """This process's directory in the hierarchy of a version 1 controller or, by default, in version 2's."""
    paths = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        point, (kind, _, options) = line.split()[4], line.split(" - ")[1].split()
        if kind == "cgroup" and controller in options.split(",") or kind == "cgroup2" and not controller:
            return next(Path(point + path) for _, names, path in paths if controller in names.split(","))
    return None


def make_cgroup(controller=""):
    parent = own_cgroup(controller)
    if not parent or not os.access(parent, os.W_OK):
        pytest.skip(f"needs a writable hierarchy of {controller or 'version 2'} cgroups")
    directory = Path(tempfile.mkdtemp(prefix="jobsight-test-", dir=parent))
    directory.chmod(0o755)
    return directory


def remove_cgroup(directory):
    def is_empty():
        pids = [int(pid) for path in directory.rglob("cgroup.procs") for pid in path.read_text().split()]
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        return not pids

    def is_removed(path):
        try:
            path.rmdir()
        except OSError:
            pass
        return not path.exists()

    wait_until(is_empty)
    for path in sorted((path.parent for path in directory.rglob("cgroup.procs")), reverse=True):
        wait_until(lambda: is_removed(path))


class WatchedNode:
    def __init__(self, root, guest):
        self.root = root
        self.guest = guest
        self.home = guest.home
        self.cgroup = make_cgroup()
        self.other_cgroups = []
        self.can_hear = None

    def close(self):
        for directory in (self.cgroup, *self.other_cgroups):
            remove_cgroup(directory)

    def agent(self, interval="100ms", *options, **how):
        if self.can_hear is None:
            findings = self.root.run("jobsight-agent", "--check", "--cgroup", self.cgroup,
                                     env={"JOBSIGHT_SETTINGS": "/dev/null"}).stdout
            self.can_hear = "yes  Starts" in findings and "yes  Ends" in findings
        if not self.can_hear:
            pytest.skip("needs the privilege to hear process events")
        return Agent(self.root, interval, ("--cgroup", self.cgroup, *options), **how)

    def entry(self, below="", uid=None, also=(), then=None, network=None):
        """The options with which Account.start() puts a process into the cgroup, or one below it."""
        directories = [self.cgroup / below, *also]
        uid = self.guest.uid if uid is None else uid
        for directory in directories:
            directory.mkdir(parents=True, exist_ok=True)

        def enter():
            for directory in directories:
                (directory / "cgroup.procs").write_text("0")
            if network:
                network.enter()
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            if then:
                then()

        return {"user": None, "group": None, "extra_groups": None, "preexec_fn": enter}

    def start(self, *command, env=None, **place):
        return self.guest.start(*command, env=env, **self.entry(**place))

    def run(self, *command, **place):
        """Returns the pid of a command that has ended."""
        process = self.start(*command, **place)
        process.communicate(timeout=120)
        return process.pid

    def await_file(self, name):
        wait_until((self.home / name).exists)

    def release(self, name="go"):
        (self.home / name).touch()

    def cpu_seconds(self, below=""):
        return int((self.cgroup / below / "cpu.stat").read_text().split()[1]) / 1e6

    def runs(self, *words):
        return self.root.ask("runs", "-u", "-", *words)

    def job(self, number):
        return self.root.ask("job", number)
