"""Where sonalyze 0.15 is wrong. The numbers are those of the table in docs/from-sonalyze.md."""

import json
import random

import pytest

import logs
from logs import GIB, line, sacct, steady

TREE = "tree/2025/03/01/"


@pytest.fixture
def ask(me):
    """Runs sonalyze on texts as files, and gives the lines that it printed."""
    def run(words, *texts, status=0):
        files = [logs.write(me, f"log{i}", text) for i, text in enumerate(texts)]
        words = words.split() if isinstance(words, str) else words
        run.done = me.run("sonalyze", *words, *(["--", *files] if files else logs.DAY), status=status)
        return run.done.stdout.splitlines()
    return run


def test_1_counters_are_gains(ask):
    text = "".join(logs.sample(300 * i, cpu_time=1000 + 600 * i, data_read=i * GIB, data_written=2 * i * GIB)
                   for i in range(5))
    assert ask("jobs -u - -fmt csv,cputime/sec,read,written", text) == ["2400,4,8"]


def test_2_leading_zeros_in_host_names(ask):
    text = "".join(steady(2, host=host) for host in ("n003", "n004", "n010"))
    assert ask("jobs -u - -fmt csv,host", text) == ['"n[003-004,010]"']
    assert ask("jobs -u - -host n[001-003] -fmt csv,host", text) == ["n003"]


def test_3_nodes_are_summed_by_round_and_a_process_only_while_it_lives(ask):
    assert ask("jobs -u - -fmt csv,cpu,res", steady(5) + steady(5, host="n2", first=25)) == ["200,200,4,4"]
    quick = "".join(line(30 * i, pid=pid, cpu_pct=100, cputime_sec=30 * i)
                    for i in range(4) for pid in (1001, 1002) if pid == 1001 or i < 2)
    assert ask("load -none -fmt csv,cpu", quick) == ["200", "200", "100", "100"]


def test_4_a_reused_pid_or_job_id_is_another_job(ask):
    reused = steady(2, job=1, pid=5000) + steady(2, first=600, job=2, pid=5000, user="bob")
    assert ask("jobs -u - -fmt csv,job,user", reused) == ["1,alice", "2,bob"]
    rebooted = steady(2, epoch=7) + steady(2, first=900, epoch=8, user="bob")
    assert ask("jobs -u - -fmt csv,job,user", rebooted) == ["100,alice", "100,bob"]


def test_5_a_job_on_nodes_with_different_clocks_is_running(ask):
    text = steady(1, job=1) + steady(3, first=300) + steady(3, host="n2", first=303)
    assert ask("jobs -u - -running -fmt csv,jobm", text) == ["100>"]


def test_6_what_crashed_works(me, ask):
    two = steady(2) + steady(2, host="n2", job=200)
    assert ask(["jobs", "-q", "Hosts = n2", "-fmt", "csv,job"], two) == ["200"]
    assert ask("gpu -fmt csv,Index,Power", line(0, gpuinfo="poww=70|250")) == ["0,70", "1,250"]
    logs.write(me, TREE + "n1.csv", two)
    logs.write(me, TREE + "slurm-sacct.csv", sacct(100), sacct(200, Partition="gpu", NodeList="n2"),
               sacct(300, JobID="300+0"), sacct(301, JobID="300+1"))
    assert ask("jobs -data-dir tree -u - -partition gpu -fmt csv,job") == ["200"]
    assert ask("sacct -array -fmt csv,JobID", sacct(9, JobID="8_1")) == ["8 array alice 1 elements COMPLETED", "9"]
    assert ask("sacct -data-dir tree -host n2 -fmt csv,JobID") == ["200"]
    assert ask("sacct -data-dir tree -het -fmt csv,JobID,HetJobOffset") == ["300,0", "301,1"]


def test_7_any_of_slurms_fields_is_joined(me, ask):
    logs.write(me, TREE + "n1.csv", steady(2), steady(2, job=200))
    logs.write(me, TREE + "slurm-sacct.csv", sacct(100))
    assert ask("jobs -data-dir tree -u - -fmt csv,job,ReqCPUS") == ["100,4", "200,?"]


