"""The traps in Slurm's accounting and node lists. What is real Slurm's to show is in test_slurm.py."""

import time

import pytest
from pytest import approx

from logs import DAY, accounting, load, local, steady, write
from pretended_slurm import PretendedSlurm

GIB = 1 << 30


def request_of(account, job):
    return account.ask("job", job)["request"]


@pytest.mark.parametrize("name", ["a|b", "two\nlines", "a|b\n3|c", "|", "ends in\n"])
@pytest.mark.parametrize("end", ["", "|"], ids=["-P", "-p"])
@pytest.mark.parametrize("later", [{}, {"TotalCPU": "02:00:00"}], ids=["name last", "name inside"])
def test_a_name_with_the_delimiter_or_a_newline_shifts_nothing(me, name, end, later):
    text = accounting({"JobID": 1, **later}, {"JobID": 2, "JobName": "NAME", **later},
                      {"JobID": 3, "User": "bob", **later})
    assert load(me, text.replace("\n", end + "\n").replace("NAME", name)).stderr == ""
    reports = [me.ask("job", job) for job in (1, 2, 3)]
    assert [(report["user"], report["request"]["cpus"], report["cpu_seconds"]) for report in reports] == \
        [(user, 4, 7200 if later else None) for user in ("alice", "alice", "bob")]
    assert reports[1]["name"].strip() == name.strip()
    assert all(ord(letter) >= 32 for letter in me.jobsight("job", 2).stdout.splitlines()[0])


def test_a_word_is_no_number_and_sizes_have_decimals_and_large_units(me):
    load(me, accounting({"JobID": 1, "Timelimit": "UNLIMITED", "AllocTRES": "cpu=4,mem=1.50T,node=1"},
                        {"JobID": 2, "Timelimit": "Partition_Limit", "AllocTRES": "cpu=4,mem=2P,node=1"},
                        {"JobID": 3, "Timelimit": "123-01:00:00", "End": "Unknown", "State": "RUNNING"},
                        {"JobID": 4, "Start": "None", "State": "CANCELLED by 1234", "NodeList": "None assigned"},
                        {"JobID": "1.0", "MaxRSS": "7714.15M", "NTasks": 1}, {"JobID": "2.0", "MaxRSS": "16?"}))
    assert [request_of(me, job)["time_seconds"] for job in (1, 2, 3)] == [None, None, 123 * 86400 + 3600]
    assert [request_of(me, job)["memory_bytes"] for job in (1, 2)] == [1536 * GIB, approx(2 << 50)]
    assert [me.ask("job", job)["memory_need_bytes"] for job in (1, 2)] == [approx(7714.15 * 2**20, abs=1024), None]
    assert [me.ask("job", job)["outcome"] for job in (3, 4)] == ["running", "cancelled"]
    assert me.ask("job", 4)["wasted_cpu_hours"] in (None, 0)


@pytest.mark.parametrize("row, gib", [
    ({"ReqMem": "2Gc"}, 16), ({"ReqMem": "7Gn"}, 14), ({"ReqMem": "5G"}, 5), ({"ReqMem": "0n"}, None),
    ({"ReqMem": "2Gc", "AllocTRES": "cpu=8,mem=20G,node=2"}, 20),
])
def test_a_memory_request_is_scaled_once_and_the_allocation_goes_first(me, row, gib):
    load(me, accounting({"JobID": 1, "AllocTRES": "", "AllocCPUS": 8, "NNodes": 2, "NodeList": "n[1-2]", **row},
                        {"JobID": "1.0", "ReqMem": row["ReqMem"]}))
    assert request_of(me, 1)["memory_bytes"] == (gib and gib * GIB)


@pytest.mark.parametrize("step", [{}, {"TRESUsageInTot": "cpu=03:00:00,mem=6G"}], ids=["largest task", "sum"])
def test_steps_are_joined_to_their_job_with_the_memory_of_all_tasks(me, step):
    load(me, accounting({"JobID": 1, "TotalCPU": "03:00:01"},
                        {"JobID": "1.batch", "MaxRSS": "10M", "NTasks": 1, "TotalCPU": "00:01.000"},
                        {"JobID": "1.0", "MaxRSS": "800M", "NTasks": 8, "TotalCPU": "03:00:00", **step}))
    report = me.ask("job", 1)
    assert (report["cpu_seconds"], report["memory_need_bytes"]) == (10801, (6154 if step else 6410) << 20)
    assert (report["request"]["tasks"], report["cpu_efficiency_pct"]) == (8, approx(75, abs=0.1))


