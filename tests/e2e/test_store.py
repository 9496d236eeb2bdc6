"""Crashes, full disks and damage."""

import itertools
import os
import shutil
import signal
import sqlite3
import stat
import struct
import time
import zlib
from contextlib import closing

import pytest

import logs
from harness import PROCESS_SAMPLE, wait_until

# Its blocks come at no fixed place among the samples.
NO_CENSUS = "[software]\nrecord = no"


def frames(data):
    """The offset and length of each block in an inbox file."""
    offset = 0
    while offset < len(data):
        length = struct.unpack_from("<I", data, offset + 8)[0]
        yield offset, length
        offset += length


def database(account):
    return closing(sqlite3.connect(account.store / "jobsight.db", isolation_level=None))


def record_a_run(account):
    account.jobsight("run", "--interval", "20ms", "--", "sleep", "0.3")


def move_blocks_to_inbox(account):
    with database(account) as db:
        data = b"".join(row[0] for row in db.execute("SELECT data FROM block_data"))
    (account.store / "jobsight.db").unlink()
    (account.store / "inbox").mkdir(exist_ok=True)
    (account.store / "inbox" / f"{len(account.inbox_files())}.blocks").write_bytes(data)


def test_compact_changes_no_answer_and_empties_the_inbox(me):
    record_a_run(me)
    record_a_run(me)
    before = me.ask("jobs"), me.ask("job"), me.records()
    me.jobsight("compact")
    assert me.inbox_files() == []
    assert (me.ask("jobs"), me.ask("job"), me.records()) == before
    assert "Moved 0 blocks" in me.jobsight("compact").stdout


def test_a_closed_day_becomes_one_block(me):
    for first in (0, 3000, 6000):
        logs.load(me, logs.steady(10, first=first))
    with database(me) as db:
        assert db.execute("SELECT count(*) FROM blocks").fetchone() == (1,)
    assert len(me.records()) == 30


