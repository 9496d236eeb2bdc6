"""Measures SQLite beside ClickHouse on one and on two shards. docs/speed.md has the method."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from clickhouse import ClickHouse, database_of  # type: ignore[import]
from measure import BUILD, print_heading, print_row
from relay import Relay  # type: ignore[import]

WORK = BUILD / "bench/shards"
JOBSIGHT = BUILD / "jobsight"
YEAR = "--from 2025-01-01 --to 2025-12-31"
NODES, MINUTES = 1000, 60
FIRST_MINUTE = 20200 * 1440


def output_of(*command: object, **environment: str) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True,
                          env={**os.environ, **environment}).stdout


def cpu_seconds(*pids: int) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(ticks) for own in fields for ticks in own[11:13]) / os.sysconf("SC_CLK_TCK")


def stores_named(servers: Any, name: str) -> dict[str, str]:
    return {"SQLite": str(WORK / name), "One shard": servers.store(f"{name}_one", cluster="one"),
            "Two shards": servers.store(f"{name}_two", cluster="two")}


def live_bytes(servers: Any, store: str) -> int:
    if not store.startswith("clickhouse:"):
        return int((Path(store) / "jobsight.db").stat().st_size)
    # This leaves no deleted row on the disk.
    output_of(JOBSIGHT, "forget", "nobody", "--store", store)
    return sum(int(servers.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = "
                                 f"'{database_of(store)}'", number) or 0) for number in (0, 1))


def measure_uploads(servers: Any, name: str, store: str) -> None:
    theirs = [process.pid for process in servers.processes.values()]
    token = output_of(JOBSIGHT, "token", "create", "--store", store, "--user", "n", "--role", "node", "--cluster",
                      "fleet").strip()
    (WORK / "settings").write_text("[server]\ncompactors = another\nrules-server = another\n")
    server = subprocess.Popen([str(BUILD / "jobsight-server"), "--store", store, "--listen", "0"], text=True,
                              stderr=subprocess.PIPE,
                              env={"JOBSIGHT_SETTINGS": str(WORK / "settings"), "HOME": str(WORK)})
    try:
        assert server.stderr
        port = next(line for line in server.stderr if "listening" in line).rpartition(":")[2].strip()
        before = cpu_seconds(server.pid), cpu_seconds(*theirs)
        seconds, failures, _ = map(float, output_of(BUILD / "tests/fleet", "send", port, NODES, FIRST_MINUTE,
                                                    FIRST_MINUTE + MINUTES, 100000, token, FLEET_SENDERS="800").split())
        # SQLite's last uploads are still to be moved out of the inbox.
        time.sleep(3)
        taken = cpu_seconds(server.pid) - before[0], cpu_seconds(*theirs) - before[1]
    finally:
        server.terminate()
        server.wait()
    began = os.times().children_user + os.times().children_system, cpu_seconds(*theirs)
    output_of(JOBSIGHT, "compact", "--store", store)
    upkeep = os.times().children_user + os.times().children_system - began[0], cpu_seconds(*theirs) - began[1]
    is_shared, uploads = name != "SQLite", NODES * MINUTES
    print_row(name, f"{uploads / seconds:,.0f}", f"{failures:.0f}",
              *(f"{ours / uploads * 1e6:.0f}" + f" + {others / uploads * 1e6:.0f}" * is_shared
                for ours, others in (taken, upkeep)))


def import_year(stores: dict[str, str], nodes: int) -> None:
    logs = WORK / "logs"
    output_of(BUILD / "tests/simulate", "--format", "json", "--nodes", nodes, "--days", 365, "--interval", 600,
              "--start", "2025-01-01", logs)
    for store in stores.values():
        output_of(JOBSIGHT, "import", "--store", store, logs)
    shutil.rmtree(logs)


def measure_queries(stores: dict[str, str]) -> None:
    job = output_of(JOBSIGHT, "jobs", "-u", "u0001", "-n", 1, "--fmt", "awk,job", "--store", stores["SQLite"]).strip()
    print_heading("Query", "SQLite: ms", *list(stores)[1:])
    for label, words in {
            "A user's last 10 jobs": "jobs -u u0001 -n 10", "One job's report": f"job {job}",
            "Everyone's jobs of a week": "jobs -u - --from 2025-06-01 --to 2025-06-07",
            "A year's jobs that used over 100 cores": f"jobs -u - {YEAR} -q cpu-avg>10000",
            "A week's hourly load, from samples": "load --hourly --from 2025-06-01 --to 2025-06-07",
            "A year's daily load": f"load --daily --group {YEAR}",
            "A year's usage by project": "usage --period 2025 --by project",
            "The same by node, which the shards do not add up": "usage --period 2025 --by node --quick"}.items():
        times: list[list[float]] = [[] for _ in stores]
        for _ in range(5):
            for own, store in zip(times, stores.values()):
                began = time.perf_counter()
                output_of(JOBSIGHT, *words.split(), "--store", store)
                own.append(time.perf_counter() - began)
        base, *others = (statistics.median(own) for own in times)
        print_row(label, f"{base * 1000:.0f}", *(f"{seconds / base:.2f}×" for seconds in others))


def measure_traffic(nodes: int, store: str) -> None:
    with closing(Relay(store)) as relay:
        for words in ("--by project", "--by user --per month", "--by project --quick"):
            relay.reset()
            rows = output_of(JOBSIGHT, "usage", "--period", 2025, *words.split(), "--fmt", "awk,jobs_begun", "--store",
                             relay.store).split()
            print_row(nodes, f"{sum(map(int, rows)):,}", f"`{words}`", len(rows), len(relay.requests),
                      f"{relay.received:,}")


def measure_sizes(servers: Any) -> None:
    print_heading("Store", "Bytes for a node's day")
    for name, store in stores_named(servers, "day").items():
        output_of(BUILD / "tests/fleet", "fill", store, 200, FIRST_MINUTE, FIRST_MINUTE + 2 * 1440, 1, 1440)
        output_of(JOBSIGHT, "compact", "--store", store)
        print_row(name, f"{live_bytes(servers, store) / 400:,.0f}")


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "servers").mkdir(parents=True)
    os.environ["JOBSIGHT_SETTINGS"] = os.devnull
    with ClickHouse(WORK / "servers", 2) as servers:
        print(f"ClickHouse {servers.query('SELECT version()')}. {NODES:,} nodes send an hour of samples.")
        print_heading("Store", "Uploads a second", "Failed", "CPU µs for one", "To merge and summarise it")
        for name, store in stores_named(servers, "fleet").items():
            measure_uploads(servers, name, store)
        measure_sizes(servers)
        small, large = {"Two shards": servers.store("small", cluster="two")}, stores_named(servers, "year")
        import_year(small, 8)
        import_year(large, 24)
        measure_queries(large)
        print_heading("Nodes", "Jobs", "`usage --period 2025`", "Rows of the answer", "Requests",
                      "Bytes from ClickHouse")
        measure_traffic(8, small["Two shards"])
        measure_traffic(24, large["Two shards"])


if __name__ == "__main__":
    main()
