"""What a site leaves out of the census, and which runs keep a record of their own."""

import socket

import pytest

from scenes import build, census, play_for_agent, play_in_run, write


def leaves_trace(account, text):
    return text in account.run("dump-store", account.store).stdout


@pytest.mark.parametrize("setting, counted", [
    ("", {"kept", "other", "true"}), ("skip-programs = /usr/", {"kept", "other", "(other)"}),
    ("skip-programs = oth*, true", {"kept", "(other)"}), ("programs = */kept", {"kept", "(other)"})])
def test_programs_that_are_filtered_out_still_add_up(me, setting, counted):
    me.configure(f"[software]\n{setting}")
    build(me, "kept")
    build(me, "other")
    me.jobsight("run", "--", "sh", "-c", "./kept; ./other; /bin/true; :")
    rows = census(me)
    assert (set(rows) - {"dash"}, sum(row["runs"] for row in rows.values())) == (counted, 4)


@pytest.mark.parametrize("setting, is_counted", [
    ("record = no", False), ("hosts = c[1,3-5], login*", False), ("hosts = c[1,3-5], {host}", True),
    ("skip-hosts = {host}", False), ("skip-hosts = c[1-2]", True)])
def test_hosts(me, setting, is_counted):
    me.configure("[software]\n" + setting.format(host=socket.gethostname()))
    me.jobsight("run", "--", "workload", "burn", "0.05")
    assert ("workload" in census(me), len(me.ask("jobs"))) == (is_counted, 1)


@pytest.mark.parametrize("setting, counted", [
    ("packages = plot*", {"plotkit"}), ("skip-packages = plotkit", {"meshkit"}), ("skip-packages = {home}/", set())])
def test_packages(me, setting, counted):
    me.configure("[software]\n" + setting.format(home=me.home))
    for name in ("meshkit", "plotkit"):
        write(me, f"{name}/__init__.py", "")
    write(me, "main.py", "import meshkit, plotkit")
    play_in_run(me, "/usr/bin/python3 main.py", options=["--hook"])
    assert set(census(me, "package")) == counted


def test_a_variable_that_is_dropped_is_not_read(me):
    me.configure("[environment]\ndrop = LOADED*")
    build(me, "solver")
    play_in_run(me, "./solver solver", "solver", env={"LOADEDMODULES": "private/1", "OMP_NUM_THREADS": "9"})
    assert census(me)["solver"]["threads"] == 9 and not leaves_trace(me, "private/1")


def test_no_other_variable_or_argument_is_kept(me):
    write(me, "main.py", "")
    play_in_run(me, "/usr/bin/python3 main.py hunter2; /usr/bin/python3 -c 'hunter2 = 1'; sh -c ': hunter2'",
                options=["--hook"], env={"PASSWORD": "hunter2"})
    assert leaves_trace(me, "main.py") and not leaves_trace(me, "hunter2")


def test_a_sensitive_program_or_script_leaves_no_trace(watched, me):
    me.configure("[processes]\nsensitive-programs = patients*")
    build(watched.guest, "patients")
    write(watched.guest, "patients.sh", "#!/bin/sh\n: > script.ready\nwhile [ ! -e go ]; do :; done\n")
    play_for_agent(watched, "./patients; ./patients.sh; /bin/true", "script",
                   env={"LD_PRELOAD": str(me.programs / "libjobsight-hook.so")})
    assert "true" in census(me) and not leaves_trace(me, "patients")


def test_a_sensitive_script_of_r_is_known_by_its_path(watched, me):
    me.configure(f"[processes]\nsensitive-programs = {watched.home}/clinic/\n")
    write(watched.guest, "clinic/patients.R", "file.create('r.ready')\nwhile (!file.exists('go')) Sys.sleep(0.01)\n")
    play_for_agent(watched, "R -q -f clinic/patients.R; /bin/true", "r")
    assert "true" in census(me) and not leaves_trace(me, "patients")


def test_sampling_chooses_records_and_leaves_totals_exact(watched, me):
    me.configure("[processes]\nsample-serial = 0s 25%, 0.5s 100%")
    play_for_agent(watched, "for i in {1..400}; do /bin/true; done; sleep 0.6; :")
    own = [run["cmd"] for run in watched.runs() if run["count"] == 1 and run["state"] != "sum"]
    assert census(me)["true"]["runs"] == 400
    # Each bound is more than five deviations away.
    assert 50 < own.count("true") < 150 and "sleep" in own
    assert sum(run["count"] for run in watched.runs() if run["cmd"] == "true") == 400


def test_large_launches_always_keep_their_records(watched, me):
    me.configure("[processes]\nsample-serial = 0s 0\nsample-mpi = 0s 0\nalways-tasks = 4")
    for name in ("small", "large"):
        build(watched.guest, name)
    play_for_agent(watched, "PMI_SIZE=2 PMI_RANK=0 ./small small & PMI_SIZE=4 PMI_RANK=0 ./large large; wait",
                   "small", "large")
    assert [run["cmd"] for run in watched.runs() if run["state"] != "sum"] == ["large"]
    assert [census(me)[name]["tasks"] for name in ("small", "large")] == [2, 4]


@pytest.mark.parametrize("value, cause", [("0s", "pairs of a duration and a chance"), ("0s 2", "pairs of a duration"),
                                          ("1h 1, 1m 1", "must rise")])
def test_a_bad_sampling_rule_is_named(me, value, cause):
    me.configure(f"[processes]\nsample-serial = {value}")
    assert cause in me.jobsight("software", status=None).stderr


def test_a_process_that_takes_long_to_free_its_memory_counts_once(watched):
    agent = watched.agent("10ms")
    for _ in range(3):
        watched.start("workload", "name", "large", "share", 1000).wait(timeout=60)
    agent.await_samples()
    agent.stop()
    assert sum(row["runs"] for row in census(watched.root).values()) == 3
