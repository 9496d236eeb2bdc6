"""Two shards, a replica and ZooKeeper, with two servers of ours."""

import json
import random
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from pytest import approx

import logs
from clickhouse import ClickHouse, database_of
from copied_node import CopiedNode
from harness import BUILD, PROCESS_SAMPLE, ROOT, wait_until
from made_up_site import set_clock
from pretended_slurm import PretendedSlurm
from scenes import build, play_in_run
from served import Server, post_for_ever

WINDOW = "--from 2025-02-28 --to 2025-03-04"
OF_MACHINES = "uptime node config snode spart card gpu nodeprof diskprof top overview load".split()
QUESTIONS = [
    *(f"{verb} {WINDOW}" for verb in OF_MACHINES), f"load --daily --group {WINDOW}", "cluster", "rules", "projects",
    *(f"{verb} -u - {WINDOW}" for verb in ("jobs", "sacct", "metadata --bounds")), f"parse --host c1 -u - {WINDOW}",
    "jobs -u u0001 -n 3", "job JOB", "profile -j JOB", "curves JOB", "fit JOB", "compare JOB OTHER", "search c1",
    *(f"usage --by {by} --per month" for by in ("user", "project", "node", "application")), "usage --period 2025",
    f"jobs -u - {WINDOW} -q cpu-avg>150", f"jobs -u - {WINDOW} --host c[1-2] --min-runtime 1h", "usage --by command",
    "software", "software --by package", "builds", "runs -u - --from 2025-01-01", "agents", "metrics", "devices",
    "queue --fmt partition,pending,running", f"alerts --replay {WINDOW}", "report --period 2025-03", "address",
    "alerts --all --fmt rule,state,user,host,jobs,first_seen,last_seen,evidence", "subscribe --fmt user,rules,to",
    "token list --fmt user,role,cluster"]
ACTIONS = ("run inspect import slurm compact check ship export backup restore migrate forget doctor login settings "
           "help version")


@pytest.fixture(scope="module")
def shards():
    with tempfile.TemporaryDirectory(prefix="jobsight-clickhouse-") as name, ClickHouse(Path(name), 3) as servers:
        yield servers


def is_whole(shards, account):
    """Whether all replicas are up, and have all that there is."""
    behind = "SELECT countIf(is_readonly OR queue_size OR absolute_delay) FROM system.replicas"
    return (all(shards.query(behind, number) == "0" for number in range(3)) and
            account.jobsight("check", status=None).returncode == 0)


@pytest.fixture
def site(shards, lasting_account):
    """Starts two servers on a new store, each of which asks the other's first choice of ClickHouse last."""
    def start(through=((0, 2, 1), (2, 1, 0)), settings="", **options):
        database = database_of(shards.new_store())
        for hosts in through:
            account = lasting_account()
            account.store = account.environment["JOBSIGHT_STORE"] = shards.store(database, hosts, **options)
            servers.append(Server(account, f"[server]\nupkeep-share = 100%\n{settings}"))
            stack.callback(servers[-1].stop)
        return servers, servers[0].token("n", "node", "hpc.example")

    servers = []
    with ExitStack() as stack:
        yield start
    for number in {0, 1, 2} - set(shards.processes):
        shards.start(number)
    shards.query(f"DROP DATABASE IF EXISTS {database_of(servers[0].account.store)} ON CLUSTER safe")


def roughly(value):
    """Sums are taken in another order, and a job that spans months is split month by month."""
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    return list(map(roughly, value)) if isinstance(value, list) else (
        approx(value, rel=1e-3) if isinstance(value, float) else value)


def record_all_that_the_simulator_lacks(account):
    """So that no verb's answers agree by being empty."""
    build(account, "app", env={"PATH": f"{account.programs}/linker:/usr/bin"})
    play_in_run(account, "./app")
    account.configure("[site]\ncluster = lab\n[agent]\nmetrics-command = echo fan 1")
    node = CopiedNode(account)
    for count in (1, 2):
        node.write({"proc/sys/kernel/hostname": "lab1\n", "proc/diskstats": f"8 0 sda {count} 0 {count} 0 0 0 0 0\n",
                    "sys/block/sda/device/type": "0\n", "proc/uptime": f"{1000 * count}.00 1.00\n"})
        node.sample()
    PretendedSlurm(account).nodes(("lab1", "normal", "idle", "0/8/0/8", 0))
    logs.load(account, logs.cluster_state(0, n1="IDLE"), *(
        logs.sample(300 * i, system={"gpus": [{"index": 0, "uuid": "GPU-0", "power": 5}], "cpus": [200 * i, i],
                                     "disks": [{"name": "sda", "major": 8, "stats": [i, 2, 3]}]}) for i in range(3)))


