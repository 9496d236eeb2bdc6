"""That nobody learns what is not theirs."""

import json
import re
import time
from types import SimpleNamespace
from urllib.parse import quote

import pytest

import logs
from harness import ROOT
from scenes import build, play_in_run
from served import Server, numbers, plant

# A new verb must be classed here too, and a new column of one that is not filtered by person listed in that file.
UNFILTERED_COLUMNS = ROOT / "tests/data/unfiltered-columns.txt"
CLASSES = {
    "public": "overview load uptime cluster queue".split(),
    "machine": "node config snode spart card gpu nodeprof diskprof top".split(),
    "personal": "job jobs compare fit profile runs software builds sacct parse usage subscribe curves search token "
                "address login".split(),
    "staff": "rules agents metrics devices metadata alerts projects report".split(),
    "admin": ["settings"],
}
OWNERS = "run inspect import slurm compact check ship export backup restore migrate forget doctor".split()
MAY = {"public": ["public"], "node": [], "user": ["public", "machine", "personal"],
       "staff": ["public", "machine", "personal", "staff"], "admin": list(CLASSES)}
ALL = "from=2025-03-01"
DAY = 86400


def plant_recording(server, node, account, mark):
    account.configure("[arguments]\nrecord = yes\n[environment]\nrecord = yes\n[files]\nrecord = yes")
    build(account, f"{mark}-dir/{mark}-app", env={"PATH": f"{account.programs}/linker:/usr/bin"})
    play_in_run(account, f"exec 7> {mark}-file; ./{mark}-dir/{mark}-app {mark}", mark,
                env={"LOADEDMODULES": f"{mark}/1", "SLURM_JOB_ID": "100", "SLURM_JOB_NAME": f"{mark}-name"})
    server.client(account, node, "ship")


@pytest.fixture(scope="module", params=["from the inbox", "from summaries"])
def site(lasting_account, request):
    """Each mark says who may see it, beside the staff: ALICE, her LEAD, or NOBODY. Not even they see an UPLOAD."""
    server = Server(lasting_account(), "[site]\ncluster = fox\n[server]\nleaders = lena=LEAD-project")
    fox, saga = server.token("n", "node", "fox"), server.token("n", "node", "saga")
    tokens = {"public": None, "node": fox, "user": server.token("alice", "user", "fox"),
              "leader": server.token("lena", "user", "fox"), "staff": server.token("carol", "staff"),
              "admin": server.token("NOBODY-admin", "admin")}
    plant(server, fox, "fox", "alice", 100, "ALICE", "ALICE-project")
    plant(server, fox, "fox", "LEAD-bob", 101, "LEAD", "LEAD-project")
    plant(server, fox, "fox", "LEAD-bob", 102, "NOBODY-other-project", "NOBODY-project")
    plant(server, fox, "fox", "NOBODY-eve", 103, "NOBODY", "NOBODY-project")
    plant(server, saga, "saga", "alice", 100, "NOBODY-namesake", "NOBODY-project")
    # Outside the queue an id is a pid, and in it an id comes round again.
    later = logs.stamp(200 * DAY)
    server.call("/add", fox, logs.steady(3, job=101, host="login", user="LEAD-bob", cmd="NOBODY-login", epoch=7) +
                logs.sacct(100, 200 * DAY + 60, "NOBODY-eve", Submit=later, Start=later) +
                logs.sacct("100.1", 200 * DAY + 60, JobName="NOBODY-later", Start=later, ExitCode=1, State="FAILED"))
    plant_recording(server, fox, lasting_account(is_node=True), "NOBODY")
    plant_recording(server, server.token("dan", "user", "fox"), lasting_account(is_node=True), "UPLOAD")
    if request.param == "from summaries":
        server.settle()
    yield SimpleNamespace(server=server, tokens=tokens, paths=server.ask("openapi.json")["paths"])
    server.stop()


def columns_of(site, verb):
    if verb in ("report", "login"):
        return {}
    answer = site.paths[f"/api/v1/{'jobs' if verb == 'job' else verb}"]["get"]["responses"]["200"]
    return answer["content"]["application/json"]["schema"]["items"]["properties"]


def test_every_verb_and_column_has_its_class(site, me):
    verbs = set(re.findall(r"^  (\w+) ", me.jobsight("help").stdout, re.MULTILINE)) - {"help", "version"}
    assert verbs == {*OWNERS, *(verb for group in CLASSES.values() for verb in group)}
    unfiltered = {}
    for privacy, group in CLASSES.items():
        for verb in group:
            parts = [*site.paths[f"/api/v1/{verb}"].values(), *columns_of(site, verb).values()]
            assert {part["x-privacy"] for part in parts} == {privacy}
            if privacy in ("public", "machine"):
                unfiltered[verb] = " ".join(columns_of(site, verb))
    assert unfiltered == dict(line.split(": ") for line in UNFILTERED_COLUMNS.read_text().splitlines())


