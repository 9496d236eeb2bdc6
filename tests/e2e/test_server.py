"""The server's life, its API, and its limits."""

import ctypes
import gzip
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing

import pytest

import logs
from harness import wait_until
from logs import DAY
from served import Server, make_certificate, numbers

ALL = "from=2025-03-01&to=2025-03-02"


@pytest.fixture(scope="module")
def site(lasting_account):
    account = lasting_account()
    logs.load(account, *(logs.steady(12, job=100 + i, host=f"n{i % 3}", cores=1 + i) for i in range(7)),
              logs.sysinfo(0), logs.sacct(100))
    server = Server(account)
    server.staff = server.token("carol", "staff")
    yield server
    server.stop()


def test_it_says_how_it_is_and_stops_cleanly(serve):
    server = serve()
    assert server.call("/healthz").text == "ok\n" and server.counter("requests_total") == 1
    assert server.account.clickhouse or "another server" in server.account.run(
        "jobsight-server", "--listen", "0", status=1).stderr
    server.stop()
    server.account.jobsight("check")


def test_a_reload_takes_good_settings_and_keeps_them_against_bad_ones(serve):
    server = serve()
    server.call("/api/v1/load")
    server.reload("[server]\npublic = no")
    server.call("/api/v1/load", status=401)
    admin = server.token("root", "admin")
    server.reload("[server]\npublik = yes")
    assert "did you mean 'public'" in server.log.read_text()
    assert "last could read" in server.call("/api/v1/settings", admin, status=None).text
    server.call("/api/v1/load", status=401)
    server.call("/healthz")


@pytest.mark.parametrize("words", [
    ("jobs", "-u", "-", *DAY), ("jobs", "-u", "-", *DAY, "--json", "--sort", "-cpu-avg", "-q", "cpu-avg > 250"),
    ("job", "103"), ("job", "100", "--json"), ("load", *DAY, "--hourly", "--host", "n[1-2]"), ("compare", "100", "101"),
    ("profile", "-j", "101", "--fmt", "csv,cpu"), ("uptime", *DAY), ("jobs", "--fmt", "help"), ("sacct", *DAY),
    ("jobs", "-u", "-", "--from", "2020-01-01", "--to", "2020-01-02"), ("jobs", "--fmt", "nonsense"), ("job", "5")])
def test_the_command_line_works_the_same_from_afar(site, me, words):
    here = site.account.jobsight(*words, status=None)
    there = site.client(me, site.staff, *words, status=None)
    assert (there.returncode, there.stdout, there.stderr) == (here.returncode, here.stdout, here.stderr)
    assert here.stdout or here.stderr


def test_the_site_can_name_the_server_and_the_user_keep_a_token(site, me):
    me.configure(f"[site]\nremote = {site.url}/")
    del me.environment["JOBSIGHT_STORE"]
    assert "JOBSIGHT_TOKEN" in me.jobsight("job", status=1).stderr
    logs.write(me, ".config/jobsight/token", site.token("alice", "user"), "\n")
    assert me.ask("job")["job"] == 106
    assert me.ask("jobs", "--store", me.home) == []


def test_sonalyze_asks_with_its_own_flags_and_password(site, me):
    logs.write(site.account, "analysts", "dave:open sesame\r\n")
    site.account.jobsight("token", "import", "analysts", "--role", "staff")
    words = "sonalyze", "jobs", "-u", "-", "-from", "2025-03-01", "-to", "2025-03-01", "-fmt", "awk,job,cpu"
    here = site.account.run(*words).stdout
    auth = logs.write(me, "auth", "dave:open sesame")
    logs.write(me, ".sonalyze", f"[data-source]\nremote={site.url}\nauth-file={auth}")
    assert me.run(*words, env={"JOBSIGHT_STORE": None}).stdout == here != ""
    assert site.call(f"/api/v0/jobs?user=-&{ALL}&fmt=awk,job,cpu", "dave:open sesame").text == here


def test_the_api_answers_in_json_and_says_what_is_wrong(site):
    assert numbers(site.ask(f"jobs?user=-&{ALL}", site.staff)) == list(range(100, 107))
    assert site.ask("job/101", site.staff) == site.ask("job?arg=101", site.staff)
    assert site.call(f"/api/v1/jobs?job=101&fmt=csv,job,user&{ALL}", site.staff).text == "101,alice\n"
    assert "no jobs" in site.call("/api/v1/jobs", site.staff).headers["Jobsight-Warning"]
    for query, status, cause in [("jobs?colour=red", 400, "unknown option"), ("job/9", 404, "no job 9"),
                                 ("jbos", 404, "did you mean"), ("token/list", 405, "POST"), ("", 404, "no verb")]:
        assert cause in json.loads(site.call(f"/api/v1/{query}", site.staff, status=status).text)["error"]


