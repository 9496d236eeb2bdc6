"""jobs, job, load and profile on logs whose answers can be worked out by hand."""

import csv
import json

import pytest

import logs
from logs import DAY, line, steady
from made_up_site import samples, task

ALL = ("-u", "-", *DAY)


def table(text):
    return [row.split() for row in text.splitlines()]


def figures(account, fields, *words):
    return [tuple(row.values()) for row in account.ask("jobs", *ALL, "--fmt", fields, *words)]


def test_the_arithmetic_of_a_job(me):
    cpu_seconds = [10, 310, 1210, 5, 305]
    logs.load(me, "".join(line(300 * i, cpu_pct=50, rssanonkib=(i + 1) * logs.GIB, cputime_sec=seconds)
                          for i, seconds in enumerate(cpu_seconds)))
    # The first sample has its own mean, and the one whose counter fell is left out.
    assert figures(me, "cpu,res,duration,cputime") == [((50 + 100 + 300 + 100) / 4, 300, 11 / 4, 5, 1200, 1500)]
    assert me.jobsight("jobs", *ALL, "--fmt", "csv,cpu,res,duration").stdout == "138,300,3,5,0d0h20m\n"


@pytest.mark.parametrize("offsets", [(0, 25), (0, 200), (0, 100, 200), (290, 310)])
def test_nodes_are_summed_by_sampling_round(me, offsets):
    # It runs across midnight, where the scan goes from one day's blocks to the next.
    logs.load(me, *(steady(400, first=offset, host=f"n{i}") for i, offset in enumerate(offsets)))
    [job] = me.ask("jobs", "-u", "-", "--from", "2025-03-01")
    assert job["cpu-peak"] == 100 * len(offsets) and job["Running"]
    assert job["cpu-avg"] == pytest.approx(job["cpu-peak"], rel=0.003)


def test_jobs_without_a_queue_stay_apart(me):
    logs.load(me, steady(3, epoch=5), steady(3, epoch=5, host="n2"), steady(3, first=3000, epoch=9, user="bob"))
    assert figures(me, "user,host") == [("alice", "n1"), ("alice", "n2"), ("bob", "n1")]
    assert figures(me, "user,host", "--merge-all") == [("alice,bob", "n[1-2]")]


@pytest.fixture
def site(me):
    logs.load(me, logs.sysinfo(-60, cards=2), steady(13, job=1, cores=4),
              steady(3, job=2, first=600, user="bob", cmd="train", gpus="1", gpu_pct=80, gpukib=4 * logs.GIB),
              steady(2, job=3, first=1200, cmd="plot", cores=0.5))
    return me


@pytest.mark.parametrize("words, jobs", [
    ("-u bob", [2]), ("--exclude-user bob", [1, 3]), ("-u - --command plot,train", [2, 3]), ("-j 1 -j 3", [1, 3]),
    ("-u - --exclude-job 1 --exclude-command plot", [2]), ("-u - --host n[2-9]", []), ("-u - --host n*", [1, 2, 3]),
    ("-u - --running", [1]), ("-u - --completed --no-gpu", [3]), ("-u - --some-gpu", [2]), ("-u - -n 1", [2, 3]),
    ("-u - --min-runtime 10m", [1, 2]), ("-u - --min-samples 4", [1]), ("-u - --min-rcpu-peak=50", [1]),
    ("-u - --max-cpu-avg 100 --min-cpu-avg 100", [2]), ("-u - --sort -job", [3, 2, 1]),
    ("-u - --sort user,cpu-avg", [3, 1, 2]), ("-q gpumem-peak>=4G", [2]), ("-q Hosts=n1", [1, 2, 3]), ("", [2]),
])
def test_filters(site, words, jobs):
    done = site.jobsight("jobs", *DAY, "--json", *words.split(), env={"LOGNAME": "bob"})
    assert [job["job"] for job in json.loads(done.stdout)] == jobs
    assert bool(done.stderr) == (not jobs)


def test_relative_figures(site):
    assert figures(site, "rcpu-avg,rres-peak,rgpu-avg,sgpu-avg,rgpumem-avg,sgpumem-avg", "-j", 2) == [
        (12.5, 12.5, 40, 80, 25, 50)]


def test_relative_figures_need_capacity(me):
    logs.load(me, steady(3))
    for words in (["jobs", "--fmt", "rcpu"], ["jobs", "--min-rcpu-peak", "1"], ["load", "--fmt", "rcpu"]):
        assert "sysinfo" in me.jobsight(*words, *ALL, status=1).stderr


