"""`jobsight run` must change nothing for the command."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROCESS_SAMPLE, wait_until
from terminal import Terminal, interactive_shell


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_input_and_output_pass_through(me):
    data = bytes(range(256)) * 4000
    done = me.jobsight("run", "--", "sh", "-c", "cat; echo own >&2", input=data, encoding=None)
    assert done.stdout == data
    assert done.stderr.startswith(b"own\n")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -signal.SIGTERM),
                                            ("kill -KILL $$", -signal.SIGKILL)])
def test_it_ends_as_the_command_did(me, script, status):
    me.jobsight("run", "sh", "-c", script, status=status)
    job = me.ask("job")
    assert (job["exit_status"], job["signal"]) == ((status, None) if status >= 0 else (None, -status))


def test_a_command_that_cannot_start(me):
    assert "No such file" in me.jobsight("run", "--", "no-such-program", status=127).stderr
    assert "Permission denied" in me.jobsight("run", "--", "/dev/null", status=126).stderr
    assert me.ask("jobs") == []


def test_the_command_inherits_what_it_would_have(me):
    def unusual_caller():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.close(0)

    with open(me.home / "extra", "w") as extra:
        for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"], ["env"]):
            direct, recorded = (me.run(*prefix, *command, preexec_fn=unusual_caller, pass_fds=[extra.fileno()]).stdout
                                for prefix in ([], ["jobsight", "run", "--"]))
            assert recorded == direct


def test_a_pipe_closes_when_the_command_closes_it(me):
    run = me.start("jobsight", "run", "--", "sh", "-c", "exec >&-; workload await go")
    assert run.stdout.read() == ""
    (me.home / "go").touch()
    assert run.wait(timeout=60) == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to jobsight", "to the group"])
def test_a_signal_arrives_once(me, send):
    # Real-time signals queue, so a second copy could not hide behind the first.
    run = me.start("jobsight", "run", "--", "workload", "count", int(signal.SIGRTMIN))
    assert run.stdout.readline() == "ready\n"
    send(run.pid, signal.SIGRTMIN)
    assert run.stdout.readline() == f"got {int(signal.SIGRTMIN)}\n"
    samples = len(me.records(PROCESS_SAMPLE))
    wait_until(lambda: len(me.records(PROCESS_SAMPLE)) > samples + 2)
    os.kill(run.pid, signal.SIGUSR2)
    assert run.communicate(timeout=60)[0] == ""
    assert run.returncode == 0


def test_the_command_has_the_terminal(me):
    terminal = Terminal(me, "jobsight", "run", "--", "sh", "-c", "read word </dev/tty; [ -t 1 ] && echo got-$word")
    terminal.type("hello\n")
    terminal.read_until("got-hello")
    terminal.read_until("by jobsight run")
    assert terminal.close() == 0


@pytest.mark.parametrize("wrapper", ["", "timeout 100 "], ids=["plain", "with a process group of its own"])
def test_control_c_ends_the_command_and_still_reports(me, wrapper):
    shell = interactive_shell(me)
    shell.type(f"jobsight run -- {wrapper}workload count 10\n")
    shell.read_until("ready")
    shell.type("\x03")
    assert "by jobsight run" in shell.read_until("prompt> ")
    shell.type("exit\n")
    assert shell.close() == 130


def test_control_z_and_fg(me):
    shell = interactive_shell(me)
    shell.type("jobsight run -- sh -c 'echo st\"\"arted; read word; echo got-$word'\n")
    shell.read_until("started")
    shell.type("\x1a")
    assert re.search(r"Stopped +jobsight run", shell.read_until("prompt> "))
    shell.type("fg\n")
    shell.read_until("got-$word'")
    shell.type("again\n")
    shell.read_until("got-again")
    shell.read_until("prompt> ")
    shell.type("exit\n")
    assert shell.close() == 0


def test_a_store_that_cannot_be_written(me):
    done = me.jobsight("run", "--store", "/dev/null/store", "--", "sh", "-c", "echo out; exit 3", status=3)
    assert done.stdout == "out\n"
    assert "not saved" in done.stderr and "failed with status 3" in done.stderr


def test_settings_that_cannot_be_read(me):
    (me.home / "settings").write_text("[store]\npth = x\n")
    done = me.jobsight("run", "--", "echo", "out", env={"JOBSIGHT_SETTINGS": str(me.home / "settings")})
    assert done.stdout == "out\n"
    assert "did you mean 'path'" in done.stderr


def test_a_store_that_hangs(me):
    run = me.start("jobsight", "run", "--", "sh", "-c", "exit 3", env=me.fault("hang", 1))
    stderr = run.communicate(timeout=60)[1]
    assert run.returncode == 3
    assert "does not answer" in stderr and "failed with status 3" in stderr
    (me.home / "struck").unlink()
    wait_until(lambda: me.records(PROCESS_SAMPLE) and all(path.suffix == ".blocks" for path in me.inbox_files()))


def test_the_command_survives_the_recorder(me):
    run = me.start("jobsight", "run", "--", "sh", "-c", "echo $$; read word; echo $word; exit 5", stdin=subprocess.PIPE)
    command = int(run.stdout.readline())
    wait_until(lambda: me.records(PROCESS_SAMPLE))
    os.kill(parent_of(command), signal.SIGKILL)
    assert "recorder was killed" in run.stderr.readline()
    assert run.communicate("alive\n", timeout=60)[0] == "alive\n"
    assert run.returncode == 5
    assert me.ask("job")["job"] == command
