"""What hangs, steps or is reused delays no sample and gives no wrong rate."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import NODE_SAMPLE, PROCESS_SAMPLE, Agent, wait_until


def children_of(agent):
    pid = agent.process.pid
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_a_name_lookup_that_hangs_is_tried_again(watched):
    hang = watched.root.home / "hang"
    watched.root.home.chmod(0o755)
    hang.touch()
    for uid in range(5):
        watched.start("workload", "pulse", 0, uid=watched.guest.uid + 70000 + uid)
    agent = watched.agent(env=watched.root.pretend(names=hang))
    agent.await_samples(10)
    assert len({row["USER"] for row in watched.root.records(PROCESS_SAMPLE)}) == 5
    # The readers of binaries go when they are idle.
    wait_until(lambda: len(children_of(agent)) == 3)
    hang.unlink()
    wait_until(lambda: len({row["UID"] for row in watched.root.records(PROCESS_SAMPLE) if row["USER"] == "found"}) == 5)
    agent.stop()


def test_a_read_that_hangs_is_given_up_and_counted(watched):
    agent = watched.agent(env=watched.root.pretend(hung_file="cmdline"))
    for _ in range(10):
        watched.start("sh", "-c", "workload pulse 0; true")
    agent.await_samples(10)
    wait_until(lambda: len(children_of(agent)) <= 3)
    agent.stop()
    assert watched.root.ask("agents")[0]["unanswered"] >= 10 and len(watched.runs("--running")) == 20


def test_a_process_that_is_stuck_on_a_file_system(watched):
    watched.root.configure("[agent]\nmin-uid = 0\n[processes]\nmetrics = all\n[files]\nrecord = yes\n")
    agent = watched.agent()
    script = shutil.copy(Path(__file__).with_name("hung_file_system.py"), watched.home)
    stuck = watched.start("unshare", "--mount", sys.executable, script, uid=0)
    if stuck.stdout.readline() != "stuck\n":
        pytest.skip("needs FUSE")
    agent.await_samples(20)
    agent.stop()
    watched.agent().stop()
    assert stuck.pid in {run["pid"] for run in watched.runs("--running")}


def test_a_metrics_command_that_hangs_is_killed(guest):
    guest.configure("[agent]\nmetrics-command = sleep 1000 & sleep 1000\n")
    agent = Agent(guest, "50ms")
    agent.await_samples(20)
    assert len(children_of(agent)) <= 5
    agent.stop(says="took more than an interval")
    assert not {"sh", "sleep"} & {row["COMMAND"] for row in guest.records(PROCESS_SAMPLE)}


def test_a_store_that_hangs_costs_no_sample(guest):
    agent = Agent(guest, "50ms", env=guest.fault("hang", 40))
    wait_until(guest.was_struck)
    guest.run("workload", "name", "meanwhile", "sleep", 1)
    (guest.home / "struck").unlink()
    wait_until(lambda: any(row["COMMAND"] == "meanwhile" for row in guest.records(PROCESS_SAMPLE)))
    agent.process.terminate()
    assert agent.process.wait(timeout=60) == 0


@pytest.mark.parametrize("seconds", [3000, -3000, -1])
def test_a_step_of_the_clock_gives_no_wrong_rate(watched, seconds):
    clock = watched.root.home / "clock"
    (watched.root.home / "step").write_text(str(seconds - 4000))
    clock.write_text("-4000")
    busy = watched.start("workload", "threads", 1000)

    def await_samples():
        count = len(watched.root.records(NODE_SAMPLE))
        wait_until(lambda: len(watched.root.records(NODE_SAMPLE)) >= count + 8)

    agent = watched.agent("200ms", env=watched.root.pretend(clock=clock))
    await_samples()
    (watched.root.home / "step").rename(clock)
    await_samples()
    busy.kill()
    busy.wait()
    agent.stop()
    job = watched.job(busy.pid)
    assert job["cpu_peak_cores"] < 2.2 and job["cpu_avg_cores"] > 0.2
    assert job["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), rel=0.02)
    assert max(row["cpu"] for row in watched.root.ask("load", "--none")) < 250
    [run] = watched.runs()
    assert run["state"] == "killed" and run["duration"] < 100


def test_a_pid_that_is_reused_at_once_is_another_process(watched):
    last_pid = Path("/proc/sys/kernel/ns_last_pid")
    if not os.access(last_pid, os.W_OK):
        pytest.skip("needs ns_last_pid")
    # In a namespace of its own, the test can choose pids.
    script = """
        jobsight-agent --user $0 --interval 100ms --cgroup $1 & agent=$!
        as_guest="setpriv --reuid $0 workload"
        for seconds in 0.6 0.2; do
            echo 499 >/proc/sys/kernel/ns_last_pid
            $as_guest burn $seconds sleep 1
        done
        kill $agent; wait $agent
    """
    watched.root.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, watched.guest.uid,
                     watched.cgroup, **watched.entry(uid=0))
    jobs = watched.root.ask("jobs", "-u", "-")
    assert [(job["job"], job["cputime"]) for job in jobs] == [(500, pytest.approx(s, abs=0.05)) for s in (0.6, 0.2)]


def test_a_command_that_was_seen_before_its_recorder_was_named_joins_the_run(guest):
    agent = Agent(guest, "50ms")
    recorder = guest.start("sh", "-c", "workload name command await go & workload await next; "
                                       "printf job-rec-$! > /proc/$$/comm; wait")

    def runs():
        return {row.get("RUN_ROOT") == row["PID"] for row in guest.records(PROCESS_SAMPLE)
                if row["COMMAND"] == "command"}

    wait_until(runs)
    (guest.home / "next").touch()
    wait_until(lambda: runs() == {False, True})
    (guest.home / "go").touch()
    recorder.wait(timeout=60)
    agent.stop()
