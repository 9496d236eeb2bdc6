"""jobsight-ld with real compilers and linkers, and `jobsight inspect`."""

import os
import socket

import pytest

from harness import ROOT
from scenes import build, build_library, census, play_for_agent, play_in_run, write

CALLS = {"before": "int fftx_run(void), fftx_plan(void);", "main": "fftx_run(); fftx_plan()"}


def wrapped(account, **more):
    return {"PATH": f"{account.programs}/linker:{account.environment['PATH']}", **more}


def inspect(account, path):
    return account.ask("inspect", path)[0]


def names(paths):
    return {os.path.basename(path) for path in paths}


def test_a_link_is_recorded_and_stamped(me):
    me.configure("[software]\nfunction-libraries = libfftx*")
    shared = build_library(me, "lib/libfftx.so", "fftx_run", "fftx_plan", "fftx_free")
    archive = build_library(me, "lib/libmesh.a", "mesh")
    build(me, "usefft", "-Llib", "-lfftx", "-lmesh", f"-Wl,-rpath,{shared.parent}", **CALLS,
          env=wrapped(me, LOADEDMODULES="gcc/12:fftx/1.2"))
    found = inspect(me, "usefft")
    assert (found["stamp"], found["host"], found["directory"]) == ("jobsight", socket.gethostname(), str(me.home))
    assert (found["modules"], found["functions"]) == (["fftx/1.2", "gcc/12"], ["fftx_plan", "fftx_run"])
    assert str(shared) in found["shared_libraries"] and str(archive) in found["static_libraries"]
    record, = me.ask("builds")
    assert (record["path"], record["compiler"], record["user"]) == (str(me.home / "usefft"), "gcc", found["user"])

    play_in_run(me, "./usefft")
    assert set(census(me, "function")) == {"fftx_plan", "fftx_run"}
    assert census(me, "library")["libmesh.a"]["path"] == str(archive)


@pytest.mark.parametrize("options", [[], ["-static"], ["-fuse-ld=gold"], ["-Wl,--gc-sections", "-s"], ["-flto"],
                                     ["-Wl,--build-id=none"]])
def test_the_stamp_survives_strip_and_needs_no_store(me, options):
    build(me, "solver", *options, env=wrapped(me, LOADEDMODULES="gcc/12"))
    me.run("strip", "solver")
    me.run("./solver")
    me.environment["JOBSIGHT_STORE"] = str(me.home / "none")
    assert (inspect(me, "solver")["stamp"], inspect(me, "solver")["modules"]) == ("jobsight", ["gcc/12"])
    assert me.run("readelf", "-a", "solver").stderr == ""


def test_a_static_link_has_its_archives_and_functions(me):
    me.configure("[software]\nfunction-libraries = libfftx*")
    build_library(me, "libfftx.so", "fftx_run", "fftx_plan")
    build_library(me, "libfftx.a", "fftx_run", "fftx_plan", "fftx_free")
    build(me, "usefft", "-static", "-L.", "-lfftx", **CALLS, env=wrapped(me))
    found = inspect(me, "usefft")
    assert {"libfftx.a", "libc.a"} <= names(found["static_libraries"]) and found["shared_libraries"] == []
    assert found["functions"] == ["fftx_plan", "fftx_run"]


@pytest.mark.parametrize("options", [[], ["-static"]])
def test_a_library_that_is_a_linker_script(me, options):
    me.configure("[software]\nfunction-libraries = libm.*, libm-*")
    build(me, "wave", *options, "-lm", before="double cos(double);",
          main="if (cos(argc) > 2) return 1", env=wrapped(me))
    assert inspect(me, "wave")["functions"] == ["cos"]


@pytest.mark.parametrize("script", [
    "INPUT(libfftx.so.3)", "GROUP ( {home}/lib/libfftx.so.3 )", "/* No INPUT(libmesh.a) */\nINPUT(-l:libfftx.so.3)",
    'OUTPUT_FORMAT(elf64-little)\nINPUT(AS_NEEDED("libfftx.so.3"), -lm)', "GROUP( libinner.so )"])
def test_the_forms_of_a_linker_script(me, script):
    me.configure("[software]\nfunction-libraries = libfftx*")
    real = build_library(me, "lib/libfftx.so.3", "fftx_run", "fftx_plan")
    build_library(me, "lib/libmesh.a", "mesh")
    own_format = me.run("ld", "--print-output-format").stdout.strip()
    write(me, "lib/libfftx.so", script.format(home=me.home).replace("elf64-little", own_format) + "\n")
    write(me, "lib/libinner.so", "INPUT(libfftx.so.3)\n")
    build(me, "usefft", "-Llib", "-lfftx", **CALLS, env=wrapped(me))
    found = inspect(me, "usefft")
    assert [path for path in found["shared_libraries"] if path.startswith(str(me.home))] == [str(real)]
    assert found["functions"] == ["fftx_plan", "fftx_run"] and "libmesh.a" not in names(found["static_libraries"])


def test_a_linker_script_in_a_sysroot_names_the_files_there(me):
    real = build_library(me, "root/lib64/libmesh.so.1", "mesh")
    write(me, "root/usr/lib/libmesh.so", "/* As conda's C library has it. */\nGROUP ( /lib64/libmesh.so.1 )\n")
    me.run("ld", "-shared", "-o", "user.so", f"--sysroot={me.home}/root/usr/..", "-Lroot/usr/lib", "-lmesh",
           env=wrapped(me))
    assert inspect(me, "user.so")["shared_libraries"] == [str(real)]


def test_the_version_is_that_of_the_compiler_that_linked(me):
    build(me, "mixed", before='__asm__(".ident \\"clang version 1.2.3\\"");', env=wrapped(me))
    assert inspect(me, "mixed")["compiler"] == "gcc " + me.run("gcc", "-dumpfullversion").stdout.strip()


