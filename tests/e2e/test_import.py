"""Sonar's logs, as sites really have them."""

import gzip
import json
import random
import subprocess

import pytest

import logs
from harness import CARD_INFO, CARD_SAMPLE, CORE_SAMPLE, DISK_SAMPLE, NODE_INFO, PROCESS_SAMPLE
from terminal import Terminal

CSV = logs.steady(6) + logs.steady(4, first=600, job=200, cmd='a,"b"', cores=2)
JSON = logs.sysinfo(0) + "".join(logs.sample(300 * i) for i in range(6))


def answer(account):
    return account.ask("jobs", "-u", "-", *logs.DAY)


def answer_for(account, *texts):
    account.change_store()
    stderr = logs.load(account, *texts).stderr
    return answer(account), stderr


def shuffled(text):
    lines = text.splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    return "".join(lines)


SPELLINGS = {
    "CRLF": lambda text: [text.replace("\n", "\r\n")],
    "byte-order mark": lambda text: ["\ufeff" + text],
    "blank lines": lambda text: ["\n" + text.replace("\n", "\n \n")],
    "no last line end": lambda text: [text.rstrip("\n")],
    "unordered": lambda text: [shuffled(text)],
    "repeated": lambda text: [text + text, text],
    "a file for each line": lambda text: text.splitlines(keepends=True),
    "gzip": lambda text: [b"".join(gzip.compress(part.encode()) for part in (text[:100], text[100:]))],
    "zstd": lambda text: [subprocess.run(["zstd"], input=text.encode(), capture_output=True, check=True).stdout],
}


