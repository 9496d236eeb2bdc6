"""Measures what the agent costs and what it misses. docs/speed.md has the method."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confined import UID, Cgroup, new_cgroup
from measure import BUILD, ROOT, print_heading, print_row

STORM_PARENTS = 2 * len(os.sched_getaffinity(0))


class Agent:
    def __init__(self, own: Cgroup, store: Path) -> None:
        self.own = own
        self.store = store

    def megabytes(self) -> tuple[float, float]:
        """Its resident size now, and at its peak. Its helpers add what they do not share with it."""
        def kib(pid: int, file: str, *keys: str) -> int:
            text = Path(f"/proc/{pid}/{file}").read_text()
            return sum(int(re.findall(rf"{key}:\s+(\d+)", text)[0]) for key in keys)

        pids = [pid for pid in self.own.pids() if Path(f"/proc/{pid}/comm").read_text().startswith("jobsight")]
        agent, *helpers = sorted(pids, key=lambda pid: "helper" in Path(f"/proc/{pid}/comm").read_text())
        private = sum(kib(pid, "smaps_rollup", "Private_Clean", "Private_Dirty") for pid in helpers)
        now, peak = ((kib(agent, "status", key) + private) * 1024 / 1e6 for key in ("VmRSS", "VmHWM"))
        return now, peak

    def ask(self, *words: object) -> Any:
        command = [BUILD / "jobsight", *words, "--json", "--store", self.store]
        return json.loads(subprocess.check_output(list(map(str, command))))


@contextmanager
def agent_on(node: Cgroup, work: Path, interval: str = "30s", inside: int | None = None) -> Iterator[Agent]:
    """It watches the cgroup or, without events, the PID namespace of a process."""
    store = Path(tempfile.mkdtemp(dir=work))
    settings = store / "settings"
    settings.write_text(f"[processes]\nevents = {'no' if inside else 'yes'}\n")
    command = [*entering(inside), "env", f"JOBSIGHT_SETTINGS={settings}", BUILD / "jobsight-agent", "--store", store,
               "--interval", interval, *([] if inside else ["--cgroup", node.directory])]
    with new_cgroup() as own:
        process = own.start(*command, uid=0)
        while not any(path.stat().st_size for path in store.glob("inbox/*")):
            time.sleep(0.02)
        yield Agent(own, store)
        if not inside:
            process.terminate()
            process.wait()


def entering(pid: int | None) -> list[object]:
    return ["nsenter", "--target", pid, "--pid", "--mount"] if pid else []


def sample_costs(work: Path, samples: int) -> None:
    print_heading("1,000 processes", "Events", "Agent: CPU ms a sample", "One run of pidstat", "Each further report",
                  "Agent's peak MB")
    for active, step, has_events in ((100, "pulse", True), (1000, "pulse", True), (1000, "churn", True),
                                     (100, "pulse", False), (1000, "pulse", False)):
        script = f"./workload {step} 0.3 & " * active + "./workload pulse 0 & " * (1000 - active) + "wait"
        with new_cgroup() as node, new_cgroup() as peer, new_cgroup() as single:
            # pidstat reads every process that it can see, so these get a namespace to themselves.
            node.start("unshare", "--pid", "--fork", "--mount-proc", "setpriv", "--reuid", UID, "sh", "-c", script,
                       cwd=work, uid=0)
            while len(node.pids()) < 1000:
                time.sleep(0.1)
            member = node.pids()[500]
            with agent_on(node, work, "1s", None if has_events else member) as agent:
                pidstat = [*entering(member), "pidstat", "-h", "-u", "-r", "-d", "-p", "ALL"]
                peer.start(*pidstat, 1, uid=0)
                time.sleep(5.5 - time.time() % 1)
                before = [group.cpu_seconds() for group in (agent.own, single, peer)]
                for _ in range(samples):
                    single.start(*pidstat, uid=0).wait()
                    time.sleep(1 - (time.time() - 0.5) % 1)
                ours, *theirs = ((group.cpu_seconds() - earlier) / samples * 1000
                                 for group, earlier in zip((agent.own, single, peer), before))
                print_row(f"{active // 10}% active{', all faulting' if step == 'churn' else ''}",
                          "on" if has_events else "off", f"{ours:.1f}",
                          *(f"{cost:.1f} ({cost / ours:.1f}×)" for cost in theirs), f"{agent.megabytes()[1]:.1f}")


def storm(node: Cgroup, work: Path, count: int) -> float:
    """Returns how long it took."""
    for log in work.glob("storm.*"):
        log.unlink()
    began = time.monotonic()
    node.start("./workload", "workers", STORM_PARENTS, "storm", count // STORM_PARENTS, cwd=work).wait()
    return time.monotonic() - began


def count_right(agent: Agent, work: Path) -> tuple[int, int]:
    paths = [os.path.realpath(path) for path in ("/bin/true", "/bin/false")]
    truth = [(int(pid), paths[int(status)], UID, int(log.suffix[1:]), int(status))
             for log in work.glob("storm.*") for pid, status in map(str.split, log.read_text().splitlines())]
    runs = {tuple(run.values()) for run in agent.ask("runs", "-u", "-", "--fmt", "pid,exe,uid,ppid,status")}
    return sum(process in runs for process in truth), len(truth)


def storms(work: Path, pairs: int) -> None:
    slowdowns, costs, sizes, right, total = [], [], [], 0, 0
    for pair in range(pairs):
        with new_cgroup() as node:
            alone = storm(node, work, 20000) if pair % 2 else 0
            with agent_on(node, work) as agent:
                before = agent.own.cpu_seconds()
                watched = storm(node, work, 20000)
                time.sleep(0.3)
                costs.append((agent.own.cpu_seconds() - before) / 20000 * 1e6)
            counts = count_right(agent, work)
            right, total = right + counts[0], total + counts[1]
            sizes.append(sum(path.stat().st_size for path in agent.store.glob("inbox/*")) / 20000)
            slowdowns.append(watched / (alone or storm(node, work, 20000)) - 1)
    print_heading(f"{pairs} storms of 20,000", "Right", "Agent: CPU µs a process", "Slower by", "Bytes a record")
    print_row("All CPUs busy", f"{right} of {total}", f"{statistics.median(costs):.1f}",
              f"{statistics.median(slowdowns):.1%} ({min(slowdowns):.0%} to {max(slowdowns):.0%})",
              f"{statistics.median(sizes):.1f}")


def growth(work: Path, starts: int) -> None:
    print_heading("Process starts", "Agent's resident MB", "Its peak")
    with new_cgroup() as node, agent_on(node, work) as agent:
        for tenths in range(1, 11):
            storm(node, work, starts // 10)
            if tenths in (1, 5, 10):
                print_row(starts // 10 * tenths, *(f"{size:.1f}" for size in agent.megabytes()))


def builds(work: Path) -> None:
    flags = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).strip()
    sources = Path(shutil.copytree(ROOT / "src", work / "src"))
    (work / "Makefile").write_text(f"CFLAGS = -O2 -w -D_GNU_SOURCE -Isrc {flags}\n"
                                   "all: $(patsubst %.c,%.built,$(wildcard src/analysis/*.c src/model/*.c))\n"
                                   "%.built: %.c\n\t$(CC) $(CFLAGS) -c -o $(subst /,-,$*).o $<\n")
    print_heading("A parallel build", "Its job", "Cgroup: CPU seconds", "Job", "Difference", "Unattributed")
    for job_cgroup in ("slurm/uid_1/job_1", "."):
        for is_orphaned in (False, True):
            with new_cgroup() as node:
                with agent_on(node, work, "5s") as agent:
                    make = f"make -sj{STORM_PARENTS}"
                    script = f"setsid {make} &" if is_orphaned else make
                    root = node.below(job_cgroup).start("sh", "-c", script, cwd=work)
                    root.wait()
                    node.wait_until_empty()
                job = agent.ask("job", root.pid if job_cgroup == "." else 1)
                truth = node.cpu_seconds()
                print_row("Orphaned" if is_orphaned else "Waited for", "No queue" if job_cgroup == "." else "Slurm's",
                          f"{truth:.2f}", f"{job['cpu_seconds']:.2f}", f"{job['cpu_seconds'] / truth - 1:+.1%}",
                          f"{job['unattributed_cpu_seconds'] / truth:.1%}")
    shutil.rmtree(sources)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["samples", "storms", "builds", "growth"])
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--pairs", type=int, default=9)
    parser.add_argument("--starts", type=int, default=1000000)
    options = parser.parse_args()
    if os.getuid() != 0:
        sys.exit("The agent's benchmark needs root, for cgroups and process events.")
    with tempfile.TemporaryDirectory(prefix="jobsight-bench-") as name:
        work = Path(name)
        os.chown(work, UID, UID)
        shutil.copy(BUILD / "tests/workload", work)
        parts: dict[str, Callable[[], None]] = {
            "samples": lambda: sample_costs(work, options.samples), "storms": lambda: storms(work, options.pairs),
            "builds": lambda: builds(work), "growth": lambda: growth(work, options.starts)}
        for part in [options.only] if options.only else parts:
            parts[part]()


if __name__ == "__main__":
    main()
