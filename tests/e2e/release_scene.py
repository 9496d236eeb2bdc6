"""A made-up site with every kind of record and a row in each table. It runs in namespaces of its own."""

import re
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import logs
from copied_node import CopiedNode
from gpu_node import GpuNode, card
from harness import BUILD, ROOT, Account, Agent, wait_until
from made_up_site import DAY, HOUR, host, samples, set_clock, task
from networks import Network, talker
from pretended_slurm import PretendedSlurm
from receivers import MailServer, text_of
from scenes import build
from served import Server
from test_made_up_devices import at, counters, rapl

PLACE = Path("/srv")
SITE = "[site]\ncluster = hpc.example\n"
SERVED = f"{SITE}[alerts]\ninterval = 0\n"
# In hours after logs.START. The conformance tests' logs end on the first of these days.
TODAY = 81 * 24
NOW = TODAY + 30
USER, UID = "alice", 1000


def mount(*words):
    subprocess.run(["mount", *words], check=True)


def name_host(name):
    Path("/proc/sys/kernel/hostname").write_text(name)


def hide_this_machine():
    """Real programs then find made-up files."""
    for directory in map(Path, (PLACE, "/sys", "/tmp", "/dev/shm")):
        assert directory not in (*ROOT.parents, *BUILD.parents), f"the source and build must not be in {directory}"
        mount("-t", "tmpfs", "-o", "size=1g", "none", directory)
    made_up = CopiedNode(account("machine"))
    made_up.write({"proc/sys/kernel/osrelease": "6.1.0\n", "proc/diskstats": "", "etc/group": "root:x:0:\n",
                   "proc/sys/kernel/random/boot_id": "00000000-0000-4000-8000-000000000001\n"})
    for path in made_up.root.rglob("*"):
        if path.is_file() and path.name not in ("hostname", "uptime"):
            mount("--bind", path, "/" / path.relative_to(made_up.root))
    name_host("head")


def install_programs():
    (PLACE / "apps/linker").mkdir(parents=True)
    for program in ("jobsight", "jobsight-agent", "jobsight-server", "jobsight-ld", "tests/workload",
                    "tests/dump-store", "tests/libpretend.so", "tests/libstand-in-nvml.so"):
        shutil.copy(BUILD / program, PLACE / "apps")
    (PLACE / "apps/linker/ld").symlink_to("../jobsight-ld")


def account(name, uid=None, hours=TODAY):
    (PLACE / name).mkdir()
    made = Account(PLACE / "apps", PLACE / name, uid)
    made.environment["LOGNAME"] = USER
    set_clock(made, hours)
    return made


def cable(root):
    """The node at its other end."""
    peer = Network(root, "peer", 2)
    for words in (f"link add cable type veth peer name cable netns {peer.holder.pid}", "link set lo up",
                  "address add 10.77.0.1/24 dev cable", "link set cable up"):
        subprocess.run(["ip", *words.split()], check=True)
    peer.ip("address", "add", f"{peer.address}/24", "dev", "cable")
    peer.ip("link", "set", "cable", "up")
    return peer


def batch_job(number, **more):
    return {"JobID": number, "Submit": logs.local(TODAY * HOUR - 60), "Start": logs.local(TODAY * HOUR),
            "End": logs.local((TODAY + 1) * HOUR), "TotalCPU": "01:00:00", "NodeList": "g1", **more}


def import_history(site):
    start = TODAY * HOUR
    array = (batch_job(f"70_{task}", JobIDRaw=71 + task, State="COMPLETED" if task else "FAILED", MaxRSS="1G",
                       TotalCPU="01:00:00" if task < 7 else "00:01:00") for task in range(8))
    logs.load(site, logs.steady(5, job=50, user="carol"), logs.steady(5, first=start, job=51, user="gone"),
              logs.accounting(batch_job(51, User="gone", NodeList="n1"), batch_job(60, State="REQUEUED"), *array,
                              batch_job(60, Submit=logs.local(start + HOUR), Start=logs.local(start + HOUR),
                                        End=logs.local(start + 2 * HOUR))),
              logs.task(start, 900) + logs.task(start, 900, duration=12.5))
    site.jobsight("import", shutil.copytree(ROOT / "tests/conformance/data/made/site", site.home / "sonar"))
    logs.load(site, host("g1", 4, at=start - 600), samples("g1", 2, task(1, 8, TODAY), start=TODAY))
    site.jobsight("projects", "import", logs.write(
        site, "projects", "project,leader,discipline,hours,start,end,publications\n"
                          "proj,carol,Physics,1000,2025-01-01,2025-12-31,3\n"))
    PretendedSlurm(site).nodes(("g1", "normal", "mixed", "8/32/0/40", 1))


def shift_epochs(text, seconds):
    return re.sub(r'(_(?:time|epoch)":"?)(\d{10})', lambda found: f"{found[1]}{int(found[2]) + seconds}", text)


def import_xalt(site):
    """Its records are moved to the day of the rest."""
    for path in (ROOT / "tests/data/xalt/records").iterdir():
        logs.write(site, "xalt/" + path.name.replace("2026_12_25", "2025_05_21"),
                   shift_epochs(path.read_text(), -583 * DAY))
    site.jobsight("import", "xalt", shutil.copy(ROOT / "tests/data/xalt/xalt_rmapT.json", site.home))


