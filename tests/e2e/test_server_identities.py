"""How the server learns who is asking."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.message import Message

import logs
from harness import wait_until
from served import numbers, plant


def test_tokens_are_hashed_expire_and_can_be_revoked(serve, other):
    server = serve()
    admin, brief = server.token("root", "admin"), server.token("bob", "user", None, "--expires", "1ms")
    made = server.client(other, admin, "token", "create", "--user", "alice", "--role", "user").stdout.strip()
    assert server.ask("whoami", made)["user"] == server.ask("whoami", f"anyone:{made}")["user"] == "alice"
    assert "'admin'" in server.client(other, made, "token", "create", "--user", "a", "--role", "admin", status=1).stderr
    assert made.encode() not in server.account.stored_bytes()
    time.sleep(0.01)
    assert "expired" in server.call("/api/v1/whoami", brief, status=401).text
    server.client(other, admin, "token", "revoke", server.account.ask("token", "list")[-1]["id"])
    assert "revoked" in server.call("/api/v1/whoami", made, status=401).text
    server.call("/api/v1/token?arg=list", admin, b"", 403, {"Origin": "https://elsewhere.example"})


def test_failed_logins_are_limited_and_lock_no_token_out(serve):
    server = serve()
    alice = server.token("alice", "user")
    statuses = [server.call("/api/v1/whoami", "alice:guess", status=None).status for _ in range(45)]
    assert statuses[:20] == [401] * 20 and 429 in statuses
    server.call("/api/v1/whoami", alice)


def test_guesses_that_come_together_are_limited_too(serve):
    server = serve()
    logs.write(server.account, "passwords", "alice:right")
    server.account.jobsight("token", "import", "passwords", "--role", "user")
    for _ in range(25):
        server.call("/api/v1/whoami", "jst_wrong", status=None)
    server.call("/api/v1/whoami", "alice:right")
    before = server.counter("failed_logins_total")
    with ThreadPoolExecutor(60) as pool:
        list(pool.map(lambda number: server.call("/api/v1/whoami", f"alice:{number}", status=None), range(60)))
    # The minute may turn once meanwhile.
    assert 20 <= server.counter("failed_logins_total") - before <= 40


def test_a_proxy_is_believed_only_if_it_is_named(serve):
    settings = "[server]\nproxy-header = X-User\nstaff = carol\ntrusted-proxies = "
    server = serve(settings + "127.0.0.1")
    assert json.loads(server.call("/api/v1/whoami", headers={"x-user": "carol"}).text)["role"] == "staff"
    assert json.loads(server.call("/api/v1/whoami", headers={"X-User": "alice"}).text)["role"] == "user"
    server.reload(settings + "192.0.2.1")
    server.call("/api/v1/whoami", status=403, headers={"X-User": "carol"})


def test_a_proxys_own_header_counts_and_not_the_clients_before_it(me, serve):
    server = serve(f"[server]\nproxy-header = X-User\nstaff = carol\ntrusted-proxies = 127.0.0.1\n"
                   f"access-log = {me.home}/looks")
    headers = Message()
    for user, address in (("alice", "192.0.2.1"), ("carol", "192.0.2.2")):
        headers["X-User"], headers["X-Forwarded-For"] = user, address
    with closing(server.connect()) as connection:
        connection.request("GET", "/api/v1/jobs?user=-", headers=headers)
        assert connection.getresponse().status == 200
    look = json.loads((me.home / "looks").read_text())
    assert (look["user"], look["address"]) == ("carol", "192.0.2.2")


def plant_guests_job(server, guest):
    plant(server, server.token("n", "node"), "fox", f"_user_{guest.uid}", 100, "mine", "p")
    plant(server, server.token("n", "node"), "fox", "eve", 101, "hers", "p")
    del guest.environment["JOBSIGHT_STORE"]


def test_the_kernel_vouches_on_a_unix_socket(serve, guest):
    path = guest.home / "socket"
    server = serve("[site]\ncluster = fox", listen=("127.0.0.1:0", f"unix:{path}"))
    plant_guests_job(server, guest)
    guest.configure(f"[site]\nremote = unix:{path}")
    guest.environment["LOGNAME"] = "eve"
    assert (guest.ask("job")["job"], numbers(guest.ask("jobs", "-u", "-", *logs.DAY))) == (100, [100])
    server.stop()
    assert not path.exists()
    assert "no server is listening there" in guest.jobsight("job", status=1).stderr


def test_munge_vouches_over_the_network(serve, me, guest):
    me.home.chmod(0o755)
    (me.home / "key").write_bytes(os.urandom(64))
    (me.home / "key").chmod(0o600)
    path = me.home / "munge"
    me.start("/usr/sbin/munged", "--foreground", "--force", f"--key-file={me.home}/key", f"--socket={path}",
             f"--pid-file={me.home}/pid", f"--seed-file={me.home}/seed")
    wait_until(path.exists)
    settings = f"[site]\ncluster = fox\nmunge = {path}\n"
    server = serve(settings)
    plant_guests_job(server, guest)
    guest.configure(settings + f"remote = {server.url}")
    assert guest.ask("job")["job"] == 100

    def present(credential, status):
        return server.call("/api/v1/whoami", status=status, headers={"Authorization": f"Munge {credential}"}).text

    once = guest.run("munge", "-S", path, "-s", "jobsight x").stdout.strip()
    assert f"_user_{guest.uid}" in present(once, 200) and "eplayed" in present(once, 401)
    assert "not for this server" in present(guest.run("munge", "-S", path, "-n").stdout.strip(), 401)
    server.reload(settings + "[server]\nurl = https://jobsight.example")
    assert "not for this server" in guest.jobsight("job", status=1).stderr
