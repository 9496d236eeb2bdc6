"""Where a job would fit, and how runs compare."""

import time

import pytest
from pytest import approx

from logs import GIB, accounting, envelope, load, local, write
from test_findings import job, node, work


def other_node(name, cpus, gib, cluster="hpc.example", model="Test CPU"):
    return envelope("sysinfo", 0, name, cluster, sockets=1, cores_per_socket=cpus, threads_per_core=1, cpu_model=model,
                    memory=gib * GIB)


SITE = other_node("tiny", 2, 64) + other_node("thin", 64, 4) + other_node("big", 128, 1024) + \
    "".join(other_node(name, 8, 16, "lab.example", "Fast CPU") for name in ("small1", "small2"))
BENCHMARKS = "program,node type,time\nsolver,n[1-9],100\nsolver,Fast CPU,50.5\nother,big,1\n"


def fits(account, *fields):
    return [[row[field] for field in fields] for row in account.ask("fit", 100, "--to", "2025-03-02")]


def test_the_types_that_hold_the_measured_need_come_smallest_first(me):
    load(me, *job({"cores": 4, "gib": 6}, cpus=32, gib=100, others=SITE))
    assert fits(me, "cluster", "hosts", "ran-here") == \
        [["lab.example", ["small1", "small2"], False], ["hpc.example", ["n1"], True], ["hpc.example", ["big"], False]]
    assert me.jobsight("fit", 100).stdout.startswith("Job 100 needs 4 CPUs and 7.20G on one node.")


def test_a_job_that_ran_out_of_memory_needs_more_than_it_had(me):
    load(me, *job({"cores": 30, "gib": 7}, cpus=32, State="OUT_OF_MEMORY"))
    assert me.jobsight("fit", 100).stdout.startswith("Job 100 needs 30 CPUs and 16.0G")


def test_cards_that_hold_it_come_smallest_first(me):
    load(me, *job({"gpus": [50], "card_gib": 20}, gpus=1,
                  others=SITE + node("t4", 1, card_gib=16, model="T4") + node("a30", 2, card_gib=32, model="A30")))
    assert fits(me, "hosts", "card") == [[["a30"], "A30"], [["n1"], "A100"]]


def test_spare_capacity_and_queue_wait_are_of_the_last_week(me):
    load(me, *job({"cores": 8}, cpus=8, Submit=local(-1800), others=SITE))
    (me.home / "step").write_text(str(1740823200 + 7200 - int(time.time())))
    me.environment.update(me.pretend(clock=me.home / "step"))
    rows = {row["hosts"][0]: (row["spare"], row["wait"]) for row in me.ask("fit", 100)}
    assert rows["n1"] == (75, 1800) and rows["big"] == (None, None)


@pytest.mark.parametrize("text", [
    BENCHMARKS, BENCHMARKS.replace(",", ";").replace(".", ",").replace("\n", "\r\n"), "\ufeff" + BENCHMARKS.upper(),
    "Benchmarks of 2025\n\n" + BENCHMARKS.replace(",", "\t") + "\t\t\n",
    'Time (min),Notes,Program,Node type\n1:40:00,"a, b",solver,n1\n50.5,,solver,Fast CPU\n',
    BENCHMARKS.replace(" ", "\u00a0"),
], ids=["plain", "semicolons", "capitals", "title and tabs", "other columns", "pasted"])
def test_benchmarks_give_an_estimate(me, text):
    load(me, *job(others=SITE))
    me.configure(f"[site]\nbenchmarks = {write(me, 'times.csv', text)}\n")
    assert fits(me, "estimate") == [[1818], [3600], [None]]


@pytest.mark.parametrize("text, complaint", [
    ("program,time\nsolver,1\n", "no line names the columns"),
    ("program;node type;time\nsolver;n1;1,500\n", "times.csv:2: '1,500' could have thousands or decimals"),
    ("program,node type,time\nsolver,n1,1:30\n", "could be hours or minutes"),
])
def test_a_table_that_is_not_clear_costs_only_the_estimates(me, text, complaint):
    load(me, *job(others=SITE))
    me.configure(f"[site]\nbenchmarks = {write(me, 'times.csv', text)}\n")
    ran = me.jobsight("fit", 100)
    assert complaint in ran.stderr and "small[1-2]" in ran.stdout


def test_a_job_that_was_not_measured_has_no_need(me):
    load(me, accounting({"JobID": 100}), node("n1"), work("n2", 1).replace('"job":100', '"job":5'))
    assert "was not measured" in me.jobsight("fit", 100, status=1).stderr


def test_compare_gives_speed_up_and_parallel_efficiency(me):
    load(me, accounting(*({"JobID": number, "AllocTRES": f"cpu={cpus},node=1", "End": local(seconds), "State": state}
                          for number, cpus, seconds, state in ((1, 2, 3600, "COMPLETED"), (2, 4, 2000, "COMPLETED"),
                                                               (3, 16, 900, "COMPLETED"), (4, 32, 10, "FAILED")))))
    assert [(row["job"], row["speed-up"], row["parallel-eff"]) for row in me.ask("compare", 1, 2, 3, 4)] == \
        [(1, 1, 100), (2, approx(1.8), approx(90)), (3, 4, 50), (4, None, None)]
    assert max(map(len, me.jobsight("compare", 1, 2).stdout.splitlines())) <= 80
    assert "two or more" in me.jobsight("compare", 1, status=2).stderr
    assert "job 9" in me.jobsight("compare", 1, 9, status=1).stderr
