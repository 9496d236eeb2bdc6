"""Seeded properties: logs in place, blocks and summaries give one answer, in whatever order the records came."""

import random
import re

import pytest

import logs
from harness import BUILD
from logs import GIB

NODES = ["c1", "c2", "c3", "g1"]
USERS = ["ann", "ben", "cy"]
COMMANDS = ["solver", "python", "bash", "gzip"]
INTERVAL = 600
ROUNDS = 4 * 86400 // INTERVAL
ALL_DAYS = ["--from", "2025-03-01", "--to", "2025-03-06"]


def made_up_processes(chance):
    """Each as its fields, and the rounds in which it is seen."""
    for _ in range(40):
        is_batch = chance.random() < 0.6
        job = {"job": chance.choice([0, 7, 8]) if chance.random() < 0.2 else chance.randrange(100, 100000),
               "user": chance.choice(USERS), "epoch": 0 if is_batch else chance.choice([5, 6])}
        first = chance.randrange(ROUNDS)
        length = 1 + int(chance.expovariate(1 / chance.choice([3, 30, 200])))
        for host in chance.sample(NODES, chance.randint(1, 3) if is_batch else 1):
            for _ in range(chance.randint(1, 3)):
                rounds = range(first + chance.randrange(2), min(ROUNDS, first + length + chance.randrange(2)))
                pause = chance.randrange(ROUNDS) if chance.random() < 0.3 else ROUNDS
                yield ({**job, "host": host, "pid": chance.randrange(2, 10**6), "cmd": chance.choice(COMMANDS)},
                       [number for number in rounds if not pause <= number < pause + 160])


def made_up_records(seed):
    """Lines with their times and nodes. One node writes JSON, and the others CSV. Counters fall at odd seeds."""
    chance = random.Random(seed)
    offsets = {node: chance.randrange(100) for node in NODES}
    records = [(-7200, node, logs.sysinfo(-7200, node, cards=2 * (node == "g1"))) for node in NODES]
    for process, rounds in made_up_processes(chance):
        node, cpu_time, cores = process["host"], chance.randrange(100), chance.choice([0, 1, 7.5])
        for number in rounds:
            seconds = number * INTERVAL + offsets[node]
            falls = seed % 2 and chance.random() < 0.02
            cpu_time = 0 if falls else cpu_time + int(cores * INTERVAL * chance.random())
            kib, gpu = chance.randrange(8 * GIB), chance.randrange(100)
            if node == "g1":
                usage = {"cmd": process["cmd"], "pid": process["pid"], "cpu_avg": 40 * cores, "cpu_time": cpu_time,
                         "resident_memory": kib, "virtual_memory": 2 * kib, "data_read": number * 5000,
                         "gpus": [{"index": process["pid"] % 2, "gpu_util": gpu, "gpu_memory": kib}]}
                text = logs.envelope("sample", seconds, node, jobs=[
                    {"job": process["job"], "user": process["user"], "epoch": process["epoch"], "processes": [usage]}])
            else:
                text = logs.line(seconds, **process, cpu_pct=40 * cores, cpukib=2 * kib, rssanonkib=kib,
                                 cputime_sec=cpu_time)
            records.append((seconds, node, text))
    return sorted(records)


def made_up_queries(seed, records):
    chance = random.Random(seed)
    job = chance.choice([text for _, _, text in records if text.startswith("v=")]).split("job=")[1].split(",")[0]
    fields = "native,jobm,user,start,end,cpu,res,mem,gpu,gpumem,rcpu,sgpu,cputime,read,gpus,cmd,host,samples"
    load = "native,host,datetime,cpu,res,gpu,gpumem,gpus"
    for _ in range(6):
        first, last = sorted(chance.sample(range(4 * 86400), 2))
        window = chance.choice([ALL_DAYS, ["--from", "2025-03-02", "--to", "2025-03-03"],
                                ["--from", logs.stamp(first), "--to", logs.stamp(last)]])
        selection = chance.choice([[], [], ["--host", "c[1-2]"], ["--command", "solver,bash"], ["-j", job],
                                   ["--exclude-command", "gzip"], ["--exclude-user", "ben"]])
        user = chance.choice(["-", "-", "ann", "ann,cy"])
        yield ["jobs", "-u", user, *window, *selection, "--fmt", fields,
               *chance.choice([[], [], ["-n", 2], ["--completed"], ["--merge-all"], ["-q", "cpu-avg > 100"]])]
        yield ["load", *window, *selection, chance.choice(["--daily", "--daily", "--weekly", "--hourly"]),
               *chance.choice([[], ["--group"]]), "--fmt", load]
    yield ["jobs", "-u", "-", *ALL_DAYS, "--fmt", fields]
    yield ["load", "--daily", *ALL_DAYS, "--fmt", load]
    yield ["profile", "-j", job, *ALL_DAYS]
    yield ["uptime", "--interval", 10, *ALL_DAYS]
    yield ["parse", "--merge-by-job", *ALL_DAYS, "--fmt", "all"]


