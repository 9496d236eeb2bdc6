"""`jobsight run` on programs of known behaviour, against the kernel's own account."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import PROCESS_SAMPLE, wait_until

TINY_COMMANDS = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
# A recorder that finds sampling slow backs off, and could miss the second in which memory is held.
OFTEN = ("--interval", "100ms")
# The end of each brings on a survey, during which the next one ends.
ENDING_WORKERS = """
import os, time
held = b"x" * 300_000_000
for index in range(8):
    if os.fork() == 0:
        time.sleep(0.2 + 0.021 * index)
        os._exit(0)
time.sleep(0.5)
"""
ODD_NAME = b"a) R (b\n\x1b[\xff\xc3"


def record(account, *steps, options=()):
    """The job's report, once its CPU time is found to be the kernel's."""
    done = account.jobsight("run", *options, "--", "workload", "account", "account", *steps)
    job = account.ask("job")
    assert job["cpu_seconds"] == pytest.approx(account.kernel_account()["cpu_seconds"], rel=0.02, abs=0.005)
    assert f"Job {job['job']} of " in done.stderr
    return job


def test_two_busy_threads(me):
    job = record(me, "threads", 1)
    assert job["cpu_seconds"] == pytest.approx(2, rel=0.02)
    assert job["threads_peak"] == 3
    assert job["cpu_avg_cores"] == pytest.approx(job["cpu_seconds"] / job["duration_seconds"], rel=0.02)
    assert job["cpu_avg_cores"] <= job["cpu_peak_cores"] <= 2.2
    assert job["hosts"] == [socket.gethostname()]


@pytest.mark.parametrize("steps", [("hold", 500, "sleep", 0.4), ("spike", 500)], ids=["held", "between samples"])
def test_an_allocation_of_500_mb(me, steps):
    job = record(me, *steps, options=("--interval", "100ms" if steps[0] == "hold" else "1h"))
    assert job["memory_peak_bytes"] == pytest.approx(me.kernel_account()["peak_bytes"], rel=0.05)
    assert job["memory_peak_bytes"] == pytest.approx(500e6, rel=0.05)


def test_the_memory_of_processes_adds_up(me):
    both = "workload hold 200 touch a await b sleep 1 & workload hold 300 touch b await a sleep 1; wait"
    assert record(me, "shell", both, options=OFTEN)["memory_peak_bytes"] == pytest.approx(500e6, rel=0.05)


@pytest.mark.parametrize("steps", [
    ("hold", 300, "workers", 6, "sleep", 1),
    ("hold", 300, "vfork", 1),
    ("share", 300, "workers", 4, "sleep", 1),
    ("workers", 3, "share", 100, "touch", "full", "sleep", 1.5),
], ids=["forked workers", "vfork", "one shared segment", "a segment each"])
def test_memory_that_processes_share_counts_once(me, steps):
    assert record(me, *steps, options=OFTEN)["memory_peak_bytes"] == pytest.approx(300e6, rel=0.05)


def test_workers_that_end_during_a_survey_are_not_counted_twice(me):
    (me.home / "ending.py").write_text(ENDING_WORKERS)
    me.jobsight("run", "--interval", "10ms", "--", "python3", "-S", "ending.py")
    assert 300e6 < me.ask("job")["memory_peak_bytes"] < 330e6


def test_memory_after_the_first_thread_has_left(me):
    job = record(me, "leave", 300, options=OFTEN)
    assert max(row["res"] or 0 for row in me.ask("profile", "-j", job["job"])) * 2**30 == pytest.approx(300e6, rel=0.05)


def test_a_loop_of_2000_tiny_commands(me):
    job = record(me, "shell", TINY_COMMANDS)
    assert job["commands"][0]["name"] == "sh"
    assert job["cpu_peak_cores"] < 1.5


def test_a_daemonising_child(me):
    job = record(me, "daemon", "log", "name", "daemon", "burn", 1)
    assert job["commands"][0]["name"] == "daemon"
    assert job["cpu_seconds"] == pytest.approx(1, rel=0.02)


def test_an_orphan_that_only_the_recorder_can_wait_for(me):
    script = "workload daemon log name orphan burn 1 touch burnt; workload await burnt sleep 0.2"
    me.jobsight("run", "--", "sh", "-c", script)
    commands = {command["name"]: command for command in me.ask("job")["commands"]}
    assert commands["orphan"]["cpu_seconds"] == pytest.approx(1, rel=0.02)


def test_a_daemon_that_outlives_the_command_is_followed_without_holding_it_up(me):
    done = me.jobsight("run", "--", "workload", "daemon", "log", "await", "go", "burn", 1)
    assert "Recording goes on" in done.stderr
    assert me.ask("job")["state"] == "running"
    (me.home / "go").touch()
    wait_until(lambda: me.ask("job")["state"] == "ended" and all(f.suffix == ".blocks" for f in me.inbox_files()))
    assert me.ask("job")["cpu_seconds"] == pytest.approx(1, rel=0.03)


def test_a_name_with_parentheses_a_newline_and_broken_utf8(me):
    job = record(me, "name", ODD_NAME, "burn", 1)
    assert job["commands"][0]["name"] == ODD_NAME.decode(errors="replace")
    assert job["commands"][0]["cpu_seconds"] == pytest.approx(1, rel=0.1)
    for words in (["job"], ["jobs"], ["jobs", "--fmt", "csv"], ["profile", "-j", job["job"]]):
        assert r"a) R (b\x0a\x1b[\xff\xc3" in me.jobsight(*words).stdout


def test_a_child_that_is_waited_for_is_no_spike(me):
    job = record(me, "shell", "workload burn 0.8; sleep 0.3; workload burn 0.8; sleep 0.3")
    assert job["cpu_peak_cores"] < 1.15
    assert max(row["cpu"] for row in me.ask("profile", "-j", job["job"])) < 150


def test_a_command_too_short_to_be_sampled(me):
    me.jobsight("run", "--interval", "1h", "--", "workload", "burn", 0.2)
    job = me.ask("job")
    assert job["cpu_seconds"] == pytest.approx(0.2, abs=0.01)
    assert job["duration_seconds"] >= 0.2
    assert [command["name"] for command in job["commands"]] == ["workload"]


def test_writes_count_once(me):
    job = record(me, "shell", "workload write a sleep 0.3; workload write b; sleep 0.3")
    assert job["disk_written_bytes"] == pytest.approx(me.kernel_account()["written_bytes"], rel=0.02, abs=16384)


def test_sampling_backs_off(me):
    me.jobsight("run", "--", "sleep", "5")
    times = sorted({row["time"] for row in me.records(PROCESS_SAMPLE)})
    early = sum(time < times[0] + 2000 for time in times)
    late = sum(time > times[-1] - 1500 for time in times)
    assert early > late and late <= 5


def test_it_works_without_privilege(guest):
    job = record(guest, "threads", 0.5)
    assert job["user"] == f"_user_{guest.uid}"
    assert guest.store.stat().st_uid == guest.uid


def test_runs_on_several_nodes_of_a_batch_job_become_one(me):
    if os.getuid() != 0:
        pytest.skip("needs root, to give each run a host name of its own")
    script = "echo $0 >/proc/sys/kernel/hostname && exec jobsight run -- workload hold 100 touch $0$1 burn 0.5 await go"
    names = ["n1", "n2.example", "n2"]
    runs = [me.start("unshare", "--uts", "sh", "-c", script, name, i, env={"SLURM_JOB_ID": "777"})
            for i, name in enumerate(names)]
    wait_until(lambda: all((me.home / f"{name}{i}").exists() for i, name in enumerate(names)))
    wait_until(lambda: (me.ask("jobs") or [{}])[0].get("res-peak", 0) * 2**30 > 290e6)
    (me.home / "go").touch()
    assert [run.wait(timeout=60) for run in runs] == [0, 0, 0]

    assert [row["job"] for row in me.ask("jobs")] == [777]
    job = me.ask("job", 777)
    assert job["hosts"] == ["n1", "n2.example"]
    assert job["cpu_seconds"] == pytest.approx(sum(command["cpu_seconds"] for command in job["commands"]), abs=0.01)
    assert 1.5 <= job["cpu_seconds"] and job["commands"][0]["processes"] == 3
    assert job["memory_peak_bytes"] == pytest.approx(300e6, rel=0.05)


def test_the_commands_have_all_of_two_runs_that_end_close_together(me):
    for job in range(1, 5):
        runs = [me.start("jobsight", "run", "--interval", "1s", "--", "workload", "burn", seconds,
                         env={"SLURM_JOB_ID": str(job)}) for seconds in (0.3, 0.33)]
        assert [run.wait(timeout=60) for run in runs] == [0, 0]
        report = me.ask("job", job)
        assert report["cpu_seconds"] == pytest.approx(sum(row["cpu_seconds"] for row in report["commands"]), abs=0.01)


@pytest.mark.parametrize("pace", [(), ("--interval", "450ms")], ids=["often", "seldom"])
@pytest.mark.parametrize("batch", [{}, {"SLURM_JOB_ID": "777"}], ids=["no queue", "batch"])
def test_a_run_inside_a_run_counts_once(me, batch, pace):
    me.jobsight("run", *pace, "--", "workload", "account", "account", "shell",
                "jobsight run -- workload burn 1; workload burn 0.5", env=batch)
    jobs = me.ask("jobs")
    assert len(jobs) == (1 if batch else 2)
    assert 1.45 <= sum(job["cputime"] for job in jobs) <= me.kernel_account()["cpu_seconds"] * 1.02


def test_what_follows_an_inner_run_between_two_samples_is_kept(me):
    outer = me.start("jobsight", "run", "--", "workload", "account", "account", "shell",
                     "jobsight run -- workload burn 1 touch burnt await go; workload burn 0.5",
                     env={"SLURM_JOB_ID": "777"})
    wait_until((me.home / "burnt").exists)
    now = time.time() * 1000
    wait_until(lambda: len({row["RECORDED_BY"] for row in me.records(PROCESS_SAMPLE) if row["time"] > now}) == 2)
    [inner_front] = {int(row["RUN_CALLERS"].split()[0]) for row in me.records(PROCESS_SAMPLE)} - {outer.pid}
    assert inner_front in {row["PID"] for row in me.records(PROCESS_SAMPLE) if row["COMMAND"] == "jobsight"}
    recorder = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    os.kill(recorder, signal.SIGSTOP)
    (me.home / "go").touch()
    wait_until((me.home / "account").exists)
    os.kill(recorder, signal.SIGCONT)
    outer.wait(timeout=60)
    assert 1.45 <= me.ask("job", 777)["cpu_seconds"] <= me.kernel_account()["cpu_seconds"] * 1.02
