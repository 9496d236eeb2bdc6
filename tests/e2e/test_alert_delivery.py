"""Who is told, how, and that it is once."""

import email
import email.policy
import json
import sqlite3
import ssl
from contextlib import closing

import pytest
from aiosmtpd.smtp import AuthResult

from harness import wait_until
from logs import accounting, config, load, local, sample, write
from made_up_site import HOUR, hog, host, samples, set_clock, task
from receivers import MailServer, Webhook, text_of

SITE = "[site]\ncluster = hpc.example\n"


@pytest.fixture
def post(me):
    with closing(MailServer()) as server:
        server.settings = f"{SITE}[mail]\nsmtp = {server.address}\ndomain = uni.example\n"
        me.configure(server.settings)
        yield server


def run(account):
    return account.jobsight("alerts", "run")


def subjects(post):
    return [(mail.recipients[0].split("@")[0], mail["Subject"].removeprefix("[jobsight] ")) for mail in post.take()]


def await_rounds(server, count=2):
    before = server.counter("alert_rounds_total")
    wait_until(lambda: server.counter("alert_rounds_total") >= before + count)


def test_mail_arrives_once_across_restarts(me, post, serve):
    set_clock(me, 2)
    server = serve(post.settings + "[alerts]\ninterval = 100ms")
    server.call("/api/v1/subscribe?arg=all", server.token("carol", "staff"), b"")
    hog(me)
    wait_until(lambda: post.mails)
    server.stop()
    server.start()
    await_rounds(server)
    assert server.counter("alert_round_peak_bytes") > 1 << 20
    mail, = post.take()
    assert mail.recipients == ["carol@uni.example"]
    assert mail["Subject"] == "[jobsight] cpuhog: alice on g1 of hpc.example"
    assert "Hello alice," in text_of(mail) and not mail.defects and mail["Date"].datetime.year == 2025

    post.is_down = True
    hog(me, user="bob", name="g2")
    wait_until(lambda: "tried again" in server.log.read_text())
    server.kill()
    # The round that it had begun ends by itself.
    run(me)
    post.is_down = False
    set_clock(me, 3)
    server.start()
    await_rounds(server)
    assert subjects(post) == [("carol", "cpuhog: bob on g2 of hpc.example")]
    assert server.counter("alert_round_failures_total") == 0


def test_each_gets_the_rules_and_clusters_that_they_chose(me, post):
    for name, words in {"all": ["all"], "cpu": ["cpu*,zombie"], "gpu": ["gpuhog"], "fox": ["all", "--cluster", "fox"],
                        "gone": ["all"]}.items():
        me.jobsight("subscribe", *words, "--to", f"{name}@uni.example")
    me.jobsight("subscribe", "cancel", me.ask("subscribe")[-1]["id"])
    hog(me)
    hog(me, cluster="fox")
    run(me)
    assert [(name, subject.split()[-1]) for name, subject in subjects(post)] == [
        ("all", "fox"), ("all", "hpc.example"), ("cpu", "fox"), ("cpu", "hpc.example"), ("fox", "fox")]
    me.jobsight("subscribe", "all", "--to", "late@uni.example")
    run(me)
    assert subjects(post) == []


def test_digests_come_once_a_day_or_week(me, post):
    # The start is a Saturday at ten.
    set_clock(me, 0)
    for period in ("day", "week"):
        me.jobsight("subscribe", "all", "--digest", period, "--to", f"{period}@uni.example")
    told = []
    for start, user in ((0, "ann"), (3, "ben"), (14, "cy"), (17, "dan"), (38, "eve"), (41, "fay")):
        hog(me, start, user, job=100 + start)
        run(me)
        told.append([subject for _, subject in subjects(post)])
    assert told == [[], [], ["3 new alerts in the last day"], [],
                    ["2 new alerts in the last day", "5 new alerts in the last week"], []]


