"""Times the report on a small job and on a very large one, in one store. docs/speed.md has the method."""

import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from measure import BUILD, compare, print_heading, print_row

WORK = BUILD / "bench/report"
START = datetime(2025, 3, 1, 10)
INTERVAL_SECONDS = 300


@dataclass(frozen=True)
class Job:
    id: int
    nodes: int
    hours: int

    def samples(self, node: int) -> Iterator[str]:
        """Four ranks on the node, as Sonar writes them, and its heartbeats from before and after the job."""
        for hours in (-1, self.hours + 1):
            time = (START + timedelta(hours=hours)).isoformat()
            yield f"v=0.14.0,time={time}Z,host=c{node},user=_sonar_,cmd=_heartbeat_\n"
        for seconds in range(0, self.hours * 3600 + 1, INTERVAL_SECONDS):
            time = (START + timedelta(seconds=seconds)).isoformat()
            for rank in range(4):
                yield (f"v=0.14.0,time={time}Z,host=c{node},user=alice,cmd=solver,job={self.id},"
                       f"pid={self.id * 10 + rank},cputime_sec={seconds * (80 + (node + rank) % 20) // 100},"
                       f"rssanonkib={1000000 + seconds % 7919}\n")

    def accounting(self) -> str:
        end = (START + timedelta(hours=self.hours)).isoformat()
        return (f"{self.id}|alice|COMPLETED|{START.isoformat()}|{end}|c[1-{self.nodes}]|"
                f"cpu={8 * self.nodes},mem={16 * self.nodes}G,node={self.nodes}|3-00:00:00\n")


def main() -> None:
    small, large = jobs = Job(100, 1, 1), Job(200, 500, 48)
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "logs").mkdir(parents=True)
    for job in jobs:
        for node in range(1, job.nodes + 1):
            (WORK / f"logs/{job.id}-c{node}.csv").write_text("".join(job.samples(node)))
    (WORK / "logs/sacct.txt").write_text("JobID|User|State|Start|End|NodeList|AllocTRES|Timelimit\n" +
                                         "".join(job.accounting() for job in jobs))
    store: list[str] = ["--store", str(WORK / "store")]
    logs = [str(path) for path in (WORK / "logs").iterdir()]
    subprocess.run([str(BUILD / "jobsight"), "import", *store, *logs], check=True, capture_output=True)

    print_heading("The report", "1 node, 1 hour: CPU ms", "500 nodes, 2 days: CPU ms", "Ratio")
    ways: dict[str, list[str]] = {"As text": [], "As JSON": ["--json"], "Without summaries": ["--no-summaries"]}
    for name, options in ways.items():
        costs = compare({str(job.id): [BUILD / "jobsight", "job", job.id, *store, *options] for job in jobs}, 21)
        small_ms, large_ms = (costs[str(job.id)].cpu_seconds * 1000 for job in (small, large))
        print_row(name, f"{small_ms:.1f}", f"{large_ms:.1f}", f"{large_ms / small_ms:.2f}×")


if __name__ == "__main__":
    main()
