"""Real jobs in real Slurm, watched by an agent on each node."""

import time
from types import SimpleNamespace

import pytest
from pytest import approx

from harness import NODE_SAMPLE, wait_until
from slurm_cluster import NODES

MPI_RANK = """
import os
from mpi4py import MPI
assert len(set(MPI.COMM_WORLD.allgather(MPI.Get_processor_name()))) == 2
os.system("workload burn 6")
MPI.COMM_WORLD.barrier()
"""

# The nodes share two cores, so the jobs of one batch want no more than that together.
BATCHES = [
    {"serial": (["-c2"], "workload burn 7"), "memory": (["--mem=3000"], "workload hold 20 burn 7")},
    {"threads": (["-c1"], "workload threads 3.5 & workload threads 3.5; wait")},
    {"idle_node": (["-N2"], "workload burn 7"), "good": (["-J", "a|b\nc"], "workload hold 20 burn 9")},
    {"mpi": (["-N2", "-n2"], "mpirun /usr/bin/python3 rank.py")},
    {"array": (["--array=0-3", "--mem=900"], "workload burn 0.3 sleep 6 exit $((SLURM_ARRAY_TASK_ID == 2))"),
     "tiny": ([], "true"),
     "parts": (["-n1", ":", "-n1", "-c2"], "srun workload burn 0.2 : workload burn 0.4")},
]


def run_twice(user):
    job = user.submit("--requeue", "-w", "n1", script="""
        if [ "$SLURM_RESTART_COUNT" ]; then workload burn 2; else workload burn 3 touch first sleep 100; fi""")
    wait_until((user.home / "first").exists)
    user.run("scontrol", "requeue", job)
    # Slurm would hold it back for two minutes.
    wait_until(lambda: user.run("squeue", "-hj", job, "-o", "%T").stdout == "PENDING\n")
    user.cluster.admin("scontrol", "update", f"JobId={job}", "StartTime=now", "ReqNodeList=n2")
    return user.await_end(job)


def run_suspended(user):
    job = user.submit(script="workload touch begun burn 6")
    wait_until((user.home / "begun").exists)
    user.cluster.admin("scontrol", "suspend", job)
    time.sleep(8)
    user.cluster.admin("scontrol", "resume", job)
    return user.await_end(job)


@pytest.fixture(scope="module")
def site(cluster):
    user = cluster.account()
    (user.home / "rank.py").write_text(MPI_RANK)
    for node in NODES:
        user.start("jobsight-agent", "--user", user.uid, "--interval", "200ms", host=node)
    wait_until(lambda: {sample["node"] for sample in user.records(NODE_SAMPLE)} == set(NODES))
    jobs = {"timeout": user.submit("-t1", "-w", "n2", script="workload name slowpoke sleep 600")}
    for batch in BATCHES:
        submitted = {name: user.submit(*options, script=script) for name, (options, script) in batch.items()}
        jobs.update({name: user.await_end(job) for name, job in submitted.items()})
        # The collector keeps its place between calls.
        user.jobsight("slurm")
    jobs.update(requeued=run_twice(user), suspended=run_suspended(user))
    user.await_end(jobs["timeout"])
    user.jobsight("slurm")
    return SimpleNamespace(user=user, **jobs)


def rules_of(report):
    return [finding["rule"] for finding in report["findings"]]


@pytest.mark.parametrize("job, rule, options", [
    ("serial", "serial-code", ["--ntasks=1", "--cpus-per-task=1"]),
    ("threads", "too-many-threads", []),
    ("idle_node", "unused-nodes", ["--nodes=1"]),
    ("timeout", "timed-out", []),
    ("requeued", "requeued", []),
])
def test_each_job_gets_its_finding(site, job, rule, options):
    report = site.user.ask("job", getattr(site, job))
    assert rule in rules_of(report)
    assert set(options) <= set(report["sbatch"])
    text = site.user.jobsight("job", getattr(site, job)).stdout
    assert f"[{rule}]" in text
    site.user.run("sbatch", "--test-only", *report["sbatch"], "--wrap", "true")
    assert max(map(len, text.splitlines())) <= 80


def test_a_request_for_less_memory_covers_the_peak_and_is_one_that_slurm_takes(site):
    report = site.user.ask("job", site.memory)
    assert "too-much-memory" in rules_of(report)
    assert report["request"]["memory_bytes"] == 3000 << 20
    last, = (line for line in site.user.jobsight("job", site.memory).stdout.splitlines() if "SBATCH --mem" in line)
    assert last.startswith("#SBATCH --mem=") and last.endswith("M")
    assert report["memory_need_bytes"] * 1.2 <= int(last[14:-1]) << 20 <= 200 << 20
    (site.user.home / "next").write_text(f"#!/bin/sh\n{last}\n")
    site.user.run("sbatch", "--test-only", "next")


def test_a_good_job_gets_no_finding(site):
    # A machine that is starved of CPU makes any job a bad one.
    for _ in range(3):
        if site.user.cpu_seconds(site.good) > 0.85 * int(site.user.accounting(site.good, "ElapsedRaw")[-1][-1]):
            break
        site.good = site.user.await_end(site.user.submit("-J", "a|b\nc", script="workload burn 15"))
        site.user.jobsight("slurm")
    report = site.user.ask("job", site.good)
    assert (report["findings"], report["sbatch"], report["enough_evidence"]) == ([], [], True)
    assert (report["name"], report["outcome"]) == ("a|b\nc", "completed")


