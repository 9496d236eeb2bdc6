"""The shipped code, driven by a stand-in for NVIDIA's library that replays a real H100."""

import shutil
import subprocess
import time

import pytest
from pytest import approx

from gpu_node import TOTAL_BYTES, GpuNode, card, idle_card
from harness import CARD_SAMPLE, NODE_SAMPLE, PROCESS_SAMPLE, ROOT, WATCH, Agent, wait_until
from made_up_site import site_rules

BUSY_BYTES, IDLE_BYTES = 916455424, 9506390016


@pytest.fixture
def gpus(guest):
    return GpuNode(guest)


def start_on_card(gpus, index=0):
    """The pid of a process that has opened a card."""
    mark = gpus.account.home / f"opened.{len(gpus.account.started)}"
    process = gpus.account.start("workload", *gpus.opening(index), "touch", mark, "pulse", 0)
    wait_until(mark.exists)
    return process.pid


def watch(gpus, readings=4, interval="500ms"):
    # Work is put down to the job's own time, and a reading that comes late must not make that look too short.
    time.sleep(1)
    agent = Agent(gpus.account, interval)
    gpus.await_readings(readings)
    agent.stop()


def only_card(account, job):
    found, = account.ask("job", job)["gpus"]
    return found


def test_our_declarations_agree_with_nvidias_header(tmp_path):
    header = next((ROOT / "build/nvml").rglob("nvml.h"), None)
    if not header:
        pytest.skip("needs NVIDIA's header, which scripts/fetch-nvml-header gets with micromamba")

    def compiles(includes):
        return subprocess.run(["gcc", "-fsyntax-only", "-w", f"-I{includes}", f'-DNVIDIA_HEADER="{header}"',
                               ROOT / "tests/programs/check_nvml.c"], capture_output=True, text=True)

    assert compiles(ROOT / "src").stderr == ""
    wrong = shutil.copytree(ROOT / "src/collect/gpu", tmp_path / "collect/gpu") / "nvml.h"
    wrong.write_text(wrong.read_text().replace("unsigned gpu, memory;", "unsigned memory, gpu;"))
    assert "static assertion failed" in compiles(tmp_path).stderr


def test_bursts_read_as_their_mean_at_the_default_interval_with_and_without_gpm(gpus, guest):
    pids = [start_on_card(gpus, index) for index in range(2)]
    gpus.show(card("bursts", pids[0]), card("bursts", pids[1], gpm=False))
    # So that the first whole interval begins in a few seconds.
    (guest.home / "step").write_text(str(26 - int(time.time()) % 30))
    agent = Agent(guest, None, env=guest.pretend(clock=guest.home / "step"))
    whole = wait_until(lambda: time.sleep(0.5) or [row for row in guest.records(CARD_SAMPLE)
                                                   if row["ELAPSED_MS"] > 25000], 120)
    agent.stop()
    assert [row["GPU_PCT_MICRO"] / 1e6 for row in whole] == approx([24, 24], abs=3)
    with_gpm, without = sorted(whole, key=lambda row: row["INDEX"])
    assert with_gpm["GPU_SM_PCT_MICRO"] / 1e6 == approx(19, abs=3) and "GPU_SM_PCT_MICRO" not in without
    assert with_gpm["POWER_MW"] / 1000 == approx(265, rel=0.15)
    own = [row["GPU_PCT_MICRO"] / 1e6 for row in guest.records(PROCESS_SAMPLE)
           if row["time"] == with_gpm["time"] and row["PID"] in pids]
    assert own == approx([24, 24], abs=3)
    assert "the card gave no SM figures" in guest.jobsight("job", pids[1], "--to", "2100-01-01").stdout
    assert [found["HasSM"] for found in guest.ask("card", "--to", "2100-01-01")[:2]] == [True, False]


