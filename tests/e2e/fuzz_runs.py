"""A short seeded run of each fuzz target, from valid inputs. FUZZ_SECONDS asks for a long, unseeded one instead."""

import gzip
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

import logs
from harness import BUILD, ROOT
from scenes import build

XALT = ROOT / "tests/data/xalt"
SYSTEM = {"cpus": [7, 9], "gpus": [{"uuid": "GPU-0", "power": 5}], "disks": [{"name": "sda", "stats": [1, 2]}]}
LOGS = [
    logs.steady(3, gpus="0,2", load="a2(]", gpuinfo="tempc=40|,perf=P8|P0", rolledup=2),
    "2025-03-01T10:00:00.1+00:00,n1,8,alice,100,python,99.5,1024,1000,84,10,5\n",
    logs.sysinfo(0, cards=1) + logs.sample(0, system=SYSTEM, gpus=[{"gpu_util": 10}]) + logs.sample(300, system=SYSTEM),
    '{"timestamp": "2025-03-01T10:00:00Z", "hostname": "n1", "cpu_cores": 8, "mem_gb": 16, "gpu_cards": 1,\n'
    ' "description": "2x2 (hyperthreaded) CPU, 16 GiB, 1x Card @ 8GiB"}',
    logs.sacct(100, JobID="7_1", UserCPU="1-02:03:04.5", AllocTRES="gres/gpu:a100=1") +
    logs.sacct("100.0", MaxRSS="2G"),
    logs.slurm_jobs(0, {"job_id": 100, "user_name": "alice", "nodes": ["n[1-2]"], "sacct": {"MaxRSS": 5}}),
    logs.steady(2) + logs.cluster_state(0, n1="IDLE DRAIN"),
    logs.accounting({"JobID": "7_1", "JobIDRaw": 100, "JobName": "a|b\nc", "TotalCPU": "1:02.5", "ReqMem": "2Gc"},
                    {"JobID": "7_1.0", "JobIDRaw": "100.0", "MaxRSS": "1.5G", "TRESUsageInTot": "mem=2G", "NTasks": 2}),
    "JobID   User  Start               End\n------- ----- ------------------- -------\n"
    "100     alice 2025-03-01T10:00:00 Unknown\n",
    logs.task(0, 7) + logs.task(0, 7, duration=2.5),
]
STAT = "{} (bash) S {} 7 1 5 -1 0 0 0 0 0 10 0 20 0 20 0 1 0 70 0 0\n"
STATUS = "Uid:\t1000\nVmHWM:\t9 kB\nRssAnon:\t90000 kB\nRssFile:\t1 kB\nVmData:\t4 kB\n"
# Its version, the boot, no cgroups, and process 7.
SAVED_STATE = "\4\5boot\1\x08" + "\2" * 4 + "\3sh" + "\2" * 6 + "\1" + "\2" * 28


def stored(account, table):
    logs.load(account, *LOGS)
    account.jobsight("run", "--interval", "10ms", "--", "sh", "-c", "sleep 0.05; true", env={"SLURM_JOB_ID": "100"})
    account.jobsight("compact")
    with closing(sqlite3.connect(account.store / "jobsight.db")) as database:
        return [row[0] for row in database.execute(f"SELECT data FROM {table}")]


def software_seeds(account):
    small = "-s", "-Wl,-z,noseparate-code,-z,norelro"
    stamped = build(account, "stamped", *small, env={"PATH": f"{account.programs}/linker:/usr/bin"})
    (account.home / "note").write_bytes(bytes.fromhex((XALT / "watermark-note.hex").read_text()))
    account.run("objcopy", "--add-section", ".note.xalt.info=note", build(account, "marked", *small))
    return [stamped.read_bytes(), (account.home / "marked").read_bytes(), "Name: p\nVersion: 1\nname = 'p'\n",
            '{"files": ["lib/site-packages/p/p.so"], "spec": {"nodes": [{"name": "p", "version": "1"}]}}',
            "\1" + "\0" * 15 + "apython\0a-W\0ax\0a-Im\0ap\0vPMI_SIZE=2\0vLOADEDMODULES=a:b\0Bid=1\nmodule=a\n\0"]


