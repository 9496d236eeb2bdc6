"""Each way of installing, in a bare Debian 12. `make test-packages` makes what is tried, and runs this."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from debian_root import APT, DebianRoot, finish
from harness import ROOT

DIST = ROOT / "dist"
BURN = "sh -c 'timeout 3 sha256sum /dev/zero; true'"


@pytest.fixture(scope="module")
def original():
    with tempfile.TemporaryDirectory(prefix="jobsight-debian-") as name:
        yield DebianRoot(Path(name, "root")).bootstrap()


@pytest.fixture
def debian(original):
    with tempfile.TemporaryDirectory(prefix="jobsight-debian-") as name:
        root = original.copy_to(Path(name, "root"))
        shutil.copytree(DIST, root.directory / "dist")
        yield root


def test_the_command_lines_package_works_by_itself(debian):
    debian.run(f"{APT} /dist/jobsight_*.deb /dist/jobsight-sonalyze_*.deb")
    assert "sha256sum" in debian.run(f"jobsight run -- {BURN} 2>/dev/null; sonalyze version; jobsight job", "ann")


def test_the_portable_tarball_needs_nothing_but_an_old_glibc(debian):
    report = debian.run("tar -xzf /dist/*-linux-*; mv jobsight-* any-name; PATH=~/any-name/bin:$PATH; "
                        f"jobsight run --hook -- {BURN}; jobsight compact; jobsight jobs", "ann")
    assert report.count("sha256sum") > 1 and "without the hook" not in report
    tree = debian.directory / "home/ann/any-name"
    assert any(tree.glob("share/doc/jobsight/licences/pcre2*/LICENCE*"))
    symbols = finish(["objdump", "-T", tree / "bin/jobsight", *tree.rglob("*.so*"), tree / "lib/jobsight/jobsight-ld"])
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 28


@pytest.fixture
def with_clone(debian):
    finish(["git", "clone", "--quiet", f"file://{ROOT}", debian.directory / "clone"])
    debian.run(f"{APT} make")
    return debian


def test_a_clone_runs_as_the_readme_says(with_clone):
    assert "finished with status 0" in with_clone.run("cd /clone; make run")


def test_a_clone_installs(with_clone):
    with_clone.run("cd /clone; make install; cd; rm -r /clone")
    assert "sha256sum" in with_clone.run(f"jobsight run -- {BURN} 2>/dev/null; jobsight job", "ann")


def test_a_clone_passes_its_tests_as_the_readme_says(with_clone):
    with_clone.run("cd /clone; make tests-built fuzz")
    log = with_clone.run_with_cgroups("cd /clone; make test")
    assert log.count("100% tests passed") == 4


def test_the_source_builds_for_aarch64(debian):
    libraries = re.findall(r"\S+-dev", (ROOT / "packaging/debian/control").read_text())
    debian.run(f"dpkg --add-architecture arm64; {APT} gcc-aarch64-linux-gnu libc6-dev-arm64-cross cmake make "
               + " ".join(f"{name}:arm64" for name in ["pkgconf", *libraries]))
    log = debian.run("tar -xzf /dist/jobsight-*[0-9].[0-9].tar.gz; cd jobsight-*; "
                     "CC=aarch64-linux-gnu-gcc scripts/build b -DCMAKE_SYSTEM_NAME=Linux "
                     "-DPKG_CONFIG_EXECUTABLE=/usr/bin/aarch64-linux-gnu-pkgconf")
    programs = [next(debian.directory.glob(f"jobsight-*/b/jobsight{end}")) for end in ("", "-agent", "-server")]
    assert finish(["readelf", "-h", *programs]).count("AArch64") == 3
    assert not (warnings := re.findall(r".*warning.*", log)), "\n".join(warnings)


def test_the_rpm_spec_packs_all_that_is_installed(tmp_path):
    """With this system's libraries, whose packages rpm does not know."""
    finish(["rpmbuild", "-tb", "--nodeps", "--define", f"_topdir {tmp_path}", next(DIST.glob("*[0-9].[0-9].tar.gz"))])
    assert len(list(tmp_path.glob("RPMS/*/jobsight-*.rpm"))) == 5
