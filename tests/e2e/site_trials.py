"""
A whole site from the packages, set up as docs/ says, and each person's work in it. `make test-site` runs this.
The tests go in order, on one site. ann and bob are researchers, sue is of the staff, and adam is the admin.
"""

import email
import email.policy
import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx

import whole_site
from harness import ROOT, wait_until
from virtual_machine import VirtualMachine

URL = "https://sight.example:8087"
INSTALL = "cd /root; apt install -y ./dist/jobsight_*.deb"
TRUST = "[site]\nca-file = /etc/jobsight/server.crt\n"
# Times are cut down to the length of the trial.
QUICK_AGENT = "[agent]\ninterval = 2s\nexclude-users = slurm\n"
SERVER_SETTINGS = """
[site]
name = The computing centre
[server]
staff = sue
same-users = fox, lab
[mail]
smtp = localhost:25
domain = uni.example
job-end = yes
[alerts]
interval = 20s
"""
RULES = "[rule greedy]\n$time = 20s\n"
JOBS = {
    "serial": ("ann", "-c 6 --mem 900M", "timeout 60 sha256sum /dev/zero; true"),
    "too big": ("ann", "--mem 60M", "sleep 5; tail /dev/zero"),
    "too long": ("bob", "-t 1 --mem 50M", "sleep 600"),
}


def ask(host, user, question):
    return json.loads(host.run(f"jobsight {question} --json 2>warnings || (cat warnings; false)", user))


def add_settings(host, text):
    host.run("cat >> /etc/jobsight/jobsight.conf", input=text)


def init_for_a_cluster(fox):
    """Returns the settings that it prints for the nodes, and what they need for a certificate of the site's own."""
    fox.run("cd /etc/jobsight; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sight "
            "-addext subjectAltName=DNS:sight.example -out server.crt -keyout server.key; "
            "chown jobsight-server server.key; mkdir -p rules.d")
    said = fox.run(f"sudo jobsight-server --init --cluster fox --url {URL} "
                   "--certificate /etc/jobsight/server.crt --key /etc/jobsight/server.key", "adam")
    add_settings(fox, TRUST)
    return re.search(r"^\[site\]\n(.+\n)+", said[said.index("Each node needs"):], re.MULTILINE)[0] + TRUST


def set_up_server(fox):
    fox.run(f"{INSTALL} ./dist/jobsight-server_*.deb")
    nodes_settings = init_for_a_cluster(fox)
    fox.run(f"systemctl enable --now jobsight-server; {INSTALL} ./dist/jobsight-agent_*.deb")
    add_settings(fox, QUICK_AGENT + SERVER_SETTINGS)
    fox.write("/etc/jobsight/rules.d/site.rules", RULES)
    fox.run("systemctl reload jobsight-server; systemctl enable --now jobsight-agent jobsight-ship jobsight-slurm")
    return nodes_settings


def join_second_cluster(lab, fox):
    lab.run(f"{INSTALL} ./dist/jobsight-agent_*.deb")
    token = fox.run("jobsight token create --user nodes --role node --cluster lab 2>/dev/null", "adam")
    lab.write("/etc/jobsight/node-token", token, "640", "root:jobsight")
    lab.write("/etc/jobsight/server.crt", fox.run("cat /etc/jobsight/server.crt"))
    add_settings(lab, f"[site]\ncluster = lab\nremote = {URL}\n{TRUST}{QUICK_AGENT}")
    assert "never taken a sample" in lab.run("jobsight doctor", status=1)
    lab.run("systemctl enable --now jobsight-agent jobsight-ship")


@pytest.fixture(scope="module")
def images():
    with tempfile.TemporaryDirectory(prefix="jobsight-site-") as name:
        yield whole_site.make_images(Path(name))


def test_one_machine_takes_four_commands_and_grows_into_a_cluster(images):
    plain, _, key = images
    host = VirtualMachine("solo", plain, key)
    try:
        host.await_boot().run(f"{INSTALL} ./dist/jobsight-{{agent,server}}_*.deb; jobsight-server --init; "
                              "systemctl enable --now jobsight-server jobsight-agent jobsight-ship; jobsight doctor")
        host.run("timeout 5 sha256sum /dev/zero; true", "ann", status=None)
        wait_until(lambda: "sha256sum" in host.run("jobsight jobs", "ann"), 120)
        assert "sha256sum" not in host.run("jobsight jobs -u -", "bob")
        assert host.run("jobsight login", "ann").startswith("http://127.0.0.1:8087/#login=")

        pids = "systemctl show --value -p MainPID jobsight-{server,agent,ship}"
        before = host.run(pids).split()
        host.run("cd /root; dpkg -i dist/jobsight{,-agent,-server}_*.deb")
        assert not {"0", *before} & set(host.run(pids).split())
        assert "sha256sum" in host.run("jobsight jobs", "ann")

        host.run("cd /etc/jobsight; sed -Ei '/^(url|listen|cluster) /d' jobsight.conf; rm node-token")
        init_for_a_cluster(host)
        host.run("systemctl restart jobsight-{server,agent,ship}; jobsight doctor")
        wait_until(lambda: {row["cluster"] for row in ask(host, "adam", "overview --by node")} == {"solo", "fox"}, 120)

        host.run("apt purge -y jobsight jobsight-agent jobsight-server; test -s /var/lib/jobsight-server/jobsight.db")
        assert "jobsight" not in host.run("systemctl list-units --state=running")
    finally:
        host.close()