def test_a_flood_is_one_message(me, post):
    me.jobsight("subscribe", "all", "--to", "staff@uni.example")
    load(me, host("g1", 4), samples("g1", 2, *(task(1, 4, user=f"u{i}", job=100 + i) for i in range(12))))
    set_clock(me, 2)
    run(me)
    assert subjects(post) == [("staff", "12 new alerts")]


def test_users_are_mailed_only_if_the_site_says_so_and_never_their_namesakes(me, post):
    hog(me)
    run(me)
    assert post.take() == []
    me.configure(post.settings + "to-users = yes")
    hog(me, user="bob", name="g2")
    hog(me, user="cy", cluster="elsewhere")
    assert "has no address" in run(me).stderr
    mail, = post.take()
    assert mail.recipients == ["bob@uni.example"] and text_of(mail).startswith("Hello bob,")


@pytest.mark.parametrize("user",
                         ["eve\r\nBcc: x@else.example", "x@else.example,eve", "blåbær\n.\nQUIT", "=?utf-8?q?x?="])
def test_a_name_stays_text_in_a_mail(me, post, user):
    me.configure(post.settings + "to-users = yes")
    me.jobsight("subscribe", "all", "--to", "staff@uni.example")
    hog(me, user=user)
    run(me)
    mail, = post.take()
    assert (mail.recipients, mail["Bcc"], mail.defects) == (["staff@uni.example"], None, [])
    assert user.splitlines()[0] in mail["Subject"]


def test_a_message_is_tried_for_a_week(me, post):
    me.jobsight("subscribe", "all", "--to", "staff@uni.example")
    post.is_down = True
    hog(me)
    assert "tried again" in run(me).stderr
    set_clock(me, 100)
    assert run(me).stderr == ""
    set_clock(me, 200)
    assert "dropped" in run(me).stderr
    post.is_down = False
    set_clock(me, 300)
    assert "delivered 0" in run(me).stdout


def test_refused_addresses_hold_up_no_others_and_cancelling_drops_what_waits(me, post):
    for name in ("unknown1", "unknown2", "unknown3", "unknown4", "staff"):
        me.jobsight("subscribe", "all", "--to", f"{name}@uni.example")
    assert "is the same" in me.jobsight("subscribe", "all", "--to", "staff@uni.example", status=1).stderr
    hog(me)
    run(me)
    assert [name for name, _ in subjects(post)] == ["staff"]
    post.is_down = True
    hog(me, user="bob", name="g2")
    run(me)
    me.jobsight("subscribe", "cancel", me.ask("subscribe")[4]["id"])
    post.is_down = False
    set_clock(me, 3)
    run(me)
    assert post.take() == []


def test_a_subscription_that_may_never_get_anything_is_warned_of(me):
    load(me, config({"hostname": "n1"}, aliases=["hpc"]))
    for words, warning in ((["timed-out"], "alert = yes"), (["all", "--cluster", "fxo"], "no cluster 'fxo'")):
        assert warning in me.jobsight("subscribe", *words, "--to", "staff@uni.example").stderr
    me.jobsight("subscribe", "all", "--cluster", "hpc", "--to", "staff@uni.example")
    assert me.ask("subscribe")[-1]["cluster"] == "hpc.example"


def test_a_password_goes_only_over_tls(me, post):
    me.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj",
           "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "certificate")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(me.home / "certificate", me.home / "key")
    login = f"smtp-login = {me.home / write(me, 'login', 'robot:secret')}\n"
    me.configure(post.settings + login)
    me.jobsight("subscribe", "all", "--to", "staff@uni.example")
    hog(me)
    assert "STARTTLS" in run(me).stderr and post.take() == []
    with closing(MailServer(tls_context=context, auth_required=True, authenticator=lambda *given: AuthResult(
            success=tuple(given[-1]) == (b"robot", b"secret")))) as guarded:
        me.configure(f"[site]\nca-file = {me.home}/certificate\n[mail]\nsmtp = {guarded.address}\n{login}")
        # The certificate is of today.
        del me.environment["PRETEND_CLOCK"]
        run(me)
        assert len(guarded.take()) == 1


