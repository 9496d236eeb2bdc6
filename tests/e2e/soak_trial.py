"""
An agent, a shipper and a server under churn and faults, for SOAK_MINUTES. `make soak` runs this. In the first third
they are also killed and restarted. After that the same three processes live on, so that a leak adds up.
"""

import itertools
import os
import shutil
import signal
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pytest

from harness import wait_until
from served import Server

SECONDS = float(os.environ.get("SOAK_MINUTES", 66)) * 60
SHORT_RUNS = 50
MOST_BYTES_A_JOB = 5000
# Three processes of a job have no parent that waits, and an exit record can lack a tick of 4 ms.
LAST_SLICES_SECONDS = 0.012
WORK = f"""
    workload threads 0.05 hold 20 sleep 1.2 &
    (workload sleep 0.5 burn 0.05 &)
    for i in $(seq {SHORT_RUNS}); do ./brief; done
    timeout -s KILL 0.2 sleep 9
    wait
"""


@dataclass
class Job:
    number: int
    is_batch: bool
    cpu_seconds: float
    is_undisturbed: bool
    began: float
    fault: str
    recorded_cpu_seconds: float = 0
    recorded_runs: int = 0


@contextmanager
def small_disk(directory):
    directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256M,mode=700", "soak", directory], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def bytes_below(directory):
    return int(subprocess.run(["du", "-sb", directory], capture_output=True).stdout.split()[0])


