"""Runs commands, and reports what the kernel counted for them."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("JOBSIGHT_BUILD", ROOT / "build"))

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mb: float
    lines: int


def measure(command: Command) -> Cost:
    """GNU time is the parent, since a child's peak memory starts at that of the process that forked it."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as output, \
            tempfile.TemporaryFile() as errors:
        words = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        output.seek(0)
        errors.seek(0)
        if status != 0:
            raise SystemExit(f"{' '.join(words[5:])[:300]} failed:\n{errors.read().decode(errors='replace')}")
        return Cost(usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6, sum(1 for _ in output))


def compare(commands: Mapping[str, Command], repeats: int, before: Callable[[], None] = lambda: None
            ) -> dict[str, Cost]:
    """Each command's median. They take turns, so that a machine that slows down does so for all."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(repeats):
        before()
        for name, command in commands.items():
            costs[name].append(measure(command))
    return {name: Cost(statistics.median(cost.cpu_seconds for cost in runs), max(cost.peak_mb for cost in runs),
                       runs[0].lines)
            for name, runs in costs.items()}


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
