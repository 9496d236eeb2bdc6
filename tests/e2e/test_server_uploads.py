"""Each way in: jobsight ship, Sonar's routes, the proxy's framing, Kafka, and XALT."""

import json
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

import logs
import mock_broker
from harness import NODE_SAMPLE, ROOT, Agent, wait_until
from served import numbers

ALL = "from=2025-03-01&to=2025-03-02"


def jobs_on(server, window=ALL):
    return server.ask(f"jobs?user=-&{window}", server.token("carol", "staff"))


def seconds_from_now(days):
    return round(time.time() - logs.START.timestamp()) + days * 86400


def test_ship_deletes_what_is_acknowledged_and_names_the_cluster(serve, other):
    server = serve()
    other.jobsight("run", "--", "workload", "burn", 0.1)
    report = other.ask("job")
    assert "revoked" in server.client(other, "jst_wrong", "ship", status=1).stderr and other.inbox_files()
    server.client(other, server.token("n", "node", "fox"), "ship")
    assert other.inbox_files() == []
    there = server.ask(f"job/{report['job']}", server.token("carol", "staff"))
    assert there["cluster"] == "fox" and all(there[key] == report[key] for key in ("cpu_seconds", "samples"))


def test_an_open_file_is_sent_as_it_grows_and_only_once(serve, other):
    server = serve()
    node = server.token("n", "node", "fox")
    run = other.start("jobsight", "run", "--interval", "50ms", "--", "workload", "await", "go")
    wait_until(lambda: len(other.records(NODE_SAMPLE)) > 3)
    server.client(other, node, "ship")
    assert len(other.inbox_files()) == 1 and server.counter("blocks_total") > 3
    (other.home / "go").touch()
    run.wait()
    wait_until(lambda: other.inbox_files()[0].suffix == ".blocks")
    blocks = int(other.jobsight("check").stdout.split()[0])
    server.client(other, node, "ship")
    assert (server.counter("blocks_total"), other.inbox_files()) == (blocks, [])


def test_a_refused_block_does_not_stop_the_rest(serve, other):
    server = serve()
    (other.home / "step").write_text(str(3 * 86400))
    other.jobsight("run", "true", env=other.pretend(clock=other.home / "step"))
    other.configure("[site]\ncluster = saga")
    other.jobsight("run", "true")
    other.configure("")
    other.jobsight("run", "--", "workload", "name", "good", "sleep", 0.1)
    with other.inbox_files()[0].open("r+b") as file:
        file.write(b"JSBX")
    done = server.client(other, server.token("n", "node", "fox"), "ship", status=1)
    assert all(cause in done.stderr for cause in ("in the future", "'saga'", "damaged", "set aside"))
    assert [row["cmd"] for row in jobs_on(server, "from=1h&to=9999-01-01")] == ["good"]
    assert other.inbox_files() == [] and list((other.store / "inbox/refused").iterdir())


def test_batches_shrink_to_what_the_server_takes(serve, other):
    server = serve("[server]\nbody-size = 4K")
    other.jobsight("run", "--interval", "10ms", "--", "sleep", 0.5)
    samples = other.ask("job")["samples"]
    server.client(other, server.token("n", "node", "fox"), "ship")
    assert jobs_on(server, "fmt=samples") == [{"samples": samples}]


@pytest.mark.parametrize("way", ["directly", "as a file"])
def test_a_users_recordings_are_theirs_alone(serve, other, way):
    server = serve()
    alice, namesake = server.token("alice", "user", "fox"), server.token("alice", "user", "saga")
    other.configure("[site]\ncluster = laptop")
    other.jobsight("run", "--", "workload", "burn", 0.1)
    other.jobsight("compact")
    other.jobsight("run", "--", "workload", "burn", 0.1)
    if way == "as a file":
        other.jobsight("export", "mine")
    for _ in range(2):
        server.client(other, alice, "ship", *(["mine"] if way == "as a file" else []))
        assert [(row["user"], row["cluster"]) for row in server.ask("jobs", alice)] == [("alice", "laptop")] * 2
        assert server.ask("software", alice)[0]["runs"] == 2
        server.settle()
    assert len(other.ask("jobs")) == 2
    assert server.ask("jobs", namesake) == jobs_on(server, "") == server.ask("load", alice) == []
    assert "laptop" not in server.call("/api/v1/cluster").text


def test_a_user_cannot_send_for_a_cluster_of_the_sites(serve, other):
    server = serve()
    server.token("n", "node", "saga")
    other.jobsight("run", "true")
    done = server.client(other, server.token("alice", "user", "fox"), "ship", "--cluster", "saga", status=1)
    assert "only a node" in done.stderr and other.inbox_files()
    other.configure("[site]\ncluster = saga")
    other.jobsight("run", "true")
    server.client(other, server.token("alice", "user", "fox"), "ship", "--cluster", "laptop")


