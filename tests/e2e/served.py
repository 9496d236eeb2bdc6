"""A real server on loopback, and what talks to it."""

import base64
import http.client
import json
import random
import re
import signal
import ssl
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import logs
from harness import wait_until


def make_certificate(account, days=2):
    """For 127.0.0.1. Returns the settings that name it."""
    account.run(*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out "
                f"certificate -days {days} -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split())
    return f"[server]\ncertificate = {account.home}/certificate\nkey = {account.home}/key\n"


class Server:
    def __init__(self, account, settings="", listen=("127.0.0.1:0",), env=None):
        self.account = account
        self.log = account.home / "server.log"
        self.places = listen
        self.env = env
        account.configure(settings)
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = self.account.start("jobsight-server", "--listen", ",".join(self.places), stderr=log,
                                              env=self.env)

        def places():
            assert self.process.poll() is None, self.log.read_text()
            found = re.findall(r"listening on (.+)\n", self.log.read_text())
            return len(found) == len(self.places) and found

        self.url, *others = wait_until(places)
        self.port = urlsplit(self.url).port
        # After a restart, the clients find it where it was.
        self.places = (f"127.0.0.1:{self.port}", *others)

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(timeout=60) == 0, self.log.read_text()
        # UndefinedBehaviorSanitizer reports there.
        assert "runtime error" not in self.log.read_text(), self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reload(self, settings=None):
        if settings is not None:
            self.account.configure(settings)
        before = self.log.read_text().count("settings")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.read_text().count("settings") > before)

    def token(self, user, role, cluster=None, *more):
        return self.account.jobsight("token", "create", "--user", user, "--role", role,
                                     *(("--cluster", cluster) if cluster else ()), *more).stdout.strip()

    def connect(self):
        if self.url.startswith("https"):
            trusted = ssl.create_default_context(cafile=self.account.home / "certificate")
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=trusted, timeout=120)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, path, token=None, body=None, status=200, headers=None):
        """A token with a colon is a user and a password. A status of None accepts any."""
        proof = token and (f"Basic {base64.b64encode(token.encode()).decode()}" if ":" in token else f"Bearer {token}")
        connection = self.connect()
        connection.request("GET" if body is None else "POST", path, body.encode() if isinstance(body, str) else body,
                           {**({"Authorization": proof} if proof else {}), **(headers or {})})
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        assert status in (None, reply.status), f"{path}: {reply.status} {text}"
        return SimpleNamespace(status=reply.status, text=text, headers=reply.headers)

    def ask(self, query, token=None):
        return json.loads(self.call(f"/api/v1/{query}", token).text)

    def counter(self, name):
        return int(re.search(rf"^jobsight_{name} (\d+)$", self.call("/metrics").text, re.MULTILINE)[1])

    def settle(self):
        """Returns once a whole round of upkeep has begun and ended."""
        for _ in range(2):
            rounds = self.counter("upkeep_rounds_total")
            self.reload()
            wait_until(lambda: self.counter("upkeep_rounds_total") > rounds)

    def client(self, account, token, *words, **options):
        """jobsight as it is typed on another machine."""
        return account.jobsight(*words, "--to" if words[0] == "ship" else "--remote", self.url,
                                env={"JOBSIGHT_TOKEN": token}, **options)


def numbers(rows, key="job"):
    return sorted(row[key] for row in rows)


def plant(server, node, cluster, user, job, mark, account):
    """A job with the mark in each text that is its own, on a node that it shares."""
    texts = [logs.sample(300 * i, job=job, user=user, cmd=f"{mark}-cmd", gpus=[{"index": 0, "gpu_util": 9}],
                         system={"gpus": [{"index": 0, "uuid": "GPU-0", "power": 5}], "cpus": [i, i]})
             for i in range(4)]
    texts += [logs.sysinfo(0, cards=1), logs.cluster_state(0, n1="IDLE"),
              logs.sacct(job, user=user, JobName=f"{mark}-name", Account=account, Reservation=f"{mark}-reservation"),
              logs.sacct(f"{job}.0", JobName=f"{mark}-step")]
    server.call("/add", node, "".join(texts).replace("hpc.example", cluster))


def post_for_ever(server, token, node, acknowledged, stop):
    """As Sonar does, with some samples twice. Its days are over, so they are merged meanwhile."""
    dice = random.Random(node)
    step = 0
    while not stop.is_set():
        try:
            if server.call("/api/v1/insert/sample", token, logs.sample(300 * step, node), status=None).status == 200:
                acknowledged.add((node, logs.stamp(300 * step)))
                step += dice.random() < 0.8
        except (OSError, http.client.HTTPException):
            time.sleep(0.01)
