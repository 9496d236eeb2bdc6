"""What was stored or sent with a release opens, whole, today."""

import base64
import json
from contextlib import closing

import pytest

import logs
from clickhouse import database_of
from made_up_site import HOUR, set_clock
from releases import VERSIONS, Release, binary_query, changes
from served import Server


@pytest.fixture(params=VERSIONS)
def release(request, other):
    return Release(request.param, other)


def assert_whole(release, store):
    assert release.lost_records(store) == []
    assert release.changed_answers(store) == []


def test_there_is_a_release():
    assert VERSIONS


@pytest.mark.parametrize("store", ["site", "node", "laptop"])
def test_a_store_is_whole_as_it_is_and_once_compacted(release, other, store):
    release.use(store)
    assert_whole(release, store)
    other.jobsight("compact")
    other.jobsight("check")
    other.leave_sanitizers()
    assert other.inbox_files() == []
    assert_whole(release, store)


def test_a_backup_is_restored_whole(release, other):
    release.use("new")
    other.jobsight("restore", release.files / "backup")
    other.leave_sanitizers()
    assert_whole(release, "site")


def test_tables_in_clickhouse_are_whole(release, other, clickhouse):
    release.use(clickhouse.new_store())
    database = database_of(other.store)
    clickhouse.query(f"CREATE DATABASE {database}")
    for definition in (release.files / "clickhouse").glob("*.sql"):
        table = f"{database}.{definition.stem}"
        clickhouse.query(definition.read_text().replace("TABLE_NAME", table))
        binary_query(clickhouse, f"INSERT INTO {table}", definition.with_suffix(".rows").read_bytes())
    other.jobsight("compact")
    other.leave_sanitizers()
    assert_whole(release, "site")


def test_a_store_remembers_whom_it_forgot_and_what_it_has_yet_to_send(release, other):
    logs.load(other, logs.steady(2, first=release.expected["hours"] * HOUR - HOUR, job=999,
                                 user=release.expected["forgotten"]))
    assert other.ask("job", 999)["user"] == "(forgotten)"
    other.configure(release.expected["settings"] + "command = cat >> delivered\n")
    other.jobsight("alerts", "run")
    assert "cpuhog" in (other.home / "delivered").read_text()


def replay(server, exchange):
    with closing(server.connect()) as connection:
        connection.request(exchange["method"], exchange["path"], base64.b64decode(exchange["body"]) or None,
                           exchange["headers"])
        reply = connection.getresponse()
        texts = exchange["reply"], reply.read().decode("latin-1")
    assert reply.status == 200, texts[1]
    return changes(*(map(json.loads, texts) if texts[0].startswith("{") else texts), exchange["path"])


def test_old_tokens_uploads_and_remote_queries_are_taken(release, other):
    server = Server(other, release.expected["settings"])
    assert [change for exchange in release.expected["exchanges"] for change in replay(server, exchange)] == []
    server.stop()
    other.leave_sanitizers()
    assert release.lost_records("node") == []
    assert release.changed_answers("laptop, shipped") == []


def test_an_export_is_shipped_whole(release, other):
    other.leave_sanitizers()
    server = Server(other, release.expected["settings"])
    server.client(other, release.expected["tokens"]["user"], "ship", "--cluster", "laptop",
                  release.files / "laptop.jobsight")
    server.stop()
    assert release.changed_answers("laptop, shipped") == []


def test_the_agent_goes_on_from_its_saved_state(release, other):
    release.use("node")
    other.configure(release.expected["settings"])
    set_clock(other, release.expected["agent's hours"])
    other.run("jobsight-agent", "--sysroot", release.files / "sysroot", "--once")
    assert release.changed_answers("node, later") == []


def test_a_stamp_is_read(release, other):
    release.use("new")
    (release.files / "stamped").rename(other.home / "stamped")
    assert release.changed_answers("stamp") == []