def step(number, first=0, last=3600, **more):
    return {"JobID": f"1.{number}", "Start": local(first), "End": local(last), "NTasks": 1, **more}


@pytest.mark.parametrize("steps, gib", [
    ([step(i, MaxRSS="7G") for i in range(4)], 14),
    ([step(i, 900 * i, 900 * i + 900, MaxRSS="7G") for i in range(4)], 7),
    ([step(0, MaxRSS="10G", TRESUsageInTot="mem=50G", NTasks=8)], 50),
    ([step(0, MaxRSS="10G", AveRSS="1G", NTasks=32, NodeList="n[1-2]")], 16),
    ([step(0, MaxRSS="2G", NTasks="")], None),
], ids=["side by side", "in turn", "on one of the nodes", "uneven tasks", "tasks unknown"])
def test_the_need_of_memory_on_a_node_from_steps(me, steps, gib):
    load(me, accounting({"JobID": 1, "NodeList": "n[1-2]", "AllocTRES": "cpu=32,mem=128G,node=2"}, *steps))
    assert me.ask("job", 1)["memory_need_bytes"] == (gib and gib * GIB)


@pytest.mark.parametrize("job, steps, rules, options", [
    ({"State": "FAILED"}, [step(0, State="OUT_OF_MEMORY", MaxRSS="1G")], ["out-of-memory"], ["--mem=16G"]),
    ({"State": "TIMEOUT", "TotalCPU": "00:00.012"}, [step(0, TRESUsageInTot="cpu=03:58:00")], ["timed-out"],
     ["--time=02:20:00"]),
    ({"NodeList": "n[1-2]", "AllocTRES": "cpu=4,node=2"},
     [step("batch"), step("extern", NodeList="n[1-2]", TotalCPU="02:00:00")], [], []),
    ({"TotalCPU": "02:00:00"}, [step(0, JobName="hydra_bstrap_proxy")], ["low-cpu-use"], []),
    ({"TotalCPU": "02:00:00"}, [step(i) for i in range(4)], ["low-cpu-use"], []),
], ids=["a step out of memory", "CPU time lost in a kill", "ranks by ssh", "mpirun", "a farm of steps"])
def test_what_only_the_steps_tell(me, job, steps, rules, options):
    load(me, accounting({"JobID": 1, "TotalCPU": "04:00:00", **job}, *steps))
    report = me.ask("job", 1)
    assert ([finding["rule"] for finding in report["findings"]], report["sbatch"]) == (rules, options)


def test_a_time_that_overflowed_costs_a_step_only_that_figure(me):
    rows = accounting({"JobID": 1}, step(0, MaxRSS="1G", AveCPU="213503982334-14:25:51"))
    assert load(me, rows).stderr == ""
    assert me.ask("job", 1)["memory_need_bytes"] == GIB


def test_the_step_that_failed_is_named(me):
    load(me, accounting({"JobID": 1, "State": "FAILED", "ExitCode": "139:0", "TotalCPU": "04:00:00"},
                        step(0, State="FAILED", ExitCode="0:11", JobName="python")))
    text = me.jobsight("job", 1).stdout
    assert "Ending   python was killed by signal 11" in text and "larger machine" not in text


@pytest.mark.parametrize("text, cpus", [("1K", 1024), ("1.50K", 1536)])
def test_a_count_in_units_of_1024_keeps_its_half(me, text, cpus):
    load(me, accounting({"JobID": 1, "AllocTRES": "", "AllocCPUS": text}))
    assert request_of(me, 1)["cpus"] == cpus


def test_a_job_without_a_list_of_nodes_has_figures(me):
    load(me, "JobID|User|Start|End|NCPUS|MaxRSS\n1|alice|2025-03-01T10:00:00|2025-03-01T11:00:00|4|\n"
             "1.batch||2025-03-01T10:00:00|2025-03-01T11:00:00|4|1G\n")
    assert "1.00G resident at peak" in me.jobsight("job", 1).stdout


