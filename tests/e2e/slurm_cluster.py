"""
A Slurm cluster of a head and two nodes, in namespaces of its own. Its network is a private loopback, and each node
has its own processes and host name, so a program on one node sees nothing of the other or of this machine.
"""

import os
import re
import signal
import subprocess
import textwrap
from pathlib import Path

from harness import Account, wait_until
from watched_node import make_cgroup, remove_cgroup

USER = "tester"
NODES = ("n1", "n2")
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

# Both nodes run on this machine's cores, so tasks are left unbound for the kernel to spread.
SLURM_CONF = """
    ClusterName=small
    SlurmctldHost=head
    SlurmUser=root
    AuthInfo=socket={home}/munge.socket
    StateSaveLocation={home}/state
    SlurmctldPidFile={home}/slurmctld.pid
    SlurmdPidFile={home}/%n.pid
    SlurmdSpoolDir={home}/spool-%n
    SlurmdParameters=config_overrides
    MailProg=/bin/true
    ProctrackType=proctrack/cgroup
    TaskPlugin=task/none
    SelectType=select/cons_tres
    SelectTypeParameters=CR_CPU_Memory
    DefMemPerCPU=200
    SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
    KillWait=5
    JobAcctGatherType=jobacct_gather/linux
    JobAcctGatherFrequency=task=1
    AccountingStorageType=accounting_storage/slurmdbd
    AccountingStorageHost=head
    AccountingStoragePass={home}/munge.socket
    NodeName=n[1-2] Port=7001-7002 CPUs=4 RealMemory=4000
    PartitionName=main Nodes=n[1-2] Default=YES MaxTime=2-0
    PartitionName=debug Nodes=n1 MaxTime=30
"""

SLURMDBD_CONF = """
    DbdHost=head
    SlurmUser=root
    AuthInfo=socket={home}/munge.socket
    PidFile={home}/slurmdbd.pid
    StorageType=accounting_storage/mysql
    StorageHost=127.0.0.1
"""

# A namespace's first process: it reaps orphans, and all else ends with it.
FIRST_PROCESS = 'touch "$0"; while :; do sleep 1000 & wait; done'


class Host:
    def __init__(self, cluster, name, outer=None):
        self.name = name
        ready = cluster.home / f"{name}.ready"
        own = ["--mount", "--uts", "--pid"] + ([] if outer else ["--net", "--ipc"])
        self.keeper = cluster.spawn(name, *(outer.entry() if outer else ()), "unshare", *own, "--kill-child",
                                    "--mount-proc", "sh", "-c", f"hostname {name}; {FIRST_PROCESS}", ready)
        wait_until(ready.exists)
        self.first = self.keeper.pid
        for _ in range(2 if outer else 1):
            self.first = int(Path(f"/proc/{self.first}/task/{self.first}/children").read_text())

    def entry(self):
        return ["nsenter", f"--target={self.first}", "--mount", "--uts", "--pid", "--net", "--ipc"]


class ClusterAccount(Account):
    """The cluster's user, whose home all hosts share. Commands run on the head unless a host is named."""

    def __init__(self, cluster, home):
        super().__init__(cluster.programs, home, cluster.uid)
        self.cluster = cluster
        self.environment.update(SLURM_CONF=str(cluster.home / "slurm.conf"), USER=USER, TMPDIR=str(home),
                                OMPI_MCA_oob_tcp_if_include="lo", OMPI_MCA_btl_tcp_if_include="lo",
                                OMPI_MCA_btl="self,tcp", OMPI_MCA_hwloc_base_binding_policy="none")

    def start(self, *command, host="head", **options):
        identity = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        return super().start(*self.cluster.hosts[host].entry(), *identity, "env", "-C", self.home, *command,
                             **{**options, "user": None, "group": None, "extra_groups": None})

    def submit(self, *options, script):
        return int(self.run("sbatch", "--parsable", *options, "--wrap", script).stdout)

    def accounting(self, job, *fields):
        """The job's own rows in sacct, without its steps."""
        lines = self.run("sacct", "-nPD", "-j", job, "-o", ",".join(("JobID", *fields))).stdout.splitlines()
        return [line.split("|")[1:] for line in lines if "." not in line.split("|")[0]]

    def await_end(self, job):
        """Returns once the accounting has all of it."""
        def has_ended():
            rows = self.run("sacct", "-nP", "-j", job, "-o", "State,JobName").stdout
            # A job is named "allocation" until the controller has told the database of its start.
            return rows and not re.search(r"^(PENDING|RUNNING|SUSPENDED|REQUEUED)|\|allocation$", rows, re.MULTILINE)
        wait_until(lambda: not self.run("squeue", "-h", "-j", job, status=None).stdout and has_ended(), 180)
        return job

    def cpu_seconds(self, job):
        """By sacct."""
        total = 0
        for (text,) in self.accounting(job, "TotalCPU"):
            total += sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
        return total

    def output(self, job):
        return (self.home / f"slurm-{job}.out").read_text()