def test_an_mpi_job_is_one_job_on_two_nodes(site):
    report = site.user.ask("job", site.mpi)
    assert (report["hosts"], report["idle_nodes"], report["outcome"]) == (["n1", "n2"], 0, "completed")
    assert [node["cpu_seconds"] for node in report["nodes"]] == [approx(6.2, abs=0.6)] * 2
    assert report["commands"][0]["ranks"] == 2
    assert not any("--cpus-per-task" in option for option in report["sbatch"])
    assert not {"unused-nodes", "imbalance", "serial-code"} & set(rules_of(report))


def test_the_census_has_the_mpi_job_as_one_run_on_two_nodes(site):
    row, = site.user.ask("software", "-j", site.mpi, "--mpi", "--uses", "mpi4py")
    assert (row["runs"], row["processes"], row["tasks"], row["jobs"]) == (1, 2, 2, 1)
    ranks = site.user.ask("runs", "-j", site.mpi, "-q", "tasks = 2 and script =~ /rank.py/")
    assert row["core_hours"] * 3600 == approx(sum(run["duration"] for run in ranks), abs=0.5)
    assert row["node_hours"] == approx(row["core_hours"], rel=0.01) and row["core_hours"] * 3600 > 12


def test_the_census_shares_out_what_slurm_allocated(site):
    rows = site.user.ask("software", "-j", site.serial)
    elapsed = int(site.user.accounting(site.serial, "ElapsedRaw")[0][0])
    assert sum(row["allocated_core_hours"] for row in rows) * 3600 == approx(2 * elapsed, abs=4)
    assert (rows[0]["name"], rows[0]["cpu_hours"] * 3600) == ("workload", approx(7, abs=0.5))


@pytest.mark.parametrize("job", ["serial", "memory", "threads", "idle_node", "mpi", "suspended"])
def test_sampled_cpu_time_agrees_with_sacct(site, job):
    sampled, = site.user.ask("jobs", "-j", getattr(site, job), "-q", "batch", "--fmt", "cputime")
    assert sampled["cputime"] == approx(site.user.cpu_seconds(getattr(site, job)), abs=1)


def test_an_array_gets_one_summary_with_its_outlier(site):
    summary = site.user.ask("job", site.array)
    assert (summary["tasks"], summary["outcomes"]) == (4, {"completed": 3, "failed": 1})
    assert summary["outliers"][0]["id"] == f"{site.array}_2"
    assert "too-much-memory" in rules_of(summary)
    task = site.user.ask("job", f"{site.array}_2")
    assert (task["exit_status"], task["sources"]) == (1, ["agent"])
    assert site.user.ask("job", task["job"])["id"] == f"{site.array}_2"


def test_a_requeued_job_keeps_both_runs(site):
    report = site.user.ask("job", site.requeued)
    assert [run["outcome"] for run in report["earlier_runs"]] == ["requeued"]
    assert report["hosts"] == ["n2"]
    assert (report["cpu_seconds"], report["all_runs_cpu_seconds"]) == (approx(2, abs=0.3), approx(5, abs=0.7))


def test_a_suspension_is_left_out(site):
    report = site.user.ask("job", site.suspended)
    elapsed, = map(int, site.user.accounting(site.suspended, "ElapsedRaw")[0])
    assert report["runtime_seconds"] == approx(elapsed, abs=2)
    assert report["duration_seconds"] > elapsed + 4


def test_a_timeout_names_the_command(site):
    report = site.user.ask("job", site.timeout)
    assert (report["outcome"], report["ending"]["name"]) == ("timeout", "slowpoke")


def test_a_job_too_short_to_be_sampled_has_a_report(site):
    report = site.user.ask("job", site.tiny)
    assert (report["outcome"], report["request"]["cpus"], report["request"]["memory_bytes"]) == \
        ("completed", 1, 200 << 20)


def test_each_part_of_a_heterogeneous_job_has_its_request(site):
    assert [site.user.ask("job", f"{site.parts}+{part}")["request"]["cpus"] for part in (0, 1)] == [1, 2]
    assert site.user.jobsight("job", site.parts).stdout.count(f"Job {site.parts}+") == 2


def test_the_support_desks_query_puts_the_greatest_waste_first(site):
    rows = site.user.ask("jobs", "-u", "-", "-q", "batch", "--sort", "-wasted-cpu-hours")
    assert rows[0]["job"] == site.timeout
    hours = [row["wasted-cpu-hours"] or 0 for row in rows]
    assert hours == sorted(hours, reverse=True)
    header = site.user.jobsight("jobs", "-u", "-", "--sort", "-wasted-cpu-hours").stdout.splitlines()[0].split()
    assert {"cpu-eff", "wasted-cpu-hours", "findings"} <= set(header)


def test_follow_collects_the_queue_and_counts_a_node_of_two_partitions_once(site):
    user = site.user
    waiting = user.submit("--hold", "--array=1-5%2", script="true")
    follower = user.start("jobsight", "slurm", "--follow", "--interval", "1s")
    wait_until(lambda: any(row["pending"] == 5 for row in user.ask("queue")))
    follower.terminate()
    follower.wait()
    user.run("scancel", waiting)
    rows = {row["partition"]: (row["nodes"], row["cpus"]) for row in user.ask("queue")}
    assert rows == {None: (2, 8), "main": (2, 8), "debug": (1, 4)}


def test_saved_output_of_sacct_gives_the_same_reports(site):
    other = site.user.cluster.account()
    command = other.jobsight("slurm", "--command").stdout.strip()
    other.run("sh", "-c", f"{command} > saved")
    other.jobsight("import", "saved")
    for job in (site.serial, site.good, site.requeued):
        ours, theirs = site.user.ask("job", job), other.ask("job", job)
        assert [theirs[key] for key in ("request", "name", "outcome")] == \
            [ours[key] for key in ("request", "name", "outcome")]
        assert theirs["sources"] == [] and theirs["cpu_seconds"] == approx(ours["cpu_seconds"], abs=0.5)