@pytest.mark.parametrize("stem", ["rmem", "rres"])
def test_8_a_peak_filter_tests_the_peak(me, ask, stem):
    logs.write(me, "config", logs.config({"hostname": "n1"}))
    text = "".join(line(300 * i, cpukib=gib * GIB, rssanonkib=gib * GIB) for i, gib in enumerate((1, 1, 1, 12)))
    assert ask(f"jobs -config-file config -u - -min-{stem}-peak 70 -fmt csv,job", text) == ["100"]
    assert ask(f"jobs -config-file config -u - -min-{stem}-avg 70 -fmt csv,job", text) == []


def test_9_zombies(ask):
    text = steady(2, user="_zombie_1100") + steady(2, job=200, cmd="a <defunct>") + steady(2, job=300)
    assert ask("jobs -u - -fmt csv,job,Zombie", text) == ["100,yes", "200,yes", "300,no"]
    assert ask("jobs -zombie -fmt csv,job", text) == ["100", "200"]


def test_10_job_0_stays_and_an_idle_sample_is_no_job(ask):
    assert ask("jobs -u - -fmt csv,job,cmd", steady(2, job=0, cmd="a") + steady(2, job=0, pid=7, cmd="b")) == [
        "0,a", "0,b"]
    idle = logs.envelope("sample", 0)
    assert ask("jobs -u - -fmt csv,job", idle) == []
    assert ask("load -none -fmt csv,time,cpu", idle) == ["10:00,0"]


def test_11_the_order_is_total(ask):
    lines = [line(300 * i, host=host, job=job, epoch=5, gpufail=int(job == 2 and i == 1), gpuinfo="poww=1")
             for i in range(3) for host in ("a", "b", "c") for job in (1, 2)] + [sacct(job) for job in range(1, 9)]
    for words in ("jobs -u -", "sacct", "gpu", "uptime -interval 5"):
        expected = ask(words, "".join(lines))
        for seed in range(3):
            assert ask(words, "".join(random.Random(seed).sample(lines, len(lines)))) == expected
    assert ask("uptime -interval 5 -host a -only-down -fmt csv,device,start,end", "".join(lines)) == [
        "gpu,2025-03-01 10:05,2025-03-01 10:10"]


def test_12_sacct(ask):
    text = (sacct(1, ReqNodes=2, UserCPU="02:00:00") + sacct("1.batch", MaxRSS="1G") + sacct("1.0", MaxRSS="4G") +
            sacct("1.1", MaxRSS="2G"))
    assert ask("sacct -fmt csv,MaxRSS,rmem,RequestedCPU,rcpu", text) == [f"{4 * GIB},50,14400,50"]
    assert ask("sacct -min-reserved-mem 8 -max-reserved-mem 8 -fmt csv,JobID", text) == ["1"]
    assert ask("sacct -min-reserved-mem 9 -fmt csv,JobID", text) == []
    pending = logs.slurm_jobs(0, {"job_id": 2, "job_state": "PENDING", "user_name": "alice"})
    assert ask("sacct -fmt csv,Start,End", pending) == ["Unknown,Unknown"]


def test_13_files_are_cut_by_time_and_host(ask):
    assert ask("jobs -u - -from 2025-03-02 -fmt csv,job", steady(2) + steady(2, first=86400, job=200)) == ["200"]

    def sample(seconds, busy, node="n1"):
        return logs.sample(seconds, node, system={"cpus": [busy], "gpus": [{"power": busy}]})
    text = (sample(0, 100) + sample(300, 400) + sample(600, 5) + sample(900, 6) + sample(86400, 7) +
            sample(0, 1, "n2") + sample(300, 1, "n2"))
    assert ask(["top", "-host", "n1", *logs.DAY], text) == [
        "HOST: n1", "  2025-03-01 10:05 O", "  2025-03-01 10:15 ."]
    assert ask("gpu -from 2025-03-02 -fmt csv,Power", text) == ["7"]


def test_14_rolled_up_processes_are_no_system_jobs(ask):
    text = steady(2, pid=0, rolledup=3) + steady(2, job=200, pid=999)
    assert ask("jobs -u - -exclude-system-jobs -fmt csv,job", text) == ["100"]


def test_15_a_named_user_is_not_dropped(ask):
    assert ask("jobs -j 100 -u root -fmt csv,user", steady(2, user="root")) == ["root"]
    assert ask("jobs -j 100 -fmt csv,user", steady(2, user="root")) == []


