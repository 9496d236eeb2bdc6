"""The agent on real processes, always confined to a test user."""

import os
import resource

import pytest

from harness import CORE_SAMPLE, NODE_INFO, NODE_SAMPLE, PROCESS_SAMPLE, Agent, wait_until
from terminal import interactive_shell


def jobs_of(account):
    """The test's jobs, without the agent's own."""
    return [job for job in account.ask("jobs") if "jobsight-agent" not in job["cmd"].split(",")]


def watch(account, *command):
    """Runs a command that touches "done" and awaits "go", and returns its job's report."""
    agent = Agent(account)
    process = account.start(*command)
    wait_until((account.home / "done").exists)
    agent.await_samples()
    (account.home / "go").touch()
    assert process.wait(timeout=60) == 0
    agent.await_samples(1)
    agent.stop()
    return account.ask("job", process.pid)


@pytest.mark.parametrize("steps", [
    ("threads", 1),
    ("shell", "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done; workload burn 1"),
    ("shell", "workload burn 0.7; sleep 0.3; workload burn 0.7"),
    ("name", b"a) R (b\n\xff\xc3", "burn", 1),
], ids=["two threads", "tiny commands", "children that are waited for", "odd name"])
def test_cpu_time_is_the_kernels(guest, steps):
    job = watch(guest, "workload", "account", "account", *steps, "touch", "done", "await", "go")
    assert job["cpu_seconds"] == pytest.approx(guest.kernel_account()["cpu_seconds"], rel=0.02, abs=0.03)
    assert job["cpu_peak_cores"] < (2.2 if steps[0] == "threads" else 1.5)
    assert (job["state"], job["sources"]) == ("ended", ["agent"])


@pytest.mark.parametrize("step", ["hold", "spike"])
def test_peak_memory(guest, step):
    job = watch(guest, "workload", step, 500, "touch", "done", "await", "go")
    assert job["memory_peak_bytes"] == pytest.approx(500e6, rel=0.05)


def test_a_daemon_stays_in_its_job(guest):
    job = watch(guest, "workload", "account", "account", "daemon", "log", "burn", 1, "touch", "done", "await", "go")
    assert job["cpu_seconds"] == pytest.approx(1, abs=0.05)


def test_an_orphan_keeps_its_job(guest):
    agent = Agent(guest)
    parent = guest.start("sh", "-c", "setsid workload name orphan await go >/dev/null 2>&1 & workload await leave")
    wait_until(lambda: any(row["COMMAND"] == "orphan" for row in guest.records(PROCESS_SAMPLE)))
    (guest.home / "leave").touch()
    parent.wait(timeout=60)
    agent.await_samples()
    agent.stop()
    (guest.home / "go").touch()
    rows = [row for row in guest.records(PROCESS_SAMPLE) if row["COMMAND"] == "orphan"]
    assert rows[-1]["PARENT_PID"] != parent.pid
    assert {row["JOB"] for row in rows} == {parent.pid}


def test_each_command_at_an_interactive_shell_is_a_job(guest):
    (guest.home / "script").write_text("workload name first await go &\nworkload name second await go\nwait\n")
    agent = Agent(guest)
    shell = interactive_shell(guest)
    shell.type("workload name alone burn 0.5 await go &\n"
               "workload name left await go | workload name right await go &\n"
               "bash script &\n")
    names = {"alone", "left", "right", "first", "second"}
    wait_until(lambda: names <= {row["COMMAND"] for row in guest.records(PROCESS_SAMPLE)})
    (guest.home / "go").touch()
    shell.type("wait; echo al''l-done\n")
    shell.read_until("all-done")
    agent.await_samples()
    agent.stop()
    shell.type("exit\n")
    shell.close()

    pids = {row["COMMAND"]: row["PID"] for row in guest.records(PROCESS_SAMPLE)}
    jobs = {",".join(sorted(set(job["cmd"].split(",")) & names)): job["job"] for job in jobs_of(guest)}
    jobs.pop("", None)
    assert jobs.keys() == {"alone", "left,right", "first,second"}
    assert (jobs["alone"], jobs["left,right"]) == (pids["alone"], pids["left"])
    assert guest.ask("job", shell.process.pid)["cpu_seconds"] < 0.25


