"""Runs the real programs for the end-to-end tests."""

import json
import os
import signal
import subprocess
import textwrap
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JOBSIGHT_BUILD", ROOT / "build"))
# A sanitized program takes six times as long to start, so tests take these where they can.
PLAIN_BUILD = Path(os.environ.get("JOBSIGHT_PLAIN_BUILD", BUILD))
ON_CLICKHOUSE = os.environ.get("JOBSIGHT_BACK_END") == "clickhouse"

NODE_INFO, CARD_INFO, NODE_SAMPLE, CORE_SAMPLE, PROCESS_SAMPLE, CARD_SAMPLE, DISK_SAMPLE = range(1, 8)
RUN, JOB_SAMPLE, FILE, SITE_METRIC, WATCH, CARD_USE, TRAFFIC, FLOW, ADDRESS = range(13, 22)
USE, SETUP, BUILD_RECORD = range(24, 27)


def wait_until(condition, seconds=60):
    """The first true value that a function gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Account:
    """A user with an empty home, in which commands run."""

    def __init__(self, programs, home, uid):
        self.programs = programs
        self.home = home
        self.uid = uid
        self.store = home / "store"
        self.clickhouse = None
        self.started = []
        if uid is not None:
            os.chown(home, uid, uid)
        # Sanitizers write to files, since the recorder has no stderr.
        sanitizers = f"log_path={home}/sanitizer:verify_asan_link_order=0"
        self.environment = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "JOBSIGHT_STORE": str(self.store),
            "JOBSIGHT_SETTINGS": "/dev/null",
            "ASAN_OPTIONS": sanitizers,
            "UBSAN_OPTIONS": sanitizers,
            "TSAN_OPTIONS": f"log_path={home}/sanitizer:suppressions={programs}/races.supp:atexit_sleep_ms=0",
            "G_SLICE": "always-malloc",
        }

    def change_store(self, clickhouse=None):
        """Goes over to a new store, which is in ClickHouse if that is given now or was before."""
        self.clickhouse = clickhouse or self.clickhouse
        self.store = self.clickhouse.new_store() if self.clickhouse else self.home / f"store-{uuid.uuid4()}"
        self.environment["JOBSIGHT_STORE"] = str(self.store)
        if self.clickhouse:
            self.jobsight("compact")

    def leave_sanitizers(self):
        """For a test of many runs, whose paths through the code another test takes too."""
        self.environment["PATH"] = f"{self.programs}/plain:{self.environment['PATH']}"

    def store_directory(self):
        return self.home / ".local/share/jobsight-clickhouse" if self.clickhouse else self.store

    def stored_bytes(self):
        """All that the database holds, whether a query would find it or not."""
        if self.clickhouse:
            return self.clickhouse.dump(self.store).encode()
        return b"".join(path.read_bytes() for path in self.store.glob("jobsight.db*"))

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        reports = [path.read_text() for path in self.home.glob("sanitizer.*")]
        assert not any(reports), "\n".join(reports)

    def start(self, *command, env=None, **options):
        environment = {name: value for name, value in {**self.environment, **(env or {})}.items() if value is not None}
        identity = {} if self.uid is None else {"user": self.uid, "group": self.uid, "extra_groups": []}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                    "start_new_session": True, "cwd": self.home, "encoding": "utf-8"}
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        if words[0] == "jobsight-agent" and self.uid is None and os.getuid() == 0:
            assert {"--cgroup", "--sysroot", "--once", "--help"} & set(words), "it would hear of all processes"
        process = subprocess.Popen(words, env=environment, **{**defaults, **identity, **options})
        self.started.append(process)
        return process

    def run(self, *command, status=0, input=None, **options):
        """Runs a command to its end. A status of None accepts any."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout=120)
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def jobsight(self, *words, **options):
        return self.run("jobsight", *words, **options)

    def ask(self, *words):
        """A query's answer as JSON."""
        return json.loads(self.jobsight(*words, "--json").stdout)

    def records(self, kind=None, store=None):
        """Each distinct record in the store, by time."""
        # Not as the test user, or an agent could sample this process's fork as one of theirs.
        dump = self.run("dump-store", store or self.store, user=None, group=None, extra_groups=None)
        lines = set(dump.stdout.splitlines())
        records = [json.loads(line) for line in sorted(lines)]
        return sorted((record for record in records if kind in (None, record["kind"])), key=lambda r: r["time"])

    def configure(self, text):
        """Sets what the settings file says from now on."""
        (self.home / "settings.new").write_text(textwrap.dedent(text))
        self.environment["JOBSIGHT_SETTINGS"] = str((self.home / "settings.new").rename(self.home / "settings"))

    def pretend(self, **what):
        """The environment in which a program meets an older kernel, a stepped clock or a call that hangs."""
        return {"LD_PRELOAD": str(self.programs / "libpretend.so"),
                **{f"PRETEND_{name.upper()}": str(value) for name, value in what.items()}}

    def inbox_files(self):
        return sorted(path for path in (self.store / "inbox").glob("*") if path.is_file())

    def kernel_account(self, name="account"):
        """What the workload's step "account" wrote."""
        return json.loads((self.home / name).read_text())

    def fault(self, kind, step):
        """The environment that makes a program's step-th change to a file go wrong."""
        (self.home / "struck").unlink(missing_ok=True)
        return {"LD_PRELOAD": str(self.programs / "libfaults.so"), "FAULT_KIND": kind, "FAULT_STEP": str(step),
                "FAULT_MARK": str(self.home / "struck")}

    def was_struck(self):
        return (self.home / "struck").exists()


class Agent:
    """A running agent that watches one test user or, with other options, one cgroup."""

    def __init__(self, account, interval="100ms", options=None, wrapper=(), env=None):
        assert account.uid is not None or {"--cgroup", "--sysroot"} & set(options)
        self.account = account
        # Counted beforehand: the first sample can be in the store before `start` returns.
        earlier = len(account.records(NODE_SAMPLE))
        self.process = account.start(*wrapper, "jobsight-agent", *(options or ("--user", account.uid)),
                                     *(("--interval", interval) if interval else ()), env=env)
        wait_until(lambda: len(account.records(NODE_SAMPLE)) > earlier or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.stderr.read()

    def await_samples(self, count=2):
        """Returns once that many more samples are in the store."""
        now = time.time() * 1000
        wait_until(lambda: sum(sample["time"] > now for sample in self.account.records(NODE_SAMPLE)) >= count)

    def reload(self):
        """What it says on SIGHUP."""
        self.process.send_signal(signal.SIGHUP)
        return self.process.stderr.readline()

    def stop(self, says=""):
        self.process.terminate()
        stdout, stderr = self.process.communicate(timeout=60)
        assert (self.process.returncode, stdout) == (0, "") and (says in stderr if says else stderr == ""), stderr