class SlurmCluster:
    def __init__(self, programs, home, uid):
        self.programs = programs
        self.home = home
        self.uid = uid
        self.hosts = {}
        self.daemons = []
        self.accounts = []
        self.cgroup = None
        self.environment = {"PATH": SYSTEM_PATH, "SLURM_CONF": str(home / "slurm.conf")}

    def spawn(self, log, *command):
        def enter():
            (self.cgroup / "cgroup.procs").write_text("0")
            # What jobs are told depends on how busy they kept their cores, so they go before other work.
            subprocess.run(["renice", "-15", str(os.getpid())], capture_output=True, check=False)

        with (self.home / f"{log}.log").open("a") as output:
            self.daemons.append(subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL,
                                                 stdout=output, stderr=output, preexec_fn=enter))
        return self.daemons[-1]

    def admin(self, *command, check=True):
        """Runs a command as root on the head."""
        return subprocess.run([*self.hosts["head"].entry(), *map(str, command)], env=self.environment, check=check,
                              capture_output=True, text=True, timeout=120)

    def serve(self, host, *command, until):
        daemon = self.spawn(command[0], *self.hosts[host].entry(), *command)
        wait_until(lambda: daemon.poll() is not None or until())
        assert daemon.poll() is None, (self.home / f"{command[0]}.log").read_text()

    def write(self, name, text, mode=0o644):
        (self.home / name).write_text(textwrap.dedent(text).format(home=self.home))
        (self.home / name).chmod(mode)

    def prepare_head(self):
        self.hosts["head"] = Host(self, "head")
        self.write("hosts", "127.0.0.1 localhost head\n127.0.0.2 n1\n127.0.0.3 n2\n")
        self.write("passwd", f"root:x:0:0::/root:/bin/sh\n{USER}:x:{self.uid}:{self.uid}::/:/bin/sh\n")
        self.write("group", f"root:x:0:\n{USER}:x:{self.uid}:\n")
        for name in ("hosts", "passwd", "group"):
            self.admin("mount", "--bind", self.home / name, f"/etc/{name}")
        self.admin("ip", "link", "set", "lo", "up")
        # Slurm's name lookups find nothing on a host that has no address but 127.0.0.1.
        self.admin("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        (self.home / "cgroup/freezer").mkdir(parents=True)
        self.admin("mount", "--bind", self.cgroup, self.home / "cgroup/freezer")

    def start(self):
        home = self.home
        home.chmod(0o755)
        self.cgroup = make_cgroup("freezer")
        self.prepare_head()
        self.write("slurm.conf", SLURM_CONF)
        self.write("slurmdbd.conf", SLURMDBD_CONF, 0o600)
        self.write("cgroup.conf", "CgroupPlugin=cgroup/v1\nCgroupMountpoint={home}/cgroup\n")
        self.write("munge.key", os.urandom(32).hex(), 0o600)
        self.serve("head", "munged", "--foreground", "--force", f"--key-file={home}/munge.key",
                   f"--socket={home}/munge.socket", f"--pid-file={home}/munge.pid", f"--seed-file={home}/munge.seed",
                   until=(home / "munge.socket").exists)
        (home / "database").mkdir()
        self.serve("head", "mariadbd", "--no-defaults", "--user=root", f"--datadir={home}/database",
                   f"--socket={home}/database.socket", "--bind-address=127.0.0.1", "--skip-grant-tables",
                   "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
                   until=(home / "database.socket").exists)
        self.serve("head", "slurmdbd", "-D",
                   until=lambda: self.admin("sacctmgr", "-i", "add", "cluster", "small", check=False).returncode == 0)
        self.serve("head", "slurmctld", "-D", until=lambda: "UP" in self.admin("scontrol", "ping", check=False).stdout)
        for name in NODES:
            self.hosts[name] = Host(self, name, self.hosts["head"])
            self.serve(name, "slurmd", "-D", until=lambda: "idle" in self.admin("sinfo", "-hn", name).stdout)

    def account(self):
        """The user, with a new home and store."""
        home = self.home / f"home{len(self.accounts)}"
        home.mkdir()
        self.accounts.append(ClusterAccount(self, home))
        return self.accounts[-1]

    def close(self):
        if "head" in self.hosts:
            os.kill(self.hosts["head"].first, signal.SIGKILL)
        if self.cgroup:
            remove_cgroup(self.cgroup)
        for daemon in self.daemons:
            daemon.wait()
        for account in self.accounts:
            account.close()
