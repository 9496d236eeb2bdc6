"""Jobs and their totals from cgroups: made-up trees for each scheduler, and real cgroups for the kernel's part."""

import signal

import pytest

from harness import JOB_SAMPLE, PROCESS_SAMPLE
from watched_node import make_cgroup

ID = "0123456789ab" + "c" * 52
SLUID = "sEKNKTV3WPV500"


@pytest.mark.parametrize("cgroup, scheduler, job, label", [
    ("4:memory:/slurm/uid_1000/job_77/step_0/task_0\n0::/", "slurm", 77, None),
    ("0::/\n7:freezer:/slurm_c1/uid_1000/job_77/step_batch", "slurm", 77, None),
    ("0::/system.slice/slurmstepd.scope/job_77/step_extern/user/task_special", "slurm", 77, None),
    ("0::/prefix/system.slice/c1_slurmstepd.scope/job_77/step_1+2/user/task_3/below", "slurm", 77, None),
    (f"0::/system.slice/slurmstepd.scope/job_77/step_0/user/task_0/docker-{ID}.scope", "slurm", 77, None),
    ("3:cpuset:/pbs_jobs.service/jobid/123.server", "pbs", 123, None),
    ("3:cpuset:/pbspro/123.server.example", "pbs", 123, None),
    ("3:cpuset:/torque/123.server", "pbs", 123, None),
    ("0::/pbs_jobs.service/jobs/123/1", "pbs", 123, None),
    ("0::/pbs_jobs.service/jobs/123 (deleted)", "pbs", 123, None),
    (f"0::/system.slice/docker-{ID}.scope (deleted)", None, 20, "docker:0123456789ab"),
    ("5:memory:/lsf/main/job.456.9876.1700000000/below", "lsf", 456, None),
    ("0::/user.slice/user-9.slice/user@9.service/app.slice/imp-shell-0-f2t.service", "flux", 109, "f2t"),
    (f"5:memory:/docker/{ID}", None, 20, "docker:0123456789ab"),
    (f"0::/system.slice/docker-{ID}.scope", None, 20, "docker:0123456789ab"),
    (f"0::/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{ID}.scope/container", None, 20,
     "podman:0123456789ab"),
    ("0::/user.slice/user-1000.slice/user@1000.service/user.slice/apptainer-19.scope", None, 20, "apptainer:19"),
    (f"0::/machine.slice/libpod-conmon-{ID}.scope", None, 20, None),
    ("0::/system.slice/slurmstepd.scope/system", None, 20, None),
    ("0::/other/job_77/x", None, 20, None),
    ("0::/user.slice/user-1000.slice/user@1000.service/slurm/job_77", None, 20, None),
])
def test_each_schedulers_path(node, me, cgroup, scheduler, job, label):
    node.process(20, "app", cgroup=cgroup)
    assert node.sample() == {20: job}
    assert [(run["scheduler"], run["label"]) for run in me.ask("runs", "-j", job)] == [(scheduler, label)]
    assert me.ask("agents")[0]["unmapped"] == 0


def test_a_sluid_names_one_job_on_all_nodes(node, me):
    for host in ("c1", "c2"):
        node.write({"proc/sys/kernel/hostname": host})
        node.process(20, "app", cgroup=f"0::/system.slice/slurmstepd.scope/{SLUID}/step_0/user/task_0")
        node.sample()
    job = me.ask("job", SLUID)
    assert (job["hosts"], job["batch"]) == (["c1", "c2"], True)
    assert [run["label"] for run in me.ask("runs", "-j", SLUID)] == [SLUID] * 2


@pytest.mark.parametrize("path", ["/pbs_jobs.service/jobid/123[{}].server", "/lsf/main/job.123[{}].5.6"])
def test_the_elements_of_an_array_stay_apart(node, me, path):
    for task in (0, 4):
        node.process(20 + task, "app", ticks=100 + task * 100, cgroup="3:cpuset:" + path.format(task))
    node.sample()
    for _ in ("inbox", "summaries"):
        assert [(job["job"], job["cputime"]) for job in me.ask("jobs", "-u", "-")] == [(123, 1), (123, 5)]
        me.jobsight("compact")
    assert "Job 123[4] of alice" in me.jobsight("job", "123[4]").stdout
    assert me.ask("job", 123)["tasks"] == 2


