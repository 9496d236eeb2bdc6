"""An alert's life: raised once, handled by staff, resolved by quiet and never by silence."""

from logs import load, stamp
from made_up_site import HOUR, hog, host, samples, set_clock, site_rules, task


def run(account):
    """How many alerts a round raises."""
    return int(account.jobsight("alerts", "run").stdout.split()[1])


def states(account):
    return [alert["state"] for alert in account.ask("alerts", "--all")]


def quiet(account, start, hours):
    load(account, samples("g1", hours, start=start))
    set_clock(account, start + hours)


def test_an_alert_is_raised_once_and_grows(me):
    hog(me)
    assert [run(me), run(me)] == [1, 0]
    hog(me, start=30, job=101)
    assert run(me) == 0
    alert, = me.ask("alerts")
    assert [alert[key] for key in ("id", "rule", "state", "user", "host", "first_seen", "last_seen", "jobs")] == [
        1, "cpuhog", "open", "alice", "g1", stamp(0), stamp(31 * HOUR), "100,101"]


def test_quiet_days_resolve_it_and_a_relapse_is_a_new_one(me):
    hog(me)
    run(me)
    quiet(me, 2, 60)
    assert (run(me), states(me)) == (0, ["open"])
    quiet(me, 62, 20)
    assert (run(me), states(me), me.ask("alerts")) == (0, ["resolved"], [])
    hog(me, start=100, job=101)
    assert (run(me), states(me)) == (1, ["resolved", "open"])


def test_missing_data_resolves_nothing(me):
    hog(me)
    run(me)
    load(me, samples("other", 200))
    set_clock(me, 200)
    assert (run(me), states(me)) == (0, ["open"])
    quiet(me, 200, 1)
    assert (run(me), states(me)) == (0, ["open"])
    hog(me, start=202, job=101)
    assert (run(me), states(me)) == (0, ["open"])


def test_a_sample_now_and_then_is_no_quiet(me):
    hog(me)
    run(me)
    load(me, *(samples("g1", 0.5, start=start) for start in range(4, 150, 6)))
    set_clock(me, 150)
    assert (run(me), states(me)) == (0, ["open"])


def test_other_nodes_do_not_resolve_a_batch_jobs_alert(me):
    load(me, host("g1", 4), samples("g1", 2, task(200, cards=[0], card_pct=0, batch=True)))
    set_clock(me, 2)
    assert run(me) == 1
    load(me, samples("c1", 100))
    set_clock(me, 100)
    assert (run(me), states(me)) == (0, ["open"])


def test_late_data_is_judged_before_it_counts_as_quiet(me):
    busy = task(100, cards=[0, 1, 2])
    load(me, host("g1", 4), samples("g1", 13, busy))
    for hours in (13, 159):
        set_clock(me, hours)
        run(me)
    load(me, samples("g1", 147, busy, start=13))
    set_clock(me, 160)
    assert (run(me), states(me), me.ask("alerts")[0]["last_seen"]) == (0, ["open"], stamp(100 * HOUR))


def test_late_data_raises_its_alert_and_joins_one_that_is_there(me):
    hog(me, start=20)
    run(me)
    hog(me, start=10, job=99)
    hog(me, start=10, user="bob", name="g2")
    set_clock(me, 23)
    assert run(me) == 1
    assert [(alert["user"], alert["first_seen"], alert["last_seen"]) for alert in me.ask("alerts")] == [
        ("alice", stamp(10 * HOUR), stamp(21 * HOUR)), ("bob", stamp(10 * HOUR), stamp(11 * HOUR))]


def test_what_happened_during_a_pause_is_found(me):
    quiet(me, 0, 1)
    run(me)
    hog(me, start=5)
    set_clock(me, 200)
    assert run(me) == 1


def test_a_condition_that_holds_across_rounds_is_one_alert(me):
    hog(me)
    raised = []
    for start in range(0, 120, 10):
        load(me, samples("g1", 10, task(200, user="bob", job=7, cards=[0, 1, 2]), start=start + 3))
        set_clock(me, start + 13)
        raised.append(run(me))
    assert raised == [1, 1] + [0] * 10
    assert me.ask("alerts", "--rule", "gpuhog")[0]["last_seen"] == stamp(123 * HOUR)


def test_staff_acknowledge_snooze_resolve_and_reopen(me):
    hog(me)
    run(me)
    assert me.jobsight("alerts", "ack", 1).stdout == "Alert 1 is acknowledged.\n"
    hog(me, start=3, job=101)
    assert (run(me), states(me)) == (0, ["acknowledged"])
    me.jobsight("alerts", "snooze", 1, "--for", "2d")
    hog(me, start=6, job=102)
    assert (run(me), states(me), me.ask("alerts")) == (0, ["snoozed"], [])
    set_clock(me, 60)
    assert states(me) == ["acknowledged"]
    me.jobsight("alerts", "resolve", 1)
    assert (run(me), states(me)) == (0, ["resolved"])
    assert "reopen it first" in me.jobsight("alerts", "snooze", 1, status=1).stderr
    me.jobsight("alerts", "reopen", 1)
    assert states(me) == ["open"]


def test_one_that_was_resolved_too_soon_opens_again_unannounced(me):
    hog(me)
    run(me)
    me.jobsight("alerts", "resolve", 1)
    hog(me, start=5, job=101)
    assert (run(me), states(me)) == (0, ["open"])


def test_an_unknown_id_changes_none_of_them(me):
    hog(me)
    run(me)
    assert "no alert '7'" in me.jobsight("alerts", "resolve", 1, 7, status=1).stderr
    assert "ids" in me.jobsight("alerts", "resolve", status=2).stderr
    assert states(me) == ["open"]


def test_repeat_offenders_come_first(me):
    hog(me, user="bob", name="g3")
    hog(me, name="g1")
    hog(me, name="g2")
    for start in (3, 6):
        hog(me, start, "cy", 100 + start, "g4")
    run(me)
    me.jobsight("alerts", "resolve", me.ask("alerts", "--host", "g2")[0]["id"])
    assert [(row["user"], row["alerts"], row["open"]) for row in me.ask("alerts", "--by", "user")] == [
        ("alice", 2, 1), ("cy", 1, 1), ("bob", 1, 1)]
    assert [alert["host"] for alert in me.ask("alerts", "--user", "bob")] == ["g3"]


def test_show_has_the_evidence_and_a_draft_in_which_text_stays_text(me):
    site_rules(me, "[rule cpuhog]\nadvice = Ask us.")
    hog(me, user="al\x1b[2Jice")
    run(me)
    text = me.jobsight("alerts", "show", 1).stdout
    assert "20% of the CPUs" in text and "Hello al" in text and "Ask us." in text and "Nobody else" in text
    assert "\x1b" not in text + me.jobsight("alerts").stdout and max(map(len, text.splitlines())) <= 80


def test_alerts_are_in_a_backup_and_forgotten_with_their_user(me):
    hog(me)
    hog(me, user="bob", name="g2")
    run(me)
    me.jobsight("backup", "saved")
    me.jobsight("restore", "saved", "--store", "restored")
    assert me.ask("alerts", "--store", "restored") == me.ask("alerts") != []
    me.jobsight("forget", "alice")
    assert [alert["user"] for alert in me.ask("alerts", "--all")] == ["bob"]
    assert b"alice" not in me.stored_bytes()
