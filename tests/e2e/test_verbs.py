"""The verbs that list, uptime, and the sources and defaults that sonalyze's users rely on."""

import json
import os
import time

import pytest

import logs
from logs import DAY, GIB, sacct, steady

DAY_DIRECTORY = "site/data/hpc.example/2025/03/01/"
SYSTEM = {"used_memory": 3 * GIB, "load1": 1.5, "runnable_entities": 2,
          "gpus": [{"uuid": "GPU-0", "power": 70, "temperature": 41}, {"index": 1, "uuid": "GPU-1", "power": 250}],
          "disks": [{"name": "sda", "major": 8, "stats": [1, 2, 3, 40, 5, 6, 7, 80]}]}


@pytest.fixture(params=["in place", "imported"])
def site(request, me):
    """Asks a small site for some fields. n1 is silent for half an hour, and n2 is drained for ten minutes."""
    times = [300 * i for i in range(13)]
    files = {
        "0+sysinfo-n1.json": [logs.sysinfo(-60, cards=2)],
        "0+sample-n1.json": [logs.sample(t, system={**SYSTEM, "cpus": [t, 0]}) for t in times if not 600 < t < 2400],
        "n2.csv": [steady(13, host="n2", job=200, user="bob")],
        "slurm-sacct.csv": [sacct(100, AllocTRES="cpu=4,gres/gpu:a100=2,gres/gpu=2"), sacct("100.batch", MaxRSS="2G"),
                            sacct(200, 60, "bob", State="CANCELLED by 7", Account="other"),
                            sacct(301, JobID="300_1"), sacct(302, JobID="300_2")],
        "0+cluzter-slurm.json": [logs.cluster_state(t, n1="ALLOCATED", n2="IDLE DRAIN" if 600 <= t < 1200 else "IDLE")
                                 for t in times],
    }
    for name, lines in files.items():
        logs.write(me, DAY_DIRECTORY + name, *lines)
    logs.write(me, "site/cluster-config/hpc.example-config.json",
               logs.config({"hostname": "n2", "cpu_cores": 4}, description="A test", aliases=["h"]))
    logs.write(me, "site/cluster-config/cluster-aliases.json", '[{"alias": "hpc", "value": "hpc.example"}]')
    source = ["--jobanalyzer-dir", "site"]
    if request.param == "imported":
        assert me.jobsight("import", "site").stderr == ""
        source = []

    def ask(words, fields=None):
        words = words.split()
        window = [] if "--from" in words else DAY
        return me.jobsight(*words, *source, *window, *(["--fmt", "csv," + fields] if fields else [])).stdout
    return ask


@pytest.mark.parametrize("words, fields, rows", [
    ("cluster", "cluster,aliases,desc", ['hpc.example,"h,hpc",A test']),
    ("config", "host,cores,mem,gpus", ["n1,8,16,2", "n2,4,16,0"]),
    ("node", "host,gpumem", ["n1,16"]),
    ("card", "Node,Index,UUID,Memory", [f"n1,0,GPU-0,{8 * GIB}", f"n1,1,GPU-1,{8 * GIB}"]),
    ("gpu --gpu 1 -q Timestamp<'2025-03-01T10:06:00Z'", "Index,Power", ["1,250", "1,250"]),
    ("nodeprof --from 2025-03-01T11:00", "host,usedmem,load1,runnable", [f"n1,{3 * GIB},1.5,2"]),
    ("diskprof --from 2025-03-01T11:00", "name,major,ms-reading,ms-writing", ["sda,8,40,80"]),
    ("top --from 2025-03-01T10:55", "host,cores", ["n1,O."]),
    ("snode --host n2 -q States=~DRAIN", "nodes,states", ['n2,"IDLE,DRAIN"'] * 2),
    ("spart --from 2025-03-01T11:00", "part,nodes", ['normal,"n1,n2"']),
    ("sacct", "JobID,User,State,MaxRSS", [f"100,alice,COMPLETED,{2 * GIB}", "200,bob,CANCELLED,"]),
    ("sacct --some-gpu", "JobID,ReqGPUS", ['100,"a100=2,*=2"']),
    ("sacct --max-runtime 1m --state cancelled", "JobID", ["200"]),
    ("sacct --array -j 300", "JobID,ArrayTaskID", ["301,1", "302,2"]),
    ("jobs -u - --account other", "job,State", ["200,CANCELLED"]),
    ("jobs -u - --gpu-type a100 --cluster hpc", "job,ReqCPUS", ["100,4"]),
    ("jobs -u - --sort -rcpu-avg,job", "job,rcpu-avg", ["200,25", "100,13"]),
    ("jobs -u - --sort Account,-host", "job", ["200", "100"]),
    ("load --daily --sort -mem,-host", "host", ["n2", "n1"]),
    ("metadata --bounds --host n2", "host,latest", ["n2,2025-03-01 11:00"]),
    ("parse --clean --last 1", "host,cpu_util_pct,cputime_sec", ["n1,100,3660", "n2,100,3660"]),
    ("uptime --only-down --from 2025-03-01T10:00 --to 2025-03-01T11:00", "host,start,end",
     ["n1,2025-03-01 10:10,2025-03-01 10:40"]),
])
def test_answers(site, words, fields, rows):
    assert site(words, fields).splitlines() == rows