def test_a_small_block_that_unpacks_to_much_is_refused(serve, other):
    server = serve("[server]\nbody-size = 1K")
    logs.load(other, logs.steady(160))
    other.jobsight("export", "mine")
    block = (other.home / "mine").read_bytes()
    assert len(block) < 1024
    node = server.token("n", "node", "hpc.example")
    assert "unpacks to more than" in server.call("/api/v1/blocks", node, block, status=413).text
    server.reload("[server]\nbody-size = 64K")
    assert json.loads(server.call("/api/v1/blocks", node, block).text)["stored"] == 1


def test_a_user_cannot_upload_for_ever_more_nodes(serve, other):
    server = serve()
    logs.load(other, "".join(logs.line(0, host=f"n{node}") for node in range(2003)))
    other.jobsight("export", "mine")

    def upload(user):
        return json.loads(server.call("/api/v1/blocks?cluster=laptop", server.token(user, "user", "fox"),
                                      (other.home / "mine").read_bytes()).text)

    for user in ("alice", "alice", "bob"):
        reply = upload(user)
        assert (reply["stored"], len(reply["refused"])) == (2000, 3) and "2000 kinds" in reply["refused"][0]["reason"]


@pytest.fixture
def sonar(serve):
    server = serve()
    logs.write(server.account, "passwords", "\ufeff# nodes\r\nhpc.example:s3:cret\r\n\r\nother : words\n")
    assert "2 passwords" in server.account.jobsight("token", "import", "passwords", "--role", "node").stdout
    return server


PASSWORD = "hpc.example:s3:cret"


def test_sonars_routes_old_and_new(sonar):
    reply = sonar.call("/api/v1/insert/sample", PASSWORD, logs.sample(0).strip())
    assert json.loads(reply.text) == {"cluster": "hpc.example", "node": "n1", "topic": "sample", "skipped": [],
                                      "time": "2025-03-01T10:00:00Z"}
    sonar.call("/api/v0/insert/sysinfo", PASSWORD, logs.sysinfo(0))
    sonar.call("/any/root/my.prefix.sample", PASSWORD, logs.sample(0, job=101))
    sonar.call("/api/v1/insert/job", PASSWORD, logs.slurm_jobs(0, {"job_id": 100, "user_name": "alice"}))
    sonar.call("/api/v1/insert/cluster", PASSWORD, logs.cluster_state(0, n1="IDLE"))
    sonar.call("/sonar-freecsv?cluster=hpc.example", PASSWORD, logs.steady(2, job=102).strip())
    sonar.call("/add?cluster=hpc.example&sample=true", PASSWORD, logs.steady(2, job=103))
    sonar.call("/sysinfo?cluster=hpc.example", PASSWORD,
               '{"timestamp": "2025-03-01T10:00:00Z", "hostname": "n2", "cpu_cores": 8, "mem_gb": 16}')
    staff = sonar.token("carol", "staff")
    assert [(row["job"], row["cluster"]) for row in jobs_on(sonar)] == [(100 + i, "hpc.example") for i in range(4)]
    assert [len(sonar.ask(f"{verb}?{ALL}", staff)) for verb in ("node", "snode")] == [2, 1]
    assert b"s3:cret" not in sonar.account.stored_bytes()


def test_what_sonars_routes_refuse(sonar):
    for token, body, status, cause in [
            (None, logs.sample(0), 401, "credentials"), ("hpc.example:wrong", logs.sample(0), 401, "wrong"),
            ("other:words", logs.sample(0), 401, "'hpc.example'"), (PASSWORD, "{", 400, "cut short"),
            (PASSWORD, logs.sample(seconds_from_now(2), "ahead"), 400, "'ahead' is stamped"),
            (sonar.token("alice", "admin"), logs.sample(0), 403, "node")]:
        assert cause in sonar.call("/api/v1/insert/sample", token, body, status=status).text
    sonar.call("/add?cluster=other", PASSWORD, logs.steady(1), status=401)
    assert sonar.counter("blocks_total") == 0


def test_a_refused_line_does_not_cost_the_others(sonar):
    sonar.call("/add", PASSWORD, logs.line(seconds_from_now(2), job=99) + logs.steady(2, host="n2"), status=400)
    assert numbers(jobs_on(sonar)) == [100]


def framed(envelope, **head):
    head = {"topic": "pre.hpc.example.sample", "key": "n1", "client": "x", "data-size": len(envelope), **head}
    return f"\n{json.dumps(head)}\n{envelope}"


def test_the_proxys_framing(sonar):
    login = {"sasl-user": "hpc.example", "sasl-password": "s3:cret"}
    octets = {"Content-Type": "application/octet-stream"}
    sonar.call("/", None, framed(logs.sample(0), **login) + framed(logs.sample(0, job=101).strip(), **login))
    sonar.call("/kafka", None, framed("junk", **login) + framed(logs.sample(0, job=102), **login), 400, octets)
    sonar.call("/", None, framed(logs.sample(0, job=103)), 401)
    sonar.call("/", None, framed(logs.sample(0, job=104), **login)[:-5], 400)
    assert numbers(jobs_on(sonar)) == [100, 101, 102]


