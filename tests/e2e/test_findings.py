"""Each built-in rule, on made-up jobs: one that it must find, and near misses that it must leave alone."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from harness import ROOT
from logs import GIB, accounting, envelope, load, local

HOUR = 12  # samples


def node(name, cards=0, threads=1, card_gib=80, model="A100"):
    """It has 32 CPUs and 128 GiB."""
    return envelope("sysinfo", -600, name, sockets=2, cores_per_socket=16 // threads, threads_per_core=threads,
                    cpu_model="Test CPU", memory=128 * GIB,
                    cards=[{"index": i, "uuid": f"GPU-{name}-{i}", "model": model, "memory": card_gib * GIB}
                           for i in range(cards)])


def at(figure, step):
    return figure(step) if callable(figure) else figure


def work(name, samples, cores=4, gib=6, gpus=(), card_gib=40, io_mib=0):
    """Samples of job 100, five minutes apart. A figure may be a function of the sample's number."""
    lines, cpu_seconds = [], 0
    for step in range(samples + 1):
        cpu_seconds += at(cores, step) * 300 if step else 0
        cards = [{"index": i, "uuid": f"GPU-{name}-{i}", "gpu_util": at(pct, step),
                  "gpu_memory": round(at(card_gib, step) * GIB)} for i, pct in enumerate(gpus)]
        process = {"cmd": "solver", "pid": 1100, "cpu_avg": 100 * at(cores, step), "cpu_time": round(cpu_seconds),
                   "virtual_memory": 2 * GIB, "resident_memory": round(at(gib, step) * GIB), "gpus": cards,
                   "data_read": io_mib * 1024 * 300 * step, "data_written": 0}
        lines.append(envelope("sample", 300 * step, name, system={},
                              jobs=[{"job": 100, "user": "alice", "processes": [process]}]))
    return "".join(lines)


def job(*nodes, cpus=4, gib=8, gpus=0, hours=1, host=None, others="", **row):
    """Each of the nodes is what the job did there. Unless a test says otherwise, the job is a good one."""
    names = [f"n{i + 1}" for i in range(len(nodes) or 1)]
    given = f"cpu={cpus},mem={gib}G,node={len(names)}" + (f",gres/gpu={gpus}" if gpus else "")
    return [accounting({"JobID": 100, "AllocTRES": given, "NodeList": ",".join(names), "End": local(hours * 3600),
                        "Timelimit": f"{hours:02}:10:00", **row}),
            others + "".join(node(name, **host or {"cards": 4 if gpus else 0}) for name in names),
            "".join(work(name, hours * HOUR, **figures) for name, figures in zip(names, nodes or [{}]))]


FULL = {"cores": 32, "gib": 100}
SMALL_CARD = node("t1", cards=1, card_gib=16, model="T4")

