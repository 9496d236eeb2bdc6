"""What is particular to a store in ClickHouse, on one server. Other files run on it with JOBSIGHT_BACK_END."""

import itertools
import re
import signal
import subprocess
import threading
from contextlib import ExitStack, closing

import pytest
from pytest import approx

import logs
from clickhouse import CURRENT_ENGINE, ClickHouse, database_of, free_port, listens
from harness import ROOT, wait_until
from made_up_site import DAY, hog, set_clock
from receivers import MailServer
from relay import Relay
from served import Server

JOBS = "jobs", "-u", "-", "--from", "2025-03-01", "--fmt", "job,user,host,samples,cputime"


@pytest.fixture
def me(me, clickhouse):
    me.change_store(clickhouse)
    return me


@pytest.fixture
def relay(me):
    with closing(Relay(me.store)) as relay:
        yield relay


def ask_sql(account, text):
    return account.clickhouse.query(text, database=database_of(account.store))


@pytest.mark.parametrize("address, says", [
    ("clickhouse://127.0.0.1:1", "is not an address like"), ("clickhouse:site", "is not an address like"),
    ("clickhouse://ann:secret@127.0.0.1:1/site", "holds no password"),
    ("clickhouse://127.0.0.1:1/a`b", "letters, digits"), ("clickhouse:///site", "name a server"),
    ("clickhouse://127.0.0.1:1/site?cluster=a'b", "letters, digits"),
    ("clickhouse://127.0.0.1:1/site?password=secret", "not 'password'"),
    ("clickhouse://127.0.0.1:1/site?replicas=all", "a number")])
def test_a_wrong_address_is_named(other, address, says):
    stderr = other.jobsight("jobs", "--store", address, status=2).stderr
    assert says in stderr and "secret" not in stderr


def test_what_goes_wrong_on_the_way_in_is_named(me, clickhouse):
    def complaint(store, verb="jobs"):
        return me.jobsight(verb, "--store", store, status=None).stderr

    assert "has no store" in complaint(clickhouse.new_store())
    assert "cannot reach ClickHouse" in complaint(f"clickhouse://127.0.0.1:{free_port()}/site")
    assert "takes a store on a cluster" in complaint(me.store + "&replicas=2")
    assert "made for one server" in complaint(me.store + "&cluster=two", "compact")
    for text, says in (("monitor:guess", "Wrong password"), ("monitor\nguess", "one line, USER:PASSWORD")):
        logs.write(me, "login", text)
        stderr = complaint(me.store + "&credentials=login")
        assert says in stderr and "guess" not in stderr
    for command in (["jobsight", "run", "true"], ["jobsight-agent", "--once"], ["jobsight", "slurm"]):
        assert "has no inbox" in me.run(*command, status=None).stderr
    assert not list(me.home.glob("clickhouse*"))


@pytest.mark.skipif(bool(CURRENT_ENGINE), reason="the library has no HTTP server")
def test_it_takes_the_next_server_and_tls(me, tmp_path):
    subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -days 2 -subj /CN=test "
                   "-addext subjectAltName=IP:127.0.0.1".split(), cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    with ClickHouse(tmp_path, more=f"""<https_port>{port}</https_port><openSSL><server>
            <certificateFile>{tmp_path}/certificate</certificateFile><privateKeyFile>{tmp_path}/key</privateKeyFile>
            <verificationMode>none</verificationMode></server></openSSL>""") as server:
        wait_until(lambda: listens(port))
        me.jobsight("compact", "--store", server.store("site"))
        store = f"clickhouses://127.0.0.1:{free_port()},127.0.0.1:{port}/site?credentials={server.credentials}"
        assert "certificate" in me.jobsight("compact", "--store", store, status=1).stderr
        me.environment["JOBSIGHT_STORE"] = f"{store}&ca-file={tmp_path}/certificate"
        logs.load(me, logs.steady(3))
        assert [job["samples"] for job in me.ask(*JOBS)] == [3]


@pytest.mark.parametrize("name", ["o'brien", "a\\", "x') OR 1 = 1 --", "?", "blå `bær`; {x}\t%s"])
def test_a_name_stays_text(me, name):
    logs.load(me, *(logs.sample(300 * i, node, user=user, job=job) for i in range(3)
                    for node, user, job in ((f"n{name}", name, 100), ("n2", "ben", 101))))
    assert [job["user"] for job in me.ask("jobs", "-u", name, *logs.DAY)] == [name]
    assert [job["job"] for job in me.ask("jobs", "-u", f"cy,{name}", *logs.DAY)] == [100]
    assert len(me.ask("profile", "-j", 100, *logs.DAY)) == 3
    me.jobsight("forget", name)
    assert sorted(job["user"] for job in me.ask(*JOBS)) == ["(forgotten)", "ben"]


