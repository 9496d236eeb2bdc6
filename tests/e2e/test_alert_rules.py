"""What raises an alert: each built-in rule with its near misses, and each scope of a site's own."""

import json

import pytest

from harness import BUILD
from logs import accounting, config, load, local, stamp, write
from made_up_site import DAY, HOUR, host, samples, site_rules, task

GPU_HOST = host("g1", 4)


def on_gpu_host(*tasks, hours=14):
    return [GPU_HOST, samples("g1", hours, *tasks)]


def small_jobs(count, hours, **more):
    return [task(hours, 2, job=100 + i, **more) for i in range(count)]


def batch_job(hours=2, cores=1, gib=1, cpus=16, mem="64G", **row):
    return [host("c1"), samples("c1", hours, task(hours, cores, gib=gib, batch=True)),
            accounting({"JobID": 100, "NodeList": "c1", "AllocTRES": f"cpu={cpus},mem={mem},node=1",
                        "End": local(hours * HOUR), "Timelimit": "03:00:00", **row})]


def on_big_card(hours, card_gib, smaller=GPU_HOST):
    return [smaller + host("big", 4, 80), samples("big", 4, task(hours, cards=[0], card_gib=card_gib))]


CASES = {
    "cpuhog": (on_gpu_host(task(1, 4)), ["cpuhog"]),
    "cpuhog: under a tenth": (on_gpu_host(task(1, 3.5)), []),
    "cpuhog: with a card": (on_gpu_host(task(1, 8, cards=[0])), []),
    "cpuhog: on a host without cards": ([host("c1"), samples("c1", 2, task(1, 8))], []),
    "cpuhog: on a host that is not described": ([samples("g1", 2, task(1, 8))], []),
    "vampire": (on_gpu_host(*small_jobs(3, 1.5)), ["vampire"]),
    "vampire: too short": (on_gpu_host(*small_jobs(3, 0.5)), []),
    "vampire: three people": (on_gpu_host(*(task(2, 2, job=100 + i, user=f"u{i}") for i in range(3))), []),
    "vampire: with a pause": (on_gpu_host(*small_jobs(3, 0.7), *(task(0.7, 2, 1.5, job=200 + i) for i in range(3))),
                              []),
    "gpuhog": (on_gpu_host(task(13, cards=[0, 1, 2])), ["gpuhog"]),
    "gpuhog: two cards": (on_gpu_host(task(13, cards=[0, 1])), []),
    "gpuhog: two jobs on the same two": (on_gpu_host(*small_jobs(2, 13, cards=[0, 1], card_pct=40, card_gib=9)), []),
    "gpuhog: eleven hours": (on_gpu_host(task(11, cards=[0, 1, 2])), []),
    "gpuhog: in a queue": (on_gpu_host(task(13, cards=[0, 1, 2], batch=True)), []),
    "gpuhog: a silence is no evidence": ([GPU_HOST, *(samples("g1", 5, task(20, cards=[0, 1, 2]), start=start)
                                                      for start in (0, 12))], []),
    "whale of memory": (on_gpu_host(*small_jobs(2, 13, gib=40, cards=[0], card_pct=40, card_gib=9)), ["whale"]),
    "whale of CPUs": ([host("c1"), samples("c1", 14, task(13, 16), task(13, 16, job=101))], ["whale"]),
    "whale of GPUs": (on_gpu_host(*(task(13, job=100 + i, cards=[i]) for i in range(4))), ["gpuhog", "whale"]),
    "whale: two people": ([host("c1"), samples("c1", 14, task(13, 16), task(13, 16, job=101, user="bob"))], []),
    "greedy": (batch_job(), ["greedy"]),
    "greedy: it needs the memory": (batch_job(gib=40), []),
    "greedy: it needs the cores": (batch_job(cores=8), []),
    "mouse": (on_big_card(3, 10), ["mouse"]),
    "mouse: it needs the card": (on_big_card(3, 50), []),
    "mouse: too short": (on_big_card(1, 10), []),
    "mouse: the site has no smaller": (on_big_card(3, 10, smaller=""), []),
    "zombie": (on_gpu_host(task(2, 0, cmd="solver <defunct>")), ["zombie"]),
    "zombie: reaped in time": (on_gpu_host(task(0.5, 0, cmd="solver <defunct>")), []),
    "login-abuse": ([host("login1"), samples("login1", 2, task(1, 4))], ["login-abuse"]),
    "login-abuse: a short build": ([host("login1"), samples("login1", 2, task(0.2, 8))], []),
    "login-abuse: an editor": ([host("login1"), samples("login1", 2, task(2, 0.1))], []),
    "idle-gpu": (on_gpu_host(task(9, cards=[0], card_pct=0), hours=2), ["idle-gpu"]),
    "idle-gpu: it may be starting": (on_gpu_host(task(9, cards=[0], card_pct=0), hours=0.5), []),
    "idle-gpu: around a long silence": ([GPU_HOST, *(samples("g1", 3, task(30, cards=[0], card_pct=0), start=start)
                                                     for start in (0, 24))], ["idle-gpu"]),
    "idle-gpu: two samples are no evidence": ([GPU_HOST,
                                               *(samples("g1", 0, task(30, cards=[0], card_pct=0), start=start)
                                                 for start in (0, 10))], []),
}