@pytest.mark.parametrize("interval, batch", [("100ms", {}), ("100ms", {"SLURM_JOB_ID": "777"}), ("1h", {})],
                         ids=["no queue", "a job that only the run knows", "between two samples"])
def test_a_job_that_both_saw_counts_once(guest, interval, batch):
    script = guest.start("sh", "-c", "workload await begin; jobsight run -- workload hold 200 burn 1.5 2>report; "
                                     "workload touch done await go", env=batch)
    agent = Agent(guest, "100ms")
    if interval == "1h":
        agent.stop()
        agent = Agent(guest, interval)
    (guest.home / "begin").touch()
    wait_until((guest.home / "done").exists)
    agent.stop()
    (guest.home / "go").touch()
    script.wait(timeout=60)

    for _ in ("inbox", "database"):
        jobs = jobs_of(guest)
        [run] = [job for job in jobs if job["cputime"] > 1]
        assert guest.ask("job", run["job"])["sources"] == ["run"]
        assert run["res-peak"] * 2**30 == pytest.approx(200e6, rel=0.05)
        assert sum(job["cputime"] for job in jobs) - run["cputime"] < 0.5
        assert max(row["res"] or 0 for row in guest.ask("load", "--none", "-j", f"{run['job']},{script.pid}")) < 0.3
        guest.jobsight("compact")


def test_a_recorders_fork_is_no_run_of_its_own(guest):
    (guest.home / "job-rec-4242").symlink_to("/bin/sh")
    guest.start("./job-rec-4242", "-c", "sleep 0.7; (workload touch forked await never; :); :")
    wait_until((guest.home / "forked").exists)
    guest.run("jobsight-agent", "--once", "--user", guest.uid)
    assert len(guest.ask("jobs", "-j", 4242)) == 1


def test_a_run_under_a_wrapper_that_was_never_sampled_counts_once(guest):
    script = guest.start("sh", "-c", "workload await begin; timeout 60 jobsight run -- workload burn 1.5 2>report; "
                                     "workload touch done await go")
    agent = Agent(guest, "1h")
    (guest.home / "begin").touch()
    wait_until((guest.home / "done").exists)
    agent.stop()
    (guest.home / "go").touch()
    script.wait(timeout=60)
    assert sum(job["cputime"] for job in jobs_of(guest)) == pytest.approx(1.5, abs=0.4)


def test_children_that_end_between_two_single_samples_count_once(guest):
    process = guest.start("sh", "-c", "workload burn 0.6 touch first await next; workload burn 0.6; "
                                      "workload touch done await go")
    wait_until((guest.home / "first").exists)
    guest.run("jobsight-agent", "--user", guest.uid, "--once")
    (guest.home / "next").touch()
    wait_until((guest.home / "done").exists)
    guest.run("jobsight-agent", "--user", guest.uid, "--once")
    assert guest.ask("job", process.pid)["cpu_seconds"] == pytest.approx(1.2, abs=0.08)


def test_the_latest_load_is_the_agents_although_a_run_is_newer(guest):
    guest.start("workload", "hold", 300, "touch", "done", "await", "go")
    wait_until((guest.home / "done").exists)
    agent = Agent(guest, "1h")
    guest.jobsight("run", "--", "sleep", "0.3")
    [row] = guest.ask("load", "--last")
    agent.stop()
    assert row["res"] * 2**30 == pytest.approx(300e6, rel=0.1)


