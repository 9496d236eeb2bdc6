"""Clusters and nodes at a glance: shares of capacity, downtime, peaks, and what summaries stand for."""

import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from harness import BUILD
from logs import accounting, load, local, sacct, stamp, steady
from made_up_site import DAY, HOUR, host, samples, set_clock, task


def overview(account, start, end, *words):
    return account.ask("overview", "--from", stamp(start * HOUR), "--to", stamp(end * HOUR), *words)


def column(rows, field):
    return [row[field] for row in rows]


def without_samples(store):
    """Leaves the heads of the blocks, and nothing in them that could be read."""
    with closing(sqlite3.connect(store / "jobsight.db")) as database, database:
        database.execute("UPDATE block_data SET data = x'00' WHERE id IN (SELECT id FROM blocks WHERE topic = 1)")


def test_shares_are_of_the_capacity_that_was_up_and_downtime_is_no_idleness(me):
    load(me, host("g1", 4), host("c1"), samples("g1", 20, task(20, 20, gib=30, cards=[0, 1], card_pct=50, card_gib=12)),
         samples("c1", 5), samples("c1", 5, start=15))
    rows = overview(me, 0, 20)
    assert column(rows, "start") == [stamp(hour * HOUR) for hour in range(20)]
    assert [[rows[hour][key] for key in ("cpu", "res", "gpu", "gpumem", "nodes", "up", "down")]
            for hour in (2, 10)] == [
        [25, 15, 25, 25, 2, 2, 0], [50, 30, 25, 25, 2, 1, 1]]
    assert [sum(column(rows, key)) for key in ("cpu_hours", "gpu_hours")] == [400, 20]
    idle, down = (overview(me, 0, 20, "--host", "c1")[hour] for hour in (2, 10))
    assert [(row["cpu"], row["gpu"], row["up"]) for row in (idle, down)] == [(0, None, 1), (None, None, 0)]
    assert [(row["host"], row["cpu"], row["up"], row["down"]) for row in overview(me, 0, 20, "--by", "node")] == [
        ("c1", 0, 0.5, 0), ("g1", 50, 1, 0)]


def test_a_node_that_went_silent_before_the_window_is_down_and_a_new_one_was_not(me):
    load(me, host("c1"), host("c2"), host("new", at=5 * DAY), samples("c1", 144), samples("c2", 2),
         samples("new", 24, start=120))
    rows = overview(me, 100, 144)
    assert [(row["nodes"], row["up"]) for row in (rows[0], rows[-1])] == [(2, 1), (3, 2)]
    summary = me.ask("uptime", "--summary", "--quick", "--from", stamp(96 * HOUR), "--to", stamp(144 * HOUR))
    assert {row["host"]: row["up_pct"] for row in summary} == {None: 60, "c1": 100, "c2": 0, "new": 100}


def test_namesakes_in_other_clusters_keep_their_own_figures(me):
    load(me, *(host("n1", cluster=name) + samples("n1", 14, task(14, 10), cluster=name) for name in "ab"), steady(3))
    assert [(row["cluster"], row["cores"], row["up"]) for row in overview(me, 0, 14, "--by", "node")][1:] == [
        ("a", 40, 1), ("b", 40, 1)]


@pytest.mark.parametrize("hours, step", [(6, 300), (24, HOUR), (7 * 24, HOUR), (20 * 24, DAY)])
def test_the_step_suits_the_window(me, hours, step):
    load(me, host("c1"), samples("c1", 1), samples("c1", 1, start=14), samples("c1", 1, start=600))
    rows = overview(me, 14, 14 + hours)
    assert column(rows, "start") == [stamp(14 * HOUR + at) for at in range(0, hours * HOUR, step)]


def test_a_long_series_is_reduced_and_keeps_its_peaks(me):
    load(me, host("c1"), samples("c1", 240, task(240, 4), task(0.5, 36, 100, job=101)))
    rows = overview(me, 0, 240, "--width", 20)
    assert len(rows) <= 21 and max(column(rows, "cpu")) < 20 and max(column(rows, "cpu_peak")) == 100
    assert "--width" in me.jobsight("overview", "--width", 0, status=2).stderr