def test_sendmail_gets_the_mail_on_its_input(me):
    (me.home / write(me, "sendmail", '#!/bin/sh\necho "$*" > words\ncat > mail\n')).chmod(0o755)
    me.configure(f"[mail]\nsendmail = {me.home}/sendmail\nfrom = support@uni.example")
    me.jobsight("subscribe", "all", "--to", "staff@uni.example")
    hog(me)
    run(me)
    assert (me.home / "words").read_text() == "-i -f support@uni.example -- staff@uni.example\n"
    assert "cpuhog" in text_of(email.message_from_bytes((me.home / "mail").read_bytes(), policy=email.policy.default))


def test_a_webhook_gets_json_and_is_tried_again(me):
    with closing(Webhook()) as hook:
        me.jobsight("subscribe", "all", "--to", hook.url)
        hook.status = 503
        hog(me)
        warning = run(me).stderr
        assert "503" in warning and "secret-path" not in warning
        hook.status = 200
        for hours in (3, 4):
            set_clock(me, hours)
            run(me)
        (alert,), = [body["alerts"] for body in hook.bodies]
        assert alert.pop("draft").startswith("Hello alice") and [alert] == me.ask("alerts")


def test_the_sites_command_gets_json_and_no_name_is_run(me):
    user = "$(touch run); `touch run`'\""
    me.configure("[alerts]\ncommand = test -e ready && cat >> told")
    me.jobsight("subscribe", "all", "--to", "command")
    hog(me, user=user)
    assert "status 1" in run(me).stderr
    (me.home / "ready").touch()
    set_clock(me, 3)
    run(me)
    assert json.loads((me.home / "told").read_text())["alerts"][0]["user"] == user and not (me.home / "run").exists()


@pytest.mark.parametrize("words, mistake", [
    (["cpuhgo"], "no rule 'cpuhgo'"), (["all", "--to", "a@b.example, c@d.example"], "one mail address"),
    (["all", "--to", "file:///dev/null"], "one mail address"), (["all", "--digest", "hour"], "day or week"),
    (["all", "--to", "command"], "no 'command'"),
    (["all"], "--to"), (["job-end"], "not turned on"), (["cancel", "1"], "no subscription")])
def test_a_wrong_subscription_is_refused(me, words, mistake):
    assert mistake in me.jobsight("subscribe", *words, status=None).stderr
    assert me.ask("subscribe") == []


def subscribe(server, token, query, status=200):
    return server.call(f"/api/v1/subscribe?{query}", token, b"", status).text


def test_who_may_subscribe_to_what(me, post, serve):
    server = serve(post.settings + "job-end = yes\n[alerts]\ninterval = 0")
    alice, carol, admin = (server.token(*who) for who in (("alice", "user"), ("carol", "staff"), ("root", "admin")))
    for token, query in ((alice, "arg=all"), (alice, "arg=job-end&to=bob@uni.example"), (carol, "arg=all&to=command"),
                         (carol, f"arg=all&to={server.url}")):
        subscribe(server, token, query, 403)
    subscribe(server, alice, "arg=job-end")
    subscribe(server, carol, "arg=all&to=desk@uni.example")
    subscribe(server, carol, "arg=cancel&arg=1", 404)
    assert [[row["user"] for row in server.ask("subscribe", token)] for token in (alice, carol, admin)] == [
        ["alice"], ["carol"], ["alice", "carol"]]
    server.call("/api/v1/subscribe?arg=cancel&arg=1", alice, status=405)
    server.call("/api/v1/alerts?arg=run", admin, b"", 403)