def test_a_card_that_is_always_busy_may_do_little(gpus, guest):
    scenes = ("busy", "one-thread-kernel", "double-precision", "host-to-device", "jax-idle")
    pids = [start_on_card(gpus, index) for index in range(len(scenes))]
    gpus.show(*(card(scene, pid) for scene, pid in zip(scenes, pids)))
    watch(gpus)
    busy, one_thread, double, copying, idle = cards = [only_card(guest, pid) for pid in pids]
    assert [found["util_pct"] for found in cards] == approx([98, 99, 99, 99, 0], abs=1.5)
    assert [found["uuid"] for found in cards] == [f"GPU-{index:08}" for index in range(5)]
    assert busy["sm_active_pct"] == approx(94.5, abs=1) and busy["tensor_active_pct"] > 85
    assert busy["card_power_watts"] == approx(690, rel=0.1) and busy["memory_total_bytes"] == TOTAL_BYTES
    assert 0.5 < one_thread["sm_active_pct"] < 2
    assert double["double_active_pct"] > 90 and busy["double_active_pct"] == 0
    assert copying["sm_active_pct"] == 0 and copying["card_pcie_received_bytes_per_second"] > 30 << 30
    assert idle["memory_peak_bytes"] / TOTAL_BYTES == approx(0.75, abs=0.02)

    report = guest.jobsight("job", pids[1]).stdout
    assert "99% busy; SM activity 0.8%" in report and max(map(len, report.splitlines())) <= 80
    listed = {job["job"]: job for job in guest.ask("jobs")}
    assert listed[pids[1]]["sm-avg"] < 2 < 90 < listed[pids[0]]["sm-avg"] and listed[pids[2]]["gpus"] == [2]
    assert guest.ask("profile", "-j", pids[0])[-2]["sm"] == approx(94.5, abs=1)
    load = guest.ask("load", "--none", "--fmt", "gpu,sm,gpupower,node-gpupower")[2]
    assert (load["gpu"], load["sm"]) == approx((395, 193), abs=5)
    assert guest.ask("node")[0]["gpus"] == 5


def test_jobs_that_share_a_card_are_charged_their_own_part(gpus, guest):
    pids = [start_on_card(gpus) for _ in range(3)]
    gpus.show(card("shared", *pids))
    watch(gpus, 6)
    first, second, idle = cards = [only_card(guest, pid) for pid in pids]
    assert (idle["memory_peak_bytes"], idle["util_pct"], idle["sm_active_pct"]) == (IDLE_BYTES, 0, 0)
    assert first["memory_peak_bytes"] == BUSY_BYTES and min(first["util_pct"], second["util_pct"]) > 15
    assert first["util_pct"] + second["util_pct"] == approx(99, abs=1)
    assert first["sm_active_pct"] + second["sm_active_pct"] == approx(86.4, abs=1)
    assert all(found["shared"] and found["card_util_pct"] == approx(99, abs=1) for found in cards)
    joules = sum(row.get("GPU_ENERGY_MJ", 0) for row in guest.records(CARD_SAMPLE)) / 1000
    assert sum(guest.ask("job", pid)["gpu_energy_joules"] for pid in pids) == approx(joules, rel=0.01)
    assert "whole card, which it shared: 99% busy" in guest.jobsight("job", pids[2]).stdout


def test_the_first_drivers_of_series_535_list_processes_in_wider_rows(gpus, guest):
    gpus.configure(library="libstand-in-nvml-535.so")
    pids = [start_on_card(gpus) for _ in range(3)]
    gpus.show(card("shared", *pids))
    guest.run("jobsight-agent", "--once", "--user", guest.uid)
    held_kib = {row["PID"]: row.get("GPU_KIB") for row in guest.records(PROCESS_SAMPLE)}
    assert [held_kib[pid] for pid in pids] == [BUSY_BYTES >> 10, BUSY_BYTES >> 10, IDLE_BYTES >> 10]