def test_pages_join_up_to_the_whole(site):
    rows, query = [], f"?user=-&{ALL}&sort=-job&limit=3"
    for _ in range(3):
        reply = site.call(f"/api/v1/jobs{query}", site.staff)
        rows += json.loads(reply.text)
        query = reply.headers.get("Link", "<>").split(">")[0][1:]
    assert ([row["job"] for row in rows], query) == (list(range(106, 99, -1)), "")
    reply = site.call(f"/api/v1/jobs?user=-&{ALL}&limit=0&fmt=json", site.staff)
    assert (reply.headers["Link"], reply.headers["Content-Type"]) == (None, "application/json")


def test_a_long_list_fits_into_a_request_and_its_link(site, me):
    jobs = ",".join(map(str, [100, 101, *range(9000000, 9005000)]))
    assert numbers(json.loads(site.client(me, site.staff, "jobs", "-j", jobs, *DAY, "--json").stdout)) == [100, 101]
    assert "offset=1" in site.call(f"/api/v1/jobs?job={jobs}&{ALL}&limit=1", site.staff).headers["Link"]


def test_our_client_hears_from_a_query_that_takes_long(me, serve):
    """The query waits for a reader of the access log."""
    os.mkfifo(me.home / "looks")
    server = serve(f"[server]\naccess-log = {me.home}/looks")
    with closing(server.connect()) as connection:
        connection.request("GET", "/api/v1/job/9", headers={
            "Authorization": f"Bearer {server.token('carol', 'staff')}", "Accept": "application/x-jobsight-frames"})
        reply = connection.getresponse()
        assert reply.read(1) == b"k" and "carol" in (me.home / "looks").read_text()
        assert b"no job 9" in reply.read()


def long_history(server):
    logs.load(server.account, "".join(logs.steady(250, job=job) for job in range(100, 140)))
    return f"/api/v1/parse?{ALL}&fmt=All", server.token("carol", "staff")


def test_a_long_answer_is_streamed_and_a_slow_reader_holds_nobody_up(serve):
    server = serve("[site]\ncluster = hpc.example")
    path, staff = long_history(server)
    readers = [server.connect() for _ in range(8)]
    for reader in readers:
        reader.sock = socket.socket()
        reader.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.sock.connect(("127.0.0.1", server.port))
        reader.request("GET", path, headers={"Authorization": f"Bearer {staff}"})
    replies = [reader.getresponse() for reader in readers]
    assert "8 queries" in server.call("/api/v1/load", staff, status=429).text
    server.call("/api/v1/insert/sample", server.token("n", "node"), logs.sample(0, job=7))
    server.settle()
    assert replies[0].chunked and len(json.load(replies[0])) == 10000
    for reader, reply in zip(readers, replies):
        reply.close()
        reader.close()
    wait_until(lambda: server.counter("queries") == 0)


@pytest.mark.parametrize("limit, cause", [("query-time = 1ms", "CPU time"), ("query-memory = 1M", "memory")])
def test_a_query_past_a_limit_is_stopped(serve, limit, cause):
    server = serve(f"[server]\n{limit}")
    path, staff = long_history(server)
    assert f"more {cause}" in server.call(path + "&sort=-job,cmd,time", staff, status=422).text


def test_bodies_are_limited_also_unpacked(serve):
    server = serve("[server]\nbody-size = 64K")
    node = server.token("n", "node", "hpc.example")
    for body in (b" " * 70000, iter([b" " * 40000] * 2)):
        assert "64 KiB" in server.call("/add", node, body, status=413).text
    assert "unpacks" in server.call("/add", node, gzip.compress(b"\n" * 10_000_000), status=413).text
    with socket.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(f"POST /add HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {node}\r\n"
                    "Content-Length: 999999999999\r\n\r\n".encode())
        assert raw.recv(12) == b"HTTP/1.1 413"
    server.call("/add", node, gzip.compress(logs.sample(0).encode()))


def test_strangers_who_dawdle_cannot_keep_a_node_out(serve):
    server = serve("[server]\nconnections = 5")
    node = server.token("n", "node", "hpc.example")
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(b"GET /hea")
        wait_until(lambda: server.counter("connections") <= 5)
        server.call("/add", node, logs.sample(0))


def test_one_user_cannot_fill_the_room_for_uploads(serve):
    server = serve("[server]\nbody-size = 64K")
    alice = server.token("alice", "user")
    assert "16 KiB" in server.call("/api/v1/blocks", alice, bytes(17000), status=413).text
    with socket.create_connection(("127.0.0.1", server.port)) as slow:
        slow.sendall(f"POST /api/v1/blocks HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {alice}\r\n"
                     "Content-Length: 16001\r\n\r\n".encode() + bytes(16000))
        wait_until(lambda: server.counter("received_bytes_total") == 16000)
        server.call("/api/v1/blocks", alice, bytes(16000), status=429)
        server.call("/api/v1/blocks", server.token("bob", "user"), bytes(16000))


def test_connections_past_the_limit_are_told_so(serve):
    server = serve("[server]\nconnections = 3")
    node = server.token("n", "node", "hpc.example")
    with ExitStack() as stack:
        for _ in range(3):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            slow.sendall(f"POST /add HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {node}\r\nExpect: 100-continue\r\n"
                         "Content-Length: 9\r\n\r\n".encode())
            assert slow.recv(12) == b"HTTP/1.1 100"
        assert "3 connections" in server.call("/add", node, logs.sample(0), status=429).text
    wait_until(lambda: server.call("/add", node, logs.sample(0), status=None).status == 200)