def test_root_leaves_a_users_store_usable(guest, me):
    guest.jobsight("run", "true")
    me.run("jobsight-agent", "--user", guest.uid, "--once", "--store", guest.store)
    me.jobsight("compact", "--store", guest.store)
    me.run("jobsight-agent", "--user", guest.uid, "--once", "--store", guest.store)
    assert {path.stat().st_uid for path in guest.store.rglob("*")} == {guest.uid}
    assert guest.jobsight("compact").stderr == "" and len(guest.ask("jobs")) == 1


def test_a_job_that_was_running_before_the_agent(guest):
    process = guest.start("workload", "shell", "workload burn 0.5", "burn", 0.5, "touch", "done", "await", "go")
    wait_until((guest.home / "done").exists)
    for _ in range(3):
        guest.run("jobsight-agent", "--user", guest.uid, "--once")
    job = guest.ask("job", process.pid)
    assert job["cpu_seconds"] == pytest.approx(1, abs=0.06)
    assert job["duration_seconds"] >= 1 and job["state"] == "running"


def test_only_the_named_user_is_watched(guest, me):
    guest.start("workload", "name", "watched", "touch", "done", "await", "go")
    wait_until((guest.home / "done").exists)
    me.run("jobsight-agent", "--user", guest.uid, "--once")
    [row] = me.records(PROCESS_SAMPLE)
    assert (row["COMMAND"], row["UID"], row["THREADS"]) == ("watched", guest.uid, 1)
    assert chr(row["STATE"]) in "SR" and row["VIRTUAL_KIB"] > 0 and row["RESIDENT_KIB"] > 0 and "READ_BYTES" in row


def test_an_idle_node_leaves_a_heartbeat(guest, me):
    me.run("jobsight-agent", "--user", guest.uid, "--once")
    [info], [sample] = me.records(NODE_INFO), me.records(NODE_SAMPLE)
    assert info["CORES"] == os.sysconf("SC_NPROCESSORS_ONLN") == len(me.records(CORE_SAMPLE))
    assert 0 < sample["USED_MEMORY_KIB"] < info["MEMORY_KIB"] and "LOAD1_MICRO" in sample
    assert [row["cpu"] for row in me.ask("load", "--last")] == [0]
    assert me.ask("jobs", "-u", "-") == []


def test_sigterm_seals_the_file_and_the_default_interval_is_30_seconds(guest):
    agent = guest.start("jobsight-agent", "--user", guest.uid)
    wait_until(lambda: guest.records(NODE_SAMPLE))
    assert [path.suffix for path in guest.inbox_files()] == [".open"]
    agent.terminate()
    assert agent.wait(timeout=20) == 0
    assert [path.suffix for path in guest.inbox_files()] == [".blocks"]
    assert guest.records(NODE_SAMPLE)[0]["INTERVAL_MS"] == 30000


def test_it_goes_on_when_writing_fails(guest):
    agent = guest.start("jobsight-agent", "--user", guest.uid, "--interval", "20ms",
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
    assert "File too large" in agent.stderr.readline()
    assert "writing again, after losing 0 blocks" in agent.stderr.readline()
    agent.terminate()
    assert agent.wait(timeout=20) == 0
    guest.jobsight("check")
    assert len(guest.inbox_files()) > 1
    assert guest.ask("agents")[0]["dropped"] == 0


def test_what_ran_while_the_store_refused_is_written_later(guest):
    agent = guest.start("jobsight-agent", "--user", guest.uid, "--interval", "20ms")
    wait_until(lambda: guest.records(NODE_SAMPLE))
    guest.store.chmod(0o500)
    (guest.store / "inbox").rename(guest.home / "aside")
    assert "inbox" in agent.stderr.readline()
    guest.run("workload", "name", "meanwhile", "sleep", 1)
    guest.store.chmod(0o700)
    assert "writing again" in agent.stderr.readline()
    agent.terminate()
    assert agent.wait(timeout=20) == 0
    assert "meanwhile" in {row["COMMAND"] for row in guest.records(PROCESS_SAMPLE)}