CASES = {
    "good": (job(), [], []),
    "good on whole nodes": (job(FULL, FULL, cpus=64, gib=250), [], []),
    "good on cards": (job({"gpus": [90, 95], "cores": 1}, gpus=2), [], []),
    "node failed": (job({"cores": 1}, State="NODE_FAIL"), ["node-failed"], []),
    "out of memory": (job({"gib": 1}, State="OUT_OF_MEMORY"), ["out-of-memory"], ["--mem=16G"]),
    "timeout": (job(State="TIMEOUT", Timelimit="01:00:00"), ["timed-out"], ["--time=02:00:00"]),
    "hung": (job({"cores": 0, "gib": 0.1}, State="TIMEOUT"), ["timed-out", "nothing-ran"], []),
    "nothing ran": (job({"cores": 0, "gib": 0.1}, Timelimit="1-00:00:00"), ["nothing-ran"], []),
    "an idle shell": (job({"cores": 0}, JobName="interactive"), [], []),
    "idle node": (job({}, {"cores": 0}, cpus=8, gib=16), ["unused-nodes"],
                  ["--nodes=1", "--ntasks=1", "--cpus-per-task=4"]),
    "serial": (job({"cores": 1}), ["serial-code"], ["--ntasks=1", "--cpus-per-task=1", "--mem=8G"]),
    "one core of two threads": (job({"cores": 1}, cpus=2, host={"threads": 2}), ["hyperthreads"], []),
    "half of the threads": (job({"cores": 4}, cpus=8, host={"threads": 2}), ["hyperthreads"], []),
    "low use": (job({"cores": 6}, cpus=16), ["low-cpu-use"], ["--cpus-per-task=6", "--ntasks=1", "--mem=8G"]),
    "imbalance": (job(FULL, FULL, {**FULL, "cores": 8}, cpus=96, gib=360), ["imbalance"], []),
    "spread thin": (job({}, {}, cpus=8, gib=64, NTasks=8), ["spread-too-thin", "too-much-memory"],
                    ["--nodes=1", "--ntasks=8", "--ntasks-per-node=8", "--mem=15G"]),
    "wide in one phase": (job({"cores": lambda step: 16 * (step < 5)}, cpus=16), ["low-cpu-use"], []),
    "fewer CPUs need their time": (job({"cores": 6}, cpus=16, Timelimit="1-00:00:00"),
                                   ["low-cpu-use", "time-limit-too-long"],
                                   ["--cpus-per-task=6", "--ntasks=1", "--mem=8G"]),
    "no node has more": (job({"gib": 1}, gib=128, State="OUT_OF_MEMORY"), ["out-of-memory"], []),
    "failed before its peak": (job({"gib": 1}, gib=64, State="FAILED"), ["too-much-memory"], []),
    "spread for memory": (job({"gib": 100}, {"gib": 100}, cpus=8, gib=240), [], []),
    "too much memory": (job({"gib": 5}, gib=64), ["too-much-memory"], ["--mem=6G"]),
    "a whole node's memory": (job({"cores": 32}, cpus=32, gib=128), [], []),
    "a whole node for one core": (job({"cores": 1, "gib": 5}, cpus=32, gib=128), ["serial-code", "too-much-memory"],
                                  ["--ntasks=1", "--cpus-per-task=1", "--mem=6G"]),
    "a third of a whole node": (job({"cores": 10, "gib": 5}, cpus=32, gib=128), ["low-cpu-use", "too-much-memory"],
                                ["--cpus-per-task=9", "--ntasks=1", "--mem=6G"]),
    "every core of a whole node": (job({"cores": 32, "gib": 5}, cpus=64, gib=128, host={"threads": 2}),
                                   ["hyperthreads"], []),
    "near the limit": (job({"gib": 7.5}), ["near-memory-limit"], ["--mem=9G"]),
    "leak": (job({"gib": lambda step: 1 + step / 12}, hours=3, State="CANCELLED", Timelimit="1-00:00:00"),
             ["memory-growing"], []),
    "loading data": (job({"gib": lambda step: min(6, 1 + step)}, hours=3, State="CANCELLED", Timelimit="1-00:00:00"),
                     [], []),
    "long limit": (job(Timelimit="1-00:00:00"), ["time-limit-too-long"], ["--time=01:15:00"]),
    "failed early": (job(Timelimit="1-00:00:00", State="FAILED", ExitCode="1:0"), [], []),
    "waiting for I/O": (job({"cores": 0.5, "io_mib": 200}), ["waiting-for-io"], []),
    "card never used": (job({"gpus": [0]}, gpus=1), ["gpu-never-used"], []),
    "card never opened": (job(gpus=1), ["gpu-never-used"], []),
    "one of two cards": (job({"gpus": [90]}, gpus=2), ["some-gpus-unused"], ["--gres=gpu:1"]),
    "card went idle": (job({"gpus": [lambda step: 90 * (step < HOUR)]}, gpus=1, hours=6), ["gpu-went-idle"], []),
    "low use of a card": (job({"gpus": [10]}, gpus=1, others=SMALL_CARD), ["low-gpu-use"], []),
    "mouse": (job({"gpus": [10], "card_gib": 2, "cores": 1}, gpus=1, others=SMALL_CARD), ["card-too-big"], []),
    "no smaller card": (job({"gpus": [10], "card_gib": 2, "cores": 1}, gpus=1), ["low-gpu-use"], []),
    "preallocated": (job({"gpus": [90], "card_gib": 60}, gpus=1), ["gpu-memory-preallocated"], []),
    "filled bit by bit": (job({"gpus": [90], "card_gib": lambda step: 5 * step + 1}, gpus=1), [], []),
    "stranded by CPUs": (job({"gpus": [90], "cores": 24}, gpus=1, cpus=24), ["gpus-stranded-by-cpus"],
                         ["--cpus-per-task=8", "--ntasks=1", "--mem=8G"]),
    "stranded by memory": (job({"gpus": [90], "gib": 10}, gpus=1, gib=100), ["gpus-stranded-by-memory"], ["--mem=12G"]),
    "cards spread thin": (job({"gpus": [90]}, {"gpus": [90]}, gpus=2, cpus=8, gib=16), ["gpus-spread-too-thin"], []),
}


@pytest.mark.parametrize("name", CASES)
def test_a_job_gets_its_root_causes_and_no_more(me, name):
    logs, rules, options = CASES[name]
    load(me, *logs)
    report = me.ask("job", 100)
    assert ([finding["rule"] for finding in report["findings"]], report["sbatch"]) == (rules, options)
    text = me.jobsight("job", 100).stdout
    assert max(map(len, text.splitlines())) <= 80 and "(unknown)" not in text and "nan" not in text
    assert text.splitlines()[len(text.splitlines()) - len(options):] == [f"#SBATCH {option}" for option in options]
    me.jobsight("compact")
    assert me.ask("job", 100) == report


def test_every_built_in_rule_has_a_test(me):
    tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py"))
    assert [row["rule"] for row in me.ask("rules") if f'"{row["rule"]}"' not in tests] == []


