"""A made-up /proc and /sys, for what this machine does not have."""

import shutil

from harness import PROCESS_SAMPLE


class CopiedNode:
    def __init__(self, account):
        self.account = account
        self.root = account.home / "root"
        cpuinfo = "".join(f"processor\t: {i}\nmodel name\t: Test CPU\nphysical id\t: {i // 2}\ncpu cores\t: 1\n\n"
                          for i in range(4))
        self.write({
            "proc/sys/kernel/hostname": "c1.example\n",
            "proc/sys/kernel/random/boot_id": "boot-1\n",
            "proc/uptime": "1000.00 1.00\n",
            "proc/stat": "cpu  1 1 1 1\n" + "".join(f"cpu{i} 100 10 20 5000 300 1 2 0 7 0\n" for i in range(4)),
            "proc/cpuinfo": cpuinfo,
            "proc/meminfo": "MemTotal: 8388608 kB\nMemFree: 1 kB\nMemAvailable: 6291456 kB\n",
            "proc/loadavg": "1.50 0.25 0.10 2/300 999\n",
            "etc/passwd": "root:x:0:0::/:\nalice:x:1000:1000::/:\nbob:x:1001:1001::/:\n",
        })

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            # An agent may be reading.
            (self.root / "draft").write_text(text)
            (self.root / "draft").rename(self.root / name)

    def process(self, pid, name, parent=1, group=None, uid=1000, tty=0, arguments=(), cgroup="0::/", flags=0,
                ticks=0, child_ticks=0, born=None):
        self.write({
            f"proc/{pid}/stat": f"{pid} ({name}) S {parent} {group or pid} 1 {tty} -1 {flags} 0 0 0 0 {ticks} 0 "
                                f"{child_ticks} 0 20 0 1 0 {born or pid} 0 0\n",
            f"proc/{pid}/status": f"Name:\t{name}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\nVmHWM:\t3072 kB\n"
                                  "RssAnon:\t2048 kB\nRssFile:\t1024 kB\nRssShmem:\t0 kB\n"
                                  "VmData:\t4000 kB\nVmStk:\t96 kB\n",
            f"proc/{pid}/cmdline": "".join(word + "\0" for word in (name, *arguments)),
            f"proc/{pid}/cgroup": cgroup + "\n",
        })

    def end(self, pid):
        shutil.rmtree(self.root / "proc" / str(pid))

    def sample(self, *options):
        """The job of each pid."""
        self.account.run("jobsight-agent", "--sysroot", self.root, "--once", *options)
        return {row["PID"]: row["JOB"] for row in self.account.records(PROCESS_SAMPLE)}
