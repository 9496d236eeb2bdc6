"""The opt-in hooks tell of packages and execs, and change nothing in their hosts."""

import os
import re
import shutil
import socket
import struct
import time
from contextlib import closing

import pytest

from harness import Agent
from scenes import build, census, play_for_agent, play_in_run, write

PYTHON = "/usr/bin/python3"


def preload(account):
    return {"LD_PRELOAD": str(account.programs / "libjobsight-hook.so")}


def versions(account):
    return {name: row["version"] for name, row in census(account, "package").items()}


def make_venv(user):
    user.run(PYTHON, "-m", "venv", "--without-pip", "venv")
    site, = (user.home / "venv").glob("lib/*/site-packages")
    for path in ("plotkit/__init__.py", "plotkit/axes.py", "tiny.py", "idle/__init__.py"):
        write(user, f"{site}/{path}", "")
    write(user, f"{site}/plotkit-0.9.dist-info/METADATA", "Name: plotkit\nVersion: 0.9\n")
    write(user, f"{site}/tiny_lib-2.egg-info/PKG-INFO", "Name: tiny-lib\nVersion: 2\n")
    write(user, f"{site}/tiny_lib-2.egg-info/top_level.txt", "tiny\n")


@pytest.mark.parametrize("options, end", [("", ""), ("-I", ""), ("-B", "os._exit(0)"), ("", "os.kill(os.getpid(), 9)")])
def test_python_tells_of_pure_packages(me, options, end):
    make_venv(me)
    play_in_run(me, f"venv/bin/python {options} -c 'import os, json, plotkit.axes, tiny; {end}' || true",
                options=["--hook"])
    assert versions(me) == {"plotkit": "0.9", "tiny-lib": "2"}


@pytest.mark.parametrize("prefix", ["cache", "cache/"])
def test_python_may_keep_its_cache_elsewhere(me, prefix):
    make_venv(me)
    play_in_run(me, "venv/bin/python -c 'import json, plotkit.axes, tiny'", options=["--hook"],
                env={"PYTHONPYCACHEPREFIX": f"{me.home}/{prefix}"})
    assert versions(me) == {"plotkit": "0.9", "tiny-lib": "2"}


def test_the_agent_hears_hooks_too(watched, me):
    make_venv(watched.guest)
    play_for_agent(watched, "venv/bin/python -c 'import plotkit'; :", env=preload(me))
    assert versions(me) == {"plotkit": "0.9"}


def test_python_is_as_it_was(me):
    script = ("import sys, os, signal, json; print(sorted(sys.modules), sys.path, sys.meta_path[1:], sys.flags,"
              "sorted(os.listdir('/proc/self/fd')), list(map(signal.getsignal, signal.valid_signals())))")
    for options in ([], ["-X", "dev"], ["-S"]):
        plain = me.run(PYTHON, *options, "-c", script)
        hooked = me.run(PYTHON, *options, "-c", script, env=preload(me))
        assert (hooked.stdout, hooked.stderr) == (plain.stdout, plain.stderr)


def r_profile(account):
    return {"R_PROFILE_USER": str(write(account, "profile", f'source("{account.programs}/hooks/jobsight.R")\n'))}


def test_r_tells_of_pure_packages_also_in_its_last_statement(me):
    write(me, "fit.R", "library(codetools)\n{ loadNamespace('MASS'); quit() }\n")
    play_in_run(me, "Rscript fit.R", options=["--hook"], env=r_profile(me))
    told = me.run("Rscript", "-e", "cat(packageDescription('codetools')$Version, packageDescription('MASS')$Version)")
    assert versions(me) == dict(zip(("codetools", "MASS"), told.stdout.split()))


def test_r_is_as_it_was(me):
    script = ("library(codetools); exists('.Random.seed'); ls(all.names = TRUE); search(); warnings();"
              "sort(loadedNamespaces()); set.seed(1); library(MASS); runif(1); stop('mine')")
    plain = me.run("Rscript", "-e", script, status=1)
    hooked = me.run("Rscript", "-e", script, status=1, env=r_profile(me))
    assert (hooked.stdout, hooked.stderr) == (plain.stdout, plain.stderr)


def test_r_goes_on_without_the_library(me):
    shutil.copytree(me.programs / "hooks", me.home / "hooks")
    done = me.run("Rscript", "-e", "source('hooks/jobsight.R'); cat(1)")
    assert (done.stdout, done.stderr) == ("1", "")


@pytest.mark.skipif(not shutil.which("julia"), reason="needs Julia")
def test_julia_tells_of_packages(me):
    write(me, "Tides/Project.toml",
          'name = "Tides"\nuuid = "7b1f6079-737a-58dc-b8bc-7a2ca5c1b5ef"\nversion = "0.4.1"\n')
    write(me, "Tides/src/Tides.jl", "module Tides end\n")
    write(me, "depot/config/startup.jl", f'include("{me.programs}/hooks/jobsight.jl")\n')
    me.environment["JULIA_DEPOT_PATH"] = f"{me.home}/depot:"
    julia = f"{shutil.which('julia')} --project=Tides -e 'using Dates, Tides; print(1)' 2>&1"
    me.run("sh", "-c", julia)
    assert play_in_run(me, julia, options=["--hook"]) == "1"
    assert [(name, row["version"]) for name, row in census(me, "package").items() if row["kind"] == "julia"] == [
        ("Tides", "0.4.1")]