def test_run_records_its_own_cards_without_privilege(gpus, guest):
    stranger = start_on_card(gpus, 1)
    gpus.show(idle_card(), card("busy", stranger))
    run = guest.start("jobsight", "run", "--", "sh", "-c",
                      f"echo $$; exec workload {' '.join(map(str, gpus.opening()))} await go")
    pid = int(run.stdout.readline())
    gpus.show(card("one-thread-kernel", pid), card("busy", stranger))
    gpus.await_readings(3, lambda row: row["Utilization"] > 90)
    (guest.home / "go").touch()
    report = run.communicate(timeout=60)[1]
    found = only_card(guest, pid)
    assert found["index"] == 0 and not found["shared"] and found["util_pct"] > 50 and found["sm_active_pct"] < 2
    assert "Card 0   NVIDIA H100 80GB HBM3" in report and run.returncode == 0


def test_a_job_that_the_agent_and_run_both_see_has_its_card_counted_once(gpus, guest):
    gpus.show(idle_card())
    agent = Agent(guest, "500ms")
    run = guest.start("jobsight", "run", "--", "sh", "-c",
                      f"echo $$; exec workload {' '.join(map(str, gpus.opening()))} await go")
    pid = int(run.stdout.readline())
    gpus.show(card("busy", pid))
    gpus.await_readings(5, lambda row: row["Utilization"] > 90)
    (guest.home / "go").touch()
    run.communicate(timeout=60)
    agent.stop()
    job = guest.ask("job", pid)
    assert job["gpus"][0]["memory_peak_bytes"] == BUSY_BYTES
    assert job["gpus"][0]["energy_joules"] == approx(job["gpu_energy_joules"], rel=0.01)


def test_slices_have_their_own_memory_and_no_utilisation(gpus, guest):
    pids = [start_on_card(gpus) for _ in range(2)]
    gpus.show(card("busy"), card("busy", pids[0], slice_of=0, total=10 << 30),
              card("busy", pids[1], slice_of=0, total=40 << 30))
    watch(gpus)
    small, large = (only_card(guest, pid) for pid in pids)
    assert (small["uuid"], small["slice_of"], small["memory_total_bytes"]) == ("MIG-00000001", "GPU-00000000", 10 << 30)
    assert (small["util_pct"], small["sm_active_pct"], small["memory_peak_bytes"]) == (None, None, BUSY_BYTES)
    assert large["energy_joules"] == approx(4 * small["energy_joules"], rel=0.01)
    assert next(job for job in guest.ask("jobs") if job["job"] == pids[0])["gpu-avg"] is None
    assert "a slice does not tell how busy it is" in guest.jobsight("job", pids[0]).stdout
    assert guest.ask("node")[0]["gpus"] == 1 and len({found["UUID"] for found in guest.ask("card")}) == 3


def test_a_card_that_shares_the_hosts_memory_is_still_listed(gpus, guest):
    pid = start_on_card(gpus)
    gpus.show(card("busy", pid, total=0, memory=-1))
    watch(gpus)
    found = only_card(guest, pid)
    assert (found["memory_total_bytes"], found["memory_peak_bytes"]) == (None, None) and found["util_pct"] > 90
    assert guest.ask("card")[0]["Memory"] is None and "memory unknown" in guest.jobsight("job", pid).stdout


def test_a_pid_that_makes_no_sense_is_charged_to_nobody(gpus, guest):
    bystander = guest.start("workload", "pulse", 0).pid
    gpus.show(card("busy", bystander))
    watch(gpus)
    reading = guest.ask("gpu")[-2]
    assert reading["Unattributed"] == approx(98, abs=1) and reading["UnattributedMemory"] == BUSY_BYTES // 1024
    assert guest.ask("job", bystander)["gpus"] == [] and not reading["OrphanedMemory"]


def test_memory_of_a_process_that_is_gone_is_told_apart(me, node):
    gpus = GpuNode(me)
    node.process(300, "train")
    gpus.show(card("shared", 300, 301, 302))
    agent = Agent(me, "500ms", ("--sysroot", node.root))
    reading, = gpus.await_readings(1, lambda row: row["OrphanedMemory"])
    agent.stop()
    assert reading["OrphanedMemory"] == reading["UnattributedMemory"] == (BUSY_BYTES + IDLE_BYTES) // 1024
    assert me.ask("alerts", "--replay", "--rule", "zombie") == []
    site_rules(me, "[rule zombie]\nfor = 0")
    assert [alert["user"] for alert in me.ask("alerts", "--replay", "--rule", "zombie")] == [None]


