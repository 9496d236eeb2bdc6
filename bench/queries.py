"""Times imports and queries on a month of Sonar's logs, beside DuckDB and sonalyze. docs/speed.md has the method."""

import argparse
import json
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb_peer
from measure import BUILD, Command, Cost, compare, measure, print_heading, print_row

JOBSIGHT = BUILD / "jobsight"
WORK = BUILD / "bench"
JOB_FIELDS = "csv,job,user,start,end,cpu,res,gpu,gpumem"


@dataclass
class Site:
    """A tree of logs, and the store that it was imported into."""
    logs: Path
    store: Path
    samples: int = 0

    @property
    def window(self) -> list[str]:
        days = sorted("-".join(day.parts[-3:]) for day in self.logs.glob("2???/??/??"))
        return ["--from", days[0], "--to", days[-1]]

    def import_command(self) -> Command:
        return [JOBSIGHT, "import", "--store", self.store, *sorted(self.logs.glob("2???"))]

    def empty_store(self) -> None:
        shutil.rmtree(self.store, ignore_errors=True)

    def fill(self) -> None:
        self.empty_store()
        said = subprocess.run(list(map(str, self.import_command())), capture_output=True, text=True, check=True).stdout
        self.samples = int(re.findall(r"\d+", said)[0])

    def query(self, *words: object) -> Command:
        return [JOBSIGHT, *words, "--store", self.store]

    def typical(self) -> tuple[str, int]:
        """The user with the median number of jobs of those with ten, and the job with the median CPU time."""
        command = self.query("jobs", "-u", "-", *self.window, "--json", "--fmt", "job,user,cputime")
        jobs: list[dict[str, Any]] = json.loads(subprocess.check_output(list(map(str, command))))
        counts = Counter(job["user"] for job in jobs).most_common()
        users = [user for user, count in counts if count >= min(10, counts[0][1])]
        return users[len(users) // 2], sorted(jobs, key=lambda job: float(job["cputime"]))[len(jobs) // 2]["job"]


def simulated(preset: str, form: str) -> Site:
    logs = WORK / f"{preset}-{form}"
    if not logs.exists():
        subprocess.run([BUILD / "tests/simulate", "--preset", preset, "--format", form, WORK / "unfinished"],
                       check=True, capture_output=True)
        (WORK / "unfinished").rename(logs)
    return Site(logs, WORK / f"{preset}-{form}-store")


def questions(site: Site) -> dict[str, tuple[Command, str, Command]]:
    """Each as jobsight, DuckDB and sonalyze are asked it."""
    user, job = site.typical()
    files = ["--", *sorted(site.logs.glob("2???/??/??/*.csv"))]
    tree = ["--data-dir", site.logs, *site.window]
    jobs = ["jobs", "-u", "-", "--fmt", JOB_FIELDS]
    last = ["jobs", "-u", user, "-n", 10, "--fmt", JOB_FIELDS]
    load = ["load", "--daily", "--group", "--fmt", "csv,date,cpu,res,gpu,gpumem"]
    profile = ["profile", "-j", job, "--fmt", "time,host,cpu,res,gpu,gpumem,cmd"]
    return {
        "All jobs": (site.query(*jobs, *site.window), duckdb_peer.jobs(), [*jobs, *files]),
        "All jobs, without summaries":
            (site.query(*jobs, *site.window, "--no-summaries"), duckdb_peer.jobs(), [*jobs, *files]),
        "Daily load": (site.query(*load, *site.window), duckdb_peer.daily_load(), [*load, *tree]),
        "One user's last 10 jobs": (site.query(*last), duckdb_peer.last_jobs(user), [*last, *files]),
        "One job's profile": (site.query(*profile), duckdb_peer.profile(job), [*profile, *tree]),
        "All jobs, from the logs in place": ([JOBSIGHT, *jobs, *tree], duckdb_peer.jobs(), [*jobs, *files]),
    }


def show(name: str, costs: dict[str, Cost], peers: list[str]) -> None:
    ours = costs["jobsight"]
    print_row(name, f"{ours.cpu_seconds:.3f}", f"{ours.peak_mb:.0f}", ours.lines,
              *(f"{costs[peer].cpu_seconds:.3f} ({costs[peer].cpu_seconds / ours.cpu_seconds:.2f}×)"
                if peer in costs else "" for peer in peers))


def race(site: Site, large: Site | None, options: argparse.Namespace) -> None:
    duckdb = duckdb_peer.DuckDB(options.duckdb, WORK / "samples.duckdb") if options.duckdb else None
    if duckdb:
        duckdb.fill(site.store, site.window)
    peers = [name for name, peer in (("DuckDB", duckdb), ("sonalyze", options.sonalyze), ("large", large)) if peer]
    print_heading("Query", "CPU seconds", "Peak MB", "Rows", *peers)
    on_large = questions(large) if large else {}
    large_peaks = []
    for name, (ours, sql, theirs) in questions(site).items():
        commands = {"jobsight": ours}
        if duckdb:
            commands["DuckDB"] = duckdb.command(sql)
        if options.sonalyze:
            commands["sonalyze"] = [options.sonalyze, *theirs]
        if large:
            commands["large"] = on_large[name][0]
        costs = compare(commands, options.repeats)
        show(name, costs, peers)
        large_peaks += [f"{name}: {costs['large'].peak_mb:.0f}"] if large else []
    show("Import", compare({"jobsight": site.import_command()}, options.repeats, site.empty_store), peers)
    if large:
        print("\nPeak MB on large. " + "; ".join(large_peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a yyyy/mm/dd tree of logs, instead of simulated ones")
    parser.add_argument("--duckdb", default=shutil.which("duckdb"), help="the program; by default the one on PATH")
    parser.add_argument("--sonalyze", help="the real sonalyze")
    parser.add_argument("--large", action="store_true", help="also ten times as many nodes, which takes 11 GB")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)

    sites = [Site(options.logs.resolve(), WORK / "own-store")] if options.logs else [
        simulated("month", form) for form in ("csv", "json")]
    large = simulated("large", "csv") if options.large else None
    print_heading("Logs", "Process samples", "Bytes a sample in the store", "Import: CPU seconds", "Peak MB")
    for site in sites + ([large] if large else []):
        site.fill()
        site.empty_store()
        cost = measure(site.import_command())
        size = sum(path.stat().st_size for path in site.store.rglob("*"))
        print_row(site.logs.name, site.samples, f"{size / site.samples:.2f}", f"{cost.cpu_seconds:.1f}",
                  f"{cost.peak_mb:.0f}")
    race(sites[0], large, options)


if __name__ == "__main__":
    main()