@pytest.mark.parametrize("text", [CSV, JSON], ids=["csv", "json"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_give_the_clean_result(me, text, spelling):
    clean = answer_for(me, text)
    assert clean[0] and clean[1] == ""
    assert answer_for(me, *SPELLINGS[spelling](text)) == clean


def test_json_spread_over_lines_or_run_together(me):
    pretty = "".join(json.dumps(json.loads(line), indent=0) for line in JSON.splitlines())
    assert answer_for(me, pretty) == answer_for(me, JSON.replace("\n", "")) == answer_for(me, JSON)


def test_csv_and_json_of_one_node_are_one_history(me):
    whole = answer_for(me, logs.steady(6))[0]
    mixed = answer_for(me, logs.steady(4, host="n1.example"), "".join(logs.sample(300 * i) for i in range(4, 6)))[0]
    assert [(job["duration"], job["cpu-avg"], job["cputime"]) for job in mixed] == [
        (job["duration"], job["cpu-avg"], job["cputime"]) for job in whole] == [(1500, 100, 1500)]


def test_importing_again_changes_nothing(me):
    logs.load(me, CSV, JSON)
    before = me.records(), me.jobsight("check").stdout
    logs.load(me, JSON, CSV)
    assert (me.records(), me.jobsight("check").stdout) == before


@pytest.mark.parametrize("is_json, rest", [(False, ""), (False, "more"), (True, ""), (True, "\n"), (True, "more")])
def test_a_line_cut_at_any_byte_is_never_a_wrong_number(me, is_json, rest):
    text = "".join(logs.sample(300 * i) for i in range(4)) if is_json else logs.steady(4, cores=8)
    *whole, last = text.splitlines(keepends=True)
    before, after = ("".join(whole[:2]), whole[2]) if rest == "more" else ("".join(whole), rest)
    cuts = range(1, len(last) - 1)
    done = logs.load(me, *((before + last[:cut] + after).replace("n1", f"n{cut}") for cut in cuts))
    assert "skipped" in done.stderr
    rows = me.ask("jobs", "-u", "-", *logs.DAY, "--merge-none", "--fmt", "user,cmd,cpu,res,samples")
    assert len(rows) == len(cuts)
    cpu = 100 if is_json else 800
    assert {(row["user"], row["cmd"], row["cpu-avg"], row["cpu-peak"], row["res-avg"]) for row in rows} == {
        ("alice", "solver", cpu, cpu, 2)}
    assert min(row["samples"] for row in rows) == (2 if rest == "more" and not is_json else 3)


@pytest.mark.parametrize("start", [18, 50000], ids=["young", "old"])
@pytest.mark.parametrize("place", ["alone in its file", "first of all", "in a growing file", "in mid-file"])
def test_a_counter_that_is_cut_spoils_no_rate(me, place, start):
    lines = [logs.line(300 * i, cpu_pct=100, cputime_sec=start + 300 * i) for i in range(5)]
    if place == "alone in its file":
        logs.load(me, lines[0], lines[1][:-2], "".join(lines[2:]))
    elif place == "first of all":
        logs.load(me, lines[0][:-2], "".join(lines[1:]))
    elif place == "in mid-file":
        logs.load(me, "".join(lines[:2]) + lines[2][:-2] + "\n" + "".join(lines[3:]))
    else:
        for parts in ([lines[0]], [lines[0], lines[1][:-2]], [lines[0], lines[1][:-2], *lines[2:]]):
            me.jobsight("import", logs.write(me, "growing", *parts))
    [job] = answer(me)
    assert (job["cpu-avg"], job["cpu-peak"]) == (100, 100) and job["cputime"] <= 1200


def test_a_fault_in_the_gpu_columns_of_an_untagged_line_costs_only_them(me):
    start = "2025-03-01T10:00:00.1+00:00,n1,8,alice,{},python,99.5,1024,"
    logs.load(me, start.format(1) + "10,84\n" + start.format(2) + "10,NaN,1,5\n")
    assert [(job["cpu-avg"], job["gpu-avg"]) for job in answer(me)] == [(99.5, None)] * 2


def test_bad_lines_are_named_and_then_counted(me):
    bad = [logs.line(0, cpu_pct="inf"), logs.line(0, user=None), logs.line(0, gpus="x"), logs.line(0, cpukib=-1),
           logs.line(0, cputime_sec=10**19), logs.line(0).replace("2025", "yesterday"), '"open\n', 'a"b=1\n']
    stderr = logs.load(me, logs.steady(3) + "".join(bad) * 2).stderr
    assert "log0:4: 'inf' is not a valid cpu%" in stderr and "log0:5: there is no user" in stderr
    assert "6 more lines skipped" in stderr
    assert len(me.records(PROCESS_SAMPLE)) == 3


@pytest.mark.parametrize("data, message", [
    (b"name;value\n1;2\n", "separated by commas"),
    (CSV.replace(",", ";").encode(), "holds no record of Sonar's"),
    (CSV.encode("utf-16"), "UTF-16"),
    (gzip.compress(CSV.encode())[:-20], "cut short"),
    (b"[" * 1000, "nested more than 64"),
    (b"[" + b"0," * 200000, "more than 100000 members"),
    (b"[" + (b"[" + b"0," * 999 + b"0],") * 1001, "more than 1000000 values"),
    (b"x" * (33 << 20), "longer than the limit"),
    (random.Random(1).randbytes(100000), "holds no record of Sonar's"),
], ids=["other table", "semicolons", "UTF-16", "cut gzip", "deep", "wide", "large", "long", "binary"])
def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_imported(me, data, message):
    (me.home / "bad").write_bytes(data)
    (me.home / "good").write_text(logs.steady(3, job=300))
    stderr = me.jobsight("import", "bad", "good", status=1).stderr
    assert "bad:" in stderr and message in stderr
    assert 300 in [job["job"] for job in answer(me)]


def test_wrong_calls(me):
    assert "No such file" in me.jobsight("import", "missing", status=1).stderr
    assert "name the files" in me.jobsight("import", status=2).stderr
    (me.home / "empty").mkdir()
    assert "found none of" in me.jobsight("import", "empty", status=1).stderr


def test_a_site_gives_its_clusters_names(me):
    for cluster in ("east", "west"):
        day = me.home / "site/data" / cluster / "2025/03/01"
        day.mkdir(parents=True)
        (day / "n1.csv").write_text(logs.steady(3))
        (day / "cpuhog.csv").write_text("not,a,log\n")
        (day / "loop").symlink_to(me.home / "site")
    assert me.jobsight("import", "site").stderr == ""
    assert [job["cluster"] for job in answer(me)] == ["east", "west"]
    assert len(me.ask("jobs", "-u", "-", *logs.DAY, "--cluster", "west")) == 1


def test_all_of_a_csv_sample_is_kept(me):
    logs.load(me, logs.line(0, gpus="0,2", gpu_pct=12.5, load="a2(]", gpuinfo="tempc=40|,poww=|250,perf=P8|P0"))
    [process] = me.records(PROCESS_SAMPLE)
    assert (process["GPU_SET"], process["GPU_PCT_MICRO"]) == (5, 12500000) and "THREADS" not in process
    assert [core["CPU_MS"] for core in me.records(CORE_SAMPLE)] == [100000, 105000]
    assert [(card["TEMPERATURE_C"], card["POWER_MW"], card["PERFORMANCE_STATE"]) for card in me.records(CARD_SAMPLE)
            ] == [(40, 0, 8), (0, 250000, 0)]


def test_all_of_a_json_sample_is_kept(me):
    system = {"cpus": [7, 9], "gpus": [{"uuid": "GPU-0"}, {"index": 1, "failing": 1, "performance_state": 4}],
              "disks": [{"name": "sda", "major": 8, "stats": [1, 2, 3]}]}
    cards = [{"gpu_util": 10, "gpu_memory": 5}, {"index": 1, "gpu_util": 2.5e1}]
    logs.load(me, logs.sysinfo(0, cards=2), logs.sample(0, system=system, gpus=cards, num_threads=3, data_read=2))
    [process], [disk], [node] = me.records(PROCESS_SAMPLE), me.records(DISK_SAMPLE), me.records(NODE_INFO)
    assert [process[key] for key in ("GPU_SET", "GPU_PCT_MICRO", "GPU_FAILING", "THREADS", "READ_BYTES")] == [
        3, 35000000, 1, 4, 2048]
    assert (disk["DEVICE"], disk["DISK_SECTORS_READ"], node["CORES"]) == ("sda", 3, 8)
    assert [card.get("PERFORMANCE_STATE") for card in me.records(CARD_SAMPLE)] == [None, 2]
    assert [card["DEVICE"] for card in me.records(CARD_INFO)] == ["GPU-0", "GPU-1"]


def test_a_progress_bar_only_on_a_terminal(me):
    assert logs.load(me, CSV).stderr == ""
    terminal = Terminal(me, "jobsight", "import", "--again", "log0")
    shown = terminal.read_until("Imported 10 process samples")
    assert "\r[---" in shown and "###] 100%" in shown
    assert terminal.close() == 0
