"""Links, cookies and people's own tokens, and the guards around the dashboard."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from made_up_site import set_clock
from receivers import MailServer, text_of

PAGE = {"Jobsight-Page": "1", "Sec-Fetch-Site": "same-origin"}


def link_of(server, token, query=""):
    return server.call(f"/api/v1/login?{query}", token, b"").text.strip()


def trade(server, link, status=200):
    return server.call("/api/v1/session", body=link.split("#login=")[1], status=status, headers=PAGE)


def browser(server, token):
    return {**PAGE, "Cookie": trade(server, link_of(server, token)).headers["Set-Cookie"].split(";")[0]}


def who(server, headers):
    return [json.loads(server.call("/api/v1/whoami", headers=headers).text)[key] for key in ("user", "role", "cluster")]


def test_a_link_gives_one_guarded_cookie_with_the_same_identity(serve, other):
    server = serve()
    link = server.client(other, server.token("carol", "staff", "fox"), "login").stdout.strip()
    assert link.startswith(f"{server.url}/#login=")
    server.call("/api/v1/whoami", link.split("=")[1], status=401)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: trade(server, link, None), range(8)))
    assert sorted(reply.status for reply in replies) == [200] + [403] * 7
    cookie, *flags = next(reply for reply in replies if reply.status == 200).headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(flags)
    assert who(server, {"Cookie": cookie}) == ["carol", "staff", "fox"]
    server.call("/api/v1/whoami", cookie.split("=")[1], status=401)
    server.reload("[server]\nurl = https://jobsight.example/")
    link = link_of(server, server.token("alice", "user"))
    assert link.startswith("https://jobsight.example/#") and "Secure" in trade(server, link).headers["Set-Cookie"]


def test_links_and_sessions_end(me, serve):
    set_clock(me, 0)
    server = serve()
    alice, brief = server.token("alice", "user"), server.token("bob", "user", None, "--expires", "1h")
    link, lasting, short, leaving = link_of(server, alice), *(browser(server, token) for token in (alice, brief, alice))
    server.call("/api/v1/login", body=b"", status=403, headers=lasting)
    server.call("/api/v1/logout", body=b"", headers=leaving)
    set_clock(me, 2)
    trade(server, link, 403)
    assert [who(server, headers)[0] for headers in (lasting, short, leaving)] == ["alice", None, None]
    set_clock(me, 13)
    assert who(server, lasting)[0] is None


def test_nobody_gets_more_than_they_have_or_keeps_it_longer(me, serve):
    server = serve()
    carol, alice = server.token("carol", "staff", None, "--expires", "1d"), server.token("alice", "user")
    for token, query in ((alice, "login?role=staff"), (carol, "login?role=admin"), (carol, "login?user=alice"),
                         (carol, "token/create?role=staff"), (alice, "token/create?user=bob"),
                         (alice, "token/create?role=node"), (alice, "token/create?cluster=saga"),
                         (alice, "token/create?expires=2y"), (server.token("n", "node", "fox"), "login")):
        server.call(f"/api/v1/{query}", token, b"", 403)
    session = browser(server, carol)
    made = server.call("/api/v1/token/create", body=b"", headers=session).text.strip()
    further = server.call("/api/v1/token/create", made, b"").text.strip()
    assert server.ask("whoami", further)["role"] == "user"
    assert len({row["expires"] for row in server.ask("token", carol) if row["kind"] == "token"}) == 1
    assert {row["user"] for row in server.ask("token", alice)} == {"alice"}
    for token in (alice, made):
        server.call("/api/v1/token/revoke/1", token, b"", 404)
    me.jobsight("token", "revoke", carol)
    server.call("/api/v1/whoami", further, status=401)
    assert who(server, session)[0] is None


@pytest.mark.parametrize("headers", [
    {"Jobsight-Page": None, "Sec-Fetch-Site": None}, {"Jobsight-Page": None}, {"Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site", "Origin": "https://elsewhere.example"}])
def test_another_sites_page_changes_nothing(serve, headers):
    server = serve()
    session = browser(server, server.token("alice", "user"))
    forged = {name: value for name, value in {**session, **headers}.items() if value}
    for path in ("token/create", "logout"):
        reply = server.call(f"/api/v1/{path}", body=b"", status=403, headers=forged)
        assert "Access-Control-Allow-Origin" not in reply.headers
    server.call("/api/v1/token/create", body=b"", headers=session)


def test_the_page_is_small_strict_and_kept_by_the_browser(serve):
    server = serve("[server]\npublic = no")
    page = server.call("/")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    with closing(server.connect()) as connection:
        connection.request("GET", "/app.js", headers={"Accept-Encoding": "gzip"})
        packed = connection.getresponse().read()
    script = server.call("/app.js")
    assert len(packed) <= 150_000 and gzip.decompress(packed).decode() == script.text
    assert server.call("/app.js", status=304, headers={"If-None-Match": script.headers["ETag"]}).text == ""
    assert "WWW-Authenticate" not in server.call("/api/v1/overview", status=401, headers=PAGE).headers


def test_an_address_counts_once_its_code_comes_back(serve):
    with closing(MailServer()) as post:
        server = serve(f"[site]\ncluster = fox\n[mail]\nsmtp = {post.address}\ndomain = uni.example\njob-end = yes")
        alice, namesake = server.token("alice", "user"), server.token("alice", "user", "saga")

        def act(query, status=200):
            return server.call(f"/api/v1/{query}", alice, b"", status).text

        def targets():
            return [server.ask("address", alice)[0]["address"], server.ask("subscribe", alice)[0]["to"]]

        act("subscribe/job-end")
        act("address/set/a@else.example")
        mail, = post.take()
        act("address/confirm/wrong", 422)
        assert mail.recipients == ["a@else.example"] and targets() == ["alice@uni.example"] * 2
        act("address/confirm/" + re.search(r"    (\S+)", text_of(mail))[1])
        assert targets() == ["a@else.example"] * 2 and server.ask("address", namesake)[0]["address"] is None
        act("address/reset")
        assert targets() == ["alice@uni.example"] * 2
        assert ["on its way" in act("address/set/b@else.example", None) for _ in range(3)] == [True, True, False]


def test_alerts_follow_only_a_role_that_lasts_and_an_address_that_staff_chose(me, serve):
    with closing(MailServer()) as post:
        server = serve(f"[mail]\nsmtp = {post.address}\ndomain = uni.example")
        carol = server.token("carol", "staff")
        server.call("/api/v1/subscribe/all", carol, b"")
        own = server.call("/api/v1/token/create", carol, b"").text.strip()
        server.call("/api/v1/address/set/a@else.example", own, b"")
        server.call("/api/v1/address/confirm/" + re.search(r"    (\S+)", text_of(post.take()[0]))[1], own, b"")
        assert server.ask("subscribe", carol)[0]["to"] == "carol@uni.example"
        cookie = trade(server,
                       me.jobsight("login", "--user", "dan", "--role", "staff").stdout.strip()).headers["Set-Cookie"]
        server.call("/api/v1/subscribe/all", body=b"", status=403, headers={**PAGE, "Cookie": cookie.split(";")[0]})
