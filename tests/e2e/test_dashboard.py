"""Sets up a site, on which Playwright walks the stories of web/tests in Chromium."""

import json
import os
import shutil
import subprocess
from contextlib import closing

from harness import ROOT
from logs import accounting, envelope, load, local
from made_up_site import HOUR, host, samples, set_clock, task
from receivers import MailServer
from scenes import play_in_run

MARKUP = "<script>window.wasRun=1</script><img src=x onerror=window.wasRun=1>"
NOW = 48  # hours


def with_cards(name, *tasks):
    cards = {"gpus": [{"index": i, "uuid": f"GPU-{name}-{i}", "ce_util": 30 * i, "memory": 1000} for i in range(4)]}
    return "".join(envelope("sample", at, name, system=cards, jobs=[job for one in tasks if (job := one(at, name))])
                   for at in range(0, NOW * HOUR + 1, 600))


def make_site(account):
    def row(job, start, end, **more):
        return {"JobID": job, "Submit": local((start - 1) * HOUR), "Start": local(start * HOUR), "NodeList": "c1",
                "End": local(end * HOUR), "Timelimit": f"{end - start + 1:02}:00:00", **more}

    arrays = [task(1, 4, 20, job=job, gib=6, batch=True) for job in (110, 111)]
    load(account, *(host(f"c{i}") for i in (1, 2, 3)), host("gpu-a", 4),
         samples("c1", NOW, task(6, 1, 30, gib=2, batch=True), task(3, 4, 38, job=101, gib=7, batch=True), *arrays,
                 task(2, 4, 42, "bob", 102, cmd="bobs-secret", batch=True)),
         samples("c2", 30), samples("c2", 12, start=36),
         samples("c3", NOW, task(99, 4, 40, job=103, gib=6, batch=True), task(3, 0, 1, "cy", 9, cmd="x <defunct>")),
         with_cards("gpu-a", task(3, 8, 40, "bob", 7), task(8, 2, 36, job=8, cards=[1], cmd="train")),
         accounting(row(100, 30, 36, AllocTRES="cpu=32,mem=64G,node=1"), row(101, 38, 41, JobName=MARKUP),
                    row(102, 42, 44, User="bob"), row("110_1", 20, 21, JobIDRaw=111),
                    row("110_2", 20, 21, JobIDRaw=110)))


def test_the_stories(me, other, serve):
    me.configure("[site]\ncluster = hpc.example")
    play_in_run(me, "sort /dev/null | cat", env={"SLURM_JOB_ID": "500"})
    recorded = me.ask("job", 500)
    make_site(me)
    set_clock(me, NOW)
    with closing(MailServer()) as post:
        server = serve(f"[site]\ncluster = hpc.example\n[alerts]\ninterval = 0\n[server]\ntrusted-proxies = 127.0.0.1\n"
                       f"proxy-header = X-User\n[mail]\nsmtp = {post.address}\ndomain = uni.example\n")
        me.jobsight("alerts", "run")
        tokens = {user: server.token(user, role) for user,
                  role in (("alice", "user"), ("carol", "staff"), ("dan", "staff"))}
        site = {"url": server.url, "tokens": tokens, "node": server.token("n", "node"), "markup": MARKUP,
                "recordedAt": recorded["start"], "chromium": shutil.which("chromium"),
                "output": str(other.home / "results"),
                "laterSample": samples("c3", 0, task(99, 4, 40, job=103, gib=60, batch=True), start=NOW + 1 / 6)}
        done = subprocess.run(["node_modules/.bin/playwright", "test", *os.environ.get("STORIES", "").split()],
                              cwd=ROOT / "web",
                              env={**os.environ, "HOME": str(other.home), "FORCE_COLOR": "0", "SITE": json.dumps(site)},
                              capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert [(row["user"], row["rules"], row["digest"]) for row in me.ask("subscribe")] == [
            ("carol", "cpuhog", "day")]