def replay(account, *words):
    return account.ask("alerts", "--replay", *words)


def rules_of(account, *words):
    return sorted(alert["rule"] for alert in replay(account, *words))


@pytest.mark.parametrize("name", CASES)
def test_a_built_in_rule(me, name):
    texts, expected = CASES[name]
    load(me, *texts)
    assert rules_of(me) == expected


@pytest.mark.parametrize("form, seed", [("json", 1), ("json", 2), ("csv", 3)])
def test_a_replay_finds_every_planted_offender_and_nobody_else(me, form, seed):
    me.run(BUILD / "tests/simulate", "--preset", "small", "--format", form, "--seed", seed, "logs")
    planted = json.loads((me.home / "logs/truth.json").read_text())["offenders"]
    kinds = "cpuhog,vampire,gpuhog,whale,mouse,zombie,greedy"
    assert {offender["kind"] for offender in planted} == set(kinds.split(","))
    in_place = replay(me, "--rule", kinds, "--data-dir", "logs", "--from", "2025-03-01", "--to", "2025-03-03")
    me.jobsight("import", "logs")
    assert replay(me, "--rule", kinds) == in_place
    # CSV has no requests.
    assert sorted((alert["rule"], alert["user"], alert["host"]) for alert in in_place) == sorted(
        (offender["kind"], offender["user"], offender["node"]) for offender in planted
        if form == "json" or offender["kind"] != "greedy")


def test_a_replay_says_when_and_stores_and_sends_nothing(me):
    me.configure("[alerts]\ncommand = touch told")
    load(me, *on_gpu_host(task(2, 8, start=3)))
    me.jobsight("subscribe", "all", "--to", "command")
    alert, = replay(me)
    assert [alert[key] for key in ("rule", "user", "host", "first_seen", "last_seen", "jobs", "id")] == [
        "cpuhog", "alice", "g1", stamp(3 * HOUR), stamp(5 * HOUR), "100", None]
    assert replay(me, "--from", stamp(6 * HOUR)) == replay(me, "--to", stamp(2 * HOUR)) == []
    assert me.ask("alerts", "--all") == [] and not (me.home / "told").exists()


def test_it_says_where_the_work_would_fit(me):
    load(me, host("c1"), host("login1"), *on_gpu_host(task(1, 8)), samples("login1", 2, task(1, 4, job=7)))
    assert [alert["fit"] for alert in replay(me)] == ["c1 of hpc.example"] * 2


@pytest.mark.parametrize("others_cores, waiting", [(2, 0), (30, 1)])
def test_others_wait_on_a_host_only_if_it_is_full(me, others_cores, waiting):
    load(me, *on_gpu_host(task(1, 8), task(1, others_cores, user="bob", job=101, cards=[0])))
    assert [alert["waiting"] for alert in replay(me)] == [waiting]