def test_a_program_that_ends_between_two_samples_is_charged_to_its_job(watched, me, guest):
    gpus = GpuNode(me, guest.home)
    gpus.show(idle_card())
    agent = watched.agent("1h")
    script = watched.start("sh", "-c", "workload sleep 0.5 & wait; echo $!; exec sleep 1000", below="slurm/uid_1/job_5")
    gpus.show(card("busy", int(script.stdout.readline()), memory=0))
    agent.stop()
    job = watched.job(5)
    assert job["gpus"][0]["util_pct"] > 20 and job["gpu_energy_joules"] > 0
    assert me.ask("jobs", "-j", 5)[0]["gpu-peak"] > 20 and me.ask("gpu")[-1]["Unattributed"] == 0


@pytest.mark.parametrize("error", [3, 6])
def test_a_job_that_is_alone_on_a_card_has_its_use_though_the_driver_tells_no_work(gpus, guest, error):
    opening = " ".join(map(str, gpus.opening()))
    script = guest.start("sh", "-c", f"for i in 1 2; do workload {opening} touch $i pulse 0 & echo $!; done; wait")
    others = [start_on_card(gpus, 1) for _ in range(2)]
    wait_until(lambda: (guest.home / "1").exists() and (guest.home / "2").exists())
    gpus.show(card("shared", *(int(script.stdout.readline()) for _ in range(2))), card("shared", *others),
              DeviceGetProcessUtilization=error)
    watch(gpus)
    assert only_card(guest, script.pid)["util_pct"] == approx(99, abs=1)
    assert [only_card(guest, pid)["util_pct"] for pid in others] == [None, None]


@pytest.mark.parametrize("faults, pid", [({"DeviceGetComputeRunningProcesses_v3": 4}, None), ({}, 3999999)])
def test_a_job_that_the_driver_does_not_name_gets_the_whole_cards_figures(me, faults, pid):
    if pid and me.run("unshare", "--pid", "--fork", "true", status=None).returncode != 0:
        pytest.skip("needs the privilege to make a PID namespace")
    gpus = GpuNode(me)
    gpus.show(card("one-thread-kernel", *[pid] * bool(pid)), **faults)
    namespace = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; true', "sh") if pid else ()
    run = me.start(*namespace, "jobsight", "run", "--", "workload", *gpus.opening(), "churn", 0.01)
    gpus.await_readings(4)
    found, = me.ask("job")["gpus"]
    assert (found["util_pct"], found["memory_peak_bytes"], found["shared"]) == (None, None, None)
    assert "whole card: 99% busy, SM activity 0.8%" in me.jobsight("job").stdout and run.poll() is None


def test_a_card_that_we_may_not_open_is_not_failing(gpus, guest):
    gpus.show(idle_card(), DeviceGetHandleByIndex_v2=4)
    guest.run("jobsight-agent", "--once", "--user", guest.uid)
    assert guest.ask("gpu") == [] and guest.ask("agents")[0]["gpufailures"] == 0


def test_cards_that_a_job_was_given_and_never_opened(watched, me, guest):
    gpus = GpuNode(me, guest.home)
    worker = watched.start("workload", *gpus.opening(1), "touch", "ready", "pulse", 0, below="slurm/uid_1/job_77",
                           env={"SLURM_JOB_GPUS": "1,2", "CUDA_VISIBLE_DEVICES": "0,1"})
    watched.await_file("ready")
    gpus.show(idle_card(), card("busy", worker.pid), idle_card())
    # At first it seems to be in its exec.
    (me.home / "early").touch()
    agent = watched.agent("500ms", env=me.pretend(no_words=me.home / "early"))
    gpus.await_readings(2)
    (me.home / "early").unlink()
    gpus.await_readings(4)
    agent.stop()
    used, unused = watched.job(77)["gpus"]
    assert [(found["index"], found["given"], found["opened"]) for found in (used, unused)] == [
        (1, True, True), (2, True, False)]
    assert (unused["util_pct"], unused["memory_peak_bytes"]) == (0, 0) and unused["energy_joules"] > 0
    assert "given to the job, and never opened" in me.jobsight("job", 77).stdout


