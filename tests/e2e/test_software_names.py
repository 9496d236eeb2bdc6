"""From paths to modules, packages, origins and applications."""

import json
import os
from types import SimpleNamespace

import pytest

from scenes import build, build_library, census, play_in_run, write

LMOD = "/usr/share/lmod/lmod"


def add_module(user, tree, name, prefix, more=""):
    write(user, f"modulefiles/{tree}/{name}.lua", f"""
        prepend_path("PATH", "{user.home}/{prefix}/bin")
        prepend_path("LD_LIBRARY_PATH", "{user.home}/{prefix}/lib")
        {more}""")
    user.run("mkdir", "-p", f"{prefix}/bin", f"{prefix}/lib")


@pytest.fixture(scope="module")
def site(lasting_account):
    """A real Lmod tree with a hierarchy, and a job that loads more than it runs."""
    user = lasting_account()
    user.environment["MODULEPATH"] = str(user.home / "modulefiles/Core")
    add_module(user, "Core", "gcc/12", "apps/gcc", f'prepend_path("MODULEPATH", "{user.home}/modulefiles/gcc12")')
    add_module(user, "Core", "fftx/1.2", "apps/fftx/1.2")
    add_module(user, "Core", "fftx/1.1", "apps/fftx/1.1")
    add_module(user, "Core", "viewer/3", "apps/viewer/3")
    build(user, "apps/fftx/1.2/libexec/planner")
    add_module(user, "gcc12", "solver/2.0", "apps/solver")
    build_library(user, "apps/fftx/1.2/lib/libfftx.so", "fftx_run")
    build(user, "apps/solver/bin/solver")
    build(user, "usefft", "-Lapps/fftx/1.2/lib", "-lfftx", before="int fftx_run(void);", main="fftx_run()")
    for layout in ("xalt_rmapT", "jsonReverseMapT"):
        (user.home / f"{layout}.json").write_text(
            user.run(f"{LMOD}/libexec/spider", "-o", layout, user.environment["MODULEPATH"]).stdout)
    play_in_run(user, f". {LMOD}/init/bash; module load gcc/12 solver fftx/1.2 viewer; solver solver;"
                      "./usefft; ./usefft; apps/fftx/1.2/libexec/planner", "solver")
    return user


@pytest.fixture(params=["xalt_rmapT.json", "jsonReverseMapT.json"])
def mapped(site, me, request):
    """Another account, with a copy of the store and the map in one layout."""
    me.run("cp", "-r", site.store, me.store)
    me.jobsight("import", site.home / request.param)
    return me


def test_paths_map_to_modules(mapped):
    assert {name: row["runs"] for name, row in census(mapped, "module").items()} == {
        "solver/2.0(gcc/12)": 1, "fftx/1.2": 3}
    assert list(census(mapped, "origin", "--uses", "solver")) == ["module"]


def test_unused_lists_what_nobody_ran_though_some_loaded_it(mapped):
    assert {row["name"]: row["loaded"] for row in mapped.ask("software", "--unused")} == {"fftx/1.1": 0, "viewer/3": 1}
    assert len(mapped.ask("software", "--unused", "--to", "2025-01-01")) == 5


def test_those_who_only_load_a_module_are_warned_too(mapped):
    assert [len(mapped.ask("software", "--users-of", name)) for name in ("viewer", "gcc/12", "fftx/1.1")] == [1, 1, 0]
    assert (list(census(mapped, "program", "--uses", "gcc/12")), census(mapped, "program", "--uses", "viewer")) == (
        ["solver"], {})


def test_the_map_can_be_named_in_the_settings(site, me):
    me.configure(f"[software]\nreverse-map = {site.home}/xalt_rmapT.json")
    assert set(census(me, "module", "--store", site.store)) == {"solver/2.0(gcc/12)", "fftx/1.2"}


def test_without_a_map_it_says_what_is_missing(site):
    done = site.jobsight("software", "--by", "module")
    assert "gcc/12" in done.stdout and "reverse map" in done.stderr
    assert "spider -o xalt_rmapT" in site.jobsight("software", "--unused", status=1).stderr


def test_conda_spack_and_easybuild_are_known_by_their_metadata(me):
    write(me, "env/conda-meta/samtools-1.21-h50ea8bc_0.json", json.dumps({"files": ["bin/samtools"]}))
    write(me, "env/conda-meta/lib-hts-1.2-0.json", json.dumps({"files": ["lib/libhts.so"]}))
    write(me, "env/conda-meta/idle-1-0.json", json.dumps({"files": ["bin/idle"]}))
    write(me, "spack/hdf5-abcdef/.spack/spec.json", json.dumps({"spec": {"nodes": [
        {"name": "hdf5", "version": "1.14.3"}, {"name": "zlib", "version": "1.3"}]}}))
    write(me, "eb/BWA/0.7/easybuild/BWA-0.7.18-GCCcore-13.3.0.eb", "name = 'BWA'\nversion = '0.7.18'\n")
    build(me, "env/bin/samtools", "-Wl,--no-as-needed", build_library(me, "env/lib/libhts.so", "hts"))
    play_in_run(me, f"env/bin/samtools; {build(me, 'spack/hdf5-abcdef/bin/h5ls')}; {build(me, 'eb/BWA/0.7/bin/bwa')}")
    assert {(row["kind"], name, row["version"]) for name, row in census(me, "package").items()} == {
        ("conda", "samtools", "1.21"), ("conda", "lib-hts", "1.2"), ("spack", "hdf5", "1.14.3"),
        ("easybuild", "BWA", "0.7.18-GCCcore-13.3.0")}


