"""`jobsight run` with srun and mpirun, in real Slurm with no agent."""

import re

import pytest
from pytest import approx

from harness import NODE_SAMPLE, PROCESS_SAMPLE, wait_until
from pretended_slurm import PretendedSlurm
from slurm_cluster import NODES

REQUEST = ("-N2", "--ntasks-per-node=2", "--mem=300", "-t7")
# No rank ends before all have begun, and part of the work is that of an orphan.
RANK = """#!/bin/sh
touch begun.$(hostname).$$
until [ $(ls begun.* | wc -l) = 4 ]; do sleep 0.05; done
(workload burn 0.2 touch orphan.$(hostname).$$ &)
workload await orphan.$(hostname).$$ burn 0.8
echo "$1"
"""


@pytest.fixture
def user(cluster):
    user = cluster.account()
    (user.home / "rank").write_text(RANK)
    (user.home / "rank").chmod(0o755)
    return user


def reported_job(text):
    job, = re.findall(r"^Job (\d+) ", text, re.MULTILINE)
    return int(job)


def check_census(user, job):
    row, = user.ask("software", "-j", job, "--mpi")
    assert (row["name"], row["runs"], row["processes"], row["tasks"]) == ("rank", 1, 4, 4)
    assert user.ask("software", "-j", job, "--match", "^workload$")[0]["runs"] == 8


def check_recording(user, job, text):
    assert (reported_job(text), text.count("a b\n")) == (job, 4)
    report = user.ask("job", job)
    assert report["request"] == {"source": "scheduler", "cpus": 4, "memory_bytes": 600 << 20, "gpus": None, "nodes": 2,
                                 "tasks": 4, "time_seconds": 420}
    assert (report["hosts"], report["sources"], report["outcome"]) == (list(NODES), ["run"], "completed")
    assert report["cpu_seconds"] > 4
    # sacct also counts the launcher and the recorders.
    assert report["cpu_seconds"] == approx(user.cpu_seconds(job), abs=1)
    assert len({(row["node"], row["RECORDED_BY"]) for row in user.records(PROCESS_SAMPLE)}) == 2
    assert list((user.store / "steps").iterdir()) == []
    check_census(user, job)


@pytest.mark.parametrize("script", ["jobsight run -- srun rank 'a b'", "jobsight run -- mpirun -x PATH ./rank 'a b'",
                                    "srun jobsight run -- ./rank 'a b'"])
def test_each_form_gives_one_sampler_for_each_node_and_one_report(user, script):
    job = user.await_end(user.submit(*REQUEST, script=script))
    check_recording(user, job, user.output(job))


def test_srun_on_a_login_node_is_recorded_under_the_programs_name(user):
    ran = user.jobsight("run", "--", "srun", *REQUEST, "./rank", "a b")
    job = user.await_end(reported_job(ran.stderr))
    check_recording(user, job, ran.stdout + ran.stderr)
    assert user.accounting(job, "JobName") == [["rank"]]


def test_ranks_that_talk_over_mpi_still_find_each_other(user):
    script = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))"
    job = user.await_end(user.submit("-N2", script=f"jobsight run -- mpirun -np 2 /usr/bin/python3 -c '{script}'"))
    assert user.output(job).split()[:2] == ["2", "2"]
    assert user.ask("job", job)["hosts"] == list(NODES)


def test_input_status_and_the_failed_rank_come_through(user):
    ran = user.jobsight("run", "--", "srun", "-N2", "sh", "-c", "cat; exec workload exit $((3 * SLURM_PROCID))",
                        input="x\n", status=3)
    assert ran.stdout == "x\nx\n"
    assert "failed with status 3" in ran.stderr and "workload on n2 failed" in ran.stderr


def test_a_rank_that_fails_is_not_held_up_by_the_others_on_its_node(user):
    ran = user.jobsight("run", "--", "srun", "-N1", "-n3", "--kill-on-bad-exit", "sh", "-c",
                        '[ "$SLURM_PROCID" != 0 ] && exec sleep 500; exec workload burn 0.5 exit 1', status=None)
    assert ran.returncode != 0
    assert user.ask("job", reported_job(ran.stderr))["cpu_seconds"] > 0.2


def test_a_cancelled_job_keeps_its_samples(user):
    job = user.submit("-N2", script="jobsight run -- srun sh -c 'workload burn 1 touch $(hostname) sleep 500'")
    wait_until(lambda: all((user.home / node).exists() for node in NODES))
    user.run("scancel", job)
    user.await_end(job)
    assert user.ask("job", job)["cpu_seconds"] == approx(2, abs=0.3)


