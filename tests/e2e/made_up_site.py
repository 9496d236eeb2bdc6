"""Hosts and work for the tests of alerts, usage and reports, and a clock that a test can set."""

import math
import time

from logs import GIB, START, envelope, load, write

HOUR = 3600
DAY = 24 * HOUR
STEP = 600


def host(name, cards=0, card_gib=24, cluster="hpc.example", at=-STEP):
    """It has 40 CPUs and 100 GiB."""
    return envelope("sysinfo", at, name, cluster, sockets=2, cores_per_socket=20, threads_per_core=1,
                    cpu_model="Test CPU", memory=100 * GIB,
                    cards=[{"index": i, "uuid": f"GPU-{name}-{i}", "model": f"Card {card_gib}",
                            "memory": card_gib * GIB} for i in range(cards)])


def task(hours, cores=1, start=0, user="alice", job=100, gib=1, cards=(), card_pct=90, card_gib=20, cmd="solver",
         batch=False):
    """A job of one process, which begins so many hours in."""
    def at(seconds, name):
        age = seconds - start * HOUR
        process = {"cmd": cmd, "pid": job + 1000, "cpu_avg": 100 * cores, "cpu_time": round(cores * age),
                   "virtual_memory": gib * GIB, "resident_memory": gib * GIB,
                   "gpus": [{"index": i, "uuid": f"GPU-{name}-{i}", "gpu_util": card_pct, "gpu_memory": card_gib * GIB}
                            for i in cards]}
        return 0 <= age <= hours * HOUR and {"job": job, "user": user, "epoch": 0 if batch else 7,
                                             "processes": [process]}

    return at


def samples(name, hours, *tasks, start=0, cluster="hpc.example"):
    """All that a host sends in those hours, idle or not."""
    return "".join(envelope("sample", seconds, name, cluster, system={},
                            jobs=[job for one in tasks if (job := one(seconds, name))])
                   for seconds in range(round(start * HOUR), round((start + hours) * HOUR) + 1, STEP))


def site_rules(account, text):
    write(account, ".config/jobsight/rules.d/site.rules", text)


def set_clock(account, hours):
    """From now on, the account's programs find that it is so many hours after the start."""
    (account.home / "clock.new").write_text(str(math.ceil(START.timestamp() + hours * HOUR - time.time())))
    account.environment.update(account.pretend(clock=(account.home / "clock.new").rename(account.home / "clock")))


def hog(account, start=0, user="alice", job=100, name="g1", cluster="hpc.example"):
    """Two hours of a GPU host, with an hour of work that `cpuhog` finds. The clock is set to their end."""
    load(account, host(name, 4, cluster=cluster),
         samples(name, 2, task(1, 8, start, user, job), start=start, cluster=cluster))
    set_clock(account, start + 2)