def test_a_query_on_waste_has_the_jobs_that_no_sample_has(me):
    load(me, accounting({"JobID": 1, "TotalCPU": "01:00:00"}))
    assert [row["wasted-cpu-hours"] for row in me.ask("jobs", "-u", "-", *DAY, "--sort", "-wasted-cpu-hours")] == [3]


def test_a_pending_range_is_no_job_that_ran_and_parts_of_a_heterogeneous_job_are(me):
    waiting = {"State": "PENDING", "Start": "Unknown", "End": "Unknown", "NodeList": "None assigned", "AllocTRES": ""}
    assert load(me, accounting({"JobID": "10_[2-999%20]", "JobIDRaw": 10, **waiting}, {"JobID": "10_1", "JobIDRaw": 11},
                               {"JobID": "20+0", "JobIDRaw": 20},
                               {"JobID": "20+1", "JobIDRaw": 21, "AllocTRES": "cpu=2,node=1"})).stderr == ""
    assert sorted(row["job"] for row in me.ask("jobs", "-u", "-", "--unsampled", *DAY)) == [11, 20, 21]
    assert me.ask("job", 10)["outcomes"] == {"pending": 998, "completed": 1}
    assert [request_of(me, name)["cpus"] for name in ("20+0", "20+1", 21)] == [4, 2, 2]


def test_a_task_is_found_by_either_id_and_joined_by_the_raw_one(me):
    load(me, accounting({"JobID": "100_7", "JobIDRaw": 105}, {"JobID": "100_8", "JobIDRaw": 100}),
         steady(12, cores=3, job=105), steady(12, cores=1, job=100))
    assert me.ask("job", "100_7") == me.ask("job", 105)
    assert [me.ask("job", task)["cpu_efficiency_pct"] for task in ("100_7", "100_8")] == [approx(75), approx(25)]


@pytest.mark.parametrize("compacted", [False, True])
def test_each_run_of_a_requeued_job_is_kept(me, compacted):
    again = {"Submit": local(3600), "Start": local(7200), "End": local(10800), "NodeList": "n2"}
    load(me, accounting({"JobID": 100, "State": "REQUEUED", "TotalCPU": "01:00:00"},
                        {"JobID": 100, "TotalCPU": "04:00:00", **again}),
         steady(12), steady(12, cores=4, first=7260, host="n2"))
    if compacted:
        me.jobsight("compact")
    report = me.ask("job", 100)
    assert (report["hosts"], report["cpu_efficiency_pct"], report["all_runs_cpu_seconds"]) == \
        (["n2"], approx(100), 5 * 3600)
    assert [(run["outcome"], run["hosts"]) for run in report["earlier_runs"]] == [("requeued", ["n1"])]
    assert [row["host"] for row in me.ask("jobs", "-u", "-", *DAY)] == ["n1", "n2"]


@pytest.mark.parametrize("compacted", [False, True])
def test_jobs_that_had_one_id_years_apart_are_never_merged(me, compacted):
    ago = -3 * 365 * 86400
    load(me, accounting({"JobID": 100, "Submit": local(ago), "Start": local(ago), "End": local(ago + 3600),
                         "JobName": "old", "AllocTRES": "cpu=64,node=1"}, {"JobID": 100}),
         steady(12, first=ago), steady(12, cores=2))
    if compacted:
        me.jobsight("compact")
    latest, old = me.ask("job", 100), me.ask("job", 100, "--to", "2024-01-01")
    assert (latest["name"], latest["earlier_runs"], latest["cpu_efficiency_pct"]) == ("solve", [], approx(50))
    assert (old["name"], old["request"]["cpus"], old["runtime_seconds"]) == ("old", 64, 3600)
    assert "requeued" not in [finding["rule"] for finding in latest["findings"]]


def test_a_suspension_counts_neither_as_waste_nor_as_time(me):
    load(me, accounting({"JobID": 1, "End": local(4 * 3600), "Suspended": "03:00:00", "ElapsedRaw": 3600,
                         "TotalCPU": "04:00:00"}))
    report = me.ask("job", 1)
    assert (report["runtime_seconds"], report["cpu_efficiency_pct"], report["wasted_cpu_hours"]) == (3600, 100, 0)