def test_it_has_tls_of_its_own(me, serve):
    settings = make_certificate(me)
    server = serve(settings)
    assert server.url.startswith("https://") and server.call("/healthz").text == "ok\n"
    assert "certificate" in server.client(me, None, "load", status=1).stderr
    me.configure(settings + f"[site]\nca-file = {me.home}/certificate")
    server.client(me, None, "load")


def test_uploads_from_many_threads_all_arrive(serve):
    server = serve()
    node, staff = server.token("n", "node", "hpc.example"), server.token("carol", "staff")

    def send(number):
        for step in range(5):
            server.call("/api/v1/insert/sample", node, logs.sample(300 * step, f"n{number}", job=100 + number))
        server.call("/api/v1/load?" + ALL, status=None)

    threads = [threading.Thread(target=send, args=(number,)) for number in range(20)]
    for thread in threads:
        thread.start()
    server.reload()
    for thread in threads:
        thread.join()
    before = server.ask(f"jobs?user=-&{ALL}&fmt=job,samples,cputime", staff)
    assert [row["samples"] for row in before] == [5] * 20
    server.settle()
    assert server.ask(f"jobs?user=-&{ALL}&fmt=job,samples,cputime", staff) == before
    assert server.account.jobsight("check").stdout.startswith("20 good blocks")


@pytest.mark.in_a_directory
def test_a_full_disk_gives_503_and_the_node_keeps_its_data(me, other, serve):
    me.store.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", me.store]).returncode != 0:
        pytest.skip("needs to mount a small file system")
    try:
        server = serve()
        node = server.token("n", "node", "fox")
        other.jobsight("run", "true")
        with pytest.raises(OSError), open(me.store / "filler", "wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass
        server.call("/add", node, logs.steady(2), status=503)
        server.call("/healthz", status=503)
        shipper = other.start("jobsight", "ship", "--to", server.url, "--follow", env={"JOBSIGHT_TOKEN": node})
        assert "503" in shipper.stderr.readline() and other.inbox_files()
        os.unlink(me.store / "filler")
        wait_until(lambda: not other.inbox_files())
        assert len(server.ask("jobs?user=-", server.token("carol", "staff"))) == 1
        server.stop()
    finally:
        subprocess.run(["umount", "--lazy", me.store], check=True)


def test_a_job_is_followed_from_a_login_node(me, other, serve):
    server = serve()
    run = other.start("jobsight", "run", "--interval", "200ms", "--", "workload", "await", "go")
    node = server.token("n", "node", "fox")
    other.start("jobsight", "ship", "--to", server.url, "--follow", env={"JOBSIGHT_TOKEN": node})
    staff = server.token("carol", "staff")
    job, = wait_until(lambda: server.ask("jobs?user=-", staff))
    follower = me.start("jobsight", "job", job["job"], "--follow", "--json", "--interval", "200ms", "--remote",
                        server.url, env={"JOBSIGHT_TOKEN": staff})
    first = json.loads(follower.stdout.readline())
    assert first["state"] == "running" and json.loads(follower.stdout.readline())["samples"] > first["samples"]
    (other.home / "go").touch()
    run.wait()
    assert json.loads(follower.communicate(timeout=60)[0].splitlines()[-1])["state"] == "ended"
    assert follower.returncode == 0


def follow_a_quiet_job(server, connection, options=""):
    """Gives the reply, and what brings the job another sample."""
    node, now = server.token("n", "node", "hpc.example"), round(time.time() - logs.START.timestamp())
    server.call("/add", node, logs.steady(2, first=now - 600))
    connection.request("GET", f"/api/v1/job/100?follow&interval=200ms{options}",
                       headers={"Authorization": f"Bearer {server.token('carol', 'staff')}"})
    return connection.getresponse(), lambda: server.call("/add", node, logs.steady(3, first=now - 600))


def test_a_stream_of_json_is_never_silent_for_long(serve):
    server = serve()
    with closing(server.connect()) as connection:
        reply, add_sample = follow_a_quiet_job(server, connection)
        assert json.loads(reply.readline())["samples"] == 2 and reply.read(1) == b" "
        add_sample()
        assert json.loads(reply.readline())["samples"] == 3


@pytest.mark.skipif(hasattr(ctypes.CDLL("libmicrohttpd.so.12"), "MHD_get_version_bin"),
                    reason="after 0.9.75, the library may ignore a connection's own timeout")
def test_a_stream_of_text_is_not_cut_because_the_query_has_nothing_to_say(me, serve):
    server = serve(env=me.pretend(coarse=me.home / "step"))
    with closing(server.connect()) as connection:
        reply, add_sample = follow_a_quiet_job(server, connection, "&json=false")
        assert any(b"2 samples" in line for line in reply)
        # By this answer, the stream is waiting for the query.
        server.call("/api/v1/load")
        logs.write(me, "step", "3600")
        add_sample()
        assert any(b"3 samples" in line for line in reply)
