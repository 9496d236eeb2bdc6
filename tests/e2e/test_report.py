"""The report on real processes without a queue, and on made-up nodes."""

import json
import os
import time

import pytest
from pytest import approx

from harness import Agent, wait_until
from logs import accounting, load, write
from terminal import Terminal
from test_made_up_devices import SLURM_JOB, at, counters

CPUS = len(os.sched_getaffinity(0))
SOON = "[findings]\nmin-time = 1s\n"
# Left to itself, a recorder under the sanitizers may back off before it has enough samples for advice.
RUN_OFTEN = "run", "--interval", "100ms", "--"


def rules_of(report):
    return [finding["rule"] for finding in report["findings"]]


def test_without_a_queue_the_request_is_a_share_of_the_host_or_a_narrower_affinity(me):
    me.configure("[site]\nuser-share = 100%\n")
    me.jobsight("run", "--", "workload", "sleep", 0.3)
    request = me.ask("job")["request"]
    assert (request["source"], request["cpus"]) == \
        ("share" if CPUS == os.cpu_count() else "affinity", CPUS)
    if os.cpu_count() > 1:
        me.run("taskset", "-c", min(os.sched_getaffinity(0)), "jobsight", "run", "--", "workload", "sleep", 0.3)
        assert [me.ask("job")["request"][key] for key in ("source", "cpus")] == ["affinity", 1]


def test_a_share_is_a_quarter_and_a_gpu_host_implies_a_card(me, node):
    node.process(300, "solver")
    node.write({"proc/cpuinfo": "".join(f"processor\t: {i}\n\n" for i in range(16)),
                "proc/stat": "".join(f"cpu{i} 1 1 1 1 1 1 1 0 0 0\n" for i in ("", *range(16)))})
    node.sample()
    assert [me.ask("job", 300)["request"][key] for key in ("source", "cpus", "gpus")] == ["share", 4, None]
    write(me, "nodes", json.dumps([{"hostname": "c1.example", "cpu_cores": 16, "mem_gb": 8, "gpu_cards": 2}]))
    assert me.ask("job", 300, "--config-file", "nodes")["request"]["gpus"] == 1


def test_a_short_run_gets_advice_in_its_own_report(me):
    me.configure(SOON)
    many = " & ".join(["workload threads 0.3"] * 4 * CPUS) + "; wait"
    assert "[too-many-threads]" in me.jobsight(*RUN_OFTEN, "sh", "-c", many).stderr
    assert rules_of(me.ask("job")) == ["too-many-threads"]


def test_a_run_in_a_job_takes_its_request_from_the_environment(me):
    me.configure(SOON)
    me.jobsight(*RUN_OFTEN, "workload", "threads", 1.5, env={
        "SLURM_JOB_ID": "9", "SLURM_JOB_CPUS_PER_NODE": "16", "SLURM_JOB_NUM_NODES": "1", "SLURM_MEM_PER_CPU": "10",
        "SLURM_JOB_START_TIME": "1000", "SLURM_JOB_END_TIME": "4600", "SLURM_JOB_PARTITION": "main"})
    report = me.ask("job", 9)
    assert [report["request"][key] for key in ("cpus", "memory_bytes", "time_seconds")] == [16, 160 << 20, 3600]
    assert rules_of(report) == ["too-few-threads"]


def test_the_report_names_the_command_that_was_killed_and_is_the_same_afterwards(me):
    script = "workload name victim sleep 60 & sleep 0.3; kill -KILL $!; wait $!"
    printed = me.jobsight("run", "--", "sh", "-c", script, status=137).stderr
    assert "Ending   victim was the last at work; status 137 stands for signal 9" in printed
    assert printed.endswith(me.jobsight("job").stdout)


def test_a_pools_master_is_no_rank(me):
    me.jobsight("run", "--", "sh", "-c", "(sleep 1; :) & (sleep 1; :) & wait")
    shell, = (command for command in me.ask("job")["commands"] if command["name"] == "sh")
    assert (shell["processes"], shell["ranks"]) == (3, 2)


