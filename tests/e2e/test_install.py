"""What `make install` puts in place works from there, also after it is moved."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import PLAIN_BUILD, ROOT, wait_until
from scenes import build

UNITS = "agent", "ship", "slurm", "server"


@pytest.fixture(scope="module")
def prefix(lasting_account):
    home = lasting_account(is_node=True).home
    home.chmod(0o755)
    subprocess.run(["cmake", "--install", PLAIN_BUILD, "--prefix", "/opt/sight"], check=True, capture_output=True,
                   env={"PATH": "/usr/bin:/bin", "DESTDIR": str(home / "staged")})
    return (home / "staged/opt/sight").rename(home / "moved")


def with_modules(account, prefix, script, **options):
    start = f". /usr/share/lmod/lmod/init/bash; module use {prefix}/share/jobsight/modulefiles; "
    return account.run("bash", "-ec", start + script, env={"PATH": "/usr/bin:/bin"}, **options)


def test_the_modules_give_the_command_line_and_the_hooks(me, prefix):
    with_modules(me, prefix, "module load jobsight; jobsight run --hook -- python3 -c 'import pytest'; "
                 "sonalyze version")
    assert "pytest" in me.jobsight("software", "--by", "package").stdout
    path = with_modules(me, prefix, "module load jobsight-hooks; echo $PATH; test -f $LD_PRELOAD").stdout.strip()
    assert me.ask("inspect", build(me, "app", env={"PATH": path}))[0]["stamp"] == "jobsight"


def test_every_verb_has_a_page_with_its_options_that_formats_cleanly(me, prefix):
    verbs = set(re.findall(r"^  (\w+) ", me.jobsight("help").stdout, re.MULTILINE)) - {"help", "version"}
    pages = sorted(prefix.glob("share/man/man?/*"))
    assert {page.stem for page in pages} == {"jobsight", "sonalyze", "jobsight-agent", "jobsight-server",
                                             *(f"jobsight-{verb}" for verb in verbs)}
    done = me.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", *pages)
    assert done.stderr == "" and "--min-runtime T" in done.stdout and "wasted-cpu-hours" in done.stdout
    assert verbs < set(re.findall(r"^\.B \\&(\w+)$", (prefix / "share/man/man1/jobsight.1").read_text(), re.MULTILINE))
    assert done.stdout.count("\nSIGNALS\n") == done.stdout.count("\nFILES\n") == 2


COMPLETED = {"doc": "doctor", "jobs --min-run": "--min-runtime", "jobs --que": "--query", "token cr": "token create",
             "jobs --fmt job,cputi": "job,cputime", "jobs --sort -wasted-c": "-wasted-cpu-hours",
             "usage --fmt cpu-e": "cpu.eff", "import bashr": "import bashrc"}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(me, prefix, shell):
    (me.home / "bashrc").write_text(f". {prefix}/share/bash-completion/completions/jobsight\nPS1='ready '")
    (me.home / ".zshrc").write_text(f"fpath+={prefix}/share/zsh/site-functions\nautoload -U compinit\n"
                                    "compinit -u -D\nPS1='ready '")

    def tmux(*words):
        return me.run("tmux", "-S", "socket", *words).stdout

    tmux("new-session", "-d", "bash --rcfile bashrc" if shell == "bash" else "zsh -d")
    try:
        wait_until(lambda: "ready" in tmux("capture-pane", "-p"))
        for typed, offered in COMPLETED.items():
            tmux("send-keys", "C-u", f"jobsight {typed}", "Tab")
            wait_until(lambda: re.search(offered, tmux("capture-pane", "-p")))
    finally:
        tmux("kill-server")


def test_the_commented_settings_are_the_defaults(me):
    defaults = [(row["section"], row["key"], row["value"]) for row in me.ask("settings")]
    text, count = re.subn(r"^#(\w)", r"\1", (ROOT / "packaging/jobsight.conf").read_text(), flags=re.MULTILINE)
    me.configure(text)
    found = me.ask("settings")
    assert [(row["section"], row["key"], row["value"]) for row in found] == defaults and count > 15


@pytest.mark.parametrize("name", UNITS)
def test_systemd_takes_each_unit_and_finds_it_confined(me, prefix, name):
    unit = me.home / f"jobsight-{name}.service"
    text = (prefix / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(re.sub(r"^ExecStart=\S*(/s?bin/)", rf"ExecStart={prefix}\1", text, flags=re.MULTILINE))
    assert unit.name not in me.run("systemd-analyze", "verify", "--man=no", unit).stderr
    me.run("systemd-analyze", "security", "--offline=yes", f"--threshold={55 if name == 'agent' else 20}", unit)


def test_the_agents_capabilities_are_enough_and_its_helpers_keep_none(watched, prefix):
    """As its unit starts it: as a user who is not root, here the guest."""
    names = re.search(r"^AmbientCapabilities=(.*)", (prefix / "lib/systemd/system/jobsight-agent.service").read_text(),
                      re.MULTILINE)[1].lower().replace("cap_", "+").replace(" ", ",")
    guest = watched.guest
    guest.configure("[agent]\nmetrics-command = echo uid $(id -u); "
                    "sed -n 's/^CapPrm:/capabilities/p' /proc/self/status")
    agent = ["setpriv", f"--reuid={guest.uid}", f"--regid={guest.uid}", "--clear-groups", f"--inh-caps=-all,{names}",
             f"--ambient-caps=-all,{names}", prefix / "sbin/jobsight-agent", "--cgroup", watched.cgroup]
    as_root = {"user": None, "group": None, "extra_groups": None}
    if "yes  Starts" not in guest.run("jobsight-agent", "--check", "--cgroup", watched.cgroup, **as_root).stdout:
        pytest.skip("needs the privilege to hear process events")
    seen = guest.run(*agent, "--check", **as_root).stdout
    assert all(f"yes  {topic}" in seen for topic in ("Their details", "Starts", "Ends", "Private files")), seen
    process = guest.start(*agent, "--interval", "100ms", **as_root)
    metrics = wait_until(lambda: {row["name"]: row["value"] for row in guest.ask("metrics")}
                         if Path(guest.store, "inbox").exists() else None)
    process.terminate()
    assert metrics == {"uid": 65534, "capabilities": 0} and process.wait(timeout=60) == 0
