"""What a job is without a queue, with the real launchers, by events and by samples alone."""

import json
import socket
import urllib.request

import pytest

from harness import PROCESS_SAMPLE, wait_until
from terminal import Terminal


@pytest.fixture(params=["events", "samples"])
def agent(request, watched):
    watched.root.configure(f"[processes]\nevents = {'yes' if request.param == 'events' else 'no'}\n")
    return watched.agent()


def jobs_by_name(watched, agent, names):
    """Waits until processes with these names are running, and gives the job and pid of each."""
    wait_until(lambda: set(names) <= {row["COMMAND"] for row in watched.root.records(PROCESS_SAMPLE)})
    agent.await_samples()
    rows = {row["COMMAND"]: row for row in watched.root.records(PROCESS_SAMPLE)}
    return {name: rows[name]["JOB"] for name in names}, {name: rows[name]["PID"] for name in names}


def test_each_command_in_a_tmux_pane_is_a_job(watched, agent):
    def tmux(*words):
        watched.run("tmux", "-S", "socket", "-f", "/dev/null", *words, env={"SHELL": "/bin/bash"})

    shell = "exec bash --norc --noprofile"
    tmux("new-session", "-d", shell)
    tmux("send-keys", "workload name first shell 'workload name child pulse 0'", "Enter")
    tmux("split-window", shell)
    tmux("send-keys", "workload name left pulse 0 | workload name right pulse 0", "Enter")
    tmux("new-window", "exec workload name direct pulse 0")
    jobs, pids = jobs_by_name(watched, agent, ["first", "child", "left", "right", "direct"])
    agent.stop()
    assert jobs == {"first": pids["first"], "child": pids["first"], "left": pids["left"], "right": pids["left"],
                    "direct": pids["direct"]}


def test_a_job_under_nohup_outlives_its_terminal(watched, agent):
    shell = Terminal(watched.guest, "bash", "--norc", "--noprofile", "-i", entry=watched.entry)
    shell.type("nohup sh -c 'workload name before await go; workload name after pulse 0; true' &\n")
    jobs, _ = jobs_by_name(watched, agent, ["before"])
    shell.type("exit\n")
    shell.close()
    watched.release()
    later, _ = jobs_by_name(watched, agent, ["after"])
    agent.stop()
    assert later["after"] == jobs["before"] != shell.process.pid
    assert {"before", "after"} < {command["name"] for command in watched.job(jobs["before"])["commands"]}


def test_commands_too_short_to_be_read_are_jobs_too(watched):
    agent = watched.agent("1h")
    shell = Terminal(watched.guest, "bash", "--norc", "--noprofile", "-i", entry=watched.entry)
    shell.type("workload sleep 1.5\n/bin/true | cat; workload name slow sleep 0.6\n/bin/false\nexit 0\n")
    shell.close()
    agent.stop()
    runs = {run["cmd"]: run for run in watched.runs()}
    assert runs["true"]["job"] == runs["cat"]["job"] == runs["true"]["pid"]
    assert (runs["slow"]["job"], runs["false"]["job"]) == (runs["slow"]["pid"], runs["false"]["pid"])
    assert [job["cmd"] for job in watched.root.ask("jobs", "-u", "-")] == ["workload", "slow"]
    assert watched.job(runs["false"]["job"])["exit_status"] == 1


def test_each_kernel_of_a_jupyter_server_is_a_job(watched, agent):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    startup = watched.home / "startup.py"
    startup.write_text("import os, subprocess\n"
                       "subprocess.Popen(['workload', 'name', f'of{os.getpid()}', 'pulse', '0'])\n")
    server = watched.start("jupyter-server", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0",
                           "--ServerApp.token=secret", env={"PYTHONSTARTUP": str(startup)})
    assert any("is running at" in line for line in server.stderr)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(2):
        request = urllib.request.Request(f"http://127.0.0.1:{port}/api/kernels", b"{}",
                                         {"Authorization": "token secret"})
        assert "id" in json.load(opener.open(request, timeout=60))

    def children():
        return {row["COMMAND"] for row in watched.root.records(PROCESS_SAMPLE) if row["COMMAND"].startswith("of")}

    wait_until(lambda: len(children()) == 2)
    jobs, _ = jobs_by_name(watched, agent, [*children(), "jupyter-server"])
    agent.stop()
    assert jobs == {**{name: int(name[2:]) for name in children()}, "jupyter-server": server.pid}


def test_a_shell_keeps_its_job_through_exec(watched, agent):
    shell = Terminal(watched.guest, "sh", "-c", "bash --norc --noprofile -i; true", entry=watched.entry)
    jobs, pids = jobs_by_name(watched, agent, ["bash"])
    shell.type("exec workload name after pulse 0\n")
    later, _ = jobs_by_name(watched, agent, ["after"])
    agent.stop()
    assert jobs["bash"] == later["after"] == pids["bash"]
