"""A job's curves by node, command and card."""

import pytest
from pytest import approx

from logs import GIB, START, envelope, load, sample, stamp
from made_up_site import HOUR, samples, set_clock, task


def by_name(rows, field):
    names = dict.fromkeys(row["name"] for row in rows)
    return {name: [row[field] for row in rows if row["name"] == name] for name in names}


def test_commands_and_nodes_are_added_up_and_a_silence_is_a_gap(me):
    solver, helper = task(5, 4, gib=2, batch=True), task(1, 1, batch=True, cmd="helper")
    load(me, samples("c1", 5, solver), samples("c1", 1, helper).replace("1100", "1101"), samples("c2", 2, solver))
    commands, nodes = (by_name(me.ask("curves", 100, "--by", by), "cpu") for by in ("command", "node"))
    assert {name: (values[2], values[8], values[-1]) for name, values in commands.items()} == {
        "solver": (800, 800, 400), "helper": (100, 0, 0)}
    assert (nodes["c1"][2], len(nodes["c1"]), len(nodes["c2"])) == (500, 30, 12)
    assert by_name(me.ask("curves", 100), "res")["c1"][2] == 3 * GIB


def test_reducing_keeps_the_peak_and_zooming_shows_it(me):
    load(me, samples("c1", 100, task(100, 1, batch=True)),
         samples("c1", 0.2, task(0.2, 8, 50, batch=True), start=50).replace("1100", "1101"))
    rows = me.ask("curves", 100, "--width", 10)
    assert len(rows) <= 11 and max(row["cpu"] for row in rows) < 150 and max(row["cpu_peak"] for row in rows) == 900
    rows = me.ask("curves", 100, "--zoom", f"{stamp(49 * HOUR)},{stamp(51 * HOUR)}")
    assert rows[0]["at"] == START.timestamp() + 49 * HOUR and max(row["cpu"] for row in rows) == 900


def test_of_many_there_are_the_extremes_or_a_sum_of_the_rest(me):
    load(me, *(samples(f"c{i}", 1, task(1, i, batch=True, cmd=f"step{i}")) for i in range(1, 13)))
    assert list(by_name(me.ask("curves", 100), "cpu")) == ["c1", "c2", "c3", "c4", "c9", "c10", "c11", "c12"]
    assert "4 between them" in me.jobsight("curves", 100).stderr
    commands = by_name(me.ask("curves", 100, "--by", "command"), "cpu")
    assert (len(commands), commands["(others)"][2]) == (8, 1500)


def test_a_job_has_its_own_cards_and_a_node_all(me):
    cards = {"gpus": [{"index": i, "uuid": f"GPU-g1-{i}", "ce_util": 10 * i + 10, "memory": GIB} for i in range(3)]}
    load(me, "".join(envelope("sample", at, "g1", system=cards, jobs=[task(1, cards=[1])(at, "g1")])
                     for at in range(0, HOUR + 1, 300)))
    assert {name: set(values) for name, values in by_name(me.ask("curves", 100, "--by", "card"), "gpu").items()} == {
        "g1 GPU 1": {20}}
    rows = me.ask("curves", "--by", "card", "--host", "g1", "--from", stamp(0), "--to", stamp(HOUR))
    assert len(by_name(rows, "gpu")) == 3
    assert "0 nodes" in me.jobsight("curves", "--by", "card", "--host", "g2", status=1).stderr


def test_a_real_jobs_curves_add_up_to_its_time(me):
    me.jobsight("run", "--interval", "100ms", "--", "workload", "burn", 1)
    assert sum(row["cpu"] / 100 * row["step"] for row in me.ask("curves", "last")) == approx(
        me.ask("job")["cpu_seconds"], rel=0.15)


def test_what_only_the_cgroup_counted_makes_no_dip(node, me):
    """That is recorded a sample late, in a row that spans two."""
    cgroup = "system.slice/slurmstepd.scope/job_5"
    node.write({"proc/self/mountinfo": "1 1 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"})
    for minute in range(12):
        set_clock(me, minute / 60)
        node.write({"proc/uptime": f"{1000 + 60 * minute}.00 1.00\n",
                    f"sys/fs/cgroup/{cgroup}/cpu.stat": f"usage_usec {(60 * minute + minute // 4) * 10 ** 6}\n"})
        node.process(20, "app", ticks=6000 * minute, cgroup=f"0::/{cgroup}/step_0", born=99_999)
        node.sample()
    assert me.ask("job", 5)["unattributed_cpu_seconds"] == 2
    for by, name in (("command", "app"), ("node", "c1")):
        rows = [row for row in me.ask("curves", 5, "--by", by) if row["name"] == name][1:-1]
        assert len(rows) > 6 and [(row["cpu"], row["res"]) for row in rows] == [(approx(100, abs=5), 3072)] * len(rows)


def test_runs_that_share_a_job_and_a_node_add_up(me):
    runs = [me.start("jobsight", "run", "--interval", f"{ms}ms", "--", "workload", "hold", 100, "sleep", 3,
                     env={"SLURM_JOB_ID": "5"}) for ms in (100, 170)]
    assert [run.wait() for run in runs] == [0, 0]
    row = max(me.ask("curves", 5), key=lambda row: row["res"] or 0)
    assert row["res_peak"] >= row["res"] == approx(200 << 10, rel=0.25)


@pytest.mark.parametrize("interval", [60, 300, 900])
def test_each_view_of_a_process_has_its_use_at_any_interval_of_sonars(me, interval):
    """It keeps two cores busy, and reads a KiB a second. A node's very first sample is taken to cover five minutes."""
    load(me, sample(0, job=99), *(sample(at, cpu_avg=200, cpu_time=2 * at, data_read=at)
                                  for at in range(interval, 3 * HOUR, interval)))
    command, = me.ask("job", 100, "--commands")["commands"]
    assert set(command["cpu_cores_over_time"]) == {2} and set(command["memory_bytes_over_time"]) == {2 * GIB * 1024}
    for by in ("node", "command"):
        assert {(row["cpu"], row["read"]) for row in me.ask("curves", 100, "--by", by)[2:]} == {(200, 1024)}
    assert {row["read"] for row in me.ask("profile", "-j", 100, "--fmt", "read")} == {None, 1024}