@pytest.fixture(scope="module")
def site(images):
    plain, with_scheduler, key = images
    with ExitStack() as stack:
        hosts = []
        for number, (name, image) in enumerate((("fox1", with_scheduler), ("lab1", plain)), 1):
            hosts.append(VirtualMachine(name, image, key, number))
            stack.callback(hosts[-1].close)
        fox, lab = (host.await_boot() for host in hosts)
        whole_site.start_slurm(fox)
        whole_site.start_mail(fox)
        nodes_settings = set_up_server(fox)
        join_second_cluster(lab, fox)
        yield SimpleNamespace(fox=fox, lab=lab, nodes_settings=nodes_settings,
                              pictures=Path(os.environ.get("SITE_PICTURES", key.parent)))


@pytest.fixture(scope="module")
def jobs(site):
    """Their ids, once Slurm has told of their ends."""
    site.fox.run("jobsight subscribe job-end", "ann")
    site.fox.run("jobsight subscribe all", "sue")
    ids = {name: int(site.fox.run(f"sbatch --parsable -J secret-of-{user} {request} --wrap '{script}'", user))
           for name, (user, request, script) in JOBS.items()}
    site.lab.run("timeout 20 md5sum /dev/zero || true", "bob")
    ended = "sacct --all -q 'State =~ /COMPLETED|OUT_OF_MEMORY|TIMEOUT/'"
    wait_until(lambda: {int(job["JobID"]) for job in ask(site.fox, "sue", ended)} >= set(ids.values()), 600)
    return ids


def mail_of(site, user):
    spool = site.fox.run(f"cat /var/mail/{user} || true")
    return "\n".join(email.message_from_string(text, policy=email.policy.default).get_body(("plain",)).get_content()
                     for text in re.split(r"(?m)^From .*\n", spool)[1:])


def visit(site, user, *views):
    """The text of each."""
    link = site.fox.run("jobsight login 2>/dev/null", user).strip() if user else f"{URL}/"
    pictures = site.pictures / (user or "visitor")
    return json.loads(subprocess.check_output(
        ["node", "tests/visit.js", shutil.which("chromium"), str(site.fox.server_port), pictures, link, *views],
        cwd=ROOT / "web"))


def test_the_doctor_finds_no_fault_and_each_node_is_there(site, jobs):
    for host in (site.fox, site.lab):
        host.run("jobsight doctor")
    assert {node["host"] for node in ask(site.fox, "adam", "overview --by node")} == {"fox1", "lab1"}


def test_a_researcher_learns_why_a_job_was_slow_or_killed(site, jobs):
    slow, killed = (site.fox.run(f"jobsight job {jobs[name]}", "ann") for name in ("serial", "too big"))
    assert "serial-code" in ask(site.fox, "ann", f"jobs -j {jobs['serial']} --fmt findings")[0]["findings"]
    assert "#SBATCH --cpus-per-task=1" in slow and "out of memory" in killed and "tail" in killed
    assert "time limit" in site.fox.run(f"jobsight job {jobs['too long']}", "bob")
    assert "sha256sum" in site.fox.run(f"jobsight runs -j {jobs['serial']} --tree", "ann")
    wait_until(lambda: "out of memory" in mail_of(site, "ann"), 300)
    listed, page = visit(site, "ann", "jobs", f"job/{jobs['serial']}")
    assert "secret-of-ann" in listed + page and "--cpus-per-task=1" in page


def test_on_a_login_node_munge_says_who_asks(site, jobs):
    site.fox.run("cat > login-node.conf", "ann", input=site.nodes_settings)
    seen = site.fox.run("JOBSIGHT_SETTINGS=login-node.conf jobsight jobs -u - -q batch --fmt csv,job", "ann")
    assert URL in site.nodes_settings and set(map(int, seen.split())) == {jobs["serial"], jobs["too big"]}


def test_a_researcher_sees_both_clusters_and_nothing_of_anyone_else(site, jobs):
    assert "put a token" in site.lab.run("jobsight job", "bob", status=1)
    token = site.fox.run("jobsight token create 2>/dev/null", "bob")
    site.lab.run("mkdir -p .config/jobsight; umask 077; cat > .config/jobsight/token", "bob", input=token)
    seen = ask(site.lab, "bob", "jobs -u - --fmt cluster,user,cmd")
    assert {(job["cluster"], job["user"]) for job in seen} == {("fox", "bob"), ("lab", "bob")}
    site.fox.run(f"jobsight job {jobs['serial']}", "bob", status=1)
    assert "denied" in site.fox.run("ls /var/lib/jobsight /var/lib/jobsight-server; cat /etc/jobsight/node-token",
                                    "bob", status=2)


