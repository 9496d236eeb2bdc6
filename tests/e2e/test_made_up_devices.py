"""Hardware that this machine does not have, in made-up /proc and /sys trees."""

import itertools
import time

import pytest
from pytest import approx

from harness import CARD_SAMPLE, Agent, wait_until

GB = 1000000000
SLURM_JOB = "0::/system.slice/slurmstepd.scope/job_{}/step_0"


def link(node, name, target):
    (node.root / name).parent.mkdir(parents=True, exist_ok=True)
    (node.root / name).symlink_to(target)


def at(node, seconds, busy_ticks=0):
    """Sets the node's uptime, and how long each of its four cores has been busy."""
    cores = "".join(f"cpu{core} {busy_ticks} 0 0 5000 0 0 0 0 0 0\n" for core in range(4))
    node.write({"proc/uptime": f"{seconds}.00 1.00\n", "proc/stat": f"cpu  {4 * busy_ticks} 0 0 1 0 0 0 0\n" + cores})


def counters(node, step):
    """In each step, a different number of gigabytes passes each way through each device."""
    def port(name, received, sent):
        return f"{name:>6}: {received * step * GB} 1 0 0 0 0 0 0 {sent * step * GB} 1 0 0 0 0 0 0\n"

    def disk(name):
        return f" 259 0 {name} 5 0 {step * 7 * GB // 512} 1 6 0 {step * 8 * GB // 512} 2 0 3 4\n"

    def nfs(point):
        return (f"device server:/home mounted on {point} with fstype nfs4 statvers=1.1\n\topts:\trw\n"
                f"\tbytes:\t1 2 3 4 {step * 9 * GB} {step * 10 * GB} 0 0\n")

    node.write({
        "proc/net/dev": "Inter-|   Receive\n face |bytes\n" + port("lo", 99, 99) + port("eno1", 1, 2) +
                        port("bond0", 1, 2) + port("ib0", 3, 4),
        **{f"sys/class/net/{name}/type": f"{kind}\n" for name, kind in dict(lo=772, eno1=1, bond0=1, ib0=32).items()},
        "sys/class/net/eno1/device/uevent": "", "sys/class/net/ib0/device/uevent": "",
        "sys/class/infiniband/mlx5_0/ports/1/link_layer": "InfiniBand\n",
        "sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data": f"{step * 5 * GB // 4}\n",
        "sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data": f"{step * 6 * GB // 4}\n",
        "proc/diskstats": disk("nvme0n1") + disk("nvme0n1p1") + disk("dm-0"),
        "sys/block/nvme0n1/device/uevent": "", "sys/block/dm-0/size": "1\n",
        "proc/self/mountinfo": "40 1 0:50 / /home rw - nfs4 server:/home rw\n"
                               "41 1 0:50 /alice /work rw - nfs4 server:/home rw\n"
                               "42 1 0:51 / /ro ro - nfs4 server:/home ro\n",
        "proc/self/mountstats": "device proc mounted on /proc with fstype proc\n" + nfs("/home") + nfs("/work") +
                                nfs("/ro"),
        "sys/kernel/debug/lustre/llite/scratch-ffff8a/stats":
            f"snapshot_time 1.5 secs.nsecs\nread_bytes 4 samples [bytes] 1 9 {step * 11 * GB} 77\n"
            f"write_bytes 4 samples [bytes] 1 9 {step * 12 * GB}\n",
    })


def rates(account):
    return {(row["class"], row["device"]): (row["in"], row["out"]) for row in account.ask("devices")
            if row["class"] != "scratch"}