def test_older_tables_are_migrated_and_newer_ones_left_alone(me):
    logs.load(me, logs.steady(3))
    before = me.ask(*JOBS)
    for statement in ("DROP TABLE addresses", "ALTER TABLE tokens DROP COLUMN parent", "TRUNCATE TABLE schema_versions",
                      "ALTER TABLE job_summaries DROP COLUMN hosts", "ALTER TABLE job_summaries DROP COLUMN is_plain",
                      "INSERT INTO schema_versions VALUES (1, '', 1, 0)"):
        ask_sql(me, statement)
    assert "older version" in me.jobsight(*JOBS, status=1).stderr
    me.jobsight("compact")
    me.jobsight("token", "create", "--user", "ann", "--role", "user")
    assert ask_sql(me, "SELECT hosts FROM job_summaries FINAL WHERE gone_ms = 0") == "['n1']"
    assert me.ask(*JOBS) == before and len(me.ask("token", "list")) == len(me.ask("address")) == 1
    ask_sql(me, "INSERT INTO schema_versions VALUES (99, '', 1, 0)")
    assert "upgrade it" in me.jobsight("compact", status=1).stderr


@pytest.mark.parametrize("question", [JOBS, (*JOBS, "--no-summaries"), ("usage", "--period", 2025), ("job", 100),
                                      ("load", "--hourly", *logs.DAY), ("report", "--period", 2025)], ids=str)
def test_a_query_that_loses_any_request_gives_no_answer(me, relay, question):
    logs.load(me, logs.steady(5), logs.steady(5, host="n2", job=101), logs.sysinfo(0), logs.sacct(100))
    assert me.jobsight(*question, "--store", relay.store).stdout
    for number in range(1, len(relay.requests) + 1):
        relay.fail_from(number, until=number)
        done = me.jobsight(*question, "--store", relay.store, status=None)
        assert (done.returncode, done.stdout) == (1, ""), relay.requests[number - 1]
        assert "The relay fails it" in done.stderr


@pytest.mark.skipif(bool(CURRENT_ENGINE), reason="the library has no users")
def test_a_profiles_limit_cuts_no_answer_short(me):
    logs.load(me, logs.steady(3), logs.steady(3, host="n2", job=101))
    done = me.jobsight(*JOBS, "--store", f"{me.store}&credentials={logs.write(me, 'login', 'limited:')}", status=1)
    assert done.stdout == "" and "Limit for result exceeded" in done.stderr


@pytest.mark.parametrize("text", ["Code: 241. DB::Exception: Memory limit exceeded", "<html>Log in</html>"])
def test_an_insert_that_gets_200_and_a_text_is_not_taken_for_done(me, relay, text):
    relay.reset(lambda sql: sql.startswith("INSERT") and ".blocks " in sql and (200, text.encode()))
    assert text in me.jobsight("import", logs.write(me, "log", logs.steady(3)), "--store", relay.store, status=1).stderr


def test_an_insert_may_span_over_a_hundred_partitions(me, relay):
    """18.16 has no limit on those, so there the relay plays a later version."""
    def limit(sql):
        is_lifted = relay.settings.pop("max_partitions_per_insert_block", None) == "0"
        return sql.startswith("INSERT") and ".blocks " in sql and not is_lifted and (
            500, b"Code: 252. DB::Exception: Too many partitions for single INSERT block (more than 100). The limit "
                 b"is controlled by 'max_partitions_per_insert_block' setting.")

    months = 101 if CURRENT_ENGINE else 2
    relay.reset(lambda sql: not CURRENT_ENGINE and limit(sql))
    text = "".join(logs.steady(2, first=-32 * DAY * month, job=100 + month) for month in range(months))
    me.jobsight("import", logs.write(me, "log", text), "--store", relay.store)
    assert len(me.ask("jobs", "-u", "-", "--from", "2010-01-01")) == months


def test_a_sigpipe_during_a_request_ends_no_command(me, relay):
    """libcurl may raise one when it writes to a host that has gone."""
    def signal_first(sql):
        if len(relay.requests) == 1:
            wait_until(lambda: started)[0].send_signal(signal.SIGPIPE)

    started = []
    relay.reset(signal_first)
    started.append(me.start("jobsight", *JOBS, "--store", relay.store))
    assert started[0].wait(timeout=120) == 0


