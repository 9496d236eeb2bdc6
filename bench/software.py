"""Measures what the hook and the linker wrapper cost, and a year's census. docs/speed.md has the method."""

import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from confined import UID, new_cgroup
from measure import BUILD, Command, compare, measure, print_heading, print_row

PYTHON = "/usr/bin/python3"
EXECS = 100
JOBS = 500_000
Variables = Mapping[str, str]


def take_turns(command: Command, ways: Mapping[str, Variables], rounds: int, work: Path) -> dict[str, float]:
    """The median seconds on the clock of each way, run as the benchmark's user."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    common = {"PATH": "/usr/bin:/bin", "HOME": str(work), "JOBSIGHT_STORE": str(work / "own")}
    for _ in range(rounds):
        for name, variables in ways.items():
            began = time.perf_counter()
            subprocess.run(list(map(str, command)), env={**common, **variables}, cwd=work, check=True, user=UID,
                           group=UID, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}


@contextmanager
def listening(work: Path) -> Iterator[None]:
    """An agent with no privilege, which watches only the benchmark's user."""
    with new_cgroup() as own:
        agent = own.start(work / "jobsight-agent", "--user", UID, "--store", work / "agent")
        time.sleep(1)
        yield
        agent.terminate()
        agent.wait()


def bench_exec(work: Path, listener: str) -> None:
    times = take_turns([work / "workload", "storm", EXECS], {
        "plain": {}, "empty": {"LD_PRELOAD": str(work / "empty.so")},
        "hook": {"LD_PRELOAD": str(work / "libjobsight-hook.so")}}, 200, work)
    plain, empty, hook = (seconds / EXECS * 1e6 for seconds in times.values())
    print_row(listener, f"{plain:.0f}", f"{empty - plain:.0f}", f"{hook - plain:.0f}",
              f"{(hook - plain) / (empty - plain):.2f}×")


def bench_slowing(name: str, command: Command, variables: Variables, rounds: int, work: Path) -> None:
    plain, ours = take_turns(command, {"plain": {}, "ours": variables}, rounds, work).values()
    print_row(name, f"{plain * 1000:.1f}", f"{(ours / plain - 1) * 100:.1f}%")


def bench_hooks(work: Path) -> None:
    for name in ("jobsight-agent", "jobsight-ld", "libjobsight-hook.so", "tests/workload"):
        shutil.copy(BUILD / name, work)
    (work / "linker").mkdir()
    (work / "linker/ld").symlink_to("../jobsight-ld")
    subprocess.run("gcc -shared -xc /dev/null -o empty.so; echo 'int main() {}' | gcc -xc -c - -o small.o",
                   shell=True, check=True, cwd=work)
    print_heading("Listening", "An exec: µs", "An empty library adds", "The hook adds", "Ratio")
    bench_exec(work, "Nobody")
    hook, linker = {"LD_PRELOAD": str(work / "libjobsight-hook.so")}, {"PATH": f"{work}/linker:/usr/bin:/bin"}
    with listening(work):
        bench_exec(work, "An agent")
        print_heading("With an agent listening", "Plain: ms", "Slower by")
        bench_slowing("`python3 -c pass`", [PYTHON, "-c", "pass"], hook, 1000, work)
        bench_slowing("`python3 -c 'import pytest'`", [PYTHON, "-c", "import pytest"], hook, 200, work)
        bench_slowing("The link of an empty program", ["gcc", "small.o"], linker, 500, work)
        bench_slowing("The same, static", ["gcc", "-static", "small.o"], linker, 100, work)
    bench_slowing("The link of an empty program, with no agent", ["gcc", "small.o"], linker, 500, work)


def bench_year() -> None:
    store, bare = BUILD / "bench/year/store", BUILD / "bench/year/bare"
    shutil.rmtree(store.parent, ignore_errors=True)
    subprocess.run([str(BUILD / "tests/software-year"), str(store), str(JOBS)], check=True)
    compaction = measure([BUILD / "jobsight", "compact", "--store", store])
    shutil.copytree(store, bare)
    with closing(sqlite3.connect(bare / "jobsight.db")) as database, database:
        database.execute("DELETE FROM block_data")

    def ask(place: Path, words: list[str]) -> list[str]:
        return [str(BUILD / "jobsight"), "software", "--json", "--store", str(place), *words]

    runs = sum(row["runs"] for row in json.loads(subprocess.check_output(ask(store, []))))
    print(f"\nA year of {runs:,} runs: {compaction.cpu_seconds:.0f} s and {compaction.peak_mb:.0f} MB to compact, "
          f"{(store / 'jobsight.db').stat().st_size / 1e6:.0f} MB on disk.")
    print_heading("`software`", "CPU seconds", "Peak MB", "Without summaries takes", "The same with no blocks")
    for words in (["--by", "program"], ["--by", "library"], ["--per", "month"], ["--users-of", "libl77"]):
        cost = compare({"summaries": ask(store, words)}, 3)["summaries"]
        from_blocks = measure(ask(store, [*words, "--no-summaries"]))
        is_same = subprocess.check_output(ask(store, words)) == subprocess.check_output(ask(bare, words))
        print_row(f"`{' '.join(words)}`", f"{cost.cpu_seconds:.1f}", f"{cost.peak_mb:.0f}",
                  f"{from_blocks.cpu_seconds / cost.cpu_seconds:.1f}×", "yes" if is_same else "NO")


def main() -> None:
    bench_year()
    if os.getuid() != 0:
        raise SystemExit("The rest needs root, to run as a user that an agent can be kept to.")
    with tempfile.TemporaryDirectory(prefix="jobsight-bench-") as name:
        os.chown(name, UID, UID)
        bench_hooks(Path(name))


if __name__ == "__main__":
    main()
