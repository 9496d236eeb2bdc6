"""The agent on made-up /proc trees, for what this machine does not have."""

import socket

import pytest

from harness import CORE_SAMPLE, NODE_INFO, NODE_SAMPLE


def test_the_node_is_described_and_sampled(node, me):
    node.sample()
    [info], [sample] = me.records(NODE_INFO), me.records(NODE_SAMPLE)
    assert [info[key] for key in ("node", "CORES", "SOCKETS", "CORES_PER_SOCKET", "THREADS_PER_CORE", "CPU_MODEL")] == [
        "c1.example", 4, 2, 1, 2, "Test CPU"]
    assert (sample["USED_MEMORY_KIB"], sample["LOAD1_MICRO"], sample["EXISTING_TASKS"]) == (2 << 20, 1500000, 300)
    assert [core["CPU_MS"] for core in me.records(CORE_SAMPLE)] == [1330] * 4


def test_an_arm_node_has_its_sockets_and_threads_from_sysfs(node, me):
    node.write({"proc/cpuinfo": "".join(f"processor\t: {i}\nCPU implementer\t: 0x41\n\n" for i in range(4)),
                "sys/devices/system/cpu/cpu0/topology/core_siblings_list": "0,2\n",
                "sys/devices/system/cpu/cpu0/topology/thread_siblings_list": "0,2\n"})
    node.sample()
    [info] = me.records(NODE_INFO)
    assert [info[key] for key in ("SOCKETS", "CORES_PER_SOCKET", "THREADS_PER_CORE")] == [2, 1, 2]


def test_ordinary_users_are_watched_by_default(node, me):
    node.process(10, "daemon", uid=999)
    node.process(11, "app", uid=1000, ticks=50000, born=50000)
    node.process(12, "app", uid=1001)
    node.process(13, "Uid: 0", uid=4321)
    node.process(14, "kworker", flags=0x200000)
    assert node.sample().keys() == {11, 12, 13}
    assert {job["user"] for job in me.ask("jobs", "-u", "-")} == {"alice", "bob", "_user_4321"}
    job = me.ask("job", 11)
    assert (job["cpu_seconds"], job["duration_seconds"], job["memory_peak_bytes"]) == (500, 500, 3 << 20)
    assert job["disk_read_bytes"] is None


def test_user_narrows_them(node):
    node.process(11, "app", uid=1000)
    node.process(12, "app", uid=1001)
    assert node.sample("--user", "bob").keys() == {12}


def test_the_nearest_launcher_wins(node):
    expected = {}

    def add(pid, name, job, **details):
        node.process(pid, name, **details)
        expected[pid] = job

    add(100, "sshd", 100)
    add(101, "bash", 101, parent=100, arguments=["-c", "make"])
    add(102, "make", 101, parent=101, group=101)
    add(110, "tmux: server", 110)
    add(111, "bash", 111, parent=110, tty=5, arguments=["--rcfile", "rc", "-l"])
    add(112, "vim", 112, parent=111, tty=5)
    add(113, "zsh", 113, parent=112, tty=6)
    add(114, "cat", 114, parent=113, tty=6)
    add(115, "sort", 114, parent=113, group=114, tty=6)
    add(116, "bash", 116, parent=111, tty=5, arguments=["-e", "script"])
    add(117, "timeout", 116, parent=116, tty=5)
    add(118, "bash", 118, parent=111, tty=5, flags=0x40)
    add(119, "timeout", 118, parent=118, tty=5)
    add(120, "git", 111, parent=111, group=111, tty=5)
    add(130, "jupyter-lab", 130, parent=111, tty=5)
    add(131, "R", 131, parent=130)
    add(140, "node", 140)
    add(141, "python3", 141, parent=140, group=140, arguments=["-m", "ipykernel_launcher", "-f", "file"])
    add(142, "python3", 141, parent=141, group=140, flags=0x40, arguments=["-m", "ipykernel_launcher"])
    add(150, "systemd", 150)
    add(151, "service", 151, parent=150)
    add(152, "orphan", 116, parent=150, group=116)
    add(160, "cronjob", 160, parent=9)
    assert node.sample() == expected


def test_a_reused_pid_is_another_job(node, me):
    node.process(30, "app", ticks=1000, born=100)
    node.sample()
    node.process(30, "app", ticks=200, born=90000)
    node.sample()
    assert [job["cputime"] for job in me.ask("jobs", "-j", 30)] == [10, 2]
    assert "2 jobs have this id" in me.jobsight("job", 30).stderr
    assert me.ask("job", 30)["cpu_seconds"] == 2


def test_a_child_that_ends_between_two_agents_is_not_counted_again(node, me):
    node.process(40, "make")
    node.process(41, "cc", parent=40, ticks=1000)
    node.sample()
    node.end(41)
    node.process(40, "make", child_ticks=1000)
    node.sample()
    node.process(40, "make", child_ticks=1300)
    node.sample()
    assert me.ask("job", 40)["cpu_seconds"] == 13


def test_a_login_shell_does_not_get_its_finished_jobs(node, me):
    node.process(50, "bash", tty=5, child_ticks=90000)
    node.sample()
    assert me.ask("job", 50)["cpu_seconds"] == 0
    assert me.ask("jobs", "-u", "-") == []


def test_a_batch_job_goes_on_after_a_run_that_is_newer_than_the_last_sample(node, me):
    node.write({"proc/sys/kernel/hostname": socket.gethostname()})
    node.process(55, "script", cgroup="0::/system.slice/slurmstepd.scope/job_7/step_batch")
    node.sample()
    me.jobsight("run", "true", env={"SLURM_JOB_ID": "7"})
    assert [me.ask("job", 7)[key] for key in ("sources", "state")] == [["run", "agent"], "running"]
    node.end(55)
    node.sample()
    assert me.ask("job", 7)["state"] == "ended"


def test_files_that_are_cut_or_missing_are_passed_over(node):
    node.process(60, "whole")
    node.process(61, "cut")
    node.write({"proc/61/stat": "61 (cut) S 1 2", "proc/62/stat": "", "proc/cpuinfo": "", "proc/loadavg": "x"})
    assert node.sample() == {60: 60}


@pytest.mark.parametrize("words, status, message", [
    (["--user", "nobody-at-all"], 2, "no user 'nobody-at-all'"),
    (["--interval", "0"], 2, "between 10ms and 1h"),
    (["--intervall", "1s"], 2, "did you mean '--interval'"),
    (["--sysroot", "/dev/null"], 1, "cannot open"),
    (["--store", "/dev/null/store"], 1, "cannot create"),
])
def test_wrong_calls(node, me, words, status, message):
    assert message in me.run("jobsight-agent", "--sysroot", node.root, *words, status=status).stderr


def test_a_counter_that_falls_gives_no_wrong_amount(node, me):
    for ticks, written in ((100, 5000), (50, 10), (200, 6000)):
        node.process(70, "app", ticks=ticks)
        node.write({"proc/70/io": f"read_bytes: 0\nwrite_bytes: {written}\n"})
        node.sample()
    assert [me.ask("job", 70)[key] for key in ("cpu_seconds", "disk_written_bytes")] == [2, 6000]
