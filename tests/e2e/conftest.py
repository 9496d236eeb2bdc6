"""Fixtures that give each test a home, a store and, for the agent, a user of its own."""

import os
import pwd
import shutil
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from clickhouse import ClickHouse, database_of
from copied_node import CopiedNode
from harness import BUILD, ON_CLICKHOUSE, PLAIN_BUILD, ROOT, Account
from served import Server
from slurm_cluster import SlurmCluster
from watched_node import WatchedNode

# A shell starts a background command with SIGINT ignored, which the tests' commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def programs():
    """A copy of the programs that any user can reach."""
    with tempfile.TemporaryDirectory(prefix="jobsight-bin-") as name:
        directory = Path(name)
        directory.chmod(0o755)
        server = os.environ.get("JOBSIGHT_TESTED_SERVER", "jobsight-server")
        for program in ("jobsight", "jobsight-agent", server, "jobsight-ld", "libjobsight-hook.so", "tests/workload",
                        "tests/libfaults.so", "tests/libpretend.so", "tests/libstand-in-nvml.so",
                        "tests/libstand-in-nvml-535.so"):
            Path(shutil.copy(BUILD / program, directory)).chmod(0o755)
        (directory / "plain").mkdir()
        for program, place in (("tests/dump-store", directory), ("jobsight", directory / "plain")):
            Path(shutil.copy(PLAIN_BUILD / program, place)).chmod(0o755)
        for place in (directory, directory / "plain"):
            (place / "sonalyze").symlink_to("jobsight")
        (directory / "linker").mkdir()
        for name in ("ld", "ld.gold"):
            (directory / "linker" / name).symlink_to("../jobsight-ld")
        shutil.copy(ROOT / "tests/data/races.supp", directory)
        shutil.copytree(BUILD / "hooks", directory / "hooks")
        yield directory


def pytest_configure(config):
    config.addinivalue_line("markers", "in_a_directory: it needs a store with an inbox, or looks into its files")


def pytest_runtest_setup(item):
    if ON_CLICKHOUSE and item.get_closest_marker("in_a_directory"):
        pytest.skip("is of a store in a directory")


@pytest.fixture(scope="session")
def clickhouse():
    """One server."""
    with tempfile.TemporaryDirectory(prefix="jobsight-clickhouse-") as name, ClickHouse(Path(name)) as server:
        yield server


def open_account(programs, uid, clickhouse=None):
    with tempfile.TemporaryDirectory(prefix="jobsight-test-") as name:
        account = Account(programs, Path(name), uid)
        if clickhouse:
            account.change_store(clickhouse)
        yield account
        account.close()
        if clickhouse:
            clickhouse.query(f"DROP DATABASE IF EXISTS {database_of(account.store)}")


@pytest.fixture(scope="session")
def back_end(request):
    """With JOBSIGHT_BACK_END=clickhouse, the server that has the tests' stores."""
    return request.getfixturevalue("clickhouse") if ON_CLICKHOUSE else None


@pytest.fixture
def me(programs, back_end):
    """Whoever runs the tests."""
    yield from open_account(programs, None, back_end)


@pytest.fixture
def other(programs):
    """The same person, as on another machine."""
    yield from open_account(programs, None)


@pytest.fixture
def serve(me):
    """Starts a server on my store, which must stop cleanly."""
    def start(*settings, **options):
        server = Server(me, *settings, **options)
        stack.callback(server.stop)
        return server

    with ExitStack() as stack:
        yield start


def unused_uid():
    taken = {entry.pw_uid for entry in pwd.getpwall()}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            taken.add(process.stat().st_uid)
        except OSError:
            pass
    return next(uid for uid in range(40000 + os.getpid() % 20000, 65000) if uid not in taken)


@pytest.fixture
def guest(programs):
    """An unprivileged user that has no processes but the test's, so an agent that watches it sees no others."""
    if os.getuid() != 0:
        pytest.skip("needs root, to run processes as a test user")
    yield from open_account(programs, unused_uid())


@pytest.fixture
def watched(guest, me):
    """A cgroup that stands for a node, in which the guest works and which an agent with privilege watches."""
    node = WatchedNode(me, guest)
    yield node
    node.close()


@pytest.fixture(scope="module")
def lasting_account(programs, back_end):
    """Makes accounts for a whole module: of whoever runs the tests, or of a guest. A node's store has an inbox."""
    def make(is_guest=False, is_node=False):
        if is_guest and os.getuid() != 0:
            pytest.skip("needs root, to run processes as a test user")
        return stack.enter_context(contextmanager(open_account)(
            programs, *((unused_uid(),) if is_guest else (None, not is_node and back_end))))

    with ExitStack() as stack:
        yield make


@pytest.fixture
def node(me):
    return CopiedNode(me)


@pytest.fixture(scope="module")
def cluster(programs):
    """Real Slurm, with accounting and two nodes."""
    if os.getuid() != 0:
        pytest.skip("needs root, to start Slurm")
    with tempfile.TemporaryDirectory(prefix="jobsight-slurm-") as name:
        cluster = SlurmCluster(programs, Path(name), unused_uid())
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.close()
