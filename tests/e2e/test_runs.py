"""`jobsight runs`, and LDMS's task messages as a source of it."""

import gzip
import json

import pytest

import logs

WINDOW = ("-u", "-", "--from", "2025-03-01", "--to", "2025-03-02")
MESSAGES = [logs.task(0, 7), logs.task(1, 8, exe="/usr/bin/env"), logs.task(0, 7, duration=2.5)]


def listed(account, *words):
    return [(run["pid"], run["exe"], run["duration"], run["state"]) for run in account.ask("runs", *WINDOW, *words)]


def import_bytes(account, data, *options, **how):
    (account.home / "messages").write_bytes(data)
    return account.jobsight("import", "messages", *options, **how)


@pytest.mark.parametrize("data", [
    "".join(MESSAGES).encode(),
    "".join(reversed(MESSAGES * 2)).encode(),
    ("\ufeff" + "\n".join(MESSAGES)).replace("\n", "\r\n").encode(),
    "".join(map(str.strip, MESSAGES)).encode(),
    "".join(json.dumps(json.loads(message), indent=1) + "\n" for message in MESSAGES).encode(),
    b"blobdat\0" + "".join(message.strip() + "\0" for message in MESSAGES).encode(),
    gzip.compress(b"blobdat\0" + "".join(message + "\0" for message in MESSAGES).encode()),
], ids=["lines", "repeated and unordered", "from Windows", "run together", "indented", "blob", "compressed blob"])
def test_starts_and_exits_are_paired(me, data):
    done = import_bytes(me, data)
    assert "task messages of LDMS's" in done.stdout and done.stderr == ""
    assert listed(me) == [(7, "/opt/solver", 2.5, "ended"), (8, "/usr/bin/env", None, "running")]
    run = me.ask("runs", "-j", 100)[0]
    assert [run[key] for key in "host scheduler user gid cmd start cputime status source".split()] == [
        "n1", "slurm", "_user_54321", 5, "solver", "2025-03-01T10:00:00.250Z", None, None, "ldms"]


def test_older_formats_lack_fields(me):
    start = logs.task(0, 7, start=None, start_tick=None, gid=None, exe=None)
    end = logs.task(0, 7, duration=9, uid=None, gid=None, is_thread=None, start_tick=None)
    without_duration = logs.task(20, 9, duration=-1, start="0.000000", exe="/no-exe-data", uid=None)
    import_bytes(me, (start + end + logs.task(10, 9) + without_duration).encode())
    assert listed(me, "-u", "_user_54321") == [(7, "/opt/solver", 9, "ended"), (9, "/opt/solver", 8.75, "ended")]


def test_other_messages_are_passed_over_and_bad_ones_named(me):
    heartbeat = '{"msgno":1,"schema":"ldms-notify-status","event":"heartbeat","timestamp":1,"data":{}}\n'
    unescaped = logs.task(5, 9).replace("/opt/solver", '/opt/a"b')
    done = import_bytes(me, (heartbeat + unescaped + MESSAGES[0][:70] + "".join(MESSAGES) +
                             logs.task(3, 10, is_thread=1)).encode())
    assert "messages:2:" in done.stderr and "messages:3:" in done.stderr and "Passed over 1 record" in done.stdout
    assert len(listed(me)) == 2 and [run["tid"] for run in me.ask("runs", *WINDOW, "--threads")] == [None, None, 10]


def test_messages_without_a_producer_need_a_host(me):
    data = logs.task(0, 7, ProducerName=None).encode()
    assert "name its node with --host" in import_bytes(me, data, status=1).stderr
    me.jobsight("import", "messages", "--host", "c7")
    assert [run["host"] for run in me.ask("runs", *WINDOW)] == ["c7"]


def test_a_reused_pid_is_another_run_and_the_window_takes_all_that_overlap(me):
    import_bytes(me, "".join([logs.task(0, 7), logs.task(0, 7, duration=60), logs.task(100, 7),
                              logs.task(100, 7, duration=3000)]).encode())
    assert [row[2] for row in listed(me)] == [60, 3000]
    assert [row[2] for row in listed(me, "--from", "2025-03-01 10:10", "--to", "2025-03-01 10:20")] == [3000]


@pytest.fixture
def family(watched):
    agent = watched.agent()
    watched.start("sh", "-c", "workload name first shell 'workload name inner exit 3; true'; "
                              "workload name second sleep 0.5; workload name \"$0\" touch done pulse 0", "\x1b[31m")
    watched.await_file("done")
    agent.await_samples()
    agent.stop()
    return watched


def test_filters(family):
    def names(*words):
        return [run["cmd"] for run in family.runs(*words)]

    for _ in ("inbox", "database"):
        assert names("--failed") == names("-q", "status = 3") == names("--command", "inner") == ["inner"]
        assert names("--running") == ["sh", "\x1b[31m"]
        assert names("--min-runtime", "0.5s", "--program", "work*", "-q", "state = ok") == ["second"]
        assert names("--sort", "-duration")[0] == "second"
        assert names("--program", "/nowhere/*") == names("--exclude-user", f"_user_{family.guest.uid}") == []
        assert family.root.ask("runs") == []
        family.root.jobsight("compact")
    assert "leave out --sort" in family.root.jobsight("runs", "--tree", "--sort", "pid", status=2).stderr


def test_a_tree(family):
    table = family.root.jobsight("runs", "-u", "-", "--tree", "--fmt", "cmd").stdout
    assert [line.rstrip() for line in table.splitlines()[1:]] == [
        "sh", r"\_ first", r"   \_ sh", r"      \_ inner", r"\_ second", r"\_ \x1b[31m"]


def test_a_process_of_an_earlier_boot_is_lost(node, me):
    node.process(20, "old")
    node.sample()
    node.end(20)
    node.write({"proc/sys/kernel/random/boot_id": "boot-2\n"})
    node.process(20, "new")
    node.sample()
    assert [(run["cmd"], run["state"]) for run in me.ask("runs", "-u", "-")] == [("old", "lost"), ("new", "running")]


def test_follow_streams_each_run_once_as_it_ends(watched):
    agent = watched.agent()
    watched.run("workload", "name", "earlier", "exit", 0)
    agent.await_samples()
    follower = watched.root.start("jobsight", "runs", "-u", "-", "--follow", "--from", "1h")
    assert json.loads(follower.stdout.readline())["cmd"] == "earlier"
    for status in range(3):
        watched.run("workload", "name", 'a"\nb', "exit", status)
        line = json.loads(follower.stdout.readline())
        assert (line["status"], line["language"], line["exe"]) == (status, "C", str(watched.root.programs / "workload"))
    agent.stop()
    follower.stdout.close()
    follower.wait(timeout=60)
