"""The agent with privilege: every process is recorded, and jobs' totals are whole."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import PROCESS_SAMPLE, RUN, wait_until

TRUE, FALSE, SHELL = (os.path.realpath(path) for path in ("/bin/true", "/bin/false", "/bin/sh"))


@pytest.fixture(params=["this kernel", "taskstats 9"])
def kernel(request, me):
    """The agent's environment. RHEL 8 and 9 send exit records that name no process."""
    return me.pretend(taskstats=9) if request.param == "taskstats 9" else None


def test_a_storm_on_busy_cpus_is_recorded_whole(watched, kernel):
    agent = watched.agent("1s", env=kernel)
    root = watched.run("workload", "workers", 2 * os.cpu_count(), "storm", 2000 // os.cpu_count())
    agent.stop()
    truth = {int(pid): (int(log.suffix[1:]), int(status), FALSE if int(status) else TRUE)
             for log in watched.home.glob("storm.*") for pid, status in map(str.split, log.read_text().splitlines())}
    runs = watched.runs()
    assert len(truth) > 3000 and len(runs) == len(truth) + 2 * os.cpu_count() + 1
    assert {run["pid"]: (run["ppid"], run["status"], run["exe"]) for run in runs if run["pid"] in truth} == truth
    assert {(run["uid"], run["gid"], run["job"]) for run in runs} == {(watched.guest.uid, watched.guest.uid, root)}
    job = watched.job(root)
    assert sum(command["processes"] for command in job["commands"]) == len(runs)
    assert (job["event_sources"], job["lost_events"], job["state"]) == (["perf", "taskstats"], 0, "ended")


def test_a_record_says_what_ran_and_how_it_ended(watched, kernel):
    (watched.home / "script").write_text("#!/bin/sh\nexit 4\n")
    (watched.home / "script").chmod(0o755)
    agent = watched.agent("1h", env=kernel)
    root = watched.run("sh", "-c", "workload name big hold 200 write file burn 0.3 exit 3; ./script; "
                                   "workload name pair threads 0.2; env env workload exec true; "
                                   "workload thread-exec false; workload name left leave 50; "
                                   "timeout -s KILL 0.2 workload name victim pulse 0; exit 7")
    agent.stop()
    runs = {run["cmd"]: run for run in watched.runs()}
    big = runs["big"]
    assert (big["exe"], big["ppid"], big["status"], big["state"]) == (
        str(watched.guest.programs / "workload"), root, 3, "failed")
    assert big["res-peak"] * 1024 == pytest.approx(220e6, rel=0.05)
    assert 0.29 <= big["cputime"] <= big["duration"] + 0.01
    assert big["written"] == pytest.approx(20e6, rel=0.02) or big["written"] == 0  # as on tmpfs
    assert (runs["script"]["exe"], runs["script"]["status"]) == (SHELL, 4)
    assert runs["pair"]["cputime"] == pytest.approx(0.4, abs=0.03)
    assert (runs["true"]["exe"], runs["true"]["status"]) == (TRUE, 0) and "env" not in runs
    assert (runs["false"]["exe"], runs["false"]["status"]) == (FALSE, 1)
    assert runs["left"]["duration"] >= 1 and runs["left"]["status"] == 0
    assert (runs["victim"]["signal"], runs["victim"]["state"]) == (signal.SIGKILL, "killed")

    job = watched.job(root)
    assert (job["exit_status"], job["samples"], job["state"]) == (7, 1, "ended")
    assert job["duration_seconds"] == pytest.approx(runs["sh"]["duration"], abs=0.02)
    assert job["memory_peak_bytes"] == pytest.approx(220e6, rel=0.05)


def test_a_job_ends_when_it_ends_and_not_at_the_next_sample(watched):
    agent = watched.agent("1h")
    pid = watched.run("workload", "burn", 0.6)
    watched.run("sleep", 1)
    agent.stop()
    for _ in ("inbox", "summaries"):
        [job] = watched.root.ask("jobs", "-u", "-", "-j", pid)
        [run] = watched.runs("-j", pid)
        assert job["duration"] == pytest.approx(run["duration"], abs=0.02)
        assert job["cpu-avg"] == pytest.approx(100 * run["cputime"] / run["duration"], rel=0.05)
        watched.root.jobsight("compact")


@pytest.mark.parametrize("interval", ["100ms", "1h"])
@pytest.mark.parametrize("orphaned", [False, True], ids=["waited for", "orphaned"])
def test_a_parallel_build_is_within_2_percent_of_its_cgroup(watched, interval, orphaned):
    body = "".join(f"int f{i}(int x) {{ for (int i = 0; i < x; i++) x += x % (i + {i + 1}); return x; }}\n"
                   for i in range(150))
    for number in range(12):
        (watched.home / f"part{number}.c").write_text(body)
    (watched.home / "Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n\ttouch done\n")
    agent = watched.agent(interval)
    watched.run("sh", "-c", "setsid make -sj4 &" if orphaned else "make -sj4", below="slurm/uid_1/job_42/step_0")
    wait_until(lambda: "populated 0" in (watched.cgroup / "cgroup.events").read_text())
    agent.stop()
    job = watched.job(42)
    assert job["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), rel=0.02)
    assert job["cgroup"]["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.01)
    assert (job["commands"][0]["name"], job["commands"][0]["processes"]) == ("cc1", 12)
    assert job["cpu_peak_cores"] < os.cpu_count() * 1.2


def test_what_records_do_not_explain_is_unattributed(watched):
    """Root's processes in a job are not recorded, but its cgroup counts them."""
    agent = watched.agent()
    job = watched.start("workload", "burn", 0.3, "touch", "done", "await", "go", below="slurm/uid_1/job_7")
    watched.run("workload", "name", "stepd", "burn", 0.5, below="slurm/uid_1/job_7", uid=0)
    watched.await_file("done")
    agent.await_samples(3)
    watched.release()
    job.wait(timeout=60)
    agent.stop()
    report = watched.job(7)
    assert report["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), rel=0.02)
    assert report["unattributed_cpu_seconds"] >= 0.5
    assert [command["name"] for command in report["commands"]] == ["(unattributed)", "workload"]
    assert "of the CPU time is unattributed" in watched.root.jobsight("job", 7).stdout
    assert [row["cmd"] for row in watched.root.ask("jobs", "-u", "-")] == ["workload"]


def test_a_shell_that_waits_for_a_job_tells_its_whole_cost(watched):
    """Exit records leave out the time that it takes to tear a process down, which is much of a tiny one's."""
    agent = watched.agent("1h")
    shell = watched.guest.start("bash", "--norc", "-i", stdin=subprocess.PIPE, **watched.entry())
    shell.stdin.write("workload await begin; workload account account storm 1500; workload touch done\n")
    shell.stdin.flush()
    wait_until(lambda: len((watched.cgroup / "cgroup.procs").read_text().split()) == 2)
    agent.stop()
    agent = watched.agent("1h")
    watched.release("begin")
    watched.await_file("done")
    agent.stop()
    shell.communicate(timeout=60)
    [job] = {run["job"] for run in watched.runs("--program", "true")}
    assert watched.job(job)["cpu_seconds"] == pytest.approx(watched.guest.kernel_account()["cpu_seconds"], abs=0.04)


def test_a_zombie_is_seen_and_counted_once(watched, kernel):
    agent = watched.agent(env=kernel)
    parent = watched.start("workload", "zombie", 0.5, "touch", "done", "await", "go", "reap", 1, "touch", "reaped",
                           "await", "leave")
    watched.await_file("done")
    agent.await_samples(5)
    watched.release()
    watched.await_file("reaped")
    agent.await_samples(3)
    watched.release("leave")
    parent.wait(timeout=60)
    agent.stop()
    assert [run["cmd"] for run in watched.runs()] == ["workload", "undead"]
    assert watched.job(parent.pid)["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.05)
    assert [job["job"] for job in watched.root.ask("jobs", "-u", "-", "--zombie")] == [parent.pid]


@pytest.mark.parametrize("crash", [False, True], ids=["stopped", "killed"])
def test_after_a_restart_processes_and_jobs_keep_their_identities(watched, crash):
    agent = watched.agent()
    root = watched.run("sh", "-c", "workload daemon log name stays shell 'workload name goes burn 0.4 touch a await b' "
                                   "burn 0.4 touch c await d")
    watched.await_file("a")
    agent.await_samples()
    if crash:
        agent.process.kill()
        agent.process.wait()
    else:
        agent.stop()
    watched.release("b")
    watched.await_file("c")
    agent = watched.agent()
    watched.release("d")
    wait_until(lambda: "populated 0" in (watched.cgroup / "cgroup.events").read_text())
    agent.stop()
    runs = watched.runs()
    assert len({run["pid"] for run in runs}) == len(runs) and {run["job"] for run in runs} == {root}
    assert {run["cmd"]: run["state"] for run in runs if run["cmd"] in ("stays", "goes")}["goes"] == "ended"
    assert [run["state"] for run in runs if run["cmd"] == "stays"] == ["ok"]
    assert watched.job(root)["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.06)
    assert len(watched.root.ask("agents")) == 2


def test_events_that_the_kernel_drops_are_counted(watched):
    agent = watched.agent()
    agent.process.send_signal(signal.SIGSTOP)
    stormy = watched.start("workload", "storm", 600 * os.cpu_count() + 600, "touch", "done", "await", "go")
    watched.await_file("done")
    agent.process.send_signal(signal.SIGCONT)
    agent.await_samples()
    # The kernel tells of a loss with the next event on that CPU.
    watched.run("workload", "workers", 4 * os.cpu_count(), "storm", 20)
    agent.await_samples()
    watched.release()
    stormy.wait(timeout=60)
    agent.stop()
    assert watched.root.ask("agents")[0]["lost"] > 0
    assert "process events were lost" in watched.root.jobsight("job", stormy.pid).stdout
    assert len(watched.runs("-j", stormy.pid)) == 600 * os.cpu_count() + 601


@pytest.mark.parametrize("dropped, sources", [("-net_admin", "perf"), ("-perfmon,-sys_admin", "taskstats"),
                                              ("-net_admin,-perfmon,-sys_admin", "none")])
def test_without_one_source_it_goes_on_with_the_rest(watched, dropped, sources):
    wrapper = ("setpriv", "--bounding-set", dropped)
    agent = watched.agent(wrapper=wrapper)
    root = watched.start("sh", "-c", "workload await begin; workload storm 20; workload burn 0.4; "
                                     "workload touch done await go")
    agent.await_samples()
    watched.release("begin")
    watched.await_file("done")
    agent.await_samples()
    watched.release()
    root.wait(timeout=60)
    agent.await_samples()
    agent.stop()
    assert watched.root.ask("agents")[0]["events"] == sources
    assert watched.job(root.pid)["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.06)
    if sources == "perf":
        assert [run["status"] for run in watched.runs("--program", FALSE)] == [None] * 10
    findings = watched.root.run(*wrapper, "jobsight-agent", "--check", "--cgroup", watched.cgroup).stdout
    assert ("CAP_NET_ADMIN" in findings, "CAP_PERFMON" in findings) == ("net_admin" in dropped, "perfmon" in dropped)


def test_threads_are_recorded_on_request(watched, kernel):
    watched.root.configure("[processes]\nthreads = yes\n")
    agent = watched.agent("1h", env=kernel)
    pid = watched.run("workload", "threads", 0.2)
    agent.stop()
    [process] = watched.runs()
    thread = watched.runs("--threads", "--tree")[1]
    assert (thread["pid"], thread["depth"], thread["job"]) == (pid, 1, pid) and thread["tid"] != pid
    assert (process["cputime"], thread["cputime"]) == (pytest.approx(0.4, abs=0.03), pytest.approx(0.2, abs=0.02))


def test_a_program_that_is_deleted_or_unreadable_keeps_its_path(watched):
    hidden = shutil.copy(watched.guest.programs / "workload", watched.home / "hidden")
    hidden.chmod(0o711)
    agent = watched.agent("1h")
    watched.run("sh", "-c", "./hidden burn 0.2 exit 5; cp /bin/true gone; ./gone; rm gone")
    agent.stop()
    runs = {run["cmd"]: run for run in watched.runs()}
    assert (runs["hidden"]["exe"], runs["hidden"]["status"]) == (str(hidden), 5)
    assert runs["gone"]["exe"] == str(watched.home / "gone")


def test_a_run_that_the_agent_also_heard_counts_once(watched):
    agent = watched.agent("1h")
    script = f"for i in 1 2 3; do jobsight run --store {watched.root.store} -- workload storm 100 burn 0.3; done"
    watched.run("sh", "-c", script, uid=0, below=f"docker/{'a' * 64}")
    agent.stop()
    assert len(watched.runs("--program", "true")) == 150
    assert {run["source"] for run in watched.runs("--program", "true")} == {"agent"}
    total = sum(job["cputime"] for job in watched.root.ask("jobs", "-u", "-"))
    # The cgroup also counts the recorders, which are in no job.
    assert 0.9 <= total <= watched.cpu_seconds() * 1.1


def test_run_hears_of_its_own_descendants_without_privilege(guest):
    guest.jobsight("run", "--interval", "1h", "--", "sh", "-c", "workload storm 300; exit 2", status=2)
    job = guest.ask("job")
    if not job["event_sources"]:
        pytest.skip("perf_event_paranoid forbids it")
    runs = guest.ask("runs", "--tree")
    assert [(run["cmd"], run["depth"], run["status"]) for run in runs[:2]] == [("sh", 0, 2), ("workload", 1, None)]
    assert sorted(run["exe"] for run in runs[2:]) == [FALSE] * 150 + [TRUE] * 150
    assert {(run["ppid"], run["job"], run["source"]) for run in runs[2:]} == {(runs[1]["pid"], job["job"], "run")}


def test_run_takes_no_rings_for_cpus_that_are_not_plugged_in(guest):
    guest.jobsight("run", "--", "true")
    usual = guest.ask("job")["event_sources"]
    if not usual:
        pytest.skip("perf_event_paranoid forbids it")
    guest.change_store()
    guest.jobsight("run", "--", "true", env=guest.pretend(cpu_slots=8192))
    assert guest.ask("job")["event_sources"] == usual


def test_without_events_run_still_lists_what_it_sampled(me):
    me.configure("[processes]\nevents = no\n")
    me.jobsight("run", "--interval", "50ms", "--", "sh", "-c", "workload name seen sleep 1; exit 2", status=2)
    assert me.ask("job")["event_sources"] == []
    assert [(run["cmd"], run["state"]) for run in me.ask("runs")] == [("sh", "failed"), ("seen", "ended")]


def test_only_the_named_users_are_recorded(watched):
    agent = watched.agent("1h", "--user", watched.guest.uid)
    watched.run("workload", "name", "other", "storm", 0, uid=0)
    watched.run("workload", "name", "named")
    agent.stop()
    records = watched.root.records(RUN) + watched.root.records(PROCESS_SAMPLE)
    assert {record["COMMAND"] for record in records} == {"named"}


@pytest.mark.parametrize("count, seconds", [(1, 0.8), (60, 0.01)], ids=["one", "many small ones"])
def test_wrappers_that_stay_zombies_count_once(watched, count, seconds):
    script = f"""if True:
        import os, subprocess
        children = [subprocess.Popen("workload burn {seconds}; true", shell=True) for _ in range({count})]
        for child in children:
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        os.system("workload touch done await go")
        for child in children:
            child.wait()
        os.system("workload touch reaped await leave")
    """
    agent = watched.agent()
    parent = watched.start("python3", "-c", script)
    for done, then in (("done", "go"), ("reaped", "leave")):
        watched.await_file(done)
        agent.await_samples(5)
        watched.release(then)
    parent.wait(timeout=60)
    agent.stop()
    assert watched.job(parent.pid)["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.06)


def test_runs_are_written_without_waiting_for_a_sample(watched):
    watched.agent("1h")
    watched.run("workload", "storm", 50)
    wait_until(lambda: len(watched.runs()) == 51)


def test_a_prolog_is_not_squeezed_into_its_jobs_time(watched):
    agent = watched.agent("1h")
    watched.run("workload", "burn", 0.5 + os.cpu_count(), below="slurm/uid_1/job_7", uid=0)
    watched.run("workload", "burn", 1, below="slurm/uid_1/job_7")
    agent.stop()
    job = watched.job(7)
    assert job["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), rel=0.02) and job["duration_seconds"] > 1.4


def test_a_process_that_enters_the_cgroup_and_is_a_zombie_when_it_is_heard_of(watched):
    agent = watched.agent("1h")
    agent.process.send_signal(signal.SIGSTOP)
    process = watched.start("workload", "name", "brief", "sleep", 0.05)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    agent.process.send_signal(signal.SIGCONT)
    agent.stop()
    assert [(run["cmd"], run["status"]) for run in watched.runs()] == [("brief", 0)]


def start_in_a_long_exec(watched, commands, *lacks):
    """The agent meets the commands before the kernel has set them up. They then get the files "whole" and "go"."""
    early = watched.root.home / "early"
    agent = watched.agent(env=watched.root.pretend(**{what: early for what in lacks}))
    shell = watched.start("bash", "-c", f"until [ -e start ]; do :; done; {commands} & : > started; wait")
    agent.await_samples()
    early.touch()
    watched.release("start")
    watched.await_file("started")
    agent.await_samples()
    early.unlink()
    for name in ("whole", "go"):
        agent.await_samples()
        watched.release(name)
    shell.wait(timeout=60)
    agent.stop()


# It stays busy, as a process does when its exec ends.
UNTIL_WHOLE = "until [ -e whole ]; do :; done"


def test_a_process_that_is_met_in_its_exec_has_its_own_variables_and_script(watched):
    watched.root.configure("[processes]\nsensitive-programs = patients*")
    for name in ("patients.sh", "imaged.sh"):
        (watched.home / name).write_text(UNTIL_WHOLE)
    start_in_a_long_exec(watched, "sh patients.sh & APPTAINER_CONTAINER=tools.sif sh imaged.sh", "no_code",
                         "no_words")
    assert [(run["script"], run["container"]) for run in watched.runs("--fmt", "all,software")
            if run["cmd"] == "sh"] == [(str(watched.home / "imaged.sh"), "tools.sif")]


@pytest.mark.parametrize("lacks", [["no_words"], ["no_words", "no_code"]], ids=["late", "early"])
def test_an_interactive_shell_that_is_met_in_its_exec_starts_jobs(watched, lacks):
    (watched.home / "typed").write_text(f"{UNTIL_WHOLE}\nworkload await go\n")
    start_in_a_long_exec(watched, "bash --norc -i < typed", *lacks)
    typed, = (run for run in watched.runs() if run["cmd"] == "workload")
    assert typed["job"] == typed["pid"]


def test_an_argument_of_what_a_shell_becomes_is_not_taken_for_its_script(watched):
    """Some of these execs fall between the agent's hearing of the shell and its reading of the arguments."""
    agent = watched.agent("1h")
    watched.run("bash", "-c", "for i in $(seq 300); do bash -c \"sleep 0.0$((i % 10))$((i % 7)); exec sleep 0.25\" & "
                              "done; wait")
    agent.stop()
    assert {row["name"] for row in watched.root.ask("software", "-u", "-")} <= {"bash", "seq", "sleep"}