def test_others_wait_in_the_same_partition(me):
    late = {"Submit": local(0), "Start": local(2 * HOUR), "End": local(3 * HOUR), "NodeList": "c9"}
    load(me, *batch_job(), accounting({"JobID": 101, "User": "bob", **late}, {"JobID": 102, "User": "bob", **late},
                                      {"JobID": 103, "User": "cy", "Partition": "other", **late},
                                      {"JobID": 104, **late}, {"JobID": 105, "User": "dan", "NodeList": "c9"}))
    assert [alert["waiting"] for alert in replay(me, "--rule", "greedy")] == [1]


@pytest.mark.parametrize("heading, found", [
    ("[rule cpuhog during 2025-03-01..2025-03-01]", [3]), ("[rule cpuhog during 2025-03-02..2025-06-01]", [1]),
    ("[rule cpuhog during 12-20..03-02]", [3]), ("[rule cpuhog during 2024-03-01..2024-03-31]", [1, 3]),
    ("[rule cpuhog cluster other]", [1, 3]), ("[rule cpuhog cluster hpc.example]", [])])
def test_thresholds_vary_by_date_and_cluster(me, heading, found):
    site_rules(me, f"{heading}\n$share = 50%")
    load(me, *on_gpu_host(task(1, 8), task(1, 8, 48, "bob", 101), hours=50))
    assert [int(alert["first_seen"][8:10]) for alert in replay(me)] == found


def test_any_finding_can_raise_an_alert_and_an_alert_is_no_finding(me):
    load(me, *batch_job())
    assert "greedy" not in me.ask("jobs", "-u", "-", "--from", "2025-03-01", "--fmt", "findings")[0]["findings"]
    site_rules(me, "[rule serial-code]\nalert = yes\n[rule greedy]\nexempt-accounts = pro*")
    assert rules_of(me) == ["serial-code"]


@pytest.mark.parametrize("rule, expected", [
    ("scope = node\nwhen = users >= 2 and cpu > 50%\nfor = 2h", [(None, "c1", None)]),
    ("scope = node\nwhen = users >= 2 and cpu > 50%\nfor = 4h", []),
    ("scope = user-host\nwhen = cores > 12", [("bob", "c1", None)]),
    ("scope = user-host\nwhen = cores > 5\nexempt-users = b*", [("alice", "c1", None), ("alice", "c2", None)]),
    ("scope = user\nperiod = 2d\nwhen = cpu-hours > 50", [("alice", None, None)]),
    ("scope = user\nperiod = 1d\nwhen = cpu-hours > 50", []),
    ("scope = project\nperiod = 2d\nwhen = cpu-hours > 100", [(None, None, "proj")]),
    ("scope = cluster\nwhen = taken > 25%\nfor = 2h", [(None, None, None)]),
    ("scope = cluster\nwhen = taken > 50%\nfor = 2h", [])])
def test_a_sites_rule_in_each_scope(me, rule, expected):
    site_rules(me, f"[rule *]\nenabled = no\n[rule mine]\nenabled = yes\nevidence = On {{cluster}}.\n{rule}")
    load(me, host("c1"), host("c2"),
         samples("c1", 28, task(3, 10, batch=True), task(3, 15, user="bob", job=101, batch=True)),
         samples("c2", 28, task(3, 10, 24, job=102, batch=True)),
         accounting({"JobID": 100, "NodeList": "c1", "End": local(3 * HOUR)},
                    {"JobID": 101, "NodeList": "c1", "End": local(3 * HOUR), "User": "bob"},
                    {"JobID": 102, "NodeList": "c2", "Start": local(DAY), "End": local(27 * HOUR)}))
    assert [(alert["user"], alert["host"], alert["project"]) for alert in replay(me)] == expected


@pytest.mark.parametrize("text, mistake", [
    ("[rule mine]\nscope = node\nwhen = runtime > 1h\nevidence = x",
     "no field 'runtime' in this scope, which has: host"),
    ("[rule mine]\nscope = planet\nwhen = cpu > 1\nevidence = x", "planet"),
    ("[rule mine]\nscope = node\nfor = a while\nwhen = cpu > 1\nevidence = x", "a while"),
    ("[rule mine]\nscope = user\nperiod = 5h\nwhen = cpu-hours > 1\nevidence = x", "whole days"),
    ("[rule mine]\nlike = no%sthing%n", "no%sthing%n"), ("[rule mine]\nlike = mine", "mine"),
    ("[rule cpuhog during summer]\n$share = 1%", "during"),
    ("[rule cpuhog during 2025-08-01..2025-06-01]\n$share = 1%", "during")])
