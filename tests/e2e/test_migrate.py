"""A store goes from one back end to the other and back, whole."""

import itertools
import re
from contextlib import closing

import pytest

import logs
from made_up_site import DAY, hog
from relay import Relay
from scenes import build, play_in_run
from served import Server

QUESTIONS = [("jobs", "-u", "-", "--from", "2025-01-01"),
             ("load", "--daily", "--from", "2025-01-01", "--to", "2025-03-09"),
             ("alerts", "--all"), ("subscribe",), ("token", "list"), ("projects",), ("software",), ("builds",),
             ("usage", "--fmt", "name,jobs,nodes"), ("runs", "--from", "2025-01-01")]


def answers(account, store):
    return [account.jobsight(*question, "--store", store).stdout for question in QUESTIONS]


def migrate(account, source, target, **options):
    return account.jobsight("migrate", "--from-store", source, "--to-store", target, **options)


@pytest.fixture(scope="module")
def full(lasting_account):
    """It has thinned days, a forgotten person, a row of each kind, and something in its inbox."""
    account = lasting_account(is_node=True)
    logs.load(account, *(logs.steady(5, first=day * DAY, job=50 + day, user=user)
                         for day, user in ((-40, "old"), (-39, "gone"), (1, "ben"), (2, "ben"))))
    hog(account)
    account.jobsight("subscribe", "all", "--to", "https://127.0.0.1:1/", "--digest", "week")
    account.jobsight("alerts", "run")
    account.jobsight("alerts", "ack", 1)
    account.jobsight("projects", "import", logs.write(account, "projects", "project,hours\np1,100\n"))
    account.jobsight("forget", "gone")
    server = Server(account, "[retention]\nthin-after = 30d")
    account.token = server.token("ann", "user")
    server.settle()
    server.stop()
    del account.environment["LD_PRELOAD"]
    build(account, "app", env={"PATH": f"{account.programs}/linker:/usr/bin"})
    play_in_run(account, "./app")
    account.jobsight("compact")
    account.jobsight("run", "true")
    account.expected = answers(account, account.store)
    assert all(account.expected) and "old" in account.expected[0]
    assert "thinned" in account.jobsight(*QUESTIONS[0]).stderr
    return account


def test_there_and_back(full, clickhouse, me):
    shared, back = clickhouse.new_store(), me.home / "back"
    said = migrate(full, full.store, shared).stdout
    assert re.fullmatch(r"Both stores have \d+ blocks in .* and \d+ rows, with the checksums \w{16} and \w{16}\.\n",
                        said)
    migrate(full, shared, back)
    for store in (shared, back):
        assert answers(full, store) == full.expected
        full.jobsight("check", "--store", store)
        me.environment["JOBSIGHT_STORE"] = str(store)
        logs.load(me, logs.steady(2, first=3 * DAY, job=70, user="gone"))
        assert me.ask("job", 70)["user"] == "(forgotten)"
        server = Server(me)
        assert server.ask("whoami", full.token)["user"] == "ann"
        server.stop()
        assert "is in use" in migrate(full, full.store, store, status=1).stderr


def test_it_goes_on_after_a_failure_and_a_part_is_not_served(full, clickhouse, other):
    def count(word):
        return sum(sql.startswith("INSERT") and word in sql for sql in relay.requests)

    with closing(Relay(clickhouse.new_store())) as relay:
        copied = 0
        for tries in itertools.count(1):
            relay.reset(lambda sql: count(".blocks ") > 2 and ".turns " not in sql)
            done = migrate(full, full.store, relay.store, status=None)
            copied += min(2, count(".blocks "))
            if done.returncode == 0:
                break
            relay.reset()
            for command in ("jobsight-server --listen 0", "jobsight jobs", "jobsight usage", "jobsight forget ben"):
                assert "only a part" in full.run(*command.split(), "--store", relay.store, status=1).stderr
            other.jobsight("run", "true")
            assert "a part of another store" in migrate(other, other.store, relay.store, status=1).stderr
        days = len({row["time"] // 86400000 for row in full.records()})
        assert tries > 2 and "going on" in done.stderr and copied <= days + 1
        relay.reset()
        assert answers(full, relay.store) == full.expected


@pytest.mark.parametrize("table", ["blocks", "tokens"])
def test_what_is_lost_on_the_way_is_found_and_copied_again(full, clickhouse, table):
    def lose_once(sql):
        if f".{table} " in sql and sql.startswith("SELECT") and not lost and any(
                text.startswith("INSERT") and ".marks " in text for text in relay.requests):
            lost.append(clickhouse.query("TRUNCATE TABLE " + re.search(rf"`\w+`\.{table}", sql)[0]))

    with closing(Relay(clickhouse.new_store())) as relay:
        lost = []
        relay.reset(lose_once)
        migrate(full, full.store, relay.store)
        assert lost and answers(full, relay.store) == full.expected
        assert full.records(store=relay.store) == full.records()


def test_a_store_that_is_served_is_not_migrated(serve, me, other):
    serve()
    assert "stop it first" in migrate(me, me.store, other.store, status=1).stderr
    other.jobsight("run", "true")
    assert "stop it first" in migrate(me, other.store, me.store, status=1).stderr
    assert "are the same" in migrate(me, other.store, f"{other.store}/", status=2).stderr
    assert "give --from-store" in me.jobsight("migrate", status=2).stderr


def test_a_server_that_runs_on_the_target_takes_no_upload_until_it_is_done(full, clickhouse, me):
    def upload(sql):
        if sql.startswith("INSERT") and ".marks " in sql:
            statuses.append(server.call("/api/v1/insert/sample", None, logs.sample(0), status=None).status)

    me.change_store(clickhouse)
    server, statuses = Server(me, "[server]\nopen-clusters = hpc.example"), []
    with closing(Relay(me.store)) as relay:
        relay.reset(upload)
        migrate(full, full.store, relay.store)
    assert statuses == [503]
    server.call("/api/v1/insert/sample", None, logs.sample(0))
    server.stop()
