"""The same samples in a sorted DuckDB table, and the same questions in SQL."""

import subprocess
from pathlib import Path

from measure import BUILD, Command

# DuckDB's name and type for each of the fields of `parse`.
COLUMNS = {
    "time/sec": "t bigint", "host": "node varchar", "user": "usr varchar", "cmd": "cmd varchar", "job": "job bigint",
    "pid": "pid bigint", "ppid": "ppid bigint", "cpu_pct": "cpu_avg float", "cputime_sec": "cputime bigint",
    "cpukib": "virt bigint", "RssAnonKB": "rss bigint", "threads": "threads integer", "gpus": "gpus varchar",
    "gpu_pct": "gpu float", "gpumem_pct": "gpu_mem float", "gpukib": "gpu_kib bigint",
}


def rates(condition: str = "true") -> str:
    return f"""with rate as (
        select *, t // 300 as round,
               coalesce(100.0 * (cputime - lag(cputime) over stream) / (t - lag(t) over stream), cpu_avg) as cpu
        from samples where {condition} window stream as (partition by node, job, pid order by t))"""


def jobs(condition: str = "true", order: str = "3") -> str:
    return f"""{rates(condition)},
        summed as (select job, usr, round, sum(cpu) cpu, sum(rss) rss, sum(gpu) gpu, sum(gpu_kib) gpu_kib
                   from rate group by all)
        select job, usr, min(round), max(round), avg(cpu), max(cpu), avg(rss), max(rss), avg(gpu), max(gpu),
               avg(gpu_kib), max(gpu_kib)
        from summed group by job, usr order by {order}"""


def last_jobs(user: str) -> str:
    return jobs("usr = '" + user.replace("'", "''") + "'", "3 desc limit 10")


def daily_load() -> str:
    return f"""{rates()},
        summed as (select node, t, sum(cpu) cpu, sum(rss) rss, sum(gpu) gpu, sum(gpu_kib) gpu_kib
                   from rate group by all),
        daily as (select node, t // 86400 as d, avg(cpu) cpu, avg(rss) rss, avg(gpu) gpu, avg(gpu_kib) gpu_kib
                  from summed group by all)
        select d, sum(cpu), sum(rss), sum(gpu), sum(gpu_kib) from daily group by d order by d"""


def profile(job: int) -> str:
    return f"{rates(f'job = {job}')} select t, node, cpu, rss, gpu, gpu_kib, cmd from rate order by t, node, pid"


class DuckDB:
    def __init__(self, program: str, path: Path) -> None:
        self.program = program
        self.path = path

    def fill(self, store: Path, window: list[str]) -> None:
        self.path.unlink(missing_ok=True)
        rows = self.path.with_suffix(".csv")
        with rows.open("w") as output:
            subprocess.run([BUILD / "jobsight", "parse", "--store", store, *window, "--fmt", ",".join(COLUMNS)],
                           stdout=output, check=True)
        script = (f"create temp table loaded ({', '.join(COLUMNS.values())});"
                  f"copy loaded from '{rows.name}' (header 0, quote '\"');"
                  "create table samples as from loaded order by node, job, pid, t")
        subprocess.run([self.program, self.path.name, script], cwd=self.path.parent, check=True)
        rows.unlink()

    def command(self, query: str) -> Command:
        return [self.program, "-readonly", "-csv", "-noheader", self.path, query]