def test_the_summary_of_uptime(site):
    words = "uptime --summary --from 2025-03-01T10:00 --to 2025-03-01T11:00:00"
    assert site(words) == """\
Uptime from 2025-03-01 10:00 to 2025-03-01 11:00 UTC

Cluster hpc.example (2 nodes): 66.67% up, 2 outages, down for 40m00s
  n1: 50.00% up, 1 outage, down for 30m00s
    2025-03-01 10:10 to 2025-03-01 10:40, 30m00s, no samples
  n2: 83.33% up, 1 outage, down for 10m00s
    2025-03-01 10:10 to 2025-03-01 10:20, 10m00s, Slurm: IDLE,DRAIN
"""
    assert [(row["host"], row["down"]) for row in json.loads(site(words + " --json"))] == [
        (None, 2400), ("n1", 1800), ("n2", 600)]


def test_the_latest_record_of_a_job_wins_in_any_order(me):
    def record(seconds, state):
        return logs.slurm_jobs(seconds, {"job_id": 1, "user_name": "alice", "job_state": state})
    records = [record(0, "PENDING"), record(60, "RUNNING"), record(60, "COMPLETED")]
    for order in (records, records[::-1]):
        assert me.run("sonalyze", "sacct", "-fmt", "csv,State", logs.write(me, "jobs", *order)).stdout == "COMPLETED\n"


def test_sonalyzes_file_of_defaults(me):
    logs.write(me, "tree/2025/03/01/n1.csv", steady(2))
    logs.write(me, ".sonalyze", "[data-source]\r\ndata-dir = $HOME/tree\r\nfrom=2025-03-01\r\n")
    jobs, no_store = ("sonalyze", "jobs", "-u", "-", "-fmt", "csv,job"), {"JOBSIGHT_STORE": None}
    assert me.run(*jobs, env=no_store).stdout == "100\n"
    assert me.run(*jobs, "-from", "1d", env=no_store).stdout == ""
    assert me.ask("jobs", "-u", "-", *DAY) == []

    logs.load(me, logs.sample(0), logs.sample(0, job=200).replace("hpc.example", "other"))
    logs.write(me, ".sonalyze", "[data-source]\nremote=https://old.example\ncluster=other\nfrom=2025-03-01\n")
    assert me.run(*jobs).stdout == "200\n"
    assert "HOST: n1 in other" in me.jobsight("load", *DAY).stdout
    logs.write(me, ".sonalyze", "[data-source]\nfrom=soon\n")
    assert ".sonalyze: 'soon'" in me.run(*jobs, status=2).stderr


def test_a_node_that_only_slurm_knows_to_be_down_counts(me):
    logs.write(me, "tree/2025/03/01/log", logs.sample(0), logs.sample(300), logs.cluster_state(0, n2="DOWN", n3="IDLE"))
    rows = me.ask("uptime", "--summary", "--data-dir", "tree", "--from", logs.stamp(0), "--to", logs.stamp(300))
    assert [(row["cluster"], row["host"], row["up_pct"]) for row in rows] == [
        ("hpc.example", None, 50), ("hpc.example", "n1", 100), ("hpc.example", "n2", 0)]


def test_slurms_records_go_by_the_day_of_their_file(me):
    logs.write(me, "tree/2025/03/01/0+job-slurm.json", *(
        logs.slurm_jobs(seconds, {"job_id": 1, "user_name": "alice", "job_state": state})
        for seconds, state in ((86400, "FAILED"), (86460, "RUNNING"))))
    me.jobsight("import", "tree")
    for source in ([], ["--data-dir", "tree"]):
        assert [job["State"] for job in me.ask("sacct", *DAY, *source)] == ["RUNNING"]
        assert me.ask("sacct", "--from", "2025-03-02", *source) == []


