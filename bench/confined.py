"""Cgroups of the benchmark's own, which confine the agent and measure what runs in them."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UID = 64999


class Cgroup:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def below(self, path: str) -> "Cgroup":
        (self.directory / path).mkdir(parents=True, exist_ok=True)
        return Cgroup(self.directory / path)

    def start(self, *command: object, cwd: Path | None = None, uid: int = UID) -> "subprocess.Popen[bytes]":
        def enter() -> None:
            (self.directory / "cgroup.procs").write_text("0")
            os.setgid(uid)
            os.setuid(uid)

        return subprocess.Popen(list(map(str, command)), cwd=cwd, preexec_fn=enter, stdout=subprocess.DEVNULL)

    def pids(self) -> list[int]:
        return [int(pid) for path in self.directory.rglob("cgroup.procs") for pid in path.read_text().split()]

    def cpu_seconds(self) -> float:
        return int((self.directory / "cpu.stat").read_text().split()[1]) / 1e6

    def wait_until_empty(self) -> None:
        while "populated 1" in (self.directory / "cgroup.events").read_text():
            time.sleep(0.02)


def own_directory() -> Path:
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    point = next(fields[4] for fields in mounts if "cgroup2" in fields)
    return Path(point + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


@contextmanager
def new_cgroup() -> Iterator[Cgroup]:
    cgroup = Cgroup(Path(tempfile.mkdtemp(prefix="jobsight-bench-", dir=own_directory())))
    try:
        yield cgroup
    finally:
        while pids := cgroup.pids():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        cgroup.wait_until_empty()
        for path in sorted((path.parent for path in cgroup.directory.rglob("cgroup.procs")), reverse=True):
            path.rmdir()