def test_equal_binaries_each_have_their_own_builder(watched, me):
    script = "mkdir $0; cd $0; echo 'int main() {}' > a.c; gcc a.c; ./a.out; :"
    watched.home.chmod(0o777)
    agent = watched.agent()
    for uid in (watched.guest.uid, watched.guest.uid + 1):
        watched.run("sh", "-c", script, uid, uid=uid, env=wrapped(me))
    agent.await_samples()
    agent.stop()
    assert {name: row["users"] for name, row in census(me, "origin", "--command", "a.out").items()} == {"own": 2}


def test_the_agent_records_the_links_of_system_accounts(watched, me):
    watched.home.chmod(0o777)
    agent = watched.agent()
    watched.run("sh", "-c", "echo 'int main() {}' | gcc -xc -; :", uid=877, env=wrapped(me))
    agent.await_samples()
    agent.stop()
    assert [row["path"] for row in me.ask("builds")] == [str(watched.home / "a.out")]


def test_response_files(me):
    build_library(me, "my libs/libfftx.a", "fftx_run", "fftx_plan")
    write(me, "inner", "-lfftx\r\n")
    write(me, "outer", "'-Lmy libs'\n@inner -o my\\ program\n")
    build(me, "unused", "-Wl,@outer", **CALLS, env=wrapped(me))
    assert str(me.home / "my libs/libfftx.a") in inspect(me, "my program")["static_libraries"]


@pytest.mark.parametrize("compiler, source, text, recorded", [
    ("mpicc", "a.c", "int main(void) { return 0; }", "mpicc(gcc)"), ("gfortran", "a.f90", "end\n", "gfortran"),
    ("c++", "a.cpp", "int main() {}", "g++"), ("./mpi_build.sh", "a.c", "int main() {}", "gcc")])
def test_the_compiler_and_its_wrapper_are_named(me, compiler, source, text, recorded):
    write(me, "mpi_build.sh", '#!/bin/sh\ncc "$@"\ntrue\n')
    me.run(compiler, write(me, source, text), env=wrapped(me))
    assert [row["compiler"] for row in me.ask("builds")] == [recorded]


def test_builds_stay_reproducible(me, guest):
    source = "int main(void) { return 0; }"
    for account in (me, guest):
        account.run("gcc", "-o", "solver", write(account, "solver.c", source).name, "-lm", env=wrapped(account))
    assert (me.home / "solver").read_bytes() == (guest.home / "solver").read_bytes()
    assert inspect(me, "solver")["stamp"] == "jobsight"


def test_the_real_linker_is_called_once_as_it_would_have_been(me):
    write(me, "spy/ld", '#!/bin/sh\necho "$@" >> calls\nexec /usr/bin/ld "$@"\n')
    build_library(me, "libmesh.a", "mesh")
    words = "-shared", "-o", "libmesh.so", "libmesh.a.o"
    me.run("ld", *words, env={"PATH": f"{me.programs}/linker:{me.home}/spy:/usr/bin"})
    assert (me.home / "calls").read_text() == " ".join(words) + "\n"
    assert inspect(me, "libmesh.so")["stamp"] == "jobsight"


@pytest.mark.parametrize("command", [["ld", "--version"], ["ld"], ["ld", "--nonsense"], ["gcc", "broken.o"],
                                     ["ld", "-r", "-o", "part.o", "broken.o"]])
def test_messages_and_status_pass_through(me, command):
    me.run("gcc", "-c", write(me, "broken.c", "int missing(void);\nint main(void) { return missing(); }"))
    plain = me.run(*command, status=None)
    ours = me.run(*command, status=None, env=wrapped(me))
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    # The linker is told its whole path, by which it finds its own files.
    assert ours.stderr.replace("/usr/bin/ld", "ld") == plain.stderr.replace("/usr/bin/ld", "ld")
    assert me.ask("builds") == []


def test_a_link_succeeds_whatever_is_wrong_with_recording(me):
    me.configure("[nonsense\n")
    write(me, "a.c", "int main(void) { return 0; }")
    done = me.run("gcc", "a.c", env=wrapped(me, JOBSIGHT_STORE="/dev/null/store"))
    assert (done.stdout, done.stderr) == ("", "")
    me.run("./a.out")


def test_the_agent_records_a_link_under_the_senders_user(watched, me):
    write(watched.guest, "a.c", "int main(void) { return 0; }")
    play_for_agent(watched, "gcc a.c; :", env=wrapped(me, USER="root", LOGNAME="root"))
    assert [row["user"] for row in me.ask("builds", "-u", "-")] == [f"_user_{watched.guest.uid}"]
    assert not watched.guest.store.exists()


def test_xalts_stamp_is_read(me):
    note = bytes.fromhex((ROOT / "tests/data/xalt/watermark-note.hex").read_text())
    (me.home / "note").write_bytes(note)
    me.run("objcopy", "--add-section", ".note.xalt.info=note", build(me, "usefft"))
    found = inspect(me, "usefft")
    assert (found["stamp"], len(found["xalt"])) == ("xalt", 14)
    assert found["xalt"]["Build_UUID"] == "01a2acca-3f7d-7fcd-b212-d9a491ab35d6"
    assert "Build_UUID" in me.jobsight("inspect", "usefft").stdout


def test_inspect_says_what_a_file_lacks(me):
    assert "has no stamp" in me.jobsight("inspect", build(me, "plain")).stderr
    assert "no ELF program" in me.jobsight("inspect", "plain.c", status=1).stderr
    assert "No such file" in me.jobsight("inspect", "missing", status=1).stderr
