"""Hours that match an independent sum, and parts that add up to the whole."""

import json
from collections import Counter, defaultdict

import pytest
from pytest import approx

from harness import BUILD
from logs import accounting, load, local, stamp, write
from made_up_site import HOUR, host, samples, task

HOURS = ["cpu_hours", "gpu_hours", "mem_hours", "alloc_cpu_hours", "alloc_gpu_hours", "alloc_mem_hours", "node_hours",
         "jobs_begun"]
KEYS = "user project cluster partition node discipline framework task application card command".split()


def usage(account, *words):
    return account.ask("usage", "--user", "-", *words)


def totals(rows):
    return [sum(row[figure] or 0 for row in rows) for figure in HOURS]


@pytest.fixture(scope="module")
def simulated(lasting_account):
    """Four days around the turn of a year, which is also that of a quarter, a month and, the day before, a week."""
    account = lasting_account()
    account.run(BUILD / "tests/simulate", "--format", "json", "--days", 4, "--start", "2023-12-30", "--interval", 600,
                "logs")
    account.jobsight("import", "logs")
    return account


def sums_of_the_logs(directory):
    """For each user: the CPU time that each process gained, each reading of a card, jobs and nodes."""
    cpu_seconds, before, gpu_hours, jobs, nodes = {}, {}, Counter(), defaultdict(set), defaultdict(set)
    for path in sorted(directory.rglob("0+sample-*")):
        for line in path.open():
            sample = json.loads(line)["data"]["attributes"]
            for job in sample.get("jobs", []):
                user, node, epoch = job["user"], sample["node"], job.get("epoch", 0)
                jobs[user].add((job["job"], epoch, epoch and node))
                nodes[user].add(node)
                for process in job["processes"]:
                    key = user, node, job["job"], process["pid"]
                    cpu_seconds[key] = process.get("cpu_time", 0)
                    before.setdefault(key, cpu_seconds[key])
                    gpu_hours[user] += sum(card.get("gpu_util", 0) for card in process.get("gpus", [])) / 100 / 6
    cpu_hours = Counter()
    for key, seconds in cpu_seconds.items():
        cpu_hours[key[0]] += (seconds - before[key]) / HOUR
    accounted = {job["job_id"]: job for path in sorted(directory.rglob("0+job-*")) for line in path.open()
                 for job in json.loads(line)["data"]["attributes"]["slurm_jobs"]}
    for number, job in accounted.items():
        user = job["user_name"]
        # Only Slurm knows of a job that was too short to be sampled.
        if (number, 0, 0) not in jobs[user]:
            cpu_hours[user] += job.get("sacct", {}).get("UserCPU", 0) / HOUR
            jobs[user].add((number, 0, 0))
            nodes[user].update(job["nodes"])
    return cpu_hours, gpu_hours, jobs, nodes


def test_totals_match_an_independent_sum_of_the_logs(simulated):
    cpu_hours, gpu_hours, jobs, nodes = sums_of_the_logs(simulated.home / "logs")
    rows = {row["name"]: row for row in usage(simulated)}
    assert len(cpu_hours) > 30 and sum(gpu_hours.values()) > 100
    for user, hours in cpu_hours.items():
        assert rows[user]["cpu_hours"] == approx(hours, abs=0.02), user
        # A process's first reading stands for less than an interval.
        assert rows[user]["gpu_hours"] == approx(gpu_hours[user], rel=0.02, abs=len(jobs[user]) / 6), user
        assert (rows[user]["nodes"], rows[user]["jobs"]) == (len(nodes[user]), len(jobs[user])), user


@pytest.mark.parametrize("by, per", [*((key, None) for key in KEYS), ("node", "day"),
                                     *(("user", per) for per in ("day", "week", "month", "quarter", "year"))])
def test_the_parts_add_up_to_the_whole(simulated, by, per):
    rows = usage(simulated, "--by", by, *(("--per", per) if per else ()))
    assert totals(rows) == approx(totals(usage(simulated, "--by", "cluster")), abs=0.005 * len(rows) + 0.01)
    assert len({row["period"] for row in rows}) >= (2 if per else 1)


def test_windows_add_up_and_logs_give_the_same(simulated):
    parts = [usage(simulated, "--by", "cluster", *window) for window in (("--period", "2023-Q4"), ("--period", "2024"))]
    whole = usage(simulated, "--by", "cluster")
    assert totals(parts[0] + parts[1]) == approx(totals(whole), abs=0.02)
    assert totals(usage(simulated, "--by", "cluster", "--per", "year")[:1]) == approx(totals(parts[0]), abs=0.02)
    in_place = usage(simulated, "--by", "cluster", "--data-dir", "logs", "--from", "2023-12-29", "--to", "2024-01-02")
    assert totals(in_place) == approx(totals(whole), rel=0.001)


