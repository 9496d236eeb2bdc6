"""Runs the examples in README.md and docs/, each page from top to bottom on a site of its own."""

import functools
import re
import shlex
import shutil

import pytest

import example_site
from harness import ROOT
from logs import write
from manual import PAGES, blocks, commands, prose
from pretended_slurm import PretendedSlurm
from served import Server

# What the pages say, and what that is on the example site. Of two that begin alike, the first counts.
STAND_INS = {
    "--summary --from 1w": "--summary --from 1d",
    "ID ID...": "4312 4313", "revoke ID": "revoke 1", "ID": "4312", "USER": "alice", "NAME": "alice", "ROLE": "user",
    "PROJECT": "nn1001k", "ADDRESS": "alice@example.org", "12 13": "1 2", "12": "1",
    "COMMAND...": "true", "make -j8": "true", "python3 train.py": "true", "'/opt/*'": "'*'",
    "pytorch": "fftx", "fftw/3.3.8": "fftx/1.2", "mkl|blas": "fftx",
    "URL": '"$SERVER"', "https://jobsight.example:8087": "'\"$SERVER\"'", "https://chat.example": '"$SERVER"',
    "DIR": "store", "/var/lib/jobsight-server": "store", "BACKUP": "backup",
    "PATH...": "jobs", "FILE...": "ldms.log", "sacct.txt": "jobs/sacct.txt", "sonalyze-upload-passwords": "passwords",
    "/var/log/sonar": "jobs", "/srv/jobanalyzer": "site", "/var/xalt/json": "xalt", "/var/log/xalt.log*": "xalt.log*",
    "/opt/xalt/etc/reverseMapD/xalt_rmapT.json": "map.json",
}

# The examples that are not run here, each with the test that runs its like, or the reason that none does.
NOT_RUN = {
    r"^(sudo )?jobsight-agent ": "test_agent.py confines it to a test user",
    r"^jobsight-server --init": "test_init.py",
    r"^jobsight-server --store 'clickhouse:|^jobsight migrate ": "test_clickhouse_cluster.py, test_migrate.py",
    r"^jobsight-server --store [\w/-]+$": "it never ends; test_server.py",
    r"^jobsight ship .* --follow$": "it never ends; test_server_uploads.py",
    r"^jobsight doctor$": "its status is of this machine; test_doctor.py",
    r"\b(srun|mpirun) ": "test_ranks.py",
    r"^export PATH=\S+/linker:|^jobsight inspect ": "test_linker.py",
    r"^make (run|demo)\b": "they install packages; test_serving.py runs what they start",
    r"^sudo make install$": "test_install.py, into a directory of its own",
    r"^make test$": "it is what runs this",
    r"^make (bench|soak)": "they take minutes, and the machine to themselves",
    r"^(apt|systemctl) ": "they change the machine; test_install.py has systemd check the units",
    r"^(tar|module) ": "making the tarball takes micromamba; test_install.py loads the modules",
    r"^\$LMOD_DIR/spider ": "it is Lmod's; test_xalt.py reads what it wrote",
    r"[─│├]": "a diagram",
}

# These guides are followed as their readers would: through the server, with no more than their role.
ROLES = {"for-users.md": "user", "for-support.md": "staff", "for-administrators.md": "admin"}

OUR_CALL = re.compile(r"(?:^| )(jobsight-agent|jobsight-server|(?:jobsight|sonalyze) [a-z]+)((?: .*)?)$")
STAND_IN = re.compile(rf"(?<![\w./-])({'|'.join(map(re.escape, STAND_INS))})(?![\w-])")


def runnable(page):
    return [command for command in commands(page) if not any(re.search(pattern, command) for pattern in NOT_RUN)]


def typed(example):
    """The example without the optional parts of a synopsis, and with the site's names."""
    while (shorter := re.sub(r" \[[^][]*\]", "", example)) != example:
        example = shorter
    return STAND_IN.sub(lambda found: STAND_INS[found[0]], example)