def test_a_cluster_without_passwords(serve):
    server = serve("[server]\nopen-clusters = hpc.example")
    server.call("/api/v1/insert/sample", None, logs.sample(0))
    server.call("/", None, framed(logs.sample(0, job=101)))
    server.call("/api/v1/insert/sample", None, logs.sample(0, job=102).replace("hpc.example", "other"), 401)
    assert numbers(jobs_on(server)) == [100, 101]


def test_a_node_with_sonar_and_our_agent_counts_once(serve, guest):
    server = serve()
    node = server.token("n", "node", "hpc.example")
    guest.configure("[software]\nhooks = no")
    agent = Agent(guest, "200ms")
    work = guest.start("workload", "burn", 1, "touch", "done", "await", "go")
    wait_until((guest.home / "done").exists)
    agent.await_samples()
    agent.stop()
    alone, = guest.ask("jobs", "-j", work.pid, "--fmt", "job,user,hosts,cputime")
    server.client(guest, node, "ship")
    sampled = [row["time"] // 1000 for row in server.account.records(NODE_SAMPLE)]
    server.call("/api/v1/insert/sample", node, logs.sample(
        max(sampled) - round(logs.START.timestamp()), alone["hosts"][0], work.pid, alone["user"], pid=work.pid,
        cmd="workload", cpu_time=1))
    assert jobs_on(server, f"job={work.pid}&fmt=job,user,hosts,cputime") == [alone]


def test_xalts_records(serve):
    server = serve()
    node = server.token("n", "node", "demo")
    for path in (ROOT / "tests/data/xalt/records").iterdir():
        server.call("/api/v1/xalt", node, path.read_bytes())
    staff = server.token("carol", "staff")
    for _ in range(2):
        assert sum(row["runs"] for row in server.ask("software", staff)) == 106
        assert numbers(server.ask("software?by=package", staff), "name") == ["meshkit", "plotkit"]
        server.settle()


@pytest.fixture
def broker():
    with closing(mock_broker.MockBroker()) as broker:
        yield broker


@pytest.mark.in_a_directory
def test_kafka_offsets_are_committed_only_once_the_data_is_durable(me, serve, broker):
    """The first commit is refused, and the end of a partition is an error, as it was before librdkafka 1.0."""
    broker.refuse_next(mock_broker.OFFSET_COMMIT, mock_broker.GROUP_AUTHORIZATION_FAILED)
    producer = Producer({"bootstrap.servers": broker.address, "compression.codec": "snappy"})
    topic = "pre.hpc.example.sample"
    for text in (logs.sample(0), "junk", logs.sample(0, job=101)):
        producer.produce(topic, text, "n1", partition=0)
    producer.produce("pre.hpc.example.sysinfo", logs.sysinfo(0), "n1")
    assert producer.flush(60) == 0
    observer = Consumer({"bootstrap.servers": broker.address, "group.id": "jobsight"})

    def committed():
        return observer.committed([TopicPartition(topic, 0)], timeout=60)[0].offset

    # A file in the inbox's place makes each write fail.
    logs.write(me, "store/inbox")
    server = serve(f"[kafka]\nbrokers = {broker.address}\nclusters = hpc.example\nprefix = pre\n"
                   f"properties = {logs.write(me, 'properties', 'enable.partition.eof = true')}")
    wait_until(lambda: server.counter("failed_writes_total") > 1)
    assert committed() < 0
    (me.store / "inbox").unlink()
    wait_until(lambda: committed() == 3 and server.counter("kafka_messages_total") == 4)
    server.kill()
    assert "cannot commit" in server.log.read_text() and "end of partition" not in server.log.read_text()
    assert numbers(me.ask("jobs", "-u", "-", *logs.DAY)) == [100, 101] and len(me.ask("node", *logs.DAY)) == 1
    observer.close()


@pytest.mark.in_a_directory
def test_a_fatal_error_of_kafkas_shows_and_the_server_still_stops(serve, broker):
    broker.refuse_next(mock_broker.JOIN_GROUP, mock_broker.FENCED_INSTANCE_ID)
    producer = Producer({"bootstrap.servers": broker.address})
    producer.produce("hpc.example.sample", logs.sample(0))
    assert producer.flush(60) == 0
    server = serve(f"[kafka]\nbrokers = {broker.address}\nclusters = hpc.example")
    wait_until(lambda: "until a restart" in server.log.read_text())
    assert "Kafka" in server.call("/healthz", status=503).text and "fenced" in server.log.read_text()
    server.stop()