class Site:
    def __init__(self, node, centre):
        self.node = node
        self.jobs = []
        self.may_restart, self.fault = True, None
        node.root.configure("[software]\nhooks = no")  # Their address is left to other tests.
        self.server = Server(centre, "[site]\ncluster = soak\n[alerts]\ninterval = 1m")
        self.node_token, self.staff_token = self.server.token("n", "node", "soak"), self.server.token("s", "staff")
        self.start_agent()
        self.start_shipper()

    def start_agent(self):
        self.agent = self.node.agent("1s").process

    def start_shipper(self):
        self.shipper = self.node.root.start("jobsight", "ship", "--to", self.server.url, "--follow",
                                            env={"JOBSIGHT_TOKEN": self.node_token}, stderr=subprocess.DEVNULL)

    def ask(self, query):
        return self.server.ask(query, self.staff_token)

    def run_job(self):
        """Every other one is in a cgroup such as Slurm's, which goes as soon as it is empty."""
        number, is_batch = len(self.jobs) + 5_000_000, len(self.jobs) % 2 == 0
        below = f"system.slice/slurmstepd.scope/job_{number}" if is_batch else "session"
        began = time.time()
        pid = self.node.run("sh", "-c", WORK, below=below)
        wait_until(lambda: "populated 0" in (self.node.cgroup / below / "cgroup.events").read_text())
        self.jobs.append(Job(number if is_batch else pid, is_batch, self.node.cpu_seconds(below), not self.may_restart,
                             began, self.fault))
        (self.node.cgroup / below).rmdir()

    def work(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.run_job()

    def footprints(self):
        """Of each program: KiB of its own memory, descriptors, threads, and KiB of a database that it may cache."""
        def of(pid, cached=0):
            status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            return int(status["RssAnon"].split()[0]), len(os.listdir(f"/proc/{pid}/fd")), int(status["Threads"]), cached
        return {"agent": of(self.agent.pid), "shipper": of(self.shipper.pid),
                "server": of(self.server.process.pid, (self.server.account.store / "jobsight.db").stat().st_size >> 10)}


def kill_the_server(site):
    site.server.kill()
    site.work(3)
    site.server.start()


def kill_the_shipper(site):
    site.shipper.kill()
    site.shipper.communicate()
    site.work(3)
    site.start_shipper()


def replacing_the_agent(how):
    def replace_the_agent(site):
        """In the middle of a job."""
        agent = site.agent
        site.node.root.start("sh", "-c", f"sleep 0.7; kill -{how} {agent.pid}")
        site.run_job()
        agent.communicate()
        site.start_agent()
    return replace_the_agent


def stall_the_server(site):
    site.server.process.send_signal(signal.SIGSTOP)
    site.work(12)
    site.server.process.send_signal(signal.SIGCONT)


def fill(site, store):
    with suppress(OSError), open(store / "ballast", "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))
    site.work(10)
    (store / "ballast").unlink()


def fill_the_servers_disk(site):
    fill(site, site.server.account.store)


def fill_the_nodes_disk(site):
    fill(site, site.node.root.store)


def reload_both(site):
    site.agent.send_signal(signal.SIGHUP)
    site.server.reload()


def kill_the_agents_helpers(site):
    for children in Path(f"/proc/{site.agent.pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def ask_and_hang_up(site):
    for request in ("GET /api/v1/runs?user=-&follow=true HTTP/1.1\r\n{}\r\n\r\n", "GET /api/v1/parse HTTP/1.1\r\n{}",
                    "POST /api/v1/xalt HTTP/1.1\r\nContent-Length: 999\r\n{}\r\n\r\n[", "\0\r\n\r\n") * 5:
        with socket.create_connection(("127.0.0.1", site.server.port)) as client:
            client.sendall(request.format(f"Host: soak\r\nAuthorization: Bearer {site.staff_token}").encode())
            time.sleep(0.05)
    assert all(site.ask(query) for query in ("jobs?user=-&n=5", "overview?from=1h", "software?from=5m", "agents"))
    site.server.call("/api/v1/jobs", "wrong", status=None)


RESTARTS = [kill_the_server, replacing_the_agent("TERM"), kill_the_shipper, replacing_the_agent("KILL")]
FAULTS = [stall_the_server, fill_the_servers_disk, reload_both, kill_the_agents_helpers, fill_the_nodes_disk,
          ask_and_hang_up]


def endure(site, faults, seconds):
    """Returns the footprints after each fault."""
    until = time.monotonic() + seconds
    footprints = []
    for count, fault in enumerate(itertools.cycle(faults)):
        if count % len(faults) == 0 and time.monotonic() > until:
            return footprints
        site.fault = fault.__name__
        fault(site)
        site.work(8)
        assert [process.poll() for process in (site.agent, site.shipper, site.server.process)] == [None] * 3, fault
        footprints.append(site.footprints())


def leaks(footprints):
    """Sets the last quarter against the second, since caches fill in the first."""
    quarter = len(footprints) // 4
    found = []
    for name in footprints[0]:
        earlier, later = ([statistics.median(figures) for figures in zip(*(one[name] for one in part))]
                          for part in (footprints[quarter:2 * quarter], footprints[-quarter:]))
        print(f"The {name}'s KiB, descriptors, threads and database went from {earlier} to {later}.")
        most_kib = earlier[0] * 1.1 + 256 + max(0, later[3] - earlier[3])
        if later[0] > most_kib or later[1] > earlier[1] + 1 or later[2] > earlier[2] + 1:
            found.append(name)
    return found


def find_what_is_recorded(site):
    """Pids come round again, so a job is told by its time too."""
    by_number = {}
    for job in site.jobs:
        by_number.setdefault(job.number, []).append(job)

    def matches(query):
        for row in site.ask(f"{query}&user=-&from=1d"):
            start = datetime.fromisoformat(row["start"]).timestamp()
            yield from ((row, job) for job in by_number.get(row["job"], []) if abs(start - job.began) < 20)

    for row, job in matches("jobs?fmt=job,start,cputime"):
        job.recorded_cpu_seconds += row["cputime"]
    for row, job in matches("runs?program=brief&fmt=job,start,count"):
        job.recorded_runs += row["count"]


def recorded_share(jobs):
    """The parts of these jobs' CPU time and short runs that the server has."""
    return (sum(job.recorded_cpu_seconds for job in jobs) / sum(job.cpu_seconds for job in jobs),
            sum(job.recorded_runs for job in jobs) / len(jobs) / SHORT_RUNS)


@pytest.fixture
def site(watched, other):
    shutil.copy("/bin/true", watched.home / "brief")
    with small_disk(watched.root.store), small_disk(other.store):
        yield Site(watched, other)


def test_nothing_leaks_and_the_totals_are_the_kernels(site):
    endure(site, RESTARTS + FAULTS, SECONDS / 3)
    site.may_restart = False
    leaking = leaks(endure(site, FAULTS, SECONDS * 2 / 3))

    time.sleep(5)
    site.agent.terminate()
    site.agent.communicate()
    wait_until(lambda: not site.node.root.inbox_files(), 120)
    site.server.settle()
    find_what_is_recorded(site)
    print(*(job for job in site.jobs if job.recorded_runs != SHORT_RUNS), sep="\n")
    shares = {}
    for is_undisturbed, is_batch in itertools.product((True, False), repeat=2):
        jobs = [job for job in site.jobs if (job.is_undisturbed, job.is_batch) == (is_undisturbed, is_batch)]
        cpu, runs = shares[is_undisturbed, is_batch] = recorded_share(jobs)
        print(f"{len(jobs)} jobs {'in' if is_batch else 'outside'} a queue, {'after' if is_undisturbed else 'during'} "
              f"the restarts: {cpu:.2%} of the kernel's CPU time, and {runs:.2%} of the short runs.")
    site.server.stop()
    centre = site.server.account
    centre.jobsight("check")
    left, stored = bytes_below(site.node.root.store), bytes_below(centre.store)
    print(f"The node keeps {left:,} bytes, and the server {stored:,}, or {stored // len(site.jobs):,} a job.")

    assert leaking == []
    assert stored < MOST_BYTES_A_JOB * len(site.jobs) + 500_000
    assert left < 100_000 and centre.inbox_files() == []
    for is_batch in (True, False):
        jobs = [job for job in site.jobs if job.is_undisturbed and job.is_batch == is_batch]
        assert {job.recorded_runs for job in jobs} == {SHORT_RUNS}
        assert abs(statistics.mean(job.cpu_seconds - job.recorded_cpu_seconds for job in jobs)) < LAST_SLICES_SECONDS
        cpu, runs = shares[False, is_batch]
        assert 0.9 < cpu < 1.03 and 0.9 < runs <= 1
