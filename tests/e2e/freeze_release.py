#!/usr/bin/python3
"""Writes tests/data/released/VERSION with the programs in build/. It needs root, for namespaces and a test user."""

import base64
import http.client
import json
import lzma
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import interface
import release_scene as scene
from clickhouse import ClickHouse, database_of
from harness import ROOT
from made_up_site import set_clock
from releases import NOT_STORED, RELEASED, Release, binary_query
from served import Server

# It ends before the clock's time, or it would be cut there.
WINDOW = "--from 2025-01-01 --to 2025-05-22T15:30"
TODAY = "--from 2025-05-21 --to 2025-05-21"
# Each is asked with all of its verb's fields.
LISTS = [f"jobs -u - --unsampled {WINDOW}", f"jobs -u - --no-summaries {TODAY}", f"load --daily --compact {WINDOW}",
         f"load --hourly --compact {TODAY}", f"runs -u - {WINDOW}", f"software -u - --by program {WINDOW}",
         f"software -u - --by library {WINDOW}", f"software -u - --by package {WINDOW}", f"builds -u - {WINDOW}",
         f"sacct --all {WINDOW}", f"usage --by user {WINDOW}", f"overview --by node {WINDOW}", f"uptime {TODAY}",
         f"gpu {TODAY}", f"devices {TODAY}", f"node {WINDOW}", f"queue {WINDOW}", f"metrics {WINDOW}",
         f"agents {WINDOW}", "profile -j 7", "cluster", "alerts --all", "subscribe", "projects", "token list"]
REPORTS = [["job", str(job)] for job in (7, 50, 60, 70, 7700001, 7700004, 7700005)]
FILES = scene.PLACE / "files"


def fields_of(account, verb):
    names = re.findall(r"^  (\S+).*\n      ", account.jobsight(verb, "--fmt", "help").stdout, re.MULTILINE)
    return ",".join(name for name in names if name not in NOT_STORED)


def with_fields(account, question):
    return [*question.split(), "--fmt", fields_of(account, question.split()[0])]


def real_jobs(account):
    """Their ids are pids. With each, a time at which it was running."""
    return [(["job", str(job["job"]), "--cluster", job["cluster"]],
             (datetime.fromisoformat(job["end"]) - timedelta(seconds=1)).strftime("%FT%T"))
            for job in account.ask("jobs", "-u", "-", *WINDOW.split()) if "workload" in job["cmd"]]


def about_the_laptop(account, *cluster):
    return [["job", "--commands", *cluster],
            *([*with_fields(account, f"{verb} {WINDOW}"), *cluster]
              for verb in ("jobs", "parse", "runs", "software", "builds"))]


def answers(account, questions):
    done = [(words, account.jobsight(*words, "--json", status=None)) for words in questions]
    empty = [(words[:3], run.stderr) for words, run in done if run.returncode or not json.loads(run.stdout)]
    assert not empty, empty
    return [(words, json.loads(run.stdout)) for words, run in done]


class Eavesdropper(HTTPServer):
    """Stands between the command line and a server, and keeps what they say."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Expect")}
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.port)) as connection:
                connection.request(self.command, self.path, body or None, headers)
                reply = connection.getresponse()
                text = reply.read()
            assert reply.status == 200, text
            self.server.exchanges.append({"method": self.command, "path": self.path, "headers": headers,
                                          "body": base64.b64encode(body).decode(), "reply": text.decode("latin-1")})
            self.send_response(200)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(text)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.port, self.exchanges = port, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


def overhear(site, tokens, node, laptop):
    """A node and a user ship, and people ask from afar."""
    server = Server(site, scene.SERVED)
    between = Eavesdropper(server.port)
    Server.client(between, node, tokens["node"], "ship")
    Server.client(between, laptop, tokens["user"], "ship", "--cluster", "laptop")
    for who in ("user", "staff", "password"):
        Server.client(between, site, tokens[who], "jobs", "-u", "-", *TODAY.split(), "--fmt", "csv,cluster,job,user")
    Server.client(between, site, tokens["user"], "address", "--fmt", "csv,address")
    server.stop()
    return between.exchanges


def dump_clickhouse(site):
    """Each table's definition and rows."""
    (scene.PLACE / "clickhouse").mkdir()
    (FILES / "clickhouse").mkdir()
    with ClickHouse(scene.PLACE / "clickhouse") as server:
        store = server.new_store()
        site.jobsight("migrate", "--from-store", shutil.copytree(site.store, site.home / "copy"), "--to-store", store)
        site.jobsight("compact", "--store", store)
        for table in server.query(f"SHOW TABLES FROM {database_of(store)}").split():
            name = f"{database_of(store)}.{table}"
            definition = server.query(f"SHOW CREATE TABLE {name} FORMAT TabSeparatedRaw").replace(name, "TABLE_NAME")
            (FILES / "clickhouse" / f"{table}.sql").write_text(definition)
            (FILES / "clickhouse" / f"{table}.rows").write_bytes(binary_query(server, f"SELECT * FROM {name}"))