def test_each_port_disk_and_file_system_counts_once(me, node):
    for step in (1, 2):
        at(node, 1000 * step)
        counters(node, step)
        node.process(300, "solver", cgroup=SLURM_JOB.format(7), ticks=100 * step)
        node.sample()
    mb = GB // 1000
    assert rates(me) == {
        ("ethernet", "eno1"): (mb, 2 * mb), ("ipoib", "ib0"): (3 * mb, 4 * mb),
        ("infiniband", "mlx5_0:1"): (5 * mb, 6 * mb), ("disk", "nvme0n1"): (7 * mb, 8 * mb),
        ("nfs", "server:/home"): (9 * mb, 10 * mb), ("lustre", "scratch-ffff8a"): (11 * mb, 12 * mb),
        ("nfs", "server:/home mounted on /ro"): (9 * mb, 10 * mb)}
    load = me.ask("load", "--last", "--fmt", "network,storage,power")[0]
    assert [load[f"node-{name}"] for name in ("eth-out", "rdma-in", "disk-written", "nfs-read", "lustre-written")] == [
        2 * mb, 5 * mb, 8 * mb, 18 * mb, 12 * mb]
    assert load["node-cpupower"] is None and load["node-gpupower"] is None
    whole = {flow["device"]: flow for flow in me.ask("job", 7)["whole_nodes"]}
    assert whole["scratch"]["class"] == "lustre" and whole["scratch"]["out_bytes"] > 0
    report = me.jobsight("job", 7).stdout
    assert "whole node, other jobs included" in report and max(map(len, report.splitlines())) <= 80
    assert me.ask("diskprof")[0]["Name"] == "nvme0n1"


@pytest.mark.parametrize("change", [
    {"proc/sys/kernel/random/boot_id": "boot-2\n"},
    {"sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data": "5\n"},
    {"sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data": "4294967295\n"},
    {"sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data": "N/A (no PMA)\n"}])
def test_a_counter_that_is_reset_stuck_or_unreadable_gives_no_rate(me, node, change):
    for step in (1, 2):
        at(node, 1000 * step)
        counters(node, step)
        node.write(change if step == 2 else {})
        node.sample()
    assert rates(me).get(("infiniband", "mlx5_0:1"), (None,))[0] is None


@pytest.mark.parametrize("disk_counts", [False, True], ids=["Linux 5.14", "Linux 6.2"])
def test_an_nvme_disk_with_paths_counts_once(me, node, disk_counts):
    for step in (1, 2):
        at(node, 1000 * step)
        sectors = {"nvme0n1": 2000 * step * disk_counts, "nvme0c0n1": 1000 * step, "nvme0c1n1": 1000 * step}
        figures = {name: f"{count:8} 0 {count} 0 0 0 0 0 0 0 0\n" for name, count in sectors.items()}
        node.write({"proc/diskstats": "".join(f" 259 0 {name} {text}" for name, text in figures.items())})
        for name, text in figures.items():
            node.write({f"sys/block/{name}/stat": text, f"sys/block/{name}/device/uevent": "",
                        f"sys/block/{name}/hidden": f"{int('c' in name)}\n"})
        node.sample()
    assert sum(read for read, _ in rates(me).values()) == 1024


def test_scratch_space_is_that_of_the_real_file_system(guest):
    guest.configure(f"[devices]\nscratch = {guest.home}, /no/such/place")
    agent = Agent(guest)
    agent.await_samples(3)
    agent.stop()
    found = [row for row in guest.ask("devices") if row["class"] == "scratch"]
    size_kib = int(guest.run("df", "-k", "--output=size", guest.home).stdout.split()[1])
    assert {(row["device"], row["size"]) for row in found} == {(str(guest.home), size_kib)}
    assert 0 < found[0]["used"] < size_kib


def test_a_job_uses_verbs_if_it_opens_an_adapter(me, node):
    node.process(300, "mpi-good", cgroup=SLURM_JOB.format(7))
    node.process(400, "mpi-bad", cgroup=SLURM_JOB.format(8))
    link(node, "proc/300/fd/5", "/dev/infiniband/uverbs0")
    link(node, "proc/400/fd/5", "socket:[99]")
    node.sample()
    assert me.ask("job", 7)["uses_verbs"] is None
    node.write({"sys/class/infiniband_verbs/uverbs0/ibdev": "mlx5_0\n"})
    node.sample()
    assert [me.ask("job", job)["uses_verbs"] for job in (7, 8)] == [True, False]
    assert [job["job"] for job in me.ask("jobs", "-u", "-", "-q", "verbs")] == [7]
    assert "it uses verbs" in me.jobsight("job", 7).stdout


