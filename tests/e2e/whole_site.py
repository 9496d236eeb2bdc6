"""What a site has before jobsight comes: a host with Slurm on version 2 cgroups and mail, and one with no queue."""

import shutil
import textwrap

from debian_root import APT, DebianRoot
from harness import ROOT, wait_until
from virtual_machine import make_bootable, make_image

HOSTS = "127.0.0.1 localhost\n10.9.0.1 fox1 sight.example\n10.9.0.2 lab1\n"
SCHEDULER = "slurmctld slurmd slurmdbd slurm-wlm-mysql-plugin slurm-client munge mariadb-server exim4-daemon-light"

SLURM_CONF = """
    ClusterName=fox
    SlurmctldHost=fox1
    SlurmUser=slurm
    StateSaveLocation=/var/lib/slurm/slurmctld
    SlurmdSpoolDir=/var/lib/slurm/slurmd
    SlurmctldPidFile=/run/slurmctld.pid
    SlurmdParameters=config_overrides
    MailProg=/bin/true
    MessageTimeout=60
    ReturnToService=2
    ProctrackType=proctrack/cgroup
    TaskPlugin=task/cgroup
    SelectType=select/cons_tres
    SelectTypeParameters=CR_CPU_Memory
    DefMemPerCPU=200
    JobAcctGatherType=jobacct_gather/cgroup
    AccountingStorageType=accounting_storage/slurmdbd
    NodeName=fox1 CPUs=8 RealMemory=1800
    PartitionName=main Nodes=fox1 Default=YES MaxTime=2-0
"""
SLURMDBD_CONF = """
    DbdHost=fox1
    SlurmUser=slurm
    StorageType=accounting_storage/mysql
    StorageUser=slurm
    StoragePass=slurm
"""


def make_images(work):
    """Returns them and the key to log in with. They have jobsight's packages in ~/dist, and all that those need."""
    root = DebianRoot(work / "root").bootstrap()
    make_bootable(root, work / "key")
    shutil.copytree(ROOT / "dist", root.directory / "root/dist")
    (root.directory / "etc/hosts").write_text(HOSTS)
    root.run(f"for name in bob sue adam; do useradd -m -s /bin/bash $name; done; {APT} sudo; "
             f"{APT} $(apt-get -s install /root/dist/*.deb | awk '/^Inst/ && !/jobsight/ {{print $2}}')")
    (root.directory / "etc/sudoers.d/admin").write_text("adam ALL=NOPASSWD: ALL\n")
    make_image(root, work / "plain.img")
    root.run(f"{APT} {SCHEDULER}; systemctl disable slurmctld slurmd slurmdbd")
    make_image(root, work / "scheduler.img")
    return work / "plain.img", work / "scheduler.img", work / "key"


def start_slurm(host):
    host.write("/etc/slurm/slurm.conf", textwrap.dedent(SLURM_CONF))
    host.write("/etc/slurm/slurmdbd.conf", textwrap.dedent(SLURMDBD_CONF), "600", "slurm:slurm")
    host.write("/etc/slurm/cgroup.conf", "ConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n")
    host.run("mysql", input="GRANT ALL ON slurm_acct_db.* TO slurm@localhost IDENTIFIED BY 'slurm'")
    host.run("systemctl enable --now slurmdbd")
    wait_until(lambda: "done" in host.run("sacctmgr -i add cluster fox; echo done", status=None), 300)
    host.run("sacctmgr -i add account physics,biology; sacctmgr -i add user ann account=physics; "
             "sacctmgr -i add user bob account=biology; systemctl enable --now slurmctld slurmd")
    wait_until(lambda: "idle" in host.run("sinfo", status=None), 300)


def start_mail(host):
    """Mail for USER@uni.example goes to /var/mail/USER."""
    host.run("sed -i \"s/^dc_other_hostnames=.*/dc_other_hostnames='uni.example'/\" /etc/exim4/update-exim4.conf.conf; "
             "update-exim4.conf; systemctl restart exim4")