def test_a_store_is_private_and_needs_no_wal(me):
    me.jobsight("run", "--", "true", umask=0)
    me.jobsight("compact", umask=0)
    me.jobsight("run", "--", "true", umask=0)
    for path in (me.store, *me.store.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with database(me) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_the_default_store_and_the_settings(me):
    me.jobsight("run", "true", env={"JOBSIGHT_STORE": None, "XDG_DATA_HOME": str(me.home / "data")})
    assert list((me.home / "data/jobsight/inbox").iterdir())
    (me.home / "settings").write_text("\ufeff[Store]\r\nPath = ~/chosen \r\n[site]\r\ncluster=lab\r\n")
    me.jobsight("run", "true", env={"JOBSIGHT_STORE": None, "JOBSIGHT_SETTINGS": str(me.home / "settings")})
    assert me.ask("job", "--store", "chosen")["cluster"] == "lab"


def test_a_recording_that_is_killed_keeps_its_samples(me):
    run = me.start("jobsight", "run", "--interval", "20ms", "--", "workload", "burn", 60)
    wait_until(lambda: len(me.records(PROCESS_SAMPLE)) >= 5)
    assert "from 0 inbox files" in me.jobsight("compact").stdout, "a living writer's file is left alone"
    seen = me.records(PROCESS_SAMPLE)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    wait_until(lambda: me.jobsight("compact") and not me.inbox_files())
    assert me.records(PROCESS_SAMPLE)[:len(seen)] == seen
    assert me.ask("job")["cpu_seconds"] > 0
    me.jobsight("check")


def test_an_open_file_from_another_machine_is_taken_only_when_it_is_old(me):
    record_a_run(me)
    path = me.inbox_files()[0].rename(me.store / "inbox/1@elsewhere.open")
    me.jobsight("compact")
    assert path.exists() and len(me.ask("jobs")) == 1
    os.utime(path, (time.time() - 86400,) * 2)
    me.jobsight("compact")
    assert me.inbox_files() == [] and len(me.ask("jobs")) == 1


@pytest.mark.parametrize("kind", ["once", "lasting"])
def test_a_disk_that_fills_during_a_run(me, kind):
    me.configure(NO_CENSUS)
    done = me.jobsight("run", "--interval", "20ms", "--", "workload", "await", "struck", "sleep", 0.3,
                       env=me.fault(kind, 6))
    assert "No space left" in done.stderr and "finished with status 0" in done.stderr
    samples = len(me.records(PROCESS_SAMPLE))
    assert samples == 3 if kind == "lasting" else samples > 3
    me.jobsight("check")
    assert me.jobsight("compact").stderr == ""
    assert len(me.records(PROCESS_SAMPLE)) == samples


def test_a_damaged_block_in_the_inbox_is_named_and_skipped(me):
    me.configure(NO_CENSUS)
    record_a_run(me)
    samples = me.ask("job")["samples"]
    [path] = me.inbox_files()
    data = bytearray(path.read_bytes())
    offset, length = list(frames(data))[2]  # the first sample, after the node's description and the starts
    data[offset + length // 2] ^= 1
    path.write_bytes(data)

    name = f"{path}, at byte {offset}: the block is damaged"
    assert name in me.jobsight("check", status=1).stderr
    assert name in me.jobsight("jobs").stderr
    assert name in me.jobsight("compact").stderr
    [refused] = (me.store / "inbox/refused").iterdir()
    assert refused.read_bytes() == data[offset:offset + length]
    assert me.ask("job")["samples"] == samples - 1
    assert "set aside" in me.jobsight("check").stdout


def test_a_damaged_block_in_the_database_is_named_and_skipped(me):
    text = logs.steady(5) + logs.steady(5, host="n2", job=200)
    logs.load(me, text)
    with database(me) as db:
        db.execute("UPDATE block_data SET data = substr(data, 1, 40) || 'x' || substr(data, 42)"
                   " WHERE id = (SELECT id FROM blocks WHERE node = 'n1')")
    assert "(n1, 2025-03-01): the block is damaged" in me.jobsight("check", status=1).stderr
    done = me.jobsight("jobs", "-u", "-", *logs.DAY, "--fmt", "csv,job", "--no-summaries")
    assert done.stdout == "200\n" and "(n1, 2025-03-01)" in done.stderr
    me.jobsight("import", "--again", "log0")
    me.jobsight("check")


def test_a_ruined_database_does_not_hide_the_inbox(me):
    record_a_run(me)
    (me.store / "jobsight.db").write_bytes(b"rubbish" * 1000)
    done = me.jobsight("jobs", "--fmt", "csv,cmd", status=1)
    assert done.stdout == "sleep\n" and "jobsight.db" in done.stderr
    assert "jobsight.db" in me.jobsight("check", status=1).stderr


def test_no_home_is_needed(me):
    assert "GLib" not in me.jobsight("run", "true", env={"HOME": None, "JOBSIGHT_SETTINGS": None}).stderr


def test_what_a_later_release_wrote_is_left_alone(me):
    record_a_run(me)
    [path] = me.inbox_files()
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, 2)
    struct.pack_into("<I", data, 12, zlib.crc32(data[:12]))
    path.write_bytes(data)
    assert "upgrade jobsight" in me.jobsight("compact").stderr
    assert path.read_bytes() == data
    with database(me) as db:
        db.execute("PRAGMA user_version = 99")
    assert "upgrade it" in me.jobsight("jobs", status=1).stderr


def all_jobs(account):
    return account.run(account.programs / "plain/jobsight", "jobs", "-u", "-", "--from", "2025-03-01", "--json").stdout


def break_each_step(account, kind, command, check_between):
    """Runs a command with a fault at its first change to a file, then its second, until it meets none."""
    if kind != "once":
        account.leave_sanitizers()
    original = account.home / "original"
    shutil.copytree(account.store, original)
    account.jobsight(*command)
    expected = account.records(), all_jobs(account)
    for step in itertools.count(1):
        shutil.rmtree(account.store)
        shutil.copytree(original, account.store)
        status = account.jobsight(*command, env=account.fault(kind, step), status=None).returncode
        if not account.was_struck():
            break
        assert status in ((-signal.SIGKILL,) if kind == "kill" else (0, 1))
        check_between(expected, status)
        account.jobsight(*command)
        account.run(account.programs / "plain/jobsight", "check")
        assert (account.records(), all_jobs(account)) == expected
    assert step > 20


@pytest.mark.parametrize("kind", ["kill", "once", "lasting"])
def test_compact_survives_a_fault_at_any_step(me, kind):
    logs.load(me, logs.steady(10, first=3000))
    move_blocks_to_inbox(me)
    logs.load(me, logs.steady(10) + logs.steady(3, host="n2", job=200))
    record_a_run(me)

    def nothing_is_lost_or_doubled(expected, _status):
        assert all_jobs(me) == expected[1]

    break_each_step(me, kind, ["compact"], nothing_is_lost_or_doubled)
    assert me.inbox_files() == []


@pytest.mark.parametrize("kind", ["kill", "once", "lasting"])
def test_import_survives_a_fault_at_any_step(me, kind):
    logs.load(me, logs.steady(10))
    earlier = me.records()
    (me.home / "more.csv").write_text(logs.steady(20) + logs.steady(3, host="n2", job=200))

    def nothing_is_lost(expected, status):
        found = me.records()
        assert all(record in found for record in (expected[0] if status == 0 else earlier))

    break_each_step(me, kind, ["import", "more.csv"], nothing_is_lost)


def test_a_read_that_fails_leaves_no_half_of_a_transaction(me):
    """The job's first days fill pages of their own, which only the making of its summary reads."""
    def day(number):
        return "".join(logs.line(86400 * number + 60 * i, cputime_sec=86400 * number + 60 * i,
                                 cpukib=pow(7, i, 999999937), rssanonkib=pow(5, i, 999999937))
                       for i in range(800))

    me.leave_sanitizers()
    logs.load(me, day(0), day(1))
    more, original = logs.write(me, "more", day(2)), me.home / "original"
    shutil.copytree(me.store, original)
    for step in itertools.count(1):
        shutil.rmtree(me.store)
        shutil.copytree(original, me.store)
        me.jobsight("import", more, env=me.fault("unreadable", step), status=None)
        if not me.was_struck():
            break
        with closing(sqlite3.connect(me.store / "jobsight.db")) as database:
            assert database.execute("SELECT count(*) FROM job_summaries").fetchone() == (1,)
    assert step > 20


def test_queries_and_compactions_at_the_same_time(me):
    for _ in range(5):
        record_a_run(me)
    expected = me.jobsight("jobs", "--json").stdout
    others = [me.start("jobsight", *words) for words in [["compact"], ["jobs", "--json"]] * 4]
    for other in others:
        stdout, stderr = other.communicate(timeout=120)
        assert (other.returncode, stderr) == (0, "")
        assert stdout == expected or stdout.startswith("Moved")
    assert me.jobsight("jobs", "--json").stdout == expected