def test_a_path_of_an_unknown_form_is_reported(node, me):
    node.process(20, "app", cgroup="0::/system.slice/slurmstepd.scope/something-new/step_0/user")
    assert node.sample() == {20: 20}
    assert me.ask("agents")[0]["unmapped"] == 1


def test_roots_processes_are_sampled_only_inside_containers(node, me):
    node.process(20, "dockerd", uid=0)
    node.process(21, "server", parent=20, uid=0, cgroup=f"0::/system.slice/docker-{ID}.scope")
    node.process(22, "exec", parent=20, uid=0, cgroup=f"0::/system.slice/docker-{ID}.scope")
    assert node.sample() == {21: 21, 22: 21}
    node.end(21)
    assert node.sample()[22] == 21
    assert {row["contained"] for row in me.ask("parse", "--fmt", "contained")} == {True}


VERSION_1 = {
    "cgroup": "4:memory:/slurm/uid_1000/job_5/step_0\n2:cpu,cpuacct:/slurm/uid_1000/job_5/step_0\n"
              "3:cpuset:/slurm/uid_1000/job_5/step_0\n0::/",
    "mounts": "".join(f"1 1 0:1 / /sys/fs/cgroup/{name} rw shared:1 - cgroup cgroup rw,{name}\n"
                      for name in ("cpuset", "cpu,cpuacct", "memory")),
    "files": {f"sys/fs/cgroup/{controller}/slurm/uid_1000/job_5/{name}": text for controller, name, text in [
        ("cpu,cpuacct", "cpuacct.usage", "9000000000\n"), ("cpu,cpuacct", "cpu.cfs_quota_us", "-1\n"),
        ("cpu,cpuacct", "cpu.cfs_period_us", "100000\n"), ("cpuset", "cpuset.cpus", "0,2\n"),
        ("memory", "memory.stat", f"rss 0\ntotal_cache {9 << 30}\ntotal_rss {2 << 30}\ntotal_shmem {1 << 30}\n"),
        ("memory", "memory.max_usage_in_bytes", f"{12 << 30}\n"), ("memory", "memory.limit_in_bytes", f"{16 << 30}\n"),
        ("memory", "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n"),
        ("memory", "step_0/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n")]},
}
VERSION_2 = {
    "cgroup": "0::/system.slice/slurmstepd.scope/job_5/step_0/user/task_0",
    "mounts": "1 1 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n",
    "files": {f"sys/fs/cgroup/system.slice/slurmstepd.scope/job_5/{name}": text for name, text in {
        "cpu.stat": "usage_usec 9000000\nuser_usec 1\n", "cpu.max": "200000 100000\n", "cpuset.cpus.effective": "0-3\n",
        "memory.stat": f"anon {2 << 30}\nfile {9 << 30}\nshmem {1 << 30}\nfile_mapped 5\n",
        "memory.peak": f"{12 << 30}\n", "memory.max": f"{16 << 30}\n",
        "memory.events": "low 0\nmax 7\noom 3\noom_kill 1\noom_group_kill 0\n"}.items()},
}


