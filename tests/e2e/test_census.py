"""Real programs of each kind show in the census, with no code of ours in them."""

import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx

from harness import SETUP, Agent
from scenes import build, build_library, census, finish, play_for_agent, play_in_run, write
from watched_node import WatchedNode

PYTHON_WAIT = """
import os, sys, time
open(sys.argv[1] + ".ready", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
"""

SCRIPT = """
./dynamic; ./dynamic; ./fortran; ./static; ./plus
./killed || true
./quits
./becomes
env -i ./bare
./late
cp dynamic removed; ./removed; rm removed
LOADEDMODULES=gcc/12:fftx/1.2 OMP_NUM_THREADS=7 ./loaded loaded &
APPTAINER_CONTAINER=/images/tools.sif ./imaged imaged &
bwrap --bind / / ./boxed boxed &
./pipeline.sh &
/usr/bin/python3 -I isolated.py isolated &
venv/bin/python inside.py inside &
Rscript fit.R &
workload threads 0.3 touch threads.ready await go &
wait
"""
WAITING = "loaded", "imaged", "boxed", "pipeline", "isolated", "inside", "fit", "threads"


def prepare(user):
    for name in ("dynamic", "bare", "loaded", "imaged", "boxed", "become"):
        build(user, name, before=f'const char name[] = "{name}";')
    build(user, "static", "-static")
    write(user, "plus.cpp", "#include <iostream>\nint main() { std::cout << 1; }\n")
    user.run("g++", "-o", "plus", "plus.cpp")
    build(user, "killed", main="raise(SIGKILL)")
    build(user, "quits", main="_exit(0)")
    build(user, "becomes", main='execl("./become", "become", NULL)')
    build_library(user, "libplugin.so", "plug")
    build(user, "late", main='if (!dlopen("./libplugin.so", RTLD_NOW)) return 1')
    write(user, "fortran.f90", "program p\nprint *, 1\nend\n")
    user.run("gfortran", "-o", "fortran", "fortran.f90")
    write(user, "pipeline.sh", "#!/bin/sh\nworkload touch pipeline.ready await go\ntrue\n")
    write(user, "isolated.py", "import zmq" + PYTHON_WAIT)
    user.run("/usr/bin/python3", "-m", "venv", "--without-pip", "venv")
    site, = (user.home / "venv").glob("lib/*/site-packages")
    build_library(user, f"{site}/meshkit/_core.so", "mesh")
    write(user, f"{site}/meshkit/__init__.py", "import ctypes\nctypes.CDLL(__path__[0] + '/_core.so')\n")
    write(user, f"{site}/Mesh_Kit-3.1.dist-info/METADATA", "Name: Mesh-Kit\nVersion: 3.1\n")
    write(user, f"{site}/Mesh_Kit-3.1.dist-info/RECORD", "meshkit/__init__.py,,\nmeshkit/_core.so,,\n")
    write(user, "inside.py", "import meshkit" + PYTHON_WAIT)
    write(user, "fit.R", "library(MASS)\nfile.create('fit.ready')\nwhile (!file.exists('go')) Sys.sleep(0.01)\n")


@pytest.fixture(scope="module", params=["run", "agent"])
def scene(request, lasting_account):
    user = reader = lasting_account(is_guest=True)
    prepare(user)
    if request.param == "run":
        play_in_run(user, SCRIPT, *WAITING)
    else:
        reader = lasting_account()
        node = WatchedNode(reader, user)
        try:
            play_for_agent(node, SCRIPT, *WAITING)
        finally:
            node.close()
    runs = reader.ask("runs", "-u", "-", "--fmt", "all,software")
    return SimpleNamespace(user=user, reader=reader, programs=census(reader), runs=runs)


def run_of(scene, name):
    return next(run for run in scene.runs if name in (os.path.basename(run[key] or "") for key in ("exe", "script")))


@pytest.mark.parametrize("name, runs", [
    ("dynamic", 2), ("fortran", 1), ("static", 1), ("pipeline.sh", 1), ("killed", 1), ("quits", 1), ("becomes", 1),
    ("become", 1), ("bare", 1), ("boxed", 1), ("removed", 1), ("python3.11", 2)])
def test_each_run_is_counted_once(scene, name, runs):
    name = os.path.basename(os.path.realpath("/usr/bin/python3")) if name.startswith("python") else name
    row = scene.programs[name]
    assert (row["runs"], row["jobs"], row["users"], row["binaries"]) == (runs, 1, 1, 1)


@pytest.mark.parametrize("name, language", [("dynamic", "C"), ("static", "C"), ("fortran", "Fortran"), ("plus", "C++")])
def test_a_binary_tells_its_build_id_compiler_and_language(scene, name, language):
    run = run_of(scene, name)
    build_id, = re.findall(r"Build ID: (\w+)", scene.user.run("readelf", "-n", name).stdout)
    version = scene.user.run("gcc", "-dumpfullversion").stdout.strip()
    assert (run["build-id"], run["language"], run["compiler"].split()[1]) == (build_id, language, version)


def test_libraries_count_also_when_they_are_loaded_late(scene):
    assert run_of(scene, "static")["libraries"] == ""
    assert "libgfortran" in run_of(scene, "fortran")["libraries"]
    assert list(census(scene.reader, "program", "--uses", "libplugin")) == ["late"]


@pytest.mark.parametrize("script, language, package", [
    ("isolated.py", "Python", r"pyzmq/\d"), ("inside.py", "Python", "Mesh-Kit/3.1"), ("fit.R", "R", r"MASS/\d")])
