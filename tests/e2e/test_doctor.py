"""Each fault that `jobsight doctor` knows, brought about for real."""

import json
import os
import re
import shutil
import time
from contextlib import closing

import pytest

import logs
from gpu_node import GpuNode, idle_card
from harness import Agent, wait_until
from pretended_slurm import PretendedSlurm
from receivers import MailServer
from served import make_certificate


def doctor(account, *words, env=None):
    """Its faults as text, and all results. It does not ask this machine's Slurm, if there is one."""
    done = account.jobsight("doctor", "--json", *words, status=None,
                            env={"PATH": f"{account.home}/bin:{account.programs}", **(env or {})})
    results = json.loads(done.stdout)
    faults = [result for result in results if result["verdict"] == "fault"]
    assert done.returncode == bool(faults) and all(fault["remedy"] for fault in faults), done.stderr
    return "\n".join(f"{fault['topic']}: {fault['finding']} {fault['remedy']}" for fault in faults), results


def faults_of(account, *words, **options):
    return doctor(account, *words, **options)[0]


def findings_on(topic, account, *words):
    return " ".join(result["finding"] for result in doctor(account, *words)[1] if result["topic"] == topic)


def test_a_new_user_has_no_fault_and_the_text_fits_a_terminal(me):
    assert faults_of(me) == ""
    me.jobsight("run", "true")
    me.store.chmod(0o750)
    text = me.jobsight("doctor", status=1, env={"PATH": str(me.programs)}).stdout
    assert "FAULT  Store" in text and "-> Run chmod 700" in text and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("settings, says", [
    ("[agent]\nintervall = 5s", "did you mean 'interval'"), ("[site]\nca-file = gone.pem", "gone.pem, which ca-file"),
    ("[server]\ncertificate = open", "only one of its two"), ("[mail]\nsmtp-login = open", "Every user can read open"),
    ("[mail]\ndomain = uni.example\nsendmail = /none", "no mail goes out"),
    ("[site]\ntoken-file = /none", "which token-file"), ("[findings]\nrules = wrong.rules", "wrong.rules")])
def test_faults_in_the_settings(me, settings, says):
    (me.home / logs.write(me, "open", "secret")).chmod(0o644)
    logs.write(me, "wrong.rules", "[rule mine]\nwhen = nonsense >\n")
    me.configure(settings)
    assert says in faults_of(me)


@pytest.mark.parametrize("sign, missing", [("server.lock", {"access-log", "command", "smtp-login"}),
                                           ("state/c1.agent", {"metrics-command"})])
def test_with_shared_settings_a_machine_lacks_only_what_its_own_service_needs(me, sign, missing):
    me.run("install", "-D", "/dev/null", me.store / sign)
    me.configure("[server]\naccess-log = gone/log\n[agent]\nmetrics-command = /none/fans -a\n"
                 "[alerts]\ncommand = /none|w\n[mail]\nsmtp-login = gone\n[site]\nremote = unix:/none")
    assert set(re.findall(r"which (\S+) names", faults_of(me))) == missing


def test_a_database_that_is_overwritten(me):
    me.jobsight("run", "true")
    me.jobsight("compact")
    (me.store / "jobsight.db").write_text("junk" * 2000)
    assert "not a database" in faults_of(me)


def test_an_access_log_that_the_server_cannot_write(guest):
    guest.run("install", "-D", "/dev/null", guest.store / "server.lock")
    (guest.home / "logs").mkdir(0o755)
    guest.configure(f"[server]\naccess-log = {guest.home}/logs/access")
    assert "cannot write to" in faults_of(guest)
    os.chown(guest.home / "logs", guest.uid, guest.uid)
    assert "cannot write to" not in faults_of(guest)


def test_a_file_that_root_left_in_a_store(guest):
    guest.jobsight("run", "true")
    (guest.store / "jobsight.db").touch()
    assert "jobsight.db has another owner" in faults_of(guest)


@pytest.mark.parametrize("sign, settings, secret, says", [
    ("server.lock", "[server]\ncertificate = key\nkey = key", "key", "The server's user cannot read"),
    ("state/c1.agent", "[site]\nremote = unix:/none", "node-token", "The shipper's user cannot read")])
def test_a_secret_that_only_root_can_read(me, guest, sign, settings, secret, says):
    guest.jobsight("run", "true")
    guest.run("install", "-D", "/dev/null", guest.store / sign)
    path = guest.home / secret
    path.touch(0o600)

    def faults_for_root():
        return faults_of(me, "--store", guest.store,
                         env={"JOBSIGHT_SETTINGS": guest.environment["JOBSIGHT_SETTINGS"]})

    guest.configure(settings.replace("= key", f"= {path}"))
    assert says in faults_for_root() and says in faults_of(guest)
    os.chown(path, 0, guest.store.stat().st_gid)
    path.chmod(0o640)
    assert says not in faults_for_root() + faults_of(guest)


def test_what_slurms_collector_keeps_does_not_pass_for_an_agents_sample(me):
    PretendedSlurm(me)
    me.jobsight("slurm")
    assert any(me.store.glob("state/*")) and findings_on("Agent", me) == ""


