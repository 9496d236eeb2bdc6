"""Opens each page of the dashboard in Chromium, on a large site. docs/speed.md has the method."""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from measure import BUILD, ROOT, print_heading, print_row
from queries import JOBSIGHT, WORK, Site, simulated

END = datetime(2025, 3, 31, tzinfo=timezone.utc)
MANY_NODES = 5000


@contextmanager
def serving(store: Path, user: str) -> Iterator[str]:
    """Its clock is at the end of the simulated month, and the user is of the staff."""
    (WORK / "clock").write_text(str(round(END.timestamp() - time.time())))
    (WORK / "settings").write_text("[alerts]\ninterval = 0\n[server]\ntrusted-proxies = 127.0.0.1\n"
                                   f"proxy-header = X-User\nstaff = {user}\n")
    environment = {"JOBSIGHT_SETTINGS": str(WORK / "settings"), "LD_PRELOAD": str(BUILD / "tests/libpretend.so"),
                   "PRETEND_CLOCK": str(WORK / "clock")}
    subprocess.run([JOBSIGHT, "alerts", "run", "--store", store], env=environment, capture_output=True, check=True)
    with subprocess.Popen([BUILD / "jobsight-server", "--store", store, "--listen", "127.0.0.1:0"], env=environment,
                          stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()


def browse(url: str, user: str, views: list[str]) -> list[dict[str, Any]]:
    command = ["node", "tests/measure.js", shutil.which("chromium") or "chromium", url, user, *views]
    lines = subprocess.check_output(command, cwd=ROOT / "web", text=True)
    pages = [json.loads(line) for line in lines.splitlines()]
    assert not any("problem" in page for page in pages), pages
    return pages


def calls_of(page: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry for entry in page["fetched"] if "/api/" in entry["name"]]


def spoil_samples(store: Path, kept_hosts: list[str]) -> None:
    with closing(sqlite3.connect(store / "jobsight.db")) as database, database:
        database.execute("UPDATE block_data SET data = x'00' WHERE id IN (SELECT id FROM blocks WHERE topic = 1 AND "
                         "node NOT IN (SELECT value FROM json_each(?)))", [json.dumps(kept_hosts)])


def reads_spoilt_blocks(url: str, user: str, page: dict[str, Any]) -> bool:
    """The server names each such block in a warning."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for call in calls_of(page):
        address = re.sub(r"^http://[^/]+", url, call["name"])
        with opener.open(urllib.request.Request(address, headers={"X-User": user})) as reply:
            if "damaged" in str(reply.headers):
                return True
    return False


def show(name: str, page: dict[str, Any], scans: str) -> None:
    print_row(name, *(f"{sum(call[size] for call in calls_of(page)) / 1000:.0f}"
                      for size in ("encodedBodySize", "decodedBodySize")), f"{page['ms']:.0f}", scans)


def many_nodes() -> Site:
    site = Site(WORK / "many-nodes", WORK / "many-nodes-store")
    day = site.logs / "2025/03/30"
    day.mkdir(parents=True, exist_ok=True)
    (day / "all.csv").write_text("".join(
        f"v=0.14.0,time=2025-03-30T{hour:02}:{minute:02}:00Z,host=n{node},user=u{node % 99},cmd=solver,job={node + 1},"
        f"pid=9,cpu%={node % 64 * 100},cputime_sec={(hour * 60 + minute) * 60 * (node % 64)}\n"
        for node in range(MANY_NODES) for hour in range(24 if node % 500 else 12) for minute in (25, 55)))
    site.fill()
    nodes = {"hostname": f"n[0-{MANY_NODES - 1}]", "cpu_cores": 64, "mem_gb": 256}
    (WORK / "nodes.json").write_text(json.dumps([nodes]))
    subprocess.run([JOBSIGHT, "import", "--store", site.store, WORK / "nodes.json"], capture_output=True, check=True)
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="large", choices=["month", "large"])
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    os.environ["JOBSIGHT_SETTINGS"] = os.devnull
    site = simulated(options.preset, "json")
    site.fill()
    user, _ = site.typical()
    widest = site.query("jobs", "-u", "-", *site.window, "--sort", "-cputime", "--limit", 1, "--json")
    job, = json.loads(subprocess.check_output(list(map(str, widest))))
    views = {"Overview": "", "The same, for a year": "?range=year", "Cluster": f"cluster/{job['cluster']}",
             "Node, with cards": "node/g1", "One's own jobs": "jobs", "Everyone's of a day": "jobs?user=-&range=day",
             f"The largest job, of {len(job['hosts'])} nodes": f"job/{job['job']}", "Alerts": "alerts",
             "Uptime": "uptime", "Usage": "usage", "Software": "software", "Reports": "reports", "Profile": "profile"}
    control = "?from=2025-03-10T06:00Z&to=2025-03-10T12:00Z"
    with serving(site.store, user) as url:
        *pages, scanning = browse(url, user, [*views.values(), control])
    script = next(entry for entry in pages[0]["fetched"] if entry["name"].endswith("app.js"))
    print(f"\nThe script has {script['encodedBodySize'] / 1000:.0f} kB gzipped.")
    print_heading("First view", "Data: kB sent", "Unpacked", "Ready after: ms", "Reads other nodes' samples")
    with serving(site.store, user) as url:
        spoil_samples(site.store, ["g1", *job["hosts"]])
        for name, page in [*zip(views, pages), ("Zoomed to six hours of an earlier day", scanning)]:
            show(name, page, "yes" if reads_spoilt_blocks(url, user, page) else "no")
    site.empty_store()
    with serving(many_nodes().store, user) as url:
        show(f"A cluster of {MANY_NODES:,} nodes", browse(url, user, ["cluster"])[0], "")


if __name__ == "__main__":
    main()
