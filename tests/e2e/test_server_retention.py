"""Thinning, deletion by age, forgetting, and backups."""

import fcntl
import sqlite3
import threading
import time
from contextlib import closing

import pytest

import logs
from harness import PROCESS_SAMPLE, wait_until
from scenes import build, play_in_run
from served import numbers

DAY = 86400
TODAY = int(time.time() - logs.START.timestamp()) // DAY * DAY
OLD, RECENT = TODAY - 100 * DAY, TODAY - 5 * DAY
SINCE = "from=2025-03-01"
THIN = "[retention]\nthin-after = 30d\n"

HISTORY = (logs.steady(12, first=OLD, job=100, cores=2) + logs.steady(12, first=OLD, job=101, user="bobby", cmd="his") +
           logs.sacct(101, OLD + 3600, user="bobby", JobName="his-name", Start=logs.stamp(OLD)) +
           logs.sacct("101.0", OLD + 3600, JobName="his-step", Start=logs.stamp(OLD)) +
           logs.steady(12, first=RECENT, job=102) + logs.steady(12, first=RECENT, job=103, user="bobby", cmd="his") +
           logs.steady(12, first=RECENT, job=100, user="carol"))


@pytest.fixture
def site(serve):
    server = serve("[site]\ncluster = fox\n[server]\nupkeep-share = 100%")
    server.node, server.staff = server.token("n", "node"), server.token("carol", "staff")
    server.call("/add", server.node, HISTORY)
    return server


def answers(site, *verbs):
    questions = {"jobs": f"jobs?user=-&{SINCE}&fmt=job,user,start,samples,cputime,res,cmd",
                 "load": f"load?daily&{SINCE}&fmt=date,cpu,res",
                 "uptime": f"uptime?{SINCE}&to={logs.stamp(RECENT + 3000)}&only-up"}
    return {verb: site.ask(questions[verb], site.staff) for verb in verbs or questions}


def sampled_users(account):
    return {(row["USER"], row["time"] > (logs.START.timestamp() + RECENT - DAY) * 1000)
            for row in account.records(PROCESS_SAMPLE) if row["USER"] != "_sonar_"}


def test_nothing_is_deleted_by_default(site):
    site.settle()
    assert ("alice", False) in sampled_users(site.account)


def test_thinning_keeps_the_summaries_whatever_comes_later(site):
    before = answers(site)
    site.reload(THIN)
    for late in ("", HISTORY + logs.steady(3, first=OLD + 600, job=100, pid=7)):
        site.call("/add", site.node, late)
        assert answers(site) == before
        site.settle()
        assert answers(site) == before and len(before["jobs"]) == 5
        assert sampled_users(site.account) == {("alice", True), ("bobby", True), ("carol", True)}
    reply = site.call(f"/api/v1/load?hourly&{SINCE}&to={logs.stamp(OLD + DAY)}")
    assert reply.text.strip() == "[]" and "thinned" in reply.headers["Jobsight-Warning"]
    assert site.ask("job/101", site.staff)["cpu_seconds"] == before["jobs"][1]["cputime"]
    assert numbers(site.ask(f"jobs?{SINCE}", site.token("alice", "user"))) == [100, 102]


def test_thinned_load_stays_when_nodes_share_a_name(site):
    site.call("/add", site.token("n", "node", "saga"), logs.steady(12, first=OLD, job=200))
    before = answers(site, "load")
    site.reload(THIN)
    site.settle()
    assert answers(site, "load") == before


def test_a_job_across_the_horizon_stays_whole(site):
    long = "".join(logs.line(TODAY - 33 * DAY + 1800 * i, job=104, host="n2", cputime_sec=1800 * i) for i in range(300))
    site.call("/add", site.node, long)
    before = answers(site, "jobs")
    site.reload(THIN)
    site.settle()
    site.call("/add", site.node, long)
    site.settle()
    assert answers(site, "jobs") == before


def test_deletion_by_age(site):
    site.settle()
    site.reload("[retention]\ndelete-after = 30d")
    for _ in range(2):
        site.settle()
        site.call("/add", site.node, HISTORY)
        left = answers(site)
        assert (numbers(left["jobs"]), sum(bool(row["cpu"]) for row in left["load"])) == ([100, 102, 103], 1)
        assert site.ask(f"sacct?{SINCE}", site.staff) == []


def test_an_age_in_minutes_is_taken_for_a_mistake(me):
    me.configure("[retention]\nthin-after = 6m")
    assert "at least 2d" in me.run("jobsight-server", "--listen", "0", status=1).stderr