def test_staff_find_the_waste_and_are_told_of_it(site, jobs):
    worst, = ask(site.fox, "sue", "jobs -u - --from 1w --sort -wasted-cpu-hours --limit 1 -q batch")
    assert worst["job"] == jobs["serial"]
    wait_until(lambda: f"Job {jobs['serial']} " in mail_of(site, "sue"), 300)
    alert = next(alert for alert in ask(site.fox, "sue", "alerts --all") if alert["user"] == "ann")
    assert "Please ask for what the job needs" in site.fox.run(f"jobsight alerts show {alert['id']}", "sue")
    alerts, usage = visit(site, "sue", "alerts", "usage")
    assert "greedy" in alerts and "ann" in usage and "bob" in usage
    assert '"sue"' in site.fox.run("cat /var/lib/jobsight-server/access.log")


def test_an_admin_reports_an_outage_plans_and_restores(site, jobs):
    stopped = site.lab.run("systemctl stop jobsight-agent; sleep 15; date -u +%FT%T; sleep 15; "
                           "systemctl start jobsight-agent").strip()
    wait_until(lambda: any(outage["start"] < stopped < outage["end"]
                           for outage in ask(site.fox, "adam", "uptime --only-down --quick --host lab1")), 120)
    assert "lab1" in site.fox.run("jobsight uptime --summary --quick --from 1w", "adam")
    assert "main" in {row["name"] for row in ask(site.fox, "adam", "usage --by partition --per quarter")}
    assert {"sha256sum", "md5sum"} <= {row["name"] for row in ask(site.fox, "adam", "software -u -")}

    question = "jobs -u - -q batch --fmt job,user,cputime"
    site.fox.run("jobsight backup --store /var/lib/jobsight-server backup; jobsight restore --store restored backup")
    assert ask(site.fox, "root", f"{question} --store restored") == ask(site.fox, "adam", question) != []


def test_a_manager_gets_the_quarters_report(site, jobs):
    quarter = site.fox.run("date -u +%Y-Q%q").strip()
    site.fox.run("cat > projects.csv; jobsight projects import --store /var/lib/jobsight-server projects.csv",
                 input="Project;Discipline;Hours\nphysics;Astronomy;1000\n")
    whole, public = (site.fox.run(f"jobsight report --period {quarter} {more} -o quarter.html; cat quarter.html", "sue")
                     for more in ("", "--public"))
    assert all(word in whole for word in ("The computing centre", "Astronomy", ">ann<"))
    assert "The computing centre" in public and not re.search(r"\b(ann|bob|physics)\b", public)


def test_a_visitor_sees_load_and_no_person(site, jobs):
    pages = visit(site, None, "", "cluster/fox", "node/fox1", "uptime", "jobs", f"job/{jobs['serial']}")
    assert "fox" in pages[0] and "lab" in pages[0] and "jobsight login" in pages[-1]
    assert not re.search(r"\b(ann|bob|physics|sha256sum|secret)\b", " ".join(pages))


def test_without_perf_a_command_under_an_unknown_shell_counts_once(site):
    """The shells are first heard of when the command ends, since no sample falls in between."""
    site.lab.run("sed -i 's/^interval = 2s/interval = 1h/' /etc/jobsight/jobsight.conf; "
                 "mkdir /etc/systemd/system/jobsight-agent.service.d; cd $_; ln -s /dev/null perf.conf; "
                 "systemctl daemon-reload; systemctl restart jobsight-agent; sleep 10")
    said = site.lab.run("TIMEFORMAT='%U %S'; time bash -c \"bash -c 'timeout 10 cksum /dev/zero; sleep 3'; sleep 3\"",
                        "ann")
    site.lab.run("sleep 3; systemctl restart jobsight-agent")
    rows = wait_until(lambda: ask(site.fox, "sue", "usage --by user -u ann --cluster lab --fmt cpu-hours"), 120)
    # Her login adds a little.
    assert rows[0]["cpu-hours"] * 3600 == approx(sum(map(float, said.split())), rel=0.6)


def test_a_node_joins_with_what_init_printed(site):
    """The second cluster's host stands in for a new one."""
    site.lab.run("systemctl stop jobsight-{agent,ship}; rm -r /var/lib/jobsight")
    site.lab.write("/etc/jobsight/jobsight.conf", site.nodes_settings)
    site.lab.write("/etc/jobsight/node-token", site.fox.run("cat /etc/jobsight/node-token"), "640", "root:jobsight")
    site.lab.run("systemctl enable --now jobsight-agent jobsight-ship")
    wait_until(lambda: "lab1" in site.fox.run("jobsight overview --by node --cluster fox", "adam"), 120)
    site.lab.run("jobsight doctor")