def test_a_job_that_crosses_midnight_or_the_window_is_found_once(me):
    load(me, accounting({"JobID": 1, "Start": "2025-03-01T23:00:00", "End": "2025-03-02T01:00:00"},
                        {"JobID": 2, "Start": "2025-03-02T23:59:00", "End": "2025-03-02T23:59:59"}))

    def found(first, last):
        return [row["job"] for row in me.ask("jobs", "-u", "-", "--unsampled", "--from", first, "--to", last)]

    assert found("2025-03-01", "2025-03-01") == [1]
    assert found("2025-03-01", "2025-03-02") == found("2025-03-02", "2025-03-02") == [1, 2]


@pytest.mark.parametrize("given, gpus", [
    ("gres/gpu:a100=2", 2), ("gres/gpu:a100=2,gres/gpu=2", 2), ("gres/gpu=3,gres/gpu:a100=1,gres/gpu:t4=2", 3),
    ("gres/gpu:a100=1,gres/gpu:t4=2", 3), ("gres/gpumem=10G,gres/gpuutil=100,gres/gpu=4", 4), ("gres/shard=2", None),
])
def test_each_allocated_card_counts_once(me, given, gpus):
    load(me, accounting({"JobID": 1, "NodeList": "n[1-2]", "AllocTRES": f"cpu=4,{given},node=2",
                         "ReqTRES": "cpu=4,node=2"}))
    assert request_of(me, 1)["gpus"] == gpus


def test_padded_host_names_are_kept_exactly(me):
    load(me, accounting({"JobID": 1, "NodeList": "c[09-10,099-100],c9,r[1-2]n[8-10]", "AllocTRES": "cpu=11"}))
    names = {"c09", "c10", "c099", "c100", "c9", *(f"r{rack}n{node}" for rack in (1, 2) for node in (8, 9, 10))}
    assert set(me.ask("job", 1)["hosts"]) == names
    compressed = me.jobsight("job", 1).stdout.splitlines()[1].split()[1]
    load(me, accounting({"JobID": 2, "NodeList": compressed}))
    assert set(me.ask("job", 2)["hosts"]) == names


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text.replace("|", ";"),
    lambda text: text.replace("|", "\t"),
    lambda text: "Jobs of March\n\n" + text.replace("\n", "\n\n"),
    lambda text: "".join(",".join(f'"{field}"' for field in line.split("|")) + "\n" for line in text.splitlines()),
    lambda text: text.split("\n", 1)[0].upper() + "\n" + text.split("\n", 1)[1] + text,
    lambda text: text.replace("T1", " 1").replace("T0", " 0"),
    lambda text: text.replace("|", " | "), lambda text: text.replace("|2\n", "|2.0\n"),
], ids=["CRLF", "BOM and semicolons", "tabs", "title", "quoted", "twice", "spreadsheet's times", "blanks", "decimals"])
def test_output_as_people_save_it_gives_the_same_report(me, save):
    text = accounting({"JobID": 1, "TotalCPU": "01:00:00"}, {"JobID": "1.0", "MaxRSS": "1G", "NTasks": 2})
    load(me, text)
    clean = me.ask("job", 1)
    me.change_store()
    load(me, save(text))
    assert me.ask("job", 1) == clean


@pytest.fixture
def slurm(me):
    return PretendedSlurm(me)


def test_the_collector_fixes_the_form_and_zone_of_times(me, slurm):
    # Over the hour that comes twice in Oslo.
    slurm.prints("sacct", accounting({"JobID": 1, "Submit": 1761438600, "Start": 1761438600, "End": 1761442200}))
    me.jobsight("slurm", env={"TZ": "Europe/Oslo", "SLURM_TIME_FORMAT": "relative", "SACCT_FORMAT": "jobid"})
    assert all(call.startswith("TZ=UTC FORMAT=%s ") for call in slurm.calls("sacct"))
    report = me.ask("job", 1)
    assert (report["start"], report["runtime_seconds"]) == ("2025-10-26T00:30:00Z", 3600)


def test_all_three_commands_are_asked_about_the_local_cluster(me, slurm):
    me.jobsight("slurm", env={"SLURM_CLUSTERS": "other"})
    calls = [call for name in ("sacct", "sinfo", "squeue") for call in slurm.calls(name)]
    assert len(calls) >= 3 and all("--local" in call.split() and "other" not in call for call in calls)


def test_the_collector_may_be_started_by_one_who_ignores_children(me, slurm):
    me.run("env", "--ignore-signal=CHLD", "jobsight", "slurm")
    assert me.ask("job", 1)["user"] == "alice"