def test_a_program_of_someone_else(guest):
    os.chown(build(guest, "theirs"), guest.uid + 1, -1)
    play_in_run(guest, "./theirs")
    assert list(census(guest, "origin", "--uses", "theirs")) == ["other-user"]


@pytest.fixture(scope="module")
def lab(lasting_account):
    """Jobs that are all Python, and two that are not."""
    user = lasting_account()
    build_library(user, "site-packages/torch/lib/libtorch_cpu.so", "tensor")
    build_library(user, "site-packages/jaxlib/xla_extension.so", "trace")
    build_library(user, "liblammps.so.0", "step")
    build(user, "usefft", "-Wl,--no-as-needed", build_library(user, "libfftx.so.1", "fftx_run"))
    write(user, "hello.c", "int main(void) { return 0; }")
    scripts = {"train.py": "site-packages/torch/lib/libtorch_cpu.so", "melt.py": "./liblammps.so.0",
               "predict.py": "site-packages/jaxlib/xla_extension.so", "plain.py": "libc.so.6"}
    jobs = {}
    for name, library in scripts.items():
        write(user, name, f"import ctypes\nctypes.CDLL('{library}')\nsum(range(3000000))\n")
    for name, command in {**{name: ["/usr/bin/python3", name] for name in scripts}, "fft": ["./usefft"],
                          "build": ["gcc", "-O2", "hello.c"]}.items():
        user.jobsight("run", "--", *command)
        jobs[name] = user.ask("job")["job"]
    return SimpleNamespace(user=user, jobs=jobs)


@pytest.mark.parametrize("job, labels", [
    ("train.py", ("PyTorch", "PyTorch", "machine learning", "training")),
    ("predict.py", ("JAX", "JAX", "machine learning", "inference")),
    ("melt.py", ("LAMMPS", "", "materials science", "simulation")), ("plain.py", ("Python", "", "", ""))])
def test_python_becomes_what_it_runs(lab, job, labels):
    row, = lab.user.ask("jobs", "-j", lab.jobs[job], "--fmt", "software")
    assert (row["application"], row["framework"], row["discipline"], row["task"]) == labels


def test_a_build_is_known_as_one(lab):
    assert lab.user.ask("job", lab.jobs["build"])["software"]["task"] == "building"


def test_jobs_can_be_chosen_by_their_software(lab):
    def chosen(*words):
        return [row["job"] for row in lab.user.ask("jobs", *words)]

    assert chosen("-n", "10", "--uses", "pytorch") == chosen("-q", "task = training") == [lab.jobs["train.py"]]
    assert chosen("--uses", "JAX,fftx") == [lab.jobs["predict.py"], lab.jobs["fft"]]
    assert "PyTorch" in lab.user.jobsight("jobs", "--uses", "pytorch").stdout
    assert "Software PyTorch; training\n" in lab.user.jobsight("job", lab.jobs["train.py"]).stdout


def configure_rules(me, lab, text):
    me.configure(f"[findings]\nrules = {write(me, 'site.rules', text)}")
    me.environment["JOBSIGHT_STORE"] = str(lab.user.store)


def test_a_site_names_its_own_and_overrides_ours(lab, me):
    configure_rules(me, lab, """
        [software Tides]
        programs = usefft
        discipline = oceanography
        [software JAX]
        enabled = no
        """)
    assert {"Tides", "PyTorch"} <= set(census(me, "application")) and "JAX" not in census(me, "application")
    assert census(me, "discipline")["oceanography"]["jobs"] == 1


def test_a_site_flags_an_unwanted_library(lab, me):
    configure_rules(me, lab, "[software old-fftx]\nlibraries = libfftx.so.1*\nunwanted = Relink with fftx/2.\n")
    assert list(census(me, "program", "--unwanted")) == ["usefft"]
    assert {name: row["unwanted"] for name, row in census(me, "library").items() if row["unwanted"]} == {
        "libfftx.so.1": "Relink with fftx/2."}
    finding, = me.ask("job", lab.jobs["fft"])["findings"]
    assert (finding["rule"], finding["advice"]) == ("unwanted-software", "Relink with fftx/2.")
    assert me.ask("job", lab.jobs["plain.py"])["findings"] == []


def test_a_rule_may_name_a_path_through_a_link(lab, me):
    (me.home / "apps").symlink_to(lab.user.home)
    configure_rules(me, lab, f"[software old]\nlibraries = {me.home}/apps/libfftx*\nunwanted = Relink.\n")
    assert list(census(me, "program", "--unwanted")) == ["usefft"]


def test_a_bad_software_rule_is_named(lab, me):
    configure_rules(me, lab, "[software x]\nprograms = a\nlibrarys = b\n")
    assert "site.rules:3" in me.jobsight("software", status=None).stderr