def test_forget_lets_a_clusters_hosts_take_longer_than_clickhouse_would(me, relay):
    def note(sql):
        if sql.startswith(("OPTIMIZE", "ALTER")):
            timeouts.add(relay.settings.get("distributed_ddl_task_timeout"))

    timeouts = set()
    logs.load(me, logs.steady(3, user="bobby"))
    relay.reset(note)
    me.jobsight("forget", "bobby", "--store", relay.store)
    assert timeouts == {"3600"}


def test_an_import_that_is_cut_off_at_any_insert_leaves_no_wrong_summary(me, other, relay):
    """Each try brings a later sample, so that each has a summary to replace."""
    def is_cut(sql):
        return sum(text.startswith("INSERT") and ".turns " not in text for text in relay.requests) >= number and \
            ".turns " not in sql

    logs.load(me, logs.steady(2))
    for number in itertools.count(1):
        name = logs.write(me, f"more{number}", logs.steady(2 + number))
        relay.reset(is_cut)
        if me.jobsight("import", name, "--store", relay.store, status=None).returncode == 0:
            break
        assert me.ask(*JOBS)[0]["samples"] in (1 + number, 2 + number)
        me.jobsight("import", name)
        assert me.ask(*JOBS) == me.ask(*JOBS, "--no-summaries") and me.ask(*JOBS)[0]["samples"] == 2 + number
    assert number > 10


def test_a_block_that_is_merged_between_being_listed_and_read_is_not_missed(me, relay):
    set_clock(me, 0.9)
    for first in (0, 600, 1200):
        logs.load(me, logs.line(first), logs.line(first + 300))
    expected = me.ask(*JOBS)
    set_clock(me, 48)

    def merge_first(sql):
        if "SELECT id, data" in sql and "topic = 1" in sql and not merged:
            merged.append(me.jobsight("compact").stdout)
            ask_sql(me, "OPTIMIZE TABLE blocks FINAL")

    merged = []
    relay.reset(merge_first)
    assert me.ask(*JOBS, "--no-summaries", "--store", relay.store) == expected and expected[0]["samples"] == 6
    assert "merged 6 stored blocks" in merged[0]


def test_requests_grow_far_more_slowly_than_nodes_and_jobs(me, other, relay):
    text = "".join(logs.line(DAY * day + 300 * i, host=f"n{node}", job=1000 + 7 * (3 * node + day), user=f"u{node % 9}")
                   for node in range(700) for day in range(3) for i in range(2))
    logs.load(other, text)
    me.jobsight("import", logs.write(me, "log", text), "--store", relay.store)
    assert len(relay.requests) < 250
    for question in (JOBS, (*JOBS, "--no-summaries"), ("load", "--daily", "--from", "2025-03-01"),
                     (*JOBS, "-j", ",".join(str(1000 + 7 * job) for job in range(0, 2100, 3)))):
        relay.reset()
        assert me.ask(*question, "--store", relay.store) == other.ask(*question) != []
        assert len(relay.requests) < 60


def test_usage_is_added_up_by_the_server_as_long_as_its_figures_are_fresh(me, other, relay):
    def usage(account, *words):
        relay.reset()
        return account.ask("usage", "--period", 2025, *words, *(("--store", relay.store) if account is me else ()))

    def agree(*words):
        assert usage(me, *words) == [approx(row, rel=1e-6) for row in usage(other, *words)]
        return usage(me, *words) and not any("job_summaries" in sql for sql in relay.requests)

    history = [logs.steady(4, first=month * 30 * DAY, job=100 + 50 * month + i, user=f"u{i % 3}", host=f"n{i % 4}")
               for month in range(5) for i in range(50)]
    history += [logs.sacct(100 + i, 900, f"u{i % 3}", Account=f"p{i % 2}", Submit=logs.stamp(-60 * i))
                for i in range(20)]
    history += [logs.line(29 * DAY + 3600 * hour, job=999, user="u1", cputime_sec=3600 * hour) for hour in range(96)]
    named = logs.sample(0, "elsewhere", job=7) + logs.sample(300, "elsewhere", job=7)
    history += [named, logs.sacct(500, 100 * DAY, "long", Start=logs.stamp(-50 * DAY))]
    for account in (me, other):
        logs.load(account, "".join(history))
    for by, per in itertools.product(("user", "project", "cluster", "partition"), ("", "month", "quarter", "year")):
        assert agree("--by", by, *(("--per", per) if per else ()))
    assert agree("--cluster", "hpc.example") and not agree("--by", "node") and not agree("--by", "command")
    assert not agree("-u", "u1") and not agree("--per", "week")

    for account in (me, other):
        account.configure("[server]\nsame-users = *")
    assert not agree()
    me.jobsight("compact")
    assert agree()
    # The record of a job's end changes the month in which it began.
    late = logs.sacct(999, 33 * DAY, "u1", Account="late", Start=logs.stamp(29 * DAY))
    logs.load(other, late)
    relay.reset(lambda sql: ".job_usage" in sql)
    me.jobsight("import", logs.write(me, "late", late), "--store", relay.store, status=1)
    assert not agree("--by", "project", "--per", "month")
    me.jobsight("compact")
    assert agree("--by", "project", "--per", "month")