def test_the_queue_follows_from_the_waits_where_nobody_read_it(me):
    me.configure("[site]\ncluster = hpc.example")
    load(me, host("c1"), samples("c1", 14), accounting(
        {"JobID": 1, "Submit": local(0), "Start": local(2 * HOUR), "End": local(3 * HOUR)},
        {"JobID": 2, "Submit": local(HOUR), "Start": local(1.5 * HOUR), "End": local(3 * HOUR)}))
    assert column(overview(me, 0, 14), "pending")[:3] == [1, 1.5, 0]


def test_a_job_with_no_time_of_submission_is_in_no_queue(me):
    me.configure("[site]\ncluster = hpc.example")
    load(me, host("c1"), samples("c1", 14), sacct(1, NodeList="c1", Submit=None))
    assert set(column(overview(me, 0, 14), "pending")) == {0}


def test_summaries_agree_with_samples_and_need_none(me):
    me.run(BUILD / "tests/simulate", "--nodes", 16, "--days", 6, "--interval", 600, "--seed", 2, "logs")
    me.jobsight("import", "logs")
    window = "--from", "2025-03-02", "--to", "2025-03-05"
    questions = [("overview",), ("overview", "--by", "node"), ("uptime", "--summary", "--quick"),
                 ("jobs", "-u", "-", "--whole"), ("usage", "--quick", "--per", "day")]
    answers = [me.ask(*words, *window) for words in questions]
    assert answers[2] == me.ask("uptime", "--summary", *window) and answers[2][0]["outages"] > 0
    for words, rows in zip(questions[:2], answers):
        for row, exact in zip(rows, me.ask(*words, *window, "--no-summaries"), strict=True):
            assert [row[key] for key in ("cpu", "res", "gpu", "up")] == approx(
                [exact[key] for key in ("cpu", "res", "gpu", "up")], abs=0.7)
    everything = me.ask("jobs", "-u", "-", "--from", "2025-01-01")
    assert answers[3] == [job for job in everything if job["end"] >= "2025-03-02" and job["start"] < "2025-03-06"]
    without_samples(me.store)
    assert [me.ask(*words, *window) for words in questions] == answers
    assert "damaged" in me.jobsight("overview", *window, "--no-summaries").stderr


def test_a_whole_job_keeps_its_other_nodes_and_its_start_before_it_is_summarised(me, serve):
    set_clock(me, 5)
    server = serve()
    server.call("/add", server.token("n", "node", "hpc.example"),
                "".join(samples(name, 5, task(5, 2, batch=True), task(1, job=7)) for name in ("c1", "c2")))
    job, = me.ask("jobs", "-u", "-", "--whole", "--from", "1h")
    assert (job["job"], job["start"], job["hosts"]) == (100, stamp(0), ["c1", "c2"])


def test_a_server_keeps_up_with_the_day_on_many_nodes(me, serve):
    def send(start, hours, names):
        set_clock(me, start + hours)
        server.call("/add", token,
                    "".join(host(name) + samples(name, hours, task(99, 10), start=start) for name in names))
        server.settle()

    def figures(start, end):
        return [(row["cpu"], row["up"])
                for row in server.ask(f"overview?from={stamp(start * HOUR)}&to={stamp(end * HOUR)}")]

    set_clock(me, 0)
    server = serve("[server]\nupkeep-share = 100%\n[alerts]\ninterval = 0")
    token, names = server.token("n", "node", "hpc.example"), [f"c{i}" for i in range(40)]
    send(0, 3, names)
    send(3, 10, names[1:])
    assert figures(0, 13) == [(25, 40)] * 3 + [(25, 39)] * 10
    # The last one's samples come late, and midnight passes.
    send(3, 10, names[:1])
    send(13, 3, names)
    server.stop()
    without_samples(me.store)
    for start, rows in ((0, 16), (10, 72)):
        assert [(row["cpu"], row["up"]) for row in overview(me, start, 16)] == [(25, 40)] * rows
    assert me.jobsight("overview", "--from", "6h").stderr == ""
    set_clock(me, 17)
    assert me.ask("overview", "--from", "6h")[-1]["end"] < stamp(16.1 * HOUR)