def test_a_node_from_its_agent_to_the_server(guest, serve):
    server = serve()
    guest.configure(f"[site]\ncluster = fox\nremote = {server.url}\n[agent]\ninterval = 1s")
    token = guest.home / "node-token"
    agent = Agent(guest)
    wait_until(lambda: any(guest.store.glob("state/*.agent")))
    assert "has no node's token" in faults_of(guest)
    for text, says in (("jst_wrong", "401"), (server.token("n", "node", "saga"), "for the cluster 'saga'"),
                       (server.token("n", "node", "fox"), "")):
        token.write_text(text)
        os.chown(token, guest.uid, guest.uid)
        token.chmod(0o600)
        faults = faults_of(guest)
        assert says in faults if says else faults == ""
    assert "or their paths or ends, are missed" in findings_on("Agent", guest)

    agent.stop()
    (guest.home / "step").write_text("600")
    later = faults_of(guest, env=guest.pretend(clock=guest.home / "step"))
    assert all(says in later for says in ("no sample for 10m", "waited 10m", "ahead of the server's"))
    server.stop()
    assert "no firewall is in the way" in faults_of(guest)


def test_a_server_and_its_nodes(me, serve):
    server = serve()
    node, now = server.token("n", "node", "hpc.example"), round(time.time() - logs.START.timestamp())
    server.call("/add", node, logs.sample(now, "c1") + logs.sample(now - 40 * 86400, "retired"))
    assert faults_of(me) == "" and findings_on("Nodes", me).startswith("1 node, and none")
    server.call("/add", node, "".join(logs.sample(now + step, name) for step, name in
                                      ((-3600, "c2"), (-1000, "c3"), (3600, "c4"))))
    faults = faults_of(me)
    assert "2 of 4 have sent nothing for 15m00s: c[2-3]" in faults and "future come from c4" in faults
    server.stop()
    assert "None is running" in faults_of(me)


def test_a_server_tries_the_way_by_which_its_nodes_come(me, serve):
    settings = make_certificate(me)
    server = serve(settings, listen=("127.0.0.1:0", f"unix:{me.home}/socket"))
    settings += f"url = {server.url}\n[site]\nremote = unix:{me.home}/socket\n"
    me.configure(settings)
    assert "Nodes and browsers come this way" in faults_of(me)
    me.configure(f"{settings}ca-file = {me.home}/certificate")
    assert faults_of(me) == "" and f"{server.url} answers" in findings_on("Server", me)


@pytest.mark.parametrize("days, says", [(3, r"The certificate of https:\S+ expires in 3d00h"), (15, "")])
def test_a_certificate_that_expires_soon(me, other, serve, days, says):
    server = serve(make_certificate(me, days))
    shutil.copy(me.home / "certificate", other.home)
    other.configure(f"[site]\nremote = {server.url}\nca-file = {other.home}/certificate")
    assert faults_of(other) == "" and re.fullmatch(says, findings_on("TLS", other))


def test_a_server_tries_its_mail_server_and_sends_nothing(me, other, serve):
    with closing(MailServer()) as post:
        settings = f"[mail]\nsmtp = {post.address}"
        serve(settings)
        assert findings_on("Mail", me) == "The mail server answers" and post.take() == []
    other.configure(settings)
    assert "Mail: the mail server" in faults_of(me) and faults_of(other) == ""


def test_refused_blocks_are_sent_after_its_remedy(guest, serve):
    server = serve()
    guest.configure("[site]\ncluster = fox")
    guest.run("jobsight-agent", "--once")
    server.client(guest, server.token("n", "node", "saga"), "ship", status=1)
    assert any("move them up into inbox/" in (result["remedy"] or "") for result in doctor(guest)[1])
    guest.run("sh", "-c", "mv store/inbox/refused/* store/inbox")
    server.client(guest, server.token("n", "node", "fox"), "ship")
    assert [node["cluster"] for node in server.ask("overview?by=node", server.token("s", "staff"))] == ["fox"]
    assert not any(guest.store.glob("inbox/*/*"))


def test_a_wrong_password_in_netrcs_form_is_not_taken_for_a_server_that_is_down(other, serve):
    other.configure(f"[site]\nremote = {serve().url}")
    logs.write(other, ".config/jobsight/token", "machine 127.0.0.1 login ann password guess\n")
    assert "answers, and is well" in findings_on("Server", other) and "401" in faults_of(other)


def test_the_gpu_library(guest):
    GpuNode(guest).show(idle_card())
    assert findings_on("GPUs", guest).startswith("1 cards")
    guest.configure("[devices]\nnvml = /none/libnvidia-ml.so")
    assert "GPUs: " in faults_of(guest) and "/none/libnvidia-ml.so" in faults_of(guest)


@pytest.mark.parametrize("scontrol, sacct, says", [
    ("echo 'ProctrackType = proctrack/linuxproc'", "", "no cgroups"), ("echo down >&2; exit 1", "", "failed: down"),
    ("echo 'ProctrackType = proctrack/cgroup'", "echo disabled >&2; exit 1", "Set up slurmdbd")])
def test_faults_of_slurm(me, scontrol, sacct, says):
    for name, script in (("scontrol", scontrol), ("sacct", sacct)):
        (me.home / logs.write(me, f"bin/{name}", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    assert says in faults_of(me)