def rounded(text):
    """Its rows. Sums may be taken in another order, which shows in their last digits."""
    return re.split(r"}|\n", re.sub(r"\d+\.\d+(e[-+]?\d+)?", lambda number: f"{float(number[0]):.9g}", text))


@pytest.mark.parametrize("program", ["jobsight", "sonalyze"])
@pytest.mark.parametrize("seed", range(6))
def test_logs_blocks_and_summaries_agree(me, seed, program):
    if seed > 1:
        me.leave_sanitizers()
    records = made_up_records(seed)
    files = {}
    for seconds, node, text in records:
        files.setdefault(f"tree/{logs.stamp(seconds)[:10].replace('-', '/')}/{node}.log", []).append(text)
    for name, lines in files.items():
        logs.write(me, name, *lines)
    # The store gets them shuffled, in four imports, with some twice.
    chance = random.Random(seed)
    lines = [text for _, _, text in records + chance.sample(records, 50)]
    chance.shuffle(lines)
    lines.sort(key=lambda text: (seed % 2 and "03-03T" in text))
    for part in range(4):
        name = logs.write(me, f"part{part}", *lines[len(lines) * part // 4:len(lines) * (part + 1) // 4])
        me.jobsight("import", "--cluster", "hpc.example", name)

    answered = 0
    for query in made_up_queries(seed, records):
        in_place, blocks, summaries = (rounded(me.run(program, *query, *source, status=None).stdout) for source in (
            ["--data-dir", "tree"], ["--no-summaries"], []))
        assert in_place == blocks, " ".join(map(str, query))
        if query[0] == "load" and ALL_DAYS[1] not in query:
            # A summary knows the true rate of the window's first samples, and leaves one out if its counter fell.
            if seed % 2:
                continue
            blocks, summaries = ([re.sub('"cpu":[^,]*', "", row) for row in rows] for rows in (blocks, summaries))
        assert blocks == summaries, " ".join(map(str, query))
        answered += len(blocks) > 4
    assert answered > 8


def test_a_summary_differs_only_in_the_first_rate_of_a_window(me):
    logs.load(me, "".join(logs.line(3600 * hour, cpu_pct=50, cputime_sec=3600 * hour) for hour in range(-10, 62)))
    query = ("load", "--daily", "--from", "2025-03-02", "--to", "2025-03-03")
    assert [row["cpu"] for row in me.ask(*query)] == [100, 100]
    assert [row["cpu"] for row in me.ask(*query, "--no-summaries")] == pytest.approx([(50 + 2300) / 24, 100])


@pytest.mark.in_a_directory
def test_summaries_follow_what_is_still_in_the_inbox(me):
    batch = {"SLURM_JOB_ID": "777"}
    for _ in range(2):
        me.jobsight("run", "--", "workload", "burn", 0.2, env=batch)
        me.jobsight("run", "--", "true")
        for _ in ("inbox", "database"):
            for query in (["jobs"], ["jobs", "-n", 1], ["job", 777], ["load", "--daily", "--compact"]):
                answer = rounded(me.jobsight(*query, "--json").stdout)
                assert answer == rounded(me.jobsight(*query, "--json", "--no-summaries").stdout)
            me.jobsight("compact")
    assert me.ask("job", 777)["cpu_seconds"] == pytest.approx(0.4, abs=0.03)


def test_among_many_nodes_a_job_is_summed_over_all_of_its_own(me):
    """A search of that many sums each job at its last node. The samples go across a midnight."""
    pairs, first = 60, 14 * 3600 - 900
    log = logs.write(me, "log", *(logs.steady(7, 1 + node // pairs, first, host=f"n{node:03}", job=100 + node % pairs,
                                              epoch=0) for node in range(2 * pairs)))
    me.jobsight("import", log)
    for source in (["--", log], ["--no-summaries"], []):
        found = me.jobsight("jobs", "-u", "-", *ALL_DAYS, "--fmt", "csv,cpu-peak,cpu-avg,samples", *source).stdout
        assert found.splitlines() == ["300,300,7"] * pairs


@pytest.mark.parametrize("source", [[], ["--no-summaries"], ["--merge-all"], ["--exclude-system-jobs"], ["--", "log"]])
def test_a_whole_job_is_not_cut_by_the_window(me, source):
    me.jobsight("import", logs.write(me, "log", logs.steady(13), logs.steady(2, job=101)))
    found = me.jobsight("jobs", "-u", "-", "--whole", "--from", logs.stamp(1200), "--to", logs.stamp(2400),
                        "--fmt", "csv,job,samples", *source).stdout
    assert found == "100,13\n"


@pytest.mark.in_a_directory
def test_a_users_jobs_are_the_same_when_others_hours_are_not_unpacked(me):
    minute = round(logs.START.timestamp()) // 60
    me.run(BUILD / "tests/fleet", "fill", me.store, 3, minute, minute + 600, 1, 60)
    everyones = me.ask("jobs", "-u", "-", *ALL_DAYS)
    assert len(everyones) > 12
    for user in {job["user"] for job in everyones[::4]}:
        assert me.ask("jobs", "-u", user, *ALL_DAYS) == [job for job in everyones if job["user"] == user]
