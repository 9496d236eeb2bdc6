"""Measures what watching NVIDIA's cards costs, beside nvidia-smi. docs/speed.md has the method."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from confined import UID
from measure import BUILD, print_heading, print_row

INTERVAL_SECONDS = 30
QUERY = ["nvidia-smi", "--query-gpu=utilization.gpu,memory.used,power.draw,temperature.gpu", "--format=csv,noheader"]


def cpu_ms(pid: int) -> float:
    """Of a process and its living children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e6
    return own + sum(cpu_ms(int(child)) for task in tasks for child in (task / "children").read_text().split())


def query_ms() -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.check_output(QUERY)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def start_agent(store: Path, settings: str) -> "subprocess.Popen[bytes]":
    store.mkdir()
    (store / "settings").write_text(f"[processes]\nevents = no\n[devices]\n{settings}\n")
    return subprocess.Popen([BUILD / "jobsight-agent", "--store", store, "--user", str(UID)],
                            env={**os.environ, "JOBSIGHT_SETTINGS": str(store / "settings")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intervals", type=int, default=4)
    parser.add_argument("--nvml", default="", help="the library, if it is not the system's")
    options = parser.parse_args()
    if not shutil.which(QUERY[0]):
        print("There is no nvidia-smi here, so the cost of watching a card is not measured.")
        return
    cards = len(subprocess.check_output(QUERY).splitlines())
    with tempfile.TemporaryDirectory(prefix="jobsight-bench-") as name:
        agents = [start_agent(Path(name, "with"), f"nvml = {options.nvml}"),
                  start_agent(Path(name, "bare"), "gpus = no")]
        try:
            # Past the library's start, and between two samples.
            time.sleep(INTERVAL_SECONDS + 5 - time.time() % INTERVAL_SECONDS)
            before = [cpu_ms(agent.pid) for agent in agents]
            time.sleep(INTERVAL_SECONDS * options.intervals)
            watching, bare = (cpu_ms(agent.pid) - earlier for agent, earlier in zip(agents, before))
        finally:
            for agent in agents:
                agent.terminate()
                agent.wait()
        readings = subprocess.check_output([BUILD / "jobsight", "gpu", "--store", Path(name, "with"), "--fmt", "csv"])
    assert len(readings.splitlines()) >= cards * options.intervals, "the agent did not read the cards"
    own = (watching - bare) / options.intervals / cards
    query = statistics.median(query_ms() for _ in range(9))
    print_heading("Cards", "Agent: CPU ms a card and interval", "One run of nvidia-smi")
    print_row(cards, f"{own:.1f}", f"{query:.1f} ({query / own:.1f}×)")


if __name__ == "__main__":
    main()