def test_the_two_names_have_their_own_defaults(site):
    assert table(site.jobsight("jobs", *DAY, "-j", 3).stdout) == [
        "jobm user start duration host cpu-avg cpu-peak res-avg res-peak cmd".split(),
        "3 alice 2025-03-01 10:20 5m00s n1 50 50 2.00G 2.00G plot".split()]
    assert table(site.run("sonalyze", "jobs", *DAY, "-j", 3).stdout)[1] == (
        "3 alice 0d 0h 5m n1 50 50 4 4 0 0 0 0 plot".split())
    assert len(site.ask("jobs", "-u", "alice", "-n", 5)) == 2
    assert site.run("sonalyze", "jobs", "-u", "alice", "-n", 5, "-fmt", "csv").stdout == ""


def test_shell_scripts_count_and_idle_sessions_do_not(me):
    logs.load(me, steady(4, cmd="bash", job=1, epoch=5), steady(4, cmd="bash", job=2, epoch=5, cores=0, user="bob"))
    assert figures(me, "job") == [(1,)]
    assert me.run("sonalyze", "jobs", *ALL, "-fmt", "csv").stdout == ""


def test_a_child_that_sonar_saw_is_no_spike_in_its_shell(me):
    shell = "".join(line(300 * i, cmd="bash", pid=5, cputime_sec=0 if i < 5 else 1300) for i in range(7))
    logs.load(me, steady(5), shell)
    assert figures(me, "cpu-peak") == [(100,)]


def test_unknown_is_not_zero(me):
    logs.load(me, line(0, v="0.7.0", cpukib=logs.GIB))
    assert figures(me, "mem-peak,res-peak,thread-peak") == [(1, None, None)]
    assert table(me.jobsight("jobs", *ALL, "--fmt", "noheader,res-peak").stdout) == [["-"]]
    assert me.ask("jobs", *DAY, "-q", "res-peak < 1") == []


def test_users_text_stays_text(me):
    name = '=1+1,"\x1b[2J<b>\\'
    logs.load(me, steady(2, cmd=name))
    assert figures(me, "cmd") == [(name,)]
    assert json.loads(me.jobsight("jobs", *ALL, "--fmt", "json,cmd").stdout) == [{"cmd": name.replace("\x1b", " ")}]
    assert list(csv.reader([me.jobsight("jobs", *ALL, "--fmt", "csv,cmd").stdout])) == [
        ["'" + name.replace("\x1b", r"\x1b")]]
    page = me.jobsight("profile", "-j", 100, "--fmt", "html,cpu").stdout
    assert "&lt;b&gt;" in page and "<b>" not in page and page.count("<svg") == 1
    assert "\x1b" not in me.jobsight("job", 100).stdout + me.jobsight("jobs", *ALL).stdout + page


def test_load(site):
    def cpu(*words):
        rows = site.ask("load", "--from", "2025-03-01 09:00", "--to", "2025-03-01 11:59", *words)
        return [row["cpu"] for row in rows]

    assert cpu() == [None, pytest.approx(400 + (3 * 100 + 2 * 50) / 12), 400]
    assert cpu("--compact", "-u", "bob") == [100]
    assert cpu("--none")[:6] == [400, 400, 500, 500, 550, 450]
    assert cpu("--last") == [400]
    logs.load(site, steady(2, host="n2", job=9))
    assert cpu("--group", "--compact", "--daily") == [pytest.approx(400 + 400 / 13 + 100)]


def test_profile_keeps_every_sample(me):
    logs.load(me, "".join(line(20 * i, cpu_pct=100, cputime_sec=10 * i * (i + 1)) for i in range(4)))
    assert me.jobsight("profile", "-j", 100, "--fmt", "csv,cpu").stdout.splitlines() == [
        "time,solver (1100)", "2025-03-01 10:00:00,100", "2025-03-01 10:00:20,100", "2025-03-01 10:00:40,200",
        "2025-03-01 10:01:00,300"]
    assert [row["cpu"] for row in me.ask("profile", "-j", 100, "--bucket", 2, "--max", 200)] == [100, 200]
    assert len(me.run("sonalyze", "profile", *DAY, "-j", 100, "-fmt", "awk,cpu").stdout.splitlines()) == 2


@pytest.fixture
def id_came_round(me):
    logs.load(me, steady(3), steady(2, first=20 * 86400, cores=2, user="bob"))
    return me


def test_profile_is_of_the_newest_job_when_an_id_has_come_round(id_came_round):
    done = id_came_round.jobsight("profile", "-j", 100, "--fmt", "csv,noheader,cpu")
    assert done.stdout.splitlines() == ["2025-03-21 10:00,200", "2025-03-21 10:05,200"]
    assert "2 jobs have this id" in done.stderr