def test_every_verb_answers_as_on_sqlite(shards, me, other):
    verbs = set(re.findall(r"^  (\w+) ", me.jobsight("help").stdout, re.MULTILINE))
    assert verbs == {*ACTIONS.split(), *(question.split()[0] for question in QUESTIONS)}
    me.run(BUILD / "tests/simulate", "--preset", "small", "--format", "json", "logs")
    record_all_that_the_simulator_lacks(other)
    other.jobsight("backup", me.home / "recorded")
    logs.write(me, "projects", "project,hours\np1,100\n")
    me.configure("[mail]\nsendmail = /bin/true\ndomain = uni.example\n[alerts]\nlook-back = 7d")
    stores = me.store, shards.new_store(cluster="two")
    for store in stores:
        for words in (["import", "logs", ROOT / "tests/data/xalt/records"], ["restore", "recorded"],
                      ["projects", "import", "projects"], ["token", "create", "--user", "ann", "--role", "user"],
                      ["subscribe", "cpuhog"]):
            me.jobsight(*words, "--store", store)
    present = dict(me.environment)
    set_clock(me, 72)
    for store in stores:
        me.jobsight("alerts", "run", "--store", store)
    me.environment = present
    database = database_of(stores[1])
    assert all(int(shards.query(f"SELECT count() FROM {database}.blocks_local", number)) > 5 for number in (0, 1))
    job, second = (str(row["job"]) for row in me.ask("jobs", "-u", "u0001", "-n", 2))
    for question in QUESTIONS:
        words = question.replace("JOB", job).replace("OTHER", second).split()
        is_text = words[0] == "report"
        expected, found = (me.jobsight(*words, *(() if is_text else ("--json",)), "--store", store).stdout
                           for store in stores)
        assert found == expected or (not is_text and json.loads(found) == roughly(json.loads(expected))), question
        assert expected.strip() != "[]", question
    me.jobsight("forget", "u0001", "--store", stores[1])
    assert "u0001" not in shards.dump(stores[1])
    shards.query(f"DROP DATABASE {database} ON CLUSTER two")


def samples_in(account):
    return Counter((row["host"], row["time"]) for row in account.ask(
        "parse", "--from", "2025-03-01", "--to", "2025-12-31", "--fmt", "host,time"))


def test_kills_of_replicas_and_servers_lose_and_double_nothing(shards, site, other):
    servers, node = site(cluster="safe")
    acknowledged, stop, dice = set(), threading.Event(), random.Random(1)
    posters = [threading.Thread(target=post_for_ever, args=(servers[i % 2], node, f"n{i}", acknowledged, stop))
               for i in range(6)]
    urls = ",".join(server.url for server in servers)
    other.start("jobsight", "ship", "--to", urls, "--follow", env={"JOBSIGHT_TOKEN": node})
    for poster in posters:
        poster.start()
    originals = other.home / "originals"
    (other.store / "inbox").mkdir(parents=True, exist_ok=True)

    def await_progress():
        before = len(acknowledged)
        other.jobsight("run", "--store", originals, "--interval", "10ms", "--", "sleep", 0.03)
        newest = max((originals / "inbox").glob("*.blocks"), key=lambda path: path.stat().st_mtime_ns)
        (other.store / "inbox" / newest.name).hardlink_to(newest)
        wait_until(lambda: len(acknowledged) > before + 3 and not other.inbox_files(), 120)
        time.sleep(dice.random() * 0.3)

    try:
        for replica, server in zip((0, 2), servers):
            await_progress()
            server.kill()
            await_progress()
            server.start()
            server.reload()
            shards.kill(replica)
            await_progress()
            if replica == 2:
                elsewhere = shards.store(database_of(server.account.store), (1,))
                wait_until(lambda: "only 1 of the 2" in other.jobsight("check", "--store", elsewhere,
                                                                       status=None).stderr)
            shards.start(replica)
            wait_until(lambda: shards.query("SELECT max(is_readonly OR absolute_delay > 5) FROM system.replicas",
                                            replica) == "0", 120)
    finally:
        stop.set()
        for poster in posters:
            poster.join()
    account = servers[0].account
    wait_until(lambda: is_whole(shards, account), 120)
    servers[1].settle()
    for server in servers:
        stored = samples_in(server.account)
        assert set(stored.values()) == {1} and acknowledged <= set(stored)
    recorded = {row["time"] for row in other.records(PROCESS_SAMPLE, originals)}
    assert recorded == {row["time"] for row in account.records(PROCESS_SAMPLE) if row["time"] >= min(recorded)}
    question = "jobs", "-u", "-", "--from", "2025-03-01", "--fmt", "job,host,samples"
    assert account.ask(*question) == account.ask(*question, "--no-summaries")