def rapl(node, package_joules, dram_joules):
    zones = {"intel-rapl:0": ("package-0", package_joules), "intel-rapl:0:0": ("core", package_joules // 2),
             "intel-rapl:0:1": ("dram", dram_joules), "intel-rapl:1": ("psys", package_joules),
             "intel-rapl-mmio:0": ("package-0", package_joules)}
    for zone, (name, joules) in zones.items():
        node.write({f"sys/class/powercap/{zone}/name": name + "\n",
                    f"sys/class/powercap/{zone}/energy_uj": f"{joules * 1000000}\n",
                    f"sys/class/powercap/{zone}/max_energy_range_uj": "65000000000\n"})


@pytest.mark.parametrize("busy_ticks, job_ticks, joules", [
    (10000, (30000, 10000), (9000, 3000)),
    # One core of four is at work, and the node counts as half busy.
    (2500, (10000, 0), (6000, 0))])
def test_cpu_energy_is_shared_by_cpu_time_across_a_wrap(me, node, busy_ticks, job_ticks, joules):
    def set_state(is_later):
        at(node, 1000 + 100 * is_later, busy_ticks * is_later)
        rapl(node, 6000 if is_later else 61000, 2000 * is_later)
        for job, ticks in enumerate(job_ticks, 7):
            node.process(100 * job, "solver", cgroup=SLURM_JOB.format(job), ticks=ticks * is_later)

    set_state(False)
    agent = Agent(me, "1h", ("--sysroot", node.root))
    set_state(True)
    agent.stop()
    assert [me.ask("job", job)["cpu_energy_joules"] for job in (7, 8)] == approx(joules, rel=0.001)
    assert {row["device"]: row["power"] for row in me.ask("devices")} == {"package-0": 100, "dram-0": 20}
    assert "Wh as its share of CPUs" in me.jobsight("job", 7).stdout


def drm_card(node, number, driver, files):
    directory = f"sys/class/drm/card{number}/"
    node.write({directory + "device/uevent": f"DRIVER={driver}\nPCI_ID=1002:740F\nPCI_SLOT_NAME=0000:0{number}:00.0\n",
                f"sys/class/drm/card{number}-DP-1/device/uevent": "",
                **{directory + name: f"{value}\n" for name, value in files.items()}})


def drm_client(node, pid, card, client, lines, fds=(4,)):
    for fd in fds:
        if not (node.root / f"proc/{pid}/fd/{fd}").is_symlink():
            link(node, f"proc/{pid}/fd/{fd}", "/dev/dri/renderD128")
        node.write({f"proc/{pid}/fdinfo/{fd}": f"pos:\t0\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:0{card}:00.0\n" +
                                               "".join(f"{key}:\t{value}\n" for key, value in lines.items())})


def test_amd_cards_with_rocm_and_graphics_processes(me, node):
    for number in (1, 2):
        drm_card(node, number, "amdgpu", {
            "device/unique_id": f"abc{number}", "device/product_name": "Instinct MI210",
            "device/gpu_busy_percent": 40 * number, "device/mem_info_vram_used": 3 << 30,
            "device/mem_info_vram_total": 64 << 30, "device/hwmon/hwmon3/power1_average": 250000000,
            "device/hwmon/hwmon3/temp1_input": 61000, "device/hwmon/hwmon3/freq1_input": 1700000000})
    for pid in (300, 400):
        node.process(pid, "train", cgroup=SLURM_JOB.format(pid))
    drm_client(node, 300, 1, 5, {"drm-memory-vram": "1048576 KiB"}, fds=(4, 5))
    drm_client(node, 400, 2, 6, {"drm-memory-vram": "0 KiB"})
    drm_client(node, 400, 1, 7, {"drm-memory-vram": "12 KiB"}, fds=(6,))
    node.process(500, "viewer", cgroup=SLURM_JOB.format(500))
    drm_client(node, 500, 2, 8, {"drm-memory-vram": "64 MiB", "drm-engine-gfx": "5 ns"})
    node.process(600, "hidden", cgroup=SLURM_JOB.format(600))
    node.write({"sys/class/kfd/kfd/topology/nodes/0/gpu_id": "0\n",
                "sys/class/kfd/kfd/topology/nodes/1/gpu_id": "777\n",
                "sys/class/kfd/kfd/topology/nodes/1/properties": "location_id 512\ndomain 0\n",
                "sys/class/kfd/kfd/proc/400/vram_777": f"{2 << 30}\n"})
    agent = Agent(me, "500ms", ("--sysroot", node.root))
    seconds = iter(range(1001, 9000))
    wait_until(lambda: at(node, next(seconds)) or len(me.records(CARD_SAMPLE)) >= 12)
    agent.stop()
    (graphics,), (rocm,), (idle,) = (me.ask("job", job)["gpus"] for job in (300, 400, 500))
    assert (idle["util_pct"], idle["shared"]) == (0, True) and me.ask("jobs", "-j", 600)[0]["gpu-avg"] is None
    assert (graphics["uuid"], graphics["memory_peak_bytes"], graphics["util_pct"]) == ("GPU-abc1", 1 << 30, approx(40))
    assert (rocm["uuid"], rocm["memory_peak_bytes"], rocm["util_pct"]) == ("GPU-abc2", 2 << 30, approx(80))
    assert (rocm["sm_active_pct"], rocm["card_power_watts"], rocm["card_temperature_peak_celsius"]) == (None, 250, 61)
    assert [(card["Manufacturer"], card["Model"], card["Memory"], card["HasSM"]) for card in me.ask("card")][-2:] == [
        ("AMD", "Instinct MI210", 64 << 20, False)] * 2
    assert me.ask("gpu")[-1]["CEClock"] == 1700


def sample_cards(me, node):
    agent = Agent(me, "500ms", ("--sysroot", node.root))
    wait_until(lambda: len({row["time"] for row in me.records(CARD_SAMPLE)}) >= 3)
    agent.stop()
    return me.records(CARD_SAMPLE)


def test_an_amd_card_that_sleeps_is_idle_and_its_sensors_are_not_read(me, node):
    for number, status in enumerate(("suspended", "active", "unsupported"), 1):
        drm_card(node, number, "amdgpu", {
            "device/power/runtime_status": status, "device/gpu_busy_percent": 40, "device/mem_info_vram_used": 1 << 20,
            "device/hwmon/hwmon3/power1_average": 9000000, "device/hwmon/hwmon3/temp1_input": 61000})
    assert {(row["INDEX"], row["GPU_PCT_MICRO"], row["GPU_KIB"], row.get("POWER_MW"), row.get("TEMPERATURE_C"))
            for row in sample_cards(me, node)} == {
        (0, 0, 1024, None, None), (1, 40000000, 1024, 9000, 61), (2, 40000000, 1024, 9000, 61)}


def test_a_rocm_process_has_its_memory_on_all_partitions_of_a_card(me, node):
    drm_card(node, 2, "amdgpu", {"device/gpu_busy_percent": 40})
    node.process(400, "train", cgroup=SLURM_JOB.format(400))
    drm_client(node, 400, 2, 6, {"drm-memory-vram": "1024 MiB"})
    for part in (0, 1):
        node.write({f"sys/class/kfd/kfd/topology/nodes/{part}/gpu_id": f"77{part}\n",
                    f"sys/class/kfd/kfd/topology/nodes/{part}/properties": f"location_id {512 + part}\ndomain 0\n",
                    f"sys/class/kfd/kfd/proc/400/vram_77{part}": f"{2 + part << 30}\n"})
    sample_cards(me, node)
    assert [card["memory_peak_bytes"] for card in me.ask("job", 400)["gpus"]] == [5 << 30]


@pytest.mark.parametrize("driver", ["i915", "xe"])
def test_intel_cards_are_as_busy_as_their_clients(me, node, driver):
    def set_state(seconds):
        at(node, 1000 + seconds)
        for pid, share in ((300, 0.5), (400, 0.1)):
            busy = {"drm-engine-compute": f"{int(seconds * share * 4e9)} ns", "drm-engine-capacity-compute": 4,
                    "drm-engine-copy": f"{seconds * 1000} ns", "drm-resident-local0": "512 MiB"}
            if driver == "xe":
                busy = {"drm-cycles-ccs": int(seconds * share * 1e6), "drm-total-cycles-ccs": seconds * 1000000,
                        "drm-resident-vram0": "512 MiB", "drm-resident-system": "9 MiB"}
            drm_client(node, pid, 1, pid, busy)

    drm_card(node, 1, driver, {})
    for pid in (300, 400):
        node.process(pid, "infer", cgroup=SLURM_JOB.format(pid))
    set_state(0)
    agent = Agent(me, "500ms", ("--sysroot", node.root))
    seconds = iter(range(1, 1000))

    def has_even_readings():
        set_state(next(seconds))
        time.sleep(0.2)
        return sum(row.get("GPU_PCT_MICRO") == 60000000 for row in me.records(CARD_SAMPLE)) >= 2

    wait_until(has_even_readings)
    agent.stop()
    assert {row["gpu"] for row in me.ask("profile", "-j", 300)} >= {50}
    assert {row["gpu"] for row in me.ask("profile", "-j", 400)} >= {10}
    found, = me.ask("job", 300)["gpus"]
    assert (found["memory_peak_bytes"], found["memory_total_bytes"], found["shared"]) == (512 << 20, None, True)


def test_an_intel_card_may_tell_only_of_its_package_or_have_no_power_limit(me, node):
    drm_card(node, 1, "xe", {"device/hwmon/hwmon3/energy2_input": 5, "device/hwmon/hwmon3/power2_max": 190000000})
    drm_card(node, 2, "i915", {"device/hwmon/hwmon4/power1_max": 0})
    agent = Agent(me, "500ms", ("--sysroot", node.root))
    wait_until(lambda: any("GPU_ENERGY_MJ" in row for row in me.records(CARD_SAMPLE)))
    agent.stop()
    assert {(row["INDEX"], row.get("POWER_LIMIT_MW")) for row in me.records(CARD_SAMPLE)} == {(0, 190000), (1, None)}


def test_an_intel_card_is_not_taken_for_one_of_its_tiles(me, node):
    for number, monitors in enumerate(itertools.permutations(("i915", "i915_gt0", "i915_gt1")), 1):
        files = {f"device/hwmon/hwmon{place}/name": name for place, name in enumerate(monitors)}
        drm_card(node, number, "i915", {**files, f"device/hwmon/hwmon{monitors.index('i915')}/power1_max": 600000000})
    assert {row.get("POWER_LIMIT_MW") for row in sample_cards(me, node)} == {600000}


def test_a_node_without_cards_starts_no_helper_for_them(me, node):
    def helpers():
        agent = Agent(me, "100ms", ("--sysroot", node.root))
        agent.await_samples(2)
        with open(f"/proc/{agent.process.pid}/task/{agent.process.pid}/children") as children:
            count = len(children.read().split())
        agent.stop()
        return count

    without = helpers()
    assert me.ask("agents")[0]["gpufailures"] is None
    drm_card(node, 1, "amdgpu", {})
    assert helpers() == without + 1
