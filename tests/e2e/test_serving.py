"""What `make run`, `make demo` and `make tarball` do."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request
from datetime import datetime

import pytest

from harness import BUILD, ROOT, wait_until


def log_in(script):
    """Returns a function that asks as the browser would."""
    while "#login=" not in (line := script.stdout.readline()):
        assert line, script.stderr.read()
    url, secret = re.fullmatch(r"(http://127\.0\.0\.1:\d+)/#login=(\S+)\n", line).groups()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    opener.open(f"{url}/api/v1/session", secret.encode())
    return lambda query: json.load(opener.open(f"{url}/api/v1/{query}"))


def interrupt(account, script):
    os.killpg(script.pid, signal.SIGINT)
    # The pipes close once all that it started has ended.
    script.communicate(timeout=60)
    assert script.returncode == 0
    assert list(account.home.glob("tmp.*")) == []


def test_watching_shows_the_recorded_job_and_this_machine(guest):
    guest.jobsight("run", "--", "workload", "name", "example", "burn", 0.1)
    script = guest.start(shutil.copy(ROOT / "scripts/serve", guest.home), "watch", "--user", guest.uid, "--interval",
                         "200ms",
                         stdin=subprocess.PIPE, env={"JOBSIGHT_BUILD": str(guest.programs), "TMPDIR": str(guest.home)})
    ask = log_in(script)
    assert "example" in [job["cmd"] for job in ask("jobs")]
    wait_until(lambda: any(row["up"] == 1 and row["cpu"] is not None for row in ask("overview")))
    script.stdin.write("\n")
    script.stdin.flush()
    assert log_in(script)("whoami")["role"] == "admin"
    interrupt(guest, script)


def test_the_demo_is_dated_up_to_now(me):
    script = me.start(ROOT / "scripts/serve", "demo", "--nodes", 8, "--interval", 600,
                      env={"JOBSIGHT_BUILD": str(BUILD), "TMPDIR": str(me.home)})
    ask = log_in(script)
    last, = ask("jobs?user=-&to=2099-01-01&sort=-end&limit=1")
    assert 0 <= time.time() - datetime.fromisoformat(last["end"]).timestamp() < 1800
    assert len(ask("overview?from=7d")) >= 168 and ask("alerts?all")
    interrupt(me, script)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="a tarball is made from a checkout")
def test_a_tarball_embeds_the_dashboard_without_npm(me):
    subprocess.run([ROOT / "scripts/make-tarball", me.home / "release.tar.gz"], check=True)
    me.run("tar", "-xzf", "release.tar.gz")
    (me.home / "bin").mkdir()
    for name in ("npm", "node"):
        (me.home / "bin" / name).symlink_to("/bin/false")
    without = {"PATH": f"{me.home}/bin:/usr/bin:/bin"}
    me.run("cmake", "-S", "release", "-B", "built", env=without)
    me.run("cmake", "--build", "built", "--target", "dashboard", env=without)
    assert (me.home / "built/src/generated/app.js.inc").read_text() == (BUILD / "src/generated/app.js.inc").read_text()
    assert not (me.home / "release/web/node_modules").exists()
