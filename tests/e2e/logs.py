"""Made-up logs in Sonar's and LDMS's formats."""

import csv
import io
import json
from datetime import datetime, timedelta, timezone

START = datetime(2025, 3, 1, 10, tzinfo=timezone.utc)
GIB = 1 << 20  # in KiB
DAY = ("--from", "2025-03-01", "--to", "2025-03-01")


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def csv_line(fields):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(f"{name}={v}" for name, v in fields.items() if v is not None)
    return text.getvalue()


def line(seconds, host="n1", user="alice", cmd="solver", job=100, pid=None, v="0.14.0", **more):
    """A line of tagged CSV. In the names of further fields, _pct stands for %."""
    fields = {"v": v, "time": stamp(seconds), "host": host, "user": user, "cmd": cmd, "job": job,
              "pid": job + 1000 if pid is None else pid, **{k.replace("_pct", "%"): v for k, v in more.items()}}
    return csv_line(fields)


def steady(samples, cores=1, first=0, gib=2, **fields):
    """A process that keeps some cores busy, sampled every five minutes."""
    return "".join(
        line(first + 300 * i, cpu_pct=100 * cores, cpukib=2 * gib * GIB, rssanonkib=gib * GIB, **fields,
             cputime_sec=round(cores * (60 + 300 * i)))
        for i in range(samples))


def envelope(kind, seconds, node="n1", cluster="hpc.example", **attributes):
    attributes = {"time": stamp(seconds), "cluster": cluster, **({"node": node} if node else {}), **attributes}
    return json.dumps({"meta": {"producer": "sonar", "version": "0.18.3"},
                       "data": {"type": kind, "attributes": attributes}},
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


def sacct(job, seconds=3600, user="alice", **more):
    """A line of Slurm's accounting. A step's id has a dot."""
    is_step = "." in str(job)
    fields = {"v": "0.1.0", "JobID": job, "JobIDRaw": job, "User": None if is_step else user, "Account": "proj",
              "State": "COMPLETED", "Submit": stamp(-60), "Start": stamp(0), "End": stamp(seconds),
              "ElapsedRaw": seconds, "ReqCPUS": 4, "ReqMem": None if is_step else "8G", "ReqNodes": 1, "NodeList": "n1",
              "Partition": "normal", "JobName": "solve", **more}
    return csv_line(fields)


def slurm_jobs(seconds, *jobs):
    return envelope("job", seconds, None, slurm_jobs=list(jobs))


def cluster_state(seconds, **states):
    """Each keyword is a node, with its states."""
    return envelope("cluster", seconds, None, slurm=True, partitions=[{"name": "normal", "nodes": list(states)}],
                    nodes=[{"names": [node], "states": state.split()} for node, state in states.items()])


def config(*nodes, **more):
    """Version 2 of the configuration, from nodes' keys. Each has 8 cores and 16 GiB unless it says otherwise."""
    return json.dumps({"name": "hpc.example", "nodes": [{"cpu_cores": 8, "mem_gb": 16, **node} for node in nodes],
                       **more})


def task(seconds, pid, **more):
    """A message of LDMS's on a process that started then: of its exit if it has a duration."""
    started = int(START.timestamp()) + seconds
    data = {"ProducerName": "n1", "start": f"{started}.250000", "start_tick": str(1000 + 100 * seconds),
            "job_id": "100", "serial": pid, "os_pid": pid, "uid": 54321, "gid": 5, "is_thread": 0, "exe": "/opt/solver",
            **more}
    return json.dumps({"msgno": 1, "schema": "slurm_task_data",
                       "event": "task_exit" if "duration" in more else "task_init_priv",
                       "timestamp": started + int(more.get("duration", 0)), "context": "*",
                       "data": {key: value for key, value in data.items() if value is not None}},
                      separators=(",", ":")) + "\n"


def load(account, *texts):
    """Imports each text as a file."""
    paths = []
    for text in texts:
        paths.append(account.home / f"log{len(list(account.home.glob('log*')))}")
        paths[-1].write_bytes(text if isinstance(text, bytes) else text.encode())
    return account.jobsight("import", *paths)


def write(account, name, *texts):
    """Makes a file in the account's home, and returns its name."""
    path = account.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(texts))
    return name


def accounting(*rows, delimiter="|"):
    """What sacct -P prints. Each row is a dict over a plain job of an hour, or over a step if its id has a dot."""
    job = {"User": "alice", "Account": "proj", "Partition": "normal", "State": "COMPLETED", "ExitCode": "0:0",
           "Submit": stamp(-60)[:-1], "Start": stamp(0)[:-1], "End": stamp(3600)[:-1], "NodeList": "n1",
           "AllocTRES": "cpu=4,mem=8G,node=1", "Timelimit": "01:10:00", "JobName": "solve"}
    step = {key: job[key] for key in ("State", "ExitCode", "Submit", "Start", "End", "NodeList")}
    rows = [{"JobID": None, "JobIDRaw": row["JobID"], **(step if "." in str(row["JobID"]) else job), **row}
            for row in rows]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return "".join(delimiter.join(map(str, fields)) + "\n"
                   for fields in [columns, *([row.get(column, "") for column in columns] for row in rows)])


def local(seconds):
    """A time as sacct prints it, in UTC."""
    return stamp(seconds)[:-1]