def test_a_configuration_that_is_rolled_back_counts(me):
    for cores, modified in ((16, 2e9), (4, 1e9)):
        time.sleep(0.02)
        logs.write(me, "config.json", logs.config({"hostname": "n1", "cpu_cores": cores}))
        os.utime(me.home / "config.json", (modified, modified))
        me.jobsight("import", "config.json")
        assert [node["cores"] for node in me.ask("config")] == [cores]


@pytest.mark.parametrize("words, advice", [
    ("jobs -database-uri postgres://x", "--store"), ("report", "jobs"), ("daemon", "jobsight-server")])
def test_what_is_gone_names_what_replaces_it(me, words, advice):
    done = me.run("sonalyze", *words.split(), status=2)
    assert advice in done.stderr and done.stdout == ""


@pytest.mark.parametrize("text, message", [
    ('[{"hostname": "n1", "cpu_cores": 8}]', "mem_gb"),
    (logs.config({"hostname": "n[1-2]"}, {"hostname": "n2"}), "n2"),
    (logs.config({"hostname": "n1", "gpumem_gb": 8}), "gpu"),
    ('{"nodes": [', "JSON"),
])
def test_a_wrong_configuration_is_named(me, text, message):
    done = me.jobsight("config", "--config-file", logs.write(me, "wrong.json", text), status=1)
    assert "wrong.json" in done.stderr and message in done.stderr


def test_importing_again_reads_only_what_is_new(me):
    lines = steady(6).splitlines(keepends=True)
    logs.write(me, "tree/old.csv", steady(3, job=200))
    logs.write(me, "tree/growing.csv", *lines[:3], lines[3][:40])
    assert "Imported 6 process samples" in me.jobsight("import", "tree").stdout
    logs.write(me, "tree/growing.csv", *lines, "garbled\n")
    done = me.jobsight("import", "tree")
    assert "Imported 3 process samples" in done.stdout and "Nothing is new in 1 file" in done.stdout
    assert "growing.csv:7:" in done.stderr
    logs.write(me, "tree/growing.csv", steady(8, job=300))
    assert "Imported 8 process samples" in me.jobsight("import", "tree").stdout
    assert me.jobsight("jobs", "-u", "-", *DAY, "--fmt", "csv,job,samples").stdout == "100,6\n200,3\n300,8\n"


def test_answers_too_long_to_hold_are_whole_and_in_order(me):
    """More rows than a table keeps in memory, than load reads at once, and than are summed by job at once."""
    hosts, samples = [f"n{i:03}" for i in range(26)], 8640
    text = steady(samples)
    logs.load(me, *(text.replace("host=n1", f"host={host}").replace("job=100", f"job={900 - i}")
                    for i, host in enumerate(hosts)))
    month = ("--from", "2025-03-01", "--to", "2025-03-31")
    for words in (["parse"], ["load", "--none"], ["parse", "--merge-by-job"]):
        fields = "fixed,noheader,host," + ("datetime,cpu" if "load" in words else "time,cputime_sec")
        rows = [row for row in me.jobsight(*words, *month, "--fmt", fields).stdout.splitlines() if row != "*"]
        assert len(rows) == len(set(rows)) == len(hosts) * samples and rows == sorted(rows)
    cpu = [row["cpu"] for row in me.ask("load", "--half-hourly", "--group", "--compact", *month)]
    assert set(cpu) == {100 * len(hosts)}


@pytest.mark.parametrize("quick", [(), ("--quick",)])
def test_a_change_of_interval_is_no_outage(me, quick):
    """Most of the day's gaps are of a minute. The one of half an hour is an outage all the same."""
    times = [*range(0, 6000, 600), *range(6000, 9000, 60), *range(10800, 12000, 60), *range(12000, 16000, 600)]
    logs.load(me, *(logs.sample(seconds) for seconds in times))
    rows = me.ask("uptime", "--only-down", "--from", logs.stamp(0), "--to", logs.stamp(times[-1]), *quick)
    assert [(row["start"], row["end"]) for row in rows] == [(logs.stamp(8940), logs.stamp(10800))]


def test_a_summary_of_uptime_says_when_it_begins_before_the_records(me):
    logs.load(me, steady(3))
    assert ["--quick" in me.jobsight("uptime", "--summary", "--from", start, "--to", "2025-03-01").stderr
            for start in ("2025-02-22", "2025-03-01")] == [True, False]