def test_an_interpreter_shows_its_script_and_compiled_packages(scene, script, language, package):
    run = run_of(scene, script)
    assert (run["script"], run["language"]) == (str(scene.user.home / script), language)
    assert re.search(package, run["packages"])


def test_modules_threads_and_containers(scene):
    assert (run_of(scene, "loaded")["modules"], run_of(scene, "loaded")["threads"]) == ("fftx/1.2,gcc/12", 7)
    assert run_of(scene, "dynamic")["modules"] == ""
    # The box has our own root, which may be a subvolume or a directory.
    root = [words[3] for words in map(str.split, Path("/proc/self/mountinfo").open()) if words[4] == "/"][-1]
    containers = ["/images/tools.sif", "bwrap" if root == "/" else f"bwrap:{root}"]
    assert [run_of(scene, name)["container"] for name in ("imaged", "boxed")] == containers
    assert set(census(scene.reader, "container")) == set(containers)


def test_origins(scene):
    own = census(scene.reader, "origin", "--uses", "dynamic,pipeline.sh")
    assert (list(own), list(census(scene.reader, "origin", "--uses", "bwrap", "--command", "bwrap"))) == (
        ["own"], ["system"])


def test_the_programs_add_up_to_the_job(scene):
    job, = scene.reader.ask("jobs", "-u", "-")
    report = scene.reader.ask("job", job["job"])
    assert sum(row["cpu_hours"] for row in scene.programs.values()) * 3600 == approx(report["cpu_seconds"], abs=0.1)
    assert sum(row["share"] for row in scene.programs.values()) == approx(100, abs=0.2)
    assert scene.programs["workload"]["cpu_hours"] * 3600 >= 0.55
    assert {"dynamic", "fortran", "pipeline.sh"} <= set(report["software"]["programs"])


def test_core_hours_are_the_runs_durations(scene):
    assert scene.programs["loaded"]["core_hours"] * 3600 == approx(run_of(scene, "loaded")["duration"], abs=0.1)


def test_alike_runs_share_one_setup(scene):
    assert len({row["SETUP"] for row in scene.reader.records(SETUP) if row["PROGRAM_NAME"] == "dynamic"}) == 1


@pytest.mark.parametrize("by", ["program", "application", "library", "package", "origin", "filesystem"])
def test_summaries_give_what_blocks_give(scene, by):
    from_blocks = census(scene.reader, by, "--no-summaries")
    scene.reader.jobsight("compact")
    assert from_blocks and census(scene.reader, by) == from_blocks


def test_nothing_of_ours_is_in_a_users_process(me):
    seen = me.jobsight("run", "--", "sh", "-c", "cat /proc/self/maps; env").stdout
    assert "libc.so" in seen and "libjobsight" not in seen and "LD_PRELOAD" not in seen and "JOBSIGHT_NOTES" not in seen


def test_the_agent_reads_only_what_the_user_may(watched, me):
    build(me, "secret")
    me.run("install", "-m711", "secret", watched.home)
    build(watched.guest, "open")
    play_for_agent(watched, "./secret; ./open")
    runs = {run["cmd"]: run for run in watched.runs("--fmt", "cmd,build-id")}
    assert runs["open"]["build-id"] and runs["secret"]["build-id"] is None
    assert census(me)["secret"]["runs"] == 1


def test_a_scripts_forks_are_of_its_file_though_the_agent_hears_late(watched, me):
    write(watched.guest, "pipeline.sh", "#!/bin/sh\n(workload touch pipeline.ready await go; true)\ntrue\n")
    agent = watched.agent()
    script = watched.start("bash", "-c", "until [ -e start ]; do sleep 0.01; done; ./pipeline.sh; true")
    agent.await_samples()
    agent.process.send_signal(signal.SIGSTOP)
    (watched.home / "start").touch()
    watched.await_file("pipeline.ready")
    agent.process.send_signal(signal.SIGCONT)
    finish(script, watched.guest, me, ["pipeline"])
    agent.stop()
    assert list(census(me, "origin", "--uses", "pipeline.sh")) == ["own"]


def test_a_program_that_is_rebuilt_is_another_binary(guest):
    for number in range(2):
        build(guest, "solver", before=f"int number = {number};")
        play_in_run(guest, "./solver")
    assert (census(guest)["solver"]["runs"], census(guest)["solver"]["binaries"]) == (2, 2)


def test_an_agent_without_privilege_counts_what_it_meets(guest):
    build_library(guest, "libplugin.so", "plug")
    build(guest, "late", main='if (!dlopen("./libplugin.so", RTLD_NOW)) return 1')
    agent = Agent(guest)
    finish(guest.start("./late", "late"), guest, guest, ["late"])
    agent.await_samples()
    agent.stop()
    assert census(guest, "program", "--uses", "plugin")["late"]["runs"] == 1


def test_a_restart_of_the_agent_counts_nothing_twice(watched, me):
    build(watched.guest, "solver")
    agent = watched.agent()
    process = watched.start("./solver", "solver")
    watched.await_file("solver.ready")
    for _ in range(2):
        agent.await_samples(5)
        agent.stop()
        agent = watched.agent()
    watched.release()
    process.wait()
    agent.await_samples()
    agent.stop()
    run, = watched.runs()
    row = census(me)["solver"]
    assert (row["runs"], row["core_hours"] * 3600) == (1, approx(run["duration"], abs=0.1))
