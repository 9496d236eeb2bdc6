"""`jobsight-server --init`, for one user. A site's is tried from the packages."""

import re
import socket
import stat

import pytest

from clickhouse import free_port
from served import Server, make_certificate


def init(account, *words, **options):
    return account.run("jobsight-server", "--init", *words, **options)


def test_its_settings_and_tokens_work_and_a_second_run_changes_nothing(me, other):
    me.configure("# The site's own words.\n[server]\npublic = no")
    settings, node_token, port = me.home / "settings", me.home / "node-token", free_port()
    admin, = re.findall(r"jst_\S+", init(me, "--cluster", "fox", "--listen", f"127.0.0.1:{port}").stdout)
    written = settings.read_text(), node_token.read_text()
    assert written[0].startswith("# The site's own words.") and stat.S_IMODE(node_token.stat().st_mode) == 0o600

    assert "jst_" not in init(me, "--cluster", "fox").stdout
    assert "has another cluster" in init(me, "--cluster", "saga", status=1).stderr
    make_certificate(me)
    assert "has another url. Take out that line, and listen" in init(
        me, "--url", "https://sight.example", "--certificate", "certificate", "--key", "key", status=1).stderr
    assert (settings.read_text(), node_token.read_text()) == written and len(me.ask("token", "list")) == 2

    server = Server(me, written[0], listen=(f"127.0.0.1:{port}",))
    other.jobsight("run", "true")
    server.client(other, written[1].strip(), "ship")
    assert [job["cluster"] for job in server.ask("jobs?user=-", admin)] == ["fox"]
    assert me.jobsight("login").stdout.startswith(f"{server.url}/#login=")
    server.stop()


@pytest.mark.parametrize("url, port", [("https://sight.example:9000/", 9000), ("https://sight.example", 443)])
def test_with_a_certificate_it_is_to_listen_where_the_url_says(me, url, port):
    make_certificate(me)
    said = init(me, "--url", url, "--certificate", "certificate", "--key", "key",
                env={"JOBSIGHT_SETTINGS": str(me.home / "new/settings")}).stdout
    assert all(line in said for line in (f"listen = 0.0.0.0:{port}\n", f"key = {me.home}/key\n", f"remote = {url}\n"))


def test_a_key_that_is_not_the_certificates_is_refused(me, other):
    me.configure("")
    for account in (me, other):
        make_certificate(account)
    for key in (other.home / "key", "certificate"):
        assert "not a certificate and its key" in init(
            me, "--url", "https://sight.example", "--certificate", "certificate", "--key", key, status=1).stderr
    assert not (me.home / "settings").read_text()


@pytest.mark.parametrize("change", ["cluster", "store", "revoked"])
def test_a_nodes_token_that_would_be_refused_is_not_handed_on(me, change):
    me.configure("")
    init(me, "--cluster", "fox")
    token = me.home / "node-token"
    old, cluster = token.read_text(), "saga" if change == "cluster" else "fox"
    if change == "store":
        me.change_store()
    elif change == "revoked":
        me.jobsight("token", "revoke", old.strip())
    me.configure("")
    assert "Move it away" in init(me, "--cluster", cluster, status=1).stderr and token.read_text() == old
    token.unlink()
    init(me, "--cluster", cluster)
    assert cluster in [row["cluster"] for row in me.ask("token", "list", "-q", "role = node")]


@pytest.mark.parametrize("listen, urls", [("unix:/p", []), ("unix:/p,9000", ["http://127.0.0.1:9000"])])
def test_a_unix_socket_is_in_no_url(me, listen, urls):
    me.configure("")
    assert re.findall(r"url = (.*)", init(me, "--listen", listen).stdout) == urls


@pytest.mark.parametrize("words, says", [
    (["--init", "--url", "sight.example"], "--url takes"), (["--init", "--key", "k"], "go together"),
    (["--init", "--key", "k", "--certificate", "c"], "--url https"), (["--init", "--cluster", "a\nb"], "no blank"),
    (["--cluster", "fox"], "goes with --init")])
def test_a_wrong_call_writes_nothing(me, words, says):
    me.configure("")
    assert says in me.run("jobsight-server", *words, status=2).stderr
    assert [path.name for path in me.home.iterdir()] == ["settings"] and not (me.home / "settings").read_text()


@pytest.mark.parametrize("is_abstract", [False, True])
def test_the_server_tells_systemd_once_it_listens(me, is_abstract):
    name = str(me.home / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * is_abstract + name)
        systemd.settimeout(60)
        me.start("jobsight-server", "--listen", f"unix:{me.home}/socket",
                 env={"NOTIFY_SOCKET": "@" * is_abstract + name})
        assert systemd.recv(99) == b"READY=1"
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(me.home / "socket"))