def questions(site, verb):
    """Ways to ask a verb, the first of which it always answers."""
    everything = f"fmt={quote(','.join(columns_of(site, verb)))}"
    ways = {
        "job": [f"arg={job}&commands" for job in (100, 101, 102, 103)] + ["user=-", f"arg=100&{everything}"],
        "compare": [f"arg=100&arg={job}" for job in (100, 101, 103)], "fit": ["arg=100", "arg=103"],
        "profile": [f"job={job}" for job in (100, 101, 103)] + ["job=100&cluster=saga"],
        "jobs": [f"user=-&unsampled&{everything}", "user=-&merge-all", "user=-&no-summaries", "uses=*&user=-"],
        "runs": [f"user=-&{everything}", "user=-&files", "job=100&tree"],
        "software": [f"by={by}&per=user&{everything}" for by in ("program", "library", "module")] + ["users-of=*"],
        "sacct": [everything, "user=-"], "uptime": [f"interval=5&{everything}", "summary"],
        "load": [everything, "group&daily"],
        "usage": [f"user=-&by={by}" for by in ("user", "project", "command", "application", "node")],
        "alerts": ["replay", "all", "by=user"], "report": ["period=2025-03"],
        "curves": [f"arg={job}&by={by}" for job in (100, 101, 103) for by in ("command", "card")] + ["by=card&host=n1"],
        "search": [f"arg={text}" for text in ("-", "e", "10")], "overview": [everything, "by=node"],
        "login": ["role=user"],
    }.get(verb, [everything])
    has_window = verb not in ("rules", "token", "settings", "subscribe", "projects", "report", "address", "login")
    return [f"{way}&{ALL}" if has_window else way for way in ways]


@pytest.mark.parametrize("who, sees", [("public", set()), ("node", set()), ("user", {"ALICE"}), ("leader", {"LEAD"}),
                                       ("staff", {"ALICE", "LEAD", "NOBODY"}), ("admin", {"ALICE", "LEAD", "NOBODY"})])
def test_every_verb_and_route_shows_each_role_only_its_own(site, who, sees):
    token, seen = site.tokens[who], ""
    for privacy, group in CLASSES.items():
        for verb in group:
            is_allowed = privacy in MAY["user" if who == "leader" else who]
            ways = [f"/api/v1/{verb}?{way}" for way in questions(site, verb)]
            for path in [*ways, ways[0].replace("/v1/", "/v0/")] if is_allowed and who != "admin" else ways[:1]:
                reply = site.server.call(path, token, b"" if verb == "login" else None, status=None)
                assert (reply.status in (401, 403)) != is_allowed and reply.status not in (400, 500), (path, reply.text)
                seen += reply.text + str(reply.headers)
    for verb in OWNERS:
        assert site.server.call(f"/api/v1/{verb}", token, status=None).status in (401, 403)
    for path, operations in site.paths.items():
        if "operationId" not in next(iter(operations.values())):
            seen += site.server.call(path, token, b"" if "post" in operations else None, status=None).text
    assert set(re.findall("ALICE|LEAD|NOBODY|UPLOAD", seen)) == sees
    assert ("alice" in seen) == (who in ("user", "staff", "admin"))


@pytest.mark.parametrize("question", [
    "jobs?user=-&q=cmd=~/{}/", "jobs?user=-&command={}-cmd", "load?command={}-cmd", "load?exclude-command={}-cmd",
    "load?exclude-user={}-eve", "jobs?user={}-eve", "sacct?q=JobName=~/{}/", "software?match={}", "jobs?uses={}*",
    "runs?user=-&program={}*", "load?user=-&exclude-job={job}", "job/{job}?", "profile?job={job}", "fit/{job}?",
    "search?arg={}", "search?arg={job}", "curves/{job}?", "jobs?user=-&whole&job={job}"])
@pytest.mark.parametrize("who", ["public", "user", "leader"])
def test_a_hidden_value_and_an_absent_one_get_the_same_answer(site, who, question):
    def answer(word, job):
        reply = site.server.call(f"/api/v1/{question.format(word, job=job)}&{ALL}&to=2030-01-01", site.tokens[who],
                                 status=None)
        return f"{reply.status} {reply.text} {reply.headers['Jobsight-Warning']}".replace(word, "").replace(job, "")

    assert answer("NOBODY", "103") == answer("NOWHERE", "109")


def test_totals_are_everyones_and_jobs_ones_own(site):
    totals = {who: site.server.ask(f"load?{ALL}&to=2025-03-01&daily&cluster=fox&host=n1&fmt=cpu", site.tokens[who])
              for who in ("public", "user", "staff")}
    assert totals["public"] == totals["user"] == totals["staff"] == [{"cpu": 400}]
    assert site.server.ask(f"load?{ALL}&to=2025-03-01&daily&user=alice&fmt=cpu", site.tokens["user"]) == [{"cpu": 100}]
    assert numbers(site.server.ask(f"jobs?{ALL}&user=-", site.tokens["leader"])) == [101]
    assert site.server.ask("job/101", site.tokens["leader"])["name"] == "LEAD-name"
    assert site.server.ask(f"metadata?{ALL}&user=alice&merge-by-job&fmt=host", site.tokens["staff"]) == [{"host": "n1"}]


