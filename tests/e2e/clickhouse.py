"""Real ClickHouse servers and ZooKeeper, on loopback."""

import http.client
import itertools
import os
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

from harness import wait_until

# The path of libchdb.so, to be run in place of Debian's server.
CURRENT_ENGINE = os.environ.get("JOBSIGHT_CHDB")
USER, PASSWORD = "monitor", "a secret: of the test's"
ACCESS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"
# The servers ask each other as the default user.
USERS = f"""<yandex><profiles><default><background_pool_size>4</background_pool_size></default>
<limited><max_result_rows>1</max_result_rows><result_overflow_mode>break</result_overflow_mode></limited></profiles>
<quotas><default/></quotas><users><default><password></password>{ACCESS}</default>
<{USER}><password>{PASSWORD}</password>{ACCESS}</{USER}>
<limited><password></password>{ACCESS.replace("default</profile", "limited</profile")}</limited></users></yandex>"""
# Each cluster's shards, and the servers that are their replicas.
CLUSTERS = {"one": [[0]], "two": [[0], [1]], "safe": [[0, 2], [1]], "pair": [[0, 2]]}

# Below the range from which the kernel picks, so that a port stays free while its server is down.
candidates = itertools.count(10000 + os.getpid() % 500 * 40)
databases = itertools.count(1)


def listens(port):
    with closing(socket.socket()) as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    for port in candidates:
        with closing(socket.socket()) as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError:
                pass


class ClickHouse:
    """One server or, with more, those of CLUSTERS."""

    def __init__(self, directory, count=1, more=""):
        self.directory = directory
        self.more = more
        self.ports = [{kind: free_port() for kind in ("http", "tcp", "interserver_http")} for _ in range(count)]
        self.keeper_port = count > 1 and free_port()
        self.processes = {}
        self.credentials = directory / "credentials"
        self.credentials.write_text(f"{USER}:{PASSWORD}\n")
        (directory / "users.xml").write_text(USERS)

    def __enter__(self):
        try:
            if self.keeper_port:
                self.start_keeper()
            for number in range(len(self.ports)):
                self.start(number)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def launch(self, name, port, *command):
        log = self.directory / f"{name}.log"
        with log.open("a") as output:
            process = self.processes[name] = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.directory)
        wait_until(lambda: listens(port) or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    def start_keeper(self):
        (self.directory / "zoo.cfg").write_text(
            f"tickTime=500\ndataDir={self.directory}/keeper\nclientPort={self.keeper_port}\nforceSync=no\n"
            "clientPortAddress=127.0.0.1\nadmin.enableServer=false\nmaxSessionTimeout=30000\n")
        self.launch("keeper", self.keeper_port, "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                    "-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain",
                    "zoo.cfg")
        wait_until(self.keeper_serves)

    def keeper_serves(self):
        """It listens before it does, and a session that is asked for then hangs."""
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.keeper_port), timeout=1) as connection:
            connection.sendall(b"srvr")
            return b"Mode:" in connection.makefile("rb").read()

    def of_clusters(self, number):
        def shard(replicas):
            return "<shard><internal_replication>true</internal_replication>" + "".join(
                f"<replica><host>127.0.0.1</host><port>{self.ports[replica]['tcp']}</port></replica>"
                for replica in replicas) + "</shard>"

        clusters = "".join(f"<{name}>{''.join(map(shard, shards))}</{name}>" for name, shards in CLUSTERS.items()
                           if max(map(max, shards)) < len(self.ports))
        return f"""<remote_servers>{clusters}</remote_servers><distributed_ddl><path>/ddl</path></distributed_ddl>
            <zookeeper><node><host>127.0.0.1</host><port>{self.keeper_port}</port></node>
            <session_timeout_ms>6000</session_timeout_ms></zookeeper>
            <macros><shard>{number % 2}</shard><replica>r{number}</replica></macros>"""

    def start(self, number):
        if CURRENT_ENGINE:
            port = self.ports[number]["http"]
            self.launch(number, port, sys.executable, Path(__file__).with_name("current_engine.py"), CURRENT_ENGINE,
                        str(port))
            return
        ports = "".join(f"<{kind}_port>{port}</{kind}_port>" for kind, port in self.ports[number].items())
        (self.directory / f"{number}.xml").write_text(f"""<yandex>
            <logger><level>warning</level><console>1</console></logger><listen_host>127.0.0.1</listen_host>{ports}
            <interserver_http_host>127.0.0.1</interserver_http_host><path>{self.directory}/{number}/</path>
            <users_config>users.xml</users_config><default_profile>default</default_profile><timezone>UTC</timezone>
            <mark_cache_size>5368709120</mark_cache_size>{self.more}
            {self.of_clusters(number) if self.keeper_port else ""}</yandex>""")
        self.launch(number, self.ports[number]["http"], "/usr/sbin/clickhouse-server",
                    f"--config-file={self.directory}/{number}.xml")
        # 18.16 crashes on a statement for the cluster that comes before it has reached ZooKeeper.
        if self.keeper_port:
            wait_until(lambda: "ddl" in self.query("SELECT name FROM system.zookeeper WHERE path = '/'", number))

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def query(self, text, number=0, **settings):
        with closing(http.client.HTTPConnection("127.0.0.1", self.ports[number]["http"], timeout=200)) as connection:
            connection.request("POST", "/?" + urlencode({"user": USER, "password": PASSWORD, **settings}),
                               text.encode())
            reply = connection.getresponse()
            answer = reply.read().decode(errors="replace")
        assert reply.status == 200, answer
        return answer.strip()

    def dump(self, store):
        """Each row that is on the disk."""
        tables = self.query(f"SHOW TABLES FROM {database_of(store)}").split()
        return "\n".join(self.query(f"SELECT * FROM {database_of(store)}.{table}") for table in tables)

    def new_store(self, through=(0,), **options):
        """The name of a store that is yet to be made."""
        return self.store(f"site{next(databases)}", through, **options)

    def store(self, database, through=(0,), **options):
        hosts = ",".join(f"127.0.0.1:{self.ports[number]['http']}" for number in through)
        return f"clickhouse://{hosts}/{database}?" + urlencode({"credentials": self.credentials, **options}, safe="/")


def database_of(store):
    return store.split("?")[0].rsplit("/", 1)[1]
