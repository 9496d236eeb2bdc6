"""The site on which the manual's examples run: a simulated cluster, and the jobs and files that they name."""

import json
import re

import logs
from copied_node import CopiedNode
from harness import PLAIN_BUILD, ROOT, wait_until
from made_up_site import HOUR, host, samples, set_clock, task
from manual import blocks

# In hours from logs.START. The simulated days are the last of the first quarter and the first of the second.
JOBS_START = 31 * 24
NOW = JOBS_START + 15
XALT_SAMPLES_START = 1798195200
SETTINGS = """
    [site]
    cluster = fox
    [alerts]
    interval = 0
    [mail]
    domain = example.org
    sendmail = /bin/true
    job-end = yes
    [findings]
    rules =
    """


def enter(account, hours=NOW):
    account.environment["PATH"] = f"{PLAIN_BUILD.resolve()}:/usr/bin:/bin"
    account.configure(SETTINGS)
    set_clock(account, hours)


def write_jobs(account):
    """4312 runs out of memory, and 4313 does the same work on more CPUs."""
    runs = [(4312, JOBS_START, 4, 4, "OUT_OF_MEMORY"), (4313, JOBS_START + 5, 2, 8, "COMPLETED")]
    tasks = [task(hours, cpus, start, job=job, gib=8, batch=True) for job, start, hours, cpus, _ in runs]
    logs.write(account, "jobs/samples", host("n1", at=JOBS_START * HOUR), samples("n1", 14, *tasks, start=JOBS_START))
    logs.write(account, "jobs/sacct.txt", logs.accounting(*(
        {"JobID": job, "State": state, "AllocTRES": f"cpu={cpus},mem=8G,node=1", "Timelimit": "05:00:00",
         "Submit": logs.local(start * HOUR), "Start": logs.local(start * HOUR),
         "End": logs.local((start + hours) * HOUR)} for job, start, hours, cpus, state in runs)))
    logs.write(account, "ldms.log", logs.task(JOBS_START * HOUR, 5312, job_id="4312", duration=60))


def write_software(account):
    """XALT's sample records, as if they were of job 4312, and a module that nobody runs."""
    shift = int(logs.START.timestamp()) + JOBS_START * HOUR - XALT_SAMPLES_START
    data = ROOT / "tests/data/xalt"
    for path in (data / "records").glob("[rl]*"):  # Runs and links.
        text = re.sub(r"\b179819\d{4}\b", lambda time: str(int(time[0]) + shift), path.read_text())
        text = re.sub(r'"job_id":"\d+"', '"job_id":"4312"', text).replace('"u1"', '"alice"')
        logs.write(account, f"xalt/{path.name}", text)
    logs.write(account, "xalt.log", (data / "syslog.txt").read_text())
    modules = json.loads((data / "xalt_rmapT.json").read_text())
    modules["reverseMapT"]["/apps/old/1.0/bin"] = "old/1.0"
    logs.write(account, "map.json", json.dumps(modules))


def sample_a_port(account):
    """The agent reads a made-up node, and nothing of this machine."""
    node = CopiedNode(account)
    node.write({"proc/sys/kernel/hostname": "login1\n"})
    for step in (1, 2):
        set_clock(account, NOW - 0.5 + step / 60)
        node.write({"proc/uptime": f"{1000 + 60 * step}.00 1.00\n", "sys/class/net/eno1/type": "1\n",
                    "sys/class/net/eno1/device/uevent": "",
                    "proc/net/dev": f"Inter-|\n face |\n  eno1: {step}000 1 0 0 0 0 0 0 {step}000 1 0 0 0 0 0 0\n"})
        account.run("jobsight-agent", "--sysroot", node.root, "--once")


def record_a_failure(account):
    """Without process events, its program is known only if a sample met it."""
    account.jobsight("run", "--interval", "20ms", "--", "sh", "-c", "sleep 0.2; exit 1", status=1)
    return account.ask("runs", "-u", "-", "--failed", "--program", "*", "--from", "2025-04-01", "--to", "2025-04-02")


def build(account):
    """Fills the account's store, and leaves the files in its home."""
    enter(account, NOW - 1)
    account.run(PLAIN_BUILD / "tests/simulate", "--format", "json", "--interval", 600, "--start", "2025-03-31", "sonar")
    (account.home / "sonar/truth.json").unlink()
    (account.home / "site/data").mkdir(parents=True)
    (account.home / "sonar").rename(account.home / "site/data/fox")
    write_jobs(account)
    write_software(account)
    logs.write(account, "projects.csv", *blocks(ROOT / "docs/reports.md", "csv"))
    logs.write(account, "passwords", "fox:secret\n")
    account.jobsight("import", "--cluster", "fox", "site", "jobs", "xalt", "map.json")
    account.jobsight("alerts", "run")
    wait_until(lambda: record_a_failure(account))
    sample_a_port(account)