@pytest.mark.parametrize("question", [
    "jobs?store=/", "jobs?data-dir=/", "jobs?jobanalyzer-dir=/", "jobs?arg=/etc/passwd", "load?config-file=/etc/passwd",
    "rules?check&arg=/etc/passwd", "parse/etc", "jobs?remote=unix:/none", "jobs?auth-file=/etc/passwd"])
def test_nothing_names_a_local_file(site, question):
    assert "only where the store is" in site.server.call(f"/api/v1/{question}", site.tokens["admin"], status=403).text


def test_looking_at_others_is_logged(site):
    log = site.server.account.store_directory() / "access.log"
    log.unlink(missing_ok=True)
    for who, question in [("user", "jobs?user=-"), ("staff", "jobs"), ("staff", "load"), ("staff", "jobs?user=alice"),
                          ("leader", "job/101")]:
        site.server.ask(question, site.tokens[who])
    assert [(line["user"], line["request"]) for line in map(json.loads, log.read_text().splitlines())] == [
        ("carol", "/api/v1/jobs?user=alice"), ("lena", "/api/v1/job/101")]
    assert json.loads(log.read_text().splitlines()[0]).keys() >= {"time", "cluster", "role", "address"}
    log.unlink()
    log.mkdir()
    site.server.call("/api/v1/jobs?user=alice", site.tokens["staff"], status=500)
    log.rmdir()


def test_names_hold_across_clusters_only_if_the_site_says_so(serve):
    server = serve()
    for cluster in ("fox", "saga", "other"):
        plant(server, server.token("n", "node", cluster), cluster, "alice", 100, "x", "p")

    def clusters(token):
        return numbers(server.ask(f"jobs?{ALL}&user=-", token), "cluster")

    alice = server.token("alice", "user", "fox")
    assert (clusters(alice), clusters(server.token("carol", "staff", "saga"))) == (["fox"], ["saga"])
    server.reload("[server]\nsame-users = fox, saga")
    assert (clusters(alice), clusters(server.token("alice", "user"))) == (["fox", "saga"], ["fox", "other", "saga"])


@pytest.mark.in_a_directory
def test_staff_of_one_cluster_see_nothing_of_another(serve, me, node):
    me.configure("[site]\ncluster = saga\n[agent]\nmetrics-command = echo fan 1")
    node.process(300, "app")
    for count in (1, 2):
        node.write({"proc/diskstats": f"8 0 sda {count} 0 {count} 0 0 0 0 0\n", "sys/block/sda/device/type": "0\n",
                    "proc/uptime": f"{1000 * count}.00 1.00\n"})
        node.sample()
    server = serve("[site]\ncluster = fox")
    for cluster, sees in (("saga", True), ("fox", False)):
        token = server.token("carol", "staff", cluster)
        for question in ("agents", "metrics", "devices", "metadata?bounds", "usage"):
            assert bool(server.ask(question, token)) == sees, question


@pytest.mark.parametrize("role", ["user", "staff"])
def test_a_token_without_a_cluster_is_of_the_sites_own_user(serve, role):
    server = serve("[site]\ncluster = fox")
    for cluster in ("fox", "saga"):
        plant(server, server.token("n", "node", cluster), cluster, "alice", 100, "x", "p")
    assert numbers(server.ask(f"jobs?{ALL}", server.token("alice", role)), "cluster") == ["fox"]


def test_a_leader_leads_on_the_cluster_that_is_named(serve):
    server = serve("[server]\nsame-users = *\nleaders = lena/fox=p")
    for cluster in ("fox", "saga"):
        plant(server, server.token("n", "node", cluster), cluster, "bob", 100, "x", "p")
    server.call("/add", server.token("n", "node", "other"), logs.steady(3, job=100, user="bob"))
    assert numbers(server.ask(f"jobs?{ALL}&user=-", server.token("lena", "user")), "cluster") == ["fox"]


def test_a_job_of_two_users_shows_each_their_part(serve, other):
    server = serve("[site]\ncluster = fox")
    node = server.token("n", "node")
    other.jobsight("run", "--", "workload", "name", "hers", "exit", 3, env={"SLURM_JOB_ID": "100"}, status=3)
    theirs = other.ask("job")
    server.client(other, node, "ship")
    now = round(time.time() - logs.START.timestamp())
    for step in (-60, 60):
        server.call("/add", node, logs.line(now + step, job=100, host=theirs["hosts"][0], pid=5))
    reports = {who: server.call("/api/v1/job/100", server.token(who, "user")).text for who in (theirs["user"], "alice")}
    assert "hers" in reports[theirs["user"]] and "hers" not in reports["alice"]


def test_staff_and_their_namesakes_keep_their_uploads_apart(serve, other):
    server = serve("[site]\ncluster = fox")
    staff, namesake = server.token("carol", "staff"), server.token("carol", "user", "saga")
    other.jobsight("run", "true")
    for token, cluster in ((staff, "laptop"), (namesake, "desktop")):
        server.client(other, token, "ship", "--cluster", cluster)
    assert [numbers(server.ask("jobs", token), "cluster") for token in (staff, namesake)] == [["laptop"], ["desktop"]]