@pytest.mark.parametrize("merge", ["--merge-by-job", "--merge-by-host-and-job"])
def test_merged_samples_stay_with_their_job_when_an_id_has_come_round(id_came_round, merge):
    done = id_came_round.jobsight("parse", merge, "-u", "-", "--from", "2025-03-01", "--fmt", "csv,user,cpu_pct")
    assert [row for row in done.stdout.splitlines() if "," in row] == ["alice,100"] * 3 + ["bob,200"] * 2


def test_profile_puts_the_nodes_of_one_round_in_one_row(me):
    logs.load(me, steady(2), steady(2, host="n2", first=25))
    assert me.jobsight("profile", "-j", 100, "--fmt", "csv,noheader,cpu").stdout.splitlines() == [
        "2025-03-01 10:00,100,100", "2025-03-01 10:05,100,100"]


@pytest.mark.parametrize("locale, mark", [("C.UTF-8", "█"), ("C", "#")])
def test_the_report_fits_one_screen(site, locale, mark):
    lines = site.jobsight("job", 2, env={"LANG": locale}).stdout.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    report = "\n".join(lines)
    for text in ("Job 2 of bob", "n1", "10m00s", "1.00 cores on average", "2.00G resident", "1 card", "train", mark):
        assert text in report


def test_job_is_the_callers_latest(site):
    done = site.jobsight("job", "--json", env={"LOGNAME": "alice"})
    wanted = {"job": 3, "user": "alice", "hosts": ["n1"], "duration_seconds": 300, "cpu_seconds": 150,
              "cpu_peak_cores": 0.5, "memory_peak_bytes": 2 << 30}
    assert wanted.items() <= json.loads(done.stdout).items()
    assert site.ask("job", "last", "-u", "bob")["job"] == 2
    assert site.ask("job", "-u", "alice", "-q", "cpu-avg > 100")["job"] == site.ask("job", "1!")["job"] == 1


def test_what_is_typed_on_a_login_node_is_the_latest_job_only_for_want_of_another(me):
    logs.load(me, samples("login1", 2, task(1, start=1, job=7, cmd="vim")))
    assert me.ask("job", "-u", "alice")["job"] == 7
    logs.load(me, samples("n1", 2, task(0.5, job=100, batch=True)))
    assert [me.ask("job", *words)["job"] for words in (("-u", "alice"), (7,))] == [100, 7]


@pytest.mark.parametrize("words, status, message", [
    ("jbos", 2, "did you mean 'jobs'"),
    ("jobs --runing", 2, "did you mean '--running'"),
    ("jobs --fmt cpu-peek", 2, "did you mean 'cpu-peak'"),
    ("jobs --sort cpu", 2, "stands for cpu-avg,cpu-peak"),
    ("jobs --from 03/01/25", 2, "a date like"),
    ("jobs --to 2025-03-01", 2, "give --from too"),
    ("jobs -n many", 2, "whole number"),
    ("jobs --host n[1", 2, "host pattern"),
    ("jobs -q Job=", 2, "-q: expected"),
    ("load --daily --hourly", 2, "--hourly does not go with --daily"),
    ("profile", 2, "needs one job"),
    ("run", 2, "name the command"),
    ("job one", 2, "is no job id"),
    ("job 99", 1, "no job 99"),
    ("profile -j 99", 1, "no job 99"),
    ("jobs --store missing", 1, "cannot open the store"),
    ("jobs -u -", 0, "try --from 2025-03-01"),
    ("jobs --from 2025-03-01", 0, "try '-u -'"),
    ("load --from 2025-03-01 --cluster other", 0, "no cluster 'other', only hpc.example"),
])
def test_messages_say_what_to_try(site, words, status, message):
    assert message in site.jobsight(*words.split(), status=status).stderr


def test_an_answer_that_cannot_be_written_is_a_failure(site):
    with open("/dev/full", "w") as full:
        assert "No space left" in site.jobsight("jobs", *ALL, stdout=full, status=1).stderr


def test_hyphens_and_underscores_are_the_same_in_a_fields_name(site):
    def ask(verb, name):
        rows = site.ask(verb, *ALL, "--fmt", name, "--sort", f"-{name}", "-q", f"{name} > 0")
        return [row[name] for row in rows]
    assert ask("jobs", "cpu_avg") == ask("jobs", "cpu-avg") != []
    assert ask("usage", "cpu_hours") == ask("usage", "cpu-hours") != []