def test_a_job_that_the_agent_saw_too_counts_once(user):
    for node in NODES:
        user.start("jobsight-agent", "--user", user.uid, "--interval", "200ms", host=node)
    wait_until(lambda: {sample["node"] for sample in user.records(NODE_SAMPLE)} == set(NODES))
    job = user.await_end(user.submit(*REQUEST, script="jobsight run -- srun ./rank"))
    report = user.ask("job", job)
    assert sorted(report["sources"]) == ["agent", "run"]
    assert report["cpu_seconds"] == approx(user.cpu_seconds(job), abs=1)
    workload, = (command for command in report["commands"] if command["name"] == "workload")
    assert workload["cpu_seconds"] < 4.2
    assert user.ask("software", "-j", job, "--match", "^workload$")[0]["runs"] == 8


def test_ranks_run_on_a_node_that_lacks_jobsight_or_the_store(user):
    hidden = user.home / "only-here"
    hidden.mkdir()
    user.cluster.admin("mount", "-t", "tmpfs", "none", hidden)
    user.cluster.admin("cp", user.programs / "jobsight", hidden)
    ran = user.run(hidden / "jobsight", "run", "--", "srun", "-N2", "echo", "ran")
    assert ran.stdout == "ran\nran\n" and "no rank was recorded" in ran.stderr
    ran = user.jobsight("run", "--store", "/proc/none", "--", "srun", "-N2", "echo", "ran")
    assert ran.stdout == "ran\nran\n" and "the recording is not saved whole" in ran.stderr


def test_ranks_that_a_run_does_not_see_are_not_called_idle(user):
    user.configure("[findings]\nmin-time = 1s\n")
    job = user.await_end(user.submit("-N2", script="jobsight run -- env A=1 srun workload burn 2"))
    assert "What its srun started is missing" in user.output(job) and "Warning" not in user.output(job)
    user.jobsight("slurm")
    assert not {"nothing-ran", "unused-nodes"} & {finding["rule"] for finding in user.ask("job", job)["findings"]}


def test_a_peak_of_memory_outside_the_run_counts(user):
    job = user.await_end(user.submit("--mem=900", script="workload hold 300 sleep 3; jobsight run -- srun true"))
    user.jobsight("slurm")
    assert user.ask("job", job)["memory_need_bytes"] > 250e6


def test_each_part_of_a_heterogeneous_step_has_its_own_request(user):
    ran = user.jobsight("run", "--", "srun", "-n1", "true", ":", "-n1", "-c2", "true")
    assert re.findall(r"^Request  (\d) CPU", ran.stderr, re.MULTILINE) == ["1", "2"]


def test_a_step_that_was_killed_outright_is_not_said_to_run(user):
    run = user.start("jobsight", "run", "--", "srun", "-N2", "sh", "-c", "sleep 1; touch $(hostname); sleep 500")
    wait_until(lambda: all((user.home / node).exists() for node in NODES))
    user.run("scancel", "--signal=KILL", user.run("squeue", "-ho", "%i").stdout.strip() + ".0")
    report = run.communicate(timeout=60)[1]
    assert reported_job(report) and "running" not in report


def test_exported_shell_functions_reach_the_ranks(user):
    ran = user.run("bash", "-c", "greet() { echo hello; }; export -f greet; jobsight run -- srun -n2 bash -c greet")
    assert ran.stdout == "hello\nhello\n"


def test_ranks_that_find_the_samplers_queue_full_wait_while_it_asks_a_slow_slurm(me):
    PretendedSlurm(me)
    (me.home / "bin/squeue").write_text("#!/bin/sh\nexec sleep 100\n")
    variables = {"SLURM_JOB_ID": "7", "SLURM_NODEID": "0", **me.pretend(backlog=0)}
    ranks = [me.start("jobsight", "run", "--rank-of", "step", "--", "workload", "touch", f"begun.{rank}", "await", "go",
                      env=variables) for rank in range(3)]
    wait_until(lambda: len(list(me.home.glob("begun.*"))) == len(ranks))
    (me.home / "go").touch()
    assert [rank.communicate(timeout=60) for rank in ranks] == [("", "")] * len(ranks)
    assert len({row["RECORDED_BY"] for row in me.records(PROCESS_SAMPLE)}) == 1