@pytest.mark.parametrize("tree", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_totals_keep_cache_apart_and_cpu_whole(node, me, tree):
    node.write({"proc/self/mountinfo": tree["mounts"], **tree["files"]})
    node.process(20, "app", ticks=400, cgroup=tree["cgroup"])
    for _ in range(4):
        node.sample()
    job = me.ask("job", 5)
    assert job["cgroup"] == {
        "scheduler": "slurm", "label": None, "cpu_seconds": 9, "cpu_limit_cores": 2, "memory_peak_bytes": 3 << 30,
        "cache_peak_bytes": 8 << 30, "kernel_peak_bytes": 12 << 30, "memory_limit_bytes": 16 << 30, "oom_kills": 1}
    assert (job["cpu_seconds"], job["unattributed_cpu_seconds"]) == (9, 5)
    report = me.jobsight("job", 5).stdout
    assert "3.00G in use, 8.00G of cache" in report and "1 process was killed" in report
    assert "Request  2 CPUs (hardware threads), 16.0G, from its cgroup's limits" in report
    assert max(map(len, report.splitlines())) <= 80


def test_a_cgroup_that_is_made_anew_gives_no_wrong_rate(node, me):
    node.write({"proc/self/mountinfo": VERSION_2["mounts"]})
    for pid, seconds in ((20, 9), (30, 2)):
        node.write({"sys/fs/cgroup/system.slice/slurmstepd.scope/job_5/cpu.stat": f"usage_usec {seconds}000000\n",
                    "sys/fs/cgroup/system.slice/slurmstepd.scope/job_5/memory.max": "max\n"})
        node.process(pid, "app", ticks=seconds * 100, cgroup=VERSION_2["cgroup"])
        for _ in range(3):
            node.sample()
        node.end(pid)
    job = me.ask("job", 5)
    assert (job["cpu_seconds"], job["cgroup"]["memory_limit_bytes"]) == (11, None)


def test_a_real_kill_for_want_of_memory(watched):
    if (watched.cgroup / "memory.max").exists():
        (watched.cgroup / "cgroup.subtree_control").write_text("+memory")
        job = watched.cgroup / f"docker-{ID}.scope"
        limits = {"memory.max": 100 << 20, "memory.swap.max": 0}
    else:
        watched.other_cgroups.append(make_cgroup("memory"))
        job = watched.other_cgroups[0] / f"docker-{ID}.scope"
        limits = {"memory.limit_in_bytes": 100 << 20, "memory.swappiness": 0}
    job.mkdir()
    for name, value in limits.items():
        (job / name).write_text(str(value))
    agent = watched.agent()
    process = watched.start("workload", "hold", 50, "touch", "done", "await", "go", "hold", 200, below=job.name,
                            also=[job], uid=0)
    watched.await_file("done")
    agent.await_samples()
    watched.release()
    assert process.wait(timeout=60) == -signal.SIGKILL
    agent.stop()
    report = watched.job(process.pid)
    cgroup = report["cgroup"]
    assert (report["signal"], cgroup["oom_kills"], cgroup["memory_limit_bytes"]) == (signal.SIGKILL, 1, 100 << 20)
    assert cgroup["kernel_peak_bytes"] == pytest.approx(100 << 20, rel=0.02)
    assert 49e6 < cgroup["memory_peak_bytes"] <= 100 << 20 and cgroup["label"] == "docker:0123456789ab"


def test_a_process_that_is_moved_into_a_job_joins_it(watched):
    agent = watched.agent("20ms")
    process = watched.start("workload", "pulse", 0.005)
    agent.await_samples(5)
    (watched.cgroup / "slurm/uid_1/job_9").mkdir(parents=True)
    (watched.cgroup / "slurm/uid_1/job_9/cgroup.procs").write_text(str(process.pid))
    agent.await_samples(34)
    agent.stop()
    jobs = [row["JOB"] for row in watched.root.records(PROCESS_SAMPLE)]
    assert (jobs[0], jobs[-1], watched.root.records(JOB_SAMPLE)[-1]["JOB"]) == (process.pid, 9, 9)


@pytest.mark.parametrize("variable, value, job", [
    ("PBS_JOBID", "123.server", 123), ("LSB_JOBID", "456", 456), ("FLUX_JOB_ID", "ƒ2t", 109)])
def test_a_run_knows_its_job_from_the_environment(me, variable, value, job):
    me.jobsight("run", "true", env={variable: value})
    assert [me.ask("job")[key] for key in ("job", "batch")] == [job, True]