def test_a_mistake_is_named_and_the_other_rules_still_work(me, text, mistake):
    site_rules(me, text)
    load(me, *on_gpu_host(task(1, 8)))
    assert mistake in me.jobsight("rules", "--check", status=1).stderr
    assert rules_of(me) == ["cpuhog"]


@pytest.mark.parametrize("threshold, rules",
                         [("$programs = x|sol", ["misplaced"]), ("$projects = proj$", ["misplaced"]),
                          ("$programs = olver", [])])
def test_a_site_says_what_does_not_belong_on_a_cluster(me, threshold, rules):
    site_rules(me, f"[rule misplaced cluster hpc.example]\n{threshold}")
    load(me, *batch_job(cores=16), samples("c1", 2, task(2, 0, batch=True, cmd="bash")).replace("1100", "1101"))
    assert rules_of(me) == rules


@pytest.mark.parametrize("granted_on, rules", [("saga", ["misplaced"]), ("hpc.example", []), ("", [])])
def test_a_project_belongs_where_it_is_granted_time(me, granted_on, rules):
    load(me, *batch_job(cores=16))
    me.jobsight("projects", "import", write(me, "projects", f"project,cluster\nproj,{granted_on}\n"))
    assert rules_of(me) == rules


@pytest.mark.parametrize("cores_elsewhere, rules", [(4, ["unused-capacity"]), (30, [])])
def test_one_cluster_is_strained_while_another_has_room(me, cores_elsewhere, rules):
    load(me, *(host("c1", cluster=name) + samples("c1", 8, task(8, cores, batch=True), cluster=name)
               for name, cores in (("fox", 39), ("saga", cores_elsewhere))))
    assert [(alert["rule"], alert["cluster"]) for alert in replay(me)] == [(rule, "fox") for rule in rules]
    assert all("90% of saga stood free" in alert["evidence"] for alert in replay(me))


@pytest.mark.parametrize("hours, first_day, last_day, is_found", [
    (100000, "03-01", "03-08", True), (3000, "03-01", "03-08", False), (300, "03-01", "03-08", True),
    (100000, "03-01", "12-31", False), (100000, "02-01", "03-08", False)],
    ids=["unused", "on pace", "overdrawn", "just begun", "mostly before the records"])
def test_use_is_far_from_the_grant(me, hours, first_day, last_day, is_found):
    load(me, *batch_job(hours=72, cores=16))
    me.jobsight("projects", "import",
                write(me, "projects", f"project,hours,start,end\nPROJ,{hours},2025-{first_day},2025-{last_day}\n"))
    assert [alert["project"] for alert in replay(me, "--rule", "grant")] == ["proj"] * is_found


@pytest.mark.parametrize("rows, is_accounted, clusters", [
    (["hpc,100000,03-01"], True, ["hpc.example"]), (["hpc,100000,03-01"], False, []), (["fox,100000,03-01"], True, []),
    ([",300,03-01", ",2700,03-02"], True, [])],
                         ids=["on its cluster", "no accounting", "a silent cluster", "topped up"])
def test_a_grant_is_judged_only_on_what_is_known(me, rows, is_accounted, clusters):
    load(me, *batch_job(hours=72, cores=16)[:2 + is_accounted])
    table = "".join(f"proj,{row[:-5]}2025-{row[-5:]},2025-03-08\n" for row in rows)
    me.jobsight("projects", "import", write(me, "projects", f"project,cluster,hours,start,end\n{table}"))
    assert [alert["cluster"] for alert in replay(me, "--rule", "gr*")] == clusters


def test_a_configuration_describes_hosts_too(me):
    load(me, samples("g1", 2, task(1, 4)), config({"hostname": "g1", "gpu_cards": 2, "gpumem_gb": 48}))
    assert rules_of(me) == ["cpuhog"]