# The number of runs, and the inputs to start from.
TARGETS = {
    "log": (800, lambda _: [*LOGS, gzip.compress(LOGS[0].encode(), mtime=0),
                            *(path.read_bytes() for path in sorted(XALT.rglob("*")) if path.is_file())]),
    "software": (3000, software_seeds),
    "block": (600, lambda me: stored(me, "block_data")),
    "summary": (30000, lambda me: stored(me, "job_summaries")),
    "config": (2000, lambda _: [
        logs.config({"hostname": "n[1-3]", "gpu_cards": 1, "gpumem_gb": 8, "gpumem_pct": True}, aliases=["a"]),
        '[{"hostname": "n1", "cpu_cores": 1, "mem_gb": 1}]', '[{"alias": "a", "value": "c"}]']),
    "site": (400, lambda _: [
        "[rule mine cluster c]\n$a = 5%\nwhen = cpu-eff > $a and\n  batch\nevidence = {runtime} {cmd}\nhides = a*\n"
        "[rule *]\nsbatch = --mem={mem-need * 2} --time={runtime}\n[rule serial-code]\nwasted = 1 / 0\n",
        'Title\nprogram;node type;time\nsolver;"n[1-2]";1:30:00\nsolver;cpu;2,5\n',
        "[rule a during 12-20..01-05]\nscope = user-host\nfor = 5m\nwhen = cpu > 1%\nevidence = {cmd}\nsays = fit\n"
        "[rule b]\nlike = a\nscope = user\nperiod = 2d\nwhen = cpu-hours > 0\n",
        "project;hours;start;end;status;papers;period\np;1.500,5;13/01/25;30 Jun 2025;denied;a;2025-Q1\nq;1,500\n",
        "n1|a|idle*|0/8/0/8|8000|gpu:a100:4(S:0-1)|gpu:a100:3(IDX:0,2-3)|\nPENDING|a,b\n"]),
    "typed": (50000, lambda _: [
        "duration > 30m and (res-peak * 2 > 4G or not Cmd =~ /^a/) and Gpus <= '0,1' or Hosts = n1",
        "c[1,3]-[08-10].a,g*", "2025-03-01 14:30", "1w2d3h",
        "-fmt\ncsv,std,start/sec,tag:x\n--sort=-cpu-avg\n-u\n-\n--min-runtime\n1h"]),
    "proc": (2000, lambda _: ["\f".join([
        STAT.format(7, 1), STATUS, "bash\0-i\0", "0::/system.slice/slurmstepd.scope/job_5/step_0\n", "read_bytes: 5\n",
        STAT.format(8, 7), STATUS, "10.00 1.00\n", "cpu0 1 2 3 4 5 6 7\n", "processor\t: 0\nphysical id\t: 0\n",
        "MemTotal: 8 kB\nMemAvailable: 6 kB\n", "1.50 0.25 0.10 2/300 9\n", "alice:x:1000:1::/:\n", "n1\n",
        "A=1\0B=two words\0", "7 0x1\n", "1 0 0:1 /system.slice/slurmstepd.scope /slurm rw - cgroup2 none rw\n"
        "2 0 0:2 / /h rw - nfs s:/h rw\n",
        "usage_usec 9000000\n", "anon 4096\nfile 8192\nshmem 4096\n", "50000 100000\n", "boot\n", "fan 1.5\nt=2\n",
        "e0: 1 2 3 4 5 6 7 8 9\n", "1\n", "8 0 d0 1 2 3 4 5 6 7 8\n", "",
        "device s:/h mounted on /h with fstype nfs\n\tbytes:\t1 2 3 4 5 6\n", "t\nread_bytes 1 samples [b] 1 2 3\n",
        "5\n", "package-0\n", "5\n", "9\n",  "50\n",
        "drm-pdev:\t0\ndrm-client-id:\t1\ndrm-engine-gfx:\t5 ns\ndrm-cycles-c:\t1\ndrm-total-cycles-c:\t2\n"
        "drm-resident-vram:\t1 MiB\n", SAVED_STATE])]),
}


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_crashes_or_hangs(me, target):
    runs, seeds = TARGETS[target]
    corpus = me.home / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(me)):
        (corpus / str(number)).write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    done = subprocess.run([BUILD / "tests" / f"fuzz_{target}", *length, "-timeout=60", f"-artifact_prefix={BUILD}/",
                           corpus], env={"TMPDIR": me.home, "G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals",
                                         "PATH": os.environ["PATH"]}, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr[-6000:]