@pytest.mark.parametrize("language", ["C", "C.UTF-8"])
def test_each_command_of_a_pipeline_has_its_own_chart(me, language):
    me.jobsight("run", "--", "sh", "-c", "workload name early burn 0.7; workload name late burn 0.7")
    text = me.jobsight("job", "--commands", env={"LANG": language}).stdout
    assert "\nearly\n  CPU " in text and "\nlate\n  CPU " in text
    assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text and (text.isascii() or language != "C")
    curves = {command["name"]: command["cpu_cores_over_time"] for command in me.ask("job", "--commands")["commands"]}
    assert curves["early"][5] > 0 == curves["early"][-5] and curves["late"][-5] > 0 == curves["late"][2]


def test_follow_refreshes_until_the_job_ends(guest):
    solver = guest.start("workload", "name", "solver", "burn", 0.3, "await", "go")
    job = solver.pid
    agent = Agent(guest, "200ms")
    agent.await_samples()
    follower = guest.start("jobsight", "job", job, "--follow", "--interval", "100ms", "--json")
    views = [json.loads(follower.stdout.readline()) for _ in range(3)]
    assert views[0]["samples"] < views[1]["samples"] < views[2]["samples"]
    now = views[2]["now"]
    assert [(process["pid"], process["name"]) for process in now["processes"]] == [(job, "solver")]
    assert (len(now["nodes"][0]["cpu_pct"]), len(now["nodes"][0]["load"])) == (os.cpu_count(), 3)

    screen = Terminal(guest, "jobsight", "job", job, "--follow", "--interval", "100ms", env={"TERM": "xterm"})
    screen.read_until("solver")
    assert "\x1b[" in screen.read_until(f"Job {job}")
    (guest.home / "go").touch()
    solver.wait()
    assert json.loads(follower.communicate(timeout=60)[0].splitlines()[-1])["outcome"] != "running"
    screen.read_until(f"Job {job} of _user_{guest.uid}: ended")
    assert (follower.returncode, screen.close()) == (0, 0)
    agent.stop()


def test_follow_ends_when_its_reader_has_gone(guest):
    job = guest.start("workload", "await", "never").pid
    Agent(guest, "200ms").await_samples()
    follower = guest.start("jobsight", "job", job, "--follow", "--interval", "100ms")
    assert follower.stdout.readline().startswith(f"Job {job}")
    follower.stdout.close()
    wait_until(lambda: follower.poll() is not None)


def run_made_up_job(me, node, cpus, prepare):
    """Job 7 keeps its CPUs busy for a quarter of an hour."""
    began = int(time.time()) - 1000
    load(me, accounting({"JobID": 7, "NodeList": "c1", "AllocTRES": f"cpu={cpus},node=1", "Submit": began,
                         "Start": began, "End": began + 900, "Timelimit": "16:00"}))
    for step in range(11):
        (me.home / "step").write_text(str(began + 90 * step - int(time.time())))
        at(node, 1000 + 90 * step)
        node.process(300, "solver", cgroup=SLURM_JOB.format(7), ticks=9000 * cpus * step, born=100000)
        prepare(step)
        me.run("jobsight-agent", "--sysroot", node.root, "--once", env=me.pretend(clock=me.home / "step"))
    return me.ask("job", 7)


@pytest.mark.parametrize("cpus, is_found", [(4, True), (2, False)], ids=["whole node", "shared node"])
def test_load_counts_only_for_a_job_that_has_the_node_to_itself(me, node, cpus, is_found):
    report = run_made_up_job(me, node, cpus, lambda step: node.write({"proc/loadavg": "9.00 9.00 9.00 2/300 999\n"}))
    assert ("load-above-cores" in rules_of(report)) == is_found
    assert report["cpu_efficiency_pct"] == approx(100, abs=2)


@pytest.mark.parametrize("settings, gigabytes, is_found", [
    ("slow-storage = nfs\nfast-storage = /scratch", 45, True),
    ("slow-storage = nfs", 45, False),
    ("slow-storage = nfs\nfast-storage = /scratch", 2, False),
], ids=["heavy", "nothing faster", "others' traffic"])
def test_heavy_io_on_a_slow_file_system(me, node, settings, gigabytes, is_found):
    def transfer(step):
        counters(node, step)
        node.write({"proc/300/io": f"read_bytes: {step * gigabytes * 10**9}\nwrite_bytes: 0\n"})

    me.configure(f"[site]\n{settings}\n")
    assert ("slow-file-system" in rules_of(run_made_up_job(me, node, 2, transfer))) == is_found
    assert len(me.ask("alerts", "--replay", "--rule", "slow-io")) == is_found