def set_node(node, step):
    """A batch job, and a job whose child is there at the first two steps and an orphan from then on."""
    job = f"/system.slice/slurmstepd.scope/job_{node.job}/"
    cgroup = "sys/fs/cgroup" + job
    at(node, 1000 + 60 * step, 3000 * step)
    counters(node, step)
    rapl(node, 6000 * step, 2000 * step)
    node.write({"proc/self/mountinfo": (node.root / "proc/self/mountinfo").read_text() +
                "43 1 0:52 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
                cgroup + "cpu.stat": f"usage_usec {60000000 * step}\n", cgroup + "cpu.max": "200000 100000\n",
                cgroup + "memory.stat": "anon 2097152\nfile 1048576\nshmem 0\n", cgroup + "memory.peak": "4194304\n",
                cgroup + "memory.max": "1073741824\n", cgroup + "memory.events": "oom_kill 0\n"})
    node.process(300, "solver", cgroup=f"0::{job}step_0", ticks=6000 * step, born=99000)
    node.process(41, "cc", parent=40 if step < 3 else 1, ticks=1000 * step, born=99500)
    if step < 3:
        node.process(40, "make", ticks=100, born=99000)
    elif step == 3:
        node.end(40)
    set_clock(node.account, TODAY + 2 + step / 60)


def record_made_up_node(name, job):
    node = CopiedNode(account(name))
    node.job = job
    node.write({"proc/sys/kernel/hostname": name})
    node.account.configure(SITE)
    for step in (1, 2, 3):
        set_node(node, step)
        node.sample()
    return node


def work(user, peer, *around):
    """A job that is built with a stamp, and uses a card, a file and the network."""
    server = Account(user.programs, PLACE, None).start(*peer.wrapper, *talker("serve", peer.address, 7001, 1000000))
    assert server.stdout.readline() == "ready\n"
    program = logs.write(user, "talker.py", talker("send", "", 0, 0)[2])
    build(user, "app", env={"PATH": f"{user.programs}/linker:/usr/bin"})
    job = user.start(*around, "sh", "-c", f"""./app; python3 {program} send {peer.address} 7001 1 1000000 0.15 &
        workload open dev/nvidia16 open app.c touch opened burn 1 sleep 4 & echo $! > pid; wait; exit 3""",
                     env={"LOADEDMODULES": "solver/2.0"})
    wait_until((user.home / "opened").exists)
    user.gpus.show(card("bursts", int((user.home / "pid").read_text())))
    assert job.wait() == 3 and server.wait() == 0


def user_with_card(name):
    user = account(name, UID, TODAY + 2)
    user.gpus = GpuNode(user)
    user.gpus.show(card("bursts"))
    return user


def record_with_agent(peer):
    name_host("gpu-2")
    user = user_with_card("gpu-2")
    user.gpus.configure(f"{SITE}[agent]\nmetrics-command = echo fan 1200\n[files]\nrecord = yes\n"
                        "[arguments]\nrecord = yes\n[environment]\nrecord = yes\nkeep = LANG\n")
    agent = Agent(user, "500ms")
    work(user, peer)
    time.sleep(1)
    agent.stop()
    return user


def record_on_laptop(name, peer):
    name_host(name)
    user = user_with_card(name)
    work(user, peer, "jobsight", "run", "--interval", "500ms", "--")
    return user


def fill_tables(site, server, tokens):
    """Alerts and all that goes with them. One message waits, since its command fails."""
    with closing(MailServer()) as post:
        server.reload(f"{SERVED}command = false\n[mail]\nsmtp = {post.address}\nfrom = jobsight@hpc.example\n")
        server.call("/api/v1/address/set?arg=alice@elsewhere.example", tokens["user"], b"")
        code = re.search(r"\n    (\S+)", text_of(post.take()[0]))[1]
        server.call(f"/api/v1/address/confirm?arg={code}", tokens["user"], b"")
    site.jobsight("subscribe", "all", "--to", "command")
    site.jobsight("alerts", "run")
    site.jobsight("alerts", "ack", 1)
    site.jobsight("forget", "gone")


def leave_work_undone(site, server, tokens):
    """As in any store that is served: arrivals, stale days and something in the inbox."""
    build_record = next((site.home / "xalt").glob("link.*")).read_text()
    server.call("/add", tokens["node"], "".join(logs.sample((NOW - 1) * HOUR + 300 * i, job=52) for i in range(3)))
    server.settle()
    moved = server.counter("moved_blocks_total")
    server.call("/api/v1/xalt", tokens["node"], shift_epochs(build_record, DAY).replace('"demo"', '"hpc.example"'))
    wait_until(lambda: server.counter("moved_blocks_total") > moved)
    server.stop()
    logs.write(site, "sacct.out", logs.accounting(batch_job(53)))
    site.jobsight("slurm")


def make_site():
    """Its account and the secrets that its store knows; a node and a laptop that have not sent it anything yet."""
    site = account("site")
    site.configure(SITE)
    import_history(site)
    import_xalt(site)
    peer = cable(site)
    nodes = record_with_agent(peer), record_made_up_node("c2", 7).account
    desktop, laptop = record_on_laptop("desktop", peer), record_on_laptop("laptop", peer)
    name_host("head")
    set_clock(site, TODAY + 3)
    server = Server(site, SERVED)
    tokens = {"node": server.token("nodes", "node", "hpc.example"), "user": server.token(USER, "user"),
              "staff": server.token("carol", "staff"), "password": "dave:made-up"}
    site.jobsight("token", "import", "--role", "staff", logs.write(site, "passwords", tokens["password"]))
    for node in nodes:
        server.client(node, tokens["node"], "ship")
    server.client(desktop, tokens["user"], "ship", "--cluster", "desktop")
    server.settle()
    fill_tables(site, server, tokens)
    set_clock(site, NOW)
    server.reload(f"{SERVED}[retention]\nthin-after = 30d\n")
    server.settle()
    site.jobsight("compact")
    leave_work_undone(site, server, tokens)
    return site, tokens, record_made_up_node("c1", 8), laptop
