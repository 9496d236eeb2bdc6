"""XALT's records, and the arithmetic of `jobsight software` on them."""

import base64
import gzip
import json
import random
import re
import sqlite3
import zlib
from contextlib import closing

import pytest
from pytest import approx

from harness import BUILD, ROOT
from scenes import census

SAMPLES = ROOT / "tests/data/xalt"
RECORDS = SAMPLES / "records"
SYSLOG = (SAMPLES / "syslog.txt").read_text().splitlines()


def totals(account, *words):
    rows = census(account, "program", *words).values()
    return sum(row["runs"] for row in rows), round(sum(row["core_hours"] for row in rows), 4)


def load(account, text, name="log"):
    (account.home / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return account.jobsight("import", name, status=None)


@pytest.fixture(scope="module")
def site(lasting_account):
    account = lasting_account()
    account.jobsight("import", RECORDS, SAMPLES / "xalt_rmapT.json")
    return account


def test_the_samples_give_their_weighted_totals(me):
    for _ in range(2):
        me.jobsight("import", RECORDS)
        assert (totals(me), totals(me, "--unweighted")) == ((106, 112.0016), (7, 13.0016))
    me.jobsight("import", SAMPLES / "syslog.txt")
    assert (totals(me), totals(me, "--unweighted")) == ((107, 116.0016), (8, 17.0016))
    assert totals(me, "--no-summaries") == (107, 116.0016)


def test_the_order_of_files_does_not_matter(me, site):
    for path in sorted((path for path in RECORDS.rglob("*") if path.is_file()), reverse=True):
        me.jobsight("import", path)
    for by in ("program", "package", "function"):
        assert census(me, by) == census(site, by)


@pytest.mark.parametrize("by, hours", [
    ("program", {"solver": 6.0016, "usefft": 5, "python3.11": 2}), ("package", {"meshkit": 2, "plotkit": 2}),
    ("module", {"solver/2.0(gcc/12)": 6.0016, "fftx/1.2": 5}), ("function", {"fftx_plan": 5, "fftx_run": 5}),
    ("origin", {"module": 6.0016, "own": 3, "other-user": 2, "system": 2})])
def test_each_ranking(site, by, hours):
    rows = census(site, by, "--unweighted")
    assert {name: row["core_hours"] for name, row in rows.items()} == approx(hours, abs=1e-4)


def test_what_xalt_does_not_measure_is_unknown(site):
    row = census(site)["solver"]
    assert (row["cpu_hours"], row["gpu_hours"], row["users"], row["binaries"]) == (None, None, 1, 1)
    assert row["share"] == approx(100 * 6.0016 / 112.0016, abs=0.01)


@pytest.mark.parametrize("per", ["user", "project", "size", "month"])
def test_a_breakdown_adds_up_and_has_a_histogram(site, per):
    rows = site.ask("software", "-u", "-", "--per", per)
    assert all(row[per] for row in rows) and sum(row["core_hours"] for row in rows) == approx(112.0016, abs=1e-3)
    assert "#" * 20 in site.jobsight("software", "-u", "-", "--per", per).stdout


def test_filters(site):
    assert list(census(site, "library", "--match", "FFT")) == list(census(site, "library", "--match", "^/apps/fftx/"))
    assert list(census(site, "program", "--match", "^sol|^py")) == ["solver", "python3.11"]
    assert totals(site, "--mpi")[1] + totals(site, "--serial")[1] == approx(112.0016)
    assert list(census(site, "program", "--mpi")) == ["solver"]
    assert list(census(site, "program", "-n", "1")) == ["usefft"]
    assert totals(site, "--to", "2026-01-01") == (0, 0)


@pytest.mark.parametrize("name", ["fftx", "fftx/1.2", "libfftx.so", "libc.so.6", "FFTX_RUN", "usefft"])
def test_users_of_says_whom_to_warn(site, name):
    assert {row["name"] for row in site.ask("software", "-u", "-", "--users-of", name)} == {"u1", "u2"}


def test_a_library_is_found_by_the_name_that_ldd_prints(site):
    assert census(site, "program", "--uses", "libmpi.so.40") == census(site, "program", "--uses", "mpi") != {}


@pytest.mark.parametrize("setting, left", [("programs = usefft", {"solver", "python3.11"}), ("users = u1", {"usefft"})])
def test_what_is_sensitive_is_not_imported(me, setting, left):
    me.configure(f"[processes]\nsensitive-{setting}")
    me.jobsight("import", RECORDS)
    assert set(census(me)) == left and not any("usefft" in row["path"] for row in me.ask("builds"))


@pytest.mark.parametrize("words, cause", [
    (["--by", "colour"], "--by takes"), (["--per", "week"], "user, project, size or month"),
    (["--match", "("], "--match"), (["--mpi", "--serial"], "does not go with")])
def test_bad_options_are_named(site, words, cause):
    assert cause in site.jobsight("software", *words, status=2).stderr


def test_links_are_listed(site):
    assert sorted(row["path"].split("/")[-1] for row in site.ask("builds", "-u", "-")) == ["solver", "usefft"]


def syslog_record():
    return "".join(line.split(" value:", 1)[1] for line in SYSLOG)


def shuffled(lines):
    return random.Random(1).sample(lines, len(lines))


def with_head(head):
    return "".join(head + line.split("XALT_LOGGING_demo: ")[1] + "\n" for line in SYSLOG)


@pytest.mark.parametrize("text", [
    "\r\n".join(SYSLOG) + "\r\n", "\n".join(SYSLOG), "\n\n".join(shuffled(SYSLOG * 2)) + "\n",
    "\nDec 25 10:41:10 c1 cron[7]: started\n".join(["Dec 25 10:41:09 c1 kernel: up", *SYSLOG, ""]),
    with_head("2026-12-25T10:41:10.123456+01:00 c1 XALT_LOGGING_demo[77]: "), with_head(""),
    with_head("2026-12-25 10:41:10 c1 XALT_LOGGING_demo: "),
    with_head("<14>1 2026-12-25T10:41:10Z c1 XALT_LOGGING_demo - - - "),
    gzip.compress(("\n".join(SYSLOG) + "\n").encode(), mtime=0),
    "Dec 25 10:41:10 c1 XALT_LOGGING_demo: run:" + base64.b64encode(zlib.compress(syslog_record().encode())).decode(),
    json.dumps(json.loads(syslog_record()), indent=2)], ids=range(11))
def test_each_form_of_one_record_gives_the_same(me, text):
    done = load(me, text)
    assert (done.returncode, done.stderr, totals(me)) == (0, "", (1, 4))


def test_a_record_whose_chunks_come_later_is_completed(me):
    assert "chunk" in load(me, "\n".join(SYSLOG[:3]) + "\n").stderr
    assert totals(me) == (0, 0)
    load(me, "\n".join(SYSLOG) + "\n")
    assert totals(me) == (1, 4)


def test_a_damaged_record_is_named_and_the_rest_is_read(me):
    damaged = [line.replace("14400.0000", "94400.0000").replace("run_fini_0", "run_fini_1") for line in SYSLOG]
    assert re.search(r"log:5: .*checksum", load(me, "\n".join(damaged + SYSLOG) + "\n").stderr)
    assert totals(me) == (1, 4)


def test_a_job_that_we_recorded_is_not_counted_again(me):
    me.jobsight("run", "--", "workload", "burn", "0.05", env={"SLURM_JOB_ID": "107"})
    run, = me.ask("runs", "--fmt", "user,start/sec")
    for job in ("107", "108"):
        record = json.loads(syslog_record())
        record["userT"].update(user=run["user"], job_id=job, run_uuid=job)
        record["userDT"].update(start_time=int(*(value for key, value in run.items() if key != "user")))
        load(me, json.dumps(record), job)
    assert {name: row["runs"] for name, row in census(me).items()} == {"workload": 1, "usefft": 1}


def test_a_year_is_answered_from_summaries_alone(me):
    me.run(BUILD / "tests/software-year", me.store, 500)
    from_blocks = census(me, "library")
    me.jobsight("compact")
    with closing(sqlite3.connect(me.store / "jobsight.db")) as database, database:
        database.execute("DELETE FROM block_data")
    assert census(me, "library") == from_blocks
    assert (totals(me)[0], from_blocks["libl0.so.1"]["jobs"]) == (10000, 500)