def test_staff_hear_of_their_own_cluster_and_only_while_they_are_staff(me, post, serve):
    server = serve(post.settings + "[alerts]\ninterval = 0")
    carol, dan = server.token("carol", "staff", "fox"), server.token("dan", "staff")
    subscribe(server, carol, "arg=all&to=carol@uni.example")
    subscribe(server, dan, "arg=all")
    me.jobsight("token", "revoke", me.ask("token", "list")[-1]["id"])
    hog(me)
    hog(me, cluster="fox")
    assert "dan is no longer of the staff" in run(me).stderr
    assert subjects(post) == [("carol", "cpuhog: alice on g1 of fox")]
    own, other = (alert["id"] for alert in me.ask("alerts"))
    assert [alert["id"] for alert in server.ask("alerts", carol)] == [own]
    server.call(f"/api/v1/alerts?arg=ack&arg={other}", carol, b"", 404)
    server.call(f"/api/v1/alerts?arg=ack&arg={own}", carol, b"")
    assert [alert["handled_by"] for alert in me.ask("alerts")] == ["carol", None]


@pytest.mark.in_a_directory
def test_staff_whose_tokens_cannot_be_read_are_told_later(me, post, serve):
    def rename(old, new):
        with closing(sqlite3.connect(me.store / "jobsight.db")) as database:
            database.execute(f"ALTER TABLE {old} RENAME TO {new}")

    server = serve(post.settings + "[alerts]\ninterval = 0")
    subscribe(server, server.token("carol", "staff"), "arg=all&to=carol@uni.example")
    server.stop()
    hog(me)
    rename("tokens", "hidden")
    assert "no such table" in me.jobsight("alerts", "run", status=1).stderr
    rename("hidden", "tokens")
    run(me)
    assert len(post.take()) == 1


def test_a_job_end_mail_has_the_report_once_the_job_is_over(me, post, serve):
    set_clock(me, 0)
    server = serve(post.settings + "job-end = yes\n[alerts]\ninterval = 0")
    subscribe(server, server.token("alice", "user"), "arg=job-end")
    tasks = task(2, 4, batch=True), task(1, 4, user="bob", job=101, batch=True)
    load(me, host("n1"), samples("n1", 1, *tasks), accounting({"JobID": 100, "State": "RUNNING", "End": "Unknown"},
                                                              {"JobID": 101, "User": "bob"}))
    set_clock(me, 1.1)
    run(me)
    assert post.take() == []
    set_clock(me, 3)
    load(me, samples("n1", 2, *tasks, start=1), accounting({"JobID": 100, "End": local(2 * HOUR)}))
    run(me)
    run(me)
    mail, = post.take()
    assert mail.recipients == ["alice@uni.example"] and text_of(mail) == me.jobsight("job", 100, "-u", "alice").stdout


def test_a_job_end_mail_waits_some_minutes_for_the_schedulers_record(me, post, serve):
    set_clock(me, 0)
    server = serve(post.settings + "job-end = yes\n[alerts]\ninterval = 0")
    subscribe(server, server.token("alice", "user"), "arg=job-end")
    set_clock(me, 1)
    load(me, *(sample(seconds, job=100) for seconds in range(3300, 3501, 20)),
         *(sample(seconds, job=101, user="bob") for seconds in range(3300, 3601, 20)))
    run(me)
    assert post.take() == [] and me.ask("job", 100)["state"] == "ended"
    set_clock(me, 1.1)
    run(me)
    assert len(post.take()) == 1


def test_a_scheduled_report_comes_once_after_its_period(me, post):
    me.configure(post.settings + "[reports]\nperiods = month\nto = dean@uni.example\npublic = yes")
    load(me, host("g1"))
    for days, count in ((30, 0), (32, 0), (33, 1), (34, 0)):
        if days == 33:
            hog(me)
        set_clock(me, 24 * days)
        run(me)
        assert len(post.mails) == count
        for mail in post.take():
            page, = mail.iter_attachments()
            assert (mail.recipients, page.get_filename()) == (["dean@uni.example"], "jobsight-2025-03.html")
            assert page.get_content() == me.jobsight("report", "--period", "2025-03", "--public").stdout
            assert "core-hours" in text_of(mail) and "alice" not in text_of(mail)
