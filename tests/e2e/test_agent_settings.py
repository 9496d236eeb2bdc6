"""What a site can leave out, add up and add."""

import os
import shutil
import stat

import pytest

from harness import FILE, PROCESS_SAMPLE, RUN, Agent, wait_until

MIXED = "workload storm 200; workload name long sleep 1.2 burn 0.2; workload name brief burn 0.2"


def all_text(account):
    return "\n".join(map(str, account.records()))


@pytest.mark.parametrize("settings, own_records", [
    ("short-time = 1s", {"sh", "long"}),
    ("short-time = 1s\nshort-programs = /usr/bin/:/bin/", {"sh", "workload", "long", "brief"}),
    ("sum-programs = true, */fal*", {"sh", "workload", "long", "brief"}),
    ("sum-programs = workload", {"sh", "true", "false"}),
], ids=["by duration", "by duration and directory", "by name and path", "long ones too"])
def test_filtered_processes_are_added_up_so_totals_stay_whole(watched, settings, own_records):
    watched.root.configure(f"[processes]\n{settings}\n")
    agent = watched.agent("100ms" if "workload" in settings else "1h")
    watched.run("sh", "-c", MIXED, below="slurm/uid_1/job_3")
    agent.stop()
    runs = watched.runs()
    assert {run["cmd"] for run in runs if run["state"] != "sum"} - {"workload"} == own_records - {"workload"}
    assert "workload" in settings or "false (100 runs)" in watched.root.jobsight("runs", "-j", 3, "--failed").stdout
    assert (sum(run["count"] for run in runs), sum(run["failed"] for run in runs)) == (204, 100)
    assert watched.job(3)["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), rel=0.02, abs=0.03)


@pytest.mark.parametrize("events", ["yes", "no"])
def test_a_sensitive_program_and_its_children_leave_no_trace(watched, events):
    (watched.home / "secret-tool").symlink_to(watched.guest.programs / "workload")
    watched.root.configure(f"""
        [processes]
        events = {events}
        sensitive-programs = secret-*
        [arguments]
        record = yes
        [files]
        record = yes
    """)
    (watched.home / "script").write_text("./secret-tool open secret-file shell 'workload name secret-kid burn 0.5' "
                                         "burn 0.3\nworkload name after touch done await go\n")
    agent = watched.agent()
    root = watched.start("sh", "script")
    watched.await_file("done")
    agent.await_samples()
    agent.stop()
    assert "secret" not in all_text(watched.root) and "after" in all_text(watched.root)
    assert not any(b"secret" in path.read_bytes() for path in (watched.root.store / "state").iterdir())
    assert events == "no" or watched.job(root.pid)["cpu_seconds"] < 0.1


@pytest.fixture
def clinic(watched):
    """A directory of sensitive programs, which the settings name through a link."""
    (watched.home / "real").mkdir()
    (watched.home / "clinic").symlink_to("real")
    shutil.copy(watched.guest.programs / "workload", watched.home / "real/hidden-tool")
    for script in ("real/hidden.sh", "hidden-under-a-long-name.sh"):
        (watched.home / script).write_text("#!/bin/sh\nworkload name hidden-child await leave\ntrue\n")
        (watched.home / script).chmod(0o755)
    watched.root.configure(f"[processes]\nsensitive-programs = {watched.home}/clinic/, hidden-under-a-long-name.sh\n"
                           "[arguments]\nrecord = yes\n")
    return watched


def test_sensitive_scripts_zombies_and_wrappers_leave_no_name(clinic):
    (clinic.home / "parent.py").write_text("import subprocess, time\n"
                                           "child = subprocess.Popen(['clinic/hidden-tool', 'burn', '0.1'])\n"
                                           "time.sleep(1000)\n")
    agent = clinic.agent("20ms")
    for command in (["clinic/hidden.sh"], ["sh", "./real/../clinic/hidden.sh"], ["./hidden-under-a-long-name.sh"],
                    ["timeout", 100, "clinic/hidden-tool", "await", "hidden-file"], ["python3", "parent.py"],
                    ["sh", "-c", "true; clinic/hidden-tool await leave; true"]):
        clinic.start(*command)
    agent.await_samples(50)
    agent.stop()
    assert "hidden" not in all_text(clinic.root)
    assert {run["args"] for run in clinic.runs()} >= {"timeout 100 ***", "python3 parent.py", "sh -c ***"}


def test_a_sensitive_script_that_is_met_in_the_middle_of_its_exec(me, node):
    me.configure("[processes]\nsensitive-programs = /clinic/")
    node.process(300, "hidden.sh")
    node.write({"proc/300/cmdline": ""})
    (node.root / "proc/300/exe").symlink_to("/bin/sh")
    node.process(400, "plain")
    assert list(node.sample()) == [400]
    node.write({"proc/300/cmdline": "/bin/sh\0/clinic/hidden.sh\0"})
    node.process(301, "hidden-child", parent=300)
    assert list(node.sample()) == [400] and "hidden" not in all_text(me)


def test_a_sensitive_programs_orphan_stays_hidden_after_a_restart(clinic):
    agent = clinic.agent()
    clinic.run("clinic/hidden-tool", "shell", "workload name hidden-orphan pulse 0 >/dev/null 2>&1 &")
    agent.await_samples()
    agent.stop()
    clinic.agent().stop()
    assert "hidden" not in all_text(clinic.root)


def test_a_run_says_why_a_sensitive_command_has_no_report(me):
    me.configure("[processes]\nsensitive-programs = workload\n")
    assert "as sensitive" in me.jobsight("run", "workload", "sleep", 0.2).stderr
    assert "workload" not in all_text(me)


@pytest.mark.parametrize("settings", [
    "[processes]\nsensitive-users = {uid}", "[agent]\nexclude-users = {uid}", "[agent]\nmin-uid = {next_uid}"])
def test_filters_by_user_are_reloaded_on_sighup(watched, settings):
    watched.root.configure("")
    agent = watched.agent()
    watched.run("workload", "name", "early")
    agent.await_samples()
    watched.root.configure(settings.format(uid=watched.guest.uid, next_uid=watched.guest.uid + 1))
    assert "reloaded" in agent.reload()
    watched.run("workload", "name", "hidden", "sleep", 0.3, below="slurm/uid_1/job_3")
    watched.root.configure("[processes]\nshort-tiem = 1s\n")
    assert "did you mean 'short-time'?; the settings stay" in agent.reload()
    watched.run("workload", "name", "hidden")
    agent.await_samples()
    watched.root.configure("")
    agent.reload()
    watched.run("workload", "name", "late")
    agent.stop()
    assert [run["cmd"] for run in watched.runs()] == ["early", "late"]
    assert "hidden" not in all_text(watched.root) and "slurm" not in all_text(watched.root)


def test_ranks_are_rolled_up_with_their_least_and_most(watched):
    watched.root.configure("[agent]\nroll-up = 3\n")
    ranks = " ".join(f"workload name rank hold {20 * rank} touch full{rank} await begin burn 0.{rank} touch done{rank} "
                     "await go &" for rank in (1, 2, 3, 4))
    root = watched.start("sh", "-c", ranks + " wait")
    for rank in (1, 2, 3, 4):
        watched.await_file(f"full{rank}")
    watched.agent("1h").stop()
    watched.release("begin")
    for rank in (1, 2, 3, 4):
        watched.await_file(f"done{rank}")
    agent = watched.agent("1h")
    watched.release()
    root.wait(timeout=60)
    agent.stop()
    rows = watched.root.ask("parse", "--command", "rank", "--fmt", "pid,rolledup,cpu-min-ms,cpu-max-ms,res-min,res-max")
    busy = max(rows, key=lambda row: row["cpu-max-ms"] or 0)
    assert {row["pid"] for row in rows} == {0} and busy["rolledup"] == 3
    assert (busy["cpu-min-ms"], busy["cpu-max-ms"]) == (pytest.approx(100, abs=40), pytest.approx(400, abs=40))
    assert (busy["res-min"], busy["res-max"]) == (pytest.approx(21e3, rel=0.1), pytest.approx(80e3, rel=0.1))
    job = watched.job(root.pid)
    assert job["cpu_seconds"] == pytest.approx(watched.cpu_seconds(), abs=0.05)
    assert job["memory_peak_bytes"] == pytest.approx(200e6, rel=0.05)
    assert (job["commands"][0]["processes"], len(watched.runs("--command", "rank"))) == (4, 4)


@pytest.mark.parametrize("metrics", ["all", "none"])
def test_metrics_can_be_chosen(watched, metrics):
    watched.root.configure(f"[processes]\nmetrics = {metrics}\n")
    cpu = min(os.sched_getaffinity(0))
    watched.start("taskset", "-c", cpu, "workload", "name", "asleep", "hold", 40, "open", "a", "open", "b",
                  "sleep", 0.01, "touch", "done", "pulse", 0)
    watched.start("workload", "name", "busy", "threads", 100)
    watched.await_file("done")
    agent = watched.agent()
    agent.await_samples(3)
    agent.stop()
    rows = {row["cmd"]: row for row in watched.root.ask("parse", "--fmt", "details")}
    asleep, busy = rows["asleep"], rows["busy"]
    if metrics == "none":
        assert {name for name, value in asleep.items() if value is not None} == {"time", "pid", "cmd"}
        return
    assert (asleep["cpus"], asleep["cpu-list"], asleep["open-files"], asleep["runnable"]) == (1, str(cpu), 5, 0)
    assert asleep["syscall"] in ("pause", "ppoll") and (busy["syscall"], busy["runnable"]) == (None, 2)
    assert asleep["minflt"] > 20 and asleep["switches"] >= 2 and asleep["pss"] == pytest.approx(40e3, rel=0.1)
    assert min(asleep[name] for name in ("majflt", "swap", "oom-score", "forced-switches")) >= 0


def test_threads_that_get_no_cpu_stay_runnable(watched):
    watched.root.configure("[processes]\nmetrics = all\n")
    starved = watched.start("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                            "workload await go burn 100 & exec chrt --idle 0 workload name starved threads 100")
    wait_until(lambda: len(os.listdir(f"/proc/{starved.pid}/task")) == 2)
    watched.release()
    agent = watched.agent("20ms")
    agent.await_samples(8)
    agent.stop()
    assert {row["runnable"] for row in watched.root.ask("parse", "--fmt", "details") if row["cmd"] == "starved"} == {2}


def test_arguments_environment_and_files_are_not_recorded_unless_asked_for(watched):
    agent = watched.agent()
    watched.run("workload", "open", "private-file", "sleep", 0.4, env={"PRIVATE": "private-value"})
    agent.stop()
    assert "private" not in all_text(watched.root) and len(watched.runs()) == 1


def test_arguments_and_environment_pass_their_patterns(watched):
    watched.root.configure("""
        [arguments]
        record = yes
        drop = --password, *token=*
        [environment]
        record = yes
        keep = OMP_*, MY_*
        drop = *SECRET*
    """)
    agent = watched.agent()
    watched.start("workload", "touch", "done", "pulse", 0, "--password", "hunter2", "--token=abc", "two words",
                  "--password=hunter2",
                  env={"OMP_NUM_THREADS": "4", "MY_SECRET": "hunter2", "MY_NOTE": "a b"})
    watched.await_file("done")
    agent.await_samples()
    agent.stop()
    [run] = watched.runs()
    assert run["args"] == "workload touch done pulse 0 *** *** *** 'two words' ***"
    assert run["env"] == "OMP_NUM_THREADS=4 'MY_NOTE=a b'"
    assert "hunter2" not in all_text(watched.root)


def test_files_are_seen_opened_closed_and_deleted(watched):
    watched.root.configure(f"[files]\nrecord = yes\nkeep = {watched.home}/\ndrop = *.tmp\n")
    agent = watched.agent()
    process = watched.start("workload", "open", "closes", "open", "goes", "open", "x.tmp", "await", "next", "close", 3,
                            "await", "go")
    wait_until(lambda: len(watched.root.records(FILE)) == 2)
    (watched.home / "goes").unlink()
    watched.release("next")
    wait_until(lambda: len(watched.root.records(FILE)) == 4)
    watched.release()
    process.wait(timeout=60)
    agent.stop()
    files = watched.runs("--files", "--sort", "path")
    assert [(os.path.relpath(row["path"], watched.home), row["change"]) for row in files] == [
        ("closes", "opened"), ("closes", "closed"), ("goes", "opened"), ("goes", "deleted"), ("goes", "closed")]


def test_a_site_adds_metrics_through_a_command(node, me):
    me.configure(r"""
        [agent]
        metrics-command = printf '# a\r\n\r\nfan speed 1200\r\ntemp{id="a b"}=-3.5e1\r\nuid: %s\nnonsense\n' $(id -u)
    """)
    done = me.run("jobsight-agent", "--sysroot", node.root, "--once")
    assert "line 6 of metrics-command's output is not a name and a number" in done.stderr
    assert {row["name"]: row["value"] for row in me.ask("metrics")} == {
        "fan speed": 1200, 'temp{id="a b"}': -35, "uid": os.getuid() or 65534}
    assert [row["host"] for row in me.ask("metrics", "--name", "fan*")] == ["c1.example"]


def test_the_inbox_is_private_and_capped_and_what_is_dropped_is_counted(watched):
    watched.root.configure("[agent]\ninbox-size = 64K\n")
    watched.root.jobsight("run", "true")
    agent = watched.agent("10ms")
    sizes = []

    def has_dropped():
        watched.run("workload", "storm", 100)
        sizes.append(sum(entry.stat().st_size for entry in os.scandir(watched.root.store / "inbox")
                         if "agent" in entry.name and os.path.exists(entry)))
        return watched.root.ask("agents")[0]["dropped"] > 0

    wait_until(has_dropped)
    agent.stop(says="the inbox is full")
    assert max(sizes) <= 64 << 10
    assert watched.root.ask("job")["sources"] == ["run"]
    assert any(run["state"] == "sum" for run in watched.runs())
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in watched.root.store.rglob("*"))
    watched.root.jobsight("check")


@pytest.mark.parametrize("text, message", [
    ("[agent]\ninbox-size = 64", "not a size like 64M"), ("[agent]\ninbox-size = 1K", "at least 64K"),
    ("[agent]\ninterval = 2h", "between 10ms and 1h"), ("[processes]\nevents = maybe", "not yes or no"),
    ("[processes]\nmetrics = fault", "did you mean 'faults'"),
    ("[agent]\nmetrics-command = true\nmetrics-user = nobody-at-all", "no user 'nobody-at-all'")])
def test_wrong_settings(node, me, text, message):
    me.configure(text)
    done = me.run("jobsight-agent", "--sysroot", node.root, "--once", status=None)
    assert done.returncode != 0 and message in done.stderr


def test_settings_as_people_type_them(node, me):
    node.process(11, "app", uid=1000)
    node.process(12, "app", uid=1001)
    node.process(13, "gpg", uid=1001)
    me.configure('\ufeff[Agent]\r\nExclude_Users = "alice", nobody-here # staff\r\n\r\n'
                 "[processes]\r\nsensitive-programs=ssh;gpg\r\nEvents = OFF\r\n")
    assert "no user 'nobody-here'" in me.run("jobsight-agent", "--sysroot", node.root, "--once").stderr
    assert {record["PID"] for record in me.records(PROCESS_SAMPLE) + me.records(RUN)} == {12}


def test_check_knows_that_taskstats_does_not_reach_another_network_namespace(watched):
    watched.agent().stop()
    assert "no   Ends" in watched.root.run("unshare", "--net", "jobsight-agent", "--check", "--cgroup",
                                           watched.cgroup).stdout


def test_check_says_what_would_add_what(guest, node, me):
    findings = guest.run("jobsight-agent", "--check", "--user", guest.uid).stdout
    assert all(advice in findings for advice in ("CAP_NET_ADMIN", "CAP_SYS_PTRACE", "record = yes in [arguments]"))
    assert not guest.store.exists()
    assert "no   Inbox" in me.run("jobsight-agent", "--check", "--sysroot", node.root, "--store", "/proc/x").stdout
    node.write({"proc/self/mountinfo": "1 1 0:1 / /proc rw - proc proc rw,hidepid=invisible\n"})
    assert "no   Processes      hidepid" in me.run("jobsight-agent", "--check", "--sysroot", node.root).stdout


def test_the_interval_comes_from_the_settings(guest):
    guest.configure("[agent]\ninterval = 1h\n")
    agent = Agent(guest, None)
    guest.configure("[agent]\ninterval = 50ms\n")
    agent.reload()
    agent.await_samples(3)
    agent.stop()
    assert {sample["INTERVAL_MS"] for sample in guest.records() if "INTERVAL_MS" in sample} == {3600000, 50}
