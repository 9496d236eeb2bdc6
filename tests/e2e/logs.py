"""Made-up logs in Sonar's formats."""

import csv
import io
import json
from datetime import datetime, timedelta, timezone

START = datetime(2025, 3, 1, 10, tzinfo=timezone.utc)
GIB = 1 << 20  # in KiB
DAY = ("--from", "2025-03-01", "--to", "2025-03-01")


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def line(seconds, host="n1", user="alice", cmd="solver", job=100, pid=None, v="0.14.0", **more):
    """A line of tagged CSV. In the names of further fields, _pct stands for %."""
    fields = {"v": v, "time": stamp(seconds), "host": host, "user": user, "cmd": cmd, "job": job,
              "pid": job + 1000 if pid is None else pid, **{k.replace("_pct", "%"): v for k, v in more.items()}}
    cells = [f"{name}={value}" for name, value in fields.items() if value is not None]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def steady(samples, cores=1, first=0, gib=2, **fields):
    """A process that keeps some cores busy, sampled every five minutes."""
    return "".join(
        line(first + 300 * i, cpu_pct=100 * cores, cpukib=2 * gib * GIB, rssanonkib=gib * GIB, **fields,
             cputime_sec=round(cores * (60 + 300 * i)))
        for i in range(samples))


def envelope(kind, seconds, node="n1", cluster="hpc.example", **attributes):
    return json.dumps({"meta": {"producer": "sonar", "version": "0.18.3"},
                       "data": {"type": kind, "attributes": {
                           "time": stamp(seconds), "cluster": cluster, "node": node, **attributes}}},
                      separators=(",", ":")) + "\n"


def sample(seconds, node="n1", job=100, user="alice", system=None, **process):
    process = {"cmd": "solver", "pid": job + 1000, "cpu_avg": 100, "cpu_time": 60 + seconds,
               "virtual_memory": 4 * GIB, "resident_memory": 2 * GIB, **process}
    return envelope("sample", seconds, node, system=system or {},
                    jobs=[{"job": job, "user": user, "processes": [process]}])


def sysinfo(seconds, node="n1", cards=0):
    return envelope("sysinfo", seconds, node, sockets=2, cores_per_socket=2, threads_per_core=2, cpu_model="Test CPU",
                    memory=16 * GIB,
                    cards=[{"index": i, "uuid": f"GPU-{i}", "model": "Test GPU", "memory": 8 * GIB}
                           for i in range(cards)])


def load(account, *texts):
    """Imports each text as a file."""
    paths = []
    for text in texts:
        paths.append(account.home / f"log{len(list(account.home.glob('log*')))}")
        paths[-1].write_bytes(text if isinstance(text, bytes) else text.encode())
    return account.jobsight("import", *paths)