def test_on_a_live_site_only_the_last_period_of_usage_is_read_job_by_job(me, other, relay):
    history = [logs.steady(4, first=day * DAY, job=100 + day, user=f"u{day % 3}") for day in range(100)]
    latest = logs.steady(4, first=100 * DAY, job=500)
    logs.load(other, "".join(history), latest)
    logs.load(me, "".join(history))
    relay.reset(lambda sql: ".job_usage" in sql)
    me.jobsight("import", logs.write(me, "latest", latest), "--store", relay.store, status=1)
    set_clock(me, 101 * 24)
    received = []
    for way in ([], ["--quick"]):
        relay.reset()
        found = me.ask("usage", "--per", "month", *way, "--store", relay.store)
        assert found == [approx(row, rel=1e-6) for row in other.ask("usage", "--per", "month", *way)]
        received.append(relay.received)
    assert {row["period"] for row in found} == {"2025-03", "2025-04", "2025-05", "2025-06"}
    assert received[0] < received[1] / 2


@pytest.fixture
def varied_jobs(me, other):
    """On both back ends. The last begins slowly before the 3rd of March, and is busy in it."""
    history = [logs.steady(3 + i % 5, 1 + i % 40, 3600 * (i % 30), 1 + i % 16, job=100 + i, user=f"u{i % 20}",
                           host=f"n{i % 25}", cmd=f"c{i % 30}") for i in range(600)]
    history += [logs.sample(300 * i, "elsewhere", job=7) for i in range(3)]
    history += [logs.line(3600 * hour, job=999, host="n30", cputime_sec=max(0, hour - 38) * 200000)
                for hour in range(42)]
    for account in (me, other):
        logs.load(account, "".join(history))


def test_the_server_filters_jobs_by_their_typed_columns(me, other, relay, varied_jobs):
    def received(*words, first="2025-03-01"):
        question = "jobs", "--from", first, "--fmt", "job,user,host,cpu,res", *words
        relay.reset()
        assert me.ask(*question, "--store", relay.store) == other.ask(*question) != []
        return relay.received

    all_jobs = received("-u", "-")
    for words in ("-u u1,u2", "-u - --cluster hpc.example", "-u - --host n1", "-u - --command c1,c2",
                  "-u - --min-cpu-avg 3900", "-u - --max-cpu-peak 100", "-u - --min-runtime 30m", "-q res-peak>=16G",
                  "-q cpu-avg=200", "-q samples<4", "-u - --min-samples 7"):
        assert received(*words.split()) < all_jobs / 2, words
    assert received("-q", "cputime > 10h and (cmd = c9 or cpu-avg > 1) and not samples < 2") < all_jobs / 2
    assert received("-q", "cpu-avg > 3900 or samples > 1") >= all_jobs
    # Its summary has a lower mean than the part that the window takes.
    received("-q", "cpu-avg > 2000", first="2025-03-03")
    assert "no jobs that pass the filters" in me.jobsight("jobs", *logs.DAY, "-q", "cpu-avg > 100000").stderr


def test_the_manuals_queries_for_other_programs_work(me):
    logs.load(me, logs.steady(13, cores=2), logs.sacct(100, Account="p1"))
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/clickhouse.md").read_text(), re.DOTALL)
    busiest, by_project, by_hour = (ask_sql(me, text.replace("jobsight.", "")).splitlines() for text in queries)
    assert busiest == ["100\talice\t['solver']\t200\t2"]
    assert by_project == ["2025-03-01\tp1\t2"] and "2025-03-01 10:00:00\t2" in by_hour