def test_a_finding_gives_its_evidence_the_waste_and_what_to_change(me):
    load(me, *job({"cores": 1}, hours=2))
    finding, = me.ask("job", 100)["findings"]
    assert (finding["wasted_hours"], finding["wasted_unit"], finding["severity"]) == (6, "CPU", "warning")
    assert "It kept one core busy, and had 4. That wasted 6.0 CPU hours. Ask for one core" in \
        re.sub(r"\s+", " ", me.jobsight("job", 100).stdout)


@pytest.mark.parametrize("figures, verdict", [({}, "might-use-larger-machine"),
                                              ({"cores": 1}, "needs-no-larger-machine")])
def test_the_verdict_on_a_larger_machine(me, figures, verdict):
    load(me, *job(figures))
    assert me.ask("job", 100)["verdict"]["rule"] == verdict


def test_no_finding_rests_on_a_gap_in_the_samples(me):
    record, nodes, samples = job({"cores": 0}, hours=3)
    load(me, record, nodes, "".join(samples.splitlines(keepends=True)[:HOUR]))
    assert me.ask("job", 100)["findings"] == []
    assert re.search(r"Samples cover 3\d% of its time", me.jobsight("job", 100).stdout)


def test_a_node_that_sent_no_samples_is_not_called_idle(me):
    record, nodes, _ = job({}, {}, cpus=8, gib=16)
    load(me, record, nodes, work("n1", HOUR))
    assert me.ask("job", 100)["findings"] == []
    assert "No sample has it on 1 of its nodes" in me.jobsight("job", 100).stdout


@pytest.mark.parametrize("count, rules", [(99, []), (100, ["many-tiny-jobs"])])
def test_many_tiny_jobs(me, count, rules):
    load(me, accounting(*({"JobID": i + 1, "Start": local(60 * i), "End": local(60 * i + 30)} for i in range(count))))
    assert [finding["rule"] for finding in me.ask("job", 50)["findings"]] == rules


def test_the_evidence_that_is_needed_is_a_setting(me):
    load(me, *job({"cores": 1}))
    me.configure("[findings]\nenough-time = 2h\nmin-samples = 14\n")
    assert (me.ask("job", 100)["enough_evidence"], me.ask("job", 100)["findings"]) == (False, [])
    assert "Advice on its use needs 14 samples" in me.jobsight("job", 100).stdout
    me.configure("[findings]\nenough-time = 2h\nmin-samples = 13\n")
    assert len(me.ask("job", 100)["findings"]) == 1


def test_an_array_is_advised_by_its_most_demanding_task(me):
    rows = [row for task, gib in enumerate((1, 1, 1, 5)) for row in (
        {"JobID": f"10_{task}", "JobIDRaw": 11 + task, "AllocTRES": "cpu=1,mem=64G,node=1", "TotalCPU": "01:00:00"},
        {"JobID": f"10_{task}.batch", "JobIDRaw": f"{11 + task}.batch", "MaxRSS": f"{gib}G", "NTasks": 1})]
    load(me, accounting(*rows))
    summary = me.ask("job", 10)
    assert (summary["sbatch"], [outlier["id"] for outlier in summary["outliers"]]) == (["--mem=6G"], ["10_3"])
    assert "10_3 needed 5.00G, against a median of 1.00G" in me.jobsight("job", 10).stdout


def test_an_array_is_not_cut_to_what_only_most_of_its_tasks_need(me):
    load(me, accounting(*({"JobID": f"10_{task}", "JobIDRaw": 11 + task, "TotalCPU": f"0{hours}:00:00"}
                          for task, hours in enumerate((1, 1, 4)))))
    summary = me.ask("job", 10)
    assert ([finding["rule"] for finding in summary["findings"]], summary["sbatch"]) == (["serial-code"], [])


def test_a_figure_that_differs_from_seffs_is_explained(me):
    record, *rest = job({"gib": 2}, gib=3)
    load(me, record, accounting({"JobID": "100.0", "User": "", "MaxRSS": "1G", "NTasks": 4}), *rest)
    report = me.ask("job", 100)
    assert (report["memory_need_bytes"], report["seff_memory_bytes"]) == (2 << 30, 4 << 30)
    assert "seff says 4.00G. It takes the peak of the largest task" in me.jobsight("job", 100).stdout


def test_a_large_jobs_report_is_stored_whole(me):
    load(me, *job(*[{"cores": 20, "gib": 100}] * 44, {"cores": 0}, cpus=45 * 32, gib=45 * 120))
    from_samples = me.ask("job", 100, "--no-summaries")
    assert from_samples["findings"][0]["rule"] == "unused-nodes"
    with closing(sqlite3.connect(me.store / "jobsight.db")) as database, database:
        database.execute("UPDATE block_data SET data = x'00' WHERE id IN (SELECT id FROM blocks WHERE node != '')")
    ran = me.jobsight("job", 100, "--json")
    assert (json.loads(ran.stdout), ran.stderr) == (from_samples, "")