def assert_stays_in_the_site(command):
    """Tests may run as root, so a new example must not reach the machine's own files, services or network."""
    lexer = shlex.shlex(re.sub(r"^JOBSIGHT_\w+=\w+ ", "", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    program, *words = lexer
    assert program in ("jobsight", "sonalyze", "curl"), f"{command}: list it in NOT_RUN"
    foreign = [word for word in words if re.search(r"^[/~]|^-[\w-]+=/|://|^[;&|<>()]+$|jobsight-agent", word)]
    assert not foreign, f"{command}: give these STAND_INS, or list it in NOT_RUN"


@pytest.fixture(scope="module")
def site(lasting_account):
    account = lasting_account()
    example_site.build(account)
    account.tokens = {role: account.jobsight("token", "create", "--user", "alice", "--role", role).stdout.strip()
                      for role in ROLES.values()}
    return account


@pytest.fixture(scope="module")
def help_of(site):
    return functools.cache(lambda call: site.run(*call.split(), "--help").stdout)


def move_in(account, site):
    shutil.copytree(site.home, account.home, dirs_exist_ok=True)
    example_site.enter(account)


def record_on_a_laptop(account):
    """A user may ship only their own recordings."""
    account.change_store()
    account.configure("")
    account.jobsight("run", "true")


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_examples_succeed_and_queries_answer(site, help_of, me, other, page, request):
    move_in(me, site)
    PretendedSlurm(me)
    me.environment.update(LOGNAME="alice", JOBSIGHT_TOKEN=site.tokens[ROLES.get(page.name, "user")])
    if page.name in ROLES or any("$SERVER" in typed(example) for example in runnable(page)):
        move_in(other, site)
        server = Server(other, example_site.SETTINGS)
        request.addfinalizer(server.stop)
        me.environment.update(SERVER=server.url, **({"JOBSIGHT_REMOTE": server.url} if page.name in ROLES else {}))
    if any(example.startswith("jobsight ship") for example in runnable(page)):
        record_on_a_laptop(me)

    faults = []
    for example in runnable(page):
        command = typed(example)
        assert_stays_in_the_site(command)
        done = me.run("sh", "-c", command, status=None)
        if call := OUR_CALL.search(command):
            is_query = "--fmt help" in help_of(call[1].replace("sonalyze", "jobsight"))
            has_answer = not is_query or (done.stdout and not done.stderr)
        else:
            has_answer = re.match(r"\[\s*{", done.stdout)
        if done.returncode or not has_answer:
            faults.append(f"{example}\n    as: {command}\n    status {done.returncode}: {done.stderr or done.stdout}")
    assert not faults, "\n".join(faults)


def test_all_verbs_and_options_that_are_shown_exist(help_of):
    """Also those in the text, in a synopsis's optional parts, and in examples that are not run."""
    shown = [(page.name, call) for page in PAGES
             for text in commands(page) + re.findall(r"`((?:jobsight|sonalyze)[^`]*)`", prose(page))
             if (call := OUR_CALL.search(text))]
    assert len(shown) > 150
    assert [(name, call[1], option) for name, call in shown
            for known in [help_of(call[1].replace("sonalyze", "jobsight"))]
            for option in re.findall(r"(?<=[ \[])(?<!--sort )--?([a-z][\w-]*)", re.split(r" -- |\\\|", call[2])[0])
            if not re.search(rf"^  (\S+, )*--?{option}[ ,]", known, re.MULTILINE)] == []


def test_the_targets_and_units_that_are_shown_exist():
    text = "\n".join(line for page in PAGES for line in commands(page) + re.findall(r"`(.+?)`", prose(page)))
    targets = set(re.findall(r"^make ([a-z][\w-]*)", text, re.MULTILINE))
    units = {unit for line in re.findall(r"^systemctl .*", text, re.MULTILINE) for unit in re.findall(r"job\S+", line)}
    assert targets and targets <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert units and units <= {path.name.split(".")[0] for path in (ROOT / "packaging/systemd").iterdir()}


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page, "ini"))], ids=lambda page: page.name)
def test_settings_and_rules_load(me, page):
    me.leave_sanitizers()
    for text in blocks(page, "ini"):
        if re.search(r"^\[(rule|software) ", text, re.MULTILINE):
            me.configure("[findings]\nrules =")
            me.jobsight("rules", "--check", write(me, "shown.rules", text))
        else:
            me.configure(text)
            assert sum(row["source"] == "file" for row in me.ask("settings")) == len(re.findall(r"(?m)^\w.*=", text))


def test_the_tables_of_exceptions_have_no_dead_row():
    examples = [command for page in PAGES for command in commands(page)]
    assert [pattern for pattern in NOT_RUN if not any(re.search(pattern, example) for example in examples)] == []
    assert set(STAND_INS) == {name for page in PAGES for line in runnable(page) for name in STAND_IN.findall(line)}
    tests = re.findall(r"test_\w+\.py", " ".join(NOT_RUN.values()))
    assert [test for test in tests if not (ROOT / "tests/e2e" / test).exists()] == []