def test_deleted_rows_leave_the_disk_after_a_week(me, serve):
    set_clock(me, 0.9)
    logs.load(me, logs.line(0), logs.line(300))
    set_clock(me, 48)
    me.jobsight("compact")
    count = "SELECT countIf(gone_ms > 0), countIf(gone_ms = 0) FROM blocks"
    ask_sql(me, "OPTIMIZE TABLE blocks FINAL")
    server = serve()
    server.settle()
    assert ask_sql(me, count) == "2\t1"
    ask_sql(me, "ALTER TABLE blocks UPDATE gone_ms = 1 WHERE gone_ms > 0")
    wait_until(lambda: ask_sql(me, "SELECT max(gone_ms) FROM blocks") == "1")
    server.stop()
    server.start()
    wait_until(lambda: ask_sql(me, count) == "0\t1")
    assert me.ask(*JOBS)[0]["samples"] == 2


def test_a_deletion_stays_until_it_is_merged_with_its_row(me, relay):
    """ClickHouse passes over an OPTIMIZE while it merges by itself, and uploads go on meanwhile."""
    def pass_over(sql):
        if sql.startswith("OPTIMIZE") and ".blocks " in sql:
            number = len(relay.requests)
            ask_sql(me, f"INSERT INTO blocks (topic, day, node, id, version) SELECT 99, 20148, 'x', {number} + number "
                        "* 1000, toInt64(now() + 60) * 1000000000 FROM numbers(9)")
            return 200, b""

    ask_sql(me, "SYSTEM STOP MERGES blocks")
    logs.load(me, logs.steady(3, user="bobby"))
    relay.reset(pass_over)
    assert "does not get round to" in me.jobsight("forget", "bobby", "--store", relay.store, status=1).stderr
    assert not any(sql.startswith("ALTER") and ".blocks " in sql for sql in relay.requests)


def test_whoever_is_forgotten_while_blocks_wait_is_taken_out_of_those_too(me, relay):
    def forget_first(sql):
        if sql.startswith("INSERT") and ".origins " in sql:
            me.jobsight("forget", "bobby")

    relay.reset(forget_first)
    me.jobsight("import", logs.write(me, "log", logs.steady(3, user="bobby")), "--store", relay.store)
    assert [job["user"] for job in me.ask(*JOBS)] == ["(forgotten)"]
    assert "bobby" not in me.run("dump-store", me.store).stdout + ask_sql(me, "SELECT * FROM user_days FINAL WHERE "
                                                                              "gone_ms = 0")


def test_a_host_that_lacks_the_store_is_passed_over_and_gets_no_second_one(me, clickhouse, tmp_path):
    logs.load(me, logs.steady(3))
    with ClickHouse(tmp_path) as empty:
        first = f"//127.0.0.1:{empty.ports[0]['http']},"
        me.jobsight("compact", "--store", me.store.replace("//", first))
        assert me.ask(*JOBS, "--store", me.store.replace("//", first)) == me.ask(*JOBS)
        stderr = me.jobsight("compact", "--store", clickhouse.new_store().replace("//", first), status=2).stderr
        assert "takes cluster=" in stderr and "site" not in empty.query("SHOW DATABASES")


@pytest.fixture
def two_servers(me, other):
    def start(settings):
        other.store = other.environment["JOBSIGHT_STORE"] = me.store
        other.environment.update({name: value for name, value in me.environment.items() if "PRE" in name})
        servers = [Server(account, settings.replace("[server]", f"[server]\nname = {name}"))
                   for name, account in (("first", me), ("second", other))]
        for server in servers:
            stack.callback(server.stop)
        return servers

    with ExitStack() as stack:
        yield start


def test_servers_divide_the_merging_and_one_runs_the_rules(me, two_servers):
    first, second = servers = two_servers("[server]\ncompactors = first, second\nrules-server = second\n"
                                          "[alerts]\ninterval = 100ms")
    node = first.token("n", "node", "hpc.example")
    for server, seconds in zip(servers, (0, 300)):
        server.call("/add", node, "".join(logs.line(seconds, host=f"n{i}", job=100 + i) for i in range(10)))
    assert "this is 'first', which is not the rules-server and one of the compactors" in first.log.read_text()
    first.settle()
    assert first.counter("merged_blocks_total") == 10 and ask_sql(me, "SELECT count() FROM job_summaries") == "0"
    second.settle()
    wait_until(lambda: second.counter("alert_rounds_total"))
    assert second.counter("merged_blocks_total") == 10 and first.counter("alert_rounds_total") == 0
    assert [job["samples"] for job in me.ask(*JOBS)] == [2] * 10