def traces(account, *words):
    if not account.clickhouse:
        with closing(sqlite3.connect(account.store / "jobsight.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    everything = account.run("dump-store", account.store).stdout.encode() + account.stored_bytes()
    return [word for word in words if word.encode() in everything]


HIS = "bobby", "his-name", "his-step", '"his"', "his-app"


@pytest.mark.parametrize("settings", ["", THIN])
def test_forget_removes_a_person_and_keeps_the_totals(site, other, settings):
    build(other, "his-app")
    play_in_run(other, "./his-app")
    bobby = site.token("bobby", "user")
    site.client(other, bobby, "ship", "--cluster", "laptop")
    site.reload(settings)
    site.settle()
    before = answers(site)
    assert set(traces(site.account, *HIS)) == set(HIS)
    site.account.jobsight("forget", "bobby")
    assert traces(site.account, *HIS) == []
    site.call("/api/v1/whoami", bobby, status=401)
    for _ in range(2):
        site.call("/add", site.node, HISTORY)
        after = answers(site)
        assert (after["load"], after["uptime"]) == (before["load"], before["uptime"])
        assert after["jobs"] == [{**row, "user": "(forgotten)", "cmd": "(forgotten)"} if row["user"] == "bobby" else row
                                 for row in before["jobs"]]
        site.settle()
    site.call("/add", site.node, logs.sacct("101.1", OLD - DAY, JobName="his-step", Start=logs.stamp(OLD - DAY - 60)))
    site.settle()
    assert traces(site.account, *HIS) == []


@pytest.mark.in_a_directory
def test_forget_keeps_the_census_and_can_be_for_one_cluster_or_be_lifted(me):
    logs.load(me, logs.sample(0, user="bobby"), logs.sample(0, "n2", user="bobby").replace("hpc.example", "saga"))
    me.jobsight("run", "--", "workload", "burn", 0.1)
    user, hours = me.ask("job")["user"], me.ask("software")[0]["cpu_hours"]
    me.jobsight("forget", "bobby", "--cluster", "saga")
    me.jobsight("forget", user)
    assert [(row["name"], row["cpu_hours"]) for row in me.ask("software")] == [("(forgotten)", hours)]
    assert traces(me, "workload") == []
    assert [row["cluster"] for row in me.ask("jobs", "-u", "bobby", *logs.DAY)] == ["hpc.example"]
    me.jobsight("backup", "backup")
    me.jobsight("forget", user, "--lift")
    me.jobsight("run", "true")
    me.jobsight("restore", "backup")
    assert len(me.ask("jobs")) == 1


@pytest.mark.in_a_directory
def test_forget_overwrites_also_where_sqlite_is_built_not_to(me):
    me.environment.update(me.pretend(sqlite="PRAGMA secure_delete = OFF"))
    logs.load(me, HISTORY)
    me.jobsight("forget", "bobby")
    assert traces(me, "bobby") == []


@pytest.mark.in_a_directory
def test_forget_empties_the_log_also_if_another_checkpoint_is_under_way(site):
    site.settle()
    account, checkpoint_lock = site.account, 121
    with (account.store / "jobsight.db-shm").open("r+b") as index:
        fcntl.lockf(index, fcntl.LOCK_EX, 1, checkpoint_lock)
        forgetting = account.start("jobsight", "forget", "bobby")
        wait_until(lambda: all(job["user"] != "bobby" for job in answers(site, "jobs")["jobs"]))
        time.sleep(0.5)
    assert forgetting.wait(timeout=120) == 0 and b"bobby" not in account.stored_bytes()


def test_what_names_no_cluster_is_forgotten_with_the_sites_own(me):
    logs.load(me, logs.steady(3, user="bobby"))
    me.configure("[site]\ncluster = fox")
    me.jobsight("forget", "bobby", "--cluster", "fox")
    assert me.ask("jobs", "-u", "bobby", *logs.DAY) == []


def test_a_backup_of_a_running_server_has_all_that_was_acknowledged(site, other):
    site.reload(THIN)
    site.settle()
    stop = threading.Event()

    def send():
        while not stop.is_set():
            site.call("/add", site.node, logs.steady(12, first=RECENT, job=102))

    sender = threading.Thread(target=send)
    sender.start()
    site.call("/add", site.node, logs.steady(2, first=RECENT, job=105))
    site.account.jobsight("backup", other.home / "backup")
    stop.set()
    sender.join()
    before = answers(site)
    assert "exists" in site.account.jobsight("backup", other.home / "backup", status=1).stderr

    site.stop()
    site.account.change_store()
    site.start()
    for _ in range(2):
        site.account.jobsight("restore", other.home / "backup")
        assert answers(site) == before and 105 in numbers(before["jobs"])
        site.settle()
    site.account.jobsight("check")


@pytest.mark.parametrize("settings", ["", THIN])
def test_a_restore_fills_in_days_that_a_new_store_has_thinned_without_having_them(site, other, settings):
    site.reload(settings)
    site.settle()
    before = answers(site)
    site.account.jobsight("backup", other.home / "backup")
    site.stop()
    site.account.change_store()
    site.start()
    site.node, site.staff = site.token("n", "node", "fox"), site.token("carol", "staff")
    site.call("/add", site.node, logs.line(OLD + 5 * DAY, job=0, user="_sonar_", cmd="_heartbeat_", host="n9"))
    site.reload(THIN)
    site.settle()
    assert "tokens" in site.account.jobsight("restore", other.home / "backup").stderr
    after = answers(site)
    assert after["jobs"] == before["jobs"] and all(row in after["uptime"] for row in before["uptime"])
    assert [row for row in after["load"] if row["cpu"]] == [row for row in before["load"] if row["cpu"]]


def test_a_restore_brings_back_no_person_sample_or_token_that_was_removed(site, other):
    revoked = site.token("dave", "staff")
    site.account.jobsight("backup", other.home / "backup")
    site.reload(THIN)
    site.settle()
    site.account.jobsight("forget", "bobby")
    site.account.jobsight("token", "revoke", revoked)
    before = answers(site)
    site.account.jobsight("restore", other.home / "backup")
    site.settle()
    assert answers(site) == before and traces(site.account, "bobby", "his-name") == []
    assert ("alice", False) not in sampled_users(site.account)
    site.call("/api/v1/whoami", revoked, status=401)