@pytest.mark.parametrize("is_accounted, held_minutes", [(False, 30), (True, 31)])
def test_a_short_job_in_sonars_logs_is_as_efficient_as_its_readings(me, is_accounted, held_minutes):
    """It has four readings, ten minutes apart. A node's first stands for five."""
    given = {"JobID": 100, "AllocTRES": "cpu=1,mem=4G,node=1,gres/gpu=1", "End": local(31 * 60)}
    load(me, host("n1", cards=1), samples("n1", 1, task(0.5, cards=[0], card_pct=90, gib=2, batch=is_accounted)),
         *[accounting(given)] * is_accounted)
    (row,) = usage(me)
    assert [row["gpu_hours"], row["alloc_gpu_hours"], row["gpu_eff"]] == approx([0.525, held_minutes / 60, 90])
    assert row["mem_eff"] == (approx(50) if is_accounted else None)


def test_work_is_split_where_it_was_done(me):
    """Midnight is 14 hours in. The job has four cores for four hours, and uses one before and four after."""
    before, after = task(2, 1, 12, batch=True, gib=2), task(2, 4, 14, batch=True, gib=2, cmd="second")
    load(me, host("n1"), samples("n1", 2, before, start=12), samples("n1", 2, after, start=14).replace("1100", "1101"),
         accounting({"JobID": 100, "Submit": local(11 * HOUR), "Start": local(12 * HOUR), "End": local(16 * HOUR)}))
    assert [[row[key] for key in ("period", "jobs", "jobs_begun", "cpu_hours", "alloc_cpu_hours", "cpu_eff", "wait")]
            for row in usage(me, "--per", "day")] == [["2025-03-01", 1, 1, 2, 8, 25, HOUR],
                                                      ["2025-03-02", 1, 0, 8, 8, 100, None]]
    assert usage(me, "--from", stamp(13 * HOUR), "--to", stamp(15 * HOUR))[0]["cpu_hours"] == 5


def test_a_job_without_samples_counts_with_its_nodes_and_is_not_called_idle(me):
    load(me, accounting({"JobID": 1, "NodeList": "n[1-3]", "AllocTRES": "cpu=6,mem=6G,node=3,gres/gpu=3"},
                        {"JobID": 2, "NodeList": "n3", "User": "bob", "Account": "other"}))
    row, = usage(me, "--by", "cluster")
    assert [row[key]
            for key in ("jobs", "users", "projects", "nodes", "alloc_cpu_hours", "alloc_gpu_hours", "node_hours",
                        "cpu_eff", "gpu_eff")] == [2, 2, 2, 3, 10, 3, 4, None, None]
    assert {row["name"]: row["alloc_cpu_hours"] for row in usage(me, "--by", "node")} == {"n1": 2, "n2": 2, "n3": 6}


def test_the_time_before_the_records_began_is_not_called_idle(me):
    load(me, samples("n1", 2, task(2, 4, batch=True)),
         accounting({"JobID": 100, "Submit": local(-20 * HOUR), "Start": local(-20 * HOUR), "End": local(2 * HOUR)}))
    assert [(row["alloc_cpu_hours"], row["cpu_eff"]) for row in usage(me, "--per", "day")] == [(40, None), (48, 100)]


def test_the_minutes_that_sonar_misses_do_not_lower_efficiency(me):
    load(me, samples("n1", 0.5, task(0.5, 4, batch=True)),
         accounting({"JobID": 100, "Start": local(-500), "End": local(2300)}))
    assert usage(me)[0]["cpu_eff"] == 100


def test_a_projects_discipline_is_the_sites_word(me):
    load(me, accounting({"JobID": 1}, {"JobID": 2, "Account": "other"}))
    me.jobsight("projects", "import", write(me, "projects", "project,discipline\nPROJ,Physics\n"))
    assert {row["name"]: row["jobs"] for row in usage(me, "--by", "discipline")} == {"Physics": 1, None: 1}


def test_thinning_keeps_the_totals(me, serve):
    load(me, host("n1", 1), samples("n1", 60, task(50, 3, cards=[0]), task(1, 2, 30, job=101)))
    before = usage(me)
    serve("[retention]\nthin-after = 2d\n[server]\nupkeep-share = 100%").settle()
    assert me.ask("parse", "--from", "2025-03-01", "--command", "solver") == []
    assert usage(me) == before
    assert totals(usage(me, "--per", "day")) == approx(totals(before), abs=0.02)


def test_a_name_stays_text_in_a_spreadsheet(me):
    load(me, samples("n1", 1, task(1, user="=1+1")))
    assert me.jobsight("usage", "-u", "-", "--fmt", "csv,name").stdout == "'=1+1\n"


@pytest.mark.parametrize("words, mistake", [
    (["--by", "planet"], "--by takes"), (["--per", "hour"], "--per takes"), (["--period", "2025-Q5"], "2025-Q1"),
    (["--period", "2025", "--from", "1d"], "does not go with")])
def test_a_wrong_question_is_named(me, words, mistake):
    assert mistake in me.jobsight("usage", *words, status=2).stderr