def test_two_servers_that_both_run_the_rules_lose_and_double_nothing(me, two_servers):
    with closing(MailServer()) as post:
        set_clock(me, 2)
        servers = two_servers(f"[server]\n[mail]\nsmtp = {post.address}\n[alerts]\ninterval = 100ms")
        me.jobsight("subscribe", "all", "--to", "staff@uni.example")
        users = ["ann", "ben", "cy", "dan"]
        for number, user in enumerate(users):
            hog(me, user=user, name=f"g{number}", job=100 + number)
            for server in servers:
                server.reload()
            wait_until(lambda: len(post.mails) > number)
            me.jobsight("alerts", "ack", number + 1)
        for server in servers:
            rounds = server.counter("alert_rounds_total")
            wait_until(lambda: server.counter("alert_rounds_total") > rounds + 1)
            assert server.counter("alert_round_failures_total") == server.counter("upkeep_failures_total") == 0
        assert [mail["Subject"].split()[2] for mail in post.take()] == users
        assert [(alert["user"], alert["state"]) for alert in me.ask("alerts", "--sort", "id")] == [
            (user, "acknowledged") for user in users]
        assert [job["user"] for job in me.ask(*JOBS)] == users


def start_waiting_for_a_turn(account, relay):
    """An import that has asked for a turn thrice, and got none."""
    relay.reset()
    process = account.start("jobsight", "import", logs.write(account, "later", logs.steady(4)), "--store", relay.store)
    wait_until(lambda: sum("holder != " in sql for sql in relay.requests) >= 3 or process.poll() is not None)
    assert process.poll() is None and not any("INSERT" in sql and ".job_summaries " in sql for sql in relay.requests)
    return process


def test_a_turn_is_free_as_soon_as_its_holder_on_this_host_is_killed(me, relay):
    def stall(sql):
        if "INSERT" in sql and ".job_summaries " in sql:
            has_turn.set()
            return is_killed.wait(120)

    has_turn, is_killed = threading.Event(), threading.Event()
    logs.load(me, logs.steady(2))
    with closing(Relay(me.store)) as stalling:
        stalling.reset(stall)
        holder = me.start("jobsight", "import", logs.write(me, "more", logs.steady(3)), "--store", stalling.store)
        assert has_turn.wait(60)
        waiter = start_waiting_for_a_turn(me, relay)
        holder.kill()
        is_killed.set()
        # A turn lapses only after three minutes.
        assert waiter.wait(timeout=120) == 0
    assert me.ask(*JOBS) == me.ask(*JOBS, "--no-summaries") and me.ask(*JOBS)[0]["samples"] == 4


def test_a_turn_that_is_held_on_another_host_is_kept_until_it_lapses(me, relay):
    def hold(version, seconds):
        ask_sql(me, "INSERT INTO turns (work, holder, until_ms, version, gone_ms) SELECT 'summaries', "
                    f"'another-boot net:[1] id', toInt64(toUnixTimestamp(now()) + {seconds}) * 1000, {version}, 0")

    logs.load(me, logs.steady(2))
    hold(1, 600)
    waiter = start_waiting_for_a_turn(me, relay)
    hold(2, -600)
    assert waiter.wait(timeout=120) == 0 and me.ask(*JOBS)[0]["samples"] == 4


def test_a_login_holds_on_both_servers_and_its_link_on_neither(two_servers):
    first, second = two_servers("[server]")
    link = first.call("/api/v1/login", first.token("ann", "user"), b"").text.strip().split("=")[1]
    own = {"Jobsight-Page": "1", "Sec-Fetch-Site": "same-origin"}
    cookie = second.call("/api/v1/session", body=link, headers=own).headers["Set-Cookie"].split(";")[0]
    first.call("/api/v1/session", body=link, headers=own, status=403)
    assert '"ann"' in first.call("/api/v1/whoami", headers={**own, "Cookie": cookie}).text


def test_an_upload_is_not_refused_for_good_because_the_store_is_down(me, other, relay):
    me.environment["JOBSIGHT_STORE"] = relay.store
    server = Server(me)
    other.jobsight("run", "true")
    token = server.token("ann", "user")
    relay.reset(lambda sql: ".origins " in sql)
    server.call("/api/v1/blocks?cluster=laptop", token, other.inbox_files()[0].read_bytes(), status=503)
    relay.reset()
    server.stop()