def test_a_later_word_on_a_job_that_has_ended_replaces_the_earlier(me, slurm):
    for seconds, name, cpu in ((0, "allocation", "00:00:00"), (60, "solve", "01:00:00")):
        (me.home / "step").write_text(str(seconds))
        slurm.prints("sacct", accounting({"JobID": 1, "JobName": name, "TotalCPU": cpu}))
        me.jobsight("slurm", env=me.pretend(clock=me.home / "step"))
    assert [me.ask("job", 1)[key] for key in ("name", "cpu_seconds")] == ["solve", 3600]


def test_saved_times_are_in_the_zone_of_whoever_imports_them(me):
    write(me, "saved", accounting({"JobID": 1, "Start": "2025-03-30T01:30:00", "End": "2025-03-30T03:30:00"}))
    me.jobsight("import", "saved", env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    report = me.ask("job", 1)
    assert (report["start"], report["runtime_seconds"]) == ("2025-03-30T00:30:00Z", 3600)


def test_a_node_in_two_partitions_counts_once_in_the_cluster(slurm):
    rows = slurm.nodes(("n1", "a", "mixed", "2/6/0/8", "3(IDX:0,2-3)"), ("n1", "b", "mixed", "2/6/0/8", "3(IDX:0,2-3)"),
                       ("n2", "a", "idle", "0/8/0/8", "0(IDX:N/A)"))
    assert [[rows[name][key] for key in ("nodes", "cpus", "free-cpus", "gpus", "free-gpus")]
            for name in (None, "a", "b")] == [[2, 16, 14, 8, 5], [2, 16, 14, 8, 5], [1, 8, 6, 4, 1]]


def test_cards_without_a_type_are_in_use_too(me, slurm):
    slurm.prints("sinfo", "n1|a|mixed|2/6/0/8|8000|gpu:4(S:0-1),shard:8|gpu:(null):3(IDX:0,2-3),shard:(null):0(0/2)|\n")
    me.jobsight("slurm")
    assert [me.ask("queue")[0][key] for key in ("gpus", "used-gpus", "free-gpus")] == [4, 3, 1]


def test_only_a_node_in_service_has_free_capacity_and_a_new_state_is_shown(me, slurm):
    states = ["idle", "idle*", "drained", "draining", "dreaming", "idle$"]
    rows = slurm.nodes(*((f"n{i}", "a", state, "0/8/0/8", "0") for i, state in enumerate(states)))
    assert (rows[None]["cpus"], rows[None]["free-cpus"], rows[None]["free-gpus"]) == (48, 8, 4)
    assert "dreaming" in me.jobsight("snode").stdout.lower()


def test_wide_values_are_asked_for_uncut(me, slurm):
    name = "a-node-with-a-name-that-is-far-wider-than-any-default-column"
    slurm.nodes((name, "a", "idle", "0/8/0/8", "0"))
    assert name in me.jobsight("snode").stdout
    assert all(field.endswith(":0|") for field in slurm.calls("sinfo")[0].split()[-1].split(","))
    assert {"--parsable", "--noconvert"} <= set(slurm.calls("sacct")[0].split())


def windows(calls):
    def seconds(call, option):
        return time.mktime(time.strptime(call.split(option)[1].split()[0], "%Y-%m-%dT%H:%M:%S"))
    return [(seconds(call, "--starttime="), seconds(call, "--endtime=")) for call in calls]


def test_after_a_pause_or_a_failure_the_collector_leaves_no_gap(me, slurm):
    me.jobsight("slurm", "--from", "1h")
    (me.home / "step").write_text(str(3 * 86400))
    (me.home / "sacct.out").unlink()
    assert "sacct failed" in me.jobsight("slurm", env=me.pretend(clock=me.home / "step"), status=1).stderr
    failed = len(slurm.calls("sacct")) - 1
    slurm.prints("sacct", accounting({"JobID": 1}))
    me.jobsight("slurm", env=me.pretend(clock=me.home / "step"))
    asked = windows(call for place, call in enumerate(slurm.calls("sacct")) if place != failed)
    assert all(start <= earlier_end for (_, earlier_end), (start, _) in zip(asked, asked[1:]))
    assert asked[-1][1] - asked[0][0] == approx(3 * 86400 + 3600, abs=600)
    assert max(end - start for start, end in asked) <= 86400