def test_with_a_shard_down_nothing_is_answered_and_nodes_keep_their_data(shards, site, other):
    servers, node = site(cluster="two", through=((0,), (0,)))
    server, account = servers[0], servers[0].account
    staff = server.token("carol", "staff")
    server.call("/add", node, "".join(logs.steady(3, host=f"n{i}", job=100 + i) for i in range(8)))
    before = account.ask("usage")
    shards.kill(1)
    for question in (["usage"], ["jobs", "-u", "-", *logs.DAY], ["load", *logs.DAY], ["job", 100]):
        done = account.jobsight(*question, status=1)
        assert done.stdout == "" and "a shard is down" in done.stderr
    assert "shard" in server.call("/api/v1/usage", staff, status=503).text
    assert "a shard is down" in server.call("/api/v1/load?from=2025-03-01", status=500).text
    other.jobsight("run", "true")
    shipper = other.start("jobsight", "ship", "--to", ",".join(server.url for server in servers), "--follow",
                          env={"JOBSIGHT_TOKEN": node})
    assert "trying again" in shipper.stderr.readline() and other.inbox_files()
    shards.start(1)
    wait_until(lambda: not other.inbox_files(), 120)
    wait_until(lambda: is_whole(shards, account), 120)
    assert len(account.ask("jobs")) == 1 and account.ask("usage", "--period", 2025) == before


def test_a_replica_that_lags_spoils_no_summary(shards, site):
    (uploads, _), node = site(cluster="pair", through=((0,), (0,)), settings="rules-server = none")
    database = database_of(uploads.account.store)
    shards.query(f"SYSTEM STOP FETCHES {database}.blocks_local", 2)
    uploads.call("/add", node, logs.steady(6))
    wait_until(lambda: shards.query(f"SELECT count() FROM {database}.stale_days_local", 2) != "0")
    threading.Timer(3, shards.query, (f"SYSTEM START FETCHES {database}.blocks_local", 2)).start()
    uploads.stop()
    uploads.account.jobsight("compact", "--store", shards.store(database, (2,)))
    assert uploads.account.ask("jobs", "-u", "-", *logs.DAY, "--fmt", "samples") == [{"samples": 6}]


def test_an_upload_is_on_as_many_replicas_as_the_site_asks_for(shards, site, other):
    (server, second), node = site(cluster="pair", replicas=2, through=((0,), (2,)))
    count = f"SELECT count() FROM {database_of(server.account.store)}.blocks_local FINAL WHERE topic = 1"
    other.jobsight("run", "true")
    body = other.inbox_files()[0].read_bytes()
    assert json.loads(server.call("/api/v1/blocks", node, body).text)["replicas"] == 2
    shards.kill(0)
    assert shards.query(count, 2) == "1"
    survivor = shards.store(database_of(server.account.store), (2,), replicas=2)
    active = "SELECT max(active_replicas) FROM system.replicas"
    wait_until(lambda: shards.query(active, 2) == "1")
    assert len(other.ask("jobs", "--store", survivor)) == 1
    second.call("/api/v1/blocks", node, body, status=503)
    assert "fewer replicas up" in second.log.read_text()