@pytest.mark.skipif(not shutil.which("mkoctfile"), reason="needs Octave, which stands in for MATLAB")
def test_the_hook_for_matlab_works_in_octave(me):
    shutil.copytree(me.programs / "hooks", me.home / "hooks")
    shutil.copy(me.programs / "libjobsight-hook.so", me.home)
    me.run("mkoctfile", "--mex", "jobsight_send.c", "-ldl", cwd=me.home / "hooks")
    play_in_run(me, "octave-cli -p hooks --eval jobsight_hook", options=["--hook"])
    assert census(me, "package")["octave"]["kind"] == "matlab"


def test_the_hook_tells_an_agent_without_privilege_of_short_programs(guest):
    build(guest, "brief")
    agent = Agent(guest, interval="1s")
    guest.run("sh", "-c", "for i in $(seq 50); do ./brief; done", env={**preload(guest), "LOADEDMODULES": "gcc/12"})
    agent.await_samples()
    agent.stop()
    assert census(guest, "program", "--uses", "gcc/12")["brief"]["runs"] == 50
    assert census(guest, "library", "--command", "brief")["libc.so.6"]["runs"] == 50


def test_with_events_the_hook_counts_nothing_twice(watched, me):
    play_for_agent(watched, "for i in {1..50}; do /bin/true; done", env=preload(me))
    assert census(me)["true"]["runs"] == 50


STATE = r"""
extern char **environ;
static void tell(void)
{
    char line[256];
    printf("%d %d %d\n", errno, rand(), dup(0));
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (strstr(line, "Threads") || strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "SigCgt"))
            fputs(line, stdout);
    for (char **entry = environ; *entry; entry++)
        if (!strstr(*entry, "LD_PRELOAD"))
            puts(*entry);
}
"""


def listen(account, backlog=8):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"\0{account.home.name}")
    listener.listen(backlog)
    account.environment["JOBSIGHT_NOTES"] = account.home.name
    return closing(listener)


def test_a_program_is_as_it_was_with_no_listener_and_with_a_stuck_one(me):
    build(me, "state", before=f"#include <errno.h>\n#include <stdlib.h>\n#include <string.h>{STATE}", main="tell()")
    with listen(me, backlog=0) as listener:
        plain = me.run("./state").stdout
        stuck = [me.run("./state", env=preload(me)) for _ in range(3)]
        assert b"/state\0" in listener.accept()[0].recv(1 << 16)
    for hooked in (*stuck, me.run("./state", env=preload(me))):
        assert (hooked.stdout, hooked.stderr) == (plain, "")


@pytest.mark.skipif(not shutil.which("musl-gcc"), reason="musl is not installed")
def test_a_program_of_musl_is_as_it_was(me):
    write(me, "greet.c", 'int puts(const char *);\nint main(void) { return puts("hello") < 0; }\n')
    me.run(shutil.which("musl-gcc"), "-o", "greet", "greet.c")
    hooked = me.run("./greet", "one", "two", env=preload(me))
    assert (hooked.stdout, hooked.stderr) == ("hello\n", "")


def test_the_hook_calls_nothing_that_it_must_not(me):
    symbols = me.run("nm", "-D", "--undefined-only", me.programs / "libjobsight-hook.so").stdout
    needed = set(re.findall(r" U (\w+)", symbols))
    assert "syscall" in needed
    assert {name for name in needed if not re.match("str|mem|__(mem|str|stack)", name)} <= {
        "syscall", "mmap", "getenv", "getauxval", "dl_iterate_phdr", "__errno_location"}


LISTEN = """
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("\\0" + sys.argv[1])
listener.listen()
print(flush=True)
print(len(listener.accept()[0].recv(1 << 16)))
"""


def test_another_users_listener_is_told_nothing(guest, me):
    listener = guest.start(PYTHON, "-c", LISTEN, guest.home.name)
    listener.stdout.readline()
    me.run("/bin/true", env={**preload(me), "JOBSIGHT_NOTES": guest.home.name})
    assert listener.communicate()[0] == "0\n"


SEND = """
import os, socket, struct, sys, time
address, parent, count = "\\0" + sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for number in range(count):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as sender:
        sender.connect(address)
        now = int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1e6)
        sender.send(struct.pack("iiq", 1, parent, now) + sys.argv[4].encode() + b"\\0")
"""


def test_a_note_annotates_only_its_sender(watched, me):
    build(watched.guest, "solver")
    agent = watched.agent()
    other = watched.start("./solver", "solver", uid=watched.guest.uid)
    watched.await_file("solver.ready")
    watched.run(PYTHON, "-c", SEND, "jobsight-notes", other.pid, 1, "kr\tclaimed\t1\t/lib", uid=watched.guest.uid + 1,
                then=lambda: os.chdir("/"))
    watched.release()
    agent.await_samples()
    agent.stop()
    row, = me.ask("software", "-u", "-", "--uses", "claimed", "--per", "user")
    assert row["name"].startswith("python") and row["user"] == f"_user_{watched.guest.uid + 1}"


def test_notes_are_limited_for_each_user_and_bad_ones_are_refused(watched, me):
    make_venv(watched.guest)
    agent = watched.agent()
    began = time.monotonic()
    # Each of these counts thirty times.
    watched.run(PYTHON, "-c", SEND, "jobsight-notes", 1, 2000, "k" * 120000, uid=watched.guest.uid + 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as sender:
        sender.connect("\0jobsight-notes")
        sender.send(struct.pack("i", 1))
    watched.start("venv/bin/python", "-c", "import plotkit", env=preload(me)).wait()
    agent.await_samples()
    allowed = (5000 + 1000 * (time.monotonic() - began)) / 30
    agent.stop()
    assert versions(me) == {"plotkit": "0.9"}
    assert 2001 - allowed <= me.ask("agents", "--fmt", "refused")[-1]["refused"] < 2000