def test_a_card_that_is_lost_is_flagged_and_the_others_go_on(gpus, guest):
    pids = [start_on_card(gpus, index) for index in range(2)]
    gpus.show(card("busy", pids[0]), card("busy", pids[1]))
    agent = Agent(guest, "500ms")
    gpus.await_readings(2)
    gpus.show(card("busy", pids[0], lost=True), card("busy", pids[1]))
    lost = gpus.await_readings(2, lambda row: row["Failing"])[-1]
    agent.stop()
    assert (lost["UUID"], lost["Utilization"], lost["Power"]) == ("GPU-00000000", None, None)
    assert [only_card(guest, pid)["failed"] for pid in pids] == [True, False]
    assert [job["job"] for job in guest.ask("jobs", "-q", "gpufail = 1")] == pids[:1]


@pytest.mark.parametrize("call, fault, says", [
    ("Init_v2", "hang", "does not answer"), ("Init_v2", 18, "error 18"), ("Init_v2", "crash", "crashed"),
    ("DeviceGetTotalEnergyConsumption", "hang", "does not answer"), ("DeviceGetSamples", "crash", "crashed")])
def test_a_failing_library_costs_no_sample_and_is_tried_again(gpus, guest, call, fault, says):
    pid = start_on_card(gpus)
    gpus.configure("gpu-timeout = 2s")
    gpus.show(card("busy", pid), **{call: fault})
    agent = Agent(guest, "200ms")
    wait_until(lambda: guest.ask("agents")[0]["gpufailures"] >= 2)
    status, = guest.ask("agents")
    samples = guest.records(NODE_SAMPLE)
    with open(f"/proc/{agent.process.pid}/task/{agent.process.pid}/children") as children:
        assert len(children.read().split()) <= 5
    assert says in status["gpufailure"] and status["gpufailures"] < 5
    own = [row for row in guest.records(PROCESS_SAMPLE) if row["PID"] == pid]
    assert len(own) >= len(samples) and not any("GPU_PCT_MICRO" in row for row in own)

    gpus.show(card("busy", pid))
    gpus.await_readings(2)
    agent.stop()
    assert only_card(guest, pid)["util_pct"] == approx(98, abs=1)


def test_samples_go_on_while_the_library_hangs(gpus, guest):
    gpus.configure("gpu-timeout = 1h")
    gpus.show(idle_card())
    agent = Agent(guest, "200ms")
    gpus.await_readings(2)
    gpus.show(idle_card(), DeviceGetMemoryInfo_v2="hang")
    agent.await_samples(15)
    agent.stop()
    assert guest.records(CARD_SAMPLE)[-1]["time"] < guest.records(NODE_SAMPLE)[-10]["time"]


def test_a_report_says_that_the_library_failed(gpus, guest):
    gpus.show(idle_card(), Init_v2=18)
    run = guest.start("jobsight", "run", "--", "workload", "await", "go")
    wait_until(lambda: any("GPU_FAILURE" in row for row in guest.records(WATCH)))
    (guest.home / "go").touch()
    assert "GPU      unknown: NVIDIA: NVML does not start, with error 18" in run.communicate(timeout=60)[1]
    assert "error 18" in guest.ask("job")["gpu_failure"]


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_failing_library_does_not_hold_up_a_command(gpus, guest, fault):
    gpus.configure("gpu-timeout = 1h")
    gpus.show(idle_card(), Init_v2=fault)
    report = guest.jobsight("run", "--", "workload", "burn", 0.3, "exit", 7, status=7).stderr
    assert "failed with status 7" in report and guest.ask("job")["cpu_seconds"] >= 0.3
    assert guest.ask("job")["gpus"] == [] and guest.ask("job")["gpu_energy_joules"] is None
