"""Measures a server under many nodes, across a midnight. docs/speed.md has the method."""

import argparse
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

from measure import BUILD, print_heading, print_row

WORK = BUILD / "bench/server"
STORE = WORK / "store"
DAY = 1440
MIDNIGHT = 20200 * DAY
NO_ALERTS = "[alerts]\ninterval = 0\n"


@dataclass(frozen=True)
class Reading:
    seconds: float
    cpu_seconds: float
    written: int
    received: int


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def bytes_written_to_disk() -> int:
    """By anyone, with the file system's journal. A process's own count takes all of a large folio for one page."""
    device = STORE.stat().st_dev
    return int(Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()[6]) * 512


class Server:
    def __init__(self, nodes: int) -> None:
        self.nodes = nodes
        self.node, self.user = (
            output_of(BUILD / "jobsight", "token", "create", "--store", STORE, "--user", "user7", "--role", role,
                      "--cluster", "fleet").strip() for role in ("node", "user"))
        (WORK / "settings").write_text(NO_ALERTS)
        self.set_clock(MIDNIGHT - 2)
        self.process = subprocess.Popen(
            [str(BUILD / "jobsight-server"), "--store", str(STORE), "--listen", "0"], stderr=subprocess.PIPE, text=True,
            env={"JOBSIGHT_SETTINGS": str(WORK / "settings"), "PRETEND_CLOCK": str(WORK / "clock"),
                 "LD_PRELOAD": str(BUILD / "tests/libpretend.so")})
        assert self.process.stderr
        self.url = self.process.stderr.readline().split()[-1]

    def set_clock(self, minute: int) -> None:
        (WORK / "clock.new").write_text(str(round(minute * 60 - time.time())))
        (WORK / "clock.new").rename(WORK / "clock")

    def counter(self, name: str) -> int:
        with urlopen(f"{self.url}/metrics") as reply:
            return int(re.findall(rf"^jobsight_{name} (\d+)", reply.read().decode(), re.MULTILINE)[0])

    def proc(self, name: str, key: str) -> int:
        text = Path(f"/proc/{self.process.pid}/{name}").read_text()
        return int(re.findall(rf"^{key}:\s+(\d+)", text, re.MULTILINE)[0])

    def read(self) -> Reading:
        """The CPU time is without that of queries and alerts, which are processes of their own."""
        times = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return Reading(time.monotonic(), sum(map(int, times)) / os.sysconf("SC_CLK_TCK"),
                       bytes_written_to_disk(), self.counter("received_bytes_total"))

    def time_query(self) -> float:
        began = time.perf_counter()
        request = Request(f"{self.url}/api/v1/jobs?n=10", headers={"Authorization": f"Bearer {self.user}"})
        with urlopen(request) as reply:
            assert reply.read().count(b'"user7"') == 10
        return time.perf_counter() - began

    def load(self, name: str, first: int, end: int, speed: int, idle: float) -> tuple[float, float, float]:
        """Returns its cores, the bytes that it receives in a second, and those written for each."""
        before = self.read()
        fleet = subprocess.Popen(list(map(str, [BUILD / "tests/fleet", "send", self.url.rpartition(":")[2], self.nodes,
                                                MIDNIGHT + first, MIDNIGHT + end, speed, self.node])),
                                 stdout=subprocess.PIPE, text=True)
        queries = []
        while fleet.poll() is None:
            queries.append(self.time_query())
            time.sleep(2)
        seconds, failures, longest = map(float, fleet.communicate()[0].split())
        after = self.read()
        cores, received = (after.cpu_seconds - before.cpu_seconds) / seconds, after.received - before.received
        print_row(name, f"{self.nodes * (end - first) / seconds:.0f}", f"{failures:.0f}", f"{longest:.0f}",
                  f"{cores:.2f}", f"{(after.written - before.written) / received:.1f}",
                  f"{statistics.median(queries) / idle:.2f}×")
        return cores, received / seconds, (after.written - before.written) / received

    def reload(self, settings: str) -> None:
        (WORK / "settings").write_text(settings)
        self.process.send_signal(signal.SIGHUP)

    def finish_round(self) -> None:
        self.reload(f"{NO_ALERTS}[server]\nupkeep-share = 100%\n")
        time.sleep(1)
        while self.counter("upkeep_round_start_time_seconds"):
            time.sleep(1)


def fill(nodes: int) -> None:
    """Two days that are summarised, and the day up to 23:58 as a server would have it but for its last merge."""
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    for first, end, step, length in ((-3 * DAY, -DAY, 60, DAY), (-DAY, -120, 1, 60), (-120, -2, 1, 1)):
        output_of(BUILD / "tests/fleet", "fill", STORE, nodes, MIDNIGHT + first, MIDNIGHT + end, step, length)
        if length == DAY:
            output_of(BUILD / "jobsight", "compact", "--store", STORE)


def measure_server(server: Server) -> None:
    # One that had been running would have the dashboard's figures for the day so far.
    before = server.read()
    server.finish_round()
    os.sync()
    hourly = server.read().written - before.written
    idle = statistics.median(server.time_query() for _ in range(21))
    server.set_clock(MIDNIGHT - 2)
    server.reload(NO_ALERTS)
    print(f"\n{server.nodes:,} nodes. When idle, a user's last 10 jobs take {idle * 1000:.0f} ms.")
    print_heading("While", "Uploads a second", "Failed", "Longest wait: ms", "Cores", "Bytes written for one received",
                  "The query takes")
    cores, rate, steady = server.load("Nothing is to merge", -2, 0, 1, idle)
    server.set_clock(MIDNIGHT + 4)
    # The worst time for a round of alerts to begin.
    server.reload("")
    server.load("Five minutes come after an outage", 0, 5, 5, idle)
    before = server.read()
    server.set_clock(MIDNIGHT + 7)
    server.reload("")
    server.load("The day is merged", 5, 7, 1, idle)
    server.finish_round()
    after = server.read()
    cpu_seconds = after.cpu_seconds - before.cpu_seconds - cores * 120
    written = (after.written - before.written) / rate / 3600
    print(f"\nMidnight's merging, deleting and summarising took {cpu_seconds:.0f} CPU seconds, which is "
          f"{cpu_seconds / 3600:.3f} of a core for an hour, and wrote {written:.1f} bytes for each that an hour "
          f"brings. {server.counter('merged_blocks_total'):,} blocks were merged, with "
          f"{server.counter('upkeep_failures_total')} failures. "
          f"Peak memory: {server.proc('status', 'VmHWM') >> 10} MB.")
    ordinary = hourly / rate / 3600
    print(f"An ordinary hour's merging wrote {ordinary:.1f}, so a whole day comes to "
          f"{steady + (23 * ordinary + written) / 24:.1f} bytes for each that is received.")
    while not server.counter("alert_rounds_total"):
        assert not server.counter("alert_round_failures_total")
        time.sleep(1)
    print(f"A round of alerts took {server.counter('alert_round_cpu_seconds_total')} CPU seconds and "
          f"{server.counter('alert_round_peak_bytes') >> 20} MB.")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=10000)
    nodes = parser.parse_args().nodes
    fill(nodes)
    os.sync()
    server = Server(nodes)
    try:
        measure_server(server)
    finally:
        server.process.terminate()
        server.process.wait()


if __name__ == "__main__":
    main()