def check_that_nothing_is_missing(records):
    kinds = {int(kind) for kind in re.findall(r"KIND_\w+ = (\d+)", (ROOT / "src/model/metric.h").read_text())}
    assert not (missing := kinds - {record["kind"] for record in records}), f"no record of the kinds {missing}"
    with closing(sqlite3.connect(shutil.copy(FILES / "site/jobsight.db", "/tmp"))) as database:
        tables = [name for name, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        empty = [name for name in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()]
    assert not empty, f"no row in {empty}"


def keep_files(site, node, laptop):
    for name, account in (("site", site), ("node", node.account), ("laptop", laptop)):
        shutil.copytree(account.store, FILES / name)
    site.jobsight("backup", FILES / "backup")
    laptop.jobsight("export", "export")
    shutil.copy(laptop.home / "export", FILES / "laptop.jobsight")
    for directory in (FILES, node.account.home):
        shutil.copy(laptop.home / "app", directory / "stamped")
    dump_clickhouse(site)


def let_the_agent_go_on(node):
    """What it makes of its saved state and one more sample."""
    scene.set_node(node, 4)
    shutil.copytree(node.root, FILES / "sysroot")
    later = {"JOBSIGHT_STORE": str(shutil.copytree(node.account.store, node.account.home / "later"))}
    node.account.run("jobsight-agent", "--sysroot", node.root, "--once", env=later)
    words = ["jobs", "-u", "-", *WINDOW.split(), "--fmt", "job,cmd,cputime"]
    return [(words, json.loads(node.account.jobsight(*words, "--json", env=later).stdout))]


def play():
    """Fills FILES, and returns what they must give."""
    site, tokens, node, laptop = scene.make_site()
    keep_files(site, node, laptop)
    expected = {"hours": scene.NOW, "agent's hours": scene.TODAY + 2 + 4 / 60, "settings": scene.SERVED,
                "tokens": tokens, "forgotten": "gone", "user": scene.USER,
                "reports": REPORTS + [[*words, "--commands"] for words, _ in real_jobs(site)],
                "followed": [[*words, "--to", time, "--follow"] for words, time in real_jobs(site)],
                "answers": {"node, later": let_the_agent_go_on(node)}, "records": {}}
    for name, account, questions in (
            ("site", site, [with_fields(site, question) for question in LISTS] + expected["reports"]),
            ("node", node.account, [with_fields(site, LISTS[0]), ["job", "8"]]),
            ("laptop", laptop, about_the_laptop(site))):
        set_clock(account, scene.NOW)
        account.configure("")
        expected["records"][name], expected["answers"][name] = account.records(), answers(account, questions)
    expected["answers"]["stamp"] = answers(node.account, [["inspect", "stamped"]])
    check_that_nothing_is_missing(expected["records"]["site"])
    expected["exchanges"] = overhear(site, tokens, node.account, laptop)
    expected["answers"]["laptop, shipped"] = answers(site, about_the_laptop(site, "--cluster", "laptop"))
    return expected


def main():
    if sys.argv[1:] != ["in-namespaces"]:
        os.execvp("unshare", ["unshare", "--uts", "--net", "--ipc", "--mount", "--pid", "--fork", "--mount-proc",
                              sys.executable, "-B", __file__, "in-namespaces"])
    assert os.getpid() == 1
    scene.hide_this_machine()
    scene.install_programs()
    account = scene.account("freezer")
    version = account.jobsight("version").stdout.split()[1]
    directory = RELEASED / version
    if directory.exists():
        sys.exit(f"{directory} is there. Delete it only if that version is not released yet.")
    FILES.mkdir()
    expected = play()
    directory.mkdir(parents=True)
    subprocess.run(["tar", "--owner=0", "--group=0", "--numeric-owner", "--mtime=2025-05-22Z", "--sort=name", "-cJf",
                    directory / "files.tar.xz", "-C", FILES, "."], check=True)
    (directory / "expected.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
    (directory / "interface.txt").write_text(
        interface.as_text(interface.offered(Release(version, account)) - interface.released()))
    interface.UNRELEASED.write_text("# What was added since the last release, in the form of its interface.txt.\n")


if __name__ == "__main__":
    main()