def test_16_a_config_file_excludes_users(me, ask):
    logs.write(me, "config", logs.config({"hostname": "n1"}, **{"exclude-user": ["alice"]}))
    assert ask("jobs -config-file config -u - -fmt csv,user", steady(2) + steady(2, job=2, user="bob")) == ["bob"]


def test_17_the_configuration_and_untagged_gpu_columns_count(me, ask):
    logs.write(me, "config", logs.config({"hostname": "n[1-2]", "cross_node_jobs": True, "gpu_cards": 2,
                                          "gpumem_gb": 20, "gpumem_pct": True}))
    text = steady(2, v="0.9.0", gpumem_pct=50) + steady(2, v="0.9.0", host="n2")
    assert ask("jobs -config-file config -u - -fmt csv,host,gpumem-peak", text) == ["n[1-2],5"]
    assert len(ask("jobs -u - -fmt csv,host", text)) == 2
    untagged = f"2025-03-01T10:00:00.123456789+00:00,n1,8,alice,100,python,99.5,1024,1000,84,10,{GIB}\n"
    assert ask("jobs -u - -fmt csv,gpu-avg,gpus,gpumem-avg", untagged) == ["84,3,1"]


def test_18_missing_capacity(ask):
    ask("jobs -u - -min-rcpu-peak 10", steady(2), status=1)
    assert "capacity" in ask.done.stderr and "--config-file" in ask.done.stderr
    assert ask("jobs -u nobody -fmt job,rcpu-avg", steady(2)) == ["job  rcpu-avg"]


def test_19_capacity_at_the_first_sample_and_cards_on_all_nodes(me, ask):
    logs.write(me, TREE + "0+sysinfo-n1.json", logs.sysinfo(-60))
    logs.write(me, TREE + "0+sample-n1.json", logs.sample(0, cpu_avg=400))
    assert ask("load -data-dir tree -fmt csv,time,rcpu")[9:12] == ["09:00,0", "10:00,50", "11:00,0"]
    text = "".join(logs.sysinfo(0, node, cards=2) + logs.sample(0, node, gpus=[{"index": 0, "gpu_util": 80}])
                   for node in ("n1", "n2"))
    assert ask("jobs -u - -fmt csv,gpu-avg,sgpu-avg", text) == ["160,80"]


def test_20_years_and_stars(ask):
    text = steady(2, host="gpu1") + steady(2, host="cpu1", job=200)
    assert ask("jobs -u - -from 50y -host gpu* -fmt csv,job", text) == ["100"]


def test_21_words_of_fmt(ask):
    ask("jobs -u - -fmt job,durration", steady(2), status=2)
    assert "did you mean 'duration'" in ask.done.stderr
    assert ask("gpu", line(0, gpuinfo="poww=70"))[0].split() == ["Hostname", "Index", "Timestamp", "Memory", "Power"]
    assert ask("jobs -u - -fmt csv", steady(2)) == ask("jobs -u - -fmt csv,default", steady(2))


def test_22_output(ask):
    text = steady(2, cmd="a\\b")
    assert json.loads(*ask("jobs -u - -fmt json,cmd", text)) == [{"cmd": "a\\b"}]
    assert json.loads(*ask("jobs -u - -fmt native,host", text)) == [{"host": "n1"}]
    assert ask("jobs -u - -fmt csv,header,job,tag:mine", text) == ["job,tag", "100,mine"]
    assert ask("profile -j 100 -fmt csv,cpu", steady(2, pid=0, rolledup=2))[0] == "time,solver (0)"
    assert ask("parse -merge-by-job -fmt rolledup", steady(1) + steady(1, pid=7)) == ["1"]


def test_23_cut_lines_crlf_and_names(me, ask):
    logs.write(me, TREE + "0+sample-n1.json", logs.sample(0), logs.sample(300)[:90], "\n", logs.sample(600))
    logs.write(me, TREE + "n2.csv", steady(2, host="n2", job=200).replace("\n", "\r\n"))
    logs.write(me, TREE + "renamed.json", logs.sample(0, "n3", job=300))
    assert ask("jobs -data-dir tree -u - -fmt csv,job,duration/sec") == ["100,600", "200,300", "300,0"]
    assert "0+sample-n1.json:2:" in ask.done.stderr
